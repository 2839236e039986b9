"""Fit the smooth model: an additive fit to a sample first, and then the whole."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._design.memory import viewed_design
from pufast._design.source import RowSource
from pufast._design.spread import Spread, measure_spread
from pufast._design.view import SCORE, Basis, View
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.labelling import with_labelling
from pufast._inference.laplace import TYPICAL_LOG_TAU, Laplace
from pufast._inference.node import Node
from pufast._inference.totals import Totals
from pufast._inference.uncertainty import Estimate, central_frequency
from pufast._smooth.interactions import add_bumps
from pufast._smooth.prior import basis_relevance
from pufast._smooth.sample import Sample
from pufast._solvers.minimize import null_model
from pufast._types import Floats, Interval

_PILOT_ROUNDS, _PILOT_ITER = 6, 100


class Setting(NamedTuple):
    """What the caller has said."""

    c: float | Interval | None
    labelling: Collection[int]  # columns of X
    pooled: bool  # whether the rows are case-control samples
    interactions: bool


def fit_smooth(
    source: RowSource, sample: Sample, basis: Basis, setting: Setting, **options: Any
) -> tuple[Design, Estimate]:
    """`basis` is the additive one; the design's has the bumps too."""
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
        found = _recount(design, found)
    return design, found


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


def _recount(design: Design, found: Estimate) -> Estimate:
    """Predictions leave no label out of a level's score, which lowers the count."""
    basis, labelling = design.source.view
    assert basis is not None
    source = design.source.with_view(View(basis._replace(leave_out=False), labelling))
    predicted = Design(source, design.moments, True)
    shift = Totals(predicted).match_count(found.solution.theta, 0.0)[1]
    return found._replace(unlabeled_shift=shift)
