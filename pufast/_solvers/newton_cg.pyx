"""Truncated Newton, for problems too wide for a p x p matrix.

A step solves the Newton equations roughly by preconditioned conjugate gradients, and
is then shortened until the objective falls. Each such solve forgets what the last one
learnt, so L-BFGS steps go first while they work; on text they need half the passes.
Newton's steps take over when those fail or drag on, and confirm the minimum.

A direction of little curvature, as between two nearly equal columns, can hold a large
decrease behind a tiny gradient, and conjugate gradients find it last. So the last
solve goes on until its residual could hide no such decrease. The ridge limits how flat
a direction can be, which makes that free in most penalised fits.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    CURVATURE_AT, GRADIENT, GRADIENT_AT, LOG_C_CURVATURE_AT, RISK, VALUE_AT,
)
from pufast._objective cimport Objective
from pufast._solvers.solver cimport (
    CONVERGED, MAX_ITER, RAN_OFF, RUN_OFF_SIZE, STALLED, SecantSolver, largest,
    resolution,
)
from pufast._theta cimport is_held_at_bound, log_c_limit

cdef Py_ssize_t MAX_PRODUCTS = 250  # in one Newton step
cdef Py_ssize_t MAX_CONFIRMING = 2000  # products in a step that finds nothing to gain
cdef Py_ssize_t SECANT_STEPS = 10  # count as one iteration
cdef Py_ssize_t SECANT_ITERATIONS = 15
cdef double ROUGH = 1e-3  # a tolerance that needs no confirming
cdef double FLAT = 1e-14  # a curvature, over the diagonal's, that rounding would hide
cdef double WORST_CASE = 1e4  # what a residual may hide at worst, over the target
# Columns are correlated, so the diagonal overstates the curvature of most directions.
cdef double DIAGONAL_SHARE = 0.2


cdef class NewtonCG(SecantSolver):
    """Stops when the Newton decrement, sqrt(g' inverse(H) g), is below `tol`.

    Stalls if the decrement seems that small, but conjugate gradients cannot confirm it.
    """

    cdef bint confirmed  # that the last Newton step missed no large decrease
    cdef bint on_path  # so that each solve keeps the secants of the last
    cdef double* residual
    cdef double* direction
    cdef double* scale

    def __init__(self, Objective objective, double tol, max_iter, monitor=None):
        super().__init__(objective, tol, max_iter, monitor)
        self.residual, self.direction = self.allocate(self.m), self.allocate(self.m)
        self.scale = self.allocate(self.m)
        self.reserve(6, 2)

    def follow(self, Objective objective, start):
        """Solve the next of a path of objectives, with fixed c and falling ridges."""
        change = objective.penalty.ridge - self.objective.penalty.ridge
        cdef const double* diagonal = doubles(change, self.m)
        cdef Py_ssize_t j, k, m = self.m, count = self.n_secants
        cdef double* step
        self.n_secants = 0
        for k in range(count):  # make the records those of the new Hessian
            step = self.record(k)
            for j in range(m):
                step[m + j] += diagonal[j] * step[j]
            if not self.keep_secant():
                break
        self.objective, self.on_path = objective, True
        return self.solve(start)

    cdef int minimize(self, double* theta) except -1 nogil:
        cdef Py_ssize_t _step, m = self.m
        cdef double target
        cdef bint cheap = True, last, moved
        self.objective.evaluate(theta, GRADIENT, RISK, self.here)
        self.value = self.here[VALUE_AT]
        self.n_iter = 0
        if not self.on_path:
            self.n_secants = 0
        while self.n_iter < self.max_iter:
            self.n_iter += 1
            target = max(self.tol * self.tol, 2 * resolution(self.value))
            last = False
            if cheap:
                for _step in range(SECANT_STEPS):
                    self.secant_step(theta)
                    last = self.decrement() <= target
                    if self.on_path and self.n_iter == 1 and _step == 0:
                        last = False  # old secants alone may overstate the curvature
                    cheap = not last and self.search(theta, 4) and self.keep_secant()
                    if not cheap:
                        break
                cheap = cheap and self.n_iter < SECANT_ITERATIONS
                last = last and self.tol >= ROUGH and self.n_secants > 1
                last = last and self.decrement() > 0
                if last and self.on_path:  # too short a step to be worth checking
                    self.value -= self.decrement() / 2
                    kernels().add_scaled(theta, 1., self.step, m)
            if not cheap and not last:
                self.newton_step(theta, target)
                last = self.decrement() <= target
                moved = self.search(theta, 1 if last else 25)
                if not (self.confirmed if last else moved):
                    return STALLED
                cheap = self.n_iter < SECANT_ITERATIONS and moved
                cheap = cheap and self.keep_secant()
            self.report(theta)
            if last:
                return CONVERGED
            if largest(theta, m) > RUN_OFF_SIZE:
                return RAN_OFF
        return MAX_ITER

    cdef bint may_move_c(self, const double* theta) noexcept nogil:
        return not is_held_at_bound(theta[self.u], self.here[GRADIENT_AT + self.u])

    cdef int search(self, double* theta, Py_ssize_t attempts) except -1 nogil:
        """Move along `step` if that lowers the objective, and fill the next record."""
        cdef Py_ssize_t m = self.m, u = self.u
        cdef double limit = log_c_limit(theta[u])
        cdef double part = min(1., (5 + 2 * largest(theta, m)) / largest(self.step, m))
        if theta[u] + part * self.step[u] > limit:
            part = (limit - theta[u]) / self.step[u]
        if not self.backtrack(theta, part, attempts):
            return False
        self.move(theta)
        return True

    cdef void secant_step(self, const double* theta) noexcept nogil:
        cdef Py_ssize_t j, m = self.m, newest = self.n_secants - 1
        cdef const double* change
        cdef double* step = self.step
        cdef const double* scale = self.scale
        cdef double size = DIAGONAL_SHARE
        self.precondition(self.may_move_c(theta))
        if newest >= 0:  # scale the diagonal to match the latest curvature
            change = self.record(newest) + m
            for j in range(m):
                step[j] = scale[j] * change[j]
            size = self.curvatures[self.slot(newest)]
            size /= max(kernels().dot(step, change, m), 1e-300)
        memcpy(step, self.here + GRADIENT_AT, m * sizeof(double))
        self.remove_seen(step)
        for j in range(m):
            step[j] *= -size * scale[j]
        self.correct_step()
        if scale[self.u] == 0:
            step[self.u] = 0

    cdef int newton_step(self, const double* theta, double target) except -1 nogil:
        self.conjugate_gradients(theta, self.may_move_c(theta), target)
        if theta[self.u] == 0 and self.step[self.u] > 0:
            self.conjugate_gradients(theta, False, target)
        return 0

    cdef void precondition(self, bint move_c) noexcept nogil:
        """Invert the diagonal that the Hessian would have if all rows curved alike."""
        cdef Py_ssize_t j, u = self.u
        cdef double curvature = max(self.here[CURVATURE_AT], 1e-3 * self.value, 1e-12)
        cdef const double* free = self.objective.free_at
        cdef const double* ridge = self.objective.ridge_at
        cdef double* scale = self.scale
        for j in range(u - 1):
            scale[j] = free[j] / (DIAGONAL_SHARE * curvature + ridge[j])
        scale[u - 1] = free[u - 1] / (curvature + ridge[u - 1])
        scale[u] = move_c * free[u] / max(self.here[LOG_C_CURVATURE_AT], 1e-12)

    cdef double least_curvature(self) noexcept nogil:
        """The ridge's least curvature along any direction in b, over the diagonal's."""
        cdef Py_ssize_t j
        cdef double least = 1
        for j in range(self.u - 1):
            if self.scale[j] > 0:
                least = min(least, self.scale[j] * self.objective.ridge_at[j])
        return max(least, FLAT)

    cdef int conjugate_gradients(
        self, const double* theta, bint move_c, double target
    ) except -1 nogil:
        cdef Py_ssize_t j, count, m = self.m
        cdef double* product = self.there + GRADIENT_AT
        cdef double* residual = self.residual
        cdef double* direction = self.direction
        cdef double* scaled = self.trial
        cdef const double* scale = self.scale
        cdef double size, earlier = 1, curvature, length, gained = 0, gain
        cdef double harmless, spread = 0
        cdef bint enough = False
        self.precondition(move_c)
        harmless = WORST_CASE * target * self.least_curvature()
        # Without a linear term, the objective can fall by no more than its value.
        self.confirmed = self.tol >= ROUGH or (
            self.value <= WORST_CASE * target
            and largest(self.objective.linear_at, m) == 0
        )
        memset(self.step, 0, m * sizeof(double))
        memset(direction, 0, m * sizeof(double))
        memcpy(residual, self.here + GRADIENT_AT, m * sizeof(double))
        for count in range(1, MAX_CONFIRMING + 1):
            for j in range(m):
                scaled[j] = scale[j] * residual[j]
            size = kernels().dot(scaled, residual, m)
            length = size / earlier
            # The decrease left is at most size / spread over the least curvature
            # (Meurant and Tichý's bound), where spread is |direction|^2 / size.
            spread = 1 + length * spread
            self.confirmed = self.confirmed or size <= harmless * spread
            if not size > 0:
                break
            if (enough or count > MAX_PRODUCTS) and (self.confirmed or gained > target):
                break
            for j in range(m):
                direction[j] = length * direction[j] - scaled[j]
            self.objective.multiply(theta, direction, RISK, self.there)
            curvature = kernels().dot(direction, product, m)
            if not curvature > FLAT * size:
                # Downhill and not curving up: go on, and let the line search judge.
                kernels().add_scaled(self.step, 1., direction, m)
                break
            length = size / curvature
            kernels().add_scaled(self.step, length, direction, m)
            kernels().add_scaled(residual, length, product, m)
            earlier = size
            # Nash's rule: stop when a further product adds little to the decrease.
            # It tightens near the minimum, but not beyond what the tolerance needs.
            gain = length * size
            gained += gain
            enough = count * gain <= gained * min(
                0.5, max(sqrt(sqrt(gained)), 0.5 * target / gained)
            )
        return 0
