from pufast._design.block cimport Block
from pufast._kernels.types cimport Query


cdef class Design:
    cdef readonly object source, moments, center, inverse_scale, labelling_columns
    cdef readonly Py_ssize_t n_features, n_varying
    cdef readonly bint fit_intercept
    cdef readonly double weight, share
    cdef readonly Block block
    cdef object arrays, sampled
    cdef bint shifted
    cdef double* inverse
    cdef double* shift
    cdef double* raw

    cdef rescale(self, covariance, const double* shift, bint fold)
    cdef void to_source(self, const double* theta, double* raw) noexcept nogil
    cdef void from_source(self, double* vector, double factor) noexcept nogil
    cdef int ask_source(self, const Query* query, double* sums) except -1
    cdef int means(self, Query query, double* sums) except -1 nogil
