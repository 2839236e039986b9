"""The way to a first node near the posterior's peak, and the choice of method."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._design.spread import Spread
from pufast._inference.foresight import Foresight
from pufast._inference.grid import FindNode
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace
from pufast._inference.node import Node
from pufast._inference.posterior import Bounds
from pufast._inference.propagation import Propagation, mean_variance
from pufast._inference.relevance import FIRST_ROUNDS, LATER_ROUNDS, Relevance
from pufast._objective import Objective
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Monitor, Result
from pufast._theta import COEF, frequency, with_log_c
from pufast._types import Floats

_LOOSE_LOG_TAU = 16.0  # as good as no prior
_LABELS_PER_FEATURE = 10  # with fewer, the joint mode says little about c
_MAX_OUTLIER_STARTS = 5  # columns; each costs two fits
# Of a row's linear predictor, on average. Below it the two approximations agree.
_LAPLACE_VARIANCE = 0.1


def prior_shares(spread: Spread, design: Design) -> Floats:
    """Each standardised slope's share of the prior variance of the linear predictor.

    It goes as the root of the column's evenness: halfway between trusting a rare word
    or level as much as a full column, and as little as its count suggests.
    """
    shares = np.sqrt(np.where(spread.evenness > 0, spread.evenness, 1.0))
    shares[design.labelling_columns] = 0
    return shares / (shares.sum(where=design.inverse_scale > 0) or 1.0)


class Search(NamedTuple):
    """c is its known value, or None."""

    design: Design
    spread: Spread
    c: float | None
    bounds: Bounds
    max_iter: int
    monitor: Monitor | None
    relevance: Relevance | None

    def first_node(
        self, start: Floats | None
    ) -> tuple[Laplace, FindNode, Node, Result]:
        design = self.design
        used = design.inverse_scale > 0
        if self.relevance is None:
            shares = prior_shares(self.spread, design)
        else:
            shares = self.relevance.shares
        make = partial(Laplace, design, shares, self.max_iter)
        laplace, c = make(), self.c
        labels = design.weight * min(design.share, 1 - design.share)
        if c is None and labels < _LABELS_PER_FEATURE * used.sum():
            c = float(self.bounds.to_c(0.0))
            start = None if start is None else with_log_c(start, math.log(c))
        guess = self._mode(laplace, c, start, min(3 / math.sqrt(design.weight), 0.03))
        foreseen = self._foresee(laplace, guess, free_c=c is None)
        find_node, node = foreseen or self._begin(laplace, guess.theta, TYPICAL_LOG_TAU)
        if not node.cavities and mean_variance(node) > _LAPLACE_VARIANCE:
            # The choice was made before tau was fitted, and perhaps on a sketch.
            find_node, node = self._begin(laplace, node.theta, node.log_tau)
        # The evidence has a second peak in tau if the signal needs huge standardised
        # slopes, as between two nearly equal columns.
        if self.relevance is None and laplace.unpenalised_gain() > used.sum() + 10:
            other = make(_LOOSE_LOG_TAU)
            loose = self._mode(other, self.c, node.theta, 1e-7).theta
            log_tau = math.log(max(math.sqrt((loose[COEF] ** 2).sum()), 1))
            find_second, second = self._begin(other, loose, log_tau)
            gain = second.log_evidence - node.log_evidence
            if gain + second.tau_prior - node.tau_prior > 1:
                return other, find_second, second, guess
        return laplace, find_node, node, guess

    def _mode(
        self, laplace: Laplace, c: float | None, start: Floats | None, tol: float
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
            rough=self.design.sample is not None,
        )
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
        """Choose one approximation for all nodes, so that they can be compared."""
        node = laplace.node_at(self._inside(theta), log_tau)
        narrow = mean_variance(node) < _LAPLACE_VARIANCE
        find_node: FindNode = laplace.node if narrow else Propagation(laplace).node
        if self.relevance is not None:
            first = self.relevance.adapt(find_node, FIRST_ROUNDS)
            later = self.relevance.adapt(find_node, LATER_ROUNDS)
            return later, first(node.theta, log_tau, node)
        return find_node, find_node(node.theta, log_tau, node)

    def _foresee(
        self, laplace: Laplace, mode: Result, free_c: bool
    ) -> tuple[FindNode, Node] | None:
        """The same with fewer passes, if rows are many and Laplace's method will do."""
        if (sample := self.design.sample) is None:
            return None
        sketch = laplace.sketch(mode, TYPICAL_LOG_TAU)
        if not 0 < mean_variance(sketch) < _LAPLACE_VARIANCE:
            return None
        foresight = Foresight(
            laplace, Objective(sample), self.relevance, free_c, self._inside
        )
        return foresight.node, foresight.first_node(sketch)

    def _inside(self, theta: Floats) -> Floats:
        """A mode on a bound is infinitely far away in v; the mass lies just inside."""
        (low, high), labeled = self.bounds, self.design.weight * self.design.share
        margin = (high - low) * min(0.5 / math.sqrt(labeled), 0.25)
        near = min(max(frequency(theta), low + margin * low), high - margin)
        if self.c is None and near == frequency(theta):
            return theta  # to the bit, so that `Laplace` knows its c again
        return with_log_c(theta, math.log(self.c or near))
