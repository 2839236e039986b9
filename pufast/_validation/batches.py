"""Rows with their labels, weights and groups, handed to a function batch by batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from pufast._types import Data, Flags, Floats, Indices
from pufast._validation.groups import encode_groups
from pufast._validation.labels import check_weights, match_labels
from pufast._validation.lazy import refuse_dask
from pufast._validation.rows import as_rows

_BATCH_ENTRIES = 1 << 22  # of an array, so that a memory map is never converted whole
ALL = "all"  # the one group, if there is no `by`


class Batch(NamedTuple):
    """Consecutive rows. X is as the caller gave it, and not yet checked."""

    start: int
    X: Data
    labeled: Flags
    weight: Floats
    group: Indices

    @property
    def positions(self) -> Indices:
        return np.arange(self.start, self.start + len(self.labeled))

    def find(self, rows: Indices) -> Indices:
        """Where in this batch those of the sorted `rows` are that it holds."""
        first, last = np.searchsorted(
            rows, [self.start, self.start + len(self.labeled)]
        )
        return rows[first:last] - self.start


class Batches(Protocol):
    @property
    def groups(self) -> np.ndarray:
        """The values that `Batch.group` indexes."""

    def reduce(
        self, function: Callable[[Batch], Any], merge: Callable[[list[Any]], Any]
    ) -> Any:
        """merge(a list of results), in the rows' order; merged results merge again."""

    def gather(self, name: str, column: Data) -> Data:
        """In memory, another argument that has an entry for each of these rows."""


@dataclass(frozen=True)
class MemoryBatches:
    whole: Batch
    groups: np.ndarray

    def reduce(
        self, function: Callable[[Batch], Any], merge: Callable[[list[Any]], Any]
    ) -> Any:
        return reduce(lambda *pair: merge([*pair]), map(function, self._batches()))

    def gather(self, name: str, column: Data) -> Data:
        refuse_dask(name, column, "an audit of rows in memory")
        return column

    def _batches(self) -> Iterator[Batch]:
        _, X, labeled, weight, group = self.whole
        if not isinstance(X, np.ndarray):
            yield self.whole
            return
        step = max(_BATCH_ENTRIES // max(X[:1].size, 1), 1)
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            yield Batch(start, X[rows], labeled[rows], weight[rows], group[rows])


def check_batches(
    X: Data, y: Data, sample_weight: Data, by: Data, classes: np.ndarray
) -> MemoryBatches:
    X = as_rows(X)
    n = X.shape[0] if hasattr(X, "shape") else len(X)
    if not n:
        raise ValueError("X has no rows.")
    labeled, weight = match_labels(y, n, classes), check_weights(sample_weight, n)
    groups, codes = np.array([ALL], object), np.zeros(n, np.intp)
    if by is not None:
        groups, codes = encode_groups(by)
        check_group_count(len(codes), n)
    weight = np.ones(n) if weight is None else weight
    return MemoryBatches(Batch(0, X, labeled, weight, codes), groups)


def check_group_count(n_values: int, n_rows: int) -> None:
    if n_values != n_rows:
        raise ValueError(
            f"X and by have inconsistent numbers of samples: {n_rows} and {n_values}."
        )


def concatenate(parts: list[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    """Merge tuples of arrays that have an entry for each row."""
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
