"""Checks of X."""

import copy
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from pufast._types import Data, Matrix
from pufast._validation.capacity import check_conversion
from pufast._validation.columns import check_numeric_columns, warn_of_codes
from pufast._validation.lazy import refuse_dask

_FLOATS = (np.float64, np.float32)
_FEW_ROWS = 100  # of a DataFrame, whose cells may be turned into objects on the way


def check_features(X: Data, estimator: Any = None, *, reset: bool = True) -> Matrix:
    """A float array or canonical CSR, copied only if it is neither.

    An estimator's feature names and count are set, or with `reset=False` compared.
    NaN is left to the first pass over the data, or to `check_finite`.
    """
    if not reset and (rows := _as_fitted(X, estimator)) is not None:
        return rows
    refuse_dask("X", X, estimator)
    if estimator is not None and not reset and hasattr(X, "columns"):
        check_names(estimator, X, reset)
        return _convert(X, estimator)
    matrix = _convert(X, estimator)
    if estimator is not None:
        named = X if hasattr(X, "columns") else matrix
        check_names(estimator, named, reset)
        warn_of_codes(named)
    return matrix


def check_names(estimator: Any, X: Data, reset: bool) -> None:
    """Set or compare the names and the number of the features.

    Setting them unfits the estimator. Otherwise a fit that then failed would leave
    the old coefficients under the new names.
    """
    if reset:
        vars(estimator).pop("classes_", None)
    if reset and type(X) is np.ndarray:
        # Looking for names in an array would be a tenth of a small fit.
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = X.shape[1]
        return
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def needs_conversion(X: Data) -> bool:
    """Whether X is a memory map of numbers that `check_features` would copy whole."""
    if not (isinstance(X, np.memmap) and X.ndim == 2 and X.size):
        return False
    return X.dtype.kind in "biuf" and not is_readable(X)


def check_mapped(X: np.ndarray, estimator: Any, *, reset: bool = True) -> np.ndarray:
    """`check_features` without the copy, for a caller that converts slice by slice."""
    check_names(estimator, X, reset)
    return np.asarray(X)


def is_readable(X: np.ndarray) -> bool:
    """Whether the kernels can read a matrix as it is."""
    if not (X.dtype.type in _FLOATS and X.dtype.isnative and X.flags.aligned):
        return False
    down, across = X.strides
    return not (down % X.itemsize or across % X.itemsize)


def _as_fitted(X: Data, estimator: Any) -> np.ndarray | None:
    """Rows that plainly have the fitted columns, or None if they need a closer look.

    scikit-learn's checks would be nine tenths of the prediction for one row.
    """
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None:
        pandas = sys.modules.get("pandas")
        if not (pandas and type(X) is pandas.DataFrame and len(X) <= _FEW_ROWS):
            return None
        if X.columns.tolist() != names.tolist():
            return None
        X = X.to_numpy()
        with suppress(TypeError, ValueError):  # booleans beside numbers are objects
            X = X.astype(np.float64) if X.dtype.kind in "biuO" else X
    plain = type(X) is np.ndarray and X.ndim == 2 and len(X) and is_readable(X)
    return X if plain and X.shape[1] == estimator.n_features_in_ else None


def _convert(X: Data, estimator: Any) -> Matrix:
    check_conversion(X)
    if sparse.issparse(X):
        return _canonical_csr(X, estimator)
    if np.ma.is_masked(X):
        raise ValueError(
            "X has masked entries. Fill them first, as with SimpleImputer."
        )
    if not (type(X) is np.ndarray and X.ndim == 2 and X.dtype in _FLOATS and X.size):
        if hasattr(X, "columns"):
            check_numeric_columns(X)
        X = check_array(
            X,
            dtype=_FLOATS,
            accept_sparse=True,
            ensure_all_finite=False,
            estimator=estimator,
            input_name="X",
        )
        if sparse.issparse(X):  # a DataFrame of sparse columns
            return _canonical_csr(X, estimator)
    return X if is_readable(X) else X.copy()


def _canonical_csr(X: Any, estimator: Any) -> Matrix:
    if X.ndim == 2:
        _check_structure(X)
    X = check_array(
        X,
        dtype=_FLOATS,
        accept_sparse="csr",
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )
    # A new object: SciPy caches whether indices are sorted, and that can be stale.
    parts = [
        np.require(part, requirements=["C", "A"])
        for part in (X.data, X.indices, X.indptr)
    ]
    X = sparse.csr_array(tuple(parts), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _check_structure(X: Any) -> None:
    """SciPy's own routines trust the indices, so look at them before any runs."""
    try:
        if X.format in ("csr", "csc", "bsr"):
            if (X.indptr[1:] < X.indptr[:-1]).any():  # a difference could wrap round
                raise ValueError("indptr must not decrease")
            copy.copy(X).check_format(full_check=True)
        elif X.format == "coo":
            sparse.coo_array((X.data, (X.row, X.col)), shape=X.shape)
        elif X.format == "dia":
            sparse.dia_array((X.data, X.offsets), shape=X.shape)
        elif X.format == "lil":
            if [*map(len, X.rows)] != [*map(len, X.data)] or len(X.rows) != X.shape[0]:
                raise ValueError("rows and data differ in length")
            X.tocsr().check_format(full_check=True)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The sparse matrix X is malformed: {error}.") from error


def check_finite(values: Any) -> None:
    """Refuse NaN and infinity, where no pass over X will."""
    values = values.data if sparse.issparse(values) else values
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()) or np.isfinite(values).all():
            return
    if np.isnan(values).any():
        raise ValueError(
            "X contains NaN. Fill the gaps first, for example with SimpleImputer."
        )
    raise ValueError("X contains infinity. Remove or cap those values.")
