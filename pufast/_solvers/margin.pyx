"""Dual coordinate descent for a linear classifier with the squared hinge loss.

With rows x centred on the mean of the rows that are not fitted, and
f = coef . x + intercept, it minimises

    |coef|^2 / 2 + sum(cost * max(0, 1 - sign * f)^2) + anchor * (1 + intercept)^2

The last term makes the mean row a negative. A step reads one fitted row, where it lies
in X, and a few steps a row are enough.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from pufast._kernels.runtime cimport poll_signals

ctypedef fused index:
    int32_t
    int64_t


cdef class Margin:
    """Fits and scores rows of X, a canonical float64 CSR. Only some are `counted`."""

    cdef object X, total, squares
    cdef Py_ssize_t n_counted

    def __init__(self, X, counted):
        self.X, self.total, self.n_counted = X, counted @ X, counted.sum()
        self.squares = X.power(2) @ np.ones(X.shape[1])

    def fit(self, rows, sign, cost, double anchor, visits):
        """Fit `rows`. Returns the coefficients, and the other counted rows' mean.

        `visits` are places in `rows`, in the order in which each gets a step.
        """
        X = self.X
        if not len(rows) == len(sign) == len(cost):
            raise ValueError("rows, sign and cost differ in length.")
        for places, size in (rows, X.shape[0]), (visits, len(rows)):
            if len(places) and not 0 <= places.min() <= places.max() < size:
                raise IndexError("A row is outside X, or a visit outside the rows.")
        coef, mean = np.zeros(X.shape[1]), self.total.copy()
        if not X.nnz:
            return coef, mean
        pull = _descend(
            X.data, X.indices, X.indptr, self.squares, rows, sign, cost, coef, mean,
            1.0 / max(self.n_counted - len(rows), 1), 0.5 / anchor, visits,
        )
        coef -= pull * mean
        return coef, mean

    def score(self, coef, wanted):
        """X coef in the `wanted` rows, and 0 in the others."""
        X = self.X
        if (len(wanted), len(coef)) != X.shape:
            raise ValueError("wanted and coef do not have the shape of X.")
        scores = np.zeros(len(wanted))
        if X.nnz:
            _score(X.data, X.indices, X.indptr, np.flatnonzero(wanted), coef, scores)
        return scores


def _score(
    const double[::1] data,
    const index[::1] columns,
    const index[::1] starts,
    const Py_ssize_t[::1] rows,
    const double[::1] coef,
    double[::1] scores,
):
    cdef Py_ssize_t k, at, size
    with nogil:
        for k in range(rows.shape[0]):
            at, size = starts[rows[k]], starts[rows[k] + 1] - starts[rows[k]]
            scores[rows[k]] = dot(&data[0] + at, &columns[0] + at, size, &coef[0])


def _descend(
    const double[::1] data,
    const index[::1] columns,
    const index[::1] starts,
    const double[::1] squares,
    const Py_ssize_t[::1] rows,
    const double[::1] sign,
    const double[::1] cost,
    double[::1] coef,
    double[::1] mean,
    double each,
    double reach,
    const Py_ssize_t[::1] visits,
):
    """Turn `mean` from the total into the mean, and fill `coef` with the sum of
    sign * alpha * row. Return `pull`, the sum of sign * alpha.

    The intercept is reach * pull - 1. The mean is never subtracted from a
    row, which would make the row dense.
    """
    cdef Py_ssize_t visit, j, k, at, size, n = rows.shape[0]
    cdef double[::1] alpha = np.zeros(n), along = np.empty(n), curvature = np.zeros(n)
    cdef double pull = 0, with_mean = 0, mean_square = 0, unpolled = 0
    cdef double f, slack, step
    with nogil:
        for k in range(n):
            at, size = starts[rows[k]], starts[rows[k] + 1] - starts[rows[k]]
            add(&data[0] + at, &columns[0] + at, size, -1, &mean[0])
        for j in range(mean.shape[0]):
            mean[j] *= each
            mean_square += mean[j] * mean[j]

        for visit in range(visits.shape[0]):
            k = visits[visit]
            at, size = starts[rows[k]], starts[rows[k] + 1] - starts[rows[k]]
            if curvature[k] == 0:  # the first visit
                along[k] = dot(&data[0] + at, &columns[0] + at, size, &mean[0])
                f = max(squares[rows[k]] - 2 * along[k] + mean_square, 0)
                curvature[k] = f + reach + 0.5 / cost[k]
            f = dot(&data[0] + at, &columns[0] + at, size, &coef[0])
            f += pull * (reach + mean_square - along[k]) - with_mean - 1
            slack = 0.5 * alpha[k] / cost[k]
            step = max((1 - sign[k] * f - slack) / curvature[k], -alpha[k])
            if step != 0:
                alpha[k] += step
                step *= sign[k]
                pull += step
                with_mean += step * along[k]
                add(&data[0] + at, &columns[0] + at, size, step, &coef[0])
            poll_signals(10 + 2 * size, &unpolled)
    return pull


cdef inline double dot(
    const double* row, const index* at, Py_ssize_t size, const double* vector
) noexcept nogil:
    cdef double a = 0, b = 0, c = 0, d = 0  # so that no addition waits for the last
    cdef Py_ssize_t k
    for k in range(0, size - 3, 4):
        a += row[k] * vector[at[k]]
        b += row[k + 1] * vector[at[k + 1]]
        c += row[k + 2] * vector[at[k + 2]]
        d += row[k + 3] * vector[at[k + 3]]
    for k in range(size & ~3, size):
        a += row[k] * vector[at[k]]
    return (a + b) + (c + d)


cdef inline void add(
    const double* row, const index* at, Py_ssize_t size, double factor, double* vector
) noexcept nogil:
    """vector[at] += factor * row. Columns differ, so two can be read, then written."""
    cdef Py_ssize_t k
    for k in range(0, size - 1, 2):
        vector[at[k]], vector[at[k + 1]] = (
            vector[at[k]] + factor * row[k], vector[at[k + 1]] + factor * row[k + 1]
        )
    if size & 1:
        vector[at[size - 1]] += factor * row[size - 1]
