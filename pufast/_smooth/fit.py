"""Fit the smooth model: an additive pilot fit to a sample first, and then the whole.

The prior has a factor for each of three blocks (lines, cosines and bumps), and one for
each column of X. The evidence sets them.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._design.moments import viewed_design
from pufast._design.source import RowSource
from pufast._design.spread import Spread, measure_spread
from pufast._design.view import CURVE, SCORE, Basis, View
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace
from pufast._inference.node import Node
from pufast._inference.propensity import with_labelling
from pufast._inference.relevance import Relevance
from pufast._inference.totals import Totals
from pufast._inference.uncertainty import Estimate, central_frequency
from pufast._smooth.interactions import add_bumps
from pufast._smooth.terms import Sample
from pufast._solvers.minimize import null_model
from pufast._types import Floats, Interval

_PILOT_ROUNDS, _PILOT_ITER = 6, 100
_STRAIGHT, _COSINES, _BUMPS = _BLOCKS = range(3)
_BLOCK_SHARES = np.array([1.0, 0.3, 0.3])  # before the data speak
_BLOCK_SD, _COLUMN_SD = 2.0, 0.5  # of the log of a factor
_DECAY = 3.0  # cosine k has a variance of k to minus this
_POSITION_SCALE = 6.0  # brings a position's variance to that of a cosine


class Setting(NamedTuple):
    """What the caller has said."""

    c: float | Interval | None
    labelling: Collection[int]  # columns of X
    pooled: bool  # whether the rows are case-control samples
    interactions: bool


def fit_smooth(
    source: RowSource, sample: Sample, basis: Basis, setting: Setting, **options: Any
) -> tuple[Design, Estimate, float]:
    """Fit all the rows, in this additive basis and any bumps that a pilot fit adds.

    The last item is the risk of the model's predictions for those rows.
    """
    n_columns = sample.X.shape[1]
    pilot = _with_labelling(sample.design(basis), setting)
    evenness = measure_spread(pilot).evenness
    node = _fit_pilot(pilot, n_columns, evenness, setting.c)
    if setting.interactions:
        basis = add_bumps(pilot, node.theta)

    design = _with_labelling(viewed_design(source, View(basis)), setting)
    relevance = basis_relevance(design, n_columns, evenness, node.factors)
    spread, c = Spread.even(design), setting.c
    found = fit_by_evidence(design, c, spread=spread, relevance=relevance, **options)
    if any(term.kind == SCORE for term in basis.terms):
        return design, *_recount(design, found)
    return design, found, found.solution.risk


def _with_labelling(design: Design, setting: Setting) -> Design:
    basis = design.source.view.basis
    assert basis is not None
    columns = np.flatnonzero(np.isin(basis.sources, [*setting.labelling]))
    return with_labelling(design, columns, setting.c, setting.pooled)


def _fit_pilot(
    design: Design, n_columns: int, evenness: Floats, c: float | Interval | None
) -> Node:
    relevance = basis_relevance(design, n_columns, evenness)
    laplace = Laplace(design, relevance.shares, _PILOT_ITER)
    start = null_model(design, central_frequency(c, design.share))
    node = laplace.node(start, TYPICAL_LOG_TAU)
    return relevance.adapt(laplace.node, _PILOT_ROUNDS)(node.theta, node.log_tau, node)


def _recount(design: Design, found: Estimate) -> tuple[Estimate, float]:
    """Predictions leave no label out of a level's score, which lowers the count."""
    basis, labelling = design.source.view
    assert basis is not None
    source = design.source.with_view(View(basis._replace(leave_out=False), labelling))
    totals = Totals(Design(source, design.moments, True))
    theta, shift = totals.match_count(found.solution.theta, 0.0)
    return found._replace(unlabeled_shift=shift), totals.risk(theta)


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
    groups = np.hstack(
        [
            _BLOCK_SD * (blocks[:, None] == _BLOCKS),
            _COLUMN_SD * (basis.sources[:, None] == np.arange(n_columns)),
        ]
    )
    return Relevance(
        base, groups, np.zeros(groups.shape[1]) if start is None else start
    )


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
