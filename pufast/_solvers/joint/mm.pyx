"""Majorization-minimization: the risk's Hessian in b never exceeds X'WX / 4."""

import numpy as np

cimport numpy as cnp

from pufast._kernels.arrays cimport doubles
from pufast._kernels.types cimport SQUARES
from pufast._objective cimport Objective
from pufast._solvers.joint.majorization cimport Majorization
from pufast._solvers.quadratic cimport Quadratic, factorize, newton_step
from pufast._solvers.solver cimport CONVERGED, STALLED

cnp.import_array()


cdef class MM(Majorization):
    cdef Quadratic bound
    cdef bint factored

    def __init__(self, Objective objective, double tol, max_iter, bint accelerate):
        super().__init__(objective, tol, max_iter, accelerate)
        cdef Py_ssize_t m = self.m
        cdef double shift = 0
        squares = objective.hessian(np.zeros(m), SQUARES)[2]
        matrix = squares / 4 + np.diag(objective.penalty.ridge)
        self.owned.append(matrix)
        self.bound = Quadratic(
            m, NULL, doubles(matrix, m * m), objective.free_at,
            self.allocate(m * (m + 1)),
        )
        while not self.factored and shift < 10:
            self.factored = factorize(&self.bound, shift)
            shift = max(1e-10, 100 * shift)  # a higher bound is still a bound

    cdef int bound_step(
        self, const double* theta, const double* gradient, double* step
    ) except -1 nogil:
        self.bound.gradient = gradient
        newton_step(&self.bound, step)
        return CONVERGED if self.factored else STALLED
