"""The posterior of c, between and beyond the nodes at which it was computed.

The coordinate is v = logit((c - low) / (high - low)). Unless a range is given, low is
P(s=1) and high is 1. The log density in v is smooth, with tails that fall steadily.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from pufast._inference.density import TAIL_POINTS, interpolate
from pufast._types import Floats, Interval


class Bounds(NamedTuple):
    """The values that c may take."""

    low: float
    high: float

    def to_v(self, c: float) -> float:
        return math.log((c - self.low) / (self.high - c))

    def to_c(self, v: Floats | float) -> Floats:
        return np.maximum(self.high - (self.high - self.low) * expit(-v), self.low)

    def c_per_v(self, c: Floats | float) -> Floats | float:
        return (c - self.low) * (self.high - c) / (self.high - self.low)


def central_frequency(c: float | Interval | None, share: float) -> float:
    """c if it is known, and otherwise the middle of the values that it may take."""
    if c is None or isinstance(c, tuple):
        low, high = c or (0.0, 1.0)
        return (max(low, share) + high) / 2
    return c


def flat_prior(v: Floats | float) -> Floats:
    """The log density in v of a c that is uniform within its bounds."""
    return v - 2 * np.logaddexp(0, v)


class Posterior:
    """A density on a fine grid of v, from a cubic spline through its logarithm."""

    def __init__(self, nodes: Floats, log_density: Floats) -> None:
        self.v, self.log_density = interpolate(nodes, log_density - log_density.max())
        density = np.exp(self.log_density)
        self._below = np.zeros(len(density))
        masses = (self.v[1:] - self.v[:-1]) * (density[1:] + density[:-1]) / 2
        total = masses.cumsum(out=self._below[1:])[-1]
        self._below /= total
        self.density = density / total

    def quantile(self, share_below: Floats | float) -> Floats:
        """The v with that share of the mass below it."""
        return np.asarray(np.interp(share_below, self._below, self.v))

    def interval(self, level: float) -> Interval:
        """Equal tails, joined with the likelihood-ratio set.

        Equal tails alone never reach a bound, even if the data say nothing against it.
        """
        low, high = self.quantile(np.array([1 - level, 1 + level]) / 2)
        first, last = self._likely_range(float(ndtri((1 + level) / 2)) ** 2 / 2)
        return min(float(low), first), max(float(high), last)

    def _likely_range(self, fall: float) -> Interval:
        """The hull of the v whose evidence is within `fall` of the highest.

        The density is taken to be under a flat prior on c. An end that is not reached
        is infinite.
        """
        height = self.log_density - flat_prior(self.v)
        height -= height[TAIL_POINTS:-TAIL_POINTS].max() - fall
        first, last = np.flatnonzero(height > 0)[[0, -1]]
        low, high = -math.inf, math.inf
        if first > 0:
            low = np.interp(0, height[[first - 1, first]], self.v[[first - 1, first]])
        if last < len(height) - 1:
            high = np.interp(0, height[[last + 1, last]], self.v[[last + 1, last]])
        return float(low), float(high)
