"""What the compiled solvers have in common: a workspace, and the parts of L-BFGS."""

import numpy as np

from pufast._solvers.result import Minimum, Status

from libc.math cimport exp
from libc.string cimport memcpy

from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    GRADIENT, GRADIENT_AT, RISK, VALUE_AT, Output, sums_size,
)
from pufast._objective cimport Objective
from pufast._theta cimport log_c_at

cdef tuple STATUSES = tuple(Status)


cdef class Solver:
    """An algorithm with its workspace, which can be run from many starts.

    `here` and `there` have room for the sums of `output`.
    """

    def __init__(
        self, Objective objective, double tol, max_iter, monitor=None,
        Output output=GRADIENT,
    ):
        cdef Py_ssize_t size = sums_size(output, objective.design.n_features)
        self.objective = objective
        self.m, self.u = objective.size, log_c_at(objective.design.n_features)
        self.tol, self.max_iter, self.monitor = tol, min(max_iter, 2**31 - 1), monitor
        self.owned = []
        self.here, self.there = self.allocate(size), self.allocate(size)
        self.step, self.trial = self.allocate(self.m), self.allocate(self.m)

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


cdef class SecantSolver(Solver):
    """Has the memory of L-BFGS, its two-loop recursion, and a line search.

    A record holds a step, the gradient's change, and any further vectors. `move` fills
    the next one, and `keep_secant` adds it. To get a step, apply `remove_seen` to the
    gradient, precondition and negate that into `step`, and call `correct_step`.
    """

    cdef reserve(self, Py_ssize_t capacity, Py_ssize_t parts):
        """Make room for the latest `capacity` records, of `parts` vectors each."""
        self.capacity, self.parts = min(capacity, <Py_ssize_t> MAX_SECANTS), parts
        self.records = self.allocate((self.capacity + 1) * parts * self.m)

    cdef Py_ssize_t slot(self, Py_ssize_t k) noexcept nogil:
        return (self.first + k) % (self.capacity + 1)

    cdef double* record(self, Py_ssize_t k) noexcept nogil:
        """The k-th oldest record."""
        return self.records + self.slot(k) * self.parts * self.m

    cdef bint keep_secant(self) noexcept nogil:
        """Keep the record just filled, if the objective curved up along its step."""
        cdef const double* step = self.record(self.n_secants)
        cdef double curvature = kernels().dot(step, step + self.m, self.m)
        if not curvature > 0:
            return False
        self.curvatures[self.slot(self.n_secants)] = curvature
        if self.n_secants < self.capacity:
            self.n_secants += 1
        else:
            self.first = self.slot(1)
        return True

    cdef void remove_seen(self, double* gradient) noexcept nogil:
        cdef Py_ssize_t k, m = self.m
        for k in range(self.n_secants - 1, -1, -1):
            self.weights[k] = kernels().dot(self.record(k), gradient, m)
            self.weights[k] /= self.curvatures[self.slot(k)]
            kernels().add_scaled(gradient, -self.weights[k], self.record(k) + m, m)

    cdef void correct_step(self) noexcept nogil:
        cdef Py_ssize_t k, m = self.m
        cdef double* step = self.step
        cdef double part
        for k in range(self.n_secants):
            part = kernels().dot(self.record(k) + m, step, m)
            part /= self.curvatures[self.slot(k)]
            kernels().add_scaled(step, -self.weights[k] - part, self.record(k), m)

    cdef double decrement(self) noexcept nogil:
        """The fall that `step` promises; for Newton's step, the squared decrement."""
        return -kernels().dot(self.here + GRADIENT_AT, self.step, self.m)

    cdef double backtrack(
        self, const double* theta, double part, Py_ssize_t attempts
    ) except -1 nogil:
        """Cut `part` of `step` until `trial` is lower. Returns that part, or else 0."""
        cdef double promised = self.decrement()
        cdef Py_ssize_t _attempt, u = self.u
        if not (promised > 0 and part > 0):
            return 0
        for _attempt in range(attempts):
            memcpy(self.trial, theta, self.m * sizeof(double))
            kernels().add_scaled(self.trial, part, self.step, self.m)
            if self.trial[u] > -1e-15 and self.step[u] > 0:
                self.trial[u] = 0
            self.objective.evaluate(self.trial, GRADIENT, RISK, self.there)
            if self.there[VALUE_AT] <= (
                self.value - 1e-3 * part * promised + resolution(self.value)
            ):
                return part
            part /= 3
        return 0

    cdef double* move(self, double* theta) noexcept nogil:
        """Go to `trial`. Returns the next record, which is filled but not yet kept."""
        cdef Py_ssize_t j, m = self.m
        cdef double* record = self.record(self.n_secants)
        cdef const double* free = self.objective.free_at
        for j in range(m):
            record[j] = self.trial[j] - theta[j]
        for j in range(m):
            record[m + j] = free[j] * (
                self.there[GRADIENT_AT + j] - self.here[GRADIENT_AT + j]
            )
        memcpy(theta, self.trial, m * sizeof(double))
        self.here, self.there = self.there, self.here
        self.value = self.here[VALUE_AT]
        return record
