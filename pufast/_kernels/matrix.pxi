# The work on a dense tile that grows with the square of its width, in either precision.
#
# A `rough` pass does it on a copy in single precision, at twice the speed.

ctypedef fused lanes:
    vec
    floats

cdef extern from *:
    const double NEGLIGIBLE "1e-28"  # a curvature whose products would be subnormal


cdef inline Py_ssize_t stride(const lanes* columns) noexcept nogil:
    """In vectors, from one column to the next."""
    return PITCH // WIDTH if lanes is vec else TILE * sizeof(float) // sizeof(floats)


cdef inline void clear(lanes* sums) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(4):
        if lanes is vec:
            sums[k] = splat(0.)
        else:
            sums[k] = no_floats()


cdef inline void add_four(double* out, Py_ssize_t room, lanes* sums) noexcept nogil:
    """out[k] += the total of sums[k], as far as there is room."""
    cdef double[4] spare = [0., 0., 0., 0.]
    cdef Py_ssize_t k
    if lanes is vec:
        add_totals(out if room >= 4 else spare, sums[0], sums[1], sums[2], sums[3])
    else:
        add_float_totals(
            out if room >= 4 else spare, sums[0], sums[1], sums[2], sums[3]
        )
    for k in range(0 if room >= 4 else room):
        out[k] += spare[k]


cdef inline floats* round_columns(
    const double* columns, Py_ssize_t width, Py_ssize_t n, double* place
) noexcept nogil:
    """Rows from n on are 0."""
    cdef float* out
    cdef Py_ssize_t i, j
    for j in range(width):
        out = <float*> place + j * TILE
        if n == TILE:
            for i in range(TILE):
                out[i] = <float> columns[j * PITCH + i]
        else:
            for i in range(TILE):
                out[i] = <float> columns[j * PITCH + i] if i < n else 0
    return <floats*> place


cdef inline void add_dots(
    const lanes* factors, const lanes* columns, Py_ssize_t width, Py_ssize_t n,
    double** out, Py_ssize_t at,
) noexcept nogil:
    """out[r][at + k] += factor r . column k, for BLOCK factors and up to 4 columns."""
    cdef lanes[BLOCK][4] sums
    cdef lanes column
    cdef Py_ssize_t i, k, r, down = stride(columns)
    for r in range(BLOCK):
        clear(&sums[r][0])
    for i in range(n):
        for k in range(4):
            column = columns[min(k, width - 1) * down + i]
            for r in range(BLOCK):
                sums[r][k] = sums[r][k] + factors[r * down + i] * column
    for r in range(BLOCK):
        if out[r] != NULL:
            add_four(out[r] + at, width, &sums[r][0])


cdef void add_block_of_dots(
    const lanes* factors, const lanes* columns, Py_ssize_t width, Py_ssize_t n,
    double** out, Lookahead* upcoming,
) noexcept nogil:
    """The same for any number of columns."""
    cdef Lookahead ahead = upcoming[0]
    cdef Py_ssize_t j, most = width // 4 * 4, down = stride(columns)
    for j in range(0, most, 4):
        for _ in range(8):
            look_ahead(&ahead, 64)
        add_dots(factors, columns + j * down, 4, n, out, j)
    if most < width:
        add_dots(factors, columns + most * down, width - most, n, out, most)
    upcoming[0] = ahead


cdef void add_products(
    const lanes* columns, Py_ssize_t p, const lanes* terms, Py_ssize_t n,
    double* matrix, Py_ssize_t m, double* gradient, Lookahead* ahead,
) noexcept nogil:
    """Multiply X by curve * X and cross for the matrix, whose rows are m apart, and by
    slope for any gradient. `terms` has those three as columns, of n vectors each."""
    cdef lanes[BLOCK * PITCH / WIDTH] factors
    cdef (double*)[BLOCK] out
    cdef Py_ssize_t first, r, row, i, u = log_c_at(p), down = stride(columns)
    for first from 0 <= first <= u + (gradient != NULL) by BLOCK:
        for r in range(BLOCK):
            row = first + r
            out[r] = matrix + row * m if row <= u else gradient
            if row > u + 1:
                out[r] = NULL
            if row <= p:
                for i in range(n):
                    factors[r * down + i] = terms[i] * columns[row * down + i]
            else:
                for i in range(n):
                    factors[r * down + i] = terms[(1 + (row > u)) * down + i]
        add_block_of_dots(
            &factors[0], columns, min(first + BLOCK, p + 1), n, out, ahead
        )


cdef void add_matrix(
    const double* columns, Py_ssize_t p, Tile* tile, double* matrix, Py_ssize_t m,
    double* gradient, double* rough,
) noexcept nogil:
    """`rough` is NULL, or the place for a copy. That leaves out the gradient."""
    cdef vec[3 * PITCH / WIDTH] terms
    cdef floats[3 * PITCH / WIDTH] rounded
    cdef vec curve, least = splat(0. if rough == NULL else NEGLIGIBLE)
    cdef Py_ssize_t i, n = tile.padded // WIDTH
    for i in range(n):
        curve = load(tile.curve + i * WIDTH)
        terms[i] = if_less(absolute(curve), least, splat(0.), curve)
        terms[PITCH // WIDTH + i] = load(tile.cross + i * WIDTH)
        terms[2 * PITCH // WIDTH + i] = load(tile.slope + i * WIDTH)
    if rough == NULL:
        add_products(
            <const vec*> columns, p, &terms[0], n, matrix, m, gradient, &tile.ahead
        )
        return
    round_columns(<const double*> terms, 3, tile.padded, <double*> rounded)
    add_products(
        round_columns(columns, p + 1, tile.padded, rough), p, &rounded[0],
        stride(&rounded[0]), matrix, m, NULL, &tile.ahead,
    )


cdef void write_quadratic(
    const lanes* columns, Py_ssize_t p, Py_ssize_t n, const floating* lower,
    Py_ssize_t size, double* out,
) noexcept nogil:
    """x' S x for n rows, each with its 1. `lower` is S with its upper triangle added to
    its lower one, in rows of `size` entries."""
    cdef lanes[BLOCK][4] sums
    cdef lanes[4] totals
    cdef lanes column
    cdef Py_ssize_t[BLOCK] at
    cdef Py_ssize_t down = stride(columns)
    cdef Py_ssize_t i, j, k, r, first, step = 4 * sizeof(lanes) // sizeof(floating)
    if (lanes is vec and floating is double) or (lanes is floats and floating is float):
        for i from 0 <= i < n by step:
            clear(&totals[0])
            for first from 0 <= first <= p by BLOCK:
                for r in range(BLOCK):
                    at[r] = min(first + r, p) * size
                    clear(&sums[r][0])
                for j in range(min(first + BLOCK, p + 1)):
                    for k in range(4):
                        column = columns[j * down + k]
                        for r in range(BLOCK):
                            sums[r][k] = sums[r][k] + lower[at[r] + j] * column
                for r in range(BLOCK):
                    if first + r <= p:
                        for k in range(4):
                            column = columns[(first + r) * down + k]
                            totals[k] = totals[k] + sums[r][k] * column
            for k in range(step):
                out[i + k] = (<floating*> totals)[k]
            columns += 4
