"""`Data` in Dask collections, checked where each partition lies. It imports Dask."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from dask.array import Array
from dask.array.utils import meta_from_array

from pufast._data.arguments import is_dask
from pufast._data.dask_graph import Partitions
from pufast._data.dask_order import (
    Surveyed,
    by_name,
    check_beside,
    check_kind,
    survey_beside,
    survey_input,
)
from pufast._data.data import TABLE, Data, Groups, dense_part
from pufast._data.features import Schema, check_numeric_columns, warn_of_codes
from pufast._data.labels import (
    as_labels,
    as_weights,
    check_both_weighted,
    check_classes,
    check_weights,
    distinct_labels,
    encode_groups,
    encode_labels,
    match_labels,
)
from pufast._data.tables import CODE, Column, declared_columns
from pufast._design.strata import scale_strata
from pufast._types import Flags, Floats, Input


@dataclass(frozen=True)
class DaskData(Data):
    """X, `labeled` (as bits) and `weight` are `Partitions` of the same rows."""

    labeled: Any
    weight: Any
    surveyed: Surveyed = field(kw_only=True)  # X's

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    @property
    def sizes(self) -> list[int]:
        return self.surveyed.sizes

    def split(self, values: np.ndarray) -> Partitions:
        return Partitions.of_values(_split(self.surveyed, values))

    def features(self) -> Partitions:
        return self.X

    def targets(self) -> Partitions:
        weights = () if self.weight is None else (self.weight,)
        tasks = [partial(_targets, size) for size in self.sizes]
        return self.labeled.map(tasks, *weights)

    def rescaled(self, factors: Floats) -> Self:
        weight = self.targets().starmap(partial(scale_strata, factors))
        return replace(self, weight=weight)

    def gather(self, name: str, column: Input) -> Input:
        if not is_dask(column):
            check_beside(self.surveyed, name, column)
            return column
        parts = survey_beside(self.surveyed, name, column).parts.map(np.asanyarray)
        return np.ma.concatenate(parts.compute())

    def encode(self, by: Input) -> Groups:
        """Group the rows. Distinct values are gathered; codes stay on the workers."""
        if not is_dask(by):
            return super().encode(self.gather("by", by))
        column = survey_beside(self.surveyed, "by", by, lambda p: encode_groups(p)[0])
        found = np.concatenate([values for values in column.found if len(values)])
        groups, places = encode_groups(found, getattr(by, "dtype", None))
        tables = np.split(places, np.cumsum([*map(len, column.found)])[:-1])
        codes = column.parts.map(lambda part: encode_groups(part)[1])
        codes = codes.map([table.take for table in tables])
        return Groups(groups, codes.realign(column.sizes, self.sizes).persist())


def read_partitions(
    X: Input,
    y: Input,
    sample_weight: Input,
    model: str,
    form: str,
    parameters: Mapping[str, Any],
) -> DaskData:
    """`read`, for a Dask X. Even as a table, it must hold numbers."""
    schema = Schema.of(empty := header(X), model)
    if form == TABLE:
        columns = declared_columns(schema, parameters, X)
        for j, dtype in enumerate(getattr(X, "dtypes", ())):
            columns[j] = Column(CODE) if dtype == "category" else columns[j]
        schema = schema._replace(columns=columns)
    else:
        warn_of_codes(empty)
    data = pair_partitions(X, y, sample_weight)
    if data.weight is not None:
        weights = data.strata()[1]
        check_both_weighted(weights[1], weights.sum())
    return replace(data, schema=schema, form=form, raw=X)


def header(X: Input) -> Input:
    """X's columns without rows, checked as far as that goes without computing."""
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
        if hasattr(meta := meta_from_array(X), "nnz"):
            dense_part(meta)
        empty = np.empty((0, X.shape[1]))
    else:
        from dask.dataframe.utils import make_meta  # an array does not need pandas

        check_numeric_columns(empty := make_meta(X))
    if not empty.shape[1]:
        raise ValueError("X has no columns. Give it at least one feature.")
    return empty


def pair_partitions(
    X: Input, y: Input, sample_weight: Input, classes: np.ndarray | None = None
) -> DaskData:
    """Match labels and weights to X's rows by position, in any partitions."""
    rows = survey_input("X", X)
    if not any(rows.sizes):
        raise ValueError("X has no rows: every partition is empty.")
    held = np.flatnonzero(rows.sizes)
    rows = rows._replace(parts=rows.parts.take(held), sizes=[*filter(None, rows.sizes)])
    classes, labeled = _labels(rows, y, classes)
    weight = None if sample_weight is None else _weights(rows, sample_weight)
    return DaskData(rows.parts, labeled, weight, classes, surveyed=rows)


def map_rows(X: Input, function: Callable[[Input], Floats]) -> Input:
    """A lazy array of one number a row, from a function of each partition."""
    columns = getattr(X, "columns", None)

    def predict(part: Input) -> Floats:
        if not part.shape[0]:
            return np.empty(0)
        return function(part if columns is None else by_name("X", columns, part))

    if isinstance(X, Array):
        return X.rechunk({1: -1}).map_blocks(predict, drop_axis=1, meta=np.empty(0))
    return X.map_partitions(predict, meta=np.empty(0))


def map_values(z: Input, function: Callable[[Floats], np.ndarray]) -> Input:
    """A lazy array, from a function of each row's number."""
    empty = function(np.empty(0))
    chunks = (*z.chunks, *((width,) for width in empty.shape[1:]))
    new_axis = range(1, empty.ndim)
    return z.map_blocks(function, chunks=chunks, new_axis=new_axis, meta=empty)


def _split(rows: Surveyed, values: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.cumsum(rows.sizes)[:-1])


def _labels(
    rows: Surveyed, y: Input, classes: np.ndarray | None
) -> tuple[np.ndarray, Partitions]:
    """The two classes, unless they are given, and each partition's labels as bits."""
    values, n, lazy = y, sum(rows.sizes), None
    if is_dask(y):
        lazy = survey_beside(rows, "y", y, _scan_labels)
        n = len(values := np.concatenate([v for v in lazy.found if len(v)]))
    if classes is None:
        classes, labeled = encode_labels(values, n, getattr(y, "dtype", None))
    else:
        labeled = match_labels(values, n, classes)
    if lazy is None:
        check_beside(rows, "y", y)
        return classes, Partitions.of_values(map(np.packbits, _split(rows, labeled)))
    flags = lazy.parts.map(lambda part: as_labels(part, None) == classes[1])
    return classes, flags.realign(lazy.sizes, rows.sizes).map(np.packbits).persist()


def _weights(rows: Surveyed, sample_weight: Input) -> Partitions:
    if is_dask(sample_weight):
        lazy = survey_beside(rows, "sample_weight", sample_weight, _scan_weights)
        check_weights(np.ravel(lazy.found), 2 * len(lazy.found))
        return lazy.parts.map(_floats).realign(lazy.sizes, rows.sizes)
    if np.isscalar(sample_weight):
        check_weights(sample_weight, 1)
        tasks = [(partial(np.full, n, sample_weight),) for n in rows.sizes]
        return Partitions({}, tasks)
    check_weights(sample_weight, sum(rows.sizes))
    check_beside(rows, "sample_weight", sample_weight)
    return Partitions.of_values(_split(rows, as_weights(sample_weight)))


# The rest runs on the workers, on one partition at a time.


def _scan_labels(part: Input) -> np.ndarray:
    values = distinct_labels(as_labels(part, None))[0]
    return check_classes(values) if len(values) > 2 else values


def _floats(part: Input) -> Floats:
    weight = as_weights(part)
    if weight.ndim != 1:
        raise ValueError(
            f"sample_weight has {weight.ndim} dimensions. Give one number a row."
        )
    return weight


def _scan_weights(part: Input) -> tuple[float, float]:
    weight = _floats(part)
    return weight.min(initial=0), weight.max(initial=0)


def _targets(
    size: int, bits: np.ndarray, weight: Input = None
) -> tuple[Flags, Floats | None]:
    labeled = np.unpackbits(bits, count=size).view(np.bool_)
    return labeled, None if weight is None else _floats(weight)
