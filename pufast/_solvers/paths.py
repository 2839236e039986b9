"""Minima under the elastic net, for one penalty or along a sequence of them."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from pufast._design.columns import Columns
from pufast._design.design import Design
from pufast._penalties import ElasticNet
from pufast._solvers.minimize import find_minimum, null_model
from pufast._solvers.proximal import ProximalNewton
from pufast._solvers.result import Monitor, Result, Status
from pufast._types import Floats

_RIDGE_SHRINKAGE = 10.0  # at the start of a grid, in every direction


def find_sparse_minimum(
    design: Design,
    C: float,
    l1_ratio: float,
    c: float | None,
    *,
    tol: float,
    max_iter: int,
    start: Floats | None = None,
    monitor: Monitor | None = None,
) -> tuple[ElasticNet, Result]:
    """The minimum at one penalty; c is its fixed value, or None if it is free."""
    columns = Columns(design)
    objective = ElasticNet(design, C, l1_ratio, free_c=c is None)
    if start is None:
        start = null_model(design, c or (1 + design.share) / 2)
        if c is None:  # c and the intercept cannot be told apart without slopes
            fixed = ElasticNet(design, C, l1_ratio)
            start = ProximalNewton(fixed, columns, 0.01, 10).solve(start).theta
    solver = ProximalNewton(objective, columns, tol, max_iter, monitor)
    return objective, solver.solve(start)


def penalty_grid(
    design: Design, c: float, l1_ratio: float, count: int, eps: float
) -> Floats:
    """Increasing values of C, from the largest useful penalty down to `eps` of it.

    That is the least penalty which keeps every coefficient at 0 or, if it is less,
    the one whose ridge shrinks them all tenfold. A ridge is quadratic in the
    coefficients, so then the grid runs down to eps^2.
    """
    objective = ElasticNet(design, 1.0, 1.0)
    useful = objective.lasso > 0
    gradient = objective.gradient(null_model(design, c))[1]
    steepest = np.max(abs(gradient[useful]) / objective.lasso[useful], initial=0)
    variance = (design.inverse_scale[useful[:-2]] ** -2.0).sum()
    trace = design.weight * design.share * (1 - design.share) * variance
    if not steepest > 1e-12 * math.sqrt(trace):  # the null model fits at any penalty
        return np.geomspace(1, 1 / eps, count)
    all_zero = l1_ratio / steepest * (1 - 1e-9)
    shrunk = (1 - l1_ratio) / (_RIDGE_SHRINKAGE * trace)
    if all_zero >= shrunk:
        return np.geomspace(all_zero, all_zero / eps, count)
    return np.geomspace(shrunk, shrunk / eps**2, count)


def penalty_path(
    columns: Columns,
    Cs: Iterable[float],
    l1_ratio: float,
    c: float,
    *,
    tol: float,
    max_iter: int,
) -> Iterator[Result]:
    """The minimum at each of increasing Cs, with c fixed, begun from those before."""
    design = columns.design
    trail: list[tuple[float, Floats]] = []
    for C in Cs:
        objective = ElasticNet(design, C, l1_ratio)
        start = _extrapolate(trail, C) if trail else null_model(design, c)
        if l1_ratio > 0:
            result = ProximalNewton(objective, columns, tol, max_iter).solve(start)
        else:
            result = find_minimum(objective, c, tol=tol, max_iter=max_iter, start=start)
        lost = result.status == Status.RAN_OFF
        trail = [] if lost else [*trail[-1:], (C, result.theta)]
        yield result


def _extrapolate(trail: list[tuple[float, Floats]], C: float) -> Floats:
    """Carry on the line through the last two minima, but not through a zero."""
    (far, older), (near, theta) = trail[0], trail[-1]
    if not far < near:
        return theta
    part = min(math.log(C / near) / math.log(near / far), 1.0)
    guess = theta + part * (theta - older)
    guess[:-2][guess[:-2] * theta[:-2] <= 0] = 0
    return guess
