"""The minimum of a penalised risk: which solver looks for it, and from where."""

import math
from collections.abc import Iterator

import numpy as np

from pufast._design.columns import Columns
from pufast._design.design import Design
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._solvers.newton import Newton
from pufast._solvers.proximal import ProximalNewton
from pufast._solvers.result import Minimum, Monitor, Status
from pufast._solvers.second_order import is_matrix_free, newton_solver
from pufast._solvers.solver import Solver
from pufast._solvers.stopping import conclude
from pufast._theta import COEF, INTERCEPT, LINEAR, LOG_C, make_theta
from pufast._types import Floats

# Local minima come with small samples, where trying several starts is also cheap.
_SEVERAL_STARTS_WORK = 1.5e6


def null_model(design: Design, c: float) -> Floats:
    """No slopes, and the intercept that gives the observed share of labeled rows."""
    prior = min(design.share / c, (1 + 9 * max(design.share, 0.9)) / 10)
    level = math.log(prior / (1 - prior)) if design.fit_intercept and prior < 1 else 0.0
    return make_theta(design.n_features, 0.0, level, math.log(c))


def find_minimum(
    objective: Objective,
    c: float | None,
    *,
    tol: float,
    max_iter: int,
    start: Floats | None = None,
    monitor: Monitor | None = None,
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
        return ProximalNewton(objective, columns, tol, max_iter, monitor).solve(start)
    if objective.free_c:  # that takes many passes
        objective.design.pack()
    solver = newton_solver(objective, tol, max_iter, monitor)
    warm, hessian = start is not None, None
    if start is None:
        start, hessian = _first_guess(objective, c)
    if isinstance(solver, Newton):
        solver.final_hessian, solver.rough = thorough, rough
        if hessian is not None:
            solver.guess_hessian(hessian)
    best = _solve(solver, start)
    if (
        thorough
        and not warm
        and c != 1
        and best.status == Status.CONVERGED
        and objective.design.work <= _SEVERAL_STARTS_WORK
    ):
        for other in _other_starts(objective, c, best.theta):
            candidate = _solve(solver, other)
            if (
                candidate.status == Status.CONVERGED
                and candidate.value < best.value - max(10 * tol**2, 1e-9)
                and (conclude(objective, candidate).status == Status.CONVERGED)
            ):
                best = candidate
    return best


def _solve(solver: Solver, start: Floats) -> Minimum:
    result = solver.solve(start)
    if isinstance(solver, Newton):
        return result._replace(hessian=solver.curvature())
    return result


def _rough_fit(objective: Objective, c: float, tol: float, max_iter: int) -> Floats:
    start = null_model(objective.design, c)
    return newton_solver(objective.given_c(), tol, max_iter).solve(start).theta


def _sparse_start(objective: Objective, columns: Columns, c: float | None) -> Floats:
    start = null_model(objective.design, c or (1 + objective.design.share) / 2)
    if c is None:  # c and the intercept cannot be told apart without slopes
        return ProximalNewton(objective.given_c(), columns, 0.01, 10).solve(start).theta
    return start


def _first_guess(objective: Objective, c: float | None) -> tuple[Floats, Floats | None]:
    """A start, and on large data an estimate of the Hessian there."""
    design = objective.design
    if not is_matrix_free(design.n_features) and (sample := design.sample):
        size = sample.source.n_rows
        # A feature that the sample barely holds must not run off in it.
        given = objective.penalty.ridge
        penalty = ridge(design, np.maximum(given[COEF], 1 / size), given[INTERCEPT])
        small = Objective(sample, penalty, objective.linear, objective.free_c)
        tol = 0.3 * math.sqrt(design.n_varying / size)  # of the sample's own error
        found = find_minimum(small, c, tol=tol, max_iter=50, rough=True)
        if found.status == Status.CONVERGED:
            return found.theta, small.hessian(found.theta)[2]
    if c is not None:
        return null_model(design, c), None
    # Without slopes, c and the intercept cannot be told apart: find slopes first.
    return _rough_fit(objective, (1 + design.share) / 2, 0.05, 3), None


def _other_starts(
    objective: Objective, c: float | None, found: Floats
) -> Iterator[Floats]:
    """Besides a gentle slope with high c: most rows positive, or a sharp edge."""
    if c is None:
        share = objective.design.share
        found = _rough_fit(objective, share / (0.9 + 0.1 * share), 0.01, 10)
        yield found
    yield np.append(4 * found[LINEAR], found[LOG_C])
