# Wide rows whose entries lie side by side, read where they are. A pass without a matrix
# does so little with each entry that a copy into columns would double its time.

cdef enum:
    WIDE_ROW = 20  # entries; shorter rows leave too many of a vector's lanes idle


cdef inline bint is_read_in_place(const Rows* rows, Output output) noexcept nogil:
    return (
        rows.storage == DENSE and rows.column_stride == 1 and rows.p >= WIDE_ROW
        and rows.basis == NULL and rows.labelling == NULL
        and output in (VALUE, GRADIENT, PRODUCT, SLOPES, PREDICTORS)
    )


cdef inline vec centred(
    const floating* row, const double* origin, Py_ssize_t j
) noexcept nogil:
    if floating is double:
        return load(row + j) - load(origin + j)
    else:
        return load_floats(row + j) - load(origin + j)


cdef void combine_rows(
    const floating* x, const Rows* rows, Tile* tile, const double* b, double* z
) noexcept nogil:
    """z = X b + intercept, four rows at a time."""
    cdef Lookahead ahead = tile.ahead
    cdef vec[4] sums
    cdef (const floating*)[4] row
    cdef const double* origin = rows.origin
    cdef Py_ssize_t i, j, k, p = rows.p, last = p - WIDTH
    cdef double[WIDTH] rest  # of b, for a last vector that overlaps the one before
    for j in range(last, p):
        rest[j - last] = b[j] if j >= whole(p) else 0
    for i in range(tile.padded):
        z[i] = b[p]
    for i in range(0, tile.count, 4):
        for k in range(4):
            row[k] = x + min(i + k, tile.count - 1) * rows.row_stride
            sums[k] = centred(row[k], origin, last) * load(rest)
        for j from 0 <= j < whole(p) by WIDTH:
            look_ahead(&ahead, WIDTH * sizeof(floating))
            look_ahead(&ahead, WIDTH * sizeof(floating))
            for k in range(4):
                sums[k] += centred(row[k], origin, j) * load(b + j)
        add_four(z + i, 4, &sums[0])
    tile.ahead = ahead


cdef void add_row_gradient(
    const floating* x, const Rows* rows, Tile* tile, double* gradient
) noexcept nogil:
    """gradient += X' slope."""
    cdef Lookahead ahead = tile.ahead
    cdef vec part, rest = splat(0.)
    cdef double total_slope = 0
    cdef double[4] slope
    cdef (const floating*)[4] row
    cdef const double* origin = rows.origin
    cdef Py_ssize_t i, j, k, p = rows.p, last = p - WIDTH
    for i in range(0, tile.count, 4):
        for k in range(4):
            row[k] = x + min(i + k, tile.count - 1) * rows.row_stride
            slope[k] = tile.slope[i + k] if i + k < tile.count else 0
            rest += slope[k] * centred(row[k], origin, last)
        for j from 0 <= j < whole(p) by WIDTH:
            look_ahead(&ahead, WIDTH * sizeof(floating))
            look_ahead(&ahead, WIDTH * sizeof(floating))
            part = load(gradient + j)
            for k in range(4):
                part += slope[k] * centred(row[k], origin, j)
            store(gradient + j, part)
        total_slope += (slope[0] + slope[1]) + (slope[2] + slope[3])
    for j in range(whole(p), p):
        gradient[j] += (<double*> &rest)[j - last]
    gradient[p] += total_slope
    tile.ahead = ahead


cdef void add_row_tile(
    const floating* x, const Rows* rows, const Query* query, Tile* tile, double* sums
) noexcept nogil:
    combine_rows(x, rows, tile, query.theta, tile.z)
    if query.output == PRODUCT:
        combine_rows(x, rows, tile, query.direction, tile.dz)
    if query.output != PREDICTORS:
        query_terms(tile, query, rows.p, sums)
    if query.output == GRADIENT or query.output == PRODUCT:
        add_row_gradient(x, rows, tile, sums + GRADIENT_AT)
    else:
        ask_for_rest(&tile.ahead)
