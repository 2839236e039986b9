"""A log density on a fine grid, from its values at a few nodes.

SciPy's spline would give the same curve, but takes a third of a small fit's time.
"""

import numpy as np
from scipy.linalg.lapack import dgesv

from libc.math cimport fabs, sqrt

cdef enum:
    STEPS = 24  # from one node to the next
    TAIL = 32
cdef double TAIL_FALL = 10.  # a fall in log density that leaves no mass worth counting
cdef double LEAST_FALL = 0.5  # for a unit of v, so that a tail ends
cdef double MAX_OVERSHOOT = 2.  # of the spline, above the highest node
TAIL_POINTS = TAIL


def interpolate(const double[::1] nodes, const double[::1] heights):
    """A fine grid, and on it a not-a-knot cubic spline with a tail at each end.
    The highest of `heights` must be 0."""
    cdef Py_ssize_t n = len(nodes), size = STEPS * (n - 1) + 1 + 2 * TAIL, i, k
    cdef const double[::1] bend = second_derivatives(nodes, heights)
    result = np.empty((2, size))
    cdef double[:, ::1] out = result
    cdef double t, u, width
    for i in range(size - 2 * TAIL):
        k = min(i // STEPS, n - 2)
        width, t = nodes[k + 1] - nodes[k], <double> (i - k * STEPS) / STEPS
        u = 1 - t
        out[0, TAIL + i] = nodes[k] + t * width
        out[1, TAIL + i] = min(
            u * heights[k] + t * heights[k + 1]
            - width * width * t * u * ((1 + u) * bend[k] + (1 + t) * bend[k + 1]) / 6,
            MAX_OVERSHOOT,
        )
    add_tail(nodes, heights, bend, 0, 1, out, TAIL)
    add_tail(nodes, heights, bend, n - 1, n - 2, out, size - 1 - TAIL)
    return result[0], result[1]


cdef second_derivatives(const double[::1] x, const double[::1] y):
    cdef Py_ssize_t k, n = len(x)
    matrix, values = np.zeros((n, n)), np.zeros(n)
    if n < 3:
        return values
    cdef double[:, ::1] a = matrix
    cdef double[::1] b = values
    cdef double left, right
    for k in range(1, n - 1):
        left, right = x[k] - x[k - 1], x[k + 1] - x[k]
        a[k, k - 1], a[k, k], a[k, k + 1] = left, 2 * (left + right), right
        b[k] = 6 * ((y[k + 1] - y[k]) / right - (y[k] - y[k - 1]) / left)
        if n == 3:  # a parabola
            a[0, 0], a[0, 1], a[2, 1], a[2, 2] = 1, -1, -1, 1
        elif k == 1:  # the third derivative does not jump here
            a[0, 0], a[0, 1], a[0, 2] = right, -left - right, left
        elif k == n - 2:
            a[k + 1, k - 1], a[k + 1, k], a[k + 1, k + 1] = right, -left - right, left
    return dgesv(matrix, values)[2]


cdef void add_tail(
    const double[::1] x, const double[::1] y, const double[::1] second, Py_ssize_t end,
    Py_ssize_t near, double[:, ::1] out, Py_ssize_t at,
) noexcept:
    """Carry on the last interval's fall, and its bend if that is downward."""
    cdef Py_ssize_t i, outward = end - near
    cdef double t, width = fabs(x[end] - x[near])
    cdef double bend = max(-(second[end] + second[near]) / 2, 0.)
    cdef double fall = max((y[near] - y[end]) / width + bend * width / 2, LEAST_FALL)
    cdef double reach = 2 * TAIL_FALL / (fall + sqrt(fall**2 + 2 * bend * TAIL_FALL))
    for i in range(1, TAIL + 1):
        t = reach * i / TAIL
        out[0, at + outward * i] = x[end] + outward * t
        out[1, at + outward * i] = y[end] - fall * t - bend * t * t / 2
