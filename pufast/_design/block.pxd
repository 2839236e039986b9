from pufast._kernels.reduction cimport Schedule
from pufast._kernels.types cimport Query, Rows


cdef class Block:
    cdef Rows rows
    cdef Schedule schedule
    cdef object tiles, variance
    cdef readonly object X, labeled, weight, origin
    cdef readonly int threads

    cdef int add_up(self, const Query* query, double* sums) except -1 nogil
