"""Algorithm 1, coordinate descent over c and b; and the original JOINT method."""

import math
from typing import Protocol

import numpy as np
from scipy.optimize import Bounds, minimize

from pufast._objective import Objective
from pufast._solvers.joint.steps import StepInC
from pufast._solvers.result import Limits, Minimum, Status, is_matrix_free
from pufast._solvers.stopping import stops_short
from pufast._theta import LINEAR, LOG_C, MAX_LOG_C, frequency
from pufast._threads import one_blas_thread
from pufast._types import Floats

_LONGEST_JUMP = 0.4  # in log c
_ROUGHNESS = 0.01  # step 5's tolerance, over the last change in c


class StepInB(Protocol):
    """A minimiser over b, with c fixed."""

    tol: float

    def solve(self, start: Floats) -> Minimum: ...


def coordinate_descent(
    objective: Objective,
    start: Floats,
    in_b: StepInB,
    limits: Limits,
    accelerate: bool,
    restart: bool,
) -> Minimum:
    """Alternate steps 4 and 5 until c changes by less than `tol`.

    c also stands still when either step fails, so the last of each must converge.
    """
    tol, max_iter, _ = limits
    if not objective.free_c:
        result = in_b.solve(start)
        limits.report(result.value, frequency(start))
        return _checked(objective, result._replace(n_iter=1), tol)

    in_c = StepInC(objective, 1e-5, 100)  # its last step squares the error
    profile = _Profile(objective)
    theta, c, change = start, math.inf, math.inf
    finest = max(tol, 1e-13)
    for iteration in range(1, max_iter + 1):
        after_c = in_c.solve(theta)  # step 4
        theta = after_c.theta.copy()
        if restart:
            theta[LINEAR] = 0
        if accelerate:  # while c is still moving, b need not be exact
            in_b.tol = max(tol, _ROUGHNESS * min(change, 0.1))
        result = in_b.solve(theta)  # step 5
        previous, c = c, frequency(after_c.theta)
        change = abs(c - previous)
        last = change <= finest and in_b.tol <= finest
        if accelerate and result.value > after_c.value:
            if last and restart:  # a solve from zero says nothing of the b that is kept
                result = in_b.solve(after_c.theta)
                last = after_c.value - result.value <= max(100 * tol**2, 1e-13)
                if last:
                    result = after_c._replace(status=result.status)
            else:
                result = after_c._replace(status=result.status)
        theta = result.theta
        limits.report(result.value, c)
        if last:
            if after_c.status != Status.CONVERGED:
                result = result._replace(status=after_c.status)
            return _checked(objective, result._replace(n_iter=iteration), tol)
        if accelerate:
            theta = profile.jump(theta)
    return result._replace(n_iter=max_iter, status=Status.MAX_ITER)


def _checked(objective: Objective, result: Minimum, tol: float) -> Minimum:
    """Mark a matrix-free result as stalled if step 5 overlooked a flat direction."""
    if (
        result.status == Status.CONVERGED
        and is_matrix_free(objective.design.n_features)
        and stops_short(objective.given_c(), result.theta, tol)
    ):
        return result._replace(status=Status.STALLED)
    return result


class _Profile:
    """Secant steps along the valley that coordinate descent zigzags down.

    After step 5, the risk's slope in log c is that of its minimum over b. Two such
    points give the valley's direction and a guess at where it levels out.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._earlier: tuple[Floats, float] | None = None

    def jump(self, theta: Floats) -> Floats:
        """A point of lower risk further along the valley, or else theta."""
        value, gradient = self._objective.gradient(theta)
        slope = float(gradient[LOG_C])
        earlier, self._earlier = self._earlier, (theta, slope)
        if earlier is None or theta[LOG_C] == earlier[0][LOG_C]:
            return theta
        direction = (theta - earlier[0]) / (theta[LOG_C] - earlier[0][LOG_C])
        curvature = (slope - earlier[1]) / float(theta[LOG_C] - earlier[0][LOG_C])
        length = _LONGEST_JUMP
        if abs(slope) < length * curvature:
            length = abs(slope) / curvature
        step = min(-math.copysign(length, slope), MAX_LOG_C - theta[LOG_C])
        for _ in range(5):
            if abs(slope * step) < 1e-14:  # a gain that rounding would hide
                break
            trial = theta + step * direction
            if self._objective.value(trial) < value:
                return trial
            step /= 3
        return theta


def lbfgs(objective: Objective, start: Floats, limits: Limits) -> Minimum:
    """Run SciPy's L-BFGS-B until no entry of the gradient exceeds `tol`."""
    # A heavy ridge on some columns would otherwise stall the search.
    scale = 1 / np.sqrt(1 + objective.penalty.ridge)
    latest, (tol, max_iter, _) = [math.nan, math.nan], limits

    def to_theta(x: Floats) -> Floats:
        """theta from x, which is theta / scale with c in the place of log c."""
        theta = x * scale
        theta[LOG_C] = math.log(x[LOG_C]) if objective.free_c else start[LOG_C]
        return theta

    def evaluate(x: Floats) -> tuple[float, Floats]:
        value, gradient = objective.gradient(to_theta(x))
        gradient[LOG_C] /= x[LOG_C]
        latest[:] = value, x[LOG_C]
        return value, gradient * scale * objective.free

    first = np.append(start[LINEAR] / scale[LINEAR], frequency(start))
    lower, upper = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    # At c = 1 the slope in c can be too steep for the line search.
    lower[LOG_C] = min(objective.design.share, first[LOG_C])
    upper[LOG_C] = max(1 - 1e-9, first[LOG_C])
    with one_blas_thread():
        found = minimize(
            evaluate,
            first,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lower, upper),
            callback=lambda _: limits.report(*latest),
            options={
                "maxiter": max_iter,
                "maxfun": 50 * max_iter,
                "maxls": 50,
                "gtol": tol,
                "ftol": max(tol**2 / 100, 1e-15),
            },
        )
    theta = to_theta(found.x)
    value, gradient = evaluate(found.x)
    if found.nit == 0:
        limits.report(*latest)
    inside = found.x[LOG_C] < upper[LOG_C]
    if not inside:
        gradient[LOG_C] = max(gradient[LOG_C], 0)
    if found.status == 1:
        status = Status.MAX_ITER
    elif np.abs(gradient).max() <= max(100 * tol, 1e-5) and not stops_short(
        objective if inside else objective.given_c(), theta, tol
    ):
        status = Status.CONVERGED
    else:
        status = Status.STALLED
    return Minimum(theta, value, max(found.nit, 1), status)
