"""C="auto" by brute force: importance sampling and quadrature, on a grid of c."""

import numpy as np
import reference
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_t
from sklearn.preprocessing import scale

from pufast._inference.relevance import Relevance


def plain_ridge(shares, blocks=None):
    """The normal prior that these references assume: no column is in a block."""
    return Relevance(shares, np.full(len(shares), -1))


def prior_precision(Z, log_tau):
    shares = np.abs(Z).mean(axis=0)
    return np.exp(-2 * log_tau) * shares.sum() / shares, 1 / (3 + np.exp(2 * log_tau))


def tau_prior(log_tau):
    away = log_tau - np.log(4)
    return np.logaddexp(-(away**2) / 2, -3.5 - 0.7 * np.hypot(1, away))


def sample(Z, s, c, log_tau, draws=1500):
    """The log evidence and the posterior mean, by importance sampling."""
    A, precision = reference.with_ones(Z), np.append(*prior_precision(Z, log_tau))

    def log_joint(b):
        rate = c * expit(b @ A.T)
        likelihood = np.log(np.where(s, rate, 1 - rate)).sum(axis=-1)
        return (
            likelihood - b**2 @ precision / 2 + np.log(precision / 2 / np.pi).sum() / 2
        )

    mode = minimize(lambda b: -log_joint(b), np.zeros(len(precision))).x
    p = expit(A @ mode)
    fisher = (A.T * (c * p * (1 - p) ** 2 / (1 - c * p))) @ A + np.diag(precision)
    proposal = multivariate_t(mode, 1.3 * np.linalg.inv(fisher), df=6, seed=0)
    b = proposal.rvs(draws)
    log_weight = log_joint(b) - proposal.logpdf(b)
    total = logsumexp(log_weight)
    return total - np.log(draws), np.exp(log_weight - total) @ b


def best_tau(Z, s, c):
    """The log evidence, log tau's prior and the posterior mean, at the best tau."""
    log_tau = minimize_scalar(
        lambda t: -sample(Z, s, c, t, 400)[0] - tau_prior(t),
        bounds=(-1, 3),
        options={"xatol": 0.1},
    ).x
    evidence, mean = sample(Z, s, c, log_tau)
    return evidence, tau_prior(log_tau), mean


def probabilities(X, s, c):
    return expit(reference.with_ones(scale(X)) @ best_tau(scale(X), s, c)[2])


def frequency(X, s, least, most):
    """The 95% interval's ends and, between them, the estimate of c."""
    grid, c = np.geomspace(least, most, 9), np.linspace(least, most, 5000)
    heights = [best_tau(scale(X), s, at)[:2] for at in grid]
    evidence, prior = CubicSpline(np.log(grid), heights)(np.log(c)).T

    def quantile(log_density, q):
        density = np.exp(log_density - log_density.max())
        return np.interp(q, np.cumsum(density) / density.sum(), c)

    height, share = evidence + np.log(c), s.mean() / c
    ends = [*quantile(height, [0.025, 0.975]), *c[height > height.max() - 1.92]]
    cautious = evidence / 2 + prior + 2 * np.log(share) + 3 * np.log1p(-share)
    return min(ends), quantile(cautious, 0.5), max(ends)


def expectation_propagation(Z, s, c, log_tau):
    """The log evidence and the posterior mean, with a site for each row."""
    A, precision = reference.with_ones(Z), np.append(*prior_precision(Z, log_tau))
    points, weights = np.polynomial.hermite_e.hermegauss(60)
    weights /= weights.sum()
    site_precision, site_shift = np.full(len(s), 0.03), np.zeros(len(s))
    for _ in range(40):
        matrix = (A.T * site_precision) @ A + np.diag(precision)
        mean = np.linalg.solve(matrix, A.T @ site_shift)
        m, v = A @ mean, (np.linalg.solve(matrix, A.T).T * A).sum(axis=1)
        cavity = 1 / (1 / v - site_precision)
        mu = cavity * (m / v - site_shift)
        z = mu[:, None] + np.sqrt(cavity)[:, None] * points
        tilted = np.where(s[:, None], c * expit(z), 1 - c * expit(z)) * weights
        mass = tilted.sum(axis=1)
        first = (tilted * z).sum(axis=1) / mass
        second = (tilted * z**2).sum(axis=1) / mass - first**2
        site_precision += 0.6 * (1 / second - 1 / cavity - site_precision)
        site_shift += 0.6 * (first / second - mu / cavity - site_shift)
    rows = np.log(mass) + (m - mu) ** 2 / cavity / 2 + np.log(cavity / v) / 2
    volume = np.log(precision).sum() - np.linalg.slogdet(matrix)[1]
    return rows.sum() + (volume - precision @ mean**2) / 2, mean
