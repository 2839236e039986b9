"""What is measured of each column before a fit, and the `Design` that is built on it.

The first pass gives the means and variances, and finds NaN, infinity and scales that
floats cannot hold. A column's `Spread` then says whether its values lie evenly, in a
few rows, or with outliers. It comes from weighted sums too, so neither the storage nor
the column's origin and units can change it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pufast._design.block import GRADIENT_AT, MOMENTS, SPREAD, Block
from pufast._design.design import Design
from pufast._design.source import RowSource
from pufast._design.strata import strata_sums
from pufast._design.view import View
from pufast._theta import COEF, INTERCEPT, SCALARS, make_theta
from pufast._types import Flags, Floats, Matrix

# Squares of numbers beyond these, summed over rows, leave float64's range.
_LARGEST, _SMALLEST = 1e100, 1e-100
_EPSILON = {kind: float(np.finfo(kind).eps) for kind in (np.float32, np.float64)}
_BAD_SCALE = f"has a scale outside {_SMALLEST:g} to {_LARGEST:g}. Rescale it."
_PACKED_ENTRIES = 150_000  # a copy of this size stays in the cache
_PACKED_BASIS = 3_000_000  # beyond this, expanding again is as quick as reading
_ROUNDING = 1e-12  # the variance of a basis column that is constant
_PACKED_ROWS = 32  # with fewer, a tile is mostly padding
_OFF_CENTRE = 1e-5  # variance over squared mean, below which centring late loses digits
_TRIM = 3.0  # standard deviations; up to a tenth of the rows can lie beyond them
_MAX_TRIMS = 4  # each uncovers outliers of a smaller size
_SUSPECT = 0.4  # outliers that dominate a column leave it less even than this
_SAMPLE_ERROR = 0.15  # how far a sample's variance may be from that of all rows
_EVEN = 0.2  # below this, what trimming leaves is itself a rare feature
_BULK = 0.8  # the least share of the rows that trimming may leave
_USUAL_SIZE = 0.6  # a normal column is at least 0.8 from any point, on average
_DOMINANT = 5.0  # the standard deviation over the bulk's, where outliers dominate
_BLOCK_ENTRIES = 1 << 17  # a copy of this size costs little memory


class ColumnError(ValueError):
    """A column that cannot be fitted; the layer that knows its name reports it."""

    def __init__(self, column: int, problem: str) -> None:
        super().__init__(column, problem)
        self.column, self.problem = column, problem

    def __str__(self) -> str:
        return self.describe(str(self.column))

    def describe(self, name: str) -> str:
        return f"Column {name} of X {self.problem}"


@dataclass(frozen=True)
class Moments:
    """Weighted totals of the rows, and weighted moments of the columns."""

    weight: float
    labeled: float
    mean: Floats
    variance: Floats
    size: Floats  # the mean distance from some row, or in sparse rows from 0
    design_effect: float  # Kish's, among the unlabeled rows or the labeled: the larger

    def center(self, fit_intercept: bool) -> Floats:
        return self.mean if fit_intercept else np.zeros_like(self.mean)

    def inverse_scale(self, fit_intercept: bool) -> Floats:
        square = self.variance if fit_intercept else self.variance + self.mean**2
        return (square > 0) / np.sqrt(np.maximum(square, 1e-300))


@dataclass(frozen=True)
class PartialMoments:
    """Moments of some rows about a nearby `origin`, so that merging loses no digits.

    With one of the rows as the origin, differences are exact where a column is far
    from zero, as timestamps are, and exactly 0 where it is constant. `mean` is that of
    x - origin, and `size` about that of its magnitude.
    """

    weight: float
    labeled: float
    origin: Floats
    mean: Floats
    variance: Floats
    size: Floats
    strata: Floats  # each stratum's rows, and its squared weights; 0 if unweighted
    epsilon: float  # of the type that the rows came in
    fault: ColumnError | None  # the first column that is not finite

    def finish(self) -> Moments:
        if self.fault is not None:
            raise self.fault
        size, room = self.size, _LARGEST - np.abs(self.origin)
        fine = (size < room) & ((size > _SMALLEST) | (size == 0))
        if not fine.all():
            raise ColumnError(int(np.argmin(fine)), _BAD_SCALE)
        mean = self.origin + self.mean
        # Values that differ by rounding alone, as 0.3 and 0.1 + 0.2 do, are constant.
        varies = self.variance > (self.epsilon * mean) ** 2
        variance, effect = self.variance * varies, self._design_effect()
        return Moments(self.weight, self.labeled, mean, variance, size, effect)

    def _design_effect(self) -> float:
        totals = self.weight - self.labeled, self.labeled
        effects = (
            rows * (squares / total / total)
            for rows, squares, total in zip(*self.strata.tolist(), totals, strict=True)
            if total > 0
        )
        return max([1.0, *effects])


def measure(block: Block) -> PartialMoments:
    """A block's moments, from one pass. Its weights may all be zero."""
    sums = block.sums(MOMENTS)[GRADIENT_AT:].reshape(3, -1)
    total, labeled = sums[0, SCALARS].tolist()
    with np.errstate(over="ignore", invalid="ignore"):
        mean, square, size = sums[:, COEF] / (total or 1)
        variance = np.maximum(square - mean**2, 0)
    finite, epsilon = np.isfinite(size), _EPSILON[block.X.dtype.type]
    fault = None if finite.all() else _diagnose(block, int(np.argmin(finite)))
    strata = np.zeros((2, 2))
    if (weight := block.weight) is not None:
        strata[0] = strata_sums(block.labeled)
        strata[1] = strata_sums(block.labeled, weight, weight)
    return PartialMoments(
        total, labeled, block.origin, mean, variance, size, strata, epsilon, fault
    )


def measure_rows(
    X: Matrix,
    labeled: Flags,
    weight: Floats | None,
    threads: int = 1,
    centred: bool = True,
) -> tuple[Block, PartialMoments]:
    """Measure rows from an origin among them, and return the block that was read.

    Sparse rows are shifted only if they are to be `centred`, and only in the columns
    that are full and far from zero, such as timestamps.
    """
    anchor = 0 if weight is None else int(np.argmax(weight))
    if isinstance(X, np.ndarray):
        block = Block(X, labeled, weight, X[anchor].astype(np.float64), threads)
        return block, measure(block)
    block = Block(X, labeled, weight, None, threads)
    moments = (found := measure(block)).finish()
    far = moments.variance < _OFF_CENTRE * moments.mean**2
    if not (centred and far.any()):
        return block, found
    origin = X[[anchor]].toarray().ravel().astype(np.float64) * far
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    shifted = sparse.csr_array(X - ones @ sparse.csr_array(origin[None]))
    shifted.sum_duplicates()
    block = Block(shifted, labeled, weight, origin, threads)
    return block, measure(block)


def merge(parts: Sequence[PartialMoments]) -> PartialMoments:
    """The moments of all the parts' rows."""
    weights = np.array([part.weight for part in parts])
    origin = parts[int(np.argmax(weights))].origin
    shares = weights[:, None] / (weights.sum() or 1)
    with np.errstate(over="ignore", invalid="ignore"):
        shifts = np.array([part.origin - origin for part in parts])
        shifts[weights == 0] = 0
        means = shifts + [part.mean for part in parts]
        mean = (shares * means).sum(axis=0)
        squares = (means - mean) ** 2 + [part.variance for part in parts]
        variance = (shares * squares).sum(axis=0)
        size = (shares * (np.abs(shifts) + [part.size for part in parts])).sum(axis=0)
    faults = [part.fault for part in parts if part.fault is not None]
    fault = min(faults, key=lambda error: error.column, default=None)
    total, labeled = float(weights.sum()), sum(part.labeled for part in parts)
    epsilon = max(part.epsilon for part in parts)
    strata = np.sum([part.strata for part in parts], axis=0)
    return PartialMoments(
        total, labeled, origin, mean, variance, size, strata, epsilon, fault
    )


def _diagnose(block: Block, column: int) -> ColumnError:
    values = block.X[:, [column]]
    values = values if isinstance(values, np.ndarray) else values.data
    if np.isnan(values).any():
        problem = "contains NaN. Fill the gaps first, for example with SimpleImputer."
    elif np.isinf(values).any():
        problem = "contains infinity. Remove or cap those values."
    else:
        problem = _BAD_SCALE
    return ColumnError(column, problem)


def memory_design(
    X: Matrix,
    labeled: Flags,
    weight: Floats | None = None,
    fit_intercept: bool = True,
    threads: int = 1,
) -> Design:
    """Measure and wrap validated rows; raises `ColumnError` for NaN and the like."""
    block, found = measure_rows(X, labeled, weight, threads, fit_intercept)
    moments = found.finish()
    if isinstance(X, np.ndarray):
        block = Block(X, labeled, weight, moments.center(fit_intercept), threads)
        if X.size <= _PACKED_ENTRIES and len(X) >= _PACKED_ROWS:
            block.pack()
    return Design(block, moments, fit_intercept)


def viewed_design(source: RowSource, view: View) -> Design:
    """Measure rows in a basis, whose columns are finite and of moderate size."""
    source = source.with_view(view)
    moments = merge(source.map(measure)).finish()
    variance = moments.variance * (moments.variance > _ROUNDING)
    if isinstance(source, Block) and source.n_rows * len(variance) <= _PACKED_BASIS:
        source.pack()
    return Design(source, replace(moments, variance=variance), True)


def select_columns(design: Design, columns: np.ndarray, X: Matrix = None) -> Design:
    """A copy of some columns of a design in memory, in the same coordinates.

    `X` is that copy, if the caller has a quicker way to make it.
    """
    block, old = design.block, design.moments
    assert block is not None
    X, origin = block.X[:, columns] if X is None else X, block.origin[columns]
    mean, variance, size = old.mean[columns], old.variance[columns], old.size[columns]
    return Design(
        Block(X, block.labeled, block.weight, origin, block.threads),
        replace(old, mean=mean, variance=variance, size=size),
        design.fit_intercept,
        design.weight,
    )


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
        """The spread of columns that are bounded, and so can have no outliers."""
        moments, ones = design.moments, np.ones(design.n_features)
        return cls(moments.mean, moments.variance, ones, ones)


def measure_spread(design: Design) -> Spread:
    """Each column's `Spread`. It takes no pass if a sample shows that all are even;
    otherwise one, and a few more if some column is uneven."""
    mean, variance = design.moments.mean, design.moments.variance
    varies, no_limit = variance > 0, np.full(len(mean), np.inf)
    if (sample := design.sample) is not None:
        square, deviation = _within(sample, mean, no_limit)[2:]
        evenness = varies * deviation**2 / np.maximum(square, 1e-300)
        # A sample that has a column's full variance missed no outliers that matter.
        agrees = np.abs(square - variance) < _SAMPLE_ERROR * variance
        if (agrees & (evenness > _SUSPECT)).all(where=varies):
            return Spread(mean, variance, evenness, np.ones(len(mean)))
    deviation = _within(design, mean, no_limit)[3]
    evenness = varies * deviation**2 / np.maximum(variance, 1e-300)
    found = Spread(mean.copy(), variance.copy(), evenness, np.ones(len(mean)))
    pending = varies & (evenness < _SUSPECT)
    center, sd = mean, np.sqrt(variance)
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


def _within(design: Design, center: Floats, limit: Floats) -> Floats:
    """The share of rows with |d| <= limit, d = x - center; their mean d, d^2, |d|."""
    p = design.n_features
    vectors = make_theta(p, center - design.source.origin), make_theta(p, limit)
    sums = sum(design.source.map(partial(_sums, *vectors)), np.zeros((4, p)))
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
