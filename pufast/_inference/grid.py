"""Where to compute the evidence for c, and what it says."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import betaln

from pufast._design.design import Design
from pufast._inference.node import Node
from pufast._inference.posterior import Bounds, Posterior, flat_prior
from pufast._solvers.result import Monitor
from pufast._theta import LOG_C, frequency
from pufast._types import Floats

_NEGLIGIBLE = 3.5  # a fall in log density beyond which the tails are extrapolated
_TOO_STEEP = 12.0  # a fall between neighbours that a spline cannot be trusted with
_MAX_NODES = 60  # about eight are usual
_V_RANGE = (-15.0, 25.0)  # beyond which c cannot be told from its bounds
_RULED_OUT = 6.0  # a fall in log evidence that no usual interval reaches
_DISCOUNT = 0.5
_POWER = 3.0

FindNode = Callable[[Floats, float, Node], Node]  # from the guesses of `Grid.predict`


class Grid:
    """Nodes are added outward from the first until the density is negligible."""

    def __init__(
        self,
        design: Design,
        find_node: FindNode,
        first: Node,
        bounds: Bounds,
        trust: float,
    ) -> None:
        self._design, self._find_node, self._bounds = design, find_node, bounds
        self._v, self.nodes = [bounds.to_v(frequency(first.theta))], [first]
        self._trust = trust
        labeled = design.weight * design.share
        self._no_signal = float(betaln(labeled + 1, design.weight - labeled + 1))

    def fill(self, monitor: Monitor | None) -> None:
        while True:
            self._weigh()
            if len(self._v) == _MAX_NODES or (v := self._next()) is None:
                return
            node = self._find_node(*self.predict(v))
            place = sum(other < v for other in self._v)
            self._v.insert(place, v)
            self.nodes.insert(place, node)
            if monitor is not None:
                monitor(-node.log_evidence / self._design.weight, frequency(node.theta))

    def estimate(self) -> float:
        """The v of the posterior median, kept within the 95% interval."""
        interval = Posterior(self.v, self._flat).interval(0.95)
        return float(
            np.clip(Posterior(self.v, self._cautious).quantile(0.5), *interval)
        )

    def predict(self, v: float) -> tuple[Floats, float, Node]:
        """A guess at theta and log tau, and the nearest node."""
        log_c = math.log(self._bounds.to_c(v))
        near, *others = sorted(range(len(self._v)), key=lambda k: abs(self._v[k] - v))
        node = self.nodes[near]
        theta = node.theta + (log_c - node.theta[LOG_C]) * node.tangent
        theta[LOG_C], log_tau = log_c, node.log_tau
        if others:
            far = others[0]
            part = max((v - self._v[near]) / (self._v[far] - self._v[near]), -1.0)
            log_tau += part * (self.nodes[far].log_tau - log_tau)
        return theta, log_tau, node

    def _weigh(self) -> None:
        """Set `heights`, for the intervals, and the log density of the estimate."""
        self.v, nodes, design = np.array(self._v), self.nodes, self._design
        heights = [
            n.log_evidence + n.theta[LOG_C] * design.fit_intercept for n in nodes
        ]
        if (
            design.fit_intercept
            and self._no_signal > max(heights) - _RULED_OUT / self._trust
        ):
            heights = [max(height, self._no_signal) for height in heights]
        self.heights, flat = self._trust * np.array(heights), flat_prior(self.v)
        self._flat = flat + self.heights
        self._cautious = flat + [self._cautious_height(node) for node in nodes]

    def _cautious_height(self, node: Node) -> float:
        prior = self._design.share / frequency(node.theta)
        log_prior = 2 * math.log(prior) + _POWER * math.log(max(1 - prior, 1e-300))
        return _DISCOUNT * node.log_evidence + node.tau_prior + log_prior

    def _next(self) -> float | None:
        """Where a node is still needed, for the estimate or for the intervals."""
        flat, cautious = self._flat, self._cautious
        heights = np.maximum(
            flat - flat.max(), 1.5 * (cautious - cautious.max())
        ).tolist()
        v, floor = self._v, -_NEGLIGIBLE
        if heights[0] > floor and v[0] > _V_RANGE[0] and self._climb(0) <= 0:
            return v[0] - self._stride(0) + self._climb(0)
        if heights[-1] > floor and v[-1] < _V_RANGE[1]:
            return v[-1] + self._stride(-1) + max(self._climb(-1), 0)
        if heights[0] > floor and v[0] > _V_RANGE[0]:
            return v[0] - self._stride(0)
        for k in range(len(v) - 1):
            low, high = sorted(heights[k : k + 2])
            gap = v[k + 1] - v[k]
            steep = high - low > _TOO_STEEP - 4 * high
            skipped = gap > 1.5 * max(self._stride(k), self._stride(k + 1))
            if len(v) < 3 or (high > floor and (skipped or (steep and gap > 0.2))):
                return (v[k] + v[k + 1]) / 2
        return v[-1] - self._stride(-1) if len(v) < 2 else None

    def _shape(self, k: int) -> tuple[float, float]:
        """The slope in v at a node, and the width that its curvature implies."""
        node = self.nodes[k]
        c = frequency(node.theta)
        log_c_per_v = float(self._bounds.c_per_v(c)) / c
        curvature = max(node.information, 0) * log_c_per_v**2 + 0.5
        return node.slope * log_c_per_v, 1 / math.sqrt(curvature)

    def _stride(self, k: int) -> float:
        """A narrow posterior is close to normal, and three nodes describe it."""
        width = self._shape(k)[1]
        flat_tail = frequency(self.nodes[k].theta) > 0.9 * self._bounds.high
        return min(3.6 * width, max(1.5 * width, 0.3), 2.0 if flat_tail else 1.2)

    def _climb(self, k: int) -> float:
        """How far past one stride, and on which side, the peak seems to lie."""
        slope, width = self._shape(k)
        beyond = min(abs(slope) * width**2, 1.0) - self._stride(k)
        return math.copysign(beyond, slope) if beyond > 0 else 0.0
