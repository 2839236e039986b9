"""Dask partitions as batches, with X left as it is. This module imports Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pufast._dask.inputs import Input, check_beside, survey_beside
from pufast._dask.partitions import Partitions
from pufast._dask.problem import (
    PartitionedProblem,
    Targets,
    pair_rows,
    split_like,
    survey_rows,
)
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
        problem, starts = self.problem, np.cumsum([0, *self.problem.survey.sizes[:-1]])
        tasks = [partial(_on_batch, function, int(start)) for start in starts]
        return problem.X.map(tasks, problem.targets(), self.codes).reduce(merge)

    def mean(self, function: Callable[[Batch], Floats]) -> float:
        """The weighted mean of a number for each row."""
        total, weight = self.reduce(partial(_total, function), sum)
        if not weight:
            raise ValueError("Every sample_weight is zero, so there is no mean.")
        return float(total / weight)

    def gather(self, name: str, column: Data) -> Data:
        return self.problem.gather(name, column)


def check_partitioned_batches(
    X: Data, y: Data, sample_weight: Data, by: Data, classes: np.ndarray
) -> PartitionedBatches:
    rows = survey_rows(X)
    problem = pair_rows(rows, y, sample_weight, classes=classes)
    if by is None:
        groups = np.array([ALL], object)
        codes = Partitions.of_calls(partial(np.zeros, n, np.intp) for n in rows.sizes)
    elif is_dask(by):
        groups, codes = _align_groups(rows, by)
    else:
        groups, places = encode_groups(by)
        check_group_count(len(places), sum(rows.sizes))
        check_beside(rows, "by", by)
        codes = Partitions.of_arrays(split_like(rows, places))
    return PartitionedBatches(problem, codes, groups)


def _align_groups(rows: Input, by: Data) -> tuple[np.ndarray, Partitions]:
    """One round finds each partition's values; the codes stay where they are made."""
    column = survey_beside(rows, "by", by, _distinct)
    found = np.concatenate([values for values in column.found if len(values)])
    groups, places = encode_groups(found, getattr(by, "dtype", None))
    tables = np.split(places, np.cumsum([len(values) for values in column.found])[:-1])
    codes = column.parts.map([partial(_encode, table) for table in tables])
    return groups, codes.realign(column.sizes, rows.sizes).persist()


# The rest runs on the workers, on one partition at a time.


def _distinct(part: Data) -> np.ndarray:
    return encode_groups(part)[0]


def _encode(table: Indices, part: Data) -> Indices:
    return table[encode_groups(part)[1]]


def _total(function: Callable[[Batch], Floats], batch: Batch) -> Floats:
    return np.array([(batch.weight * function(batch)).sum(), batch.weight.sum()])


def _on_batch(
    function: Callable[[Batch], Any],
    start: int,
    part: Data,
    targets: Targets,
    codes: Indices,
) -> Any:
    labeled, weight = targets
    weight = np.ones(len(labeled)) if weight is None else weight
    return function(Batch(start, part, labeled, weight, codes))
