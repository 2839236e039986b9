"""Where to compute the evidence for c, and what it says."""

import math
from bisect import insort
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from pufast._design.design import Design
from pufast._inference.labelling import labelling_credit
from pufast._inference.node import Node
from pufast._inference.posterior import Bounds, Posterior, flat_prior
from pufast._solvers.result import Monitor
from pufast._theta import LOG_C, frequency
from pufast._types import Floats

_NEGLIGIBLE = 3.5  # a fall in log density beyond which the tails are extrapolated
# A change in the log of the width, over three nodes, at which their parabola would miss
# the peak by a twentieth of a standard error.
_SKEWED = 0.08
_MAX_NODES = 60  # about eight are usual
_V_RANGE = (-15.0, 25.0)  # beyond which c cannot be told from its bounds
_RULED_OUT = 6.0  # a fall in log evidence that no usual interval reaches
_REACH = 0.25  # the squared length of a predicted step, over that of theta
_PLAUSIBLE = 1.0  # one that is well within the 95% interval
# The estimate's prior on P(y=1) goes as P(y=0) to this power. Without it, weak features
# are too often explained by nearly every row being positive.
_POWER = 3.0

FindNode = Callable[[Floats, float, Node], Node]  # from the guesses of `Grid.predict`


class Form(NamedTuple):
    """What the model's form means for its evidence."""

    faith: float  # how often the log evidence counts in the estimate
    too_steep: float  # a fall between neighbours that a spline cannot be trusted with


# A line's evidence for c leans on its being straight. A smooth curve's can have a sharp
# peak where the curve is simplest, beside a long shoulder where it bends to suit c.
STRAIGHT, SMOOTH = Form(0.5, 12.0), Form(1.0, 2.5)


class _Point(NamedTuple):
    v: float
    node: Node
    height: float  # the log evidence that intervals go by
    flat: float  # the log of a flat prior on c, in v
    cautious: float  # the log density whose median is the estimate
    stride: float  # to a neighbour
    climb: float  # how far past one stride, and on which side, the peak seems to lie


class Grid:
    """Nodes are added outward from the first until the density is negligible.

    The log evidence counts `trust` times in the intervals.
    """

    def __init__(
        self,
        design: Design,
        find_node: FindNode,
        first: Node,
        bounds: Bounds,
        trust: float,
        form: Form,
    ) -> None:
        self._design, self._find_node, self._bounds = design, find_node, bounds
        self._trust, self._form, self._no_signal = trust, form, -math.inf
        if design.fit_intercept:  # the evidence at tau = 0, which is the same for any c
            labeled = design.weight * design.share
            self._no_signal = trust * betaln(labeled + 1, design.weight - labeled + 1)
        self._points = [self._point(bounds.to_v(frequency(first.theta)), first)]

    def fill(self, monitor: Monitor | None) -> None:
        while len(self._points) < _MAX_NODES and (v := self._next()) is not None:
            node = self._find_node(*self.predict(v))
            insort(self._points, self._point(v, node), key=lambda point: point.v)
            if monitor is not None:
                monitor(-node.log_evidence / self._design.weight, frequency(node.theta))

    def evidence(self) -> tuple[list[Node], Floats, Floats]:
        """The nodes, their v, and the heights that intervals go by."""
        v, nodes = zip(*(point[:2] for point in self._points), strict=True)
        return [*nodes], np.array(v), np.array(self._heights())

    def estimate(self) -> float:
        """The v of the posterior median, kept within the 95% interval."""
        _, v, heights = self.evidence()
        cautious = np.array([point.cautious for point in self._points])
        median = float(Posterior(v, cautious).quantile(0.5))
        if np.interp(median, v, heights, -np.inf, -np.inf) > heights.max() - _PLAUSIBLE:
            return median
        low, high = Posterior(v, heights + flat_prior(v)).interval(0.95)
        return min(max(median, low), high)

    def predict(self, v: float) -> tuple[Floats, float, Node]:
        """A guess at theta and log tau, and the nearest node."""
        near, *others = sorted(self._points, key=lambda point: abs(point.v - v))
        log_c, node = math.log(self._bounds.to_c(v)), near.node
        step = (log_c - node.theta[LOG_C]) * node.tangent
        reach = _REACH * (1 + node.theta @ node.theta)
        theta = node.theta + step * math.sqrt(reach / max(step @ step, reach))
        theta[LOG_C], log_tau = log_c, node.log_tau
        if others:
            part = max((v - near.v) / (others[0].v - near.v), -1.0)
            log_tau += min(max(part * (others[0].node.log_tau - log_tau), -1), 1)
        return theta, log_tau, node

    def _point(self, v: float, node: Node) -> _Point:
        c, flat = frequency(node.theta), float(flat_prior(v))
        evidence = node.log_evidence + labelling_credit(self._design, node.covariance)
        # The intercept's prior would favour a small c even if the rows said nothing.
        height = evidence + math.log(c) * self._design.fit_intercept
        prior = self._design.share / c
        cautious = self._form.faith * evidence + node.tau_prior + flat
        cautious += 2 * math.log(prior) + _POWER * math.log(max(1 - prior, 1e-300))

        # A narrow posterior is close to normal, and three nodes describe it.
        log_c_per_v = float(self._bounds.c_per_v(c)) / c
        width = 1 / math.sqrt(max(node.information, 0) * log_c_per_v**2 + 0.5)
        longest = 2.0 if c > 0.9 * self._bounds.high else 1.2
        stride = min(3.6 * width, max(1.5 * width, 0.3), longest)
        beyond = min(abs(node.slope) * log_c_per_v * width**2, 1.0) - stride
        climb = math.copysign(max(beyond, 0), node.slope)
        return _Point(v, node, self._trust * height, flat, cautious, stride, climb)

    def _heights(self) -> list[float]:
        """Unless the data rule out that there is no signal, they rule out no c."""
        heights = [point.height for point in self._points]
        if self._no_signal < max(heights) - _RULED_OUT:
            return heights
        return [max(height, self._no_signal) for height in heights]

    def _next(self) -> float | None:
        """Where a node is still needed, for the estimate or for the intervals."""
        points, first, last = self._points, self._points[0], self._points[-1]
        flat = [
            p.flat + height for p, height in zip(points, self._heights(), strict=True)
        ]
        peaks = max(flat), max(point.cautious for point in points)
        falls = [
            min(peaks[0] - height, 1.5 * (peaks[1] - point.cautious))
            for point, height in zip(points, flat, strict=True)
        ]
        open_below = falls[0] < _NEGLIGIBLE and first.v > _V_RANGE[0]
        if open_below and first.climb <= 0:
            return first.v - first.stride + first.climb
        if falls[-1] < _NEGLIGIBLE and last.v < _V_RANGE[1]:
            return last.v + last.stride + max(last.climb, 0)
        if open_below or len(points) < 2:
            return first.v - first.stride
        for (left, right), pair in zip(pairwise(points), pairwise(falls), strict=True):
            least, most = sorted(pair)
            gap = right.v - left.v
            steep = most - least > self._form.too_steep + 4 * least and gap > 0.2
            skipped = gap > 1.5 * max(left.stride, right.stride)
            if len(points) < 3 or (least < _NEGLIGIBLE and (skipped or steep)):
                return (left.v + right.v) / 2
        if len(points) == 3 and abs(math.log(last.stride / first.stride)) > _SKEWED:
            flatter = last if last.stride > first.stride else first
            return (points[1].v + flatter.v) / 2
        return None
