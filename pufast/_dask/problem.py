"""Checks of Dask input, made where each partition lies. This module imports Dask."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.array import Array
from dask.array.utils import meta_from_array
from scipy import sparse

from pufast._dask.partitions import Partitions, compute_all
from pufast._dask.source import CHANGED, Rows, partitioned_design, scan
from pufast._design.design import Design
from pufast._types import Data, Flags, Floats
from pufast._validation.features import (
    check_features,
    check_names,
    check_numeric_columns,
)
from pufast._validation.labels import (
    as_labels,
    check_both_weighted,
    check_classes,
    check_weights,
    distinct_labels,
    encode_labels,
    match_labels,
)
from pufast._validation.lazy import is_dask
from pufast._validation.problem import Problem


@dataclass(frozen=True)
class PartitionedProblem(Problem):
    """X, labeled (packed into bits) and weight are `Partitions` of the same rows."""

    labeled: Any
    weight: Any
    sizes: Sequence[int] = ()

    def rows(self) -> Partitions:
        """Each partition's checked rows, labels and weights."""
        weights = () if self.weight is None else (self.weight,)
        tasks = [partial(_rows, size) for size in self.sizes]
        return self.X.map(tasks, self.labeled, *weights)

    def mean(self, function: Callable[[Floats, Flags], Floats]) -> float:
        """The weighted mean of function(x, labeled), x being X's one column."""
        total, weight = self.rows().map(partial(_total, function)).reduce(sum)
        if not weight:
            raise ValueError("Every sample_weight is zero, so there is no mean.")
        return float(total / weight)

    def _measure(self, fit_intercept: bool, threads: int) -> Design:
        rows = self.rows()
        found = scan(rows)
        if self.weight is not None:
            check_both_weighted(found.moments.labeled, found.moments.weight)
        return partitioned_design(rows, found, fit_intercept)


def check_columns(X: Data, estimator: Any, *, reset: bool) -> int:
    """`check_features`, as far as it goes without computing; returns X's width."""
    _check_kind("X", X)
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
    return int(empty.shape[1])


def map_rows(X: Data, function: Callable[[Floats], Floats]) -> Data:
    """A lazy array of one number a row, from a function of checked rows."""
    task = partial(_apply, function)
    if isinstance(X, Array):
        return X.rechunk({1: -1}).map_blocks(task, drop_axis=1, meta=np.empty(0))
    return X.map_partitions(task, meta=np.empty(0))


def map_values(z: Data, function: Callable[[Floats], np.ndarray]) -> Data:
    """A lazy array, from a function of each row's number."""
    empty = function(np.empty(0))
    chunks = (*z.chunks, *((width,) for width in empty.shape[1:]))
    new_axis = range(1, empty.ndim)
    return z.map_blocks(function, chunks=chunks, new_axis=new_axis, meta=empty)


def check_partitions(
    X: Data,
    y: Data,
    sample_weight: Data,
    *,
    classes: np.ndarray | None = None,
    names: np.ndarray | None = None,
) -> PartitionedProblem:
    """Match labels and weights to X's rows by position, however they are partitioned.

    One round finds the labels' values and any sizes that Dask does not know.
    """
    rows = Partitions.of_collection(X)
    labels, weight = _pieces("y", y), _pieces("sample_weight", sample_weight)
    known = isinstance(X, Array) and not math.isnan(X.shape[0])
    counted, labels_seen, weights_seen = compute_all(
        None if known else rows.map(_length),
        None if labels is None else labels.map(_scan_labels),
        None if weight is None else weight.map(_scan_weights),
    )
    all_sizes = X.chunks[0] if known else counted
    sizes = [int(size) for size in all_sizes if size]
    if not sizes:
        raise ValueError("X has no rows: every partition is empty.")
    if labels is None:
        classes, labeled = _split_labels(y, sizes, classes)
    else:
        classes, labeled = _align_labels(labels, labels_seen, sizes, classes)
    if weight is None:
        weight = _split_weights(sample_weight, sizes)
    else:
        weight = _align_weights(weight, weights_seen, sizes)
    rows = rows.take(np.flatnonzero(all_sizes))
    return PartitionedProblem(rows, labeled, weight, classes, names, sizes)


def _check_kind(name: str, value: Data) -> None:
    if not (isinstance(value, Array) or hasattr(type(value), "to_dask_array")):
        raise TypeError(
            f"{name} is a Dask-backed {type(value).__name__}. Convert it to a Dask "
            "array, DataFrame or Series."
        )


def _check_dense(part: Data) -> None:
    if sparse.issparse(part) or hasattr(part, "nnz"):
        raise TypeError(
            "X is Dask input with sparse partitions, which pufast does not take. Make "
            "them dense, or if X fits in memory, pass it as one SciPy sparse matrix."
        )


def _pieces(name: str, value: Data) -> Partitions | None:
    if not is_dask(value):
        return None
    _check_kind(name, value)
    if not value.ndim:
        raise ValueError(f"{name} is a Dask scalar. Give one value a row.")
    return Partitions.of_collection(value)


def _split(values: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    return np.split(values, np.cumsum(sizes)[:-1])


def _split_labels(
    y: Data, sizes: Sequence[int], classes: np.ndarray | None
) -> tuple[np.ndarray, Partitions]:
    if classes is None:
        classes, labeled = encode_labels(y, sum(sizes))
    else:
        labeled = match_labels(y, sum(sizes), classes)
    return classes, Partitions.of_arrays(map(np.packbits, _split(labeled, sizes)))


def _align_labels(
    labels: Partitions,
    seen: list[tuple[int, np.ndarray]],
    sizes: Sequence[int],
    classes: np.ndarray | None,
) -> tuple[np.ndarray, Partitions]:
    lengths = [length for length, _ in seen]
    _check_total("y", lengths, sizes)
    values = np.concatenate([values for length, values in seen if length])
    if classes is None:
        classes, _ = encode_labels(values, None)
    else:
        match_labels(values, None, classes)
    flags = labels.map([partial(_flags, classes, length) for length in lengths])
    return classes, flags.realign(lengths, sizes).map(np.packbits).persist()


def _split_weights(sample_weight: Data, sizes: Sequence[int]) -> Partitions | None:
    scalar = np.isscalar(sample_weight)
    weight = check_weights(sample_weight, 1 if scalar else sum(sizes))
    if weight is None:
        return None
    if scalar:
        return Partitions.of_calls(partial(np.full, size, weight[0]) for size in sizes)
    return Partitions.of_arrays(_split(weight, sizes))


def _align_weights(
    weight: Partitions, seen: list[tuple[int, float, float]], sizes: Sequence[int]
) -> Partitions:
    lengths = [length for length, _, _ in seen]
    _check_total("sample_weight", lengths, sizes)
    check_weights(np.ravel([ends for _, *ends in seen]), 2 * len(seen))
    return weight.map(_weights).realign(lengths, sizes)


def _check_total(name: str, lengths: Sequence[int], sizes: Sequence[int]) -> None:
    if sum(lengths) != sum(sizes):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {sum(sizes)} and "
            f"{sum(lengths)}."
        )


# The rest runs on the workers, on one partition at a time.


def _length(part: Data) -> int:
    return int(part.shape[0])


def _matrix(part: Data) -> Floats:
    _check_dense(part)
    X = check_features(part)
    _check_dense(X)  # a DataFrame of sparse columns
    return X


def _apply(function: Callable[[Floats], Floats], part: Data) -> Floats:
    return function(_matrix(part)) if _length(part) else np.empty(0)


def _scan_labels(part: Data) -> tuple[int, np.ndarray]:
    values = distinct_labels(as_labels(part, None))
    return len(part), check_classes(values) if len(values) > 2 else values


def _flags(classes: np.ndarray, length: int, part: Data) -> Flags:
    if len(part) != length:
        raise ValueError(CHANGED)
    return as_labels(part, None) == classes[1]


def _weights(part: Data) -> Floats:
    weight = np.require(np.asarray(part), np.float64, ["C", "A"])
    if weight.ndim != 1:
        raise ValueError(
            f"sample_weight has {weight.ndim} dimensions. Give one number a row."
        )
    return weight


def _scan_weights(part: Data) -> tuple[int, float, float]:
    weight = _weights(part)
    return len(weight), weight.min(initial=0), weight.max(initial=0)


def _rows(size: int, part: Data, bits: np.ndarray, weight: Data = None) -> Rows:
    if _length(part) != size or (weight is not None and len(weight) != size):
        raise ValueError(CHANGED)
    labeled = np.unpackbits(bits, count=size).view(np.bool_)
    return _matrix(part), labeled, None if weight is None else _weights(weight)


def _total(function: Callable[[Floats, Flags], Floats], rows: Rows) -> Floats:
    X, labeled, weight = rows
    values = function(X[:, 0], labeled)
    if weight is None:
        return np.array([values.sum(), len(values)])
    return np.array([(weight * values).sum(), weight.sum()])
