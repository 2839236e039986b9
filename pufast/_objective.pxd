from pufast._design.design cimport Design
from pufast._kernels.types cimport Loss, Output


cdef class Objective:
    cdef readonly Design design
    cdef readonly Py_ssize_t size
    cdef readonly bint free_c
    cdef readonly object penalty, linear, free
    cdef double* ridge_at
    cdef double* linear_at
    cdef double* free_at

    cdef double extra(self, const double* theta) noexcept nogil
    cdef int evaluate(
        self, const double* theta, Output output, Loss loss, double* sums
    ) except -1 nogil
    cdef int multiply(
        self, const double* theta, const double* direction, Loss loss, double* sums
    ) except -1 nogil
