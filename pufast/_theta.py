"""The layout and the bounds of theta, the vector that the solvers move.

theta = (p coefficients, intercept, log c), where log c <= 0. The risk has a valley,
c exp(intercept) = constant, which is straight in these coordinates. Gradients,
Hessians and penalties share the layout. `_theta.pxd` says the same to Cython.
"""

import math

import numpy as np

from pufast._types import Floats

COEF, INTERCEPT, LOG_C = slice(None, -2), -2, -1
LINEAR = slice(None, -1)  # what the linear predictor depends on
SCALARS = slice(-2, None)  # the intercept and log c
MAX_LOG_C = 0.0
_ON_BOUND = 1e-8  # solvers that keep strictly inside the bound stop this near it


def make_theta(
    p: int, coef: np.ndarray | float = 0.0, intercept: float = 0.0, log_c: float = 0.0
) -> Floats:
    theta = np.empty(p + 2)
    theta[COEF], theta[INTERCEPT], theta[LOG_C] = coef, intercept, log_c
    return theta


def frequency(theta: Floats) -> float:
    return math.exp(theta[LOG_C])


def with_log_c(theta: Floats, log_c: float) -> Floats:
    return make_theta(len(theta) - 2, theta[COEF], theta[INTERCEPT], log_c)


def is_on_bound(theta: Floats) -> bool:
    return bool(theta[LOG_C] > MAX_LOG_C - _ON_BOUND)
