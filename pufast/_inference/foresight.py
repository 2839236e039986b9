"""On many rows, move c, tau and the prior's shares on the likelihood's quadratic model,
which costs no pass."""

from collections.abc import Callable
from typing import NamedTuple

from pufast._inference.anchors import growth
from pufast._inference.laplace import Laplace
from pufast._inference.node import Node
from pufast._inference.relevance import FIRST_ROUNDS, LATER_ROUNDS, Relevance
from pufast._objective import Objective
from pufast._theta import LOG_C
from pufast._types import Floats

# The evidence is nearly a parabola if log c has a smaller error than this, and lies so
# many errors below 0.
_NARROW, _ROOM = 0.1, 4.0
_NEAR_PEAK = 0.6  # in standard errors; three nodes will then do
_PROBE = 0.01  # in log c, for a difference quotient


class Foresight(NamedTuple):
    """`sample` is the likelihood of the design's, and `inside` keeps c in bounds."""

    laplace: Laplace
    sample: Objective
    relevance: Relevance | None
    free_c: bool
    inside: Callable[[Floats], Floats]

    def first_node(self, sketch: Node) -> Node:
        """One near the evidence's peak, from one on a sketch at the joint mode.

        With many features the two are several standard errors apart, because tau moves
        and the posterior's volume changes with c. A first node at the peak leaves the
        others within reach of its matrix.
        """
        node = self._climb(sketch)
        node = self._climb(self.laplace.node_at(node.theta, node.log_tau))
        return self.node(node.theta, node.log_tau, node)

    def node(self, theta: Floats, log_tau: float, near: Node) -> Node:
        """`Laplace.node`, with the `Relevance`'s rounds."""
        if self.relevance is None:
            return self.laplace.node(theta, log_tau)
        near = self.relevance.adapt(self.laplace.node, 1)(theta, log_tau, near)
        near = self._guess(near)
        confirm = self.relevance.adapt(self.laplace.node, LATER_ROUNDS)
        return confirm(near.theta, near.log_tau, near)

    def _guess(self, node: Node) -> Node:
        if self.relevance is None:
            return self.laplace.guess(node.theta, node.log_tau)
        guess = self.relevance.adapt(self.laplace.guess, FIRST_ROUNDS)
        return guess(node.theta, node.log_tau, node)

    def _climb(self, node: Node) -> Node:
        node = self._guess(node)
        theta = node.theta + self._step_to_peak(node) * node.tangent
        return node._replace(theta=self.inside(theta))

    def _step_to_peak(self, node: Node) -> float:
        """In log c; 0 if the node is near enough, or the evidence is no parabola."""
        widest = min(_NARROW, -node.theta[LOG_C] / _ROOM)
        if not (self.free_c and node.information * widest**2 > 1):
            return 0.0
        below = node.theta - _PROBE * node.tangent
        shrinkage = node.freedom / 2 * growth(self.sample, below, node.theta) / _PROBE
        step = (node.slope - shrinkage) / node.information
        if step**2 * node.information < _NEAR_PEAK**2:
            return 0.0
        return min(max(step, -2 * _NARROW), 2 * _NARROW)
