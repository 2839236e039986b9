"""The additive part of the smooth model's basis: a few terms for each column of X.

A column of numbers gets a line and a cosine basis. Categories and free text get the
indicators and scores of their `Encoding`. Missing values get an indicator.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from pufast._columns.encoding import Encoding
from pufast._data.tables import AMOUNTS
from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.moments import viewed_design
from pufast._design.source import RowSource
from pufast._design.view import CURVE, INDICATORS, MISSING, Basis, Term, View
from pufast._objective import Objective
from pufast._solvers.minimize import null_model
from pufast._theta import COEF
from pufast._types import Flags, Floats

_MOST_ROWS, _MOST_ENTRIES = 1 << 15, 1 << 21
_KNOTS = 17
# The tails are clipped, so that no outlier sets a slope: this share of the rows, or
# this many if that is less.
_TAIL_SHARE, _TAIL_ROWS = 0.005, 20
_COSINES, _ALL_COSINES = 6, 200  # for one column, and for all together
DECAY = 3.0  # cosine k has a prior variance that goes as k^-DECAY
_BEND = 2  # the cosine that has the shape of a U
_LARGEST, _NARROWEST = 1e150, 1e-150  # beyond these, a slope could overflow
_UNDER = 1 - 1e-12  # so that rounding cannot move a quantile to the next value
_ROUNDING = 4 * float(np.finfo(np.float64).eps)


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
    """The `Sample` of a source. `weight` is the total of its rows, of which `share` is
    labeled, and `width` is the number of columns that vary."""
    size, threads = min(_MOST_ROWS, _MOST_ENTRIES // width), source.threads
    factor = 1.0
    if source.n_rows > size:
        source, factor = source.subsample(size, share), weight * size / source.n_rows
    X, labeled, counts = map(np.concatenate, zip(*source.map(_rows), strict=True))
    return Sample(np.asfortranarray(X), labeled, factor * counts, threads)


def _rows(block: Block) -> tuple[Floats, Flags, Floats]:
    weight = np.ones(block.n_rows) if block.weight is None else block.weight
    kept = weight > 0
    return block.X[kept].astype(np.float64), block.labeled[kept], weight[kept]


def additive_basis(
    encoding: Encoding, sample: Sample, labelling: Collection[int]
) -> Basis:
    """The basis without products. Labelling columns get only straight lines, and
    contrasts with their commonest level, so that their effects can be quoted."""
    columns, weight = encoding.columns, sample.weight
    X = sample.X[:, : len(columns)]
    numeric = (j for j, c in enumerate(columns) if c.kind in AMOUNTS)
    curves = [curve for j in numeric if (curve := fit_curve(j, X[:, j], weight))]
    terms = limit_cosines([c for c in curves if c.column not in labelling], sample)
    terms += [c._replace(fill=c.fill[:1]) for c in curves if c.column in labelling]
    for j, common in encoding.common.items():
        if len(own := np.sort(common[j in labelling :])):
            terms.append(Term(INDICATORS, j, own))
    terms += encoding.scores

    missing = np.isnan(X)
    partly = np.flatnonzero(missing.any(0) & ~missing.all(0))
    terms += [Term(MISSING, int(j)) for j in partly]
    if all(term.column in labelling for term in terms):  # a basis cannot be empty
        terms.append(Term(MISSING, min(set(range(X.shape[1])) - set(labelling))))
    terms.sort(key=lambda t: (t.column in labelling or not t.has_many_levels, t.column))
    # Positives often lie in the middle of every column, or at the ends of every one.
    widths = np.array([term.width for term in terms])
    bends = np.array([term.kind == CURVE for term in terms]) & (widths > _BEND)
    shared = (widths.cumsum() - widths + _BEND)[bends & (bends.sum() > 1)]
    return Basis((*terms,), shared=shared, held_out=True)


def fit_curve(column: int, x: Floats, weight: Floats) -> Term | None:
    """A column's curve, with as many cosines as its values allow; None if constant.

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
    first, last = np.searchsorted(below, np.array([tail, 1 - tail]) * total * _UNDER)
    # Half of the mass is spread over the distinct values, or a common one would take
    # every knot.
    mass = weight / total + 1 / len(values)
    below = mass.cumsum()
    quantiles = np.linspace(below[first], below[last], _KNOTS) * _UNDER
    at = _distinct(values, np.searchsorted(below, quantiles))
    if len(at) < 2:  # nearly all rows hold one value, so the tails are all there is
        at = _distinct(values, np.append(at, [0, len(values) - 1]))
    if len(at) < 2:
        return None
    knots, ranks = values[at], (below - mass / 2)[at]
    positions = (_to_unit(knots) + _to_unit(ranks)) / 2

    cosines = min(_COSINES, at[-1] - at[0]) if at[-1] - at[0] > 1 else 0
    u = np.interp(values, knots, positions)
    shapes = [np.interp(values, knots[[0, -1]], [0, 1]), u]
    shapes += [np.cos(np.pi * k * u) for k in range(2, cosines + 1)]
    fill = np.average(shapes[: cosines + 1], axis=1, weights=weight)
    return Term(CURVE, column, knots, positions, fill)


def limit_cosines(curves: list[Term], sample: Sample) -> list[Term]:
    """Cut the curves to `_ALL_COSINES` cosines in all. Columns whose cosines say most
    about the labels, by a score test, keep most. Higher cosines need more evidence."""
    if sum(curve.width - 1 for curve in curves) <= _ALL_COSINES:
        return curves
    design = sample.design(Basis((*curves,)))
    slopes = Objective(design).gradient(null_model(design, 1.0))[1][COEF]
    squares = design.weight * slopes**2 / (design.share * (1 - design.share))
    owner = np.repeat(np.arange(len(curves)), [curve.width for curve in curves])
    order = np.concatenate([np.arange(curve.width) for curve in curves])
    excess = np.bincount(owner, (squares - 1) * (order > 0))
    owner, order = owner[order > 0], order[order > 0]
    claim = np.logaddexp(excess, 1)[owner] / order**DECAY
    kept = owner[np.argsort(-claim, kind="stable")[:_ALL_COSINES]]
    widths = 1 + np.bincount(kept, minlength=len(curves))
    return [c._replace(fill=c.fill[:n]) for c, n in zip(curves, widths, strict=True)]


def _distinct(values: Floats, at: np.ndarray) -> np.ndarray:
    """The indices in `at` whose values differ by more than rounding."""
    at = np.unique(at)
    least = np.maximum(_ROUNDING * np.abs(values[at]), _NARROWEST)
    return at[np.diff(values[at], prepend=-np.inf) > least]


def _to_unit(rising: Floats) -> Floats:
    return (rising - rising[0]) / (rising[-1] - rising[0])
