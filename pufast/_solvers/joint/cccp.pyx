"""Algorithm 2: the concave-convex procedure.

The risk is the logistic loss of s plus a concave term. Replacing that term by its
tangent leaves logistic regression with a linear term, which IRLS solves.
"""

from pufast._solvers.minimize import newton_solver
from pufast._solvers.result import Limits

from libc.math cimport isfinite, sqrt
from libc.string cimport memcpy, memset

from pufast._kernels.runtime cimport kernels
from pufast._kernels.types cimport GRADIENT_AT, VALUE_AT, Loss, Output
from pufast._objective cimport Objective
from pufast._solvers.joint.majorization cimport Majorization
from pufast._solvers.solver cimport MAX_ITER, STALLED, Solver
from pufast._theta cimport log_c_at


cdef class Bound(Objective):
    """The logistic loss, less the linear term that makes it tangent to the risk.

    That term is the difference of their gradients, so the first pass of IRLS finds it.
    """

    cdef const double* risk_gradient  # at the next theta evaluated, or else NULL

    cdef int evaluate(
        self, const double* theta, Output output, Loss loss, double* sums
    ) except -1 nogil:
        cdef Py_ssize_t j, u = log_c_at(self.design.n_features)
        if self.risk_gradient == NULL:
            return Objective.evaluate(self, theta, output, loss, sums)
        memset(self.linear_at, 0, u * sizeof(double))
        Objective.evaluate(self, theta, output, loss, sums)
        for j in range(u):
            self.linear_at[j] = sums[GRADIENT_AT + j] - self.risk_gradient[j]
            sums[GRADIENT_AT + j] = self.risk_gradient[j]
        sums[VALUE_AT] -= kernels().dot(self.linear_at, theta, u)
        self.risk_gradient = NULL
        return 0


cdef class CCCP(Majorization):
    cdef Bound bound
    cdef Solver irls

    def __init__(self, Objective objective, double tol, max_iter, bint accelerate):
        super().__init__(objective, tol, max_iter, accelerate)
        self.bound = Bound(objective.design, objective.penalty)
        # IRLS ends with a Newton step, which squares the error.
        inner_tol = 1e-2 if accelerate else 0.1 * sqrt(tol)
        self.irls = newton_solver(self.bound, Limits(inner_tol, 50))

    cdef int bound_step(
        self, const double* theta, const double* gradient, double* step
    ) except -1 nogil:
        cdef Py_ssize_t u = self.u
        cdef int stop
        self.bound.risk_gradient = gradient
        memcpy(step, theta, u * sizeof(double))
        step[u] = 0  # c = 1: the logistic loss
        stop = self.irls.minimize(step)
        kernels().add_scaled(step, -1., theta, u)
        if stop == MAX_ITER or not isfinite(self.irls.value):
            return STALLED  # MAX_ITER would advise raising a limit that is fixed
        return stop
