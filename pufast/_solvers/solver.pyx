"""What the compiled solvers have in common."""

import numpy as np

from pufast._solvers.result import Minimum, Status

from libc.math cimport exp

from pufast._kernels.runtime cimport doubles
from pufast._objective cimport Objective
from pufast._theta cimport log_c_at

cdef tuple STATUSES = tuple(Status)


cdef class Solver:
    """An algorithm with its workspace, which can be run from many starts."""

    def __init__(self, Objective objective, double tol, max_iter, monitor=None):
        self.objective = objective
        self.m, self.u = objective.size, log_c_at(objective.design.n_features)
        self.tol, self.max_iter, self.monitor = tol, min(max_iter, 2**31 - 1), monitor
        self.owned = []

    def solve(self, start):
        theta = np.array(start, dtype=np.float64)
        cdef double* at = doubles(theta, self.m)
        cdef int stop
        with nogil:
            stop = self.minimize(at)
        return Minimum(theta, self.value, self.n_iter, STATUSES[stop])

    cdef double* allocate(self, Py_ssize_t size) except NULL:
        """Zeros that live as long as the solver."""
        self.owned.append(np.zeros(size))
        return doubles(self.owned[len(self.owned) - 1], size)

    cdef int report(self, const double* theta) except -1 nogil:
        if self.monitor is not None:
            with gil:
                self.monitor(self.value, exp(theta[self.u]))
        return 0

    cdef int minimize(self, double* theta) except -1 nogil:
        """Move theta to the minimum, set `value` and `n_iter`, and return a `Stop`."""
        with gil:
            raise NotImplementedError
