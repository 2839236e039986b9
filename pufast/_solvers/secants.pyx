"""The memory of L-BFGS, and its two-loop recursion."""

import numpy as np

from pufast._kernels.runtime cimport doubles, kernels


cdef class Secants:
    """The latest records of a step, the gradient's change, and any further vectors.

    To add one, fill `record(count)` and call `keep`. To get a step, apply
    `remove_seen` to the gradient, precondition and negate that, and `correct` it.
    """

    def __init__(self, Py_ssize_t m, Py_ssize_t capacity, Py_ssize_t parts=2):
        self.m, self.parts = m, parts
        self.capacity = min(capacity, <Py_ssize_t> MAX_SECANTS)
        self.owned = np.empty((self.capacity + 1) * parts * m)
        self.memory = doubles(self.owned, self.owned.size)

    cdef Py_ssize_t slot(self, Py_ssize_t k) noexcept nogil:
        return (self.first + k) % (self.capacity + 1)

    cdef double* record(self, Py_ssize_t k) noexcept nogil:
        """The k-th oldest."""
        return self.memory + self.slot(k) * self.parts * self.m

    cdef bint keep(self) noexcept nogil:
        """Keep the record just filled, if the objective curved up along its step."""
        cdef const double* step = self.record(self.count)
        cdef double curvature = kernels().dot(step, step + self.m, self.m)
        if not curvature > 0:
            return False
        self.curvatures[self.slot(self.count)] = curvature
        if self.count < self.capacity:
            self.count += 1
        else:
            self.first = self.slot(1)
        return True

    cdef add_diagonal(self, change):
        """Make the records those of a Hessian that has this added to its diagonal."""
        cdef Py_ssize_t j, k, m = self.m, count = self.count
        cdef const double* diagonal = doubles(change, m)
        cdef double* step
        self.count = 0
        for k in range(count):
            step = self.record(k)
            for j in range(m):
                step[m + j] += diagonal[j] * step[j]
            if not self.keep():
                break

    cdef void remove_seen(self, double* gradient) noexcept nogil:
        cdef Py_ssize_t k, m = self.m
        for k in range(self.count - 1, -1, -1):
            self.weights[k] = kernels().dot(self.record(k), gradient, m)
            self.weights[k] /= self.curvatures[self.slot(k)]
            kernels().add_scaled(gradient, -self.weights[k], self.record(k) + m, m)

    cdef void correct(self, double* step) noexcept nogil:
        cdef Py_ssize_t k, m = self.m
        cdef double part
        for k in range(self.count):
            part = kernels().dot(self.record(k) + m, step, m)
            part /= self.curvatures[self.slot(k)]
            kernels().add_scaled(step, -self.weights[k] - part, self.record(k), m)
