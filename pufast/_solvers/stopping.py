"""Check where a solver stopped: at a minimum, short of one, or on the way to infinity.

On nearly collinear columns, a tiny gradient or step can hide a large fall in the risk.
Where the classes separate, the risk flattens out and has no minimum at all.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigh

from pufast._design.block import FISHER, SQUARES
from pufast._objective import Objective
from pufast._solvers.newton_cg import NewtonCG
from pufast._solvers.quadratic import inverse_root, is_positive_definite
from pufast._solvers.result import Minimum, Solution, Status, is_matrix_free
from pufast._theta import COEF, with_log_c
from pufast._types import Floats

# A linear predictor with a standard deviation of about 50 gives this curvature.
_FLAT = 1e-5
_NO_RISE = 0.01  # in the risk of an average row
_MAX_DIRECTIONS = 10  # each costs a pass
_NEGLIGIBLE = 1e-6  # a fall in the risk, whatever the tolerance
_SEARCH_ITERATIONS = 20


def conclude(objective: Objective, result: Minimum) -> Solution:
    """Check a solver's status: only an unpenalised fit can lack a minimum."""
    status, penalty = result.status, objective.penalty
    if penalty.is_zero and has_run_off(objective, result.theta):
        status = Status.RAN_OFF
    elif status == Status.RAN_OFF and not penalty.is_zero:
        status = Status.STALLED
    risk = result.value - penalty.value(result.theta)
    return Solution(result.theta, risk, result.n_iter, status, result.hessian)


def has_run_off(objective: Objective, theta: Floats) -> bool:
    """Whether doubling theta along some flat direction fails to raise the risk."""
    value = None
    for direction in _flat_directions(objective, theta):
        value = objective.value(theta) if value is None else value
        rise = objective.value(theta + direction) - value
        if rise * objective.design.source.n_rows < _NO_RISE:
            return True
    return False


def _flat_directions(objective: Objective, theta: Floats) -> Iterator[Floats]:
    """Parts of theta that mostly move rows whose probability is already 0 or 1.

    Along them, the logistic curvature is negligible beside the rows' movement.
    Directions that move no row, as between duplicated columns, do not count.
    """
    design = objective.design
    logistic = with_log_c(theta, 0.0)
    free = objective.given_c().free > 0
    flat = _FLAT * design.share
    if is_matrix_free(design.n_features):  # try the coefficients' own direction alone
        along = logistic * free
        curvature = (objective.product(logistic, along) * along).sum()
        movement = (objective.product(logistic, along, SQUARES) * along).sum()
        if curvature < flat * movement:
            yield along
        return
    keep = (at := np.flatnonzero(free))[:, None], at
    curvature = objective.hessian(logistic)[2][keep]
    identity = np.eye(len(curvature))
    if is_positive_definite(curvature - flat * len(curvature) * identity):
        return  # no movement exceeds the trace of a correlation matrix
    movement = objective.hessian(logistic, SQUARES)[2][keep] + 1e-10 * identity
    curvature += 1e-7 * flat * identity
    if is_positive_definite(curvature - flat * movement):
        return
    ratios, axes = eigh(curvature, movement)
    axes = axes[:, ratios < flat]
    parts = np.zeros((axes.shape[1], len(theta)))
    parts[:, free] = (axes * (theta[free] @ movement @ axes)).T
    sizes = np.abs(theta[free] @ movement @ axes)
    yield parts.sum(axis=0)
    yield from parts[sizes > 1e-2 * sizes.max(initial=0)][:_MAX_DIRECTIONS]


def stops_short(objective: Objective, theta: Floats, tol: float) -> bool:
    """Whether second-order steps from theta would gain more than `tol`."""
    allowed = max(tol, _NEGLIGIBLE)
    if is_matrix_free(objective.design.n_features):
        return _search_gains(objective, theta, allowed)
    _, gradient, fisher = objective.hessian(theta, FISHER)
    root = inverse_root(fisher, objective.free)
    return root is not None and not ((gradient @ root) ** 2).sum() / 2 <= allowed


def _search_gains(objective: Objective, theta: Floats, allowed: float) -> bool:
    """Try Newton-CG, unless the ridge alone curves enough to rule out a gain."""
    value, gradient = objective.gradient(theta)
    free = objective.free[COEF] > 0
    slope, ridge = gradient[COEF][free], objective.penalty.ridge[COEF][free]
    with np.errstate(over="ignore"):
        if ridge.all() and (slope**2 / ridge).sum() / 2 <= allowed:
            return False
    solver = NewtonCG(objective, math.sqrt(allowed) / 100, _SEARCH_ITERATIONS)
    found = solver.solve(theta)
    return found.status == Status.STALLED or not value - found.value <= allowed
