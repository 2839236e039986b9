"""C="auto": weigh each c by its evidence, and take the posterior mean at the best."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlog1py, xlogy

from pufast._design.design import Design
from pufast._design.spread import Spread, without_outliers
from pufast._inference.checks import NO_PULL, Pull
from pufast._inference.grid import SMOOTH, STRAIGHT, Grid
from pufast._inference.local import Local
from pufast._inference.node import Node
from pufast._inference.posterior import Bounds
from pufast._inference.propagation import mean_variance
from pufast._inference.relevance import Relevance
from pufast._inference.search import Search
from pufast._inference.totals import Totals, calibrate_cavities
from pufast._inference.uncertainty import Uncertainty
from pufast._solvers.minimize import null_model
from pufast._solvers.result import Monitor, Solution, Status
from pufast._theta import INTERCEPT, LOG_C, frequency
from pufast._types import Floats, Interval

_LOST_SHARE, _LOST_TOTAL = 0.05, 10.0  # of the risk, and in log-likelihood
_ESTIMATE_TOL = 0.05  # in standard errors; an estimate of c is no more exact
_SITE_TOL = 1e-4  # the sites themselves are no more exact


class Estimate(NamedTuple):
    """A fit with its uncertainty, on the pooled rows."""

    solution: Solution
    uncertainty: Uncertainty
    unlabeled_shift: float = 0.0  # see `Totals.match_count`
    pull: Pull = NO_PULL
    about_c: Uncertainty | None = None  # if `uncertainty` is wrong about that
    excess: Floats | None = None  # that of the columns' `Spread`, if it was measured
    local: Local | None = None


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
    relevance: Relevance | None = None,
) -> Estimate:
    """c is known, or lies in a range, or is None.

    For the intervals, the log evidence counts `trust` times. Without a `relevance`,
    the columns' shares of the prior go by their `spread`.
    """
    low, high = c if isinstance(c, tuple) else (0.0, 1.0)
    bounds, given = Bounds(max(low, design.share), high), design
    design.pack()
    if spread.excess.max() > 1:
        design = without_outliers(design, spread)
        start = None if start is None else _convert(start, given, design)
    known = None if isinstance(c, tuple) else c
    search = Search(design, spread, known, bounds, max_iter, monitor, relevance)
    laplace, find_node, node, guess = search.first_node(start)

    theta, log_tau, grid = node.theta, node.log_tau, None
    if known is None:
        form = STRAIGHT if relevance is None else SMOOTH
        grid = Grid(design, find_node, node, bounds, trust, form)
        grid.fill(monitor)
        theta, log_tau, node = grid.predict(grid.estimate())
        tol = max(tol, _ESTIMATE_TOL / math.sqrt(design.weight))
        if node.cavities:  # they must be the estimate's own
            node = find_node(theta, log_tau, node)
            theta, log_tau = node.theta, node.log_tau
    if relevance is not None:
        relevance.restore(node)
    mean = laplace.mode(theta, log_tau, max(tol, _SITE_TOL) if node.cavities else tol)

    theta = mean.theta
    if node.cavities:
        theta = calibrate_cavities(design, theta, np.hstack(node.cavities.blocks))
    totals = Totals(design)
    theta, shift = totals.match_count(theta)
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
    risk, n_iter = totals.risk(theta), max(guess.n_iter, mean.n_iter)
    if _is_lost(design, theta, risk):
        status = Status.STALLED
    theta = theta if design is given else _convert(theta, design, given)
    solution = Solution(theta, risk, n_iter, min(status, Status.STALLED))
    local = Local(
        laplace.design,
        mean.theta,
        laplace.objective.penalty.ridge,
        node.covariance,
        node.tangent,
        max(node.information, 0.0) * (known is None),
        _slack(node),
    )
    return Estimate(solution, uncertainty, shift, pull, local=local)


def _slack(node: Node) -> float:
    """For intervals. The posterior falls more slowly outwards than a normal one, by
    about the probit approximation's factor."""
    return 1 + math.pi / 8 * min(mean_variance(node), 1.0)


def _widened(node: Node) -> Node:
    return node._replace(covariance=_slack(node) * node.covariance)


def _is_lost(design: Design, theta: Floats, risk: float) -> bool:
    """Whether the fit is clearly worse than no slopes, which no posterior mean is."""
    c, share = frequency(theta), design.share
    labeled = c * expit(null_model(design, c)[INTERCEPT])
    excess = risk + xlogy(share, labeled) + xlog1py(1 - share, -labeled)
    return not excess < _LOST_SHARE * risk + _LOST_TOTAL / design.weight


def _convert(theta: Floats, source: Design, target: Design) -> Floats:
    return target.from_model(*source.to_model(theta), theta[LOG_C])
