"""The prior that learns which columns matter: a mixture of two normals for each slope.

In a block of columns, a fraction is *wide*, and holds all of the block's variance but
the part that every column has. That fraction is 1, 1/3, 1/9 or so on, as the evidence
says. In any block but the first, it may also be 0.

Expectation propagation stands a normal *site* in for each slope's prior. Without it,
the posterior shows what the data say of that slope: its cavity, exp(h b - g b^2 / 2).
The next site gives the slope the mean and the variance that the mixture would.

A site is exp(tilt b - b^2 / (2 broad)). The solvers take only a ridge, so they get the
`narrow` variance, under which the mean is the same. All is in units of tau.
"""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, log, log1p, sqrt

cdef double COMMON = 0.05  # the part of the variance that all columns have
# The ratio of one fraction to the next, and the fewest columns that are expected to be
# wide: were none likely, a large tau could pass for a small one. So a first block
# of under RUNG^2 columns has one ridge.
cdef double RUNG = 3.
# A site's broad variance over its narrow one, at most. Where a slope may or may not be
# wide, the exact ratio can pass infinity, and similar columns then take turns for ever.
cdef double BROADEST = 2.
cdef double LEAST_STRIDE = 0.2

cdef enum:
    MAX_FRACTIONS = 9

cdef double[MAX_FRACTIONS] WIDE  # a wide slope's variance over its base, by fraction
WIDE[:] = [COMMON + (1 - COMMON) * RUNG**k for k in range(MAX_FRACTIONS)]
_SLOPE = np.dtype([("", np.float64)] * <int> (sizeof(Slope) // sizeof(double)))


cdef Py_ssize_t count_fractions(Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t count = 1
    while count < MAX_FRACTIONS - 1 and RUNG**(count + 1) <= columns:
        count += 1
    return count


cdef inline (double, double) cavity(
    const Slope* slope, double broad, double tilt
) noexcept nogil:
    return slope.mean / slope.variance - tilt, max(1 / slope.variance - 1 / broad, 0)


cdef inline double log_evidence(double h, double g, double variance) noexcept nogil:
    """The log evidence of a normal prior, under the cavity exp(h b - g b^2 / 2)."""
    return (h * h * variance / (1 + g * variance) - log1p(g * variance)) / 2


cdef class Relevance:
    """The sites of the mixture prior, one for each slope.

    `base` is each column's share of tau^2 before the data speak, or 0 for none.
    Without `blocks`, all columns are in one. A column in block -1 keeps its share.

    `shares` has the narrow variances and then the broad ones, and changes in place.
    """

    def __init__(self, base, blocks=None):
        self.base, self.shares = base, np.array([base, base])
        self.narrow, self.broad = self.shares
        blocks = np.zeros(len(base), np.intp) if blocks is None else blocks
        members = [
            np.flatnonzero((blocks == block) & (base > 0))
            for block in range(blocks.max(initial=0) + 1)
        ]
        if count_fractions(len(members[0])) == 1:
            members[0] = members[0][:0]
        self.members = np.concatenate(members)
        self.adapts = len(self.members) > 0
        self.ends = np.cumsum([0, *map(len, members)], dtype=np.intp)
        self.tilt, self.slopes = np.zeros(len(base)), np.zeros(len(base) + 1, _SLOPE)
        self.inclusion = np.empty((len(base), MAX_FRACTIONS))

    cdef void centre(self, const double* theta, double tau) noexcept nogil:
        """Tilt the sites so that they pull at theta as the narrow variances do."""
        cdef Py_ssize_t i, j
        for i in range(len(self.members)):
            j = self.members[i]
            self.tilt[j] = theta[j] / tau * (1 / self.broad[j] - 1 / self.narrow[j])

    cdef double weigh(self, bint afresh) noexcept nogil:
        """Find the next sites from the `slopes`, whose `signal` and `freedom` become
        the mixture's, and set `narrow`. Returns how far those sites would move the
        posterior, as a divergence. `afresh` says that the likelihood has changed."""
        cdef Py_ssize_t block
        cdef double divergence = 0
        self.credit = self.doubt = self.along = self.before = 0
        for block in range(len(self.ends) - 1):
            divergence += self.weigh_block(block)
        if afresh:
            self.stride = 1
        elif self.before > 0:  # similar columns overshoot together, so use a secant
            self.stride /= max(1 - self.along / self.before, 0.5)
            self.stride = min(max(self.stride, LEAST_STRIDE), 1)
        return divergence

    cdef double weigh_block(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t start = self.ends[block], stop = self.ends[block + 1]
        cdef Py_ssize_t i, j, k, count = count_fractions(stop - start) + (block > 0)
        cdef double[MAX_FRACTIONS] posterior, log_in, log_out  # of each fraction
        cdef double h, g, common, plain, wide, odds
        cdef double total = 0, best = -INFINITY, divergence = 0
        for k in range(count):
            posterior[k], log_in[k] = 0, -k * log(RUNG)
            log_out[k] = log1p(-exp(log_in[k])) if k else -INFINITY
        if block > 0:
            log_in[count - 1], log_out[count - 1] = -INFINITY, 0
        for i in range(start, stop):
            j = self.members[i]
            h, g = cavity(&self.slopes[j], self.broad[j], self.tilt[j])
            self.credit -= log_evidence(h + self.tilt[j], g, self.broad[j])
            common = log_evidence(h, g, COMMON * self.base[j])
            for k in range(count):
                plain = log_out[k] + common
                wide = log_in[k] + log_evidence(h, g, WIDE[k] * self.base[j])
                odds = exp(-fabs(wide - plain))
                posterior[k] += max(plain, wide) + log1p(odds)
                self.inclusion[j, k] = (1 if wide > plain else odds) / (1 + odds)
        for k in range(count):
            best = max(best, posterior[k])
        for k in range(count):
            posterior[k] = exp(posterior[k] - best)
            total += posterior[k]
        for k in range(count):
            posterior[k] /= total
        self.credit += best + log(total / count)
        for i in range(start, stop):
            divergence += self.match(self.members[i], posterior, count)
        return divergence

    cdef double match(
        self, Py_ssize_t j, const double* posterior, Py_ssize_t count
    ) noexcept nogil:
        """One slope's moments under the mixture. Each normal of variance v gives it
        the variance w = v / (1 + g v), and the mean h w."""
        cdef Slope* slope = &self.slopes[j]
        cdef double[2 * MAX_FRACTIONS] weights, variances
        cdef double h, g, prior, between, step, broad, within = 0, left = 0
        cdef Py_ssize_t k
        h, g = cavity(slope, self.broad[j], self.tilt[j])
        for k in range(2 * count):
            prior = self.base[j] * (COMMON if k % 2 else WIDE[k // 2])
            weights[k] = posterior[k // 2] * fabs(k % 2 - self.inclusion[j, k // 2])
            variances[k] = prior / (1 + g * prior)
            within += weights[k] * variances[k]
            left += weights[k] / (1 + g * prior)  # 1 - g within, without its rounding
        between = 0
        for k in range(2 * count):
            between += weights[k] * (h * (variances[k] - within))**2
        self.narrow[j] = within / left
        slope.signal, slope.freedom = h * h * within * left, g * (within + between)

        slope.precision = (left - g * between) / (within + between)
        slope.precision = max(slope.precision, 1 / (BROADEST * self.narrow[j]))
        slope.tilt = h * within * (slope.precision - left / within)
        broad = 1 / (g + slope.precision)
        self.doubt += slope.freedom - g * broad
        step = (h * within - slope.mean) / sqrt(slope.variance)
        self.along += step * slope.step
        self.before += slope.step**2
        slope.step = step
        return step * step / 2 + log(broad / slope.variance)**2 / 4

    cdef void move(self, double growth) noexcept nogil:
        """Move a `stride` towards the next sites, as tau is multiplied by `growth`."""
        cdef Py_ssize_t i, j
        cdef double rest = 1 - self.stride
        for i in range(len(self.members)):
            j = self.members[i]
            self.broad[j] = 1 / (
                rest / self.broad[j] + self.stride * self.slopes[j].precision
            )
            self.tilt[j] = rest * self.tilt[j] + self.stride * self.slopes[j].tilt
            self.tilt[j] /= growth
