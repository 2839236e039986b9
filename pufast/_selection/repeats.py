"""Folds that treat equal rows and weights alike, and keep copies of a row together.

Equal rows are of two kinds. Copies, as from stacking or bootstrapping, share their
label, so one would give away another that is held out. Replicates, as in a table of
counts, were labeled independently, and must be shared among the folds, or a fold
would hold all that is known of them. Only replicates disagree on their labels.
"""

from dataclasses import replace

import numpy as np

from pufast._design.design import Design
from pufast._reports.prediction import linear_predictor
from pufast._selection.cross_fitting import Fold
from pufast._selection.folds import check_strata
from pufast._types import Floats, Indices
from pufast._validation.problem import Problem

_ROUNDING = 1e-14  # equal rows can be projected this far apart, relatively
# Replicates give more of the repeated labeled rows an unlabeled equal than this, even
# at c = 0.9. Among copies, a few such conflicts come by accident.
_DISAGREEMENT = 0.2
_LEAST_TO_SPLIT = 50  # rows of each kind, so that chance leaves no fold without any
_MOST_UNITS = 1e9  # beyond this, a random split is an even one


def merged_folds(
    problem: Problem, design: Design, n_folds: int
) -> tuple[list[Fold], Floats]:
    """Stratified folds, and how many independent rows each of their rows stands for.

    They depend neither on the order of the rows nor on the columns' units.
    """
    rows, group, weight = _merge(problem, design)
    labeled = problem.labeled[rows]
    if _are_replicates(group, labeled, weight):
        parts = _split_at_random(weight, n_folds)
        fold, at = np.nonzero(parts)
        problem = replace(problem.take(rows[at]), weight=parts[fold, at])
        rows, independent = np.arange(len(at)), problem.counts
    else:
        known = np.bincount(group, labeled) > 0
        n_folds = min(n_folds, check_strata(known.sum(), (~labeled).sum()))
        fold = (np.where(known, np.cumsum(known), np.cumsum(~known)) % n_folds)[group]
        independent = np.ones(len(problem.labeled))
        problem = replace(problem, weight=np.zeros(len(independent)))
        problem.counts[rows] = weight
    folds = [Fold(problem, rows[fold != k], rows[fold == k]) for k in range(n_folds)]
    return folds, independent


def _merge(problem: Problem, design: Design) -> tuple[Indices, Indices, Floats]:
    """One row for each distinct (x, s), the number of its x, and the weight of all.

    They are in the order of a random projection, which also tells equal rows.
    """
    used = design.inverse_scale > 0
    direction = design.inverse_scale.copy()
    direction[used] *= np.random.default_rng(0).standard_normal(used.sum())
    key = linear_predictor(problem.X, direction, 0.0)
    rows = np.flatnonzero(problem.counts)
    rows = rows[np.argsort(key[rows], kind="stable")]
    rises = np.diff(key[rows]) > _ROUNDING * np.abs(key[rows]).max()
    group = np.append(0, np.cumsum(rises))
    cell = 2 * group + problem.labeled[rows]
    _, first, inverse = np.unique(cell, return_index=True, return_inverse=True)
    weight = np.bincount(inverse, problem.counts[rows]).astype(np.float64)
    return rows[first], group[first], weight


def _are_replicates(group: Indices, labeled: np.ndarray, weight: Floats) -> bool:
    known, total = np.bincount(group, weight * labeled), np.bincount(group, weight)
    repeated = (known > 0) & ((np.round(total) >= 2) | (known < total))
    mixed = repeated & (known < total)
    units = np.maximum(weight, 1)
    enough = min(units[labeled].sum(), units[~labeled].sum()) >= _LEAST_TO_SPLIT
    return bool(enough and known[mixed].sum() > _DISAGREEMENT * known[repeated].sum())


def _split_at_random(weight: Floats, n_folds: int) -> Floats:
    """Each fold's part of each weight, as if its rows had been drawn one by one.

    An even split would let the other folds tell what one holds.
    """
    units = np.clip(np.round(weight), 1, _MOST_UNITS).astype(np.int64)
    drawn = np.random.default_rng(0).multinomial(units, np.full(n_folds, 1 / n_folds))
    return drawn.T * (weight / units)
