"""Let the evidence share out the prior's variance among groups of columns.

A column's share is its base share times a factor for each group that holds it. The
factors' logarithms have normal priors, and are set where their posterior peaks, anew at
each value of c. The evidence of that c allows for their uncertainty.
"""

import math
from typing import NamedTuple

import numpy as np

from pufast._inference.laplace import tau_prior
from pufast._inference.node import FindNode, Node
from pufast._types import Floats

FIRST_ROUNDS, LATER_ROUNDS = 8, 3  # at most; one is usual after the first node
_ENOUGH = 0.3  # a smaller gain in log evidence is not worth another round
_MOST_GAIN = 1.0  # that is credited without being seen
_LONGEST_STEP = 1.5  # in the log of any column's variance


class _Step(NamedTuple):
    factors: Floats
    log_tau: float
    gain: float
    log_prior: float  # of the factors as they stand, with the volume of their posterior
    start: Floats  # the factors and log tau
    slope: Floats  # there


class Relevance:
    """`groups` is (columns, factors): a factor's prior standard deviation where it
    applies, and elsewhere 0. A column whose `base` is 0 has no share.

    `shares` changes in place, so that a `Laplace` that holds it follows.
    """

    def __init__(self, base: Floats, groups: Floats, factors: Floats) -> None:
        self._used = np.flatnonzero(base)
        self._base, self._groups = np.log(base[self._used]), groups[self._used]
        self.shares = np.zeros(len(base))
        self._set(factors)

    def adapt(self, find_node: FindNode, rounds: int) -> FindNode:
        """Wrap `find_node`, so that the factors move for up to so many rounds."""

        def adapted(theta: Floats, log_tau: float, near: Node) -> Node:
            self._set(near.factors if len(near.factors) else self.factors)
            last = None
            for rounds_left in reversed(range(rounds)):
                near = find_node(theta, log_tau, near)._replace(factors=self.factors)
                last = step = self._step(near, last)
                if step.gain < _ENOUGH or not rounds_left:
                    break
                self._set(self.factors + step.factors)
                theta, log_tau = near.theta, near.log_tau + step.log_tau
            extra = step.log_prior + min(step.gain, _MOST_GAIN)
            return near._replace(log_evidence=near.log_evidence + extra)

        return adapted

    def restore(self, node: Node) -> None:
        """Go back to the shares of an earlier node."""
        self._set(node.factors)

    def _set(self, factors: Floats) -> None:
        variances = np.exp(self._base + self._groups @ factors)
        self.factors, self.shares[self._used] = factors, variances / variances.sum()

    def _step(self, node: Node, last: _Step | None) -> _Step:
        """Newton's, in the factors and log tau, on the node's normal likelihood."""
        used, shares = self._used, self.shares[self._used]
        prior = np.sqrt(shares) * math.exp(node.log_tau)
        size = node.theta[used] / prior
        determined = np.eye(len(used))
        determined -= node.covariance[np.ix_(used, used)] / np.outer(prior, prior)
        # d log variance / d (factors, log tau), and the log evidence's slope in those.
        effect = self._groups - shares @ self._groups
        effect = np.column_stack([effect, np.full(len(used), 2.0)])
        surplus = (size**2 - determined.diagonal()) / 2
        slope = surplus @ effect + np.append(-self.factors, tau_prior(node.log_tau)[1])

        # The expected curvature alone overshoots where the signal is far stronger
        # than the prior allows, so the step also heeds the one that was observed.
        unit, weighted = np.eye(len(slope)), effect * size[:, None]
        expected = effect.T @ (determined**2 / 2) @ effect + unit
        observed = weighted.T @ determined @ weighted / 2 + unit
        observed += np.diag(np.maximum(surplus @ effect**2, 0))
        curvature = (expected + observed) / 2
        start = np.append(self.factors, node.log_tau)
        if last is not None and slope @ (moved := start - last.start) < 0:
            curvature = _stiffened(curvature, moved, last.slope - slope)
        step = np.linalg.solve(curvature, slope)
        gain = float(slope @ step) / 2
        step /= max(np.abs(effect @ step).max(initial=0) / _LONGEST_STEP, 1)
        volume = np.linalg.slogdet(expected[:-1, :-1])[1]
        log_prior = -float(self.factors @ self.factors + volume) / 2
        return _Step(step[:-1], float(step[-1]), gain, log_prior, start, slope)


def _stiffened(curvature: Floats, step: Floats, fall: Floats) -> Floats:
    """The BFGS update, after a step that went past the peak. Without it, the steps
    can swing between two points for ever."""
    expected = curvature @ step
    if not fall @ step > expected @ step > 0:
        return curvature
    seen = np.outer(fall, fall) / (fall @ step)
    return curvature + seen - np.outer(expected, expected) / (expected @ step)
