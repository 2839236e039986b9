# The linear algebra inside the solvers' loops. BLAS is not used: its calls cost more
# than the work at five features, and its own threads would compete with ours and
# change the bits of the result.

cdef double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef vec even = splat(0.), odd = splat(0.)
    cdef Py_ssize_t i, most = n // (2 * WIDTH) * (2 * WIDTH)
    cdef double result = 0.
    if most:
        for i from 0 <= i < most by 2 * WIDTH:
            even = even + load(a + i) * load(b + i)
            odd = odd + load(a + i + WIDTH) * load(b + i + WIDTH)
        result = total(even + odd)
    for i in range(most, n):
        result += a[i] * b[i]
    return result


cdef void add_scaled(
    double* out, double factor, const double* x, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += factor * x[i]


cdef void subtract_dots(
    double* out, const double* a, const double* b, Py_ssize_t m, Py_ssize_t row,
    Py_ssize_t column, Py_ssize_t start, Py_ssize_t stop,
) noexcept nogil:
    """Take a b' from a BLOCK x 4 block of `out`, by vectors from start to stop."""
    cdef vec[BLOCK][4] sums
    cdef (const double*)[BLOCK] left
    cdef (const double*)[4] right
    cdef Py_ssize_t i, r, k
    for r in range(BLOCK):
        left[r] = a + min(row + r, m - 1) * m
        clear(&sums[r][0])
    for k in range(4):
        right[k] = b + min(column + k, m - 1) * m
    for i from start <= i < stop by WIDTH:
        for r in range(BLOCK):
            for k in range(4):
                sums[r][k] = sums[r][k] - load(left[r] + i) * load(right[k] + i)
    for r in range(BLOCK):
        if row + r < m:
            add_four(out + (row + r) * m + column, m - column, &sums[r][0])


cdef inline Py_ssize_t whole(Py_ssize_t count) noexcept nogil:
    return count // WIDTH * WIDTH


cdef inline void divide_rows(
    double* x, Py_ssize_t first, Py_ssize_t last, const double* factor, Py_ssize_t m,
    Py_ssize_t j,
) noexcept nogil:
    """Finish column j of X inverse(L') in some rows, after `subtract_dots`."""
    cdef const double* own = factor + j * m
    cdef double entry, inverse = 1 / own[j]
    cdef Py_ssize_t i, k, known = whole(j // 4 * 4)
    for i in range(first, last):
        entry = x[i * m + j]
        for k in range(known, j):
            entry -= x[i * m + k] * own[k]
        x[i * m + j] = entry * inverse


cdef bint cholesky(double* a, Py_ssize_t m) noexcept nogil:
    """Overwrite the lower triangle with L, where a = L L'. False if there is none."""
    cdef Py_ssize_t column, i, j
    cdef double pivot
    for column in range(0, m, 4):
        for i from column <= i < (m if whole(column) else 0) by BLOCK:
            subtract_dots(a, a, a, m, i, column, 0, whole(column))
        for j in range(column, min(column + 4, m)):
            pivot = a[j * m + j]
            for i in range(whole(column), j):
                pivot -= a[j * m + i] * a[j * m + i]
            if not pivot > 0:
                return False
            a[j * m + j] = sqrt(pivot)
            divide_rows(a, j + 1, m, a, m, j)
    return True


cdef void invert(const double* factor, double* root, Py_ssize_t m) noexcept nogil:
    """Multiply a diagonal `root` by inverse(L'), which makes it upper triangular."""
    cdef Py_ssize_t column, i, j
    for column in range(0, m, 4):
        for i from 0 <= i < whole(column) by BLOCK:
            subtract_dots(root, root, factor, m, i, column, whole(i), whole(column))
        for j in range(column, min(column + 4, m)):
            divide_rows(root, 0, j + 1, factor, m, j)


cdef void square(const double* root, double* out, Py_ssize_t m) noexcept nogil:
    """R R', for an upper triangular R."""
    cdef Py_ssize_t i, j, k, start, rest = m - whole(m)
    cdef double entry
    memset(out, 0, m * m * sizeof(double))
    for i from 0 <= i < m by BLOCK:
        start = rest + whole(max(i - rest, 0))
        for j in range(0, min(i + BLOCK, m), 4):
            subtract_dots(out, root, root, m, i, j, start, m)
    for i in range(m):
        for j in range(i + 1):
            entry = -out[i * m + j]
            for k in range(i, rest):
                entry += root[i * m + k] * root[j * m + k]
            out[i * m + j] = out[j * m + i] = entry
