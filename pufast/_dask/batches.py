"""Dask partitions as batches, with X left as it is. This module imports Dask."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.array import Array

from pufast._dask.partitions import Partitions
from pufast._dask.problem import PartitionedProblem, check_partitions
from pufast._dask.source import CHANGED
from pufast._types import Data, Floats, Indices
from pufast._validation.batches import ALL, Batch, check_group_count
from pufast._validation.groups import encode_groups
from pufast._validation.lazy import is_dask


@dataclass(frozen=True)
class PartitionedBatches:
    problem: PartitionedProblem
    codes: Partitions
    groups: np.ndarray

    def reduce(
        self, function: Callable[[Batch], Any], merge: Callable[[list[Any]], Any]
    ) -> Any:
        problem, sizes = self.problem, self.problem.sizes
        tasks = [
            partial(_on_batch, function, int(start), size)
            for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False)
        ]
        weights = () if problem.weight is None else (problem.weight,)
        return problem.X.map(tasks, problem.labeled, self.codes, *weights).reduce(merge)


def check_partitioned_batches(
    X: Data, y: Data, sample_weight: Data, by: Data, classes: np.ndarray
) -> PartitionedBatches:
    problem = check_partitions(X, y, sample_weight, classes=classes)
    sizes = problem.sizes
    if by is None:
        groups = np.array([ALL], object)
        codes = Partitions.of_calls(partial(np.zeros, size, np.intp) for size in sizes)
    elif is_dask(by):
        groups, codes = _align_groups(by, sizes)
    else:
        groups, places = encode_groups(by)
        check_group_count(len(places), sum(sizes))
        codes = Partitions.of_arrays(np.split(places, np.cumsum(sizes)[:-1]))
    return PartitionedBatches(problem, codes, groups)


def map_batches(X: Data, function: Callable[[Data], Floats]) -> Data:
    """A lazy array of one number a row, from a function of unchecked rows."""
    task = partial(_unless_empty, function)
    if isinstance(X, Array):
        return X.rechunk({1: -1}).map_blocks(task, drop_axis=1, meta=np.empty(0))
    return X.map_partitions(task, meta=np.empty(0))


def _align_groups(by: Data, sizes: Sequence[int]) -> tuple[np.ndarray, Partitions]:
    """One round finds each partition's values; the codes stay where they are made."""
    encoded = Partitions.of_collection(by).map(encode_groups).persist()
    lengths, values = zip(*encoded.map(_describe).compute(), strict=True)
    check_group_count(sum(lengths), sum(sizes))
    found = np.concatenate([part for part in values if len(part)])
    groups, places = encode_groups(found, getattr(by, "dtype", None))
    tables = np.split(places, np.cumsum([len(part) for part in values])[:-1])
    codes = encoded.map([partial(_recode, table) for table in tables])
    return groups, codes.realign(lengths, sizes)


# The rest runs on the workers, on one partition at a time.


def _describe(encoded: tuple[np.ndarray, Indices]) -> tuple[int, np.ndarray]:
    return len(encoded[1]), encoded[0]


def _recode(table: Indices, encoded: tuple[np.ndarray, Indices]) -> Indices:
    return table[encoded[1]]


def _unless_empty(function: Callable[[Data], Floats], part: Data) -> Floats:
    return function(part) if part.shape[0] else np.empty(0)


def _on_batch(
    function: Callable[[Batch], Any],
    start: int,
    size: int,
    part: Data,
    bits: np.ndarray,
    codes: Indices,
    weight: Floats | None = None,
) -> Any:
    weight = np.ones(size) if weight is None else weight
    if not part.shape[0] == len(weight) == len(codes) == size:
        raise ValueError(CHANGED)
    labeled = np.unpackbits(bits, count=size).view(np.bool_)
    return function(Batch(start, part, labeled, weight, codes))
