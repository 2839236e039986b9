"""Simulated tables of several kinds, on which the smooth model's constants are chosen.

Each kind gives n rows of p columns and their log-odds, before any shift.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from bench.data.tasks import Floats

Surface = tuple[Floats, Floats]


def _columns(n: int, p: int, rng: Generator) -> tuple[Floats, Floats]:
    """Correlated normals, and what a table shows of them: some skewed, some binary."""
    Z = rng.standard_normal((n, p))
    Z += rng.standard_normal((n, 3)) @ rng.normal(0, rng.uniform(0, 0.7), (3, p))
    Z /= Z.std(axis=0)
    kind = rng.choice(3, p, p=[0.5, 0.25, 0.25])
    X = np.choose(kind, [Z, np.exp(Z * 0.7), rng.uniform(0, 1.3, p) < Z])
    return np.where(kind == 2, (X - X.mean(axis=0)) / X.std(axis=0), Z), X


def _slopes(p: int, rng: Generator) -> Floats:
    """From all of one size to a few large ones."""
    return rng.standard_normal(p) * np.exp(rng.normal(0, rng.uniform(0, 1.5), p))


def _scaled(z: Floats, rng: Generator) -> Floats:
    return np.asarray(z / z.std() * np.exp(rng.uniform(0, np.log(7))))


def line(n: int, p: int, rng: Generator) -> Surface:
    X = _columns(n, p, rng)[1]
    return X, _scaled(X / X.std(axis=0) @ _slopes(p, rng), rng)


def symptoms(n: int, p: int, rng: Generator) -> Surface:
    """Every column is a noisy sign of the class."""
    shift = _slopes(p, rng)
    shift *= rng.uniform(1, 4) / np.linalg.norm(shift)
    Z = rng.standard_normal((n, p)) + np.outer(rng.random(n) < 0.4, shift)
    return np.where(rng.random(p) < 0.3, np.exp(0.7 * Z), Z), Z @ shift


def curves(n: int, p: int, rng: Generator) -> Surface:
    Z, X = _columns(n, p, rng)
    waves = np.sin(Z * rng.uniform(0.3, 2, p) + rng.uniform(0, 2 * np.pi, p))
    return X, _scaled(waves @ _slopes(p, rng), rng)


def network(n: int, p: int, rng: Generator) -> Surface:
    Z, X = _columns(n, p, rng)
    weights = rng.standard_normal((p, 6)) * _slopes(p, rng)[:, None]
    hidden = Z @ weights * (1.5 / np.sqrt(np.mean(weights**2) * p))
    return X, _scaled(np.tanh(hidden + rng.normal(size=6)) @ rng.normal(size=6), rng)


def rules(n: int, p: int, rng: Generator) -> Surface:
    Z, X = _columns(n, p, rng)
    weight, z = np.abs(_slopes(p, rng)), np.zeros(n)
    for _ in range(12):
        at = rng.choice(p, rng.integers(1, 4), replace=False, p=weight / weight.sum())
        sides = Z[:, at] * rng.choice([-1, 1], len(at)) > rng.normal(-0.3, 0.5, len(at))
        z += rng.normal() * sides.all(axis=1)
    return X, _scaled(z, rng)


def clusters(n: int, p: int, rng: Generator) -> Surface:
    """Each class has three, which differ in place and in spread."""
    centres = rng.standard_normal((6, p)) * _slopes(p, rng)
    centres *= rng.uniform(1, 2.5) / np.sqrt(np.mean(centres**2) * p)
    spreads = np.exp(rng.normal(0, 0.5 / np.sqrt(p), (6, p)))
    own = rng.integers(6, size=n)
    X = centres[own] + spreads[own] * rng.standard_normal((n, p))
    density = -(((X[:, None] - centres) / spreads) ** 2 / 2 + np.log(spreads)).sum(2)
    return X, logsumexp(density[:, :3], axis=1) - logsumexp(density[:, 3:], axis=1)


def core(n: int, p: int, rng: Generator) -> Surface:
    """The positives lie near one point, as a species does in its niche."""
    Z, X = _columns(n, p, rng)
    distance = (Z - rng.normal(0, 0.5, p)) ** 2 @ np.abs(_slopes(p, rng))
    return X, _scaled(-np.sqrt(distance), rng)


KINDS: dict[str, Callable[[int, int, Generator], Surface]] = {
    kind.__name__: kind
    for kind in (line, symptoms, curves, network, rules, clusters, core)
}


def simulate(kind: str, n: int, p: int, rng: Generator) -> Surface:
    """The rows and their probabilities, of which the mean is from 0.1 to 0.65."""
    (X, z), prior = KINDS[kind](n, p, rng), rng.uniform(0.1, 0.65)
    return X, expit(z + brentq(lambda by: expit(z + by).mean() - prior, -999, 999))
