"""What is read off a fitted basis: predictions, each column's effect, and their errors.

Where columns are correlated, a product also bends along each alone. So the products are
regressed on the additive terms, and only what that leaves counts as an interaction.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import solve
from scipy.spatial.distance import cdist

from pufast._data.capacity import check_predictions
from pufast._data.features import float_slices
from pufast._design.block import SQUARES, Block, Expansion
from pufast._design.design import Design
from pufast._design.view import CURVE, INDICATORS, MISSING, TEXT, Basis, View
from pufast._inference.node import Local
from pufast._objective import Objective
from pufast._smooth.terms import Sample
from pufast._theta import COEF, LINEAR, make_theta
from pufast._types import Floats, Indices

_CURVE_POINTS, _PAIRS = 40, 5
_LEAST_RIDGE = 1e-4  # of that regression; it has more if there are few rows a column
_UNCHANGED = 0.05  # no variance is off by more than this share


def predict_in_basis(
    X: np.ndarray,
    basis: Basis,
    coef: Floats,
    intercept: float,
    threads: int,
    expansion: Expansion | None = None,
) -> Floats:
    """The log-odds of each row."""
    check_predictions(len(X))
    theta = make_theta(len(coef), coef, intercept)
    parts = [block.predictors(theta) for block in _blocks(X, basis, threads, expansion)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def expand(X: np.ndarray, basis: Basis, threads: int) -> Iterator[tuple[slice, Floats]]:
    """The basis's columns, for a few rows at a time."""
    start = 0
    for whole in _blocks(X, basis, threads):
        for _, block in whole.slices():
            yield slice(start, start := start + block.n_rows), block.columns()


def contributions(X: np.ndarray, basis: Basis, coef: Floats, threads: int) -> Floats:
    """Shape (rows, columns of X): the sum of each column's terms, without products."""
    additive, result = basis.additive(), np.zeros(X.shape, order="F")
    ends = np.cumsum([term.width for term in basis.terms])
    for rows, columns in expand(X, additive, threads):
        for term, end in zip(basis.terms, ends, strict=True):
            own = slice(end - term.width, end)
            result[rows, term.column] += np.einsum("ij,j", columns[:, own], coef[own])
    return result


def _blocks(
    X: np.ndarray, basis: Basis, threads: int, expansion: Expansion | None = None
) -> Iterator[Block]:
    for rows in float_slices(X):
        unlabeled = np.zeros(len(rows), bool)
        yield Block(rows, unlabeled, None, None, threads, View(basis), expansion)


class Bumps(NamedTuple):
    """The interactions of a model that 0.2.0 stored: more columns, after the terms'."""

    axes: Indices  # the terms' columns in which the bumps lie
    scales: Floats  # of the axes
    centres: Floats  # (bumps, axes), scaled

    def appended(self, columns: Floats) -> Floats:
        points = columns[:, self.axes] * self.scales
        return np.hstack([columns, np.exp(-cdist(points, self.centres, "sqeuclidean"))])


def merge_shared(local: Local, theta: Floats) -> tuple[Local, Floats]:
    """The same fit without the basis's sum, whose slope goes to each column in it."""
    design, view = local.design, local.design.source.view
    assert view.basis is not None
    if not len(shared := view.basis.shared):
        return local, theta
    last, moments = view.basis.width - 1, design.moments
    merge = np.delete(np.eye(len(theta)), last, axis=0)
    merge[shared, last] = design.inverse_scale[last] * np.sqrt(moments.variance[shared])
    fewer = {key: getattr(moments, key)[:last] for key in ("mean", "variance", "size")}
    view = view._replace(basis=view.basis._replace(shared=shared[:0]))
    design = Design(design.source.with_view(view), replace(moments, **fewer), True)
    covariance = merge[LINEAR, LINEAR] @ local.covariance @ merge[LINEAR, LINEAR].T
    ridge, tangent = np.delete(local.ridge, last), merge @ local.tangent
    merged = Local(design, merge @ local.theta, ridge, covariance, tangent, *local[5:])
    return merged, merge @ theta


class Curve(NamedTuple):
    """One column's effect at some of its values, among which NaN means missing."""

    values: Floats
    effect: Floats
    error: Floats


class Effects(NamedTuple):
    """Each column's effect, in log-odds and centred on the rows that were fitted."""

    coef: Floats  # of the additive columns of the basis
    means: np.ndarray  # the mean effect of each column of X, before centring
    baseline: float  # the mean log-odds
    sizes: Floats  # the standard deviation of each column's effect, and of the rest
    # For figures: the column of X, a value of it, and the standard error there.
    columns: np.ndarray
    values: Floats
    errors: Floats
    # The pairs of columns of X that interact most, and the standard deviation of each.
    pairs: Indices = np.empty((0, 2), np.intp)
    pair_sizes: Floats = np.empty(0)

    def curve(self, basis: Basis, column: int) -> Curve:
        values = self.values[self.columns == column]
        if not len(values):
            return Curve(values, values, values)
        X = np.broadcast_to(values[:, None], (len(values), len(self.means)))
        effect = contributions(X, basis, self.coef, 1)[:, column] - self.means[column]
        return Curve(values, effect, self.errors[self.columns == column])


def find_effects(
    design: Design, sample: Sample, theta: Floats, covariance: Floats
) -> Effects:
    """Split a fit into main effects and interactions. `covariance` is standardised."""
    basis = design.source.view.basis
    assert basis is not None
    basis = basis._replace(held_out=False)
    some, n_columns = sample.design(basis), sample.X.shape[1]
    some.roughen(design.source.view.rough)
    of_class = some.inverse_scale > 0
    of_class[design.labelling_columns] = False
    moments = Objective(some).hessian(make_theta(basis.width), SQUARES)[2]
    correlation = moments[COEF, COEF] * np.outer(of_class, of_class)

    # From the fit's standardised coefficients to the sample's, and to the main effects.
    units = design.inverse_scale * np.sqrt(some.moments.variance) * of_class
    width = basis.additive_width
    ridge = np.eye(width) * (width / some.weight + _LEAST_RIDGE)
    own, cross = correlation[:width, :width], correlation[:width, width:]
    regression = solve(own + ridge, cross, assume_a="pos")
    to_main = np.hstack([np.eye(width), regression]) * units
    main, sources = to_main @ theta[COEF], basis.additive().sources
    rest = units * theta[COEF] - np.pad(main, (0, len(basis.factors)))
    same = own * (sources[:, None] == sources)
    squares = np.bincount(sources, main * (same @ main), n_columns)
    squares = np.append(squares, rest @ correlation @ rest)

    residual = np.vstack([-regression, np.eye(len(basis.factors))])
    residual *= (units * theta[COEF])[width:]
    pairs = _strongest_pairs(basis, residual.T @ correlation @ residual)

    to_main *= some.inverse_scale[:width, None]
    coef, mean = to_main @ theta[COEF], design.moments.mean
    whole, intercept = design.to_model(theta)
    whole[design.labelling_columns] = 0
    return Effects(
        coef,
        np.bincount(sources, coef * mean[:width], n_columns),
        float(intercept + whole @ mean),
        np.sqrt(np.maximum(squares, 0)),
        *_bands(basis.additive(), mean[:width], to_main @ covariance @ to_main.T),
        *pairs,
    )


def _strongest_pairs(basis: Basis, covariance: Floats) -> tuple[Indices, Floats]:
    """The pairs of columns that interact most, and their sizes, from the covariance of
    the products' effects. A product of three counts for each of its pairs."""
    holders: dict[tuple[int, ...], list[int]] = {}
    sources = basis.sources
    for k, factors in enumerate(basis.factors):
        for pair in combinations(sources[factors[factors >= 0]], 2):
            holders.setdefault(pair, []).append(k)
    squares = np.array([covariance[np.ix_(k, k)].sum() for k in holders.values()])
    best = np.argsort(-squares, kind="stable")[:_PAIRS]
    pairs = np.array([*holders], np.intp).reshape(-1, 2)
    return pairs[best], np.sqrt(np.maximum(squares[best], 0))


def _bands(
    basis: Basis, mean: Floats, covariance: Floats
) -> tuple[np.ndarray, Floats, Floats]:
    grids: dict[int, list[float]] = {term.column: [] for term in basis.terms}
    for term in basis.terms:
        if term.kind == CURVE:
            steps = np.linspace(0, 1, _CURVE_POINTS)
            bent = np.interp(steps, term.values, term.points)
            grids[term.column] += [*(bent if term.width > 1 else term.points[[0, -1]])]
        elif term.kind == TEXT:
            low, high = term.points[[0, -1]]
            grids[term.column] += [*np.linspace(low, high, _CURVE_POINTS)]
        elif term.kind in (INDICATORS, MISSING):
            grids[term.column] += [*term.points] or [np.nan]
    columns = np.array([j for j, grid in grids.items() for _ in grid], np.intp)
    values, sources = np.concatenate([*grids.values()]), basis.sources
    X = np.broadcast_to(values[:, None], (len(values), max(grids) + 1))
    variance = np.empty(len(values))
    for rows, shapes in expand(X, basis, 1):
        shapes = (shapes - mean) * (columns[rows, None] == sources)
        variance[rows] = ((shapes @ covariance) * shapes).sum(axis=1)
    return columns, values, np.sqrt(np.maximum(variance, 0))


class Covariance(NamedTuple):
    """The covariance of the coefficients, and of the intercept at `centre`.

    In most directions the data leave the prior as it was, so only the others are kept.
    """

    centre: Floats
    prior: Floats  # standard deviations
    directions: Floats  # (directions, terms), in units of `prior`
    changes: Floats  # in the variance along each

    @classmethod
    def of_fit(cls, local: Local) -> Self:
        design = local.design
        prior = (design.weight * local.ridge[LINEAR]) ** -0.5
        relative = local.covariance / np.outer(prior, prior)
        relative += np.diag(relative.diagonal() == 0)  # a constant column's
        variances, directions = np.linalg.eigh(relative)
        kept = np.abs(variances - 1) > _UNCHANGED
        kept[0] = True
        prior *= np.append(design.inverse_scale, 1) * local.inflation**0.5
        return cls(design.center, prior, directions.T[kept], variances[kept] - 1)

    def matrix(self) -> Floats:
        """The full covariance, for the basis's columns uncentred and unscaled."""
        to_model = np.diag(self.prior)
        to_model[-1, :-1] = -self.centre * self.prior[:-1]
        moved = to_model @ self.directions.T
        return to_model @ to_model.T + (moved * self.changes) @ moved.T
