"""Step 4 of Algorithm 1: the convex problem in c, with b fixed."""

from libc.math cimport exp, fabs, isnan, log

from pufast._kernels.types cimport (
    GRADIENT_AT, LOG_C_CURVATURE_AT, RISK, VALUE, VALUE_AT,
)
from pufast._solvers.solver cimport CONVERGED, MAX_ITER, STALLED, Solver


cdef class StepInC(Solver):
    """Newton's steps inside a shrinking bracket, which starts as [P(s=1), 1].

    Stops when c changes by a factor within `tol` of 1. Only converged runs leave
    `value` at the final c.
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
