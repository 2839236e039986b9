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
from pufast._types import Floats

_MOST_INDICATORS = 300  # of all columns together
_LEAST_WEIGHT, _LEAST_SHARE = 5.0, 1e-4  # of a level with a column of its own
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
    # Taking turns, so that one column's thousands cannot crowd out another's few.
    common = {column: _common_levels(tally) for column, tally in tallies.items()}
    turns = sorted(turn for levels in common.values() for turn in range(len(levels)))
    most = turns[_MOST_INDICATORS] if len(turns) > _MOST_INDICATORS else None
    terms = []
    for column, tally in tallies.items():
        own = np.sort(common[column][: most and max(most, 1)])
        if len(own) and len(tally.codes) > 1:
            terms.append(Term(INDICATORS, column, tally.codes[own]))
        others = np.setdiff1d(np.flatnonzero(tally.rows > 1), own)
        if len(others) and 0 < tally.labeled.sum() < tally.rows.sum():
            terms.append(
                Term(SCORE, column, tally.codes[others], _scores(tally, others))
            )
    return terms


def fit_contrasts(column: int, tally: Tally, most: int) -> Term | None:
    """Indicators of up to `most` common levels, against the commonest and the rare."""
    own = np.sort(_common_levels(tally)[1 : most + 1])
    return Term(INDICATORS, column, tally.codes[own]) if len(own) else None


def _common_levels(tally: Tally) -> np.ndarray:
    """Those that can bear a column of their own, the commonest first."""
    least = max(_LEAST_WEIGHT, _LEAST_SHARE * tally.weight.sum())
    order = np.argsort(-tally.weight, kind="stable")
    return order[((tally.weight >= least) & (tally.rows > 1))[order]]


def _scores(tally: Tally, levels: np.ndarray) -> Floats:
    """The log-odds of a label, less the overall ones: for a new row, and without one
    unlabeled or one labeled row. The beta prior's strength comes from the moments."""
    rate = tally.labeled.sum() / tally.rows.sum()
    rows, labeled = tally.rows[levels, None], tally.labeled[levels, None]
    excess = ((labeled - rate * rows) ** 2 / (rate * (1 - rate)) - rows).sum()
    correlation = excess / (rows * (rows - 1)).sum()
    most = _MOST_SHRINKAGE / min(rate, 1 - rate)
    strength = max(1 / max(correlation, 1 / most) - 1, 1.0)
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
