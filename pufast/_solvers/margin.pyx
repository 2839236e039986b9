"""Dual coordinate descent for a linear classifier with the squared hinge loss.

With rows x centred on the mean of the rows that are not fitted, and
f = coef . x + intercept, it minimises

    |coef|^2 / 2 + sum(cost * max(0, 1 - sign * f)^2) + anchor * (1 + intercept)^2

The last term makes the mean row a negative. A sweep reads only the fitted rows, where
they lie in X, and a few sweeps are enough (Hsieh and others, ICML 2008).
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from pufast._kernels.runtime cimport poll_signals

ctypedef fused index:
    int32_t
    int64_t


def fit_margin(X, total, n_rows, rows, sign, cost, anchor, tol, most_sweeps):
    """The coefficients, and the mean row. Each sweep takes `rows` in the order given.

    X is canonical CSR of float64. `total` is the sum of `n_rows` of its rows, among
    which are the fitted ones.
    """
    if not len(rows) == len(sign) == len(cost) or len(total) != X.shape[1]:
        raise ValueError("The arrays differ in length.")
    if len(rows) and not 0 <= rows.min() <= rows.max() < X.shape[0]:
        raise IndexError("A row is outside X.")
    coef, mean = np.zeros(len(total)), np.array(total, np.float64)
    pull = _descend(
        X.data, X.indices, X.indptr, rows, sign, cost, coef, mean,
        max(n_rows - len(rows), 1), 0.5 / anchor, tol, most_sweeps,
    )
    return coef - pull * mean, mean


def _descend(
    const double[::1] data,
    const index[::1] columns,
    const index[::1] starts,
    const Py_ssize_t[::1] rows,
    const double[::1] sign,
    const double[::1] cost,
    double[::1] coef,
    double[::1] mean,
    double n_others,
    double reach,
    double tol,
    int most_sweeps,
):
    """Turn `mean` from the total into the mean, and fill `coef` with the sum of
    sign * alpha * row. Return `pull`, the sum of sign * alpha.

    The intercept is `reach` times that, less 1. The mean is never subtracted from a
    row, which would make the row dense.
    """
    cdef Py_ssize_t _sweep, j, k, at, first, end, n = rows.shape[0]
    cdef double[::1] alpha = np.zeros(n), along = np.empty(n), curvature = np.empty(n)
    cdef double pull = 0, with_mean = 0, mean_square = 0, unpolled = 0
    cdef double worst, f, even, odd, slack, step
    with nogil:
        for k in range(n):
            for at in range(starts[rows[k]], starts[rows[k] + 1]):
                mean[columns[at]] -= data[at]
        for j in range(mean.shape[0]):
            mean[j] /= n_others
            mean_square += mean[j] * mean[j]
        for k in range(n):
            even = odd = 0
            for at in range(starts[rows[k]], starts[rows[k] + 1]):
                even += data[at] * mean[columns[at]]
                odd += data[at] * data[at]
            along[k] = even
            curvature[k] = max(odd - 2 * even + mean_square, 0) + reach + 0.5 / cost[k]

        for _sweep in range(most_sweeps):
            worst = 0
            for k in range(n):
                first, end = starts[rows[k]], starts[rows[k] + 1]
                even = odd = 0  # two sums, so that no addition waits for the last
                for at in range(first, end - 1, 2):
                    even += data[at] * coef[columns[at]]
                    odd += data[at + 1] * coef[columns[at + 1]]
                if (end - first) & 1:
                    even += data[end - 1] * coef[columns[end - 1]]
                f = even + odd - with_mean - 1 + pull * (reach + mean_square - along[k])
                slack = 0.5 * alpha[k] / cost[k]
                step = max((1 - sign[k] * f - slack) / curvature[k], -alpha[k])
                worst = max(worst, fabs(step) * curvature[k])
                if step != 0:
                    alpha[k] += step
                    step *= sign[k]
                    pull += step
                    with_mean += step * along[k]
                    for at in range(first, end):
                        coef[columns[at]] += step * data[at]
                poll_signals(10 + 2 * (end - first), &unpolled)
            if worst <= tol:
                break
    return pull
