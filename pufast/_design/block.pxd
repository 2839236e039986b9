from pufast._design.labelling cimport LabellingPass
from pufast._kernels.reduction cimport Schedule
from pufast._kernels.types cimport Query, Rows


cdef class Block:
    cdef Rows rows
    cdef Schedule schedule
    cdef object tiles, variance, expansion
    cdef LabellingPass labelling
    cdef readonly object X, labeled, weight, origin, view
    cdef readonly int threads

    cdef Block copy(self)
    cdef label(self, view)
    cdef write(self, Query query, out)
    cdef int add_up(self, const Query* query, double* sums) except -1 nogil
