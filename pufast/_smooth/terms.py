"""The additive part of the smooth model's basis: a few terms for each column of X.

A column of numbers gets a line and a cosine basis. In a column of categories, the
commonest levels get an indicator each. The rest share one term, a target encoding: each
level's rate of labels, shrunk towards the overall rate. While fitting, that rate leaves
out the row at hand, which would give its own label away. Missing values get an
indicator.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._data.tables import OTHER
from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.moments import viewed_design
from pufast._design.source import RowSource
from pufast._design.view import CURVE, INDICATORS, MISSING, SCORE, Basis, Term, View
from pufast._types import Flags, Floats

_MOST_ROWS, _MOST_ENTRIES = 1 << 15, 1 << 21
_MOST_CONTRASTS = 20  # of one labelling column
_KNOTS = 17
# The tails are clipped, so that no outlier sets a slope: this share of the rows, or
# this many if that is less.
_TAIL_SHARE, _TAIL_ROWS = 0.005, 20
_COSINES, _ALL_COSINES = 6, 200  # for one column, and for all together
_LARGEST, _NARROWEST = 1e150, 1e-150  # beyond these, a slope could overflow
_ROUNDING = 4 * float(np.finfo(np.float64).eps)
_MOST_INDICATORS = 300  # of all columns together
_LEAST_WEIGHT, _LEAST_SHARE = 5.0, 1e-4  # of a level with a column of its own
_MANY_LEVELS, _LARGE_LEVEL = 30, 30  # levels; and rows of one that is no ID
_ID_ROWS = 2.5  # a level, on average
_ID_MIXING = 0.15  # of mixed pairs, to those by chance; the model has at least 1 - c
_MOST_SHRINKAGE = 10.0  # in labels at the overall rate


class Sample(NamedTuple):
    """All the rows that have weight, or a weighted few thousand that stand for them."""

    X: Floats
    labeled: Flags
    weight: Floats
    threads: int

    def design(self, basis: Basis) -> Design:
        block = Block(self.X, self.labeled, self.weight, None, self.threads)
        return viewed_design(block, View(basis))


def draw_sample(source: RowSource, weight: float, share: float, width: int) -> Sample:
    """`weight` is that of all the rows, of which `share` is labeled, and `width` is the
    number of columns that vary."""
    size, threads = min(_MOST_ROWS, _MOST_ENTRIES // width), source.threads
    factor = 1.0
    if source.n_rows > size:
        source, factor = source.subsample(size, share), weight * size / source.n_rows
    X, labeled, counts = map(np.concatenate, zip(*source.map(_rows), strict=True))
    return Sample(X, labeled, factor * counts, threads)


def _rows(block: Block) -> tuple[Floats, Flags, Floats]:
    weight = np.ones(block.n_rows) if block.weight is None else block.weight
    kept = weight > 0
    return block.X[kept].astype(np.float64), block.labeled[kept], weight[kept]


def additive_basis(
    source: RowSource,
    sample: Sample,
    categorical: Collection[int],
    labelling: Collection[int],
) -> Basis:
    """Labelling columns get straight lines and plain contrasts, which can be quoted."""
    X, weight = sample.X, sample.weight
    numeric = (j for j in range(X.shape[1]) if j not in categorical)
    curves = [curve for j in numeric if (curve := fit_curve(j, X[:, j], weight))]
    terms = limit_cosines([curve for curve in curves if curve.column not in labelling])
    terms += [c._replace(fill=c.fill[:1]) for c in curves if c.column in labelling]

    tallies = tally_levels(source, sorted(categorical))
    terms += fit_levels({j: tallies[j] for j in tallies if j not in labelling})
    contrasts = (fit_contrasts(j, tallies[j]) for j in tallies if j in labelling)
    terms += filter(None, contrasts)

    missing = np.isnan(X)
    partly = np.flatnonzero(missing.any(0) & ~missing.all(0))
    terms += [Term(MISSING, int(j)) for j in partly]
    if all(term.column in labelling for term in terms):  # a basis cannot be empty
        terms.append(Term(MISSING, min(set(range(X.shape[1])) - set(labelling))))
    return Basis(tuple(sorted(terms, key=lambda term: term.column)), leave_out=True)


def fit_curve(column: int, x: Floats, weight: Floats) -> Term | None:
    """As many cosines as the values can tell apart; None if the column is constant.

    A value's position is halfway between its rank and its place in the range. Ranks
    alone would stretch the dense middle, and places alone squeeze a skewed column.
    """
    present, finite = ~np.isnan(x), x[np.abs(x) < _LARGEST]
    varies = len(finite) > 0 and np.ptp(finite) > 0
    limits = (finite.min(), finite.max()) if varies else (-_LARGEST, _LARGEST)
    values, places = np.unique(x[present].clip(*limits), return_inverse=True)
    weight = np.bincount(places, weight[present], len(values)).astype(np.float64)
    if len(values) < 2:
        return None
    below, total = weight.cumsum(), weight.sum()
    tail = min(_TAIL_SHARE, _TAIL_ROWS / total)
    quantiles = np.linspace(tail, 1 - tail, _KNOTS) * total * (1 - 1e-12)
    at = _distinct(values, np.searchsorted(below, quantiles))
    if len(at) < 2:  # nearly all rows hold one value, so the tails are all there is
        at = _distinct(values, np.append(at, [0, len(values) - 1]))
    if len(at) < 2:
        return None
    knots, ranks = values[at], (below - weight / 2)[at]
    positions = (_to_unit(knots) + _to_unit(ranks)) / 2

    cosines = min(_COSINES, at[-1] - at[0]) if at[-1] - at[0] > 1 else 0
    u = np.interp(values, knots, positions)
    shapes = [np.interp(values, knots[[0, -1]], [0, 1]), u]
    shapes += [np.cos(np.pi * k * u) for k in range(2, cosines + 1)]
    fill = np.average(shapes[: cosines + 1], axis=1, weights=weight)
    return Term(CURVE, column, knots, positions, fill)


def limit_cosines(curves: list[Term]) -> list[Term]:
    """Fewer for each column, where there are many."""
    most = _ALL_COSINES // max(sum(curve.width > 1 for curve in curves), 1)
    return [curve._replace(fill=curve.fill[: most + 1]) for curve in curves]


def _distinct(values: Floats, at: np.ndarray) -> np.ndarray:
    """Those of the indices whose values differ by more than rounding."""
    at = np.unique(at)
    least = np.maximum(_ROUNDING * np.abs(values[at]), _NARROWEST)
    return at[np.diff(values[at], prepend=-np.inf) > least]


def _to_unit(rising: Floats) -> Floats:
    return (rising - rising[0]) / (rising[-1] - rising[0])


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


def fit_contrasts(column: int, tally: Tally) -> Term | None:
    """Indicators of the common levels, against the commonest and the rare."""
    own = np.sort(_common_levels(tally, _usable_levels(tally))[1:][:_MOST_CONTRASTS])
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
