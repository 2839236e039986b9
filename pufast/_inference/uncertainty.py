"""What a fit keeps in order to give intervals at any level, without its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import ndtr, ndtri

from pufast._design.design import Design
from pufast._inference.laplace import Node
from pufast._inference.posterior import Posterior, flat_density, to_c
from pufast._theta import LINEAR
from pufast._types import Floats, Interval

_nothing = partial(np.empty, 0)


@dataclass(frozen=True)
class Uncertainty:
    """Nodes along c, and normal distributions of (coefficients, intercept).

    kind        nodes    heights                    rows of mean and variance
    posterior   v        log evidence               one a node, given its c
    profile     log c    log profile likelihood     one, with c unknown
    given       -        -                          one, given c
    undefined   -        -                          - (see `reason`)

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

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls("undefined", reason=reason)

    @classmethod
    def normal(
        cls, design: Design, theta: Floats, variance: Floats, *profile: Floats
    ) -> Self:
        """Given c, unless there is a profile: values of log c, and their heights."""
        kind, mean = (
            "profile" if profile else "given",
            np.append(*design.to_model(theta)),
        )
        nodes, heights = profile or (_nothing(), _nothing())
        share, weight = design.share, design.weight
        return cls(kind, share, weight, nodes, heights, mean[None], variance[None])

    @classmethod
    def of_posterior(
        cls, design: Design, nodes: Sequence[Node], v: Floats, heights: Floats
    ) -> Self:
        mean = np.array([node.stretch * node.theta[LINEAR] for node in nodes])
        mean[:, :-1] *= design.inverse_scale
        mean[:, -1] -= (mean[:, :-1] * design.center).sum(axis=1)
        variance = np.array([node.stretch**2 * node.variance for node in nodes])
        return cls("posterior", design.share, design.weight, v, heights, mean, variance)

    def _posterior(self) -> Posterior:
        return Posterior(self.nodes, flat_density(self.nodes, self.heights))

    def span(self) -> float:
        """The highest c among the nodes, over the lowest."""
        ends = self.nodes[[0, -1]]
        low, high = to_c(ends, self.share) if self.kind == "posterior" else np.exp(ends)
        return float(high / low)

    def evidence(self) -> tuple[Floats, Floats]:
        """Values of c, and there the posterior density or the relative likelihood."""
        if self.kind == "posterior":
            posterior = self._posterior()
            c = to_c(posterior.v, self.share)
            inside = (c > self.share) & (c < 1)
            c, density = c[inside], posterior.density[inside]
            return c, density * (1 - self.share) / ((c - self.share) * (1 - c))
        log_c, distance = self._signed_root(400)
        return np.exp(log_c), np.exp(-(distance**2) / 2)

    def frequency_interval(self, c: float, level: float) -> Interval:
        """The interval for c, widened if need be to hold its estimate."""
        low, high = self._frequency_ends(level)
        return min(low, c), max(high, c)

    def _frequency_ends(self, level: float) -> Interval:
        """Equal posterior tails, or the likelihood-ratio set."""
        tails = np.array([1 - level, 1 + level]) / 2
        limit = float(ndtri(tails[1]))
        if self.kind == "posterior":
            v = self._posterior().quantile(tails)
            low, high = to_c(v, self.share)
            # Equal tails never reach c = 1, even when no c fits the data better.
            before, last = to_c(self.nodes[-2:], self.share)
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
        log_c = np.union1d(
            np.linspace(self.nodes[0], self.nodes[-1], count), self.nodes
        )
        return log_c, PchipInterpolator(self.nodes, root)(log_c)

    def _mixture(self) -> tuple[Floats, Floats]:
        """Means and variances of equally likely normal components."""
        if self.kind != "posterior":
            return self.mean, self.variance
        v = self._posterior().quantile((np.arange(200) + 0.5) / 200)
        v = np.clip(v, self.nodes[0], self.nodes[-1])
        variance = PchipInterpolator(self.nodes, self.variance)(v)
        return CubicSpline(self.nodes, self.mean)(v), np.maximum(variance, 0)

    def standard_errors(self) -> Floats:
        """Of the coefficients and then the intercept."""
        mean, variance = self._mixture()
        return np.sqrt(variance.mean(axis=0) + mean.var(axis=0))

    def model_intervals(self, level: float) -> Floats:
        """Equal-tailed intervals of the coefficients and then the intercept."""
        mean, variance = self._mixture()
        deviation = np.sqrt(variance)
        ends = []
        for tail in ((1 - level) / 2, (1 + level) / 2):
            each = mean + ndtri(tail) * deviation
            low, high = each.min(axis=0), each.max(axis=0)
            for _ in range(30):
                middle = (low + high) / 2
                below = ndtr((middle - mean) / np.maximum(deviation, 1e-150)).mean(
                    axis=0
                )
                low = np.where(below < tail, middle, low)
                high = np.where(below < tail, high, middle)
            ends.append((low + high) / 2)
        return np.column_stack(ends)
