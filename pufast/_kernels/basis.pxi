# A tile of dense rows, expanded in a basis. The expansion is never held whole.
#
# Every column of a term lies between -1 and 1, or for a score not far beyond.


cdef void read_column(
    const Rows* rows, Py_ssize_t column, Py_ssize_t start, Py_ssize_t count, double* x
) noexcept nogil:
    cdef Py_ssize_t i, down = rows.row_stride
    cdef Py_ssize_t first = start * down + column * rows.column_stride
    if rows.single:
        for i in range(count):
            x[i] = (<const float*> rows.data)[first + i * down]
    else:
        for i in range(count):
            x[i] = (<const double*> rows.data)[first + i * down]
    for i in range(count, padded_count(count)):
        x[i] = 0.


cdef void write_positions(
    const Term* term, const double* x, Py_ssize_t n, double* out
) noexcept nogil:
    """Interpolate between the knots by a sum of ramps, which needs no search."""
    cdef vec[4] sums
    cdef vec ramp, zero = splat(0.)
    cdef double knot, rise, slope
    cdef Py_ssize_t i, j, k
    for i from 0 <= i < n by 4 * WIDTH:
        clear(&sums[0])
        for k in range(term.size - 1):
            knot, rise = term.points[k], term.values[k + 1] - term.values[k]
            slope = rise / (term.points[k + 1] - knot)
            for j in range(4):
                ramp = (load(x + i + j * WIDTH) - knot) * slope
                sums[j] = sums[j] + clip(ramp, zero, splat(rise))
        for j in range(4):
            store(out + i + j * WIDTH, sums[j])


cdef void write_curve(
    const Term* term, const double* x, Py_ssize_t n, double* out
) noexcept nogil:
    """The clipped value, then its position u, then cos(pi k u) from k = 2 on."""
    cdef double low = term.points[0], inverse = 1 / (term.points[term.size - 1] - low)
    cdef vec first, before, now, fill, zero = splat(0.), one = splat(1.)
    cdef Py_ssize_t i, k
    cdef bint missing = False
    for i from 0 <= i < n by WIDTH:
        store(out + i, clip((load(x + i) - low) * inverse, zero, one))
    if term.width > 1:
        write_positions(term, x, n, out + PITCH)
        for i from 0 <= i < n by WIDTH:
            first = vector_cos_pi(load(out + PITCH + i))
            before, now = one, first
            for k in range(2, term.width):
                before, now = now, 2. * first * now - before
                store(out + k * PITCH + i, now)
    for i in range(n):
        missing |= x[i] != x[i]
    for k in range(term.width if missing else 0):
        fill = splat(term.fill[k])
        for i from 0 <= i < n by WIDTH:  # only NaN is not above -1 in size
            now = load(out + k * PITCH + i)
            store(out + k * PITCH + i, if_less(-one, absolute(load(x + i)), now, fill))


cdef void write_scores(
    const Term* term, const double* x, Py_ssize_t n, double* out
) noexcept nogil:
    """Each level's score; 0 for any other value."""
    cdef int[TILE] at
    cdef Py_ssize_t i
    find_levels(term, x, n, at)
    for i in range(n):
        out[i] = term.values[at[i]] if term.points[at[i]] == x[i] else 0.


cdef void write_product(
    const Py_ssize_t* factors, const double* means, const double* columns,
    Py_ssize_t n, double* out,
) noexcept nogil:
    """Of two or three of the terms' columns, each less its mean."""
    cdef const double* first = columns + factors[0] * PITCH
    cdef const double* second = columns + factors[1] * PITCH
    cdef const double* third = columns + max(factors[2], 0) * PITCH
    cdef double a = means[0], b = means[1], c = means[2]
    cdef bint has_third = factors[2] >= 0
    cdef Py_ssize_t i, j, k
    cdef vec product
    for j from 0 <= j < n by 4 * WIDTH:
        for k in range(4):
            i = j + k * WIDTH
            product = (load(first + i) - a) * (load(second + i) - b)
            store(out + i, product * (load(third + i) - c) if has_third else product)


cdef void write_sum(
    const Basis* basis, const double* columns, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef vec total
    for i from 0 <= i < n by WIDTH:
        total = splat(0.)
        for j in range(basis.n_shared):
            total = total + load(columns + basis.shared[j] * PITCH + i)
        store(out + i, total)


cdef void expand_tile(
    const Rows* rows, Py_ssize_t start, Py_ssize_t count, double* columns,
    Levels* levels,
) noexcept nogil:
    """Given `levels`, the first terms go there, and only their factors get a column."""
    cdef const Basis* basis = rows.basis
    cdef const Term* term
    cdef double[TILE] x
    cdef double* out = columns
    cdef bint is_indexed
    cdef Py_ssize_t i, j, k, n = padded_count(count)
    for j in range(basis.n_terms):
        term = basis.terms + j
        read_column(rows, term.column, start, count, x)
        if term.kind == CURVE:
            write_curve(term, x, n, out)
        elif term.kind == SCORE:
            write_scores(term, x, n, out)
        elif term.kind == READY:
            for i in range(n):
                out[i] = 0. if x[i] != x[i] else x[i]
        elif term.kind == MISSING:
            for i in range(n):
                out[i] = 1. if x[i] != x[i] else 0.
        else:
            is_indexed = levels != NULL and out < columns + basis.indexed * PITCH
            if is_indexed:
                index_term(term, x, n, levels)
            for k in range(term.size):
                if is_indexed and not basis.is_factor[levels.width - term.size + k]:
                    continue
                for i in range(n):
                    out[k * PITCH + i] = 1. if x[i] == term.points[k] else 0.
        out += term.width * PITCH
    for j in range(basis.n_products):
        k = FACTORS * j
        write_product(basis.factors + k, basis.means + k, columns, n, out + j * PITCH)
    if basis.n_shared:
        write_sum(basis, columns, n, out + basis.n_products * PITCH)
