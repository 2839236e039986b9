"""The mean and variance of each column, from one pass that also finds NaN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pufast._design.block import GRADIENT_AT, MOMENTS, Block
from pufast._theta import COEF, SCALARS
from pufast._types import Flags, Floats

# Squares of numbers beyond these, summed over rows, leave float64's range.
_LARGEST, _SMALLEST = 1e100, 1e-100
_BAD_SCALE = f"has a scale outside {_SMALLEST:g} to {_LARGEST:g}. Rescale it."


class ColumnError(ValueError):
    """A column that cannot be fitted; the layer that knows its name reports it."""

    def __init__(self, column: int, problem: str) -> None:
        super().__init__(column, problem)
        self.column, self.problem = column, problem

    def __str__(self) -> str:
        return self.describe(None)

    def describe(self, names: np.ndarray | None) -> str:
        name = self.column if names is None else repr(names[self.column])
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
    strata: Floats  # see `_count_strata`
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
    """One pass over rows whose weights may all be zero."""
    sums = block.sums(MOMENTS)[GRADIENT_AT:].reshape(3, -1)
    total, labeled = sums[0, SCALARS].tolist()
    with np.errstate(over="ignore", invalid="ignore"):
        mean, square, size = sums[:, COEF] / (total or 1)
        variance = np.maximum(square - mean**2, 0)
    finite, epsilon = np.isfinite(size), float(np.finfo(block.X.dtype).eps)
    fault = None if finite.all() else _diagnose(block, int(np.argmin(finite)))
    strata = _count_strata(block.labeled, block.weight)
    return PartialMoments(
        total, labeled, block.origin, mean, variance, size, strata, epsilon, fault
    )


def measure_dense(
    X: Floats, labeled: Flags, weight: Floats | None, threads: int = 1
) -> PartialMoments:
    origin = X[0 if weight is None else np.argmax(weight)].astype(np.float64)
    return measure(Block(X, labeled, weight, origin, threads))


def merge(parts: Sequence[PartialMoments]) -> PartialMoments:
    """The moments of all the parts' rows."""
    weights = np.array([part.weight for part in parts])
    origin = parts[int(np.argmax(weights))].origin
    shares = weights[:, None] / (weights.sum() or 1)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.array([part.origin - origin for part in parts])
        gaps[weights == 0] = 0
        means = gaps + [part.mean for part in parts]
        mean = (shares * means).sum(axis=0)
        squares = (means - mean) ** 2 + [part.variance for part in parts]
        variance = (shares * squares).sum(axis=0)
        size = (shares * (np.abs(gaps) + [part.size for part in parts])).sum(axis=0)
    faults = [part.fault for part in parts if part.fault is not None]
    fault = min(faults, key=lambda error: error.column, default=None)
    total, labeled = float(weights.sum()), sum(part.labeled for part in parts)
    epsilon = max(part.epsilon for part in parts)
    strata = np.sum([part.strata for part in parts], axis=0)
    return PartialMoments(
        total, labeled, origin, mean, variance, size, strata, epsilon, fault
    )


def _count_strata(labeled: Flags, weight: Floats | None) -> Floats:
    """The unlabeled rows and the labeled: their numbers, and their squared weights."""
    count = np.count_nonzero(labeled)
    squares = counts = [len(labeled) - count, count]
    if weight is not None:
        squares = [np.einsum("i,i,i", weight, weight, at) for at in (~labeled, labeled)]
    return np.array([counts, squares], np.float64)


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
