"""The evidence at one value of c, by expectation propagation (Minka, 2001).

With few labels a feature, the posterior is far from normal, and Laplace's approximation
favours too large a c. A row's *cavity* is the distribution that its linear predictor
would have without its own label. Its *site* is its loss, adjusted for that uncertainty
as `_kernels/cavity.pxi` derives. `Laplace` then runs as before, but on the sites in
place of the losses, and the mode that it finds is the posterior mean.

The sites depend on the cavities' variances, and those on tau and on the sites. Each
row's variance costs as much as a Hessian, so they are found at most once for each node.
In between, only their common scale moves, together with tau.
"""

import math
from functools import cached_property

from pufast._design.design import Design
from pufast._inference.laplace import LAST_GAIN, Laplace, predictor_variance, tau_prior
from pufast._inference.node import Node
from pufast._theta import LOG_C
from pufast._types import Floats

_MAX_ROUNDS, _MAX_STEPS = 10, 12  # one or two rounds of about three steps are usual
_SCALE_TOL = 0.05  # in the log of the variances
_ROUND_TOL = 0.15  # a larger error in that log, found afterwards, costs another round
_LONGEST_STEP = 0.7  # in log tau
# At this variance the sigmoid is nearly a step, which has no scale. If the classes
# separate, only a limit then stops tau.
_STEP_VARIANCE, _MAX_LOG_TAU = 4.0, math.log(10)
# Below this variance, sites are so near the losses that one shape serves every c.
_SLIGHT_VARIANCE = 0.3
_TINY = 1e-6  # a total curvature that says nothing


class Cavities:
    """Each row's cavity under a posterior. The pass for them waits until needed."""

    def __init__(self, design: Design, node: Node) -> None:
        self._design, self._node = design, node

    @cached_property
    def blocks(self) -> list[Floats]:
        """Each block's cavities, as `Design.cavities` gives them."""
        return self._design.cavities(self._node.theta, self._node.covariance)

    @cached_property
    def shape(self) -> list[Floats]:
        """The variances of each block, over their mean."""
        return [block[1] / mean_variance(self._node) for block in self.blocks]


class Propagation:
    def __init__(self, laplace: Laplace) -> None:
        self._laplace, self._rows = laplace, laplace.design.source

    def node(self, start: Floats, log_tau: float, near: Node) -> Node:
        """Fit the coefficients and the prior, with c held where `start` has it.

        A slope whose prior widens can saturate its rows, and then seem idle again. So
        the prior goes a smaller `part` of the way after each round that does worse. An
        unsettled round overstates the evidence, which comes from the most settled one.
        """
        if not (earlier := near.cavities):
            near = self._first(start, log_tau, near)
            start, log_tau = near.theta, near.log_tau
        laplace, shares = self._laplace, self._laplace.relevance.shares
        shares[:], part, last, best = near.shares, 1.0, math.inf, (math.inf, math.nan)
        for _ in range(_MAX_ROUNDS):
            theta, log_tau, assumed, gain = self._settle(start, log_tau, near)
            new = laplace.node_at(theta, log_tau, adapt=True)
            miss = math.log(mean_variance(new) / assumed)
            left = laplace.unsettled + laplace.tau_gain / max(new.determination, _TINY)
            error = max(abs(miss) / _ROUND_TOL, left / LAST_GAIN)
            best = min(best, (error, new.log_evidence + gain))
            part, last = part / 2 if left > max(last, LAST_GAIN) else part, left
            if part < 1 <= error:
                shares[:] = near.shares ** (1 - part) * new.shares**part
                new = laplace.node_at(theta, log_tau + part * (new.log_tau - log_tau))
            near, start, log_tau = self._with_cavities(new), new.theta, new.log_tau
            if error < 1:
                break
        if earlier and laplace.costly and mean_variance(near) < _SLIGHT_VARIANCE:
            near.cavities.shape = earlier.shape
        return near._replace(log_evidence=best[1])

    def _first(self, start: Floats, log_tau: float, node: Node) -> Node:
        """Laplace's node, with cavities. Those first cavities are rough, and would
        mislead a prior that adapts, so such a prior is held for one round."""
        node = self._with_cavities(node)
        if not self._laplace.relevance.adapts:
            return node
        theta, log_tau, *_ = self._settle(start, log_tau, node)
        return self._with_cavities(self._laplace.node_at(theta, log_tau))

    def _with_cavities(self, node: Node) -> Node:
        cavities = Cavities(self._laplace.design, node._replace(cavities=None))
        return node._replace(cavities=cavities)

    def _settle(
        self, theta: Floats, log_tau: float, near: Node
    ) -> tuple[Floats, float, float, float]:
        """Solve MacKay's equation for tau, together with that of the mean variance.

        tau is right when the `signal`, the squared slopes in units of their prior, is
        the effective number of coefficients. The cavities' variances are right when
        they are, on average, what that tau and the sites imply.

        Returns theta, log tau, the mean variance that the sites assumed, and the
        evidence still to be gained, up to the tolerance.
        """
        laplace, base = self._laplace, mean_variance(near)
        assert near.cavities is not None
        # A first guess: the variance goes as tau^(2 (1 - d)) / curvature^d, where d is
        # the `determination`, and the curvature goes about as c does.
        log_scale = 2 * (1 - near.determination) * (log_tau - near.log_tau)
        log_scale -= near.determination * (theta[LOG_C] - near.theta[LOG_C])
        part, last_step = 1.0, 0.0
        for steps_left in reversed(range(_MAX_STEPS)):
            assumed = base * math.exp(log_scale)
            variances = [assumed * block for block in near.cavities.shape]
            laplace.use(self._rows.with_cavities(variances))
            theta, curvature, signal = laplace.rough_mode(theta, log_tau)
            freedom, determination = _extrapolate(near, log_tau, curvature)
            spent = freedom * (1 + near.doubt / max(near.freedom, _TINY))
            slope = signal - spent + tau_prior(log_tau)[1]
            variance = predictor_variance(freedom, curvature, log_tau)
            miss = math.log(variance / base) - log_scale
            # tau may grow until both it and the variance have reached their limits.
            most = max(_MAX_LOG_TAU - log_tau, math.log(_STEP_VARIANCE / variance) / 2)
            step, scale_step = _newton_step(
                slope, miss, signal + spent + 1, determination, variance, most
            )
            gain = max(slope * step / 2, 0)
            if not steps_left or (abs(miss) < _SCALE_TOL and gain < laplace.tolerance):
                break
            if scale_step * last_step < 0:  # overshot, as where classes nearly separate
                part *= last_step / (last_step - scale_step)
            log_tau, log_scale = log_tau + part * step, log_scale + part * scale_step
            last_step = scale_step
        return theta, log_tau, assumed, min(gain, laplace.tolerance)


def mean_variance(node: Node) -> float:
    return predictor_variance(node.freedom, node.curvature, node.log_tau)


def _extrapolate(near: Node, log_tau: float, curvature: float) -> tuple[float, float]:
    """`freedom` and `determination`, as if the Fisher matrix kept its shape and had
    one repeated eigenvalue."""
    growth = math.exp(2 * (log_tau - near.log_tau))
    growth *= (curvature + _TINY) / (near.curvature + _TINY)
    growth /= 1 + near.determination * (growth - 1)
    return near.freedom * growth, near.determination * growth


def _newton_step(
    slope: float,
    miss: float,
    size: float,
    determination: float,
    variance: float,
    most: float,
) -> tuple[float, float]:
    """The steps in log tau and in the log of the variance, on `_extrapolate`'s model.

    A larger tau raises the variance, which flattens the loss, which calls for a larger
    tau again. So the step is longer than MacKay's, slope / size. `flattening` is only a
    rough guess at that feedback, which sets the speed but not the solution.
    """
    flattening = determination * variance / (5 + 2 * variance)
    spread, damping = 2 * (1 - determination), 1 - 2 * flattening
    stiffness = max(determination - flattening * spread / damping, 0.3 * determination)
    step = (slope / size + flattening * miss / damping) / (stiffness + 1 / size)
    step = max(min(step, most, _LONGEST_STEP), -_LONGEST_STEP)
    return step, min(max((miss + spread * step) / damping, -2.0), 2.0)
