"""Minimise a quadratic model, freely or within a trust region."""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from pufast._kernels.runtime cimport doubles, kernels


def is_positive_definite(matrix):
    factor = np.array(matrix, dtype=np.float64, order="C")
    return kernels().cholesky(doubles(factor, len(factor) ** 2), len(factor))


def inverse_root(hessian, free):
    """R such that R R' inverts the free rows and columns; None if none exists."""
    cdef Py_ssize_t m = len(free)
    factor, root = np.empty((m + 1, m)), np.empty((m, m))
    cdef Quadratic model = Quadratic(
        m, NULL, doubles(hessian, m * m), doubles(free, m), doubles(factor, m * m + m)
    )
    if not factorize(&model, 0):
        return None
    invert(&model, doubles(root, m * m))
    return root


def relative_size(matrix, hessian, free):
    """The Frobenius norm of R' matrix R, for R = `inverse_root(hessian, free)`."""
    cdef Py_ssize_t i, m = len(free)
    factor, scaled = np.empty((m + 1, m)), matrix * free * free[:, None]
    cdef Quadratic model = Quadratic(
        m, NULL, doubles(hessian, m * m), doubles(free, m), doubles(factor, m * m + m)
    )
    cdef double* rows
    if not factorize(&model, 0):
        return INFINITY
    for _side in range(2):
        scaled = scaled.T.copy()
        rows = doubles(scaled, m * m)
        for i in range(m):
            forward(&model, rows + i * m)
    return sqrt(kernels().dot(rows, rows, m * m))


cdef bint factorize(const Quadratic* model, double shift) noexcept nogil:
    """Cholesky of hessian + shift I. The diagonal is raised by a rounding error, so
    that duplicated columns, whose matrix is singular, still have a factor."""
    cdef Py_ssize_t i, j, m = model.m
    cdef double* row
    for i in range(m):
        row = model.factor + i * m
        if model.free[i]:
            for j in range(i):
                row[j] = model.hessian[i * m + j] * model.free[j]
            row[i] = model.hessian[i * m + i] * (1 + 1e-12) + (shift + 1e-20)
        else:
            memset(row, 0, i * sizeof(double))
            row[i] = 1
    return kernels().cholesky(model.factor, m)


cdef void forward(const Quadratic* model, double* x) noexcept nogil:
    """x = inverse(L) x."""
    cdef Py_ssize_t i, m = model.m
    cdef const double* factor = model.factor
    for i in range(m):
        x[i] = (x[i] - kernels().dot(factor + i * m, x, i)) / factor[i * m + i]


cdef void newton_step(const Quadratic* model, double* step) noexcept nogil:
    """The minimum of the model as last factorized."""
    cdef Py_ssize_t i, m = model.m
    for i in range(m):
        step[i] = -model.gradient[i] if model.free[i] else 0
    forward(model, step)
    for i in range(m - 1, -1, -1):
        step[i] /= model.factor[i * m + i]
        kernels().add_scaled(step, -step[i], model.factor + i * m, i)


cdef void invert(const Quadratic* model, double* inverse) noexcept nogil:
    """Write the transpose of inverse(L): its rows' products make inverse(L L')."""
    cdef Py_ssize_t j, m = model.m
    memset(inverse, 0, m * m * sizeof(double))
    for j in range(m):
        inverse[j * m + j] = model.free[j]
    kernels().invert(model.factor, inverse, m)


cdef double decrease(const Quadratic* model, const double* step) noexcept nogil:
    cdef Py_ssize_t i, m = model.m
    cdef double total = 0
    for i in range(m):
        if step[i]:
            total -= step[i] * (
                model.gradient[i] + kernels().dot(model.hessian + i * m, step, m) / 2
            )
    return total


cdef double safe_shift(const Quadratic* model, double radius) noexcept nogil:
    """A shift that surely gives a step within the radius, by Gershgorin's discs."""
    cdef Py_ssize_t i, j, m = model.m
    cdef double slope = 0, deficit = 0, row
    for i in range(m):
        if model.free[i]:
            slope += model.gradient[i] * model.gradient[i]
            row = -model.hessian[i * m + i]
            for j in range(m):
                if j != i and model.free[j]:
                    row += fabs(model.hessian[i * m + j])
            deficit = max(deficit, row)
    return 1.01 * deficit + sqrt(slope) / radius


cdef bint bounded_step(
    const Quadratic* model, double radius, double* step
) noexcept nogil:
    """Moré and Sorensen's search for the shift whose step is about `radius` long.

    Returns whether the step is Newton's own.
    """
    cdef Py_ssize_t _attempt, m = model.m
    cdef double* solved = model.factor + m * m
    cdef double shift = 0, low = 0, high = -1, length
    for _attempt in range(16):
        length = -1
        if factorize(model, shift):
            newton_step(model, step)
            length = sqrt(kernels().dot(step, step, m))
            if length <= 1.2 * radius and (shift == 0 or length >= 0.7 * radius):
                return shift == 0
        if high < 0:
            high = safe_shift(model, radius)
        if 0 <= length < radius:
            high = shift
        else:
            low = shift
        if high <= 1.02 * low:
            break
        if length > 0:
            memcpy(solved, step, m * sizeof(double))
            forward(model, solved)
            shift += (
                length * length / kernels().dot(solved, solved, m)
                * (length / radius - 1)
            )
        if not low < shift < high:
            shift = max(sqrt(low * high), 0.01 * high)
    if factorize(model, high):
        newton_step(model, step)
    else:
        memset(step, 0, m * sizeof(double))
    return False
