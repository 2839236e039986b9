"""What the solvers minimise."""

import numpy as np

from pufast._penalties import Penalty
from pufast._theta import make_theta

from pufast._design.design cimport Design
from pufast._kernels.runtime cimport doubles
from pufast._kernels.types cimport (
    CONCAVE, CURVATURE_AT, FISHER, GRADIENT, GRADIENT_AT, HESSIAN, PRODUCT, RISK,
    SQUARES, VALUE, VALUE_AT, Loss, Output, Query, sums_size,
)
from pufast._theta cimport theta_size


cdef class Objective:
    """mean risk(theta) + the penalty's ridge - linear . theta.

    `free` is 1 for the entries of theta that a solver may move. With c fixed at 1 this
    is logistic regression, and `linear` turns its 0/1 targets into any real ones.
    """

    def __init__(self, Design design, penalty=None, linear=None, bint free_c=False):
        cdef Py_ssize_t p = design.n_features, m = theta_size(p)
        self.design, self.size, self.free_c = design, m, free_c
        self.penalty = Penalty(np.zeros(m)) if penalty is None else penalty
        self.linear = np.zeros(m) if linear is None else linear
        self.free = make_theta(
            p, design.inverse_scale > 0, design.fit_intercept, free_c
        )
        self.ridge_at = doubles(self.penalty.ridge, m)
        self.linear_at, self.free_at = doubles(self.linear, m), doubles(self.free, m)

    def given_c(self):
        """The same objective, with c held where a solver's start has it."""
        return Objective(self.design, self.penalty, self.linear)

    cdef double extra(self, const double* theta) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t j
        for j in range(self.size):
            total += (self.ridge_at[j] * theta[j] / 2 - self.linear_at[j]) * theta[j]
        return total

    cdef int evaluate(
        self, const double* theta, Output output, Loss loss, double* sums
    ) except -1 nogil:
        cdef Py_ssize_t j, m = self.size
        cdef double* gradient = sums + GRADIENT_AT
        self.design.means(Query(output, loss, theta, NULL, NULL), sums)
        if loss == CONCAVE or loss == SQUARES:  # parts of the data term alone
            return 0
        sums[VALUE_AT] += self.extra(theta)
        for j in range(m):
            gradient[j] += self.ridge_at[j] * theta[j] - self.linear_at[j]
        if output == HESSIAN:
            for j in range(m):
                gradient[m + j * m + j] += self.ridge_at[j]
        return 0

    cdef int multiply(
        self, const double* theta, const double* direction, Loss loss, double* sums
    ) except -1 nogil:
        """The Hessian times a direction, in the gradient's place."""
        cdef Py_ssize_t j
        self.design.means(Query(PRODUCT, loss, theta, direction, NULL), sums)
        if loss != SQUARES:
            for j in range(self.size):
                sums[GRADIENT_AT + j] += self.ridge_at[j] * direction[j]
        return 0

    def _sums(self, theta, int output, int loss):
        result = np.empty(sums_size(<Output> output, self.design.n_features))
        cdef const double* at = doubles(theta, self.size)
        cdef double* sums = doubles(result, result.size)
        with nogil:
            self.evaluate(at, <Output> output, <Loss> loss, sums)
        return result

    def value(self, theta):
        return float(self._sums(theta, VALUE, RISK)[VALUE_AT])

    def curvature(self, theta):
        """The rows' mean expected curvature in their linear predictors."""
        return float(self._sums(theta, VALUE, FISHER)[CURVATURE_AT])

    def gradient(self, theta, int loss=RISK):
        """The value and the gradient."""
        sums = self._sums(theta, GRADIENT, loss)
        return float(sums[VALUE_AT]), sums[GRADIENT_AT:]

    def hessian(self, theta, int loss=RISK):
        """The value, the gradient and the Hessian."""
        sums = self._sums(theta, HESSIAN, loss)
        table = sums[GRADIENT_AT:].reshape(self.size + 1, self.size)
        return float(sums[VALUE_AT]), table[0], table[1:]

    def product(self, theta, direction, int loss=RISK):
        """The Hessian times a direction."""
        result = np.empty(GRADIENT_AT + self.size)
        cdef const double* at = doubles(theta, self.size)
        cdef const double* along = doubles(direction, self.size)
        cdef double* sums = doubles(result, result.size)
        with nogil:
            self.multiply(at, along, <Loss> loss, sums)
        return result[GRADIENT_AT:]
