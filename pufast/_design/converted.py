"""Rows of a type that the kernels cannot read, converted a few at a time."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from pufast._design.block import RISK, Block
from pufast._design.design import Design
from pufast._design.moments import measure_dense, merge
from pufast._design.subsample import take_sample
from pufast._types import Flags, Floats

_BLOCK_ENTRIES = 1 << 19
_CONVERSION_COST = 1.0  # nanoseconds an entry


def converted_design(
    X: np.ndarray, labeled: Flags, weight: Floats | None, intercept: bool, threads: int
) -> Design:
    """Like `memory_design`, for a memory map of integers or other numbers."""
    source = Converted(X, labeled, weight, threads)
    parts = (measure_dense(*rows, threads) for rows in source.slices())
    moments = reduce(lambda *pair: merge(pair), parts).finish()
    source.origin = moments.center(intercept)
    return Design(source, moments, intercept)


class Converted:
    """A `RowSource` that holds one slice as float64 at a time."""

    def __init__(
        self, X: np.ndarray, labeled: Flags, weight: Floats | None, threads: int
    ) -> None:
        self._X, self._labeled, self._weight = X, labeled, weight
        self.n_rows, self.threads = len(X), threads
        self.origin: Floats = np.zeros(X.shape[1])

    def slices(self) -> Iterator[tuple[Floats, Flags, Floats | None]]:
        """Each one is overwritten by the next."""
        step = max(_BLOCK_ENTRIES // len(self.origin), 1)
        buffer = np.empty_like(self._X[:step], dtype=np.float64)
        for start in range(0, self.n_rows, step):
            rows = slice(start, start + step)
            X = buffer[: min(step, self.n_rows - start)]
            X[...] = self._X[rows]
            weight = None if self._weight is None else self._weight[rows]
            yield X, self._labeled[rows], weight

    def subsample(self, size: int, share: float) -> Block:
        rows = self._X, self._labeled, self._weight
        X, labeled, weight = take_sample(*rows, size, share)
        return Block(X.astype(np.float64), labeled, weight, self.origin, self.threads)

    def cost(self, output: int) -> float:
        row = Block(self.origin[None], np.zeros(1, bool))
        return self.n_rows * row.cost(output) + _CONVERSION_COST * self._X.size

    def sums(
        self,
        output: int,
        loss: int = RISK,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats:
        blocks = (Block(*rows, self.origin, self.threads) for rows in self.slices())
        sums = (block.sums(output, loss, theta, direction) for block in blocks)
        return reduce(np.add, sums)
