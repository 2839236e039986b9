"""The minimum of a penalised risk from good starts, alone or along a path."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from pufast._design.design import Design
from pufast._objective import Objective
from pufast._penalties import elastic_net, ridge
from pufast._solvers.newton import Newton
from pufast._solvers.newton_cg import NewtonCG
from pufast._solvers.proximal import Columns, ProximalNewton
from pufast._solvers.result import Limits, Minimum, Status, is_matrix_free
from pufast._solvers.solver import Solver
from pufast._solvers.stopping import conclude
from pufast._theta import COEF, INTERCEPT, LINEAR, LOG_C, make_theta
from pufast._types import Floats

# Local minima come with small samples, where trying several starts is also cheap.
_SEVERAL_STARTS_WORK = 1.5e6
_RIDGE_SHRINKAGE = 10.0  # at the start of a grid, in every direction
_Trail = list[tuple[float, Floats]]  # C and theta at the last two minima


def newton_solver(objective: Objective, limits: Limits) -> Solver:
    """Newton with the Hessian if there is room for it, otherwise with its products."""
    method = NewtonCG if is_matrix_free(objective.design.n_features) else Newton
    return method(objective, *limits)


def null_model(design: Design, c: float) -> Floats:
    """No slopes, and the intercept that gives the observed share of labeled rows."""
    prior = min(design.share / c, (1 + 9 * max(design.share, 0.9)) / 10)
    level = math.log(prior / (1 - prior)) if design.fit_intercept and prior < 1 else 0.0
    return make_theta(design.n_features, 0.0, level, math.log(c))


def find_minimum(
    objective: Objective,
    c: float | None,
    limits: Limits,
    start: Floats | None = None,
    *,
    thorough: bool = False,
    rough: bool = False,
) -> Minimum:
    """Minimise by Newton's method; c is its fixed value, or None if it is free.

    `thorough` tries other starts on small data, and makes the result's Hessian fit
    for standard errors. Matrix-free and L1 fits have no Hessian. `rough` is for a
    result that only serves as a start; see `Newton`.
    """
    if objective.penalty.lasso is not None:
        columns = Columns(objective.design)
        start = _sparse_start(objective, columns, c) if start is None else start
        return ProximalNewton(objective, columns, limits).solve(start)
    if objective.free_c:  # fitting c takes many passes
        objective.design.pack()
    solver = newton_solver(objective, limits)
    warm, hessian = start is not None, None
    if start is None:
        start, hessian = _first_guess(objective, c)
    if isinstance(solver, Newton):
        solver.final_hessian, solver.rough = thorough, rough
        if hessian is not None:
            solver.guess_hessian(hessian)
    best = solver.solve(start)
    small = objective.design.work <= _SEVERAL_STARTS_WORK
    if thorough and small and not warm and c != 1 and best.status == Status.CONVERGED:
        for other in _other_starts(objective, c, best.theta):
            found = solver.solve(other)
            lower = found.value < best.value - max(10 * limits.tol**2, 1e-9)
            if lower and conclude(objective, found).status == Status.CONVERGED:
                best = found
    return best


def _rough_fit(objective: Objective, c: float, limits: Limits) -> Floats:
    start = null_model(objective.design, c)
    return newton_solver(objective.given_c(), limits).solve(start).theta


def _sparse_start(objective: Objective, columns: Columns, c: float | None) -> Floats:
    start = null_model(objective.design, c or (1 + objective.design.share) / 2)
    if c is None:  # c and the intercept cannot be told apart without slopes
        solver = ProximalNewton(objective.given_c(), columns, Limits(0.01, 10))
        return solver.solve(start).theta
    return start


def _first_guess(objective: Objective, c: float | None) -> tuple[Floats, Floats | None]:
    """A start, and on large data an estimate of the Hessian there."""
    design = objective.design
    if not is_matrix_free(design.n_features) and (sample := design.sample):
        size = sample.source.n_rows
        # A feature that the sample barely holds must not run off in it.
        # A basis has many, and so keeps its prior at full strength.
        given = objective.penalty.ridge
        if design.source.view.basis is not None:
            given = given * design.source.n_rows / size
        penalty = ridge(design, np.maximum(given[COEF], 1 / size), given[INTERCEPT])
        small = Objective(sample, penalty, objective.linear, objective.free_c)
        tol = 0.3 * math.sqrt(design.n_varying / size)  # of the sample's own error
        found = find_minimum(small, c, Limits(tol, 50), rough=True)
        if found.status == Status.CONVERGED:
            return found.theta, small.hessian(found.theta)[2]
    if c is not None:
        return null_model(design, c), None
    # Without slopes, c and the intercept cannot be told apart: find slopes first.
    return _rough_fit(objective, (1 + design.share) / 2, Limits(0.05, 3)), None


def _other_starts(
    objective: Objective, c: float | None, found: Floats
) -> Iterator[Floats]:
    """Starts besides a gentle slope at high c: most rows positive, or a sharp edge."""
    if c is None:
        share = objective.design.share
        found = _rough_fit(objective, share / (0.9 + 0.1 * share), Limits(0.01, 10))
        yield found
    yield np.append(4 * found[LINEAR], found[LOG_C])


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
    columns: Columns, Cs: Iterable[float], l1_ratio: float, c: float, limits: Limits
) -> Iterator[Minimum]:
    """The minimum at each of increasing Cs, with c fixed, begun from those before.

    For a ridge without a matrix, one solver goes all the way, and keeps the curvature
    that it has seen.
    """
    design, follower = columns.design, None
    trail: _Trail = []
    for C in Cs:
        objective = Objective(design, elastic_net(design, C, l1_ratio))
        start = _extrapolate(trail, C, l1_ratio > 0) if trail else null_model(design, c)
        if l1_ratio > 0:
            found = ProximalNewton(objective, columns, limits).solve(start)
        elif is_matrix_free(design.n_features):
            follower = follower if follower and trail else NewtonCG(objective, *limits)
            found = follower.follow(objective, start)
        else:
            found = find_minimum(objective, c, limits, start if trail else None)
        ran_off = found.status == Status.RAN_OFF
        trail = [] if ran_off else [*trail[-1:], (C, found.theta)]
        yield found


def _extrapolate(trail: _Trail, C: float, stop_at_zero: bool) -> Floats:
    """Carry on the line through the last two minima."""
    (far, older), (near, theta) = trail[0], trail[-1]
    if not far < near:
        return theta
    part = min(math.log(C / near) / math.log(near / far), 1.0)
    guess = theta + part * (theta - older)
    if stop_at_zero:
        guess[COEF][guess[COEF] * theta[COEF] <= 0] = 0
    return guess
