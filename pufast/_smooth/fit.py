"""Fit the smooth model: an additive pilot fit to a sample first, and then the whole.

The prior has a factor for each of three blocks (lines, cosines and bumps), and one for
each column of X. The evidence sets them.

Interactions are Gaussian bumps, in the space of the columns that seem to matter. A
column matters as far as it has an effect in the pilot fit, or its product with another
column explains what that fit has left.
"""

import math
from functools import partial

import numpy as np
from scipy.special import expit

from pufast._columns.encoding import warn_of_idle_labelling
from pufast._design.design import Design
from pufast._design.moments import Spread, measure_spread, viewed_design
from pufast._design.view import CURVE, TEXT, Basis, View
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace
from pufast._inference.node import Node
from pufast._inference.propensity import with_labelling
from pufast._inference.relevance import Relevance
from pufast._inference.totals import recount
from pufast._inference.uncertainty import Estimate, central_frequency
from pufast._plan import Plan
from pufast._smooth.terms import Sample, additive_basis, draw_sample
from pufast._solvers.minimize import null_model
from pufast._types import Floats, Indices, Interval
from pufast._warnings import warn

_PILOT_ROUNDS, _PILOT_ITER = 6, 100
_HEAVY, _DISTINCT = 2.0, 0.9  # a mean weight, and a share of the rows
_STRAIGHT, _COSINES, _BUMPS = _BLOCKS = range(3)
_BLOCK_SHARES = np.array([1.0, 0.3, 0.3])  # before the data speak
_BLOCK_SD, _COLUMN_SD = 2.0, 0.5  # of the log of a factor
_DECAY = 3.0  # cosine k has a variance of k to minus this
_POSITION_SCALE = 6.0  # brings a position's variance to that of a cosine
_N_BUMPS, _MOST_AXES = 100, 32
_SHARPNESS = 4.0  # a bump is e to minus this at the typical distance between two rows
_FOCUS = 0.75  # an axis's squared length goes as its effect's variance to this power
_LEAST_EFFECT = 1e-3  # of the mean, so that no axis vanishes
_LEAST_SD = 0.25  # a rare level must not lie far from all other rows


def fit_smooth(plan: Plan, interactions: bool) -> tuple[Design, Estimate, Sample]:
    """The design in the chosen basis, its fit, and the sample that chose it."""
    data, encoding, threads = plan.data, plan.encoding, plan.request.threads
    assert encoding is not None
    held_out, (rows, weight, _) = encoding.held_out, data.strata().sum(axis=1)
    source = (
        data.held_out_source(held_out, threads) if held_out else data.source(threads)
    )
    sample = draw_sample(source, weight, plan.share, max(plan.width, 1))
    basis = additive_basis(encoding, sample, {*plan.labelling})
    _warn_of_weights(sample.X[:, : data.width], weight / rows)
    warn_of_idle_labelling(data, plan.labelling, basis.terms)

    pilot = _with_labelling(sample.design(basis), basis, plan)
    evenness = measure_spread(pilot).evenness
    node = _fit_pilot(pilot, data.width, evenness, plan.allowed)
    if interactions:
        basis = add_bumps(pilot, node.theta)

    design = _with_labelling(viewed_design(source, View(basis)), basis, plan)
    relevance = basis_relevance(design, data.width, evenness, node.factors)
    fit = partial(fit_by_evidence, spread=Spread.even(design), relevance=relevance)
    with plan.progress("Newton") as limits:
        found = fit(design, plan.allowed, limits, tempering=plan.tempering)
    if encoding.scores:
        view = design.source.view._replace(basis=basis._replace(held_out=False))
        found = recount(
            found, design, Design(source.with_view(view), design.moments, True)
        )
    return (
        design,
        _share_slope(found, basis),
        sample._replace(X=sample.X[:, : data.width]),
    )


def _share_slope(found: Estimate, basis: Basis) -> Estimate:
    """Columns of text were fitted to one score, so only the prior parts their slopes.
    That is no uncertainty of the slope that they share."""
    kinds = np.repeat([t.kind for t in basis.terms], [t.width for t in basis.terms])
    if len(texts := np.flatnonzero(kinds == TEXT)) < 2 or found.local is None:
        return found
    covariance = found.local.covariance.copy()
    covariance[texts] = covariance[texts].mean(axis=0)
    covariance[:, texts] = covariance[:, texts].mean(axis=1, keepdims=True)
    return found._replace(local=found.local._replace(covariance=covariance))


def _warn_of_weights(X: Floats, mean_weight: float) -> None:
    """Counts of rows come with equal rows that differ in their label. Without those,
    a flexible model takes each row's label for a certainty."""
    if mean_weight <= _HEAVY:
        return
    distinct = len({row.tobytes() for row in np.ascontiguousarray(X)})
    if distinct > _DISTINCT * len(X):
        warn(
            f"Each row counts as {mean_weight:,.3g} identical ones on average, so the "
            "model will follow single rows. If sample_weight holds survey weights, or "
            "says how much each row matters, set robust=True."
        )


def _with_labelling(design: Design, basis: Basis, plan: Plan) -> Design:
    columns = np.flatnonzero(np.isin(basis.sources, plan.labelling))
    return with_labelling(design, columns, plan.allowed, plan.request.scheme.pooled)


def _fit_pilot(
    design: Design, n_columns: int, evenness: Floats, c: float | Interval | None
) -> Node:
    relevance = basis_relevance(design, n_columns, evenness)
    laplace = Laplace(design, relevance.shares, _PILOT_ITER)
    start = null_model(design, central_frequency(c, design.share))
    node = laplace.node(start, TYPICAL_LOG_TAU)
    return relevance.adapt(laplace.node, _PILOT_ROUNDS)(node.theta, node.log_tau, node)


def basis_relevance(
    design: Design, n_columns: int, evenness: Floats, start: Floats | None = None
) -> Relevance:
    """`evenness` is that of the terms' columns, and `start` has an earlier fit's
    factors."""
    basis = design.source.view.basis
    assert basis is not None
    blocks, base = _base_shares(basis, design.moments.variance, evenness)
    base[design.labelling_columns] = 0
    base *= (_BLOCK_SHARES / np.maximum(np.bincount(blocks, base, 3), 1e-100))[blocks]
    in_block = blocks[:, None] == _BLOCKS
    in_column = basis.sources[:, None] == np.arange(n_columns)
    groups = np.hstack([_BLOCK_SD * in_block, _COLUMN_SD * in_column])
    factors = np.zeros(groups.shape[1]) if start is None else start
    return Relevance(base, groups, factors)


def _base_shares(
    basis: Basis, variance: Floats, evenness: Floats
) -> tuple[np.ndarray, Floats]:
    """A term's straight part has the share that the linear model gives a column."""
    blocks, base, first = np.full(basis.width, _BUMPS), variance.copy(), 0
    for term in basis.terms:
        last = first + (1 if term.kind == CURVE else term.width)
        straight, cosines = slice(first, last), slice(last, first + term.width)
        blocks[straight], blocks[cosines] = _STRAIGHT, _COSINES
        share = math.sqrt(min(evenness[straight].sum(), 1))
        base[straight] *= share / max(variance[straight].sum(), 1e-300)
        base[cosines] /= np.arange(1, len(base[cosines]) + 1) ** _DECAY
        base[cosines][:1] *= _POSITION_SCALE
        first += term.width
    return blocks, base


def add_bumps(design: Design, theta: Floats) -> Basis:
    """`design` has rows in memory in the additive basis, and `theta` is its fit."""
    block, basis = design.block, design.source.view.basis
    assert block is not None
    assert basis is not None
    assert block.weight is not None
    weight, raw = block.weight, design.source_theta(theta)
    axes, parts = _candidates(basis)
    varying = np.flatnonzero(design.inverse_scale)
    usable = np.setdiff1d(varying, design.labelling_columns)
    kept = np.flatnonzero(np.isin(axes, usable))
    axes, parts = axes[kept], [parts[k] for k in kept]
    if len(set(basis.sources[axes])) < 2:
        return basis

    places, effects = np.empty((2, block.n_rows, len(axes)))
    for rows, some in block.slices():
        columns = some.columns()
        places[rows] = columns[:, axes]
        effects[rows] = np.column_stack([columns[:, at] @ raw[at] for at in parts])
    deviation = np.sqrt(design.moments.variance[axes])
    scales = 1 / np.maximum(deviation, _LEAST_SD)
    effects -= np.average(effects, axis=0, weights=weight)
    importance = np.average(effects**2, axis=0, weights=weight)
    residual, sources = block.slopes(raw)[0], basis.sources[axes]
    importance += _pair_effects(places * scales, residual, weight, sources)
    importance += _LEAST_EFFECT * importance.mean() + 1e-300

    best = np.argsort(-importance, kind="stable")[:_MOST_AXES]
    scales = scales[best] * (importance[best] / importance.max()) ** (_FOCUS / 2)
    scales *= math.sqrt(_SHARPNESS / 2 / ((scales * deviation[best]) ** 2).sum())
    chance = expit(block.predictors(raw))
    mass = weight * (1 + chance / max(np.average(chance, weights=weight), 1e-300))
    centres = _choose_centres(places[:, best] * scales, mass)
    return basis._replace(axes=axes[best], scales=scales, centres=centres)


def _candidates(basis: Basis) -> tuple[Indices, list[slice]]:
    """A curve's position, or any other column but text; and its effect's columns."""
    axes, parts, first = [], [], 0
    for term in basis.terms:
        if term.kind == CURVE:
            axes.append(first + (term.width > 1))
            parts.append(slice(first, first + term.width))
        elif term.kind != TEXT:
            axes += range(first, first + term.width)
            parts += [slice(j, j + 1) for j in range(first, first + term.width)]
        first += term.width
    return np.array(axes, np.intp), parts


def _pair_effects(
    places: Floats, residual: Floats, weight: Floats, sources: Indices
) -> Floats:
    """For each axis, the squared coefficients of its products with the others, as far
    as score tests find them beyond what the best of so many would be by chance."""
    information = residual**2 / weight + 1e-300
    places = places - np.average(places, axis=0, weights=information)
    score = places.T @ (places * residual[:, None])
    variance = (places**2).T @ (places**2 * information[:, None]) + 1e-100
    excess = np.maximum(score**2 / variance - 4 * math.log(len(sources) + 1), 0)
    return (excess / variance).sum(axis=1, where=sources[:, None] != sources)


def _choose_centres(places: Floats, mass: Floats) -> Floats:
    """A systematic sample of the rows, each with a chance that goes as its mass.

    Half of the mass follows the positives. The rows are ordered along a random line, so
    neither their order nor copies of them matter.
    """
    line = np.random.default_rng(0).normal(size=places.shape[1])
    order = np.argsort(np.einsum("ij,j", places, line), kind="stable")
    steps = (np.arange(_N_BUMPS) + 1 / math.pi) / _N_BUMPS * mass.sum()
    chosen = order[np.searchsorted(mass[order].cumsum(), steps)]
    return np.unique(places[chosen], axis=0)
