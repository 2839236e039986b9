# Dense rows. Each tile is first copied, centred and as float64, into columns that
# stay in the cache. Everything after that is blind to precision and layout.

cdef void copy_tile(
    const floating* x, const Rows* rows, Py_ssize_t count, double* columns,
    Lookahead* upcoming,
) noexcept nogil:
    cdef Lookahead ahead = upcoming[0]
    cdef Py_ssize_t p = rows.p, down = rows.row_stride, across = rows.column_stride
    cdef Py_ssize_t i, j, k, done = 0
    cdef const double* origins = rows.origin
    cdef double origin
    cdef double* out
    if across == 1 and p >= 4:
        done = count // 4 * 4
        for i in range(0, done, 4):
            for k in range(0, p, 4):
                look_ahead(&ahead, 6 * sizeof(floating))
                j = min(k, p - 4)
                out = columns + j * PITCH + i
                if floating is double:
                    transpose_doubles(x + i * down + j, down, origins + j, out, PITCH)
                else:
                    transpose_floats(x + i * down + j, down, origins + j, out, PITCH)
    upcoming[0] = ahead
    if done == TILE:
        return
    for j in range(p):
        origin = origins[j]
        out = columns + j * PITCH
        if down == 1:
            for i in range(done, count):
                out[i] = x[j * across + i] - origin
        else:
            for i in range(done, count):
                out[i] = x[j * across + i * down] - origin
        for i in range(count, padded_count(count)):
            out[i] = 0.


cdef void fill_tile(
    const Rows* rows, Py_ssize_t start, Py_ssize_t count, double* columns,
    Lookahead* ahead,
) noexcept nogil:
    cdef Py_ssize_t i, first = start * rows.row_stride
    if rows.basis != NULL:
        expand_tile(rows, start, count, columns)
    elif rows.single:
        copy_tile(<const float*> rows.data + first, rows, count, columns, ahead)
    else:
        copy_tile(<const double*> rows.data + first, rows, count, columns, ahead)
    for i in range(TILE):
        columns[rows.p * PITCH + i] = 1.


cdef void pack(const Rows* rows, double* tiles) noexcept nogil:
    """Make every tile once, for data small enough to be worth a copy."""
    cdef Py_ssize_t start
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    for start from 0 <= start < rows.n by TILE:
        fill_tile(rows, start, min(<Py_ssize_t> TILE, rows.n - start), tiles, &nothing)
        tiles += tile_size(rows.p)


cdef void combine_columns(
    const double* columns, Py_ssize_t p, Py_ssize_t n, const double* b, double* z,
    Lookahead* upcoming,
) noexcept nogil:
    """z = X b + intercept."""
    cdef vec[4] sums
    cdef Lookahead ahead = upcoming[0]
    cdef Py_ssize_t i, j, k
    for i from 0 <= i < n by 4 * WIDTH:
        for k in range(4):
            sums[k] = splat(b[p])
        for j in range(p):
            look_ahead(&ahead, 8 * WIDTH)
            for k in range(4):
                sums[k] = sums[k] + b[j] * load(columns + j * PITCH + i + k * WIDTH)
        for k in range(4):
            store(z + i + k * WIDTH, sums[k])
    upcoming[0] = ahead


cdef inline void add_some_totals(
    double* out, Py_ssize_t room, vec a, vec b, vec c, vec d
) noexcept nogil:
    cdef double[4] totals = [0., 0., 0., 0.]
    cdef Py_ssize_t k
    if room >= 4:
        add_totals(out, a, b, c, d)
    else:
        add_totals(totals, a, b, c, d)
        for k in range(room):
            out[k] += totals[k]


cdef void add_gradient(
    const double* columns, Py_ssize_t p, const Tile* tile, double* gradient
) noexcept nogil:
    """gradient += X' slope."""
    cdef Lookahead ahead = tile.ahead
    cdef vec[4] sums
    cdef (const double*)[4] x
    cdef Py_ssize_t i, j, k, n = tile.padded
    for j in range(0, p + 1, 4):
        for k in range(4):
            x[k] = columns + min(j + k, p) * PITCH
            sums[k] = splat(0.)
        for i from 0 <= i < n by WIDTH:
            look_ahead(&ahead, 8 * WIDTH)
            for k in range(4):
                sums[k] = sums[k] + load(tile.slope + i) * load(x[k] + i)
        add_some_totals(gradient + j, p + 1 - j, sums[0], sums[1], sums[2], sums[3])


cdef void add_block_of_dots(
    const double* factors, const double* columns, Py_ssize_t width, Py_ssize_t n,
    double** out, Lookahead* upcoming,
) noexcept nogil:
    """out[r][j] += factor r . column j, for BLOCK factors and `width` columns."""
    cdef vec[BLOCK][4] sums
    cdef Lookahead ahead = upcoming[0]
    cdef vec column
    cdef (const double*)[4] x
    cdef Py_ssize_t i, j, k, r
    for j in range(0, width, 4):
        for k in range(4):
            x[k] = columns + min(j + k, width - 1) * PITCH
            for r in range(BLOCK):
                sums[r][k] = splat(0.)
        for i from 0 <= i < n by WIDTH:
            look_ahead(&ahead, 8 * WIDTH)
            for k in range(4):
                column = load(x[k] + i)
                for r in range(BLOCK):
                    sums[r][k] = sums[r][k] + load(factors + r * TILE + i) * column
        for r in range(BLOCK):
            if out[r] != NULL:
                add_some_totals(
                    out[r] + j, width - j, sums[r][0], sums[r][1], sums[r][2],
                    sums[r][3],
                )
    upcoming[0] = ahead


cdef void add_gradient_and_matrix(
    const double* columns, Py_ssize_t p, const Tile* tile, double* gradient
) noexcept nogil:
    """Multiply X by curve * X and cross for the matrix, and slope for the gradient."""
    cdef vec[BLOCK * TILE / WIDTH] aligned
    cdef double* factors = <double*> aligned
    cdef (double*)[BLOCK] out
    cdef Lookahead ahead = tile.ahead
    cdef Py_ssize_t m = theta_size(p), n = tile.padded
    cdef Py_ssize_t first, r, row, i
    for first from 0 <= first < m + 1 by BLOCK:
        for r in range(BLOCK):
            row = first + r
            out[r] = gradient + m + row * m if row < m else NULL
            if row <= p:
                for i from 0 <= i < n by WIDTH:
                    store(
                        factors + r * TILE + i,
                        load(tile.curve + i) * load(columns + row * PITCH + i),
                    )
            elif row == log_c_at(p):
                memcpy(factors + r * TILE, tile.cross, n * sizeof(double))
            else:
                memcpy(factors + r * TILE, tile.slope, n * sizeof(double))
                if row == m:
                    out[r] = gradient
        add_block_of_dots(factors, columns, min(first + BLOCK, p + 1), n, out, &ahead)


cdef void add_dense_moments(
    const double* columns, Py_ssize_t p, const Tile* tile, double* moments
) noexcept nogil:
    cdef Lookahead ahead = tile.ahead
    cdef vec x, weighted, first, second, size
    cdef Py_ssize_t i, j
    for j in range(p):
        first = second = size = splat(0.)
        for i from 0 <= i < tile.padded by WIDTH:
            look_ahead(&ahead, 5 * WIDTH)
            x = load(columns + j * PITCH + i)
            weighted = load(tile.w + i) * x
            first = first + weighted
            second = second + weighted * x
            size = size + absolute(weighted)
        moments[j] += total(first)
        moments[theta_size(p) + j] += total(second)
        moments[2 * theta_size(p) + j] += total(size)


cdef void add_dense_spread(
    const double* columns, Py_ssize_t p, const Tile* tile, const Query* query,
    double* out,
) noexcept nogil:
    cdef Lookahead ahead = tile.ahead
    cdef vec[4] sums
    cdef vec d, w, limit, zero = splat(0.)
    cdef Py_ssize_t i, j, k
    for j in range(p):
        sums[0] = sums[1] = sums[2] = sums[3] = zero
        limit = splat(query.direction[j])
        for i from 0 <= i < tile.padded by WIDTH:
            look_ahead(&ahead, 5 * WIDTH)
            d = load(columns + j * PITCH + i) - query.theta[j]
            w = if_less(limit, absolute(d), zero, load(tile.w + i))
            sums[0] = sums[0] + w
            sums[1] = sums[1] + w * d
            sums[2] = sums[2] + w * d * d
            sums[3] = sums[3] + absolute(w * d)
        for k in range(4):
            out[k * theta_size(p) + j] += total(sums[k])


cdef void write_variances(
    const double* columns, Py_ssize_t p, Py_ssize_t n, const double* lower, double* out
) noexcept nogil:
    """x' S x for each row and its 1. `lower` is S with its upper triangle added to its
    lower one, and is (p + 1) x (p + 1)."""
    cdef vec[BLOCK][4] sums
    cdef vec[4] totals
    cdef vec column
    cdef (const double*)[BLOCK] factors
    cdef Py_ssize_t i, j, k, r, first
    for i from 0 <= i < n by 4 * WIDTH:
        for k in range(4):
            totals[k] = splat(0.)
        for first from 0 <= first <= p by BLOCK:
            for r in range(BLOCK):
                factors[r] = lower + min(first + r, p) * (p + 1)
                for k in range(4):
                    sums[r][k] = splat(0.)
            for j in range(min(first + BLOCK, p + 1)):
                for k in range(4):
                    column = load(columns + j * PITCH + i + k * WIDTH)
                    for r in range(BLOCK):
                        sums[r][k] = sums[r][k] + factors[r][j] * column
            for r in range(BLOCK):
                if first + r <= p:
                    for k in range(4):
                        column = load(columns + (first + r) * PITCH + i + k * WIDTH)
                        totals[k] = totals[k] + sums[r][k] * column
        for k in range(4):
            store(out + i + k * WIDTH, totals[k])


cdef void add_dense_tile(
    const Rows* rows, const Query* query, Py_ssize_t start, Tile* tile, double* sums,
    double* scratch,
) noexcept nogil:
    cdef Py_ssize_t j, p = rows.p, row_bytes = p * (4 if rows.single else 8)
    cdef const double* columns = scratch
    cdef Lookahead* ahead = &tile.ahead
    if rows.storage == PACKED:
        columns = <const double*> rows.data + start // TILE * tile_size(p)
    else:
        if rows.column_stride == 1 and rows.row_stride == p and rows.basis == NULL:
            ahead.at = <const char*> rows.data + (start + tile.count) * row_bytes
            ahead.end = (
                <const char*> rows.data + min(start + 2 * TILE, rows.n) * row_bytes
            )
        fill_tile(rows, start, tile.count, scratch, ahead)
    if query.output == MOMENTS:
        add_dense_moments(columns, p, tile, sums + GRADIENT_AT)
        return
    if query.output == SPREAD:
        add_dense_spread(columns, p, tile, query, sums + GRADIENT_AT)
        return
    if query.output == COLUMNS:
        for j in range(p):
            memcpy(
                query.out + j * rows.n + start, columns + j * PITCH,
                tile.count * sizeof(double),
            )
        return
    if tile.own != NULL:
        tile.own.columns = columns
    combine_columns(columns, p, tile.padded, query.theta, tile.z, ahead)
    if query.output == CAVITIES:
        write_variances(columns, p, tile.padded, query.direction, tile.dz)
    if query.output == CAVITIES or query.output == PREDICTORS:
        return
    if query.output == PRODUCT:
        combine_columns(columns, p, tile.padded, query.direction, tile.dz, ahead)
    query_terms(tile, query, p, sums)
    if query.output == HESSIAN:
        add_gradient_and_matrix(columns, p, tile, sums + GRADIENT_AT)
    elif query.output != VALUE and query.output != SLOPES:
        add_gradient(columns, p, tile, sums + GRADIENT_AT)
    else:  # the gradient's loop would have asked for the rest
        while ahead.at < ahead.end:
            look_ahead(ahead, 64)
    for j in range(labelling_rows(tile, query.output)):
        add_gradient(columns, p, tile, start_labelling_row(tile, j, p, sums))
