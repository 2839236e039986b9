from pufast._solvers.secants cimport Secants
from pufast._solvers.solver cimport Solver


cdef class Majorization(Solver):
    cdef bint accelerate
    cdef Secants secants
    cdef double* here
    cdef double* there
    cdef double* plain
    cdef double* step
    cdef double* trial

    cdef int bound_step(
        self, const double* theta, const double* gradient, double* step
    ) except -1 nogil
    cdef double attempt(self, const double* theta, double part) except? -1 nogil
    cdef int advance(self, const double* theta, double promised) except -1 nogil
    cdef void extrapolate(self) noexcept nogil
