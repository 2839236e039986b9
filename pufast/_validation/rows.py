"""Rows in any container: an array, a DataFrame or a list of documents."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing  # public, despite its name

from pufast._types import Data
from pufast._validation.capacity import check_row_copy
from pufast._validation.features import check_features
from pufast._validation.lazy import refuse_dask


def as_rows(X: Data, estimator: Any = None) -> Data:
    """X itself if `take_rows` can index it; a sparse matrix becomes canonical CSR."""
    refuse_dask("X", X, estimator)
    if sparse.issparse(X):
        return check_features(X)
    if isinstance(X, list | tuple) or (hasattr(X, "shape") and X.shape):
        return X
    if hasattr(X, "__array__") and np.ndim(array := np.asarray(X)):
        return array
    raise ValueError(
        "X must hold one entry a row, as an array, a DataFrame or a list of "
        f"documents does; got {type(X).__name__}."
    )


def count_rows(values: Data) -> int | None:
    """None for what has no rows, such as a number or a setting."""
    if isinstance(values, list | tuple | range):
        return len(values)
    shape = getattr(values, "shape", None)
    if shape is None and hasattr(values, "__array__"):
        shape = np.shape(values)
    return shape[0] if shape else None


def take_rows(X: Data, rows: np.ndarray) -> Data:
    """A copy of some rows, in the same kind of container."""
    if type(X).__module__.startswith("pyarrow"):  # unknown to scikit-learn 1.6
        return X.take(rows)
    check_row_copy(X, len(rows))
    return _safe_indexing(X, rows)


def take_pairs(X: Data, rows: np.ndarray, columns: np.ndarray) -> Data:
    """A block of a square matrix that compares rows, such as a kernel."""
    X = X if sparse.issparse(X) else np.asarray(X)
    if X.shape != (X.shape[0],) * 2:
        raise ValueError(
            "The estimator takes a precomputed kernel or distances, so X must be "
            f"square; got the shape {X.shape}."
        )
    return take_rows(X, rows)[:, columns]
