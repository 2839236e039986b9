"""The evidence at one value of c, by expectation propagation (Minka, 2001).

With few labels a feature, the posterior is far from normal, and Laplace's approximation
favours too large a c. Here its formulas are kept, but each row's loss is replaced by
its site (see `_kernels/cavity.pxi`). The mode then becomes the posterior mean.

The sites depend on the cavities' variances, and those on tau and on the sites. Each
row's variance costs as much as a Hessian, so they are found once for each node. In
between, only their common scale moves, together with tau.
"""

import math

from pufast._design.cavities import find_cavities
from pufast._inference.laplace import Laplace, tau_prior
from pufast._inference.node import Node
from pufast._types import Floats

_MAX_ROUNDS, _MAX_STEPS = 8, 25  # one round of about three steps is usual
_SCALE_TOL = 0.03  # in the log of the variances
_ROUND_TOL = 0.15  # a larger error in that, found afterwards, calls for another round
_LONGEST_STEP = 0.7  # in log tau


class Propagation:
    def __init__(self, laplace: Laplace) -> None:
        self._laplace, self._rows = laplace, laplace.design.source
        self._tol = math.sqrt(laplace.tolerance / laplace.design.weight)

    def node(self, start: Floats, log_tau: float, near: Node) -> Node:
        """Everything about the start's c, searching from its theta and from tau."""
        near = near if near.cavities else self._with_cavities(near)
        for _ in range(_MAX_ROUNDS):
            theta, log_tau, variance, gain = self._settle(start, log_tau, near)
            node = self._laplace.node_at(theta, log_tau)
            near = self._with_cavities(node)
            start = node.theta
            if abs(math.log(node.variance / variance)) < _ROUND_TOL:
                break
        return near._replace(log_evidence=near.log_evidence + gain)

    def _with_cavities(self, node: Node) -> Node:
        design = self._laplace.design
        return node._replace(
            cavities=find_cavities(design, node.theta, node.covariance)
        )

    def _settle(
        self, theta: Floats, log_tau: float, near: Node
    ) -> tuple[Floats, float, float, float]:
        """Newton's method on MacKay's equation for tau, and that of the mean variance.

        Returns theta, log tau, that variance, and the evidence still to be gained.
        """
        laplace, gamma = self._laplace, near.determination
        log_scale = 2 * (1 - gamma) * (log_tau - near.log_tau)
        for steps_left in reversed(range(_MAX_STEPS)):
            scale = math.exp(log_scale)
            variances = [scale * variance for _, variance, _ in near.cavities]
            laplace.design.use(self._rows.with_cavities(variances))
            theta = laplace.mode(theta, log_tau, self._tol).theta
            curvature = max(laplace.curvature(theta), 1e-300)

            # As if the Fisher matrix kept its shape, and had one repeated eigenvalue.
            growth = (
                math.exp(2 * (log_tau - near.log_tau))
                * curvature
                / max(near.curvature, 1e-300)
            )
            growth /= 1 + near.determination * (growth - 1)
            freedom, gamma = near.freedom * growth, near.determination * growth
            variance = scale * near.variance
            signal, pull = laplace.signal(theta), tau_prior(log_tau)[1]
            slope, size = signal - freedom + pull, signal + freedom + 1
            miss = math.log((freedom + 1) / curvature / variance)

            # The Jacobian of that model, in which variance flattens the loss.
            flattening = gamma * variance / (5 + 2 * variance)
            damping = 1 - 2 * flattening
            stiffness = gamma + 1 / size - flattening * 2 * (1 - gamma) / damping
            step = (slope / size + flattening * miss / damping) / max(
                stiffness, 0.3 * gamma + 1 / size
            )
            gain = max(slope * step / 2, 0)
            if not steps_left or (gain < laplace.tolerance and abs(miss) < _SCALE_TOL):
                break
            step = min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
            log_tau += step
            log_scale += (miss + 2 * (1 - gamma) * step) / damping
        return theta, log_tau, variance, min(gain, laplace.tolerance)
