"""C="auto": weigh each c by its evidence, and take the posterior mean at the best."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._design.spread import Spread, without_outliers
from pufast._inference.checks import NO_PULL, Pull
from pufast._inference.grid import FindNode, Grid
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace
from pufast._inference.node import Node
from pufast._inference.posterior import Bounds
from pufast._inference.propagation import Propagation, mean_variance
from pufast._inference.totals import calibrate_cavities, match_count
from pufast._inference.uncertainty import Uncertainty
from pufast._objective import Objective
from pufast._solvers.minimize import find_minimum, null_model
from pufast._solvers.result import Monitor, Result, Solution, Status
from pufast._theta import COEF, LOG_C, frequency, with_log_c
from pufast._types import Floats, Interval

_LOOSE_LOG_TAU = 16.0  # as good as no prior
_LABELS_PER_FEATURE = 10  # with fewer, the joint mode says little about c
_MAX_OUTLIER_STARTS = 5  # columns; each costs two fits
# Of a row's linear predictor, on average. Below it the two approximations agree.
_LAPLACE_VARIANCE = 0.1
_LOST_SHARE, _LOST_TOTAL = 0.05, 10.0  # of the risk, and in log-likelihood
_SITE_TOL = 1e-4  # the sites themselves are no more exact


class Estimate(NamedTuple):
    """A fit with its uncertainty, on the pooled rows."""

    solution: Solution
    uncertainty: Uncertainty
    unlabeled_shift: float = 0.0  # see `match_count`
    pull: Pull = NO_PULL
    about_c: Uncertainty | None = None  # if `uncertainty` is wrong about that
    excess: Floats | None = None  # that of the columns' `Spread`, if it was measured


def fit_by_evidence(
    design: Design,
    spread: Spread,
    c: float | Interval | None,
    *,
    tol: float,
    max_iter: int,
    start: Floats | None = None,
    monitor: Monitor | None = None,
    trust: float = 1.0,
) -> Estimate:
    """c is known, or lies in a range, or is None.

    For the intervals, the log evidence counts `trust` times.
    """
    low, high = c if isinstance(c, tuple) else (0.0, 1.0)
    bounds, given = Bounds(max(low, design.share), high), design
    if spread.excess.max() > 1:
        design = without_outliers(design, spread)
        start = None if start is None else _convert(start, given, design)
    known = None if isinstance(c, tuple) else c
    search = _Search(design, spread, known, bounds, max_iter, monitor)
    laplace, find_node, node, guess = search.first_node(start)

    theta, log_tau, grid = node.theta, node.log_tau, None
    if known is None:
        grid = Grid(design, find_node, node, bounds, trust)
        grid.fill(monitor)
        theta, log_tau, node = grid.predict(grid.estimate())
        if node.cavities:  # they must be the estimate's own
            node = find_node(theta, log_tau, node)
            theta, log_tau = node.theta, node.log_tau
    mean = laplace.mode(theta, log_tau, max(tol, _SITE_TOL) if node.cavities else tol)

    theta = mean.theta
    if node.cavities:
        theta = calibrate_cavities(design, theta, np.hstack(node.cavities))
    theta, shift = match_count(design, theta)
    centre = mean.theta if node.cavities else theta
    uncertainty = Uncertainty.of_fit(design, centre, _widened(node).covariance)
    if grid is not None:
        nodes, v, heights = grid.evidence()
        nodes = [*map(_widened, nodes)]
        uncertainty = uncertainty.with_posterior(design, nodes, v, heights, bounds)
    pull = NO_PULL
    if c is not None and node.information > 0:
        pull = Pull(node.slope / node.information, (trust * node.information) ** -0.5)

    status = guess.status if guess.status == Status.MAX_ITER else mean.status
    risk, n_iter = Objective(design).value(theta), max(guess.n_iter, mean.n_iter)
    if _is_lost(design, theta, risk):
        status = Status.STALLED
    theta = theta if design is given else _convert(theta, design, given)
    solution = Solution(theta, risk, n_iter, min(status, Status.STALLED))
    return Estimate(solution, uncertainty, shift, pull)


def prior_shares(spread: Spread, design: Design) -> Floats:
    """Each standardised slope's share of the prior variance of the linear predictor.

    It goes as the root of the column's evenness: halfway between trusting a rare word
    or level as much as a full column, and as little as its count suggests.
    """
    shares = np.sqrt(np.where(spread.evenness > 0, spread.evenness, 1.0))
    return shares / (shares.sum(where=design.inverse_scale > 0) or 1.0)


def _widened(node: Node) -> Node:
    """For intervals. The posterior falls more slowly outwards than a normal one, by
    about the probit approximation's factor."""
    factor = 1 + math.pi / 8 * min(mean_variance(node), 1.0)
    return node._replace(covariance=factor * node.covariance)


def _is_lost(design: Design, theta: Floats, risk: float) -> bool:
    """Whether the fit is clearly worse than no slopes, which no posterior mean is."""
    excess = risk - Objective(design).value(null_model(design, frequency(theta)))
    return not excess < _LOST_SHARE * risk + _LOST_TOTAL / design.weight


def _convert(theta: Floats, source: Design, target: Design) -> Floats:
    return target.from_model(*source.to_model(theta), theta[LOG_C])


class _Search(NamedTuple):
    """The way to a node near the posterior's peak."""

    design: Design
    spread: Spread
    c: float | None
    bounds: Bounds
    max_iter: int
    monitor: Monitor | None

    def first_node(
        self, start: Floats | None
    ) -> tuple[Laplace, FindNode, Node, Result]:
        design = self.design
        used = design.inverse_scale > 0
        make = partial(
            Laplace, design, prior_shares(self.spread, design), self.max_iter
        )
        laplace, c = make(), self.c
        labels = design.weight * min(design.share, 1 - design.share)
        if c is None and labels < _LABELS_PER_FEATURE * used.sum():
            c = float(self.bounds.to_c(0.0))
            start = None if start is None else with_log_c(start, math.log(c))
        guess = self._mode(laplace, c, start, min(3 / math.sqrt(design.weight), 0.03))
        find_node, node = self._begin(laplace, guess.theta, TYPICAL_LOG_TAU)
        # The evidence has a second peak in tau if the signal needs huge standardised
        # slopes, as between two nearly equal columns.
        if laplace.unpenalised_gain() > used.sum() + 10:
            other = make(_LOOSE_LOG_TAU)
            loose = self._mode(other, self.c, node.theta, 1e-7).theta
            log_tau = math.log(max(math.sqrt((loose[COEF] ** 2).sum()), 1))
            find_second, second = self._begin(other, loose, log_tau)
            gain = second.log_evidence - node.log_evidence
            if gain + second.tau_prior - node.tau_prior > 1:
                return other, find_second, second, guess
        return laplace, find_node, node, guess

    def _mode(
        self,
        laplace: Laplace,
        c: float | None,
        start: Floats | None,
        tol: float,
    ) -> Result:
        """An outlier can hold its column's slope at 0, so try both sides of that."""
        objective = Objective(self.design, laplace.objective.penalty, free_c=c is None)
        solve = partial(
            find_minimum,
            objective,
            c,
            tol=tol,
            max_iter=self.max_iter,
            monitor=self.monitor,
        )
        best, excess = solve(start=start), self.spread.excess
        for j in np.argsort(-excess, kind="stable")[
            : min((excess > 1).sum(), _MAX_OUTLIER_STARTS)
        ]:
            for slope in (-1.0, 1.0):
                start = best.theta.copy()
                start[j] = slope
                best = min(best, solve(start=start), key=lambda found: found.value)
        return best

    def _begin(
        self, laplace: Laplace, theta: Floats, log_tau: float
    ) -> tuple[FindNode, Node]:
        """Choose the approximation, once, so that all nodes can be compared."""
        node = laplace.node_at(self._inside(theta), log_tau)
        narrow = mean_variance(node) < _LAPLACE_VARIANCE
        find_node = laplace.node if narrow else Propagation(laplace).node
        return find_node, find_node(node.theta, log_tau, node)

    def _inside(self, theta: Floats) -> Floats:
        """A mode on a bound is infinitely far away in v; the mass lies just inside."""
        (low, high), labeled = self.bounds, self.design.weight * self.design.share
        margin = (high - low) * min(0.5 / math.sqrt(labeled), 0.25)
        near = min(max(frequency(theta), low + margin * low), high - margin)
        return with_log_c(theta, math.log(self.c or near))
