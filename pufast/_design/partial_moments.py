"""Moments of parts of the rows, merged without losing digits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pufast._design.block import GRADIENT_AT, MOMENTS, Block
from pufast._design.moments import BAD_SCALE, ColumnError, Moments, diagnose, in_range
from pufast._types import Flags, Floats


@dataclass(frozen=True)
class Tally:
    """Moments about an `anchor`, which is one of the rows.

    Differences between rows are exact where a column is far from zero, as timestamps
    are, and exactly 0 where it is constant. `mean` is that of x - anchor, and `size`
    about that of its magnitude. `fault` is the first column that is not finite.
    """

    weight: float
    labeled: float
    anchor: Floats
    mean: Floats
    variance: Floats
    size: Floats
    fault: ColumnError | None

    def moments(self) -> Moments:
        """As `measure` gives them for all the rows at once, errors included."""
        if self.fault is not None:
            raise self.fault
        fine = in_range(self.size, self.anchor)
        if not fine.all():
            raise ColumnError(int(np.argmin(fine)), BAD_SCALE)
        mean = self.anchor + self.mean
        return Moments(self.weight, self.labeled, mean, self.variance)


def tally(X: Floats, labeled: Flags, weight: Floats | None, threads: int = 1) -> Tally:
    """One pass over some dense rows, whose weights may all be zero."""
    anchor = X[0 if weight is None else np.argmax(weight)].astype(np.float64)
    block = Block(X, labeled, weight, anchor, threads)
    sums = block.sums(MOMENTS)[GRADIENT_AT:].reshape(3, -1)
    total, marked = sums[0, -2:].tolist()
    with np.errstate(over="ignore", invalid="ignore"):
        mean, square, size = sums[:, :-2] / (total or 1)
        variance = np.maximum(square - mean**2, 0)
    finite = np.isfinite(size)
    fault = None if finite.all() else diagnose(block, int(np.argmin(finite)))
    return Tally(total, marked, anchor, mean, variance, size, fault)


def merge(tallies: Sequence[Tally]) -> Tally:
    """The tally of all the parts' rows."""
    weights = np.array([part.weight for part in tallies])
    anchor = tallies[int(np.argmax(weights))].anchor
    shares = weights[:, None] / (weights.sum() or 1)
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.array([part.anchor - anchor for part in tallies])
        gaps[weights == 0] = 0
        means = gaps + [part.mean for part in tallies]
        mean = (shares * means).sum(axis=0)
        squares = (means - mean) ** 2 + [part.variance for part in tallies]
        variance = (shares * squares).sum(axis=0)
        size = (shares * (np.abs(gaps) + [part.size for part in tallies])).sum(axis=0)
    faults = [part.fault for part in tallies if part.fault is not None]
    fault = min(faults, key=lambda error: error.column, default=None)
    labeled = sum(part.labeled for part in tallies)
    return Tally(float(weights.sum()), labeled, anchor, mean, variance, size, fault)
