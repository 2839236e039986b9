"""Find a column that gives some labels away.

c is read off the labeled share of the likeliest rows. So where a column marks rows that
are all labeled, as a treatment after a diagnosis does, c comes out near 1.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pufast._data.data import concatenate
from pufast._design.block import Block
from pufast._design.design import Design
from pufast._selection.scores import tabulate, top_bin
from pufast._theta import frequency
from pufast._types import Flags, Floats

# Minus the log of the chance that so many rows of some column would all be labeled, if
# c were what the other rows say.
_SURPRISE = 10.0
_LOWER = 0.8  # that c over the fitted one, at most
_DENSE_ENTRIES = 1 << 19  # of sparse rows at a time


class Leak(NamedTuple):
    column: int  # of the design
    share: float  # of the labeled rows, which lie beyond all the unlabeled ones in it
    elsewhere: float  # the labeled share among the likeliest of the other rows


def find_leak(design: Design, theta: Floats) -> Leak | None:
    """The column with the most labeled rows beyond the range of the unlabeled ones,
    unless the other rows make that likely enough. Of many rows, it sees a sample."""
    some = design.sample or design
    ranges = np.array(some.source.map(_unlabeled_range))
    ends = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
    beyond = np.sum(some.source.map(partial(_weight_beyond, *ends)), axis=0)
    beyond[design.labelling_columns] = 0
    if (basis := design.source.view.basis) is not None:
        beyond[basis.sources < 0] = 0
    column = int(np.argmax(beyond))
    if not beyond[column]:
        return None
    task = partial(_others, some.source_theta(theta), column, *ends)
    z, labeled, weight = concatenate(some.source.map(task))
    # What one unlabeled row weighs, in a sample whose weights add up to 1.
    unit = 1.0 if some is design else weight[~labeled].mean()
    marked = beyond[column] / unit
    table = tabulate(z, labeled, weight / unit)
    elsewhere = top_bin(table) if labeled.any() else 0.0
    surprise = -marked * math.log(max(elsewhere, design.share))
    is_lower = elsewhere < _LOWER * frequency(theta)
    if not is_lower or surprise < _SURPRISE + math.log(design.n_varying):
        return None
    return Leak(column, marked / (marked + table.labeled.sum()), elsewhere)


def _slices(whole: Block) -> Iterator[tuple[Floats, Flags, Floats]]:
    """Dense columns, labels and weights, for a few rows at a time."""
    for _, block in whole.slices():
        columns = block.columns()
        weight = np.ones(block.n_rows) if block.weight is None else block.weight
        step = max(_DENSE_ENTRIES // columns.shape[1], 1)
        for rows in (slice(k, k + step) for k in range(0, block.n_rows, step)):
            X = columns[rows].toarray() if sparse.issparse(columns) else columns[rows]
            yield X, block.labeled[rows], weight[rows]


def _unlabeled_range(block: Block) -> tuple[Floats, Floats]:
    parts = (X[~labeled & (weight > 0)] for X, labeled, weight in _slices(block))
    ends = [(X.min(0, initial=np.inf), X.max(0, initial=-np.inf)) for X in parts]
    return np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]


def _weight_beyond(low: Floats, high: Floats, block: Block) -> Floats:
    parts = (w[s] @ ((low > X[s]) | (high < X[s])) for X, s, w in _slices(block))
    return np.sum([*parts], axis=0)


def _others(
    theta: Floats, column: int, low: Floats, high: Floats, block: Block
) -> tuple[Floats, Flags, Floats]:
    """The scores, labels and weights of the rows that the column does not mark."""
    parts = [(X[:, column].copy(), s, w) for X, s, w in _slices(block)]
    x, labeled, weight = concatenate(parts)
    rows = (low[column] <= x) & (x <= high[column]) & (weight > 0)
    return block.predictors(theta)[rows], labeled[rows], weight[rows]
