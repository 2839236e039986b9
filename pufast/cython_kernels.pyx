"""The kernels for other Cython modules to `cimport`. Python uses `pufast.kernels`."""

from libc.math cimport isfinite, log
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from pufast._kernels cimport types
from pufast._kernels.runtime cimport kernels
from pufast._kernels.types cimport GRADIENT_AT, sums_size, tile_size
from pufast._theta cimport intercept_at, log_c_at, theta_size


cdef struct View:  # what `Rows` hides
    types.Rows rows
    double total  # of the weights; 0 marks a view that was refused

cdef struct Pass:
    void* memory  # the caller frees it
    double* means
    Py_ssize_t p

if sizeof(View) > sizeof(Rows):
    raise ImportError("The kernels' rows have outgrown the public struct.")


cdef int start_view(
    Rows* rows, View* view, Py_ssize_t n, Py_ssize_t p, const unsigned char* labeled,
    const double* weight,
) noexcept nogil:
    """Check and note what every storage has. `rows` is unusable until it is filled."""
    cdef Py_ssize_t i
    cdef unsigned char bits = 0
    cdef double largest = 0
    if rows == NULL:
        return BAD_ARGUMENT
    memset(rows, 0, sizeof(Rows))
    memset(view, 0, sizeof(View))
    if n < 1 or p < 1 or labeled == NULL:
        return BAD_ARGUMENT
    for i in range(n):
        bits |= labeled[i]
    if bits > 1:
        return BAD_ARGUMENT
    if weight == NULL:
        view.total = n
    else:
        for i in range(n):
            if not weight[i] >= 0:
                return BAD_ARGUMENT
            largest = max(largest, weight[i])
            view.total += weight[i]
        if not 1e-30 <= largest <= 1e30:
            return BAD_ARGUMENT
    view.rows.n, view.rows.p = n, p
    view.rows.labeled, view.rows.weight = labeled, weight
    return OK


cdef int dense_rows(
    Rows* rows, const real* X, Py_ssize_t n_samples, Py_ssize_t n_features,
    Py_ssize_t row_stride, Py_ssize_t column_stride, const unsigned char* labeled,
    const double* weight,
) noexcept nogil:
    cdef View view
    if start_view(rows, &view, n_samples, n_features, labeled, weight) or X == NULL:
        return BAD_ARGUMENT
    view.rows.storage = types.DENSE
    view.rows.data, view.rows.single = X, sizeof(real) == sizeof(float)
    view.rows.row_stride, view.rows.column_stride = row_stride, column_stride
    memcpy(rows, &view, sizeof(View))
    return OK


cdef int csr_rows(
    Rows* rows, const real* data, const index* indices, const index* indptr,
    Py_ssize_t n_samples, Py_ssize_t n_features, Py_ssize_t n_entries,
    const unsigned char* labeled, const double* weight,
) noexcept nogil:
    cdef View view
    cdef Py_ssize_t i, k, previous
    if start_view(rows, &view, n_samples, n_features, labeled, weight):
        return BAD_ARGUMENT
    if indptr == NULL or (n_entries != 0 and (data == NULL or indices == NULL)):
        return BAD_ARGUMENT
    if indptr[0] != 0:
        return BAD_STRUCTURE
    for i in range(n_samples):
        if not indptr[i] <= indptr[i + 1] <= n_entries:
            return BAD_STRUCTURE
        previous = -1
        for k in range(indptr[i], indptr[i + 1]):
            if not previous < indices[k] < n_features:
                return BAD_STRUCTURE
            previous = indices[k]
    view.rows.storage = types.SPARSE
    view.rows.data, view.rows.single = data, sizeof(real) == sizeof(float)
    view.rows.indices, view.rows.indptr = indices, indptr
    view.rows.long_indices = sizeof(index) == sizeof(int64_t)
    view.rows.entries = indptr[n_samples]
    memcpy(rows, &view, sizeof(View))
    return OK


cdef int run_pass(
    const Rows* rows, types.Output output, types.Loss loss, const double* coef,
    double intercept, double c, Pass* result,
) noexcept nogil:
    """Weighted means, laid out as `types.pxd` describes, with derivatives in log c."""
    cdef View view
    cdef Py_ssize_t k
    result.memory = NULL
    if rows == NULL or coef == NULL or not 1e-100 <= c <= 1:
        return BAD_ARGUMENT
    memcpy(&view, rows, sizeof(View))
    if view.total == 0:
        return BAD_ARGUMENT
    cdef Py_ssize_t p = view.rows.p
    cdef double height = p if output == types.HESSIAN else 0
    if (height + 2 * types.PITCH) * p * sizeof(double) > <size_t> -1 // 4:
        return NO_MEMORY  # the sizes below would overflow
    cdef Py_ssize_t size = sums_size(output, p)
    cdef Py_ssize_t tile = tile_size(p) if view.rows.storage == types.DENSE else 0
    result.memory = calloc(8 + tile + size + theta_size(p) + p, sizeof(double))
    if result.memory == NULL:
        return NO_MEMORY
    cdef double* scratch = <double*> ((<size_t> result.memory + 63) // 64 * 64)
    cdef double* sums = scratch + tile
    cdef double* theta = sums + size
    view.rows.origin = theta + theta_size(p)
    memcpy(theta, coef, p * sizeof(double))
    theta[intercept_at(p)], theta[log_c_at(p)] = intercept, log(c)
    for k in range(p + 1):
        if not isfinite(theta[k]):
            return NOT_FINITE

    cdef types.Query query = types.Query(output, loss, theta, NULL, NULL)
    kernels().add_rows(&view.rows, &query, 0, view.rows.n, sums, scratch)
    for k in range(size):
        if not isfinite(sums[k]):
            return NOT_FINITE
        sums[k] /= view.total
    result.means, result.p = sums, p
    return OK


cdef void write_hessian(const Pass* done, double c, double* hessian) noexcept nogil:
    """Fill in both triangles, and pass from log c to c."""
    cdef Py_ssize_t i, j, m = theta_size(done.p)
    cdef const double* gradient = done.means + GRADIENT_AT
    cdef const double* lower = gradient + m
    for i in range(m):
        for j in range(i + 1):
            hessian[i * m + j] = lower[i * m + j] / (c if i == m - 1 else 1.)
            hessian[j * m + i] = hessian[i * m + j]
    cdef double curvature = done.means[types.LOG_C_CURVATURE_AT]
    hessian[m * m - 1] = (curvature - gradient[m - 1]) / c / c


cdef int risk(
    const Rows* rows, const double* coef, double intercept, double c, double* value,
    double* gradient, double* hessian,
) noexcept nogil:
    # The value alone could hide an infinity in X; the gradient cannot.
    cdef types.Output output = types.GRADIENT if hessian == NULL else types.HESSIAN
    cdef Pass done
    cdef size_t size
    cdef int status = run_pass(rows, output, types.RISK, coef, intercept, c, &done)
    if status == OK:
        if value != NULL:
            value[0] = done.means[types.VALUE_AT]
        if gradient != NULL:
            size = theta_size(done.p) * sizeof(double)
            memcpy(gradient, done.means + GRADIENT_AT, size)
            gradient[log_c_at(done.p)] /= c
        if hessian != NULL:
            write_hessian(&done, c, hessian)
    free(done.memory)
    return status


cdef int cccp_linear_term(
    const Rows* rows, const double* coef, double intercept, double c, double* term
) noexcept nogil:
    if term == NULL:
        return BAD_ARGUMENT
    cdef Pass done
    cdef int status = run_pass(
        rows, types.GRADIENT, types.CONCAVE, coef, intercept, c, &done
    )
    if status == OK:
        memcpy(term, done.means + GRADIENT_AT, (done.p + 1) * sizeof(double))
    free(done.memory)
    return status
