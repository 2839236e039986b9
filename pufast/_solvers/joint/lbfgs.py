"""The original JOINT method: a quasi-Newton search over (b, c) at once."""

import math

import numpy as np
from scipy.optimize import Bounds, minimize

from pufast._objective import Objective
from pufast._solvers.result import Minimum, Monitor, Status
from pufast._solvers.stopping import stops_short
from pufast._theta import LINEAR, LOG_C, frequency
from pufast._threads import one_blas_thread
from pufast._types import Floats


def lbfgs(
    objective: Objective, start: Floats, *, tol: float, max_iter: int, monitor: Monitor
) -> Minimum:
    """Run SciPy's L-BFGS-B until no entry of the gradient exceeds `tol`."""
    # A heavy ridge on some columns would otherwise stall the search.
    scale = 1 / np.sqrt(1 + objective.penalty.ridge)
    latest = [math.nan, math.nan]

    def to_theta(x: Floats) -> Floats:
        """x is the scaled theta, with c itself in the place of log c."""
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
            callback=lambda _: monitor(*latest),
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
        monitor(*latest)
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
