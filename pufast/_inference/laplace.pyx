"""A normal posterior and the evidence at one value of c, by Laplace's approximation.

The prior has one scale, tau, the spread of the linear predictor. Each standardised
slope is normal with the share of tau^2 that its `Relevance` gives it, the intercept is
N(0, 3 + tau^2), and log tau is normal with heavy tails. tau is set where its posterior
peaks, by MacKay's iteration. A labelling column's slope has a variance of its own.
The curvature is the Fisher matrix.
"""

import numpy as np

from pufast._design.design import CHEAP_WORK
from pufast._inference.node import Anchors, Node, growth
from pufast._solvers.result import Minimum, Status

from libc.math cimport INFINITY, exp, log, sqrt
from libc.string cimport memcpy

from pufast._design.design cimport Design
from pufast._inference.relevance cimport Relevance, Slope
from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    CURVATURE_AT, FISHER, GRADIENT_AT, HESSIAN, VALUE, VALUE_AT, sums_size,
)
from pufast._objective cimport Objective
from pufast._solvers.newton cimport Newton
from pufast._solvers.quadratic cimport Quadratic, factorize, invert, newton_step
from pufast._theta cimport intercept_at, log_c_at, theta_size

cdef double LOG_TAU_MEAN = log(4.)
# The tails let features that say nothing, or need huge slopes, be believed.
cdef double TAIL_HEIGHT = -3.5, TAIL_SLOPE = 0.7
cdef double INTERCEPT_VARIANCE = 3.  # makes P(y=1) about uniform
LABEL_VARIANCE = 1.  # odds ratios of up to about 7 for a standard deviation
cdef double LEAST_VARIANCE = 1e-100  # for a column without a share
cdef double TRUSTED_GAIN = 3.  # further off, the trust region is the safer guide
LAST_GAIN = 0.5  # in log evidence; a node may add so much without another round
cdef double TAU_REACH = 1.5  # how far in log tau one quadratic model is trusted
cdef double MAX_BOOST = 4.  # of a secant step in log tau, over MacKay's
# Past this variance of a row's linear predictor, classes separate and tau runs off.
cdef double MAX_VARIANCE = 0.5
cdef Py_ssize_t MAX_ROUNDS = 30, MAX_PRIOR_STEPS = 20  # two or three are usual
# More rounds show that the Fisher matrix is far from the Hessian, as in a rare column.
cdef Py_ssize_t FISHER_ROUNDS = 3
TYPICAL_LOG_TAU = LOG_TAU_MEAN


cpdef (double, double) tau_prior(double log_tau) noexcept nogil:
    """The log density of log tau, and its slope."""
    cdef double away = log_tau - LOG_TAU_MEAN, far = sqrt(1 + away * away)
    cdef double bulk = exp(-away * away / 2), tail = exp(TAIL_HEIGHT - TAIL_SLOPE * far)
    return log(bulk + tail), -away * (bulk + tail * TAIL_SLOPE / far) / (bulk + tail)


def predictor_variance(double freedom, double curvature, double log_tau):
    """An average row's posterior variance of z; without curvature, the prior's."""
    return (freedom + 1) / (curvature + 1 / (INTERCEPT_VARIANCE + 2 * exp(2 * log_tau)))


cdef class Laplace:
    """Finds nodes and modes. `design` is a copy, whose source `use` replaces.

    The likelihood's quadratic model is kept from one call to the next: `sums` has it,
    about `centre`. On many rows, `anchors` spare most passes for its matrix.
    """

    cdef readonly Objective objective
    cdef readonly Design design
    cdef readonly double tolerance  # in log-likelihood
    cdef readonly double unsettled  # the log-likelihood in `node_at`'s last step
    cdef readonly double tau_gain  # what one more step in tau would add to the evidence
    cdef readonly Relevance relevance
    cdef readonly object stiffness  # the prior's curvature, per unit of weight
    cdef const double[::1] fixed
    cdef double tau
    cdef Objective likelihood
    cdef Newton newton
    cdef Quadratic model
    cdef double weight, log_evidence
    cdef readonly bint costly
    cdef bint primed  # once a pass has made a model
    cdef Py_ssize_t p, m
    cdef object anchors, centre, fisher  # the last is a view of `sums`
    cdef double* centre_at
    cdef double* sums
    cdef double* gradient
    cdef double* matrix
    cdef double* root
    cdef double* step
    cdef double* stiffness_at

    def __init__(self, Design design, relevance, max_iter, double log_tau=LOG_TAU_MEAN):
        cdef Py_ssize_t p = design.n_features, m = theta_size(p)
        self.p, self.m, self.weight, self.relevance = p, m, design.weight, relevance
        fixed = np.zeros(p + 1)  # the part of each prior variance that tau leaves alone
        fixed[design.labelling_columns], fixed[p] = LABEL_VARIANCE, INTERCEPT_VARIANCE
        self.fixed = fixed
        self.design = Design(design.source, design.moments, design.fit_intercept)
        self.objective, self.likelihood = Objective(self.design), Objective(self.design)
        self.costly = design.work > CHEAP_WORK
        self.tolerance = 0.1 if self.costly else 0.03
        self.newton = Newton(
            self.objective, sqrt(20 * self.tolerance / self.weight), max_iter
        )
        sums, self.centre = np.zeros(sums_size(HESSIAN, p)), np.zeros(m)
        self.sums, self.centre_at = doubles(sums, sums.size), doubles(self.centre, m)
        self.fisher = sums[GRADIENT_AT + m :].reshape(m, m)
        if (sample := design.sample) is not None:
            self.anchors = Anchors(Objective(sample))
        self.gradient, self.step = self.newton.allocate(m), self.newton.allocate(m)
        self.stiffness = np.zeros(m)
        self.stiffness_at = doubles(self.stiffness, m)
        self.matrix = self.newton.allocate(m * m)
        self.root = self.newton.allocate(m * m)
        self.model = Quadratic(
            m, self.gradient, self.matrix, self.objective.free_at,
            self.newton.allocate(m * (m + 1)),
        )
        self.set_prior(log_tau)

    def node(self, start, double log_tau, near=None):
        """Fit the coefficients and the prior, with c held where `start` has it."""
        theta = np.array(start)
        cdef double* at = doubles(theta, self.m)
        cdef Py_ssize_t _round, u = log_c_at(self.p)
        if near is not None:
            self.relevance.shares[:] = near.shares
        self.set_prior(log_tau)
        cdef double gain
        if not self.primed or at[u] != self.centre_at[u]:
            self.approach(theta, True)
        for _round in range(MAX_ROUNDS):
            with nogil:
                memcpy(at, self.centre_at, self.m * sizeof(double))
                self.fit_prior(at, &log_tau, False)
                gain = self.take_step(at)
            if gain < (LAST_GAIN if self.costly else self.tolerance):
                break
            self.approach(theta, _round < FISHER_ROUNDS)
        node = self.describe(theta, log_tau)
        if not self.is_within_reach(theta):
            return node
        # The last step is short, but with many features it changes the volume.
        shrinkage = node.freedom / 2 * growth(self.anchors.sample, self.centre, theta)
        return node._replace(log_evidence=node.log_evidence - shrinkage)

    def node_at(self, mode, double log_tau, bint adapt=False):
        """A node from one pass, for a theta near the mode. The prior stays, unless
        it may `adapt` and the shares call for that."""
        theta = np.array(mode)
        cdef double* at = doubles(theta, self.m)
        self.set_prior(log_tau)
        self.expand(theta)
        with nogil:
            if adapt:
                self.fit_prior(at, &log_tau, True)
            else:
                self.relevance.centre(at, self.tau)
                self.solve_model(at)
            self.unsettled = self.take_step(at)
        return self.describe(theta, log_tau)

    def mode(self, start, double log_tau, double tol):
        """The mode of the coefficients, given tau and the start's c."""
        theta = np.array(start)
        cdef int stop = self.find_mode(doubles(theta, self.m), log_tau, tol, False)
        return Minimum(theta, self.newton.value, self.newton.n_iter, Status(stop))

    def rough_mode(self, start, double log_tau):
        """A mode good enough for a node; the rows' total expected curvature in
        their linear predictors there; and twice the prior's cost that tau sets."""
        theta = np.array(start)
        cdef double* at = doubles(theta, self.m)
        cdef double signal = 0, tol = sqrt(self.tolerance / self.weight)
        cdef Py_ssize_t j
        # With its own Hessian, Newton's last step squares the error.
        tol = tol if self.costly else self.newton.tol
        # A last step may go unchecked in a basis, where no row has an outlying value.
        is_bounded = self.design.source.view.basis is not None
        self.find_mode(at, log_tau, tol, self.costly and is_bounded)
        if self.newton.exact or not self.costly:
            self.likelihood.evaluate(at, VALUE, FISHER, self.newton.here)
        for j in range(self.p + 1):
            signal += self.tau_part(j) * self.objective.ridge_at[j] * at[j] * at[j]
        return theta, self.weight * self.newton.here[CURVATURE_AT], self.weight * signal

    cdef int find_mode(
        self, double* theta, double log_tau, double tol, bint rough
    ) except -1:
        cdef double loose = self.newton.tol
        cdef int stop
        self.set_prior(log_tau)
        self.pass_on_curvature(NULL)
        self.newton.tol, self.newton.rough = tol, rough
        with nogil:
            stop = self.newton.minimize(theta)
        self.newton.tol, self.newton.rough = loose, False
        return stop

    def use(self, source):
        """Go on with the sites of expectation propagation, which the sample lacks."""
        self.design.use(source)
        self.anchors = None

    def unpenalised_gain(self):
        """The log-likelihood that the last node would gain without its prior."""
        cdef Quadratic free = self.model
        free.gradient = self.sums + GRADIENT_AT
        free.hessian = free.gradient + self.m
        if not factorize(&free, 0):
            return 0.
        newton_step(&free, self.step)
        return -self.weight * kernels().dot(free.gradient, self.step, self.m) / 2

    cdef void set_prior(self, double log_tau) noexcept nogil:
        cdef Py_ssize_t j
        cdef double narrow, broad, tau2 = exp(2 * log_tau)
        cdef double* ridge = self.objective.ridge_at
        self.tau = exp(log_tau)
        for j in range(self.p):
            narrow = self.fixed[j] + self.relevance.narrow[j] * tau2
            broad = self.fixed[j] + self.relevance.broad[j] * tau2
            ridge[j] = 1 / (max(narrow, LEAST_VARIANCE) * self.weight)
            self.stiffness_at[j] = 1 / (max(broad, LEAST_VARIANCE) * self.weight)
        j = intercept_at(self.p)
        ridge[j] = 1 / ((INTERCEPT_VARIANCE + tau2) * self.weight)
        self.stiffness_at[j] = ridge[j]

    cdef double tilt(self, Py_ssize_t j) noexcept nogil:
        """The slope of entry j's log site at theta[j] = 0, per unit of weight."""
        return self.relevance.tilt[j] / (self.tau * self.weight) if j < self.p else 0

    cdef void pass_on_curvature(self, const double* sums) noexcept nogil:
        cdef Py_ssize_t j, m = self.m
        cdef double* hessian = self.newton.hessian
        if self.costly and self.primed:
            self.newton.guess(self.sums + GRADIENT_AT + m, sums)
            for j in range(m):
                hessian[j * m + j] += self.objective.ridge_at[j]

    cdef is_within_reach(self, theta):
        return self.anchors is not None and self.anchors.reach(theta)

    cdef approach(self, theta, bint by_fisher):
        """Move theta near the mode, and expand the likelihood there.

        `by_fisher` lets the last matrix stand in for the Hessian. If it can be carried
        to the mode, Newton's last pass gives the rest of the model.
        """
        cdef double* at = doubles(theta, self.m)
        cdef Newton newton = self.newton
        cdef double loose = newton.tol
        cdef bint near = by_fisher and self.is_within_reach(theta)
        if by_fisher and self.primed and np.array_equal(theta, self.centre):
            self.add_prior(self.sums, newton.here, 1)
            self.pass_on_curvature(newton.here)
        elif by_fisher:
            self.pass_on_curvature(NULL)
        newton.stays = near
        if near:
            newton.tol = sqrt(self.tolerance / self.weight)
        with nogil:
            newton.minimize(at)
        newton.stays, newton.tol = False, loose
        matrix = None
        if near and not newton.exact:
            matrix = self.anchors.carry(theta, newton.here[CURVATURE_AT])
        if matrix is None:
            self.expand(theta)
        else:
            self.centre[:], self.fisher[:] = theta, matrix
            self.add_prior(newton.here, self.sums, -1)

    cdef expand(self, theta):
        """The likelihood's quadratic model, from one pass."""
        memcpy(self.centre_at, doubles(theta, self.m), self.m * sizeof(double))
        with nogil:
            self.likelihood.evaluate(self.centre_at, HESSIAN, FISHER, self.sums)
        self.primed = True
        if self.anchors is not None:
            self.anchors.add(theta, self.fisher, self.objective.penalty.ridge)

    cdef void add_prior(self, const double* sums, double* out, double sign) noexcept:
        """out = sums + sign * the prior, in the value and gradient at the centre."""
        cdef Py_ssize_t j
        cdef const double* ridge = self.objective.ridge_at
        cdef const double* theta = self.centre_at
        out[CURVATURE_AT] = sums[CURVATURE_AT]
        out[VALUE_AT] = sums[VALUE_AT] + sign * self.objective.extra(theta)
        for j in range(self.m):
            out[GRADIENT_AT + j] = sums[GRADIENT_AT + j] + sign * ridge[j] * theta[j]

    cdef double take_step(self, double* theta) noexcept nogil:
        """Set the evidence, and go to the model's minimum. Returns the gain there."""
        cdef double gain = kernels().dot(self.gradient, self.step, self.m)
        cdef double value = self.sums[VALUE_AT]
        cdef Py_ssize_t j
        gain *= -self.weight / 2
        for j in range(self.p + 1):
            value += (self.stiffness_at[j] * theta[j] / 2 - self.tilt(j)) * theta[j]
        self.log_evidence = self.log_volume() - self.weight * value
        self.log_evidence += self.relevance.credit + min(gain, TRUSTED_GAIN)
        if gain < TRUSTED_GAIN:
            kernels().add_scaled(theta, 1., self.step, self.m)
        return gain

    cdef describe(self, theta, double log_tau):
        cdef Py_ssize_t i, j, m = self.m, size = self.p + 1
        tangent, covariance = np.empty(m), np.empty((size, size))
        cdef double* out = doubles(covariance, size * size)
        cdef const double* ridge = self.stiffness_at
        cdef double information = self.follow_c(doubles(tangent, m))
        cdef double slope = kernels().dot(self.gradient, doubles(tangent, m), m)
        cdef double entry, freedom = 0, squares = 0
        cdef double* inverse = self.newton.there + GRADIENT_AT  # as room to work in
        kernels().square(self.root, inverse, m)
        for i in range(size):
            freedom += self.tau_part(i) * self.determined(i)
            squares += self.tau_part(i) * self.determined(i)**2
            for j in range(i + 1):
                entry = inverse[i * m + j]
                out[i * size + j] = out[j * size + i] = entry / self.weight
                if j < i and self.fixed[j] == 0 and (i == self.p or self.fixed[i] == 0):
                    squares += 2 * entry * entry * ridge[i] * ridge[j]
        return Node(
            theta, covariance, log_tau, self.log_evidence, tau_prior(log_tau)[0],
            tangent, -self.weight * slope, information, freedom,
            min(squares / max(freedom, 1e-300), 1.),
            self.weight * self.sums[CURVATURE_AT],
            self.relevance.shares.copy(), self.relevance.doubt,
        )

    cdef double log_volume(self) noexcept nogil:
        """The log of the posterior's volume over the prior's."""
        cdef Py_ssize_t j, m = self.m
        cdef double total = 0
        for j in range(m):
            if self.model.free[j]:
                total += log(sqrt(self.stiffness_at[j]) / self.model.factor[j * m + j])
        return total

    cdef double tau_part(self, Py_ssize_t j) noexcept nogil:
        """d log(the width of entry j's prior) / d log tau."""
        return 1 - self.fixed[j] * self.objective.ridge_at[j] * self.weight

    cdef double variance(self, Py_ssize_t j) noexcept nogil:
        """Entry j's posterior variance, times the rows' total weight."""
        cdef const double* row = self.root + j * self.m
        return kernels().dot(row, row, self.m)

    cdef double determined(self, Py_ssize_t j) noexcept nogil:
        """How far the data, and not the prior, fix entry j: from 0 to 1."""
        return self.model.free[j] * (1 - self.stiffness_at[j] * self.variance(j))

    cdef void fit_prior(
        self, const double* theta, double* log_tau, bint for_shares
    ) noexcept nogil:
        """MacKay's iteration for tau, and the sites' own, on the likelihood's
        quadratic model. It takes no pass. `for_shares` says that tau was fitted, and
        moves only while the sites do."""
        cdef Py_ssize_t j, count
        cdef Slope* entry
        cdef double signal, freedom, slope, change, divergence, last = 0, boost = 1
        cdef double highest = log_tau[0] + TAU_REACH, lowest = -INFINITY
        cdef double curvature = self.weight * self.sums[CURVATURE_AT]
        self.relevance.centre(theta, self.tau)
        for count in range(MAX_PRIOR_STEPS + 1):
            self.solve_model(theta)
            for j in range(self.p + 1):
                entry = &self.relevance.slopes[j]
                entry.mean = (theta[j] + self.step[j]) / self.tau
                entry.variance = self.variance(j) / (self.weight * self.tau**2)
                entry.signal = self.weight * self.stiffness_at[j]
                entry.signal *= (theta[j] + self.step[j])**2
                entry.freedom = self.determined(j)
            divergence, signal, freedom = self.relevance.weigh(count == 0), 0, 0
            for j in range(self.p + 1):
                signal += self.tau_part(j) * self.relevance.slopes[j].signal
                freedom += self.tau_part(j) * self.relevance.slopes[j].freedom
            slope = signal - freedom + tau_prior(log_tau[0])[1]
            if last != 0:  # MacKay's steps are too short if the data say little
                boost = min(max(boost / max(1 - slope / last, 0.5), 1), MAX_BOOST)
            change, last = boost * slope / (signal + freedom + 1), slope
            change = min(max(change, -1), 1, highest - log_tau[0])
            if for_shares and count == 0:  # the rows' sites assume this tau
                lowest = log_tau[0] - TAU_REACH * curvature / (curvature + freedom + 1)
            if change > 0 and freedom > MAX_VARIANCE * curvature:
                change = 0
            self.tau_gain, change = slope * change / 2, max(change, lowest - log_tau[0])
            if count == MAX_PRIOR_STEPS or divergence < self.tolerance and (
                for_shares or slope * change < self.tolerance / 10
            ):
                break
            log_tau[0] += change
            self.relevance.move(exp(change))
            self.set_prior(log_tau[0])
        self.set_prior(log_tau[0])  # for the last narrow variances

    cdef void solve_model(self, const double* theta) noexcept nogil:
        """Add the prior to the Fisher matrix; set the step and the inverse's root."""
        cdef Py_ssize_t j, m = self.m
        cdef const double* ridge = self.stiffness_at
        cdef double shift = 0
        memcpy(self.matrix, self.sums + GRADIENT_AT + m, m * m * sizeof(double))
        for j in range(m):
            self.gradient[j] = self.sums[GRADIENT_AT + j] + ridge[j] * theta[j]
            self.gradient[j] -= self.tilt(j)
            self.matrix[j * m + j] += ridge[j]
        while not factorize(&self.model, shift) and shift < 1:
            shift = max(1e-12, 100 * shift)
        newton_step(&self.model, self.step)
        invert(&self.model, self.root)

    cdef double follow_c(self, double* tangent) noexcept nogil:
        """Write d theta / d log c, and return the information about log c."""
        cdef Quadratic pulled = self.model
        pulled.gradient = self.matrix + log_c_at(self.p) * self.m
        newton_step(&pulled, tangent)
        tangent[log_c_at(self.p)] = 1
        return self.weight * kernels().dot(pulled.gradient, tangent, self.m)
