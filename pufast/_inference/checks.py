"""Whether a given c, or a penalty, has overruled the data."""

import math
from typing import NamedTuple

from pufast._design.block import FISHER
from pufast._objective import Objective
from pufast._solvers.quadratic import inverse_root
from pufast._solvers.result import Solution
from pufast._theta import COEF, LOG_C, is_on_bound

_STRONG = 0.05  # the ridge's share of the curvature, where it starts to matter


class Pull(NamedTuple):
    """How far the data would move a given log c, and the standard error of that."""

    step: float
    error: float


NO_PULL = Pull(0.0, math.inf)


def measure_pull(objective: Objective, solution: Solution) -> Pull:
    """The score test of a given c, where the penalty and overfitting are too weak to
    be mistaken for the data."""
    design, theta = objective.design, solution.theta
    labels = design.weight * min(design.share, 1 - design.share)
    few_features = design.n_features < 3 * math.sqrt(labels)
    if (
        is_on_bound(theta)
        or not few_features
        or _shrinkage(objective, solution) > _STRONG
    ):
        return NO_PULL
    free = Objective(design, objective.penalty, free_c=True)
    _, gradient, fisher = free.hessian(theta, FISHER)
    if (root := inverse_root(fisher, free.free)) is None:
        return NO_PULL
    error = root[LOG_C, LOG_C] / math.sqrt(design.weight)
    return Pull(-float(gradient @ root @ root[LOG_C]), float(error))


def penalty_decides(objective: Objective, solution: Solution) -> bool:
    """Whether a strong ridge has moved an estimate of c by over a standard error."""
    hessian, theta = solution.hessian, solution.theta
    if hessian is None or not _shrinkage(objective, solution) > _STRONG:
        return False
    root = inverse_root(hessian, objective.free)
    if root is None or is_on_bound(theta):
        return True
    push = (objective.penalty.ridge * theta) @ root[:, LOG_C]
    return bool(abs(push) * math.sqrt(objective.design.weight) > 1)


def _shrinkage(objective: Objective, solution: Solution) -> float:
    """The ridge's share of the curvature along the coefficients."""
    if solution.hessian is None:
        return math.inf
    squares = solution.theta[COEF] ** 2
    curvature = float(squares @ solution.hessian.diagonal()[COEF])
    return float(squares @ objective.penalty.ridge[COEF] / max(curvature, 1e-300))
