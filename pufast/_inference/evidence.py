"""C="auto": weigh each value of c by its evidence, the marginal likelihood.

1. `Search` finds the joint mode of the coefficients and c, and makes a first `Node`
   there: a normal posterior of the coefficients given c, and the evidence for that c.
   Nodes come from Laplace's method or, if labels are few, expectation propagation.
2. `Grid` adds nodes on both sides, which trace out the posterior of c.
3. c is estimated by a posterior median, and the coefficients by their mean there. That
   posterior is more cautious than the one that gives the intervals; see `_Point`.
4. `Totals` moves the intercept so that the probabilities add up to what c implies.

tau is the prior standard deviation of the linear predictor, and each node fits its own.
v = logit((c - low) / (high - low)) maps the range of c to the whole line.
"""

import math
from bisect import insort
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, ndtri, xlog1py, xlogy

from pufast._design.design import CHEAP_WORK, Design
from pufast._design.moments import Spread, measure_spread, without_outliers
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace
from pufast._inference.node import FindNode, Local, Node
from pufast._inference.precision import choose_precision
from pufast._inference.propagation import Propagation, mean_variance
from pufast._inference.propensity import labelling_credit
from pufast._inference.relevance import Relevance
from pufast._inference.totals import Totals, calibrate_cavities
from pufast._inference.uncertainty import (
    NO_TEST,
    Bounds,
    Estimate,
    Posterior,
    ScoreTest,
    Uncertainty,
    flat_prior,
    model_variances,
)
from pufast._objective import Objective
from pufast._solvers.minimize import find_minimum, null_model
from pufast._solvers.result import Limits, Minimum, Solution, Status
from pufast._theta import (
    COEF,
    INTERCEPT,
    LOG_C,
    MAX_LOG_C,
    frequency,
    is_on_bound,
    with_log_c,
)
from pufast._types import Floats, Interval

_LOST_SHARE, _LOST_TOTAL = 0.05, 10.0  # of the risk, and in log-likelihood
_ESTIMATE_TOL = 0.05  # in standard errors; an estimate of c is no more exact
_SITE_TOL = 1e-4  # the sites themselves are no more exact
_LOOSE_LOG_TAU = 16.0  # as good as no prior
_LABELS_PER_FEATURE = 10  # with fewer, the joint mode says little about c
# Labels that chance would put in a column's rows. With fewer, its likelihood is so far
# from quadratic that a single label would pass for strong evidence that it matters.
_LEAST_LABELS = 2
_MAX_OUTLIER_STARTS = 5  # columns; each costs two fits
# Below this mean variance of a row's linear predictor, the two approximations agree.
_LAPLACE_VARIANCE = 0.1
_NEGLIGIBLE = 3.5  # a fall in log density beyond which the tails are extrapolated
# A change in the log of the width, over three nodes, at which their parabola would miss
# the peak by a twentieth of a standard error.
_SKEWED = 0.08
_SLIGHT_MOVE = 0.5  # in standard errors of log c
_MAX_NODES = 60  # about eight are usual
_V_RANGE = (-15.0, 25.0)  # beyond which c cannot be told from its bounds
_RULED_OUT = 6.0  # a fall in log evidence that no usual interval reaches
_REACH = 0.25  # the squared length of a predicted step, over that of theta
_STEEP = 12.0  # a fall between neighbouring nodes that is too much for a spline
_CAUTION = 0.5  # tempers the evidence for the estimate, as it leans on the model's form
_INNER = 0.68  # the estimate must lie in the interval of this level: a standard error
# The estimate's prior on P(y=1) goes as P(y=0) to this power. Without it, weak features
# are too often explained by nearly every row being positive.
_POWER = 3.0


def fit_by_evidence(
    design: Design,
    c: float | Interval | None,
    limits: Limits,
    start: Floats | None = None,
    *,
    tempering: float = 1.0,
    spread: Spread | None = None,
    relevance: Relevance | None = None,
) -> Estimate:
    """Fit the coefficients and c, which is a known value, a range or None.

    For the intervals, the log evidence is multiplied by `tempering`. Each column's
    first share of the prior's variance comes from `relevance`, or else its `spread`.
    """
    spread = spread or measure_spread(design)
    low, high = c if isinstance(c, tuple) else (0.0, 1.0)
    bounds, given = Bounds(max(low, design.share), high), design
    design.pack()
    if design.work > CHEAP_WORK:
        choose_precision(design)
    if spread.excess.max() > 1:
        design = without_outliers(design, spread)
        start = None if start is None else _convert(start, given, design)
    known = None if isinstance(c, tuple) else c
    search = Search(design, spread, known, bounds, limits, relevance)
    laplace, find_node, node, guess = search.first_node(start)

    theta, log_tau, grid, tol = node.theta, node.log_tau, None, limits.tol
    if known is None:
        grid = Grid(design, find_node, node, bounds, tempering)
        theta, log_tau, node = grid.fill(limits)
        if not node.cavities and mean_variance(node) > 1.5 * _LAPLACE_VARIANCE:
            # The first node, which chose the approximation, was far from the peak.
            find_node = Propagation(laplace).node
            node = find_node(theta, log_tau, node)
            grid = Grid(design, find_node, node, bounds, tempering)
            theta, log_tau, node = grid.fill(limits)
        tol = max(tol, _ESTIMATE_TOL / math.sqrt(design.weight))
        if node.cavities:  # expectation propagation needs the cavities at this very c
            node = find_node(theta, log_tau, node)
            theta, log_tau = node.theta, node.log_tau
    test = NO_TEST
    if c is not None and node.information > 0:
        error = (tempering * node.information) ** -0.5
        sites = laplace.design.source
        test = ScoreTest(_step_in_c(find_node, node), error)
        laplace.use(sites)
    laplace.relevance.shares[:] = node.shares
    mean = laplace.mode(theta, log_tau, max(tol, _SITE_TOL) if node.cavities else tol)

    theta = mean.theta
    if node.cavities:
        theta = calibrate_cavities(design, theta, np.hstack(node.cavities.blocks))
    totals = Totals(design)
    theta, shift = totals.match_count(theta)
    centre = mean.theta if node.cavities else theta
    uncertainty = Uncertainty.of_fit(design, centre, _widened(node).covariance)
    if grid is not None:
        uncertainty = grid.with_posterior(uncertainty)

    status = guess.status if guess.status == Status.MAX_ITER else mean.status
    risk, n_iter = totals.risk(theta), max(guess.n_iter, mean.n_iter)
    if _is_lost(design, theta, risk):
        status = Status.STALLED
    theta = theta if design is given else _convert(theta, design, given)
    solution = Solution(theta, risk, n_iter, min(status, Status.STALLED))
    local = Local(
        laplace.design,
        mean.theta,
        laplace.stiffness,
        node.covariance,
        node.tangent,
        max(node.information, 0.0) * (known is None),
        _inflation(node),
    )
    return Estimate(solution, uncertainty, shift, test, None, spread.excess, local)


def _step_in_c(find_node: FindNode, node: Node) -> float:
    """Newton's step in log c.

    A node's slope leaves out the posterior's volume, which matters if the coefficients
    are many. So a step of several errors is measured again, by a second node.
    """
    step, reach = node.slope / node.information, 2 * node.information**-0.5
    move = min(math.copysign(reach, step), MAX_LOG_C - node.theta[LOG_C])
    if abs(step) < reach or is_on_bound(node.theta):
        return step
    other = find_node(node.theta + move * node.tangent, node.log_tau, node)
    rise = (other.log_evidence - node.log_evidence) / move
    return rise / node.information + move / 2


def _inflation(node: Node) -> float:
    """The factor on a node's covariance for intervals. The posterior's tails fall more
    slowly than a normal's, by about the factor of the probit approximation."""
    return 1 + math.pi / 8 * min(mean_variance(node), 1.0)


def _widened(node: Node) -> Node:
    return node._replace(covariance=_inflation(node) * node.covariance)


def _is_lost(design: Design, theta: Floats, risk: float) -> bool:
    """Whether the fit is clearly worse than an intercept alone, and so has failed."""
    c, share = frequency(theta), design.share
    labeled = c * expit(null_model(design, c)[INTERCEPT])
    excess = risk + xlogy(share, labeled) + xlog1py(1 - share, -labeled)
    return not excess < _LOST_SHARE * risk + _LOST_TOTAL / design.weight


def _convert(theta: Floats, source: Design, target: Design) -> Floats:
    return target.from_model(*source.to_model(theta), theta[LOG_C])


def prior_shares(spread: Spread, design: Design) -> Floats:
    """Each standardised slope's share of the prior variance of the linear predictor.

    It goes as the root of the column's evenness: a rare word or level gets less than a
    full column, but more than its count alone would give it.
    """
    shares = np.sqrt(np.where(spread.evenness > 0, spread.evenness, 1.0))
    shares[design.labelling_columns] = shares[design.inverse_scale == 0] = 0
    return shares / (shares.sum() or 1.0)


def _relevance(spread: Spread, design: Design) -> Relevance:
    """A prior with one block: the columns with enough labels to show if they matter."""
    labels = design.weight * min(design.share, 1 - design.share)
    is_rare = labels * spread.evenness / 4 < _LEAST_LABELS
    return Relevance(prior_shares(spread, design), np.where(is_rare, -1, 0))


class Search(NamedTuple):
    """Finds a first node near the peak of the posterior. c is None unless known."""

    design: Design
    spread: Spread
    c: float | None
    bounds: Bounds
    limits: Limits
    relevance: Relevance | None

    def first_node(
        self, start: Floats | None
    ) -> tuple[Laplace, FindNode, Node, Minimum]:
        """The `Laplace`, the finder of later nodes, the first node and a joint mode."""
        design = self.design
        laplace, c = self._laplace(TYPICAL_LOG_TAU), self.c
        labels = design.weight * min(design.share, 1 - design.share)
        if c is None and labels < _LABELS_PER_FEATURE * design.n_varying:
            c = float(self.bounds.to_c(0.0))
            start = None if start is None else with_log_c(start, math.log(c))
        guess = self._mode(laplace, c, start, min(3 / math.sqrt(design.weight), 0.03))
        find_node, node = self._begin(laplace, guess.theta, TYPICAL_LOG_TAU)
        if not node.cavities and mean_variance(node) > _LAPLACE_VARIANCE:
            # The choice was made before tau was fitted.
            find_node, node = self._begin(laplace, node.theta, node.log_tau)
        # The evidence has a second peak in tau if the signal needs huge standardised
        # slopes, as between two nearly equal columns.
        is_linear = self.relevance is None
        if is_linear and laplace.unpenalised_gain() > design.n_varying + 10:
            other = self._laplace(_LOOSE_LOG_TAU)
            loose = self._mode(other, self.c, node.theta, 1e-7).theta
            log_tau = math.log(max(math.sqrt((loose[COEF] ** 2).sum()), 1))
            find_second, second = self._begin(other, loose, log_tau)
            gain = second.log_evidence - node.log_evidence
            if gain + second.tau_prior - node.tau_prior > 1:
                return other, find_second, second, guess
        return laplace, find_node, node, guess

    def _laplace(self, log_tau: float) -> Laplace:
        relevance = self.relevance or _relevance(self.spread, self.design)
        return Laplace(self.design, relevance, self.limits.max_iter, log_tau)

    def _mode(
        self, laplace: Laplace, c: float | None, start: Floats | None, tol: float
    ) -> Minimum:
        """The joint mode. An outlier can hold a slope at 0, so both signs are tried."""
        objective = Objective(self.design, laplace.objective.penalty, free_c=c is None)
        limits, rough = self.limits._replace(tol=tol), self.design.sample is not None
        solve = partial(find_minimum, objective, c, limits, rough=rough)
        best, excess = solve(start=start), self.spread.excess
        worst = np.argsort(-excess, kind="stable")[:_MAX_OUTLIER_STARTS]
        for j in worst[excess[worst] > 1]:
            for slope in (-1.0, 1.0):
                start = best.theta.copy()
                start[j] = slope
                best = min(best, solve(start=start), key=lambda found: found.value)
        return best

    def _begin(
        self, laplace: Laplace, theta: Floats, log_tau: float
    ) -> tuple[FindNode, Node]:
        """A node finder and its first node. All nodes share a method, to compare."""
        node = laplace.node_at(self._inside(theta), log_tau)
        narrow = mean_variance(node) < _LAPLACE_VARIANCE
        find_node: FindNode = laplace.node if narrow else Propagation(laplace).node
        return find_node, find_node(node.theta, log_tau, node)

    def _inside(self, theta: Floats) -> Floats:
        """theta with c just inside its bounds, where the mass lies and v is finite."""
        (low, high), labeled = self.bounds, self.design.weight * self.design.share
        margin = (high - low) * min(0.5 / math.sqrt(labeled), 0.25)
        near = min(max(frequency(theta), low + margin * low), high - margin)
        if self.c is None and near == frequency(theta):
            return theta  # unchanged, so that `Laplace` can use its last pass again
        return with_log_c(theta, math.log(self.c or near))


class _Point(NamedTuple):
    """A node on the grid. Intervals go by the evidence and a flat prior on c.

    The estimate is more cautious, since weak features are easily mistaken for a low c.
    It tempers the evidence, and has priors on tau and against P(y=1) being near 1.
    """

    v: float
    node: Node
    height: float  # the log evidence that intervals go by
    flat: float  # the log of a flat prior on c, in v
    cautious: float  # the log density whose median is the estimate
    width: float  # the posterior's standard deviation in v, as this node sees it
    stride: float  # to a neighbour
    climb: float  # how far past one stride, and on which side, the peak seems to lie


class Grid:
    """The values of c at which the evidence is computed.

    Nodes are added outward from the first until the density is negligible. For the
    intervals, the log evidence is multiplied by `tempering`.
    """

    def __init__(
        self,
        design: Design,
        find_node: FindNode,
        first: Node,
        bounds: Bounds,
        tempering: float,
    ) -> None:
        self._design, self._find_node, self._bounds = design, find_node, bounds
        self._tempering = tempering
        self._no_signal = -math.inf
        if design.fit_intercept:  # the evidence at tau = 0, which is the same for any c
            labeled, rows = design.weight * design.share, design.weight
            self._no_signal = tempering * betaln(labeled + 1, rows - labeled + 1)
        self._points = [self._point(bounds.to_v(frequency(first.theta)), first)]

    def fill(self, limits: Limits) -> tuple[Floats, float, Node]:
        """Add nodes until none is needed, and return `predict` at the estimate."""
        while len(self._points) < _MAX_NODES and (v := self._next()) is not None:
            node = self._infer(v) or self._find_node(*self.predict(v))
            insort(self._points, self._point(v, node), key=lambda point: point.v)
            misfit = -node.log_evidence / self._design.weight
            limits.report(misfit, frequency(node.theta))
        return self.predict(self.estimate())

    def with_posterior(self, given: Uncertainty) -> Uncertainty:
        """Add the nodes to the uncertainty `given` c."""
        design, nodes = self._design, [_widened(point.node) for point in self._points]
        models = (design.to_model(node.theta) for node in nodes)
        return replace(
            given,
            kind="posterior",
            nodes=np.array([point.v for point in self._points]),
            heights=np.array(self._heights()),
            mean=np.column_stack([*zip(*models, strict=True)]),
            variance=model_variances(design, [node.covariance for node in nodes]),
            bounds=np.array(self._bounds),
        )

    def estimate(self) -> float:
        """The v of the posterior median, kept well within the interval."""
        v = np.array([point.v for point in self._points])
        heights = np.array(self._heights())
        cautious = np.array([point.cautious for point in self._points])
        median = float(Posterior(v, cautious).quantile(0.5))
        fall = heights.max() - np.interp(median, v, heights, -np.inf, -np.inf)
        if fall < ndtri((1 + _INNER) / 2) ** 2 / 2:  # then it is surely within
            return median
        low, high = Posterior(v, heights + flat_prior(v)).interval(_INNER)
        return min(max(median, low), high)

    def predict(self, v: float) -> tuple[Floats, float, Node]:
        """A guess at theta and log tau, and the nearest node."""
        aim = v + 1e-9  # so that rounding does not choose between two as near
        near, *others = sorted(self._points, key=lambda point: abs(point.v - aim))
        log_c, node = math.log(self._bounds.to_c(v)), near.node
        step = (log_c - node.theta[LOG_C]) * node.tangent
        reach = _REACH * (1 + node.theta @ node.theta)
        theta = node.theta + step * math.sqrt(reach / max(step @ step, reach))
        theta[LOG_C], log_tau = log_c, node.log_tau
        if others:
            part = max((v - near.v) / (others[0].v - near.v), -1.0)
            log_tau += min(max(part * (others[0].node.log_tau - log_tau), -1), 1)
        return theta, log_tau, node

    def _infer(self, v: float) -> Node | None:
        """A node extrapolated from the last two, or None if it must be computed.

        Near its upper bound, a stride in v hardly moves c, so a line in log c will do.
        That errs towards wider intervals.
        """
        points = self._points
        if self._design.work <= CHEAP_WORK or len(points) < 2 or v < points[-1].v:
            return None
        before, last = points[-2].node, points[-1].node
        move = math.log(self._bounds.to_c(v)) - last.theta[LOG_C]
        gap = last.theta[LOG_C] - before.theta[LOG_C]
        if not (2 * move < gap and last.information * move**2 < _SLIGHT_MOVE**2):
            return None
        rise = move / gap * (last.log_evidence - before.log_evidence)
        theta = last.theta + move / gap * (last.theta - before.theta)
        return last._replace(theta=theta, log_evidence=last.log_evidence + rise)

    def _point(self, v: float, node: Node) -> _Point:
        c, flat = frequency(node.theta), float(flat_prior(v))
        evidence = node.log_evidence
        if len(self._design.labelling_columns):
            evidence += labelling_credit(self._design, node.covariance)
        # The intercept's prior is about uniform in P(y=1), so rows with no signal give
        # an evidence that goes as 1 / c. Adding log c cancels that.
        height = evidence + math.log(c) * self._design.fit_intercept
        # With `flat`, 2 log P(y=1) makes the estimate's prior uniform in P(y=1).
        positive = self._design.share / c
        cautious = _CAUTION * evidence + node.tau_prior + flat
        negative = max(1 - positive, 1e-300)
        cautious += 2 * math.log(positive) + _POWER * math.log(negative)

        # The flat prior adds a curvature of at most 0.5. A narrow posterior is close to
        # normal, so one stride of 3.6 widths each way describes it. A wide one needs
        # closer nodes.
        log_c_per_v = float(self._bounds.c_per_v(c)) / c
        width = 1 / math.sqrt(max(node.information, 0) * log_c_per_v**2 + 0.5)
        longest = 2.0 if c > 0.9 * self._bounds.high else 1.2
        shortest = 0.5 if self._design.work > CHEAP_WORK else 0.3  # if nodes are dear
        stride = min(3.6 * width, max(1.5 * width, shortest), longest)
        # Newton's step to the peak in v, if at most 1, less one stride.
        beyond = min(abs(node.slope) * log_c_per_v * width**2, 1.0) - stride
        climb = math.copysign(max(beyond, 0), node.slope)
        height *= self._tempering
        return _Point(v, node, height, flat, cautious, width, stride, climb)

    def _heights(self) -> list[float]:
        """The nodes' heights, floored at that of no signal unless that is ruled out:
        data that may hold no signal rule out no c."""
        heights = [point.height for point in self._points]
        if self._no_signal < max(heights) - _RULED_OUT:
            return heights
        return [max(height, self._no_signal) for height in heights]

    def _next(self) -> float | None:
        """Where a node is still needed, for the estimate or for the intervals."""
        points, first, last = self._points, self._points[0], self._points[-1]
        flat = [p.flat + h for p, h in zip(points, self._heights(), strict=True)]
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
            steep = most - least > _STEEP + 4 * least and gap > 0.2
            skipped = gap > 1.5 * max(left.stride, right.stride)
            # A spline may not rise to a peak that is over two widths from either node.
            width = (left.width + right.width) / 2
            skipped |= gap / 2 - (most - least) * width**2 / gap > 2 * width
            if len(points) < 3 or (least < _NEGLIGIBLE and (skipped or steep)):
                return (left.v + right.v) / 2
        if len(points) == 3 and abs(math.log(last.stride / first.stride)) > _SKEWED:
            flatter = last if last.stride > first.stride else first
            return (points[1].v + flatter.v) / 2
        return None
