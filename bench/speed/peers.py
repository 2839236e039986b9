"""The 2022 paper's methods as a careful user would write them in NumPy and SciPy.

They are vectorised, have exact gradients, start warm, and never copy X. A parameter
vector b is (coef..., intercept), and theta is (coef..., intercept, c).
"""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from bench.data.tasks import Floats, Labels

C_BOUNDS = (1e-6, 1 - 1e-9)


def _predictor(X: Floats, b: Floats) -> Floats:
    return X @ b[:-1] + b[-1]


def _transpose(X: Floats, rows: Floats) -> Floats:
    return np.append(rows @ X, rows.sum())


def _label_chance(sigma: Floats, s: Labels, c: float) -> Floats:
    """The probability of the label that each row has, kept above zero."""
    labeled = c * sigma
    return np.maximum(np.where(s, labeled, 1 - labeled), 1e-300)


def risk(X: Floats, s: Labels, theta: Floats) -> float:
    """The mean negative log-likelihood; at c = 1, the logistic loss."""
    sigma = expit(_predictor(X, theta[:-1]))
    return float(-np.log(_label_chance(sigma, s, theta[-1])).mean())


def _penalty(theta: Floats, C: float) -> float:
    return float(theta[:-2] @ theta[:-2]) / (2 * C)


def objective(X: Floats, s: Labels, theta: Floats, C: float) -> float:
    """The risk with scikit-learn's ridge."""
    return risk(X, s, theta) + _penalty(theta, C) / len(s)


def risk_gradient_hessian(
    X: Floats, s: Labels, theta: Floats
) -> tuple[float, Floats, Floats]:
    """What pufast's fused pass returns, with one exponential and one logarithm."""
    c = theta[-1]
    sigma = expit(_predictor(X, theta[:-1]))
    chance = _label_chance(sigma, s, c)
    inverse = (1 - s) / chance
    odds = sigma * inverse  # the slope in c of an unlabeled row
    q = (1 - c) * odds
    spread = sigma * (1 - sigma)
    labeled = s.sum()
    gradient = np.append(_transpose(X, sigma - s - q), odds.sum() - labeled / c)

    curvature = spread - q * (1 - q)
    hessian = np.empty((len(theta), len(theta)))
    hessian[:-2, :-2] = (X.T * curvature) @ X
    hessian[-2, :-1] = hessian[:-1, -2] = _transpose(X, curvature)
    hessian[-1, :-1] = hessian[:-1, -1] = _transpose(X, spread * inverse**2)
    hessian[-1, -1] = odds @ odds + labeled / c**2
    return float(-np.log(chance).mean()), gradient / len(X), hessian / len(X)


def gap_to_minimum(X: Floats, s: Labels, theta: Floats, C: float) -> float:
    """How much lower the objective goes under three exact Newton steps from theta."""
    ridge = np.append(np.full(X.shape[1], 1 / (C * len(X))), [0, 0])
    tight = theta
    for _ in range(3):
        _, gradient, hessian = risk_gradient_hessian(X, s, tight)
        tight = tight - np.linalg.solve(
            hessian + np.diag(ridge), gradient + ridge * tight
        )
    return abs(objective(X, s, theta, C) - objective(X, s, tight, C))


def _start(X: Floats, s: Labels) -> Floats:
    return np.append(np.zeros(X.shape[1] + 1), (s.mean() + 1) / 2)


def joint(X: Floats, s: Labels, tol: float = 1e-6, C: float = np.inf) -> Floats:
    """JOINT: L-BFGS-B over (b, c), until the gradient is below `tol`."""
    unlabeled, labeled = 1.0 - s, s.sum()

    def evaluate(theta: Floats) -> tuple[float, Floats]:
        c = theta[-1]
        sigma = expit(_predictor(X, theta[:-1]))
        chance = _label_chance(sigma, s, c)
        odds = unlabeled * sigma / chance
        slope = _transpose(X, sigma - s - (1 - c) * odds)
        gradient = np.append(slope, odds.sum() - labeled / c)
        gradient[:-2] += theta[:-2] / C
        value = _penalty(theta, C) - np.log(chance).sum()
        return value / len(X), gradient / len(X)

    bounds = [(None, None)] * (X.shape[1] + 1) + [C_BOUNDS]
    options = {"gtol": tol, "ftol": tol**2}
    found = minimize(
        evaluate,
        _start(X, s),
        jac=True,
        method="L-BFGS-B",
        bounds=bounds,
        options=options,
    )
    return np.asarray(found.x)


def cccp(X: Floats, s: Labels, tol: float, max_iter: int, max_inner: int) -> Floats:
    """Algorithm 1, with Algorithm 2 for its step in b."""
    start = _start(X, s)
    b, c = start[:-1], start[-1]
    for _ in range(max_iter):
        previous, c = c, _best_c(expit(_predictor(X, b)), s)
        b = _concave_convex(X, s, b, c, tol, max_inner)
        if abs(c - previous) < tol:
            break
    return np.append(b, c)


def _best_c(sigma: Floats, s: Labels) -> float:
    labeled, rest = s.sum(), sigma[s == 0]
    found = minimize_scalar(
        lambda c: -labeled * np.log(c) - np.log1p(-c * rest).sum(),
        bounds=C_BOUNDS,
        method="bounded",
        options={"xatol": 1e-7},
    )
    return float(found.x)


def _concave_convex(
    X: Floats, s: Labels, b: Floats, c: float, tol: float, max_iter: int
) -> Floats:
    def convex(b: Floats, linear: Floats) -> tuple[float, Floats]:
        z = _predictor(X, b)
        value = np.logaddexp(0, z).sum() - linear @ b
        return value / len(X), (_transpose(X, expit(z)) - linear) / len(X)

    for _ in range(max_iter):
        q = expit(_predictor(X, b) + np.log1p(-c))
        linear = _transpose(X, np.where(s, 1, q))
        previous, b = b, minimize(convex, b, (linear,), "L-BFGS-B", jac=True).x
        if np.abs(b - previous).max() < tol:
            break
    return b
