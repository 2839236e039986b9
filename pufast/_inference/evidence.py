"""C="auto": weigh each c by its evidence, at nodes that follow the posterior."""

import math

import numpy as np

from pufast._design.design import Design
from pufast._design.extremes import extreme_column
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace, Node
from pufast._inference.posterior import (
    Posterior,
    cautious_density,
    flat_density,
    to_c,
    to_v,
)
from pufast._inference.uncertainty import Uncertainty
from pufast._objective import Objective
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Monitor, Result, Solution, Status
from pufast._theta import COEF, LINEAR, LOG_C, frequency, with_log_c
from pufast._types import Floats

_NEGLIGIBLE = 3.5  # a fall in log density beyond which the tails are extrapolated
_TOO_STEEP = 12.0  # a fall between neighbours that a spline cannot be trusted with
_MAX_NODES = 60  # about eight are usual
_PLAUSIBLE = np.array([0.025, 0.975])  # the estimate stays between these quantiles
_LOOSE_LOG_TAU = 16.0  # as good as no prior
_V_RANGE = (-15.0, 25.0)  # beyond which c cannot be told from its bounds


def fit_by_evidence(
    design: Design,
    c: float | None,
    *,
    tol: float,
    max_iter: int,
    start: Floats | None = None,
    monitor: Monitor | None = None,
) -> tuple[Solution, Uncertainty]:
    """The posterior median of c, unless it is given, and about the mean of b there."""
    laplace, node, guess = _first_node(design, c, max_iter, start, monitor)
    if c is None:
        grid = _Grid(laplace, node, monitor)
        nodes, v, heights = grid.run()
        # The estimate's own prior may not carry it to where the data rule out.
        plausible = Posterior(v, flat_density(v, heights)).quantile(_PLAUSIBLE)
        median = float(np.clip(Posterior(v, grid.cautious()).quantile(0.5), *plausible))
        stretch = float(np.interp(median, v, [node.stretch for node in nodes]))
        theta, log_tau = grid.predict(median)
        uncertainty = Uncertainty.of_posterior(design, nodes, v, heights)
    else:
        theta, log_tau, stretch = node.theta, node.log_tau, node.stretch
    mode = laplace.mode(theta, log_tau, tol)
    theta = np.append(stretch * mode.theta[LINEAR], mode.theta[LOG_C])
    if c is not None:
        uncertainty = Uncertainty.normal(design, theta, stretch**2 * node.variance)
    status = guess.status if guess.status == Status.MAX_ITER else mode.status
    risk, n_iter = Objective(design).value(theta), max(guess.n_iter, mode.n_iter)
    return Solution(theta, risk, n_iter, min(status, Status.STALLED)), uncertainty


def _first_node(
    design: Design,
    c: float | None,
    max_iter: int,
    start: Floats | None,
    monitor: Monitor | None,
) -> tuple[Laplace, Node, Result]:
    """A node near the posterior's peak, and the search that led to it."""

    def search(laplace: Laplace, start: Floats | None, tol: float) -> Result:
        objective = Objective(design, laplace.objective.penalty, free_c=c is None)
        return find_minimum(
            objective, c, tol=tol, max_iter=max_iter, start=start, monitor=monitor
        )

    def inside(theta: Floats) -> Floats:
        """A mode on a bound is infinitely far away in v; the mass lies just inside."""
        share = design.share
        margin = (1 - share) * min(0.5 / math.sqrt(design.weight * share), 0.25)
        near = min(max(frequency(theta), share + margin * share), 1 - margin)
        return with_log_c(theta, math.log(c or near))

    laplace = Laplace(design, max_iter)
    guess = search(laplace, start, min(3 / math.sqrt(design.weight), 0.03))
    node = laplace.node(inside(guess.theta), TYPICAL_LOG_TAU)
    # The evidence has a second peak in tau if the signal needs huge standardised
    # slopes: in a column with outliers, or between two nearly equal columns.
    if laplace.unpenalised_gain() > design.n_features + 10 or extreme_column(design):
        other = Laplace(design, max_iter, _LOOSE_LOG_TAU)
        loose = search(other, node.theta, 1e-7).theta
        log_tau = math.log(max(math.sqrt((loose[COEF] ** 2).sum()), 1))
        second = other.node(inside(loose), log_tau)
        if second.log_evidence > node.log_evidence + 1:
            return other, second, guess
    return laplace, node, guess


class _Grid:
    """Add nodes outward from the first until the density is negligible."""

    def __init__(self, laplace: Laplace, first: Node, monitor: Monitor | None) -> None:
        self._laplace, self._monitor = laplace, monitor
        self._design = laplace.objective.design
        self._share = self._design.share
        self._v = [to_v(frequency(first.theta), self._share)]
        self._nodes, self._heights = [first], [first.log_evidence]

    def run(self) -> tuple[list[Node], Floats, Floats]:
        while len(self._v) < _MAX_NODES and (v := self._next()) is not None:
            self._add(v)
        return self._nodes, np.array(self._v), np.array(self._heights)

    def cautious(self) -> Floats:
        """At each node, the log density that the estimate comes from."""
        tau_prior = np.array([node.tau_prior for node in self._nodes])
        v, heights = np.array(self._v), np.array(self._heights)
        return cautious_density(v, heights, tau_prior, self._share)

    def predict(self, v: float) -> tuple[Floats, float]:
        """A guess at theta and log tau, from the nearest nodes."""
        log_c = math.log(to_c(v, self._share))
        near, *others = sorted(range(len(self._v)), key=lambda k: abs(self._v[k] - v))
        node = self._nodes[near]
        theta = node.theta + (log_c - node.theta[LOG_C]) * node.tangent
        theta[LOG_C], log_tau = log_c, node.log_tau
        if others:
            far = others[0]
            part = max((v - self._v[near]) / (self._v[far] - self._v[near]), -1.0)
            log_tau += part * (self._nodes[far].log_tau - log_tau)
        return theta, log_tau

    def _add(self, v: float) -> None:
        node = self._laplace.node(*self.predict(v))
        place = sum(other < v for other in self._v)
        self._v.insert(place, v)
        self._nodes.insert(place, node)
        self._heights.insert(place, node.log_evidence)
        if self._monitor is not None:
            self._monitor(
                -node.log_evidence / self._design.weight, frequency(node.theta)
            )

    def _next(self) -> float | None:
        """Where a node is still needed, for the estimate or for the intervals."""
        flat = flat_density(np.array(self._v), np.array(self._heights))
        cautious = self.cautious()
        heights = np.maximum(flat - flat.max(), 1.5 * (cautious - cautious.max()))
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
        node, share = self._nodes[k], self._share
        c = frequency(node.theta)
        log_c_per_v = (c - share) * (1 - c) / ((1 - share) * c)
        curvature = max(node.information, 0) * log_c_per_v**2 + 0.5
        return node.slope * log_c_per_v, 1 / math.sqrt(curvature)

    def _stride(self, k: int) -> float:
        """A narrow posterior is close to normal, and three nodes describe it."""
        width = self._shape(k)[1]
        flat_tail = self._nodes[k].theta[LOG_C] > -0.1
        return min(3.6 * width, max(1.5 * width, 0.3), 2.0 if flat_tail else 1.2)

    def _climb(self, k: int) -> float:
        """How far past one stride, and on which side, the peak seems to lie."""
        slope, width = self._shape(k)
        beyond = min(abs(slope) * width**2, 1.0) - self._stride(k)
        return math.copysign(beyond, slope) if beyond > 0 else 0.0
