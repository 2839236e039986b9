"""Newton's method in a trust region, on (b, c) jointly or on b alone.

The risk's Hessian is often indefinite, which the trust region absorbs. With c fixed
at 1 the loss is logistic and the steps are those of iteratively reweighted least
squares. Where a Hessian costs several gradients, the last one is kept and corrected
by the BFGS formula: until its steps have cost as much as a new one, and then for as
long as they converge at a lower price. With many features, an indefinite one sends the
search to `Scoring` for a while.
"""

import numpy as np

from pufast._design.block import GRADIENT as ASK_GRADIENT
from pufast._design.block import HESSIAN as ASK_HESSIAN
from pufast._design.design import CHEAP_WORK

from libc.math cimport isnan, log, sqrt
from libc.string cimport memcpy

from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    CURVATURE_AT, FISHER, GRADIENT, GRADIENT_AT, HESSIAN, RISK, VALUE_AT,
)
from pufast._objective cimport Objective
from pufast._solvers.quadratic cimport (
    Quadratic, bounded_step, decrease, factorize, newton_step,
)
from pufast._solvers.solver cimport (
    CONVERGED, MAX_ITER, MAX_SECANTS, RAN_OFF, RUN_OFF_SIZE, STALLED, SecantSolver,
    Solver, largest, resolution,
)
from pufast._theta cimport is_held_at_bound, log_c_limit

cdef double FIRST_RATE = 0.01  # the share of a gain expected to remain after a step
cdef double LOOSE = 1e-5  # beyond this tolerance, the path shows in the result
cdef double UNCHECKED_LENGTH = 1e-2  # a last step this short is not worth a pass
# The gain over its prediction that accepts a step, and shrinks or grows the radius.
cdef double LEAST = 1e-3, POOR = 0.2, GOOD = 0.7
cdef Py_ssize_t DETOUR_FEATURES = 100  # with fewer, Hessians are the quicker way
cdef Py_ssize_t DETOUR_MATRICES = 3, DETOUR_PAUSE = 5  # the pause is in iterations
cdef double DETOUR_GAIN = 3e-4  # in log-likelihood; a step that gains less ends it
cdef double DETOUR_SHARE = 0.15  # the detour's tolerance, over the solver's
# What `near` allows: a gain in log-likelihood, and a typical row's move in z.
cdef double NEAR_GAIN = 0.02, NEAR_MOVE = 0.02
cdef double LEAST_RADIUS = 1e-12  # shorter steps are lost in rounding
cdef Py_ssize_t SCORING_STEPS = 20  # with one matrix; each later one serves longer
cdef Py_ssize_t SCORING_ATTEMPTS = 4  # in a line search


cdef class Newton(SecantSolver):
    """Stops when the Newton decrement, sqrt(g' inverse(H) g), is below `tol`.

    With `final_hessian` set, the Hessian is computed once near the minimum, so that
    the result's `hessian` can give standard errors. With `rough` set, no pass checks
    the last step, because the caller goes on from there.
    """

    def __init__(self, Objective objective, double tol, max_iter, monitor=None):
        super().__init__(objective, tol, max_iter, monitor, HESSIAN)
        cdef Py_ssize_t m = self.m
        self.hessian = self.allocate(m * m)
        self.free, self.work = self.allocate(m), self.allocate(2 * m)
        self.model = Quadratic(
            m, NULL, self.hessian, self.free, self.allocate(m * (m + 1))
        )
        self.reserve(MAX_SECANTS, 2)
        source = objective.design.source
        if objective.design.work <= CHEAP_WORK:
            self.hessian_price = 0
        elif tol > LOOSE:  # that of dense rows, so that every storage stops alike
            self.hessian_price = 1 + m / 20.
        else:
            self.hessian_price = source.cost(ASK_HESSIAN) / source.cost(ASK_GRADIENT)

    def guess_hessian(self, hessian):
        """Begin the next solve with this estimate of the Hessian."""
        self.guess(doubles(hessian, self.m * self.m), NULL)

    def solve(self, start):
        """Minimise from `start`. The result holds the last Hessian used."""
        found, hessian = Solver.solve(self, start), np.empty((self.m, self.m))
        memcpy(doubles(hessian, hessian.size), self.hessian, hessian.nbytes)
        return found._replace(hessian=hessian)

    cdef void guess(self, const double* hessian, const double* sums) noexcept nogil:
        """`guess_hessian`; and unless NULL, the next start's value and gradient."""
        memcpy(self.hessian, hessian, self.m * self.m * sizeof(double))
        self.has_guess, self.has_start = True, sums != NULL
        if sums != NULL:
            memcpy(self.there, sums, (GRADIENT_AT + self.m) * sizeof(double))
            self.accept(False)

    cdef int minimize(self, double* theta) except -1 nogil:
        cdef Py_ssize_t m = self.m, next_detour = 0, stale = 0
        cdef double predicted, earlier = 0, target, length
        cdef bint full_step, last, refresh, patient, accurate = False
        self.radius = 2 + sqrt(kernels().dot(theta, theta, m))
        if not self.has_start:
            self.start_at(theta, not self.has_guess)
        self.has_guess = self.has_start = self.factored = False

        self.n_iter = 0
        if isnan(self.value):
            return STALLED
        while self.n_iter < self.max_iter:
            self.n_iter += 1
            if self.n_iter >= next_detour and self.needs_detour():
                accurate = False
                if self.take_detour(theta):
                    break
                earlier, next_detour = 0, self.n_iter + DETOUR_PAUSE
            full_step = self.propose(theta)
            predicted = decrease(&self.model, self.step)
            length = sqrt(kernels().dot(self.step, self.step, m))
            target = max(self.tol * self.tol / 2, resolution(self.value))
            last = predicted <= target and (
                full_step or (self.exact and self.radius >= 1 and not self.clipped)
            )
            accurate = predicted < self.near() and (self.exact or accurate)
            if last and self.stays:
                break
            if last and (length < UNCHECKED_LENGTH or (self.rough and full_step)):
                memcpy(theta, self.trial, m * sizeof(double))
                self.value -= predicted
                break

            stale = 0 if self.exact else stale + 1
            patient = 0 < stale < min(self.hessian_price, self.max_iter / 4.)
            refresh = not last and (
                not (full_step or patient) or self.hessian_pays(
                    predicted, 0 if patient else earlier, target, accurate
                )
            )
            self.evaluate(self.trial, refresh)
            if self.judge_step(predicted, target, length):
                memcpy(theta, self.trial, m * sizeof(double))
                if not refresh:
                    self.update_bfgs()
                self.accept(refresh)
                earlier = predicted
            elif patient and not last:
                self.update_bfgs()
            elif not self.exact and not last:  # blame the Hessian before the radius
                self.start_at(theta, True)
            else:
                self.radius = length / 4
            if last:
                break
            self.report(theta)
            if largest(theta, m) > RUN_OFF_SIZE:
                return RAN_OFF
            if not self.radius > LEAST_RADIUS:
                return STALLED
        else:
            return MAX_ITER
        if self.final_hessian and not (accurate or self.exact):
            self.start_at(theta, True)
        self.report(theta)
        return CONVERGED

    cdef double near(self) noexcept nogil:
        """The gain left below which a Hessian is as good as the minimum's."""
        return max(
            NEAR_GAIN / self.objective.design.weight,
            NEAR_MOVE**2 / 2 * self.here[CURVATURE_AT],
        )

    cdef bint needs_detour(self) noexcept nogil:
        if not (self.exact and self.hessian_price and self.u > DETOUR_FEATURES):
            return False
        memcpy(self.free, self.objective.free_at, self.m * sizeof(double))
        self.factored = False
        return not factorize(&self.model, 0)

    cdef int take_detour(self, double* theta) except -1 with gil:
        """Run `Scoring`. Returns whether it sufficed, as it can for a loose `tol`."""
        cdef double tol = DETOUR_SHARE * self.tol
        cdef double least = sqrt(2 * DETOUR_GAIN / self.objective.design.source.n_rows)
        cdef Scoring scoring = Scoring(self.objective, max(tol, least), DETOUR_MATRICES)
        with nogil:
            if scoring.minimize(theta) != CONVERGED or tol < least or self.stays:
                return self.start_at(theta, True)
        memcpy(self.hessian, scoring.model.hessian, self.m * self.m * sizeof(double))
        self.value, self.exact = scoring.value, False
        return True

    cdef bint hessian_pays(
        self, double predicted, double earlier, double target, bint accurate
    ) noexcept nogil:
        """Whether to compute the next Hessian, given how fast the decrease shrinks."""
        cdef double rate = predicted / earlier if earlier > 0 else FIRST_RATE
        if self.hessian_price == 0:
            return True
        if self.final_hessian and not accurate:
            if predicted * min(rate, 1.) < self.near():
                return True
        return not self.exact and earlier > 0 and (
            log(target / predicted) < (2 + self.hessian_price) * log(rate)
        )

    cdef bint judge_step(
        self, double predicted, double target, double length
    ) noexcept nogil:
        """Whether to accept the trial point; if so, fit the radius to the outcome."""
        cdef double gain = self.value - self.there[VALUE_AT]
        if not (predicted > 0 and gain >= LEAST * predicted - resolution(self.value)):
            return False
        if gain > GOOD * predicted:
            self.radius = max(self.radius, 3 * length)
        elif gain < POOR * predicted and predicted > target:
            self.radius = length / 2
        return True

    cdef bint update_step(self) noexcept nogil:
        """Newton's step without a new factor. True if it is within the radius."""
        cdef Quadratic seen = self.model
        memcpy(self.work, seen.gradient, self.m * sizeof(double))
        self.remove_seen(self.work)
        seen.gradient = self.work
        newton_step(&seen, self.step)
        self.correct_step()
        return kernels().dot(self.step, self.step, self.m) <= self.radius**2

    cdef bint propose(self, const double* theta) noexcept nogil:
        """Set `step` and `trial`, with c <= 1. True if no bound cut the step."""
        cdef Py_ssize_t j, m = self.m, u = self.u
        cdef double room = log_c_limit(theta[u]) - theta[u], part
        cdef bint full_step
        cdef double had_c = self.free[u]
        memcpy(self.free, self.objective.free_at, m * sizeof(double))
        if is_held_at_bound(theta[u], self.model.gradient[u]):
            self.free[u] = 0
        full_step = self.factored and had_c == self.free[u] and self.update_step()
        if not full_step:
            full_step = bounded_step(&self.model, self.radius, self.step)
            self.n_secants = 0
        if self.step[u] > room and room == 0:
            self.free[u], self.n_secants = 0, 0
            full_step = bounded_step(&self.model, self.radius, self.step)
        self.factored = full_step
        self.clipped = self.step[u] > room
        if self.clipped:
            part = room / self.step[u]
            for j in range(u):
                self.step[j] *= part
            self.step[u] = room
        for j in range(m):
            self.trial[j] = theta[j] + self.step[j]
        return full_step and not self.clipped

    cdef int evaluate(self, const double* theta, bint hessian) except -1 nogil:
        if hessian:
            return self.objective.evaluate(theta, HESSIAN, RISK, self.there)
        return self.objective.evaluate(theta, GRADIENT, FISHER, self.there)

    cdef void accept(self, bint hessian) noexcept nogil:
        """Make the point last evaluated the current one."""
        cdef Py_ssize_t m = self.m
        self.here, self.there = self.there, self.here
        self.value, self.exact = self.here[VALUE_AT], hessian
        self.model.gradient = self.here + GRADIENT_AT
        if hessian:
            self.factored = False
            memcpy(self.hessian, self.model.gradient + m, m * m * sizeof(double))

    cdef int start_at(self, const double* theta, bint hessian) except -1 nogil:
        self.evaluate(theta, hessian)
        self.accept(hessian)
        return 0

    cdef void update_bfgs(self) noexcept nogil:
        """The BFGS update for the step just taken, where it keeps the model convex."""
        cdef Py_ssize_t j, m = self.m
        cdef double* seen = self.work
        cdef double* expected = self.work + m
        for j in range(m):
            seen[j] = self.there[GRADIENT_AT + j] - self.here[GRADIENT_AT + j]
            expected[j] = kernels().dot(self.hessian + j * m, self.step, m)
        cdef double real = kernels().dot(seen, self.step, m)
        cdef double modelled = kernels().dot(expected, self.step, m)
        cdef double* record = self.record(self.n_secants)
        if modelled > 0 and real > 1e-3 * modelled:
            for j in range(m):
                record[j], record[m + j] = self.step[j], self.free[j] * seen[j]
            self.factored &= self.n_secants < self.capacity and self.keep_secant()
            for j in range(m):
                kernels().add_scaled(self.hessian + j * m, seen[j] / real, seen, m)
                kernels().add_scaled(
                    self.hessian + j * m, -expected[j] / modelled, expected, m
                )


cdef class Scoring(SecantSolver):
    """L-BFGS from the Fisher matrix, to cross ground where the risk is not convex.

    There each of Newton's steps needs a new Hessian, which with many features costs
    dozens of gradients. The Fisher matrix is never indefinite, and a stale one still
    undoes the columns' correlations.

    Stops when a step gains less than tol^2 / 2, which proves no minimum. It cannot
    follow the bound on c. `max_iter` counts matrices.
    """

    cdef Quadratic model

    def __init__(self, Objective objective, double tol, max_iter):
        super().__init__(objective, tol, max_iter, None, HESSIAN)
        factor = self.allocate(self.m * (self.m + 1))
        self.model = Quadratic(self.m, self.trial, NULL, objective.free_at, factor)
        self.reserve(10, 2)

    cdef int minimize(self, double* theta) except -1 nogil:
        cdef Py_ssize_t _step, steps = SCORING_STEPS
        cdef double earlier
        self.n_iter = 0
        while self.n_iter < self.max_iter:
            self.n_iter += 1
            self.objective.evaluate(theta, HESSIAN, FISHER, self.here)
            self.value, self.n_secants = self.here[VALUE_AT], 0
            self.model.hessian = self.here + GRADIENT_AT + self.m  # gradients spare it
            if not factorize(&self.model, 0):
                return STALLED
            for _step in range(steps):
                earlier = self.value
                memcpy(self.trial, self.here + GRADIENT_AT, self.m * sizeof(double))
                self.remove_seen(self.trial)
                newton_step(&self.model, self.step)
                self.correct_step()
                if not self.search(theta):
                    return STALLED
                if earlier - self.value < self.tol * self.tol / 2:
                    return CONVERGED
            steps *= 3
        return MAX_ITER

    cdef int search(self, double* theta) except -1 nogil:
        """Move along `step` if that lowers the objective, and record the secant."""
        cdef Py_ssize_t j, m = self.m, u = self.u
        cdef double part = min(1., (1 + largest(theta, m)) / largest(self.step, m))
        cdef double room = log_c_limit(theta[u]) - theta[u]
        if part * self.step[u] > room:
            part = room / self.step[u] / 2
        part = self.backtrack(theta, part, SCORING_ATTEMPTS)
        if not part:
            return False
        cdef double* record = self.move(theta)
        for j in range(m):  # the step itself, without theta's rounding
            record[j] = part * self.step[j]
        self.keep_secant()
        return True
