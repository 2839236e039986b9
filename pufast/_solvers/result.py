"""What a solver is told, and what it returns."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from pufast._types import Floats

# Told the objective's value and c after each iteration.
Monitor: TypeAlias = Callable[[float, float], None]
MAX_MATRIX_FEATURES = 1000  # no p x p matrix is formed beyond this


class Status(IntEnum):
    """Why a solver stopped; `solver.pxd` has the same numbers."""

    CONVERGED = 0
    MAX_ITER = 1
    STALLED = 2  # no step lowers the objective, yet the tolerance is not met
    RAN_OFF = 3  # the infimum is at infinity


class Minimum(NamedTuple):
    """Where a solver stopped, and the objective's value there."""

    theta: Floats
    value: float
    n_iter: int
    status: Status
    hessian: Floats | None = None  # near theta; only `Newton` has one


class Solution(NamedTuple):
    """A finished fit: its risk has no penalty in it, and its status is checked."""

    theta: Floats
    risk: float
    n_iter: int
    status: Status
    hessian: Floats | None = None


def is_matrix_free(n_features: int) -> bool:
    return n_features > MAX_MATRIX_FEATURES


class Limits(NamedTuple):
    """When a solver stops, and whom it tells of each iteration."""

    tol: float
    max_iter: int
    monitor: Monitor | None = None

    def report(self, value: float, c: float) -> None:
        if self.monitor is not None:
            self.monitor(value, c)
