"""L-BFGS from the Fisher matrix, to cross ground where the risk is not convex.

There each of Newton's steps needs a new Hessian, which with many features costs dozens
of gradients. The Fisher matrix is never indefinite, and a stale one still undoes the
columns' correlations.
"""

from libc.string cimport memcpy

from pufast._kernels.runtime cimport kernels
from pufast._kernels.types cimport (
    FISHER, GRADIENT, GRADIENT_AT, HESSIAN, RISK, VALUE_AT, sums_size,
)
from pufast._objective cimport Objective
from pufast._solvers.quadratic cimport Quadratic, factorize, newton_step
from pufast._solvers.secants cimport Secants
from pufast._solvers.solver cimport CONVERGED, MAX_ITER, STALLED, Solver, largest
from pufast._theta cimport log_c_limit

cdef Py_ssize_t FIRST_STEPS = 20  # with one matrix; each later one serves longer
cdef Py_ssize_t ATTEMPTS = 4  # in a line search


cdef class Scoring(Solver):
    """Stops when a step gains less than tol^2 / 2, which proves no minimum. It cannot
    follow the bound on c. `max_iter` counts matrices."""

    def __init__(self, Objective objective, double tol, max_iter):
        super().__init__(objective, tol, max_iter)
        cdef Py_ssize_t m = self.m
        self.here = self.allocate(sums_size(HESSIAN, objective.design.n_features))
        self.there = self.allocate(GRADIENT_AT + m)
        self.step, self.trial = self.allocate(m), self.allocate(m)
        self.model = Quadratic(
            m, self.trial, self.here + GRADIENT_AT + m, objective.free_at,
            self.allocate(m * (m + 1)),
        )
        self.secants = Secants(m, 10)

    cdef int minimize(self, double* theta) except -1 nogil:
        cdef Py_ssize_t _step, steps = FIRST_STEPS
        cdef double earlier
        self.n_iter = 0
        while self.n_iter < self.max_iter:
            self.n_iter += 1
            self.objective.evaluate(theta, HESSIAN, FISHER, self.here)
            self.value, self.secants.count = self.here[VALUE_AT], 0
            if not factorize(&self.model, 0):
                return STALLED
            for _step in range(steps):
                earlier = self.value
                self.propose()
                if not self.search(theta):
                    return STALLED
                if earlier - self.value < self.tol * self.tol / 2:
                    return CONVERGED
            steps *= 3
        return MAX_ITER

    cdef void propose(self) noexcept nogil:
        memcpy(self.trial, self.here + GRADIENT_AT, self.m * sizeof(double))
        self.secants.remove_seen(self.trial)
        newton_step(&self.model, self.step)
        self.secants.correct(self.step)

    cdef int search(self, double* theta) except -1 nogil:
        """Move along `step` if that lowers the objective, and record the secant."""
        cdef Py_ssize_t j, _attempt, m = self.m, u = self.u
        cdef double* record = self.secants.record(self.secants.count)
        cdef double* gradient = self.here + GRADIENT_AT
        cdef double promised = -kernels().dot(gradient, self.step, m)
        cdef double part = min(1., (1 + largest(theta, m)) / largest(self.step, m))
        cdef double room = log_c_limit(theta[u]) - theta[u]
        if part * self.step[u] > room:
            part = room / self.step[u] / 2
        if not (promised > 0 and part > 0):
            return False
        for _attempt in range(ATTEMPTS):
            memcpy(self.trial, theta, m * sizeof(double))
            kernels().add_scaled(self.trial, part, self.step, m)
            self.objective.evaluate(self.trial, GRADIENT, RISK, self.there)
            if self.there[VALUE_AT] <= self.value - 1e-3 * part * promised:
                break
            part /= 3
        else:
            return False
        for j in range(m):
            record[j] = part * self.step[j]
            record[m + j] = self.there[GRADIENT_AT + j] - gradient[j]
            record[m + j] *= self.model.free[j]
        self.secants.keep()
        memcpy(theta, self.trial, m * sizeof(double))
        memcpy(self.here, self.there, (GRADIENT_AT + m) * sizeof(double))
        self.value = self.here[VALUE_AT]
        return True
