"""Folds that treat equal rows as they do weights, and ignore the order of the rows.

Equal rows are of two kinds. Copies, as from bootstrapping, share their label, so one
would give away another that is held out. Replicates, as in a table of counts, were
labeled independently, and must be shared among the folds, or a fold would hold all that
is known of them. Only replicates disagree on their labels.
"""

from typing import NamedTuple

import numpy as np

from pufast._data.data import Data
from pufast._data.features import linear_predictor
from pufast._design.design import Design
from pufast._types import Flags, Floats, Indices

N_FOLDS = 5
_ROUNDING = 1e-14  # equal rows can be projected this far apart, relatively
# Replicates give more of the repeated labeled rows an unlabeled equal than this, even
# at c = 0.9. Among copies, a few such conflicts come by accident.
_DISAGREEMENT = 0.2
_LEAST_TO_SPLIT = 50  # rows of each kind, so that chance leaves no fold without any
_MOST_UNITS = 1e9  # beyond this, a random split is an even one


class Deal(NamedTuple):
    """One row for each distinct (x, s) in each fold, with its weight there."""

    rows: Indices
    weight: Floats
    fold: Indices
    is_split: bool  # whether the rows are replicates


def group_by_projection(data: Data, design: Design) -> Indices:
    """A number for each row that equal rows share, in the order of a random projection.

    The numbers do not depend on the columns' units. Rows without weight have 0.
    """
    used = design.inverse_scale > 0
    direction = design.inverse_scale.copy()
    direction[used] *= np.random.default_rng(0).standard_normal(used.sum())
    key = linear_predictor(data.X, direction, 0.0)
    rows = np.flatnonzero(data.counts)
    rows = rows[np.argsort(key[rows], kind="stable")]
    group = np.zeros(len(key), np.intp)
    rises = np.diff(key[rows]) > _ROUNDING * np.abs(key[rows]).max()
    group[rows[1:]] = np.cumsum(rises)
    return group


def deal(
    group: Indices, labeled: Flags, weight: Floats, may_split: bool = True
) -> Deal:
    """Stratified folds, given a `group` that is the same for equal rows."""
    rows = np.flatnonzero(weight)
    cell = 2 * group[rows] + labeled[rows]
    first = np.full(cell.max() + 1, len(weight))
    np.minimum.at(first, cell, rows)
    held = first < len(weight)
    rows, weight = first[held], np.bincount(cell, weight[rows])[held].astype(float)
    group, labeled = group[rows], labeled[rows]
    if may_split and _are_replicates(group, labeled, weight):
        parts = _split_at_random(weight)
        fold, at = np.nonzero(parts)
        return Deal(rows[at], parts[fold, at], fold, True)
    return Deal(rows, weight, stratify(group, labeled), False)


def stratify(group: Indices, labeled: Flags) -> Indices:
    """Each row's fold. Groups stay whole, and those with a label are dealt apart."""
    group = (np.cumsum(np.bincount(group) > 0) - 1)[group]
    known = np.bincount(group, labeled) > 0
    n_folds = min(N_FOLDS, known.sum(), np.count_nonzero(~labeled))
    return (np.where(known, np.cumsum(known), np.cumsum(~known)) % n_folds)[group]


def _are_replicates(group: Indices, labeled: np.ndarray, weight: Floats) -> bool:
    known, total = np.bincount(group, weight * labeled), np.bincount(group, weight)
    repeated = (known > 0) & ((np.round(total) >= 2) | (known < total))
    mixed = repeated & (known < total)
    units = np.maximum(weight, 1)
    enough = min(units[labeled].sum(), units[~labeled].sum()) >= _LEAST_TO_SPLIT
    return bool(enough and known[mixed].sum() > _DISAGREEMENT * known[repeated].sum())


def _split_at_random(weight: Floats) -> Floats:
    """Each fold's part of each weight, as if its rows had been drawn one by one.

    An even split would let the other folds tell what one holds.
    """
    units = np.clip(np.round(weight), 1, _MOST_UNITS).astype(np.int64)
    drawn = np.random.default_rng(0).multinomial(units, np.full(N_FOLDS, 1 / N_FOLDS))
    return drawn.T * (weight / units)
