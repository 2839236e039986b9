"""A pass over rows that have labelling columns.

It gives the kernels those columns' slopes apart from theta, with the offset that keeps
c the mean frequency over the positives, and puts their sums back in theta's layout.
The offset's own second derivatives multiply a gradient that is 0 where c fits the data.
So only the observed Hessian has them, and only in the slopes, for a c that is held.
"""

import numpy as np

from libc.math cimport INFINITY, exp, fabs
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from pufast._kernels.reduction cimport sum_rows
from pufast._kernels.types cimport (
    GRADIENT_AT, HESSIAN, PRODUCT, RISK, labelling_size, sums_size,
)
from pufast._theta cimport intercept_at, log_c_at, theta_size


cdef double MAX_LOG_RATIO = 50.  # of the odds; as `_kernels/labelling.pxi` has it
cdef double OFFSET_TOL = 1e-8  # a last Newton step squares the error
cdef Py_ssize_t MAX_STEPS = 60  # about four are usual


def label_predictor(labelling, slopes, double log_c):
    """The labelling columns' centre, where the slopes have no effect to first order;
    the log of the label's odds over c's there; and that log's derivative in log c."""
    cdef LabellingPass reference = LabellingPass(labelling, 0.)
    cdef const double[::1] at = np.require(slopes, np.float64, ["C", "A"])
    work = np.empty(len(at) + len(labelling.shares))
    cdef double[::1] memory = work
    cdef Labelling model
    if len(at) != len(labelling.columns):
        raise ValueError("Expected a slope for each labelling column.")
    model.size, model.slopes = len(at), &at[0]
    reference.place(&model, log_c, &memory[0])
    return work[: len(at)], model.offset, model.drift


cdef class LabellingPass:
    """Sums rows that have labelling columns; the kernels subtract their `origin`."""

    def __init__(self, labelling, origin):
        self.columns = np.require(labelling.columns, np.intp, ["C", "A"])
        self.points = np.require(labelling.points - origin, np.float64, ["C", "A"])
        self.shares = np.require(labelling.shares, np.float64, ["C", "A"])
        self.pooled = labelling.pooled

    cdef int add_up(
        self, Rows rows, Query query, int threads, double* sums, Schedule* schedule
    ) except -1 nogil:
        cdef Py_ssize_t k = self.columns.shape[0], m = theta_size(rows.p)
        cdef Py_ssize_t size = sums_size(query.output, rows.p)
        cdef Labelling model
        model.size, model.columns, model.pooled = k, &self.columns[0], self.pooled
        rows.labelling = &model
        cdef Py_ssize_t whole = size + labelling_size(&rows, query.output)
        cdef double* longer = <double*> malloc(
            (whole + 2 * m + 3 * k + self.shares.shape[0]) * sizeof(double)
        )
        if longer == NULL:
            with gil:
                raise MemoryError("No memory for the labelling columns' sums.")
        cdef double* theta = longer + whole
        cdef double* direction = theta + m + k
        memcpy(theta, query.theta, m * sizeof(double))
        self.take(theta, theta + m)
        query.theta, model.slopes = theta, theta + m
        if query.output == PRODUCT:
            memcpy(direction, query.direction, m * sizeof(double))
            self.take(direction, direction + m)
            query.direction, model.direction = direction, direction + m
        self.place(&model, theta[log_c_at(rows.p)], direction + m + k)
        try:
            sum_rows(&rows, &query, threads, longer, schedule)
            self.merge(longer, query, rows.p)
            if query.output == HESSIAN and query.loss == RISK:
                self.add_bend(longer, &model, theta[log_c_at(rows.p)], rows.p)
            memcpy(sums, longer, size * sizeof(double))
        finally:
            free(longer)
        return 0

    cdef void take(self, double* vector, double* taken) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.columns.shape[0]):
            taken[k], vector[self.columns[k]] = vector[self.columns[k]], 0

    cdef void place(self, Labelling* model, double log_c, double* work) noexcept nogil:
        """Set the centre, offset and drift. `work` has a number a column and a point.

        With E a point's odds over c's and D = 1 / (1 - c + c E), the mean frequency is
        c where the mean of (E - 1) D is 0. In case-control samples it is the odds that
        must be right on average, which is that equation at c = 0.
        """
        cdef Py_ssize_t i, k, size = model.size, count = self.shares.shape[0]
        cdef double* ratio = work + size
        cdef double c = 0 if self.pooled else exp(log_c), middle = 0, offset = 0
        cdef double low = -MAX_LOG_RATIO, high = MAX_LOG_RATIO, step = INFINITY
        cdef double factor = 1, E, D, miss, rise = 0, squares = 0
        for i in range(count):
            ratio[i] = 0
            for k in range(size):
                ratio[i] += model.slopes[k] * self.points[i, k]
            middle += self.shares[i] * ratio[i]
        for i in range(count):
            ratio[i] = exp(min(max(ratio[i] - middle, low), high))
        for _ in range(MAX_STEPS):
            factor, miss, rise, squares = exp(offset), 0, 0, 0
            for i in range(count):
                E = factor * ratio[i]
                D = 1 / (1 - c + c * E)
                miss += self.shares[i] * (E - 1) * D
                rise += self.shares[i] * E * D * D
                squares += self.shares[i] * ((E - 1) * D)**2
            if fabs(step) < OFFSET_TOL:
                break
            low, high = (low, offset) if miss > 0 else (offset, high)
            step = -miss / rise
            if not low <= offset + step <= high or fabs(step) > (high - low) / 2 + 1:
                step = (low + high) / 2 - offset
            offset += step

        model.centre, model.drift = work, c * squares / rise
        model.offset = offset - middle
        for k in range(size):
            work[k] = 0
        for i in range(count):
            E = factor * ratio[i]
            D = self.shares[i] * E / (1 - c + c * E)**2 / rise
            for k in range(size):
                work[k] += D * self.points[i, k]
        for k in range(size):
            model.offset += model.slopes[k] * work[k]

    cdef void merge(self, double* sums, Query query, Py_ssize_t p) noexcept nogil:
        """Overwrite the labelling columns' sums, first taken as for class columns."""
        cdef Py_ssize_t j, k, at, size = self.columns.shape[0], m = theta_size(p)
        cdef double* matrix = sums + GRADIENT_AT + m
        cdef const double* own = sums + sums_size(query.output, p)
        for k in range(size):
            at = self.columns[k]
            sums[GRADIENT_AT + at] = own[k]
            if query.output != HESSIAN:
                continue
            for j in range(m):
                matrix[at * m + j] = matrix[j * m + at] = own[size + k * m + j]
            for j in range(k + 1):
                matrix[at * m + self.columns[j]] = own[size * (1 + m + k) + j]
                matrix[self.columns[j] * m + at] = own[size * (1 + m + k) + j]

    cdef void add_bend(
        self, double* sums, const Labelling* model, double log_c, Py_ssize_t p
    ) noexcept nogil:
        """Add (d loss / d offset) times the offset's Hessian to the loss's Hessian."""
        cdef Py_ssize_t i, j, k, m = theta_size(p), size = model.size
        cdef double* gradient = sums + GRADIENT_AT
        cdef double c = exp(log_c), t, E, D, factor, rise = 0
        cdef int adding
        cdef double slope = (1 - c) * gradient[log_c_at(p)]
        slope += self.pooled * c * gradient[intercept_at(p)]
        slope /= 1 + (1 - c) * model.drift
        c *= not self.pooled
        for adding in range(2):  # the first round finds `rise`, as `place` has it
            for i in range(self.shares.shape[0]):
                t = model.offset
                for k in range(size):
                    t += model.slopes[k] * (self.points[i, k] - model.centre[k])
                E = exp(min(max(t, -MAX_LOG_RATIO), MAX_LOG_RATIO))
                D = 1 / (1 - c + c * E)
                if not adding:
                    rise += self.shares[i] * E * D * D
                    continue
                factor = slope * self.shares[i] * E * D * D * (2 * c * E * D - 1) / rise
                for k in range(size):
                    for j in range(size):
                        gradient[m * (1 + self.columns[k]) + self.columns[j]] += (
                            (self.points[i, k] - model.centre[k])
                            * (self.points[i, j] - model.centre[j])
                            * factor
                        )
