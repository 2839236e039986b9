# The part of a pass that is the same for every storage.

cdef double nan_unless_finite(const Tile* tile) noexcept nogil:
    """0 if every z is finite."""
    cdef vec zeros = splat(0.)
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        zeros = zeros + 0. * load(tile.z + i)
    return total(zeros)


cdef void add_scalars(
    const Tile* tile, const Query* query, Py_ssize_t p, double* sums
) noexcept nogil:
    cdef vec value = splat(0.), curve = splat(0.), first = splat(0.), second = splat(0.)
    cdef Py_ssize_t i, u = log_c_at(p)
    for i from 0 <= i < tile.padded by WIDTH:
        value = value + load(tile.value + i)
        curve = curve + load(tile.curve + i)
        first = first + load(tile.c_slope + i)
        second = second + load(tile.c_curve + i)
    sums[CURVATURE_AT] += total(curve)
    sums[LOG_C_CURVATURE_AT] += total(second)
    if query.output == PRODUCT:
        sums[GRADIENT_AT + u] += total(second) * query.direction[u]
    else:
        sums[VALUE_AT] += total(value)
        sums[GRADIENT_AT + u] += total(first)
    if query.output == VALUE:  # an infinite z can have a finite loss
        sums[GRADIENT_AT + p] += nan_unless_finite(tile)


cdef void query_terms(
    Tile* tile, const Query* query, Py_ssize_t p, double* sums
) noexcept nogil:
    """Add the sums that need no features, and leave the factors of those that do."""
    cdef Py_ssize_t i
    cdef vec dz, cross, mixed = splat(0.)
    cdef double log_c = query.theta[log_c_at(p)]
    if tile.own != NULL:
        set_frequencies(tile, log_c)
    if query.loss == SQUARES:
        for i in range(tile.padded):
            tile.slope[i] = tile.w[i] * tile.s[i]
            tile.curve[i] = tile.w[i]
            tile.cross[i] = 0.
    elif tile.variance != NULL:
        site_terms(tile, log_c, query.loss, query.output)
    else:
        loss_derivatives(tile, log_c, query.loss)
        if query.output != PRODUCT:
            loss_values(tile, log_c)
    if tile.own != NULL:
        chain_frequencies(tile, log_c, query.loss)
    if query.loss != SQUARES:
        add_scalars(tile, query, p, sums)
    if query.output == PRODUCT:
        for i from 0 <= i < tile.padded by WIDTH:
            dz = load(tile.dz + i)
            cross = load(tile.cross + i)
            mixed = mixed + cross * dz
            store(
                tile.slope + i,
                load(tile.curve + i) * dz + cross * query.direction[log_c_at(p)],
            )
        sums[GRADIENT_AT + log_c_at(p)] += total(mixed)
    if tile.own != NULL:
        if query.output == PRODUCT:
            add_labelling_product(tile, query, p, sums)
        add_labelling_sums(tile, query.output, p, sums)


cdef void write_rows(
    Tile* tile, const Rows* rows, const Query* query, Py_ssize_t start, double* sums
) noexcept nogil:
    """Write a tile's part of the answer, if that is for each row."""
    cdef Py_ssize_t n = rows.n, size = tile.count * sizeof(double)
    if query.output == CAVITIES:
        if tile.own != NULL:
            set_frequencies(tile, query.theta[log_c_at(rows.p)])
        write_cavities(tile, query.theta[log_c_at(rows.p)], query.out + start, n)
    elif query.output == PREDICTORS:
        memcpy(query.out + start, tile.z, size)
        sums[VALUE_AT] += nan_unless_finite(tile)
    elif query.output == SLOPES:
        memcpy(query.out + start, tile.slope, size)
        memcpy(query.out + n + start, tile.c_slope, size)
        if tile.own != NULL:
            memcpy(query.out + 2 * n + start, tile.own.slope, size)


cdef void add_weight_totals(
    const Tile* tile, Py_ssize_t p, double* sums
) noexcept nogil:
    """The moments of the two columns after X's: all ones, and s."""
    cdef vec weight = splat(0.), labeled = splat(0.)
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        weight = weight + load(tile.w + i)
        labeled = labeled + load(tile.w + i) * load(tile.s + i)
    sums[GRADIENT_AT + p] += total(weight)
    sums[GRADIENT_AT + p + 1] += total(labeled)
