"""Minima along a sequence of penalties, each begun from those before."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from pufast._design.columns import Columns
from pufast._design.design import Design
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._solvers.minimize import find_minimum, null_model
from pufast._solvers.newton_cg import NewtonCG
from pufast._solvers.proximal import ProximalNewton
from pufast._solvers.result import Minimum, Status
from pufast._solvers.second_order import is_matrix_free
from pufast._theta import COEF
from pufast._types import Floats

_RIDGE_SHRINKAGE = 10.0  # at the start of a grid, in every direction

_Trail = list[tuple[float, Floats]]  # C and theta at the last two minima


def penalty_grid(
    design: Design, c: float, l1_ratio: float, count: int, eps: float
) -> Floats:
    """Increasing values of C, from the largest useful penalty down to `eps` of it.

    That is the least penalty which keeps every coefficient at 0 or, if it is less,
    the one whose ridge shrinks them all tenfold. A ridge is quadratic in the
    coefficients, so then the grid runs down to eps^2.
    """
    useful = design.inverse_scale > 0
    gradient = Objective(design).gradient(null_model(design, c))[1][COEF][useful]
    scale = 1 / design.inverse_scale[useful]
    steepest = design.weight * np.max(abs(gradient) * scale, initial=0)
    variance = (scale**2).sum()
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
) -> Iterator[Minimum]:
    """The minimum at each of increasing Cs, with c fixed, begun from those before."""
    design = columns.design
    trail: _Trail = []
    for C in Cs:
        objective = Objective(design, elastic_net(design, C, l1_ratio))
        start = _extrapolate(trail, C, True) if trail else null_model(design, c)
        if l1_ratio > 0:
            result = ProximalNewton(objective, columns, tol, max_iter).solve(start)
        else:
            result = find_minimum(objective, c, tol=tol, max_iter=max_iter, start=start)
        trail = _extend(trail, C, result)
        yield result


def ridge_path(
    design: Design, Cs: Iterable[float], *, tol: float, max_iter: int
) -> Iterator[Minimum]:
    """The fit to the labels at each of increasing Cs, begun from those before.

    Without a matrix, one solver goes all the way, and keeps the curvature it has seen.
    """
    trail: _Trail = []
    for C in Cs:
        objective = Objective(design, elastic_net(design, C))
        start = _extrapolate(trail, C) if trail else None
        if is_matrix_free(design.n_features):
            if start is None:
                solver = NewtonCG(objective, tol, max_iter)
                start = null_model(design, 1.0)
            result = solver.follow(objective, start)
        else:
            result = find_minimum(objective, 1, tol=tol, max_iter=max_iter, start=start)
        trail = _extend(trail, C, result)
        yield result


def _extend(trail: _Trail, C: float, result: Minimum) -> _Trail:
    return [] if result.status == Status.RAN_OFF else [*trail[-1:], (C, result.theta)]


def _extrapolate(trail: _Trail, C: float, stop_at_zero: bool = False) -> Floats:
    """Carry on the line through the last two minima."""
    (far, older), (near, theta) = trail[0], trail[-1]
    if not far < near:
        return theta
    part = min(math.log(C / near) / math.log(near / far), 1.0)
    guess = theta + part * (theta - older)
    if stop_at_zero:
        guess[COEF][guess[COEF] * theta[COEF] <= 0] = 0
    return guess
