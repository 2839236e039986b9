"""Algorithm 2: the concave-convex procedure.

The risk is the logistic loss of s plus a concave term. Replacing that term by its
tangent leaves logistic regression with a linear term, which IRLS solves.
"""

from pufast._solvers.second_order import newton_solver

from libc.math cimport isfinite, sqrt
from libc.string cimport memcpy

from pufast._kernels.runtime cimport kernels
from pufast._kernels.types cimport CONCAVE, GRADIENT, GRADIENT_AT
from pufast._objective cimport Objective
from pufast._solvers.joint.majorization cimport Majorization
from pufast._solvers.solver cimport MAX_ITER, STALLED, Solver


cdef class CCCP(Majorization):
    cdef Solver irls
    cdef double* tangent

    def __init__(self, Objective objective, double tol, max_iter, bint accelerate):
        super().__init__(objective, tol, max_iter, accelerate)
        convex = Objective(objective.design, objective.penalty)
        # IRLS ends with a Newton step, which squares the error.
        self.irls = newton_solver(convex, 1e-2 if accelerate else 0.1 * sqrt(tol), 50)
        self.tangent = self.allocate(GRADIENT_AT + self.m)

    cdef int bound_step(
        self, const double* theta, const double* gradient, double* step
    ) except -1 nogil:
        cdef Py_ssize_t u = self.u
        cdef int stop
        cdef double* linear = self.irls.objective.linear_at
        self.objective.evaluate(theta, GRADIENT, CONCAVE, self.tangent)
        memcpy(linear, self.tangent + GRADIENT_AT, u * sizeof(double))
        memcpy(step, theta, u * sizeof(double))
        step[u] = 0  # c = 1: the logistic loss
        stop = self.irls.minimize(step)
        kernels().add_scaled(step, -1., theta, u)
        if stop == MAX_ITER or not isfinite(self.irls.value):
            return STALLED  # MAX_ITER would advise raising a limit that is fixed
        return stop
