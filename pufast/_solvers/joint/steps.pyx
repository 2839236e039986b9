"""Steps 4 and 5 of Algorithm 1: in c with b fixed, and in b with c fixed."""

import numpy as np

from pufast._solvers.minimize import newton_solver
from pufast._solvers.result import Limits

from libc.math cimport exp, fabs, isfinite, isnan, log, sqrt
from libc.string cimport memcpy, memset

from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    GRADIENT, GRADIENT_AT, LOG_C_CURVATURE_AT, RISK, SQUARES, VALUE, VALUE_AT, Loss,
    Output,
)
from pufast._objective cimport Objective
from pufast._solvers.quadratic cimport Quadratic, factorize, newton_step
from pufast._solvers.solver cimport (
    CONVERGED, MAX_ITER, STALLED, SecantSolver, Solver, largest, resolution,
)
from pufast._theta cimport log_c_at

cdef double NEGLIGIBLE = 1e-10  # a promised fall in the risk, whatever the tolerance


cdef class StepInC(Solver):
    """The convex problem in c, by Newton's steps inside a shrinking bracket.

    The bracket starts as [P(s=1), 1]. Stops when c changes by a factor within `tol`
    of 1. Only converged runs leave `value` at the final c.
    """

    cdef int minimize(self, double* theta) except -1 nogil:
        cdef Py_ssize_t u = self.u
        cdef double low = self.objective.design.share, high = 1
        cdef double c = max(exp(theta[u]), low), slope, curvature, proposal
        cdef bint tried_one = False, steep
        self.n_iter = 0
        while self.n_iter < self.max_iter:
            self.n_iter += 1
            theta[u] = log(c)
            self.objective.evaluate(theta, VALUE, RISK, self.here)
            self.value = self.here[VALUE_AT]
            # c R'(c) and c^2 R''(c), from the derivatives in log c
            slope = self.here[GRADIENT_AT + u]
            curvature = self.here[LOG_C_CURVATURE_AT] - slope
            if isnan(self.value) or isnan(slope):
                return STALLED
            tried_one = tried_one or c == 1
            if slope > 0:
                high = c
            else:
                low = c
            proposal = c * (1 - slope / curvature)
            # Next to c = 1 one row can act as a wall, off which Newton only creeps.
            steep = slope > 0 and c - proposal >= (1 - c) / 2
            if proposal >= 1 and not tried_one:
                proposal = 1
            elif steep or not low <= proposal <= high:
                proposal = (low + high) / 2
            if fabs(proposal - c) <= self.tol * c:
                self.value += slope * (proposal / c - 1) / 2
                theta[u] = log(proposal)
                return CONVERGED
            c = proposal
        theta[u] = log(c)
        return MAX_ITER


cdef class Majorization(SecantSolver):
    """Repeatedly minimise a convex upper bound of the risk in b.

    CCCP and MM differ only in the bound. Either converges linearly, and slowly when few
    positives are labeled. Acceleration treats the plain step as a preconditioned
    gradient and corrects it as L-BFGS would (Jamshidian and Jennrich's idea for EM). A
    corrected step is taken only if the risk falls, and otherwise the plain one is.

    Stops when no coefficient changes by `tol`, or the risk can fall no more.
    That is convergence only if the bound was minimised, and promises no real fall.
    """

    cdef bint accelerate
    cdef double* plain

    def __init__(self, Objective objective, double tol, max_iter, bint accelerate):
        super().__init__(objective, tol, max_iter)
        self.accelerate = accelerate
        self.plain = self.allocate(self.m)
        # Records hold the changes in theta, the gradient and the plain step.
        self.reserve(12 if accelerate else 0, 3)

    cdef int bound_step(
        self, const double* theta, const double* gradient, double* step
    ) except -1 nogil:
        """Step to the minimum of the bound that touches the risk at theta.

        Returns a `Stop`, which says whether that minimum was found.
        """
        with gil:
            raise NotImplementedError

    cdef int minimize(self, double* theta) except -1 nogil:
        cdef Py_ssize_t m = self.m
        cdef double* changes = NULL
        cdef double gain, promised
        cdef int stop
        cdef bint level
        self.objective.evaluate(theta, GRADIENT, RISK, self.here)
        self.value = self.here[VALUE_AT]
        self.n_iter = 0
        while self.n_iter < self.max_iter:
            self.n_iter += 1
            stop = self.bound_step(theta, self.here + GRADIENT_AT, self.plain)
            promised = -kernels().dot(self.here + GRADIENT_AT, self.plain, m)
            if not (isfinite(promised) and isfinite(self.value)):
                return STALLED
            level = fabs(promised) <= max(self.tol, NEGLIGIBLE)
            if self.accelerate and changes != NULL:
                kernels().add_scaled(changes + 2 * m, -1., self.plain, m)
                self.keep_secant()
            if not self.advance(theta, promised):
                return stop if level else STALLED
            gain = self.value - self.there[VALUE_AT]
            changes = self.move(theta)
            memcpy(changes + 2 * m, self.plain, m * sizeof(double))  # less the next one
            if level and (
                largest(changes, m) < self.tol
                or (self.accelerate and gain < self.tol * self.tol)
            ):
                return stop
        return MAX_ITER

    cdef double attempt(self, const double* theta, double part) except? -1 nogil:
        """The fall in the risk over a multiple of `step`."""
        cdef Py_ssize_t j
        for j in range(self.m):
            self.trial[j] = theta[j] + part * self.step[j]
        self.objective.evaluate(self.trial, GRADIENT, RISK, self.there)
        return self.value - self.there[VALUE_AT]

    cdef int advance(self, const double* theta, double promised) except -1 nogil:
        """Find a `trial` of lower risk; False if there is none along the step."""
        cdef Py_ssize_t _attempt, m = self.m
        cdef double part, reach, slope, gain, further
        if self.accelerate:
            self.extrapolate()
            slope = -self.decrement()
            reach = (2 + largest(theta, m)) / largest(self.step, m)
            part = min(1., reach)
            for _attempt in range(3 if -slope > resolution(self.value) else 0):
                gain = self.attempt(theta, part)
                if gain > 0 and gain >= 0.1 * min(promised, -slope):
                    # Where the risk hardly curves up, a longer step is better still.
                    while gain > -0.93 * part * slope and 3 * part <= reach:
                        further = self.attempt(theta, 3 * part)
                        if not further > gain:
                            self.attempt(theta, part)
                            break
                        gain, part = further, 3 * part
                    return True
                part /= 4
            self.n_secants = 0
        memcpy(self.step, self.plain, m * sizeof(double))
        part = 1
        while part * promised > resolution(self.value):
            if self.attempt(theta, part) >= 0:
                return True
            part /= 4  # the bound was minimised only to a tolerance
        return False

    cdef void extrapolate(self) noexcept nogil:
        """L-BFGS, with the bound as the initial inverse Hessian."""
        cdef Py_ssize_t k, m = self.m
        memcpy(self.trial, self.here + GRADIENT_AT, m * sizeof(double))
        self.remove_seen(self.trial)
        # The plain step for what is left of the gradient, by linearity.
        memcpy(self.step, self.plain, m * sizeof(double))
        for k in range(self.n_secants):
            kernels().add_scaled(self.step, self.weights[k], self.record(k) + 2 * m, m)
        self.correct_step()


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
    """Algorithm 2, the concave-convex procedure.

    The risk is the logistic loss of s plus a concave term. Replacing that term by its
    tangent leaves logistic regression with a linear term, which IRLS solves.
    """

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


cdef class MM(Majorization):
    """Majorization-minimization: the risk's Hessian in b never exceeds X'WX / 4."""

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
