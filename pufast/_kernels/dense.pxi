# Dense rows, but for those of `rows.pxi`. Each tile is first copied, centred and as
# float64, into columns that stay in the cache. All else is then blind to the layout.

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
    Lookahead* ahead, Levels* levels,
) noexcept nogil:
    cdef Py_ssize_t i, first = start * rows.row_stride
    if rows.basis != NULL:
        expand_tile(rows, start, count, columns, levels)
    elif rows.single:
        copy_tile(<const float*> rows.data + first, rows, count, columns, ahead)
    else:
        copy_tile(<const double*> rows.data + first, rows, count, columns, ahead)
    for i in range(TILE):
        columns[rows.p * PITCH + i] = 1.


cdef void pack(const Rows* rows, double* tiles) noexcept nogil:
    """Make every tile once, for data small enough to be worth a copy."""
    cdef Py_ssize_t start, count
    cdef Lookahead nothing = Lookahead(NULL, NULL)
    for start from 0 <= start < rows.n by TILE:
        count = min(<Py_ssize_t> TILE, rows.n - start)
        fill_tile(rows, start, count, tiles, &nothing, NULL)
        tiles += tile_size(rows.p)


cdef void combine_columns(
    const double* columns, Py_ssize_t p, const Levels* levels, Py_ssize_t n,
    const double* b, double* z, Lookahead* upcoming,
) noexcept nogil:
    """z = X b + intercept."""
    cdef vec[4] sums
    cdef Lookahead ahead = upcoming[0]
    cdef Py_ssize_t i, j, k
    for i from 0 <= i < n by 4 * WIDTH:
        for k in range(4):
            sums[k] = splat(b[p])
        for j in range(levels.width, p):
            look_ahead(&ahead, 8 * WIDTH)
            for k in range(4):
                sums[k] = sums[k] + b[j] * load(columns + j * PITCH + i + k * WIDTH)
        for k in range(4):
            store(z + i + k * WIDTH, sums[k])
    add_level_slopes(levels, n, b, z)
    upcoming[0] = ahead


cdef void add_gradient(
    const double* columns, Py_ssize_t p, const Levels* levels, const Tile* tile,
    double* gradient,
) noexcept nogil:
    """gradient += X' slope."""
    cdef Lookahead ahead = tile.ahead
    cdef vec[4] sums
    cdef (const double*)[4] x
    cdef Py_ssize_t i, j, k, n = tile.padded
    add_by_level(levels, tile.count, tile.slope, gradient)
    for j in range(levels.width, p + 1, 4):
        for k in range(4):
            x[k] = columns + min(j + k, p) * PITCH
            sums[k] = splat(0.)
        for i from 0 <= i < n by WIDTH:
            look_ahead(&ahead, 8 * WIDTH)
            for k in range(4):
                sums[k] = sums[k] + load(tile.slope + i) * load(x[k] + i)
        add_four(gradient + j, p + 1 - j, &sums[0])


cdef void add_hessian(
    const double* columns, Py_ssize_t p, const Levels* levels, Tile* tile,
    double* gradient, double* rough,
) noexcept nogil:
    """The gradient, which is always exact, and the matrix that follows it."""
    cdef Py_ssize_t m = theta_size(p), first = levels.width
    if rough == NULL:
        add_by_level(levels, tile.count, tile.slope, gradient)
    else:
        add_gradient(columns, p, levels, tile, gradient)
    add_level_matrix(levels, columns, p, tile, gradient + m)
    add_matrix(
        columns + first * PITCH, p - first, tile, gradient + m + first * (m + 1), m,
        gradient + first, rough,
    )


cdef void write_variances(
    const double* columns, Py_ssize_t p, const Levels* levels, Tile* tile,
    const double* lower, double* rough,
) noexcept nogil:
    """Of the rows' linear predictors, into `dz`."""
    cdef Py_ssize_t first = levels.width, corner = first * (p + 2), n = tile.padded
    cdef const double* dense = columns + first * PITCH
    cdef const float* rounded = <const float*> lower
    if rough == NULL:
        write_quadratic(<vec*> dense, p - first, n, lower + corner, p + 1, tile.dz)
        add_level_variances(levels, columns, p, n, lower, tile.dz)
    else:
        write_quadratic(
            round_columns(dense, p + 1 - first, n, rough), p - first, n,
            rounded + corner, p + 1, tile.dz,
        )
        add_level_variances(levels, columns, p, n, rounded, tile.dz)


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


cdef void add_dense_tile(
    const Rows* rows, const Query* query, Py_ssize_t start, Tile* tile, double* sums,
    double* scratch,
) noexcept nogil:
    cdef Py_ssize_t j, p = rows.p
    cdef const double* columns = scratch
    cdef double* rough = scratch + tile_size(p) if rows.rough else NULL
    cdef Lookahead* ahead = &tile.ahead
    cdef Levels levels
    cdef bint needs_all = query.output in (MOMENTS, SPREAD, COLUMNS)
    if rows.labelling != NULL and rows.basis != NULL:
        needs_all |= rows.labelling.columns[0] < rows.basis.indexed
    levels.count = levels.width = 0
    if rows.storage == PACKED:
        columns = <const double*> rows.data + start // TILE * tile_size(p)
    else:
        fill_tile(
            rows, start, tile.count, scratch, ahead,
            <Levels*> NULL if needs_all else &levels,
        )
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
    combine_columns(columns, p, &levels, tile.padded, query.theta, tile.z, ahead)
    if query.output == CAVITIES:
        write_variances(columns, p, &levels, tile, query.direction, rough)
    if query.output == CAVITIES or query.output == PREDICTORS:
        return
    if query.output == PRODUCT:
        combine_columns(
            columns, p, &levels, tile.padded, query.direction, tile.dz, ahead
        )
    query_terms(tile, query, p, sums)
    if query.output == HESSIAN:
        add_hessian(columns, p, &levels, tile, sums + GRADIENT_AT, rough)
    elif query.output != VALUE and query.output != SLOPES:
        add_gradient(columns, p, &levels, tile, sums + GRADIENT_AT)
    else:
        ask_for_rest(ahead)
    for j in range(labelling_rows(tile, query.output)):
        add_gradient(columns, p, &levels, tile, start_labelling_row(tile, j, p, sums))
