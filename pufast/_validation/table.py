"""A table as people have it, read as floats, with NaN for gaps."""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from pufast._types import Data
from pufast._validation.capacity import require_memory
from pufast._validation.cells import (
    CODE,
    LARGEST_CODE,
    NUMBER,
    Column,
    learn_column,
    read_column,
)
from pufast._validation.features import check_features, check_names, needs_conversion
from pufast._validation.labels import check_targets
from pufast._validation.models import feature_names
from pufast._validation.problem import Problem
from pufast._validation.selection import check_selection

MAX_COLUMNS = 500


def check_table(X: Data, estimator: Any, *, reset: bool) -> Data:
    """A narwhals frame or an array, whose names are set or compared."""
    if sparse.issparse(X):
        raise TypeError(
            f"{type(estimator).__name__} takes no sparse X. Pass the table before any "
            "one-hot encoding, or use PULogisticRegression for text and the like."
        )
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if hasattr(type(X), "collect") and not isinstance(table, nw.DataFrame):
        raise TypeError(f"X is a lazy {type(X).__name__}. Call its .collect() first.")
    if not isinstance(table, nw.DataFrame):
        X = table = _as_array(X)
    if not all(table.shape):
        raise ValueError(
            f"X has {table.shape[0]} sample(s) and {table.shape[1]} feature(s) "
            f"(shape={table.shape}) while a minimum of 1 is required."
        )
    check_names(estimator, X, reset)
    return table


def check_table_problem(
    estimator: Any, X: Data, y: Data, sample_weight: Data
) -> tuple[Problem, list[Column]]:
    """The arguments of `fit`, and how each column was read."""
    table = check_table(X, estimator, reset=True)
    columns, names = declared_columns(estimator, X), feature_names(estimator)
    targets = check_targets(y, sample_weight, len(table))
    if _has_long_codes(table, columns) or (X := _numbers(table)) is None:
        X = _allocate(table)
        for j, (cells, is_category) in enumerate(_cells(table)):
            is_category |= columns[j].is_categorical
            X[:, j], columns[j] = learn_column(cells, names[j], is_category)
    return Problem(X, *targets), columns


def declared_columns(estimator: Any, X: Data) -> list[Column]:
    """Numbers, or codes where its `categorical_features` say so."""
    if (width := estimator.n_features_in_) > MAX_COLUMNS:
        raise ValueError(
            f"X has {width:,} columns, and {type(estimator).__name__} takes up to "
            f"{MAX_COLUMNS}. Select some, or use PULogisticRegression."
        )
    chosen = estimator.categorical_features
    codes = check_selection("categorical_features", chosen, estimator, X)
    return [Column(CODE if j in codes else NUMBER) for j in range(width)]


def read_table(table: Data, names: Sequence[str], columns: list[Column]) -> np.ndarray:
    """The table as numbers, read as the fitted one was."""
    plain = all(column.kind in (NUMBER, CODE) for column in columns)
    if plain and (X := _numbers(table)) is not None:
        return X
    X = _allocate(table)
    for j, (cells, _) in enumerate(_cells(table)):
        X[:, j] = read_column(cells, names[j], columns[j])
    return X


def _as_array(X: Data) -> np.ndarray:
    if np.ma.isMaskedArray(X):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data.astype(object))
    elif not isinstance(X, np.memmap):  # NumPy would turn [1, "a"] into two strings
        X = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if X.ndim != 2:
        raise ValueError(
            "X must be a 2D array or a DataFrame, with as many entries in each row; "
            f"got the shape {X.shape}. Reshape your data, or select a list of columns."
        )
    return X


def _numbers(table: Data) -> np.ndarray | None:
    """A table that holds nothing else, without a copy if that can be."""
    if isinstance(table, nw.DataFrame):
        if set(table.schema.dtypes()) not in ({nw.Float64()}, {nw.Float32()}):
            return None
        table = table.to_numpy()
    if table.dtype.kind not in "biufc":
        return None
    return np.asarray(table) if needs_conversion(table) else check_features(table)


def _has_long_codes(table: Data, columns: list[Column]) -> bool:
    if not (isinstance(table, np.ndarray) and table.dtype.kind in "iu"):
        return False
    codes = (table[:, j] for j, column in enumerate(columns) if column.is_categorical)
    return any(map(_is_long, codes))


def _is_long(integers: Data) -> bool:
    return max(-int(integers.min()), int(integers.max())) >= LARGEST_CODE


def _allocate(table: Data) -> np.ndarray:
    n, p = table.shape
    require_memory(8 * n * p, f"Converting X of shape {(n, p)}", "Pass fewer rows")
    return np.empty((n, p), order="F")


def _cells(table: Data) -> Iterator[tuple[np.ndarray, bool]]:
    """Each column's cells, and whether its type says that they are categories."""
    if not isinstance(table, nw.DataFrame):
        yield from ((cells, False) for cells in table.T)
        return
    for series in table.iter_columns():
        dtype = series.dtype
        if dtype.is_nested():
            raise TypeError(
                f"Column {series.name!r} of X is a {dtype}. Drop it, or take it apart."
            )
        if dtype.is_integer() and _is_long(series.fill_null(0)):
            yield np.array(series.to_list(), object), False
            continue
        if dtype.is_numeric() or dtype == nw.Boolean:
            series = series.cast(nw.Float64)
        yield series.to_numpy(), dtype in (nw.Categorical, nw.Enum)
