"""How each column's values lie: evenly, in a few rows, or with outliers.

Everything comes from weighted sums, so neither the storage nor a column's origin and
units can change it.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pufast._design.block import GRADIENT_AT, SPREAD, Block
from pufast._design.design import Design
from pufast._design.moments import select_columns
from pufast._theta import COEF, INTERCEPT, make_theta
from pufast._types import Floats, Matrix

_TRIM = 3.0  # standard deviations; up to a tenth of the rows can lie beyond them
_MAX_TRIMS = 4  # each uncovers outliers of a smaller size
_SUSPECT = 0.4  # outliers that dominate a column leave it less even than this
_FAITHFUL = 0.15  # how far a sample's variance may be from that of all rows
_EVEN = 0.2  # below this, what trimming leaves is itself a rare feature
_BULK = 0.8  # the least share of the rows that trimming may leave
_USUAL_SIZE = 0.6  # a normal column is at least 0.8 from any point, on average
_DOMINANT = 5.0  # the standard deviation over the bulk's, where outliers dominate
_BLOCK_ENTRIES = 1 << 17  # a copy of this size costs little memory


class Spread(NamedTuple):
    """The columns without their outliers, in those where outliers dominate."""

    mean: Floats
    variance: Floats
    # The squared mean deviation over the variance: 0.64 for a normal column, and
    # 4 d (1 - d) for an indicator of a share d of the rows.
    evenness: Floats
    excess: Floats  # the whole column's standard deviation over this one

    @classmethod
    def even(cls, design: Design) -> Self:
        """For columns that are bounded, and so can have no outliers."""
        moments, ones = design.moments, np.ones(design.n_features)
        return cls(moments.mean, moments.variance, ones, ones)


def measure_spread(design: Design) -> Spread:
    """No pass if a sample shows that all columns are even. Otherwise one, and a few
    more if some column is uneven."""
    mean, variance = design.moments.mean, design.moments.variance
    if design.sample is not None and (found := _even_spread(design.sample)):
        return found
    deviation = _within(design, mean, np.full(len(mean), np.inf))[3]
    evenness = (variance > 0) * deviation**2 / np.maximum(variance, 1e-300)
    found = Spread(mean.copy(), variance.copy(), evenness, np.ones(len(mean)))
    pending, center, sd = (
        (variance > 0) & (evenness < _SUSPECT),
        mean,
        np.sqrt(variance),
    )
    for _ in range(_MAX_TRIMS):
        if not pending.any():
            break
        kept, offset, square, deviation = _within(design, center, _TRIM * sd)
        # Rounding hides a spread far below the offset; the next pass looks closer.
        trimmed = np.sqrt(np.maximum(square - offset**2, 1e-14 * square))
        pending &= (kept > _BULK) & (trimmed > 1e-13 * (np.abs(center) + np.abs(mean)))
        settled = pending & (trimmed > sd / 2)
        center, sd, pending = center + offset, trimmed, pending & ~settled
        dominated, even = variance > (_DOMINANT * sd) ** 2, deviation**2 > _EVEN * sd**2
        j = settled & dominated & even
        found.mean[j], found.variance[j] = center[j], sd[j] ** 2
        found.evenness[j] = (deviation[j] / sd[j]) ** 2
        found.excess[j] = np.sqrt(variance[j]) / sd[j]
    return found


def find_outliers(design: Design) -> Floats:
    """A `Spread`'s `excess` alone, skipping columns that can have no outliers."""
    moments, block, excess = design.moments, design.block, np.ones(design.n_features)
    if block is not None and not isinstance(block.X, np.ndarray):
        weight = np.ones(block.n_rows) if block.weight is None else block.weight
        columns = np.flatnonzero(column_density(block.X, weight) > _EVEN / 4)
        if len(columns):
            excess[columns] = measure_spread(select_columns(design, columns)).excess
        return excess
    # The first pass measured dense rows from one of them. With outliers, the mean
    # distance from any row is small beside the standard deviation, or else large.
    size, sd = moments.size, np.sqrt(moments.variance)
    suspects = (sd > 0) & ((size < _USUAL_SIZE * sd) | (size > _TRIM * sd))
    return measure_spread(design).excess if suspects.any() else excess


def without_outliers(design: Design, spread: Spread) -> Design:
    """The same rows, standardised by the bulk of each column."""
    moments = replace(design.moments, mean=spread.mean, variance=spread.variance)
    return design.with_moments(moments)


def _even_spread(sample: Design) -> Spread | None:
    """A sample that has a column's variance has missed no outliers that matter."""
    mean, variance = sample.moments.mean, sample.moments.variance
    square, deviation = _within(sample, mean, np.full(len(mean), np.inf))[2:]
    evenness = (variance > 0) * deviation**2 / np.maximum(square, 1e-300)
    even = (evenness > _SUSPECT) & (np.abs(square - variance) < _FAITHFUL * variance)
    if not even.all(where=variance > 0):
        return None
    return Spread(mean, variance, evenness, np.ones(len(mean)))


def _within(design: Design, center: Floats, limit: Floats) -> Floats:
    """The share of rows with |x - center| <= limit, and their mean d, d^2 and |d|."""
    p = design.n_features
    task = partial(
        _sums, make_theta(p, center - design.source.origin), make_theta(p, limit)
    )
    sums = sum(design.source.map(task), np.zeros((4, p)))
    sums[1:] /= np.maximum(sums[0], 1e-300)
    sums[0] /= design.weight
    return sums


def _sums(center: Floats, limit: Floats, block: Block) -> Floats:
    sums = block.sums(SPREAD, theta=center.copy(), direction=limit.copy())
    sums = sums[GRADIENT_AT:].reshape(5, -1)
    found = sums[:4, COEF]
    if not isinstance(block.X, np.ndarray):  # add the zeros that are not stored
        d, zeros = -center[COEF], np.maximum(sums[0, INTERCEPT] - sums[4, COEF], 0)
        zeros *= np.abs(d) <= limit[COEF]
        found += zeros * np.array([np.ones_like(d), d, d * d, np.abs(d)])
    return found


def column_density(X: Matrix, weight: Floats) -> Floats:
    """The weighted share of each column's entries that are not zero."""
    (n, p), totals = X.shape, np.zeros(X.shape[1])
    step = max(max(_BLOCK_ENTRIES, p) * n // max(X.size, 1), 1)
    for start in range(0, n, step):
        rows = slice(start, start + step)
        totals += _filled_weight(X[rows], weight[rows])
    return totals / weight.sum()


def _filled_weight(X: Matrix, weight: Floats) -> Floats:
    if isinstance(X, np.ndarray):
        return np.einsum("i,ij->j", weight, X != 0)
    return weight @ sparse.csr_array((X.data != 0, X.indices, X.indptr), shape=X.shape)
