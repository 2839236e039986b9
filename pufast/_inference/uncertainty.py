"""What a fit keeps in order to give intervals at any level, without its data.

The posterior of c is known at a few nodes, and interpolated in the coordinate
v = logit((c - low) / (high - low)). Unless a range was given, low is P(s=1) and high is
1. The log density in v is smooth, with tails that fall steadily.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import expit, ndtr, ndtri, stdtr, stdtrit

from pufast._design.design import Design
from pufast._inference.density import TAIL_POINTS, interpolate
from pufast._inference.node import Local
from pufast._solvers.result import Solution
from pufast._types import Floats, Interval

_nothing = partial(np.empty, 0)
_MAX_COVARIANCE_FEATURES = 300  # a larger matrix would swell a saved model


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


@dataclass(frozen=True)
class Uncertainty:
    """Nodes along c, and normal distributions of (coefficients, intercept).

    kind        nodes    heights                    rows of mean and variance
    posterior   v        log evidence               one a node, given its c
    profile     log c    log profile likelihood     one, with c unknown
    given       -        -                          one, given c
    undefined   -        -                          - (see `reason`)

    A posterior has `bounds` on c, which v maps to the whole line; one that 0.1.0 stored
    has none, and its interval follows that release's rule. `covariance` is that of the
    coefficients and intercept at the estimate of c, if they are few enough to keep it.
    Without `mean` and `variance`, only the coefficients lack intervals, for `reason`.
    With clusters, each distribution is Student's instead, on its degrees of `freedom`.

    Saved models hold these fields, so their meaning must not change.
    """

    kind: str
    share: float = 0.0
    weight: float = 0.0
    nodes: Floats = field(default_factory=_nothing)
    heights: Floats = field(default_factory=_nothing)
    mean: Floats = field(default_factory=_nothing)
    variance: Floats = field(default_factory=_nothing)
    reason: str = ""
    bounds: Floats = field(default_factory=_nothing)
    covariance: Floats = field(default_factory=_nothing)
    freedom: Floats = field(default_factory=_nothing)

    @classmethod
    @cache
    def undefined(cls, reason: str) -> Self:
        return cls("undefined", reason=reason)

    @classmethod
    def of_fit(cls, design: Design, theta: Floats, covariance: Floats) -> Self:
        """The uncertainty given c, from a covariance in standardised coordinates."""
        mean, kept = np.append(*design.to_model(theta)), _nothing()
        if design.n_varying <= _MAX_COVARIANCE_FEATURES:
            kept = design.to_model_covariance(covariance)
        variance = model_variances(design, [covariance])
        return cls(
            "given",
            design.share,
            design.weight,
            mean=mean[None],
            variance=variance,
            covariance=kept,
        )

    def with_frequency_of(self, posterior: Self) -> Self:
        """These coefficients, with what a posterior says of c."""
        shape = len(posterior.nodes), 1
        mean, variance = np.tile(self.mean, shape), np.tile(self.variance, shape)
        joined = replace(posterior, mean=mean, variance=variance, freedom=self.freedom)
        return replace(joined, covariance=self.covariance)

    def without_coefficients(self, reason: str) -> Self:
        names = "mean", "variance", "covariance", "freedom"
        none: dict[str, Any] = dict.fromkeys(names, _nothing())
        return replace(self, reason=reason, **none)

    @property
    def limits(self) -> Bounds:
        return Bounds(*self.bounds) if len(self.bounds) else Bounds(self.share, 1.0)

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self.nodes, self.heights + flat_prior(self.nodes))

    def span(self) -> float:
        """The highest c among the nodes, over the lowest."""
        ends = self.nodes[[0, -1]]
        low, high = self.limits.to_c(ends) if self.kind == "posterior" else np.exp(ends)
        return float(high / low)

    def evidence(self) -> tuple[Floats, Floats]:
        """Values of c, and there the posterior density or the relative likelihood."""
        if self.kind == "posterior":
            c = self.limits.to_c(self._posterior.v)
            inside = (c > self.limits.low) & (c < self.limits.high)
            c, density = c[inside], self._posterior.density[inside]
            return c, density / self.limits.c_per_v(c)
        log_c, distance = self._signed_root(400)
        return np.exp(log_c), np.exp(-(distance**2) / 2)

    def frequency_interval(self, c: float, level: float) -> Interval:
        """The interval for c, widened if need be to hold its estimate."""
        low, high = self._frequency_ends(level)
        return min(low, c), max(high, c)

    def _frequency_ends(self, level: float) -> Interval:
        """The likelihood-ratio set, joined for a posterior with its equal tails."""
        limit = float(ndtri((1 + level) / 2))
        if self.kind == "posterior" and len(self.bounds):
            low, high = self.limits.to_c(np.array(self._posterior.interval(level)))
            return float(low), float(high)
        if self.kind == "posterior":  # equal tails, extended to 1 if that fits the data
            tails = self._posterior.quantile(np.array([1 - level, 1 + level]) / 2)
            low, high = self.limits.to_c(tails)
            before, last = self.limits.to_c(self.nodes[-2:])
            rate = (self.heights[-1] - self.heights[-2]) / max(last - before, 1e-300)
            at_one = self.heights[-1] + rate * (1 - last)
            reaches_one = at_one > self.heights.max() - limit**2 / 2
            return float(low), 1.0 if reaches_one else float(high)
        log_c, distance = self._signed_root(200)
        ends = []
        for sign in (-1, 1):
            at, root = log_c[::sign], sign * distance[::sign]
            k = min(np.flatnonzero(root <= limit)[-1], len(at) - 2)
            rise = max(root[k + 1] - root[k], 1e-12)
            end = at[k] + (limit - root[k]) / rise * (at[k + 1] - at[k])
            ends.append(math.exp(min(max(end, math.log(self.share)), 0)))
        return ends[0], ends[1]

    def _signed_root(self, count: int) -> tuple[Floats, Floats]:
        """sqrt(2 * the fall in log-likelihood), signed: nearly straight in log c."""
        peak = self.nodes[np.argmin(np.abs(self.heights))]
        root = np.sign(self.nodes - peak) * np.sqrt(np.maximum(-2 * self.heights, 0))
        grid = np.linspace(self.nodes[0], self.nodes[-1], count)
        log_c = np.union1d(grid, self.nodes)
        return log_c, PchipInterpolator(self.nodes, root)(log_c)

    def _mixture(self) -> tuple[Floats, Floats]:
        """Means and variances of equally likely normal components."""
        if self.kind != "posterior":
            return self.mean, self.variance
        posterior = self._posterior
        if len(self.bounds):  # without the factor c that the interval for c is given
            heights = self.heights - np.log(self.limits.to_c(self.nodes))
            posterior = Posterior(self.nodes, heights + flat_prior(self.nodes))
        v = posterior.quantile((np.arange(200) + 0.5) / 200)
        v = np.clip(v, self.nodes[0], self.nodes[-1])
        variance = PchipInterpolator(self.nodes, np.nan_to_num(self.variance))(v)
        variance[:, np.isnan(self.variance[0])] = np.nan
        return CubicSpline(self.nodes, self.mean)(v), np.maximum(variance, 0)

    def _below(self, z: Floats) -> Floats:
        return (stdtr(self.freedom, z) if self.freedom.size else ndtr(z)).mean(axis=0)

    def standard_errors(self) -> Floats:
        """The standard errors of the coefficients and then the intercept."""
        mean, variance = self._mixture()
        return np.sqrt(variance.mean(axis=0) + mean.var(axis=0))

    def p_values(self) -> Floats:
        """Two-sided p-values: 1 - the level at which `model_intervals` just reach 0."""
        mean, variance = self._mixture()
        z = mean / np.maximum(np.sqrt(variance), 1e-150)
        return 2 * np.minimum(self._below(z), self._below(-z))

    def model_intervals(self, level: float) -> Floats:
        """Equal-tailed intervals of the coefficients and then the intercept."""
        mean, variance = self._mixture()
        deviation = np.sqrt(variance)
        ends = []
        for tail in ((1 - level) / 2, (1 + level) / 2):
            quantile = stdtrit(self.freedom, tail) if self.freedom.size else ndtri(tail)
            each = mean + quantile * deviation
            low, high = each.min(axis=0), each.max(axis=0)
            for _ in range(30):
                middle = (low + high) / 2
                z = (middle - mean) / np.maximum(deviation, 1e-150)
                below = self._below(z)
                low = np.where(below < tail, middle, low)
                high = np.where(below < tail, high, middle)
            ends.append((low + high) / 2)
        return np.column_stack(ends)


def model_variances(design: Design, covariances: Sequence[Floats]) -> Floats:
    """The caller's coefficients' and intercept's variances; NaN in constant columns."""
    rows = [design.to_model_covariance(m).diagonal().copy() for m in covariances]
    variances = np.maximum(rows, 0)
    variances[:, :-1][:, design.inverse_scale == 0] = np.nan
    return variances


class ScoreTest(NamedTuple):
    """How far the data would move a given log c, and the standard error of that."""

    step: float = 0.0
    error: float = math.inf


NO_TEST = ScoreTest()


class Estimate(NamedTuple):
    """A fitted likelihood with its uncertainty, in the coordinates of its design."""

    solution: Solution
    uncertainty: Uncertainty
    unlabeled_shift: float = 0.0  # see `Totals.match_count`
    score_test: ScoreTest = NO_TEST  # of a given c
    about_c: Uncertainty | None = None  # replaces what `uncertainty` says of c
    excess: Floats | None = None  # from the columns' `Spread`, if that was measured
    local: Local | None = None
    predicted_risk: float | None = None  # if predictions differ from the fit's own
