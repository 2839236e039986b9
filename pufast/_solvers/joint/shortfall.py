"""Tell a minimum from a point where a solver merely slowed down.

On nearly collinear columns, a tiny gradient or step can hide a large fall in the risk.
"""

import math

import numpy as np

from pufast._design.block import FISHER
from pufast._objective import Objective
from pufast._solvers.newton_cg import NewtonCG
from pufast._solvers.quadratic import inverse_root
from pufast._solvers.result import Status
from pufast._solvers.second_order import is_matrix_free
from pufast._theta import COEF
from pufast._types import Floats

_NEGLIGIBLE = 1e-6  # a fall in the risk, whatever the tolerance
_SEARCH_ITERATIONS = 20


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
