from pufast._solvers.quadratic cimport Quadratic
from pufast._solvers.secants cimport Secants
from pufast._solvers.solver cimport Solver


cdef class Scoring(Solver):
    cdef Quadratic model
    cdef Secants secants
    cdef double* here
    cdef double* there
    cdef double* step
    cdef double* trial

    cdef void propose(self) noexcept nogil
    cdef int search(self, double* theta) except -1 nogil
