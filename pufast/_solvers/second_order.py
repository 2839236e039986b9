"""The choice between the two Newton methods."""

from pufast._objective import Objective
from pufast._solvers.newton import Newton
from pufast._solvers.newton_cg import NewtonCG
from pufast._solvers.result import Monitor
from pufast._solvers.solver import Solver

MAX_MATRIX_FEATURES = 1000  # no p x p matrix is formed beyond this


def is_matrix_free(n_features: int) -> bool:
    return n_features > MAX_MATRIX_FEATURES


def newton_solver(
    objective: Objective, tol: float, max_iter: int, monitor: Monitor | None = None
) -> Solver:
    """Newton with the Hessian if there is room for it, otherwise with its products."""
    method = NewtonCG if is_matrix_free(objective.design.n_features) else Newton
    return method(objective, tol, max_iter, monitor)
