"""Find a column that gives some labels away.

c is read off the labeled share of the likeliest rows. So where a column marks rows that
are all labeled, as a treatment after a diagnosis does, c comes out near 1.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pufast._data.data import concatenate
from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.source import RowSource, T
from pufast._design.view import View
from pufast._selection.scores import tabulate, top_bin
from pufast._types import Flags, Floats

# Minus the log of the chance that so many rows of some column would all be labeled, if
# c were what the other rows say.
_SURPRISE = 10.0
SUSPECT_C = 0.8  # a large leak takes c past this, and the other rows stay below it
_SLIGHT = 0.25  # of the rows that the worst column marks
_DENSE_ENTRIES = 1 << 19  # of sparse rows at a time


class Leak(NamedTuple):
    column: int  # of the design
    share: float  # of the labeled rows, which lie beyond all the unlabeled ones in it
    elsewhere: float  # the labeled share among the likeliest of the other rows


def find_leak(design: Design, theta: Floats) -> Leak | None:
    """The column with the most labeled rows beyond the range of the unlabeled ones,
    unless the other rows make that likely enough. Large data are sampled."""
    some = design.sample or design
    source, basis = some.source, some.source.view.basis
    if basis is not None and basis.width > basis.additive_width:
        source = source.with_view(View(basis.additive()))
    lows, highs, counts = zip(*_map_slices(source, _unlabeled_range), strict=True)
    low, high = np.min(lows, axis=0), np.max(highs, axis=0)
    beyond = np.sum(_map_slices(source, partial(_weight_beyond, low, high)), axis=0)
    beyond[design.labelling_columns] = 0
    column = int(np.argmax(beyond))
    # What one unlabeled row weighs, in a sample whose weights add up to 1.
    unit = 1.0 if some is design else (1 - design.share) / sum(counts)
    marked, least = beyond[column] / unit, _SURPRISE + math.log(len(beyond))
    if -marked * math.log(design.share) < least:
        return None

    is_slight = beyond < _SLIGHT * beyond[column]  # the others may be leaks too
    low[is_slight], high[is_slight] = -np.inf, np.inf
    parts = _map_slices(source, partial(_unmarked, low, high))
    rows, labeled, weight = concatenate(parts)
    raw = some.source_theta(theta)
    z = np.concatenate(some.source.map(lambda block: block.predictors(raw)))
    table = tabulate(z[rows], labeled[rows], weight[rows] / unit)
    elsewhere = top_bin(table) if table.labeled.any() else 0.0
    surprise = -marked * math.log(max(elsewhere, design.share))
    if elsewhere > SUSPECT_C or surprise < least:
        return None
    return Leak(column, beyond[column] / (weight @ labeled), elsewhere)


def _map_slices(source: RowSource, function: Callable[..., T]) -> list[T]:
    """function(X, labeled, weight), for each of the `_slices` of each block."""
    return [*chain(*source.map(lambda block: [*starmap(function, _slices(block))]))]


def _slices(whole: Block) -> Iterator[tuple[Floats, Flags, Floats]]:
    """Dense columns, labels and weights, for a few rows at a time."""
    for _, block in whole.slices():
        columns = block.columns()
        weight = np.ones(block.n_rows) if block.weight is None else block.weight
        step = max(_DENSE_ENTRIES // columns.shape[1], 1)
        for rows in (slice(k, k + step) for k in range(0, block.n_rows, step)):
            X = columns[rows].toarray() if sparse.issparse(columns) else columns[rows]
            yield X, block.labeled[rows], weight[rows]


def _unlabeled_range(X: Floats, s: Flags, w: Floats) -> tuple[Floats, Floats, int]:
    """Each column's lowest and highest value in the unlabeled rows, and their count."""
    own = X.T.compress(~s & (w > 0), axis=1)
    return own.min(1, initial=np.inf), own.max(1, initial=-np.inf), int((~s).sum())


def _weight_beyond(low: Floats, high: Floats, X: Floats, s: Flags, w: Floats) -> Floats:
    X = X.T.compress(s, axis=1).T
    return np.einsum("i,ij", w[s], (low > X) | (high < X))


def _unmarked(
    low: Floats, high: Floats, X: Floats, s: Flags, w: Floats
) -> tuple[Flags, Flags, Floats]:
    """Which rows have weight and lie within these ranges; and labels and weights."""
    return ((low <= X) & (high >= X)).all(axis=1) & (w > 0), s, w
