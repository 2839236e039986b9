"""Rows in any container: an array, a DataFrame or a list of documents."""

from typing import Any

import numpy as np
from scipy import sparse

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


def take_rows(X: Data, rows: np.ndarray) -> Data:
    """A copy of some rows, in the same kind of container."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    check_row_copy(X, len(rows))
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]
