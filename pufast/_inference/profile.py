"""Inference for a numeric C: the profile likelihood of c, and the joint Hessian.

It also tests whether a given c, or the penalty, has overruled the data.
"""

import math
from dataclasses import replace

import numpy as np

from pufast._design.block import FISHER, SQUARES
from pufast._design.design import CHEAP_WORK, Design
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.node import Local
from pufast._inference.uncertainty import (
    NO_TEST,
    Estimate,
    ScoreTest,
    Uncertainty,
    model_variances,
)
from pufast._objective import Objective
from pufast._penalties import Penalty
from pufast._solvers.minimize import find_minimum
from pufast._solvers.newton import Newton
from pufast._solvers.quadratic import inverse_root, is_positive_definite
from pufast._solvers.result import Limits, Solution, Status
from pufast._solvers.stopping import conclude
from pufast._theta import COEF, LINEAR, LOG_C, is_on_bound, make_theta
from pufast._types import Flags, Floats

_PARABOLIC_ERROR = 0.02  # below this error of log c, the profile is a parabola
_TRACED_ERRORS = 3.3  # in standard errors; the profile is extrapolated beyond
_SINGULAR = 1e-13  # an eigenvalue of the correlation matrix that is only rounding
_MAX_NODES = 16  # on each side
_STRONG = 0.05  # the ridge's share of the curvature, where it starts to matter


def fit_penalised(
    design: Design,
    penalty: Penalty,
    c: float | None,
    limits: Limits,
    start: Floats | None,
) -> Estimate:
    """Minimise the penalised risk, over c too if it is None."""
    objective = Objective(design, penalty, free_c=c is None)
    minimum = find_minimum(objective, c, limits, start, thorough=True)
    solution = conclude(objective, minimum)
    found = _describe_minimum(objective, solution)
    if c is not None:
        return found._replace(score_test=_score_test(objective, solution))
    if found.local and _is_strong(penalty, solution) and _ridge_moves_c(found.local):
        # The profile's interval would be as narrow, and as wrong, as the penalty.
        posterior = fit_by_evidence(design, None, limits._replace(monitor=None))
        return found._replace(about_c=posterior.uncertainty)
    return found


def _describe_minimum(objective: Objective, solution: Solution) -> Estimate:
    """What intervals need, gathered while the data are at hand."""
    design, theta, hessian = objective.design, solution.theta, solution.hessian
    if hessian is None or solution.status != Status.CONVERGED:
        reason = "the solver left no Hessian at a minimum"
        return Estimate(solution, Uncertainty.undefined(reason))
    root = inverse_root(hessian, objective.free)
    if root is None and theta[LOG_C] == 0:  # on the bound, c need not be at a minimum
        root = inverse_root(hessian, objective.given_c().free)
    if root is None:
        reason = "the risk is flat in some direction. Set a finite C, or drop features"
        return Estimate(solution, Uncertainty.undefined(reason))
    root /= math.sqrt(design.weight)
    # The root is upper triangular, so only its last column holds the error in c.
    given, error = root[LINEAR, LINEAR], float(root[LOG_C, LOG_C])
    tangent = root[:, LOG_C] / error if error else make_theta(len(theta) - 2, log_c=1)
    ridge, information = objective.penalty.ridge, error and error**-2
    local = Local(design, theta, ridge, given @ given.T, tangent, information)
    uncertainty = Uncertainty.of_fit(design, theta, local.covariance)
    (variance,) = model_variances(design, [root[LINEAR] @ root[LINEAR].T])
    if objective.penalty.is_zero:
        variance[_aliased(objective)] = np.nan
    uncertainty = replace(uncertainty, variance=variance[None])
    if not objective.free_c:
        return Estimate(solution, uncertainty, local=local)

    room = min(-theta[LOG_C], theta[LOG_C] - math.log(design.share))
    if 0 < error < _PARABOLIC_ERROR and 2 * _TRACED_ERRORS * error < room:
        distances = np.array([-_TRACED_ERRORS, 0, _TRACED_ERRORS])
        log_c, heights = theta[LOG_C] + error * distances, -(distances**2) / 2
    else:
        log_c, heights = _trace(objective, solution, tangent, error or 0.02)
    uncertainty = replace(uncertainty, kind="profile", nodes=log_c, heights=heights)
    return Estimate(solution, uncertainty, local=local)


def _aliased(objective: Objective) -> Flags:
    """Which coefficients, and whether the intercept, change along a direction that
    moves no row, as with a full set of dummies."""
    design = objective.design
    squares = objective.hessian(make_theta(design.n_features), SQUARES)[2][COEF, COEF]
    squares = squares + np.diag(design.inverse_scale == 0)
    if is_positive_definite(squares - _SINGULAR * np.eye(len(squares))):
        return np.zeros(design.n_features + 1, dtype=bool)
    sizes, axes = np.linalg.eigh(squares)
    axes, offsets = axes[:, sizes < _SINGULAR], design.center * design.inverse_scale
    moves = np.abs(np.vstack([axes, offsets @ axes]))
    return moves.max(axis=1, initial=0) > _SINGULAR**0.5


def _trace(
    objective: Objective, solution: Solution, tangent: Floats, error: float
) -> tuple[Floats, Floats]:
    """Refit on both sides of the minimum, until the likelihood has fallen enough."""
    design = objective.design
    costly = design.work > CHEAP_WORK
    lowest = solution.risk + objective.penalty.value(solution.theta)
    tol = math.sqrt((0.2 if costly else 0.02) / design.weight)
    solver = Newton(objective.given_c(), tol, 20)
    heights = {float(solution.theta[LOG_C]): 0.0}
    for bound in (math.log(design.share), 0.0):
        theta, direction, distance = solution.theta, tangent, 0.0
        narrow = error < 0.05 and _TRACED_ERRORS * 2 * error < abs(bound - theta[LOG_C])
        stride = _TRACED_ERRORS * 1.1 * error if narrow else min(error, 0.25)
        for _ in range(_MAX_NODES):
            room = bound - theta[LOG_C]
            if distance >= _TRACED_ERRORS or room == 0 or (room > 0) != (bound == 0):
                break
            start = theta + math.copysign(min(stride, abs(room)), room) * direction
            if stride >= abs(room):
                start[LOG_C] = bound
            if costly and solution.hessian is not None:
                solver.guess_hessian(solution.hessian)
            found = solver.solve(start)
            height = design.weight * (lowest - found.value)
            heights[float(start[LOG_C])] = height
            direction = (found.theta - theta) / (start[LOG_C] - theta[LOG_C])
            theta, earlier = found.theta, distance
            distance = math.sqrt(max(-2 * height, 0))
            stride = min(stride / max(distance - earlier, 0.5), 0.7)
    log_c = sorted(heights)
    return np.array(log_c), np.array([heights[at] for at in log_c])


def _score_test(objective: Objective, solution: Solution) -> ScoreTest:
    """The score test of a given c, where the penalty and overfitting are too weak to
    be mistaken for the data."""
    design, theta = objective.design, solution.theta
    labels = design.weight * min(design.share, 1 - design.share)
    few_features = design.n_varying < 3 * math.sqrt(labels)
    is_strong = _is_strong(objective.penalty, solution)
    if is_on_bound(theta) or not few_features or is_strong:
        return NO_TEST
    free = Objective(design, objective.penalty, free_c=True)
    _, gradient, fisher = free.hessian(theta, FISHER)
    if (root := inverse_root(fisher, free.free)) is None:
        return NO_TEST
    error = root[LOG_C, LOG_C] / math.sqrt(design.weight)
    return ScoreTest(-float(gradient @ root @ root[LOG_C]), float(error))


def _ridge_moves_c(local: Local) -> bool:
    """Whether the ridge may have moved an estimate of c by over a standard error."""
    push = local.design.weight * (local.ridge * local.theta) @ local.tangent
    return is_on_bound(local.theta) or bool(push**2 > local.information)


def _is_strong(penalty: Penalty, solution: Solution) -> bool:
    """Whether the ridge may hold much of the curvature along the coefficients."""
    if solution.hessian is None:
        return True
    squares = solution.theta[COEF] ** 2
    curvature = float(squares @ solution.hessian.diagonal()[COEF])
    return bool(squares @ penalty.ridge[COEF] > _STRONG * max(curvature, 1e-300))
