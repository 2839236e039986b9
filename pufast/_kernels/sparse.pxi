# Sparse rows (CSR, sorted, no duplicates), in time proportional to the non-zeros.

cdef inline double sparse_variance(
    const floating* x, const index* at, Py_ssize_t n, const double* lower, Py_ssize_t p
) noexcept nogil:
    """As `write_quadratic`, for one row."""
    cdef const double* last = lower + p * (p + 1)
    cdef double variance = last[p] + sparse_dot(x, at, n, last)
    cdef Py_ssize_t k
    for k in range(n):
        variance += x[k] * sparse_dot(x, at, k + 1, lower + at[k] * (p + 1))
    return variance


cdef inline void add_spread(
    double d, double limit, double w, double* out, Py_ssize_t m
) noexcept nogil:
    w = w if fabs(d) <= limit else 0.
    out[0] += w
    out[m] += w * d
    out[2 * m] += w * d * d
    out[3 * m] += w * fabs(d)


cdef void gather_labelling(
    const floating* data, const index* indices, const index* indptr, const Tile* tile,
    double* columns,
) noexcept nogil:
    cdef const Labelling* model = tile.own.model
    cdef Py_ssize_t i, k, entry
    memset(columns, 0, model.size * PITCH * sizeof(double))
    for i in range(tile.count):
        entry = indptr[i]
        for k in range(model.size):
            while entry < indptr[i + 1] and indices[entry] < model.columns[k]:
                entry += 1
            if entry < indptr[i + 1] and indices[entry] == model.columns[k]:
                columns[k * PITCH + i] = data[entry]


cdef void add_csr_tile(
    const floating* data, const index* indices, const index* indptr, Py_ssize_t p,
    const Query* query, Tile* tile, double* sums, double* scratch,
) noexcept nogil:
    cdef Py_ssize_t i, j, k, n, m = theta_size(p), u = log_c_at(p)
    cdef double* gradient = sums + GRADIENT_AT
    cdef double* matrix = gradient + m
    cdef const floating* x
    cdef const index* at
    cdef double* row
    cdef double weighted, d

    if query.output == MOMENTS:
        for i in range(tile.count):
            for k in range(indptr[i], indptr[i + 1]):
                weighted = tile.w[i] * data[k]
                gradient[indices[k]] += weighted
                gradient[m + indices[k]] += weighted * data[k]
                gradient[2 * m + indices[k]] += fabs(weighted)
        return
    if query.output == SPREAD:  # of the stored entries alone
        for i in range(tile.count):
            for k in range(indptr[i], indptr[i + 1]):
                j = indices[k]
                d = data[k] - query.theta[j]
                add_spread(d, query.direction[j], tile.w[i], gradient + j, m)
                gradient[4 * m + j] += tile.w[i]
        return

    for i in range(tile.count):
        x, at, n = data + indptr[i], indices + indptr[i], indptr[i + 1] - indptr[i]
        tile.z[i] = query.theta[p] + sparse_dot(x, at, n, query.theta)
        if query.output == PRODUCT:
            tile.dz[i] = query.direction[p] + sparse_dot(x, at, n, query.direction)
        elif query.output == CAVITIES:
            tile.dz[i] = sparse_variance(x, at, n, query.direction, p)
    if tile.own != NULL:
        gather_labelling(data, indices, indptr, tile, scratch)
    if query.output == CAVITIES or query.output == PREDICTORS:
        return
    query_terms(tile, query, p, sums)
    if query.output == VALUE or query.output == SLOPES:
        return

    for i in range(tile.count):
        x, at, n = data + indptr[i], indices + indptr[i], indptr[i + 1] - indptr[i]
        scatter(x, at, n, tile.slope[i], gradient)
        gradient[p] += tile.slope[i]
        if query.output == HESSIAN:
            for k in range(n):
                scatter(x, at, k + 1, tile.curve[i] * x[k], matrix + at[k] * m)
            scatter(x, at, n, tile.curve[i], matrix + p * m)
            scatter(x, at, n, tile.cross[i], matrix + u * m)
            matrix[p * m + p] += tile.curve[i]
            matrix[u * m + p] += tile.cross[i]
    for k in range(labelling_rows(tile, query.output)):
        row = start_labelling_row(tile, k, p, sums)
        for i in range(tile.count):
            x, at, n = data + indptr[i], indices + indptr[i], indptr[i + 1] - indptr[i]
            scatter(x, at, n, tile.slope[i], row)
            row[p] += tile.slope[i]


cdef void add_sparse_tile(
    const floating* data, const Rows* rows, const Query* query, Py_ssize_t start,
    Tile* tile, double* sums, double* scratch,
) noexcept nogil:
    if rows.long_indices:
        add_csr_tile(
            data, <const int64_t*> rows.indices, <const int64_t*> rows.indptr + start,
            rows.p, query, tile, sums, scratch,
        )
    else:
        add_csr_tile(
            data, <const int32_t*> rows.indices, <const int32_t*> rows.indptr + start,
            rows.p, query, tile, sums, scratch,
        )
