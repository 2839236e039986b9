"""The terms of columns of categories.

The commonest levels get a column each. The rest share one, which holds each level's
rate of labels, shrunk towards the overall rate. While fitting, that rate leaves out the
row at hand, so a level's own labels cannot vouch for it.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._design.block import Block
from pufast._design.source import RowSource
from pufast._design.view import INDICATORS, SCORE, Term
from pufast._types import Flags, Floats
from pufast._validation.cells import OTHER

_MOST_INDICATORS = 300  # of all columns together
_LEAST_WEIGHT, _LEAST_SHARE = 5.0, 1e-4  # of a level with a column of its own
_MANY_LEVELS, _LARGE_LEVEL = 30, 30  # levels; and rows of one that is no ID
_ID_ROWS = 2.5  # a level, on average
_ID_MIXING = 0.15  # of mixed pairs, to those by chance; the model has at least 1 - c
_MOST_SHRINKAGE = 10.0  # in labels at the overall rate


class Tally(NamedTuple):
    """For each level: its code, rows, labeled rows and weight."""

    codes: Floats
    rows: Floats
    labeled: Floats
    weight: Floats


def tally_levels(source: RowSource, columns: Sequence[int]) -> dict[int, Tally]:
    """One pass over all the rows, since a sample would hold few of each level."""
    if not columns:
        return {}
    by_column = zip(*source.map(partial(_tally_block, columns)), strict=True)
    tallies = (_tally(*np.hstack(parts)) for parts in by_column)
    return dict(zip(columns, tallies, strict=True))


def fit_levels(tallies: dict[int, Tally]) -> list[Term]:
    usable = {column: _usable_levels(tally) for column, tally in tallies.items()}
    common = {j: _common_levels(tallies[j], usable[j]) for j in tallies}
    # Taking turns, so that one column's thousands cannot crowd out another's few.
    turns = sorted(turn for levels in common.values() for turn in range(len(levels)))
    most = max(turns[_MOST_INDICATORS], 1) if len(turns) > _MOST_INDICATORS else None
    terms = []
    for column, tally in tallies.items():
        own = np.sort(common[column][:most])
        if len(own) and len(tally.codes) > 1:
            terms.append(Term(INDICATORS, column, tally.codes[own]))
        others = np.setdiff1d(np.flatnonzero(usable[column]), own)
        if len(others) and 0 < tally.labeled.sum() < tally.rows.sum():
            scores = _scores(tally, others)
            terms.append(Term(SCORE, column, tally.codes[others], scores))
    return terms


def fit_contrasts(column: int, tally: Tally, most: int) -> Term | None:
    """Indicators of up to `most` common levels, against the commonest and the rare."""
    own = np.sort(_common_levels(tally, _usable_levels(tally))[1 : most + 1])
    return Term(INDICATORS, column, tally.codes[own]) if len(own) else None


def _usable_levels(tally: Tally) -> Flags:
    """Those of several rows; but in a column of IDs, only the large ones.

    Rows with one ID are one person or site, and would give each other's label away.
    Such levels are nearly as many as the rows, or are all labeled or all unlabeled.
    """
    named, rows = tally.codes != OTHER, tally.rows
    small = np.flatnonzero(named & (rows > 1) & (rows < _LARGE_LEVEL))
    n_levels = np.count_nonzero(named) + rows[~named].sum()
    many = n_levels >= _MANY_LEVELS and rows.sum() < _ID_ROWS * n_levels
    if many or (len(small) >= _MANY_LEVELS and _are_pure(tally, small)):
        return named & (rows >= _LARGE_LEVEL)
    return rows > 1


def _are_pure(tally: Tally, levels: np.ndarray) -> bool:
    """Whether the labels within these levels differ far less than by chance."""
    rows, labeled = tally.rows[levels], tally.labeled[levels]
    rate = labeled.sum() / rows.sum()
    by_chance = rate * (1 - rate) * (rows * (rows - 1)).sum()
    return bool((labeled * (rows - labeled)).sum() < _ID_MIXING * by_chance)


def _correlation(tally: Tally, levels: np.ndarray) -> float:
    """Of two labels within one of these levels, from the moments."""
    rate = tally.labeled.sum() / tally.rows.sum()
    rows, labeled = tally.rows[levels], tally.labeled[levels]
    excess = (labeled - rate * rows) ** 2 / max(rate * (1 - rate), 1e-300) - rows
    return float(excess.sum() / (rows * (rows - 1)).sum())


def _common_levels(tally: Tally, usable: Flags) -> np.ndarray:
    """Those that can bear a column of their own, the commonest first."""
    least = max(_LEAST_WEIGHT, _LEAST_SHARE * tally.weight.sum())
    order = np.argsort(-tally.weight, kind="stable")
    return order[((tally.weight >= least) & usable)[order]]


def _scores(tally: Tally, levels: np.ndarray) -> Floats:
    """The log-odds of a label, less the overall ones: for a new row, and without one
    unlabeled or one labeled row. The beta prior's strength comes from the moments."""
    rate = tally.labeled.sum() / tally.rows.sum()
    rows, labeled = tally.rows[levels, None], tally.labeled[levels, None]
    most = _MOST_SHRINKAGE / min(rate, 1 - rate)
    strength = max(1 / max(_correlation(tally, levels), 1 / most) - 1, 1.0)
    yes = np.maximum(labeled - [0, 0, 1], 0) / rate + strength
    no = np.maximum(rows - labeled - [0, 1, 0], 0) / (1 - rate) + strength
    return np.log(yes / no).ravel()


def _tally(codes: Floats, *counts: Floats) -> Tally:
    distinct, places = np.unique(codes, return_inverse=True)
    return Tally(distinct, *np.array([np.bincount(places, each) for each in counts]))


def _tally_block(columns: Sequence[int], block: Block) -> list[Floats]:
    weight = np.ones(block.n_rows) if block.weight is None else block.weight
    tallies = []
    for column in columns:
        rows = np.isfinite(block.X[:, column]) & (weight > 0)
        counts = np.ones(rows.sum()), block.labeled[rows], weight[rows]
        tallies.append(np.array(_tally(block.X[rows, column], *counts), np.float64))
    return tallies
