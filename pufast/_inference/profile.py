"""The uncertainty of a minimum: the profile likelihood of c, and the joint Hessian."""

import math

import numpy as np

from pufast._inference.uncertainty import Uncertainty
from pufast._objective import Objective
from pufast._solvers.newton import CHEAP_WORK, Newton
from pufast._solvers.quadratic import inverse_root
from pufast._solvers.result import Solution, Status
from pufast._theta import COEF, INTERCEPT, LOG_C
from pufast._types import Floats

_QUADRATIC = 0.02  # a standard error of log c below which the profile is a parabola
_REACH = 3.3  # in standard errors; the profile is extrapolated beyond
_MAX_NODES = 16  # on each side


def describe_minimum(objective: Objective, solution: Solution) -> Uncertainty:
    """What intervals need, gathered while the data are at hand."""
    design, theta, hessian = objective.design, solution.theta, solution.hessian
    if hessian is None or solution.status != Status.CONVERGED:
        return Uncertainty.undefined("the solver left no Hessian at a minimum")
    root = inverse_root(hessian, objective.free)
    if root is None and theta[LOG_C] == 0:  # on the bound, c need not be at a minimum
        root = inverse_root(hessian, objective.given_c().free)
    if root is None:
        return Uncertainty.undefined(
            "the risk is flat in some direction. Set a finite C, or drop features"
        )
    root /= math.sqrt(design.weight)
    slopes = root[COEF] * design.inverse_scale[:, None]
    intercept = root[INTERCEPT] - (slopes * design.center[:, None]).sum(axis=0)
    variance = np.append((slopes**2).sum(axis=1), (intercept**2).sum())
    if not objective.free_c:
        return Uncertainty.normal(design, theta, variance)

    error = float(root[LOG_C, LOG_C])
    room = min(-theta[LOG_C], theta[LOG_C] - math.log(design.share))
    if 0 < error < _QUADRATIC and 2 * _REACH * error < room:
        roots = np.array([-_REACH, 0, _REACH])
        log_c, heights = theta[LOG_C] + error * roots, -(roots**2) / 2
    else:
        tangent = root[:, LOG_C] / error if error else np.eye(len(theta))[LOG_C]
        log_c, heights = _trace(objective, solution, tangent, error or 0.02)
    return Uncertainty.normal(design, theta, variance, log_c, heights)


def _trace(
    objective: Objective, solution: Solution, tangent: Floats, error: float
) -> tuple[Floats, Floats]:
    """Refit on both sides of the minimum, until the likelihood has fallen enough."""
    design = objective.design
    costly = design.work > CHEAP_WORK
    lowest = solution.risk + objective.penalty.value(solution.theta)
    solver = Newton(
        objective.given_c(), math.sqrt((0.2 if costly else 0.02) / design.weight), 20
    )
    heights = {float(solution.theta[LOG_C]): 0.0}
    for bound in (math.log(design.share), 0.0):
        theta, direction, distance = solution.theta, tangent, 0.0
        narrow = error < 0.05 and _REACH * 2 * error < abs(bound - theta[LOG_C])
        stride = _REACH * 1.1 * error if narrow else min(error, 0.25)
        for _ in range(_MAX_NODES):
            room = bound - theta[LOG_C]
            if distance >= _REACH or room == 0 or (room > 0) != (bound == 0):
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
