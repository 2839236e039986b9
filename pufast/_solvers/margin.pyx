"""Dual coordinate descent for a linear classifier with the squared hinge loss.

With rows x centred on the mean of the rows that are not fitted, and
f = coef . x + intercept, it minimises

    |coef|^2 / 2 + sum(cost * max(0, 1 - sign * f)^2) + anchor * (1 + intercept)^2

The last term makes the mean row a negative. A step reads one fitted row, where it lies
in X, and a few steps a row are enough.
"""

import numpy as np

from pufast._kernels.runtime cimport poll_signals
from pufast._kernels.sparse_row cimport index, scatter, sparse_dot


cdef class Margin:
    """Fits rows of X, a canonical float64 CSR. Only some are `counted`."""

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
    cdef const double* x = &data[0]
    cdef const index* column = &columns[0]
    with nogil:
        for k in range(n):
            at, size = starts[rows[k]], starts[rows[k] + 1] - starts[rows[k]]
            scatter(x + at, column + at, size, -1, &mean[0])
        for j in range(mean.shape[0]):
            mean[j] *= each
            mean_square += mean[j] * mean[j]

        for visit in range(visits.shape[0]):
            k = visits[visit]
            at, size = starts[rows[k]], starts[rows[k] + 1] - starts[rows[k]]
            if curvature[k] == 0:  # the first visit
                along[k] = sparse_dot(x + at, column + at, size, &mean[0])
                f = max(squares[rows[k]] - 2 * along[k] + mean_square, 0)
                curvature[k] = f + reach + 0.5 / cost[k]
            f = sparse_dot(x + at, column + at, size, &coef[0])
            f += pull * (reach + mean_square - along[k]) - with_mean - 1
            slack = 0.5 * alpha[k] / cost[k]
            step = max((1 - sign[k] * f - slack) / curvature[k], -alpha[k])
            if step != 0:
                alpha[k] += step
                step *= sign[k]
                pull += step
                with_mean += step * along[k]
                scatter(x + at, column + at, size, step, &coef[0])
            poll_signals(10 + 2 * size, &unpolled)
    return pull
