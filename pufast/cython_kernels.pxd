# The kernels for other Cython modules; docs/guide/embedding.md has an example.
#
# Every function returns a status, runs on the calling thread, and never takes the GIL.
# Compiled extensions depend on these declarations, so they may only be added to.

from libc.stdint cimport int32_t, int64_t


cdef enum:
    OK = 0
    BAD_ARGUMENT = 1  # a NULL pointer, or a size, label, weight or c out of range
    BAD_STRUCTURE = 2  # CSR indices out of range, unsorted or repeated
    NOT_FINITE = 3  # NaN or infinity in X or the coefficients, or the sums overflow
    NO_MEMORY = 4

ctypedef fused real:
    float
    double

ctypedef fused index:
    int32_t
    int64_t

# A checked view of the caller's arrays, which must outlive it and stay unchanged.
# It owns nothing, may be copied, and may be used by several threads at once.
cdef struct Rows:
    int64_t opaque[32]


# Entry (i, j) is X[i * row_stride + j * column_stride]: strides count elements, and
# may be zero or negative. `labeled` holds 0 or 1 a row. `weight` may be NULL.
cdef int dense_rows(
    Rows* rows, const real* X, Py_ssize_t n_samples, Py_ssize_t n_features,
    Py_ssize_t row_stride, Py_ssize_t column_stride, const unsigned char* labeled,
    const double* weight,
) noexcept nogil

# `data` and `indices` have `n_entries` elements, and `indptr` has n_samples + 1.
cdef int csr_rows(
    Rows* rows, const real* data, const index* indices, const index* indptr,
    Py_ssize_t n_samples, Py_ssize_t n_features, Py_ssize_t n_entries,
    const unsigned char* labeled, const double* weight,
) noexcept nogil

# The weighted mean risk and its derivatives in (coef..., intercept, c), from one pass.
# With m = n_features + 2, `gradient` takes m numbers and `hessian` m x m. Any output
# may be NULL. None is written unless the status is OK.
cdef int risk(
    const Rows* rows, const double* coef, double intercept, double c, double* value,
    double* gradient, double* hessian,
) noexcept nogil

# Minus the gradient of the risk's concave part: n_features + 1 numbers.
cdef int cccp_linear_term(
    const Rows* rows, const double* coef, double intercept, double c, double* term
) noexcept nogil
