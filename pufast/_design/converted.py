"""Rows of a type that the kernels cannot read, converted a few at a time."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import reduce
from typing import Any

import numpy as np

from pufast._design.block import RISK, Block
from pufast._design.design import Design
from pufast._design.moments import measure_dense, merge
from pufast._design.source import T
from pufast._design.subsample import take_sample
from pufast._design.view import PLAIN, View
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


def dense_source(
    X: np.ndarray, labeled: Flags, weight: Floats | None, threads: int
) -> "Block | Converted":
    """Rows of any numbers, not yet measured, to be read in a basis."""
    if X.dtype in (np.float64, np.float32) and X.flags.aligned:
        return Block(X, labeled, weight, None, threads)
    return Converted(X, labeled, weight, threads)


class Converted:
    """A `RowSource` that holds one slice as float64 at a time."""

    def __init__(
        self, X: np.ndarray, labeled: Flags, weight: Floats | None, threads: int
    ) -> None:
        self._X, self._labeled, self._weight = X, labeled, weight
        self.n_rows, self.threads = len(X), threads
        self.origin: Floats = np.zeros(X.shape[1])
        self.view = PLAIN
        self._variances: Sequence[Floats] = ()

    def slices(self) -> Iterator[tuple[Floats, Flags, Floats | None]]:
        """The rows, a slice at a time. Each slice is overwritten by the next."""
        step = max(_BLOCK_ENTRIES // self._X.shape[1], 1)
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
        return self._block(X.astype(np.float64), labeled, weight)

    def cost(self, output: int) -> float:
        row = self._block(np.zeros((1, self._X.shape[1])), np.zeros(1, bool), None)
        return self.n_rows * row.cost(output) + _CONVERSION_COST * self._X.size

    def sums(
        self,
        output: int,
        loss: int = RISK,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats:
        sums = (block.sums(output, loss, theta, direction) for block in self.blocks())
        return reduce(np.add, sums)

    def map(self, function: Callable[..., T], *beside: Sequence[Any]) -> list[T]:
        return [*map(function, self.blocks(), *beside)]

    def with_cavities(self, variances: Sequence[Floats]) -> "Converted":
        other = copy(self)
        other._variances = variances
        return other

    def with_view(self, view: View) -> "Converted":
        other = copy(self)
        other.view, other.origin = view, view.origin(self.origin)
        return other

    def blocks(self) -> Iterator[Block]:
        for k, rows in enumerate(self.slices()):
            block = self._block(*rows)
            yield (
                block.with_cavities([self._variances[k]]) if self._variances else block
            )

    def _block(self, X: Floats, labeled: Flags, weight: Floats | None) -> Block:
        return Block(X, labeled, weight, self.origin, self.threads, self.view)
