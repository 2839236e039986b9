"""Checks of Dask input, made where each partition lies. This module imports Dask."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from dask.array import Array
from dask.array.utils import meta_from_array
from scipy import sparse

from pufast._dask.inputs import (
    Input,
    by_name,
    check_beside,
    check_kind,
    survey,
    survey_beside,
)
from pufast._dask.partitions import Partitions
from pufast._dask.source import Rows, partitioned_design, scan, unmeasured_source
from pufast._design.design import Design
from pufast._design.source import RowSource
from pufast._types import Data, Flags, Floats
from pufast._validation.cells import CODE, Column
from pufast._validation.columns import check_numeric_columns, warn_of_codes
from pufast._validation.features import check_features, check_names
from pufast._validation.labels import (
    as_labels,
    as_weights,
    check_both_weighted,
    check_classes,
    check_weights,
    distinct_labels,
    encode_labels,
    match_labels,
)
from pufast._validation.lazy import is_dask
from pufast._validation.problem import Problem, rescale_strata, tally_strata
from pufast._validation.table import declared_columns

Targets = tuple[Flags, Floats | None]


@dataclass(frozen=True)
class PartitionedProblem(Problem):
    """X, labeled (packed into bits) and weight are `Partitions` of the same rows."""

    labeled: Any
    weight: Any
    survey: Input = field(kw_only=True)  # of X

    @property
    def n_rows(self) -> int:
        return sum(self.survey.sizes)

    def rows(self) -> Partitions:
        """Each partition's checked rows, labels and weights."""
        return self.X.map(_rows, self.targets())

    def targets(self) -> Partitions:
        """Each partition's labels and weights."""
        weights = () if self.weight is None else (self.weight,)
        tasks = [partial(_targets, size) for size in self.survey.sizes]
        return self.labeled.map(tasks, *weights)

    def strata(self) -> Floats:
        strata = self.targets().map(partial(_spread, tally_strata)).reduce(sum)
        check_both_weighted(strata[1, 1], strata[1].sum())
        return strata

    def has_weight(self) -> Flags:
        if self.weight is None:
            return np.ones(self.n_rows, bool)
        return np.concatenate(self.weight.map(partial(np.less, 0)).compute())

    def rescaled(self, factors: Floats) -> Self:
        task = partial(_spread, partial(rescale_strata, factors))
        return replace(self, weight=self.targets().map(task))

    def gather(self, name: str, column: Data) -> Data:
        if not is_dask(column):
            check_beside(self.survey, name, column)
            return column
        parts = survey_beside(self.survey, name, column).parts.map(np.asanyarray)
        return np.ma.concatenate(parts.compute())

    def source(self, threads: int) -> RowSource:
        return unmeasured_source(self.rows())

    def _measure(self, fit_intercept: bool, threads: int) -> Design:
        rows = self.rows()
        found = scan(rows)
        if self.weight is not None:
            check_both_weighted(found.moments.labeled, found.moments.weight)
        return partitioned_design(rows, found, fit_intercept)


def check_columns(
    X: Data, estimator: Any, *, reset: bool, takes_codes: bool = False
) -> int:
    """`check_features`, as far as it goes without computing; returns X's width."""
    check_kind("X", X)
    if X.ndim != 2:
        raise ValueError(
            f"X must have two dimensions, rows and features; this Dask "
            f"{type(X).__name__} has {X.ndim}. Reshape it, or select a list of columns."
        )
    if isinstance(X, Array):
        if math.isnan(X.shape[1]):
            raise ValueError(
                "X has an unknown number of columns. Call X.compute_chunk_sizes()."
            )
        _check_dense(meta_from_array(X))
        empty = np.empty((0, X.shape[1]))
    else:
        from dask.dataframe.utils import make_meta  # an array does not need pandas

        empty = make_meta(X)
        check_numeric_columns(empty)
    if not empty.shape[1]:
        raise ValueError("X has no columns. Give it at least one feature.")
    check_names(estimator, empty, reset)
    if reset and not takes_codes:
        warn_of_codes(empty)
    return int(empty.shape[1])


def map_rows(X: Data, function: Callable[[Floats], Floats]) -> Data:
    """A lazy array of one number a row, from a function of checked rows."""
    return map_batches(X, partial(_on_matrix, function))


def map_batches(X: Data, function: Callable[[Data], Floats]) -> Data:
    """A lazy array of one number a row, from a function of unchecked rows."""
    if isinstance(X, Array):
        task = partial(_unless_empty, function)
        return X.rechunk({1: -1}).map_blocks(task, drop_axis=1, meta=np.empty(0))
    if X.ndim == 2:
        function = partial(_on_columns, function, X.columns)
    return X.map_partitions(partial(_unless_empty, function), meta=np.empty(0))


def map_values(z: Data, function: Callable[[Floats], np.ndarray]) -> Data:
    """A lazy array, from a function of each row's number."""
    empty = function(np.empty(0))
    chunks = (*z.chunks, *((width,) for width in empty.shape[1:]))
    new_axis = range(1, empty.ndim)
    return z.map_blocks(function, chunks=chunks, new_axis=new_axis, meta=empty)


def check_partitions(
    X: Data, y: Data, sample_weight: Data, *, names: np.ndarray | None = None
) -> PartitionedProblem:
    """The arguments of `fit`, once `check_columns` has passed."""
    return pair_rows(survey_rows(X), y, sample_weight, names=names)


def check_partitioned_table(
    estimator: Any, X: Data, y: Data, sample_weight: Data
) -> tuple[PartitionedProblem, list[Column]]:
    """Like `check_table_problem`, for numbers alone."""
    check_columns(X, estimator, reset=True, takes_codes=True)
    columns = declared_columns(estimator, X)
    for j, dtype in enumerate(getattr(X, "dtypes", ())):
        columns[j] = Column(CODE) if dtype == "category" else columns[j]
    return check_partitions(X, y, sample_weight), columns


def survey_rows(X: Data) -> Input:
    """X's partitions, without the empty ones."""
    rows = survey("X", X)
    if not any(rows.sizes):
        raise ValueError("X has no rows: every partition is empty.")
    held = np.flatnonzero(rows.sizes)
    return rows._replace(parts=rows.parts.take(held), sizes=[*filter(None, rows.sizes)])


def pair_rows(
    rows: Input,
    y: Data,
    sample_weight: Data,
    *,
    classes: np.ndarray | None = None,
    names: np.ndarray | None = None,
) -> PartitionedProblem:
    """Match labels and weights to X's rows by position, in any partitions."""
    take_labels = _align_labels if is_dask(y) else _split_labels
    take_weights = _align_weights if is_dask(sample_weight) else _split_weights
    classes, labeled = take_labels(rows, y, classes)
    weight = take_weights(rows, sample_weight)
    return PartitionedProblem(rows.parts, labeled, weight, classes, names, survey=rows)


def _check_dense(part: Data) -> None:
    if sparse.issparse(part) or hasattr(part, "nnz"):
        raise TypeError(
            "X is Dask input with sparse partitions, which pufast does not take. Make "
            "them dense, or if X fits in memory, pass it as one SciPy sparse matrix."
        )


def split_like(rows: Input, values: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.cumsum(rows.sizes)[:-1])


def _split_labels(
    rows: Input, y: Data, classes: np.ndarray | None
) -> tuple[np.ndarray, Partitions]:
    if classes is None:
        classes, labeled = encode_labels(y, sum(rows.sizes))
    else:
        labeled = match_labels(y, sum(rows.sizes), classes)
    check_beside(rows, "y", y)
    return classes, Partitions.of_arrays(map(np.packbits, split_like(rows, labeled)))


def _align_labels(
    rows: Input, y: Data, classes: np.ndarray | None
) -> tuple[np.ndarray, Partitions]:
    labels = survey_beside(rows, "y", y, _scan_labels)
    values = np.concatenate([values for values in labels.found if len(values)])
    if classes is None:
        classes, _ = encode_labels(values, None, getattr(y, "dtype", None))
    else:
        match_labels(values, None, classes)
    flags = labels.parts.map(partial(_flags, classes)).realign(labels.sizes, rows.sizes)
    return classes, flags.map(np.packbits).persist()


def _split_weights(rows: Input, sample_weight: Data) -> Partitions | None:
    scalar, sizes = np.isscalar(sample_weight), rows.sizes
    weight = check_weights(sample_weight, 1 if scalar else sum(sizes))
    if weight is None:
        return None
    if scalar:
        return Partitions.of_calls(partial(np.full, size, weight[0]) for size in sizes)
    check_beside(rows, "sample_weight", sample_weight)
    return Partitions.of_arrays(split_like(rows, weight))


def _align_weights(rows: Input, sample_weight: Data) -> Partitions:
    weight = survey_beside(rows, "sample_weight", sample_weight, _scan_weights)
    check_weights(np.ravel(weight.found), 2 * len(weight.found))
    return weight.parts.map(_weights).realign(weight.sizes, rows.sizes)


# The rest runs on the workers, on one partition at a time.


def _matrix(part: Data) -> Floats:
    _check_dense(part)
    X = check_features(part)
    _check_dense(X)  # a DataFrame of sparse columns
    return X


def _on_matrix(function: Callable[[Floats], Floats], part: Data) -> Floats:
    return function(_matrix(part))


def _on_columns(function: Callable[[Data], Floats], columns: Any, part: Data) -> Floats:
    return function(by_name("X", columns, part))


def _unless_empty(function: Callable[[Data], Floats], part: Data) -> Floats:
    return function(part) if part.shape[0] else np.empty(0)


def _scan_labels(part: Data) -> np.ndarray:
    values = distinct_labels(as_labels(part, None))
    return check_classes(values) if len(values) > 2 else values


def _flags(classes: np.ndarray, part: Data) -> Flags:
    return as_labels(part, None) == classes[1]


def _weights(part: Data) -> Floats:
    weight = as_weights(part)
    if weight.ndim != 1:
        raise ValueError(
            f"sample_weight has {weight.ndim} dimensions. Give one number a row."
        )
    return weight


def _scan_weights(part: Data) -> tuple[float, float]:
    weight = _weights(part)
    return weight.min(initial=0), weight.max(initial=0)


def _targets(size: int, bits: np.ndarray, weight: Data = None) -> Targets:
    labeled = np.unpackbits(bits, count=size).view(np.bool_)
    return labeled, None if weight is None else _weights(weight)


def _spread(function: Callable[..., Floats], targets: Targets) -> Floats:
    return function(*targets)


def _rows(part: Data, targets: Targets) -> Rows:
    return _matrix(part), *targets
