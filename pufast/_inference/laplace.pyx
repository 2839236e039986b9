"""The evidence for one value of c, by Laplace's approximation.

The prior has one scale, tau, the spread of the linear predictor. Each of the p
standardised slopes is N(0, tau^2 / p), the intercept is N(0, 3 + tau^2), and log tau
is normal with heavy tails. For each c, tau is set where its evidence peaks, by
MacKay's iteration. That iteration overlooks how the Fisher matrix changes with the
mode, which matters when the classes nearly separate; a finite difference supplies the
missing term.
"""

from typing import NamedTuple

import numpy as np

from pufast._solvers.newton import CHEAP_WORK

cimport numpy as cnp
from libc.math cimport exp, log, pi, sqrt
from libc.string cimport memcpy

from pufast._design.design cimport Design
from pufast._kernels.arrays cimport doubles
from pufast._kernels.runtime cimport kernels
from pufast._kernels.types cimport (
    CURVATURE_AT, FISHER, GRADIENT_AT, HESSIAN, VALUE_AT, sums_size,
)
from pufast._objective cimport Objective
from pufast._solvers.newton cimport Newton
from pufast._solvers.quadratic cimport Quadratic, factorize, invert, newton_step
from pufast._theta cimport theta_size

cnp.import_array()

cdef double LOG_TAU_MEAN = log(4.)
# The tails let features that say nothing, or need huge slopes, be believed.
cdef double TAIL_HEIGHT = -3.5, TAIL_SLOPE = 0.7
cdef double INTERCEPT_VARIANCE = 3.
cdef double PROBE = 0.05  # in log tau
TYPICAL_LOG_TAU = LOG_TAU_MEAN

Node = NamedTuple(
    "Node",
    [
        ("theta", object),  # the mode given c
        ("log_tau", float),
        ("log_evidence", float),
        ("tau_prior", float),  # the part of it that is log tau's prior
        ("tangent", object),  # d theta / d log c
        ("slope", float),  # of the log posterior's peak, in log c
        ("information", float),  # about log c, with the coefficients unknown
        ("stretch", float),  # the posterior mean over the mode, roughly
        ("variance", object),  # of the caller's coefficients and intercept, given c
    ],
)


cdef (double, double) tau_prior(double log_tau) noexcept nogil:
    """The log density of log tau, and its slope."""
    cdef double away = log_tau - LOG_TAU_MEAN, far = sqrt(1 + away * away)
    cdef double bulk = exp(-away * away / 2), tail = exp(TAIL_HEIGHT - TAIL_SLOPE * far)
    return log(bulk + tail), -away * (bulk + tail * TAIL_SLOPE / far) / (bulk + tail)


cdef class Laplace:
    cdef readonly Objective objective
    cdef Objective likelihood
    cdef Newton newton
    cdef Quadratic model
    cdef double weight, slopes, tolerance, drift
    cdef bint costly, primed, drift_known
    cdef Py_ssize_t m
    cdef double* sums
    cdef double* gradient
    cdef double* matrix
    cdef double* root
    cdef double* step
    cdef double* probe

    def __init__(self, Design design, max_iter, double log_tau=LOG_TAU_MEAN):
        cdef Py_ssize_t m = theta_size(design.n_features)
        self.m, self.weight = m, design.weight
        self.objective, self.likelihood = Objective(design), Objective(design)
        self.slopes = max(self.objective.free[: m - 2].sum(), 1)
        self.costly = design.work > CHEAP_WORK
        # In log-likelihood. The error that remains after correction is far smaller.
        self.tolerance = 0.1 if self.costly else 0.005
        self.newton = Newton(
            self.objective, sqrt(20 * self.tolerance / self.weight), max_iter
        )
        self.sums = self.newton.allocate(sums_size(HESSIAN, m - 2))
        self.gradient, self.step = self.newton.allocate(m), self.newton.allocate(m)
        self.probe = self.newton.allocate(m + sums_size(HESSIAN, m - 2))
        self.matrix = self.newton.allocate(m * m)
        self.root = self.newton.allocate(m * m)
        self.model = Quadratic(
            m, self.gradient, self.matrix, self.objective.free_at,
            self.newton.allocate(m * (m + 1)),
        )
        self.set_prior(log_tau)

    def mode(self, start, double log_tau, double tol):
        """The mode of the coefficients, given tau and the start's c."""
        self.set_prior(log_tau)
        self.pass_on_curvature()
        loose, self.newton.tol = self.newton.tol, tol
        try:
            return self.newton.solve(start)
        finally:
            self.newton.tol = loose

    def node(self, start, double log_tau):
        """Everything about the start's c, searching from its theta and from tau."""
        theta = np.array(start)
        cdef double* at = doubles(theta, self.m)
        cdef double log_evidence
        with nogil:
            log_evidence = self.alternate(at, &log_tau)
        tangent, variance = np.empty(self.m), np.empty(self.m - 1)
        information = self.follow_c(doubles(tangent, self.m))
        slope = -self.weight * kernels().dot(
            self.gradient, doubles(tangent, self.m), self.m
        )
        self.variances(doubles(variance, self.m - 1))
        prior = tau_prior(log_tau)[0]
        return Node(
            theta, log_tau, log_evidence + prior, prior, tangent, slope, information,
            self.stretch(), variance,
        )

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
        cdef Py_ssize_t j, p = self.m - 2
        cdef double tau2 = exp(2 * log_tau)
        for j in range(p):
            self.objective.ridge_at[j] = self.slopes / (tau2 * self.weight)
        self.objective.ridge_at[p] = 1 / ((INTERCEPT_VARIANCE + tau2) * self.weight)

    cdef void pass_on_curvature(self) noexcept nogil:
        if self.costly and self.primed:
            memcpy(self.newton.hessian, self.matrix, self.m * self.m * sizeof(double))
            self.newton.has_guess = True

    cdef double alternate(self, double* theta, double* log_tau) except? -1 nogil:
        """Fit theta and tau in turn, and return the log evidence given tau."""
        cdef Py_ssize_t _round, m = self.m
        cdef double gain = 0, log_evidence
        self.set_prior(log_tau[0])
        for _round in range(30):
            self.pass_on_curvature()
            self.newton.minimize(theta)
            self.likelihood.evaluate(theta, HESSIAN, FISHER, self.sums)
            self.primed = True
            if not self.drift_known:
                self.drift = self.measure_drift(theta)
            self.fit_tau(theta, log_tau)
            gain = -self.weight * kernels().dot(self.gradient, self.step, m) / 2
            log_evidence = gain - self.weight * (
                self.sums[VALUE_AT] + self.objective.extra(theta)
            )
            if gain < 3:  # further off, the trust region is the safer guide
                kernels().add_scaled(theta, 1., self.step, m)
            if gain < self.tolerance:
                break
        self.drift_known = self.costly  # then the first node's serves for all
        log_evidence += self.log_volume()
        return log_evidence

    cdef double log_volume(self) noexcept nogil:
        """The log of the posterior's volume over the prior's."""
        cdef Py_ssize_t j, m = self.m
        cdef double total = 0
        for j in range(m):
            if self.model.free[j]:
                total += log(
                    sqrt(self.objective.ridge_at[j]) / self.model.factor[j * m + j]
                )
        return total

    cdef double tau_part(self, Py_ssize_t j) noexcept nogil:
        """d log(the width of entry j's prior) / d log tau."""
        if j < self.m - 2:
            return 1
        return 1 - INTERCEPT_VARIANCE * self.objective.ridge_at[j] * self.weight

    cdef double determined(self, Py_ssize_t j) noexcept nogil:
        """How far the data, and not the prior, fix entry j: from 0 to 1."""
        cdef const double* row = self.root + j * self.m
        cdef double variance = kernels().dot(row, row, self.m)
        return self.model.free[j] * (1 - self.objective.ridge_at[j] * variance)

    cdef double freedom(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.m - 1):
            total += self.determined(j)
        return total

    cdef double stretch(self) noexcept nogil:
        """The likelihood falls more slowly outwards from the mode than inwards. The
        factor is the probit approximation's, at the mean variance of the predictor."""
        cdef double curvature = self.weight * self.sums[CURVATURE_AT]
        return sqrt(1 + pi / 8 * min(self.freedom() / max(curvature, 1e-300), 40.))

    cdef double measure_drift(self, const double* theta) except? -1 nogil:
        """The slope of `log_volume` in log tau that comes from the mode's moving."""
        cdef Py_ssize_t j, m = self.m
        cdef double before
        self.solve_model(theta, self.sums)
        if self.costly and self.freedom() > 0.97 * self.slopes + self.model.free[m - 2]:
            return 0  # the prior hardly moves the mode
        before = self.log_volume()
        for j in range(m):
            self.gradient[j] = (
                -2 * PROBE * self.tau_part(j) * self.objective.ridge_at[j] * theta[j]
            )
        newton_step(&self.model, self.probe)
        kernels().add_scaled(self.probe, 1., theta, m)
        self.likelihood.evaluate(self.probe, HESSIAN, FISHER, self.probe + m)
        self.solve_model(self.probe, self.probe + m)
        return (self.log_volume() - before) / PROBE

    cdef void fit_tau(self, const double* theta, double* log_tau) noexcept nogil:
        """MacKay's iteration on the likelihood's quadratic model, without a pass."""
        cdef Py_ssize_t j, attempt, m = self.m
        cdef const double* ridge = self.objective.ridge_at
        cdef double signal, freedom, part, slope, change
        for attempt in range(21):
            self.solve_model(theta, self.sums)
            signal = freedom = 0
            for j in range(m - 1):
                part = self.tau_part(j)
                signal += part * self.weight * ridge[j] * (theta[j] + self.step[j])**2
                freedom += part * self.determined(j)
            slope = signal - freedom + min(max(self.drift, -freedom), freedom)
            slope += tau_prior(log_tau[0])[1]
            change = slope / (signal + freedom + 1)
            if slope * change < self.tolerance / 10 or attempt == 20:
                return
            log_tau[0] += change
            self.set_prior(log_tau[0])

    cdef void solve_model(self, const double* theta, const double* sums) noexcept nogil:
        """Add the prior to the Fisher matrix; set the step and the inverse's root."""
        cdef Py_ssize_t j, m = self.m
        cdef const double* ridge = self.objective.ridge_at
        cdef double shift = 0
        memcpy(self.matrix, sums + GRADIENT_AT + m, m * m * sizeof(double))
        for j in range(m):
            self.gradient[j] = sums[GRADIENT_AT + j] + ridge[j] * theta[j]
            self.matrix[j * m + j] += ridge[j]
        while not factorize(&self.model, shift) and shift < 1:
            shift = max(1e-12, 100 * shift)
        newton_step(&self.model, self.step)
        invert(&self.model, self.root)

    cdef double follow_c(self, double* tangent) noexcept nogil:
        """Write d theta / d log c, and return the information about log c."""
        cdef Quadratic pulled = self.model
        pulled.gradient = self.matrix + (self.m - 1) * self.m
        newton_step(&pulled, tangent)
        tangent[self.m - 1] = 1
        return self.weight * kernels().dot(pulled.gradient, tangent, self.m)

    cdef void variances(self, double* variance):
        cdef Py_ssize_t j, m = self.m, p = m - 2
        cdef Design design = self.objective.design
        cdef const double* center = doubles(design.center, p)
        cdef const double* row
        cdef double* intercept = self.step
        memcpy(intercept, self.root + p * m, m * sizeof(double))
        for j in range(p):
            row = self.root + j * m
            variance[j] = kernels().dot(row, row, m) / self.weight
            variance[j] *= design.inverse[j]**2
            kernels().add_scaled(intercept, -center[j] * design.inverse[j], row, m)
        variance[p] = kernels().dot(intercept, intercept, m) / self.weight
