"""The posterior of c, between and beyond the nodes at which it was computed.

The coordinate is v = logit((c - share) / (1 - share)), share being P(s=1). It is
unbounded, and the log density in it is smooth, with tails that fall steadily.
"""

import math

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit

from pufast._types import Floats

_SUBDIVISION = np.linspace(0, 1, 24, endpoint=False)
_TAIL = np.linspace(0, 1, 33)[1:]
_TAIL_DROP = 10.0  # a fall in log density that leaves no mass worth counting


def to_v(c: float, share: float) -> float:
    return math.log((c - share) / (1 - c))


def to_c(v: Floats | float, share: float) -> Floats:
    return 1 - (1 - share) * expit(-v)


def flat_density(v: Floats, log_evidence: Floats) -> Floats:
    """The log posterior in v under a flat prior on c. Intervals come from this."""
    return log_evidence - np.logaddexp(0, v) - np.logaddexp(0, -v)


def cautious_density(
    v: Floats, log_evidence: Floats, tau_prior: Floats, share: float
) -> Floats:
    """The log density in v whose median is the estimate of c.

    The prior on P(y=1) is proportional to P(y=0)^3. Without it, weak features are too
    often explained by nearly every row being positive. The data count for half,
    because what they say of c leans on the logistic form; `tau_prior`, the part of
    the log evidence that is not theirs, counts in full.
    """
    log_c = np.log(to_c(v, share))
    log_negatives = -np.logaddexp(0, -v) - log_c  # less a constant
    discounted = (log_evidence + tau_prior) / 2
    return flat_density(v, discounted) + 3 * log_negatives - 2 * log_c


class Posterior:
    """A density on a fine grid of v, from a cubic spline through its logarithm."""

    def __init__(self, nodes: Floats, log_density: Floats) -> None:
        heights = log_density - log_density.max()
        spline = CubicSpline(nodes, heights)
        inner = np.append(
            nodes[:-1, None] + np.diff(nodes)[:, None] * _SUBDIVISION, nodes[-1]
        )
        grid, values = [inner], [np.minimum(spline(inner), 2.0)]
        for end, near, outward in ((0, 1, -1), (-1, -2, 1)):
            # Carry on the last interval's fall, and its bend if that is downward.
            width = abs(nodes[end] - nodes[near])
            bend = max(-float(spline((nodes[end] + nodes[near]) / 2, 2)), 0.0)
            fall = max((heights[near] - heights[end]) / width + bend * width / 2, 0.5)
            reach = 2 * _TAIL_DROP / (fall + math.sqrt(fall**2 + 2 * bend * _TAIL_DROP))
            t = (reach * _TAIL)[::outward]
            place = len(grid) if end else 0
            grid.insert(place, nodes[end] + outward * t)
            values.insert(place, heights[end] - fall * t - bend * t**2 / 2)
        self.v = np.concatenate(grid)
        density = np.exp(np.concatenate(values))
        masses = np.diff(self.v) * (density[1:] + density[:-1]) / 2
        self.density = density / masses.sum()
        self._below = np.append(0, np.cumsum(masses)) / masses.sum()

    def quantile(self, share_below: Floats | float) -> Floats:
        """The v with that share of the mass below it."""
        return np.asarray(np.interp(share_below, self._below, self.v))
