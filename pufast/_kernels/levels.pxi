# Categories as indices. A row has at most one of a term's indicators, so a term of many
# levels needs no columns: the row's level says which slope to read, or to add to.
#
# Such terms come first in a basis, and the dense kernels take the columns after them.

cdef struct Levels:
    Py_ssize_t count, width  # of the terms, and of all their indicators
    int at[MOST_INDEXED][TILE]  # each row's column
    double found[MOST_INDEXED][TILE]  # 1, or 0 if it has none of these levels


cdef void find_levels(
    const Term* term, const double* x, Py_ssize_t n, int* at
) noexcept nogil:
    """The last level that is not above each x, or the first, by a binary search."""
    cdef Py_ssize_t i, size = term.size
    cdef const double* points = term.points
    cdef int half
    memset(at, 0, n * sizeof(int))
    while size > 1:
        half = size // 2
        for i in range(n):
            at[i] += half * (points[at[i] + half] <= x[i])
        size -= half


cdef void index_term(
    const Term* term, const double* x, Py_ssize_t n, Levels* levels
) noexcept nogil:
    cdef int* at = levels.at[levels.count]
    cdef Py_ssize_t i
    find_levels(term, x, n, at)
    for i in range(n):
        levels.found[levels.count][i] = term.points[at[i]] == x[i]
        at[i] += levels.width
    levels.count += 1
    levels.width += term.width


cdef void add_level_slopes(
    const Levels* levels, Py_ssize_t n, const double* b, double* z
) noexcept nogil:
    cdef Py_ssize_t i, t
    for t in range(levels.count):
        for i in range(n):
            z[i] += levels.found[t][i] * b[levels.at[t][i]]


cdef void add_by_level(
    const Levels* levels, Py_ssize_t n, const double* factors, double* out
) noexcept nogil:
    cdef Py_ssize_t i, t
    for t in range(levels.count):
        for i in range(n):
            out[levels.at[t][i]] += levels.found[t][i] * factors[i]


cdef void add_level_matrix(
    const Levels* levels, const double* columns, Py_ssize_t p, const Tile* tile,
    double* matrix,
) noexcept nogil:
    """The levels' columns of the lower triangle."""
    cdef Py_ssize_t i, j, t, m = theta_size(p), n = tile.count
    cdef double[TILE] curve
    cdef const int* at
    cdef double* row
    add_by_level(levels, n, tile.cross, matrix + log_c_at(p) * m)
    for t in range(levels.count):
        at = levels.at[t]
        for i in range(n):
            curve[i] = levels.found[t][i] * tile.curve[i]
        for j in range(t + 1):
            for i in range(n):
                matrix[at[i] * m + levels.at[j][i]] += curve[i] * levels.found[j][i]
        for j in range(levels.width, p + 1):
            row = matrix + j * m
            for i in range(n):
                row[at[i]] += curve[i] * columns[j * PITCH + i]


cdef void add_level_variances(
    const Levels* levels, const double* columns, Py_ssize_t p, Py_ssize_t n,
    const floating* lower, double* out,
) noexcept nogil:
    """The levels' part of `write_quadratic`."""
    cdef Py_ssize_t i, j, t, size = p + 1
    cdef double[TILE] part
    cdef const int* at
    for t in range(levels.count):
        at = levels.at[t]
        memset(part, 0, sizeof(part))
        for j in range(t + 1):
            for i in range(n):
                part[i] += lower[at[i] * size + levels.at[j][i]] * levels.found[j][i]
        for j in range(levels.width, size):
            for i in range(n):
                part[i] += lower[j * size + at[i]] * columns[j * PITCH + i]
        for i in range(n):
            out[i] += levels.found[t][i] * part[i]
