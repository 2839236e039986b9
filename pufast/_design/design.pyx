"""Means over rows in standardised coordinates, without standardising the rows."""

import math
from operator import methodcaller

import numpy as np

from pufast._theta import COEF, INTERCEPT, make_theta

from libc.string cimport memcpy

from pufast._design.block cimport Block
from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    GRADIENT_AT, HESSIAN, PRODUCT, Query, sums_size,
)
from pufast._theta cimport log_c_at, theta_size

CHEAP_WORK = 1e7  # up to this `work`, a Hessian is always made afresh, from all rows
_SAMPLE_ENTRIES = 1 << 25  # a sample stays in memory, however large the data
_NO_COLUMNS = np.empty(0, np.intp)


cdef class Design:
    """Rows as the layers above see them: columns of mean 0 and variance 1.

    Without an intercept, columns are scaled to a mean square of 1 and not centred.
    A column that carries nothing has an inverse scale of 0. `weight` is the total of
    the `RowSource`, if `moments` describe other rows than its own. Labelling columns
    are scaled too, but their centre is the source's concern, and here counts as 0.
    """

    def __init__(self, source, moments, bint fit_intercept, weight=None):
        p = len(moments.mean)
        self.use(source)
        self.moments = moments
        self.n_features = p
        self.fit_intercept = fit_intercept
        self.weight = moments.weight if weight is None else weight
        self.share = moments.labeled / moments.weight
        self.center = moments.center(fit_intercept)
        self.inverse_scale = moments.inverse_scale(fit_intercept)
        self.n_varying = np.count_nonzero(self.inverse_scale)
        shift, raw = self.center - source.origin, np.empty(2 * theta_size(p))
        self.labelling_columns = _NO_COLUMNS
        if (labelling := source.view.labelling) is not None:
            self.labelling_columns, self.center = labelling.columns, self.center.copy()
            self.center[labelling.columns] = shift[labelling.columns] = 0
        self.arrays = shift, raw
        self.shifted = shift.any()
        self.inverse = doubles(self.inverse_scale, p)
        self.shift = doubles(shift, p)
        self.raw = doubles(raw, 2 * theta_size(p))

    def use(self, source):
        """Go on with another source of the same rows."""
        self.source, self.sampled = source, None
        self.block = source if isinstance(source, Block) else None

    @property
    def work(self):
        """The multiply-adds of a dense Hessian, roughly.

        Choices that affect a result go by this and not by the source's cost, so that
        every storage gives the same result, with or without empty columns.
        """
        return self.source.n_rows * (self.n_varying + 10.)**2 / 2

    @property
    def sample(self):
        """A sample of the rows, drawn once, in the same coordinates and with the same
        share labeled; None if the rows are too few for a sample to pay."""
        rows, least = self.source.n_rows, 50 * self.n_varying
        # With uneven weights, it takes so many times the rows to say as much.
        effect = round(min(self.moments.design_effect, rows))
        size = effect * max(min(rows // 32, 32 * math.isqrt(rows)), least, 3000)
        most = max(_SAMPLE_ENTRIES // max(self.n_features, 1), least)
        if 3 * size > rows or effect * least > most or self.work <= CHEAP_WORK:
            return None
        if self.sampled is None:
            self.sampled = self.source.subsample(min(size, most), self.share)
        return Design(self.sampled, self.moments, self.fit_intercept, weight=1.0)

    def with_moments(self, moments):
        """The same rows and sample, standardised in another way."""
        cdef Design other
        other = Design(self.source, moments, self.fit_intercept, self.weight)
        other.sampled = self.sampled
        return other

    def pack(self):
        """Get ready for many passes, if that takes only a small copy of the rows."""
        if self.block is not None:
            self.source = self.block = self.block.packed()

    def roughen(self, bint rough=True):
        """Have later passes make their matrices in single precision, or in double."""
        view = self.source.view._replace(rough=rough)
        sampled = self.sampled and self.sampled.with_view(view)
        self.use(self.source.with_view(view))
        self.sampled = sampled

    def to_model(self, theta):
        """The coefficients and intercept on the caller's columns."""
        coef = theta[COEF] * self.inverse_scale
        return coef, float(theta[INTERCEPT] - (coef * self.center).sum())

    def from_model(self, coef, double intercept, double log_c):
        """The inverse of `to_model`."""
        p, used = self.n_features, self.inverse_scale > 0
        theta = make_theta(p, 0., intercept + (coef * self.center).sum(), log_c)
        np.divide(coef, self.inverse_scale, out=theta[COEF], where=used)
        return theta

    def to_model_covariance(self, covariance):
        """Convert a covariance of coefficients and intercept as `to_model` would."""
        return self.rescale(covariance, doubles(self.center, self.n_features), False)

    def source_theta(self, theta):
        """Theta as the source's blocks take it."""
        cdef Py_ssize_t m = theta_size(self.n_features)
        raw = np.empty(m)
        self.to_source(doubles(theta, m), doubles(raw, m))
        return raw

    def source_gradients(self, gradients):
        """Rows of derivatives in `source_theta`, as derivatives in theta."""
        cdef double[:, ::1] rows = np.array(gradients, np.float64, order="C")
        cdef Py_ssize_t i
        if rows.shape[1] != theta_size(self.n_features):
            raise ValueError("Expected a derivative for each entry of theta.")
        for i in range(rows.shape[0]):
            self.from_source(&rows[i, 0], 1.)
        return np.asarray(rows)

    def cavities(self, theta, covariance):
        """For each block, `Block.cavities` under this posterior."""
        lower = self.rescale(covariance, self.shift, True)
        if len(self.labelling_columns):
            lower[self.labelling_columns] = lower[:, self.labelling_columns] = 0
        raw = self.source_theta(theta)
        return self.source.map(methodcaller("cavities", raw, lower))

    cdef rescale(self, covariance, const double* shift, bint fold):
        """Convert a covariance to unscaled columns, the intercept less shift . coef.
        `fold` adds the upper triangle to the lower one, as the kernels take it."""
        cdef Py_ssize_t j, k, p = self.n_features, size = p + 1
        result = covariance.copy()
        cdef double* matrix = doubles(result, size * size)
        cdef double* last = matrix + p * size
        for j in range(p):
            for k in range(size):
                matrix[j * size + k] *= self.inverse[j]
            kernels().add_scaled(last, -shift[j], matrix + j * size, size)
        for j in range(size):
            for k in range(p):
                matrix[j * size + k] *= self.inverse[k]
            matrix[j * size + p] -= kernels().dot(matrix + j * size, shift, p)
            for k in range(size if fold else 0):
                matrix[j * size + k] *= 2 if k < j else 1 if k == j else 0
        return result

    cdef void to_source(self, const double* theta, double* raw) noexcept nogil:
        cdef Py_ssize_t j, p = self.n_features
        cdef const double* inverse = self.inverse
        for j in range(p):
            raw[j] = theta[j] * inverse[j]
        raw[p], raw[log_c_at(p)] = theta[p], theta[log_c_at(p)]
        if self.shifted:
            raw[p] -= kernels().dot(raw, self.shift, p)

    cdef void from_source(self, double* vector, double factor) noexcept nogil:
        """The transpose of `to_source`, times a factor, in place."""
        cdef Py_ssize_t j, p = self.n_features
        cdef const double* inverse = self.inverse
        cdef const double* shift = self.shift
        cdef double intercept = vector[p]
        for j in range(p):
            vector[j] = (vector[j] - shift[j] * intercept) * (inverse[j] * factor)
        vector[p] *= factor
        vector[log_c_at(p)] *= factor

    cdef int ask_source(self, const Query* query, double* sums) except -1:
        theta, direction = np.split(self.arrays[1].copy(), 2)
        result = self.source.sums(
            query.output, query.loss, theta,
            direction if query.output == PRODUCT else None,
        )
        cdef Py_ssize_t size = sums_size(query.output, self.n_features)
        memcpy(sums, doubles(result, size), size * sizeof(double))
        return 0

    cdef int means(self, Query query, double* sums) except -1 nogil:
        """Answer a query in standardised coordinates, per unit of weight."""
        cdef Py_ssize_t j, k, p = self.n_features, m = theta_size(p)
        cdef double* matrix = sums + GRADIENT_AT + m
        self.to_source(query.theta, self.raw)
        query.theta = self.raw
        if query.output == PRODUCT:
            self.to_source(query.direction, self.raw + m)
            query.direction = self.raw + m
        if self.block is not None:
            self.block.add_up(&query, sums)
        else:
            with gil:
                self.ask_source(&query, sums)

        for j in range(GRADIENT_AT):
            sums[j] /= self.weight
        self.from_source(sums + GRADIENT_AT, 1. / self.weight)
        if query.output == HESSIAN:
            for j in range(m):
                self.from_source(matrix + j * m, 1. / self.weight)
            for j in range(p):
                for k in range(m):
                    matrix[j * m + k] = self.inverse[j] * (
                        matrix[j * m + k] - self.shift[j] * matrix[p * m + k]
                    )
        return 0
