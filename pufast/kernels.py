"""The compiled kernels, as plain functions on arrays.

With z = X coef + intercept, a row is labeled with probability c sigmoid(z). The risk is
the weighted mean of minus the log-likelihood of the labels. float64 and float32 rows
are read in place, in any layout, and sums are in float64.
"""

import math

import numpy as np

from pufast._data.arguments import (
    check_count,
    check_number,
    check_threads,
    check_vector,
)
from pufast._data.capacity import KERNEL_VECTORS, check_workspace, require_memory
from pufast._data.features import as_matrix
from pufast._data.labels import as_labels, check_mean_weights
from pufast._design.block import (
    CONCAVE,
    GRADIENT,
    GRADIENT_AT,
    HESSIAN,
    RISK,
    VALUE,
    Block,
)
from pufast._design.design import Design
from pufast._design.moments import measure, memory_design
from pufast._docstrings import documented
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._solvers.joint.steps import StepInC
from pufast._solvers.minimize import newton_solver
from pufast._solvers.result import Limits, Status
from pufast._solvers.stopping import conclude
from pufast._theta import COEF, INTERCEPT, LINEAR, LOG_C, frequency, make_theta
from pufast._types import Floats, Input

__all__ = [
    "cccp_linear_term",
    "irls",
    "optimal_label_frequency",
    "risk",
    "risk_gradient",
    "risk_gradient_hessian",
]

_MAX_HESSIAN_FEATURES = 10_000


def __dir__() -> list[str]:
    return __all__


def _check_rows(
    X: Input, s: Input, sample_weight: Input, n_threads: int | None
) -> Block:
    X = as_matrix(X)
    check_workspace(X, KERNEL_VECTORS)
    s = as_labels(s, X.shape[0])
    labeled = s == 1
    if s.dtype.kind not in "biuf" or np.count_nonzero(labeled) != np.count_nonzero(s):
        raise ValueError("s must hold 1 for labeled rows and 0 for the others.")
    weight = check_mean_weights(sample_weight, X.shape[0])
    return Block(X, labeled, weight, None, check_threads(n_threads))


def _check_theta(rows: Block, coef: Input, intercept: Input, c: float) -> Floats:
    """The parameters as the kernels take them."""
    p = rows.X.shape[1]
    slopes = check_vector("coef", coef, p)
    level = check_vector("intercept", intercept, 1)
    return make_theta(p, slopes, level[0], math.log(check_number("c", c, 1e-100, 1)))


def _means(rows: Block, output: int, loss: int, theta: Floats) -> tuple[float, Floats]:
    """The value and the derivatives, from one pass that NaN in X cannot survive."""
    total = len(rows.labeled) if rows.weight is None else rows.weight.sum()
    sums = rows.sums(output, loss, theta)
    if not np.isfinite(sums).all():
        measure(rows).finish()  # names the column, if one is to blame
        raise ValueError("The sums overflow. Rescale X or the coefficients.")
    sums /= total
    return float(sums[0]), sums[GRADIENT_AT:]


def _start(design: Design, theta: Floats) -> Floats:
    """The parameters in the design's standardised coordinates."""
    with np.errstate(over="ignore", invalid="ignore"):
        start = design.from_model(theta[COEF], theta[INTERCEPT], theta[LOG_C])
    if not np.isfinite(start).all():
        raise ValueError("The sums overflow. Rescale X or the coefficients.")
    return start


@documented
def risk(
    X: Input,
    s: Input,
    coef: Input,
    intercept: float,
    c: float,
    *,
    sample_weight: Input = None,
    n_threads: int | None = None,
) -> float:
    """The risk. At c = 1 it is the ordinary logistic loss of s.

    Parameters
    ----------
    {arguments_of_the_risk}

    Returns
    -------
    risk : float
        The weighted mean of minus the log-likelihood.
    """
    rows = _check_rows(X, s, sample_weight, n_threads)
    return _means(rows, VALUE, RISK, _check_theta(rows, coef, intercept, c))[0]


@documented
def risk_gradient(
    X: Input,
    s: Input,
    coef: Input,
    intercept: float,
    c: float,
    *,
    sample_weight: Input = None,
    n_threads: int | None = None,
) -> tuple[float, Floats]:
    """The risk and its gradient in (coef..., intercept, c), from one pass.

    At c = 1 an unlabeled row adds exp(z) to the derivative in c. That term is capped
    at exp(300), so that it and its square stay finite.

    Parameters
    ----------
    {arguments_of_the_risk}

    Returns
    -------
    risk : float
        The weighted mean of minus the log-likelihood.
    gradient : ndarray of shape (n_features + 2,)
        Its derivatives in the coefficients, the intercept and c.
    """
    rows = _check_rows(X, s, sample_weight, n_threads)
    theta = _check_theta(rows, coef, intercept, c)
    value, gradient = _means(rows, GRADIENT, RISK, theta)
    gradient[LOG_C] /= c
    return value, gradient


@documented
def risk_gradient_hessian(
    X: Input,
    s: Input,
    coef: Input,
    intercept: float,
    c: float,
    *,
    sample_weight: Input = None,
    n_threads: int | None = None,
) -> tuple[float, Floats, Floats]:
    """The risk, its gradient and its Hessian in (coef..., intercept, c), from one pass.

    The Hessian need not be positive definite. X may have up to 10,000 features.

    Parameters
    ----------
    {arguments_of_the_risk}

    Returns
    -------
    risk : float
        The weighted mean of minus the log-likelihood.
    gradient : ndarray of shape (n_features + 2,)
        Its derivatives in the coefficients, the intercept and c.
    hessian : ndarray of shape (n_features + 2, n_features + 2)
        Its second derivatives, in the same order.
    """
    rows = _check_rows(X, s, sample_weight, n_threads)
    theta = _check_theta(rows, coef, intercept, c)
    if rows.X.shape[1] > _MAX_HESSIAN_FEATURES:
        raise ValueError(
            f"X has {rows.X.shape[1]:,} features, and a Hessian is formed for at most "
            f"{_MAX_HESSIAN_FEATURES:,}. Use risk_gradient."
        )
    work = f"The Hessian of {rows.X.shape[1]:,} features"
    require_memory(8 * len(theta) ** 2, work, "Use risk_gradient")
    value, derivatives = _means(rows, HESSIAN, RISK, theta)
    table = derivatives.reshape(-1, len(theta))
    gradient, hessian = table[0], table[1:]
    hessian[LOG_C, LOG_C] -= gradient[LOG_C]  # the kernels differentiate in log c
    hessian[LOG_C] /= c
    table[:, LOG_C] /= c
    return value, gradient, hessian


@documented
def cccp_linear_term(
    X: Input,
    s: Input,
    coef: Input,
    intercept: float,
    c: float,
    *,
    sample_weight: Input = None,
    n_threads: int | None = None,
) -> Floats:
    """Minus the gradient of the risk's concave part, in (coef..., intercept).

    This is the mean of (1 - s) q (x, 1), where q = P(y=1 | x, s=0). Passing it to
    `irls` makes one step of the concave-convex procedure.

    Parameters
    ----------
    {arguments_of_the_risk}

    Returns
    -------
    term : ndarray of shape (n_features + 1,)
        An entry for each coefficient, and then one for the intercept.
    """
    rows = _check_rows(X, s, sample_weight, n_threads)
    theta = _check_theta(rows, coef, intercept, c)
    return _means(rows, GRADIENT, CONCAVE, theta)[1][LINEAR]


@documented
def optimal_label_frequency(
    X: Input,
    s: Input,
    coef: Input,
    intercept: float,
    c: float = 0.5,
    *,
    max_iter: int = 100,
    sample_weight: Input = None,
    n_threads: int | None = None,
) -> float:
    """The c that minimises the risk for these coefficients, starting from `c`.

    The problem is convex, with its minimum between P(s=1) and 1. Each iteration is
    the closed-form Newton step c - R'(c) / R''(c), or bisection where that step
    leaves the bracket.

    Parameters
    ----------
    {X_and_s}
    {coef_and_intercept_of_z}
    c : float in (0, 1], default=0.5
        The start.
    max_iter : int, default=100
        The most iterations; 1 gives a single step.
    {sample_weight}
    {n_threads}

    Returns
    -------
    c : float
        The label frequency.
    """
    rows = _check_rows(X, s, sample_weight, n_threads)
    theta = _check_theta(rows, coef, intercept, c)
    design = memory_design(rows.X, rows.labeled, rows.weight, threads=rows.threads)
    if design.share == 0:
        raise ValueError("s has no labeled row, so the risk has no minimum in c > 0.")
    solver = StepInC(Objective(design), 1e-9, check_count("max_iter", max_iter))
    return frequency(solver.solve(_start(design, theta)).theta)


@documented
def irls(
    X: Input,
    s: Input,
    linear_term: Input = None,
    *,
    C: float = np.inf,
    coef: Input = None,
    intercept: float = 0.0,
    tol: float = 1e-7,
    max_iter: int = 100,
    sample_weight: Input = None,
    n_threads: int | None = None,
) -> tuple[Floats, float, bool]:
    """Solve a convex subproblem of CCCP by iteratively reweighted least squares.

    It minimises the mean logistic loss of s, less linear_term . (coef, intercept), plus
    a ridge.

    Parameters
    ----------
    {X_and_s}
    linear_term : array of shape (n_features + 1,) or None, default=None
        As `cccp_linear_term` gives it. None is plain logistic regression.
    C : float, default=np.inf
        Inverse strength of the ridge, as in scikit-learn's `LogisticRegression`.
    coef : array of shape (n_features,) or None, default=None
        The coefficients to start from. None is zeros.
    intercept : float, default=0.0
        The intercept to start from.
    tol : float, default=1e-7
        Stop when the Newton decrement is below this.
    max_iter : int, default=100
        The most Newton steps to take.
    {sample_weight}
    {n_threads}

    Returns
    -------
    coef : ndarray of shape (n_features,)
        The coefficients at the minimum.
    intercept : float
        The intercept there.
    converged : bool
        False if `max_iter` was reached, or there is no finite minimum.
    """
    rows = _check_rows(X, s, sample_weight, n_threads)
    p = rows.X.shape[1]
    theta = _check_theta(rows, np.zeros(p) if coef is None else coef, intercept, 1.0)
    design = memory_design(rows.X, rows.labeled, rows.weight, threads=rows.threads)
    linear = make_theta(p)
    if linear_term is not None:
        linear[LINEAR] = check_vector("linear_term", linear_term, p + 1)
        linear[COEF] -= design.center * linear[INTERCEPT]
        linear[COEF] *= design.inverse_scale
    objective = Objective(design, elastic_net(design, check_number("C", C, 0)), linear)
    tol = check_number("tol", tol, 0, closed="[)")
    solver = newton_solver(objective, Limits(tol, check_count("max_iter", max_iter)))
    result = solver.solve(_start(design, theta))
    converged = conclude(objective, result).status == Status.CONVERGED
    return *design.to_model(result.theta), converged
