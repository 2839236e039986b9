"""Fit the smooth model: an additive pilot fit to a sample first, and then the whole.

The prior has three blocks: the lines, the cosines and the products. The evidence finds
the columns that matter in each. The pilot fit says which products are worth a place.
"""

import math
from functools import partial

import numpy as np

from pufast._columns.encoding import warn_of_idle_labelling
from pufast._design.design import Design
from pufast._design.moments import Spread, measure_spread, viewed_design
from pufast._design.view import CURVE, TEXT, Basis, View
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace
from pufast._inference.precision import choose_precision
from pufast._inference.propensity import with_labelling
from pufast._inference.relevance import Relevance
from pufast._inference.totals import recount
from pufast._inference.uncertainty import Estimate, central_frequency
from pufast._plan import Plan
from pufast._smooth.products import add_products
from pufast._smooth.terms import DECAY, Sample, additive_basis, draw_sample
from pufast._solvers.minimize import null_model
from pufast._types import Floats, Interval
from pufast._warnings import warn

_PILOT_ITER = 100
_HEAVY, _DISTINCT = 2.0, 0.9  # a mean weight, and a share of the rows
_STRAIGHT, _COSINES, _PRODUCTS = range(3)
_BLOCK_SHARES = np.array([1.0, 0.3, 0.3])  # before the data speak


def fit_smooth(plan: Plan, interactions: bool) -> tuple[Design, Estimate, Sample]:
    """The design in the chosen basis, its fit, and the sample that chose it."""
    data, encoding, threads = plan.data, plan.encoding, plan.request.threads
    assert encoding is not None
    held_out, (rows, weight, _) = encoding.held_out, data.strata().sum(axis=1)
    source = data.source_with(held_out, threads) if held_out else data.source(threads)
    sample = draw_sample(source, weight, plan.share, max(plan.width, 1))
    basis = additive_basis(encoding, sample, {*plan.labelling})
    _warn_of_weights(sample.X[:, : data.width], weight / rows)
    warn_of_idle_labelling(data, plan.labelling, basis.terms)

    pilot = _with_labelling(sample.design(basis), basis, plan)
    evenness = measure_spread(pilot).evenness
    of_products = np.empty(0)
    if interactions:
        theta = _fit_pilot(pilot, evenness, plan.allowed)
        basis, of_products = add_products(pilot, theta)

    design = _with_labelling(viewed_design(source, View(basis)), basis, plan)
    relevance = _relevance(design, evenness, of_products)
    fit = partial(fit_by_evidence, spread=Spread.even(design), relevance=relevance)
    with plan.request.progress("Newton") as limits:
        found = fit(design, plan.allowed, limits, tempering=plan.tempering)
    if encoding.scores:
        view = design.source.view._replace(basis=basis._replace(held_out=False))
        predicted = Design(source.with_view(view), design.moments, True)
        found = recount(found, design, predicted)
    sample = sample._replace(X=sample.X[:, : data.width])
    return design, _share_slope(found, basis), sample


def _share_slope(found: Estimate, basis: Basis) -> Estimate:
    """Give the text columns the covariance of their mean slope. They were fitted to one
    score, so only the prior parts their slopes, and that is no real uncertainty."""
    if len(texts := np.flatnonzero(basis.kinds == TEXT)) < 2 or found.local is None:
        return found
    covariance = found.local.covariance.copy()
    covariance[texts] = covariance[texts].mean(axis=0)
    covariance[:, texts] = covariance[:, texts].mean(axis=1, keepdims=True)
    return found._replace(local=found.local._replace(covariance=covariance))


def _warn_of_weights(X: Floats, mean_weight: float) -> None:
    """Warn of heavy weights on distinct rows. True counts come with equal rows whose
    labels differ; without them, a flexible model takes each label for a certainty."""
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


def _fit_pilot(design: Design, evenness: Floats, c: float | Interval | None) -> Floats:
    choose_precision(design)
    laplace = Laplace(design, _relevance(design, evenness, np.empty(0)), _PILOT_ITER)
    start = null_model(design, central_frequency(c, design.share))
    return laplace.node(start, TYPICAL_LOG_TAU).theta


def _relevance(design: Design, evenness: Floats, of_products: Floats) -> Relevance:
    """The prior's three blocks. A term's straight part, like the curves' shared bend,
    gets the share that the linear model gives a column.
    `evenness` is that of the terms' columns."""
    basis, variance = design.source.view.basis, design.moments.variance
    assert basis is not None
    blocks, base, first = np.full(basis.width, _STRAIGHT), np.ones(basis.width), 0
    for term in basis.terms:
        last = first + (1 if term.kind == CURVE else term.width)
        straight, cosines = slice(first, last), slice(last, first + term.width)
        share = math.sqrt(min(evenness[straight].sum(), 1))
        total = max(variance[straight].sum(), 1e-300)
        base[straight] = variance[straight] * share / total
        order = np.arange(1, cosines.stop - last + 1)
        blocks[cosines], base[cosines] = _COSINES, variance[cosines] / order**DECAY
        first += term.width
    products = slice(first, first + len(of_products))
    blocks[products], base[products] = _PRODUCTS, variance[products] * of_products
    base[design.labelling_columns] = base[design.inverse_scale == 0] = 0
    base *= (_BLOCK_SHARES / np.maximum(np.bincount(blocks, base, 3), 1e-300))[blocks]
    return Relevance(base / (base.sum() or 1.0), blocks)
