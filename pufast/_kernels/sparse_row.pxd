# One sparse row, as its n entries and the columns `at` which they lie, and a vector.

from cython cimport floating
from libc.stdint cimport int32_t, int64_t

ctypedef fused index:
    int32_t
    int64_t


cdef inline double sparse_dot(
    const floating* x, const index* at, Py_ssize_t n, const double* b
) noexcept nogil:
    cdef double[4] sums = [0., 0., 0., 0.]  # so that no addition waits for the last
    cdef Py_ssize_t k, lane, whole = n // 4 * 4
    for k in range(0, whole, 4):
        for lane in range(4):
            sums[lane] += x[k + lane] * b[at[k + lane]]
    for k in range(whole, n):
        sums[0] += x[k] * b[at[k]]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void scatter(
    const floating* x, const index* at, Py_ssize_t n, double factor, double* out
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        out[at[k]] += factor * x[k]
