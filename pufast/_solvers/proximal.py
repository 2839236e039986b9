"""Proximal Newton on an active set, for the lasso and the elastic net.

Each step minimises a quadratic model plus the L1 term, over the non-zero coefficients
and those that most want to leave zero, and is then shortened until the objective
falls. The risk's Hessian can be indefinite, so it is damped until the model is convex,
as in Levenberg and Marquardt's method.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._design.moments import select_columns
from pufast._objective import Objective
from pufast._solvers.coordinate import (
    ColumnCurvature,
    CoordinateDescent,
    Curvature,
    MatrixCurvature,
    distances,
)
from pufast._solvers.result import Limits, Minimum, Status
from pufast._theta import COEF, SCALARS, frequency
from pufast._types import Floats, Matrix

_ROUNDING = 4e-15  # relative changes of the objective below this are lost
_LEAST_ENTRANTS = 40  # a step may add this many coefficients, or double their number
_LEAST_DAMPING = 1e-3  # times the distance: gives duplicated columns a unique step
_ATTEMPTS = 60  # each quadruples the damping, which covers any scale
_HALVINGS = 6  # after these, more damping gives a better direction
_FEW = 40  # columns whose matrix costs little more than a gradient
_MOST_IN_MATRIX = 400  # beyond this a matrix costs more than the sweeps that it saves


class _Point(NamedTuple):
    theta: Floats
    value: float  # with the L1 term
    gradient: Floats  # without it


class ProximalNewton:
    """Stops when no coordinate is further than `tol` from the subdifferential.

    Distances are in standardised coordinates, over the standard deviation of the
    labels, which puts them on the scale of the Newton decrement.
    """

    def __init__(
        self, objective: Objective, columns: "Columns", limits: Limits
    ) -> None:
        assert objective.penalty.lasso is not None
        self._lasso, share = objective.penalty.lasso, objective.design.share
        self._objective, self._columns = objective, columns
        self._target = limits.tol * math.sqrt(share * (1 - share))
        self._limits, self._damping = limits, 0.0

    def solve(self, start: Floats) -> Minimum:
        objective = self._objective
        here, earlier, imperceptible = self._evaluate(start), math.inf, False
        n_iter, status = 0, Status.CONVERGED
        while True:
            misses = distances(here.theta, here.gradient, self._lasso, objective.free)
            worst = float(misses.max())
            if worst <= self._target or (imperceptible and worst > earlier / 2):
                break
            if n_iter == self._limits.max_iter:
                status = Status.MAX_ITER
                break
            n_iter += 1
            there = self._step(here, self._active_set(here.theta, misses), worst)
            if there is None:
                status = Status.STALLED
                break
            imperceptible = here.value - there.value <= _ROUNDING * here.value
            here, earlier = there, worst
            self._limits.report(here.value, frequency(here.theta))
        return Minimum(here.theta, here.value, max(n_iter, 1), status)

    def _evaluate(self, theta: Floats) -> _Point:
        value, gradient = self._objective.gradient(theta)
        return _Point(theta, value + self._objective.penalty.l1_term(theta), gradient)

    def _active_set(self, theta: Floats, misses: Floats) -> np.ndarray:
        active = theta != 0
        active[SCALARS] = True
        entrants = np.flatnonzero((misses > 0) & ~active)
        room = max(int(active.sum()), _LEAST_ENTRANTS)
        if len(entrants) > room:
            entrants = entrants[np.argsort(-misses[entrants], kind="stable")[:room]]
        active[entrants] = True
        return np.flatnonzero(active)

    def _step(self, here: _Point, active: np.ndarray, worst: float) -> _Point | None:
        objective = self._objective
        start, gradient = here.theta[active], here.gradient[active]
        lasso, free = self._lasso[active], objective.free[active]
        curvature = self._columns.curvature(active, here.theta)
        # Sweeps over a matrix cost little beside making it.
        explicit = isinstance(curvature, MatrixCurvature)
        accuracy, passes = (1e-3, 500) if explicit else (0.1, 30)
        tol = accuracy * max(worst, self._target)
        damping = max(self._damping, _LEAST_DAMPING * worst)
        for _ in range(_ATTEMPTS):
            ridge = objective.penalty.ridge[active] + damping
            descent = CoordinateDescent(curvature, start, gradient, lasso, ridge, free)
            end, convex = descent.solve(tol, 10 * here.value, passes)
            if convex:
                change = gradient * (end - start) + lasso * (abs(end) - abs(start))
                there, part = self._search(here, active, end, float(change.sum()))
                if there is not None:
                    self._damping = damping / 4 if part == 1 else 2 * damping
                    return there
            damping = 4 * damping + 2 * descent.shortfall
        return None

    def _search(
        self, here: _Point, active: np.ndarray, end: Floats, slope: float
    ) -> tuple[_Point | None, float]:
        """Armijo's backtracking: a lower point, and the part of the way it lies at."""
        start, noise = here.theta[active], _ROUNDING * here.value
        reach = 5 + 2 * float(abs(start).max())
        part = reach / max(float(abs(end - start).max()), reach)
        for _ in range(_HALVINGS if slope <= noise else 0):
            theta = here.theta.copy()
            theta[active] = end if part == 1 else start + part * (end - start)
            there = self._evaluate(theta)
            if there.value <= here.value + 1e-3 * part * slope + noise:
                return there, part
            part /= 2
        return None, 0.0


class Columns:
    """A design in memory, by column. Sparse rows are transposed once, when needed."""

    def __init__(self, design: Design) -> None:
        assert design.block is not None
        self.design, self._block = design, design.block
        self._dense = isinstance(self._block.X, np.ndarray)

    def reweighted(self, design: Design) -> "Columns":
        """Another design's columns, sharing the transpose if X is the same."""
        other = Columns(design)
        if not self._dense and other._block.X is self._block.X:
            other._transposed = self._transposed
        return other

    def curvature(self, active: np.ndarray, theta: Floats) -> Curvature:
        """On the sorted coordinates `active`, outside which theta is 0.

        They end with the intercept and log c.
        """
        design, chosen = self.design, active[COEF]
        p, k = design.n_features, len(chosen)
        in_matrix = k <= _FEW or (
            k <= _MOST_IN_MATRIX and k * k <= self._entries(chosen)
        )
        whole = in_matrix and p <= _FEW + 1.2 * k  # not worth a copy
        if whole or len(design.labelling_columns):  # whose curvature is of another form
            hessian = Objective(design).hessian(theta)[2]
            return MatrixCurvature(hessian[np.ix_(active, active)])
        X = self._block.X if self._dense else self._transposed
        columns, origin = X[:, chosen], self._block.origin[chosen]
        if in_matrix:
            rows = columns if self._dense else columns.tocsr()
            narrow = select_columns(design, chosen, rows)
            return MatrixCurvature(Objective(narrow).hessian(theta[active])[2])
        if self._dense:
            columns = np.subtract(columns, origin, order="F")
        scales, shifts = design.inverse_scale[chosen], design.center[chosen] - origin
        return ColumnCurvature(design, columns, scales, shifts, theta[active])

    @cached_property
    def _transposed(self) -> Matrix:
        return self._block.X.tocsc().astype(np.float64, copy=False)

    def _entries(self, chosen: np.ndarray) -> int:
        if self._dense:
            return self.design.source.n_rows * len(chosen)
        starts = self._transposed.indptr
        return int((starts[chosen + 1] - starts[chosen]).sum())
