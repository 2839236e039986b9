"""X as a matrix of numbers, or as rows of any kind, and the `Schema` of its columns."""

import copy
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_array

from pufast._data.arguments import is_dask, refuse_dask, select
from pufast._data.capacity import check_conversion, check_predictions, check_row_copy
from pufast._data.labels import as_array
from pufast._kernels.per_row import dense_predictors
from pufast._types import Floats, Indices, Input, Matrix
from pufast._warnings import warn

CONVERTED_ENTRIES = 1 << 19  # a float64 copy of this much costs little memory

_FLOATS = (np.float64, np.float32)
_FEW_ROWS = 100  # the most in a frame for `_plain_rows`, which may make cells objects
_MOST_NAMED = 5
# How the names of time and category types begin, in NumPy, pandas, polars and pyarrow.
_TIME = re.compile("date|time|duration|period", re.IGNORECASE)
_CATEGORY = re.compile("category|dictionary")
_CONVERT = "convert it to a number, such as the days since a fixed date"
_ENCODE = "encode it first, for example with OneHotEncoder"
_UNCHECKED_ROWS = 1000  # predictions for so few rows fit in any memory
_SEARCHED_ROWS = 1000  # rows with no finite predictor that are searched for the cause


class Schema(NamedTuple):
    """What the columns of a fitted X are. Later rows are checked against it."""

    model: str = ""  # the name of the estimator, for messages
    width: int | None = None  # None if X is a list of documents or the like
    names: np.ndarray | None = None  # as text
    columns: Sequence[Any] = ()  # for a raw table, the `Column` that each was read as
    words: Any = None  # the `Words` of its free text
    # Whether the names were not all strings, so that scikit-learn sees none.
    is_numbered: bool = False

    @classmethod
    def of(cls, X: Input, model: str) -> Self:
        """The number of X's columns, and their names."""
        if (names := column_names(X)) is None:
            return cls(model, X.shape[1])
        is_numbered = not all(isinstance(name, str) for name in names)
        texts = np.array([*map(str, names)], object)
        return cls(model, len(names), texts, is_numbered=is_numbered)

    @property
    def strings(self) -> np.ndarray | None:
        """The names, if scikit-learn would see them."""
        return None if self.is_numbered else self.names

    @property
    def has_names(self) -> bool:
        """Whether the columns have names other than pandas' default 0, 1, 2, ..."""
        if self.names is None or not self.is_numbered:
            return self.names is not None
        return any(name != str(j) for j, name in enumerate(self.names))

    def attributes(self) -> dict[str, Any]:
        """Those of scikit-learn's two fitted attributes that apply."""
        both = {"n_features_in_": self.width, "feature_names_in_": self.strings}
        return {name: value for name, value in both.items() if value is not None}

    def feature_names(self) -> list[str]:
        """The columns' own names, or x0, x1, ..."""
        if self.names is None or not self.has_names:
            return [f"x{j}" for j in range(self.width or 0)]
        return [*map(str, self.names)]

    def select(self, argument: str, chosen: Any, X: Input) -> Indices:
        """The positions of the columns that an argument lists, in its order."""
        names = None if chosen is None else column_names(X)
        return select(argument, chosen, self.width or 0, names)

    def check(self, X: Input) -> None:
        """Refuse other columns than the fitted ones, in scikit-learn's words."""
        new, model = Schema.of(X, self.model), self.model
        if self.names is not None and new.names is not None:
            self._compare(new)
        if self.strings is None and new.strings is not None:
            warn(f"X has feature names, but {model} was fitted without feature names")
        elif self.strings is not None and new.strings is None:
            warn(
                f"X does not have valid feature names, but {model} was fitted with "
                "feature names"
            )
        if self.width not in (None, new.width):
            raise ValueError(
                f"X has {new.width} features, but {model} is expecting {self.width} "
                "features as input."
            )

    def _compare(self, new: Self) -> None:
        """Refuse other names or another order. Numbered columns may just be renamed."""
        own, theirs = (np.asarray(schema.names).tolist() for schema in (self, new))
        if own == theirs:
            return
        message = "The feature names should match those that were passed during fit.\n"
        differences = {
            "unseen at fit time": {*theirs} - {*own},
            "seen at fit time, yet now missing": {*own} - {*theirs},
        }
        for kind, names in differences.items():
            shown = sorted(names)[:_MOST_NAMED] + ["..."] * (len(names) > _MOST_NAMED)
            lines = "".join(f"- {name}\n" for name in shown)
            message += lines and f"Feature names {kind}:\n{lines}"
        if not any(differences.values()):
            order = "Feature names must be in the same order as they were in fit.\n"
            raise ValueError(message + order)
        if not (self.is_numbered or new.is_numbered):
            raise ValueError(message)
        if self.is_numbered and new.is_numbered and self.width == new.width:
            warn(f"{message}The columns are read by position.")

    def matrix(self, X: Input) -> Matrix:
        """New rows of numbers, with the fitted columns."""
        if (rows := self._plain_rows(X)) is not None:
            return rows
        if is_frame := column_names(X) is not None:
            self.check(X)
        rows = read_numbers(X, self.model)
        if not is_frame:
            self.check(rows)
        return rows

    def _plain_rows(self, X: Input) -> np.ndarray | None:
        """Rows that plainly have the fitted columns; None if they need a closer look.

        The checks would be nine tenths of the prediction for one row.
        """
        if self.names is not None and not self.is_numbered:
            pandas = sys.modules.get("pandas")
            if not (pandas and type(X) is pandas.DataFrame and len(X) <= _FEW_ROWS):
                return None
            if X.columns.tolist() != self.names.tolist():
                return None
            X = X.to_numpy()
            with suppress(TypeError, ValueError):  # booleans beside numbers are objects
                X = X.astype(np.float64) if X.dtype.kind in "biuO" else X
        plain = type(X) is np.ndarray and X.ndim == 2 and len(X) and is_readable(X)
        return X if plain and X.shape[1] == self.width else None


def column_names(X: Input) -> list[Any] | None:
    """The column names, of any type, of any library's frame; None if X is no frame."""
    if type(X) is np.ndarray:
        return None
    if hasattr(X, "iloc"):  # of pandas or Dask, which allow a name twice
        return X.columns.tolist() if X.ndim == 2 else None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame.columns if isinstance(frame, nw.DataFrame) else None


def read_numbers(X: Input, model: str | None = None) -> Matrix:
    """`as_matrix`, but a memory map that it would copy whole stays as it is."""
    is_file = isinstance(X, np.memmap) and X.ndim == 2 and X.size
    if is_file and X.dtype.kind in "biuf" and not is_readable(X):
        return np.asarray(X)
    return as_matrix(X, model)


def as_matrix(X: Input, model: str | None = None) -> Matrix:
    """A float array or canonical CSR, copied only if it is neither.

    NaN is left to the first pass over the rows, or to `check_finite`.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.size and is_readable(X):
        return X
    refuse_dask("X", X, model or "this function")
    refuse_lazy(X)
    check_conversion(X)
    if np.ma.is_masked(X):
        raise ValueError(
            "X has masked entries. Fill them first, as with SimpleImputer."
        )
    if sparse.issparse(X) and X.ndim == 2:
        _check_structure(X)
    elif hasattr(X, "columns"):
        check_numeric_columns(X)
    X = check_array(
        X,
        dtype=_FLOATS,
        accept_sparse="csr",
        ensure_all_finite=False,
        estimator=model,
        input_name="X",
    )
    if sparse.issparse(X):
        return _canonical(X)
    return X if is_readable(X) else X.copy()


def refuse_lazy(X: Input) -> None:
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a lazy {type(X).__name__}. Call its .collect() first.")


def is_readable(X: np.ndarray) -> bool:
    """Whether the kernels can read a matrix as it is."""
    if not (X.dtype.type in _FLOATS and X.dtype.isnative and X.flags.aligned):
        return False
    down, across = X.strides
    return not (down % X.itemsize or across % X.itemsize)


def float_slices(X: np.ndarray) -> Iterator[np.ndarray]:
    """X itself if the kernels can read it, and otherwise a few rows at a time."""
    if is_readable(X):
        return iter([X])
    step = max(CONVERTED_ENTRIES // X.shape[1], 1)
    return (X[k : k + step].astype(np.float64) for k in range(0, len(X), step))


def _canonical(X: Matrix) -> Matrix:
    """X as canonical CSR, in a new object: SciPy's cached flags for it can be wrong."""
    parts = X.data, X.indices, X.indptr
    parts = tuple(np.require(part, requirements=["C", "A"]) for part in parts)
    X = sparse.csr_array(parts, shape=X.shape)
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


def as_rows(X: Input) -> Input:
    """X itself if `take_rows` can index it; a sparse matrix becomes canonical CSR."""
    refuse_dask("X", X)
    refuse_lazy(X)
    if sparse.issparse(X):
        return as_matrix(X)
    if isinstance(X, list | tuple) or (hasattr(X, "shape") and X.shape):
        return X
    if hasattr(X, "__array__") and np.ndim(array := np.asarray(X)):
        return array
    raise ValueError(
        "X must hold one entry a row, as an array, a DataFrame or a list of "
        f"documents does; got {type(X).__name__}."
    )


def count_rows(values: Input) -> int | None:
    """The number of rows; None for what has none, such as a number or a setting."""
    if isinstance(values, list | tuple | range):
        return len(values)
    shape = getattr(values, "shape", None)
    if shape is None and hasattr(values, "__array__"):
        shape = np.shape(values)
    return shape[0] if shape else None


def take_rows(X: Input, rows: np.ndarray) -> Input:
    """A copy of some rows, in the same kind of container."""
    if type(X).__module__.startswith("pyarrow"):  # unknown to scikit-learn 1.6
        return X.take(rows)
    check_row_copy(X, len(rows))
    return _safe_indexing(X, rows)


def take_pairs(X: Input, rows: np.ndarray, columns: np.ndarray) -> Input:
    """A block of a square matrix that compares rows, such as a kernel."""
    X = X if sparse.issparse(X) else np.asarray(X)
    if X.shape != (X.shape[0],) * 2:
        raise ValueError(
            "The estimator takes a precomputed kernel or distances, so X must be "
            f"square; got the shape {X.shape}."
        )
    return take_rows(X, rows)[:, columns]


def check_numeric_columns(frame: Any) -> None:
    """Refuse a pandas or polars column of text, dates or categories, by its name."""
    for name, dtype in zip(frame.columns, getattr(frame, "dtypes", ()), strict=False):
        if not _is_numeric(frame, name, dtype):
            remedy = _CONVERT if _is_time(frame[name], dtype) else _ENCODE
            raise ValueError(
                f"Column {name!r} of X is not numeric (its type is {dtype}). Drop it, "
                f"or {remedy}. Only PULogisticRegression and PUSmoothClassifier "
                "themselves read such columns, and only in memory."
            )


def holds_numbers(X: Input) -> bool:
    """Whether X is for `as_matrix`, and not a raw table.

    Strings and categories that all spell numbers count as numbers, for compatibility,
    if their frame has no missing value. In other X, the first pass finds missing ones.
    """
    if is_dask(X) or sparse.issparse(X):
        return True
    if isinstance(X, np.ndarray) and X.dtype.kind not in "OUS":
        return True
    if not isinstance(frame := as_frame(X), nw.DataFrame):
        return _floats(X) is not None
    types = frame.schema.items()
    others = {n: t for n, t in types if not (t.is_numeric() or t == nw.Boolean)}
    if not others:
        return True
    spelled = nw.String, nw.Object, nw.Categorical, nw.Enum
    may_spell_numbers = all(dtype in spelled for dtype in others.values())
    if frame.implementation.is_polars() or not may_spell_numbers:
        return False
    for name in [*others, *frame.columns]:
        values = _floats(as_array(frame.get_column(name).to_native()))
        if values is None or np.isnan(values).any():
            return False
    for name, dtype in others.items():
        first = frame.get_column(name)[:1].to_list()[0]
        if dtype in spelled[:2] and isinstance(first, str) and first.isdigit():
            warn(
                f"Column {name!r} of X holds strings, such as {first!r}, and is read "
                "as numbers. If those are codes, name it in categorical_features."
            )
    return True


def as_frame(X: Input) -> Input:
    """A narwhals frame, or X itself if it is of no library that narwhals knows."""
    if hasattr(X, "iloc") and X.ndim == 2 and not X.columns.is_unique:
        X = X.set_axis(range(X.shape[1]), axis=1)
    return nw.from_native(X, eager_only=True, pass_through=True)


def _floats(values: Input) -> Floats | None:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None


def warn_of_codes(X: Input) -> None:
    """Name the columns that became numbers, though they are categories or dates."""
    for name, dtype in _column_types(X):
        if _CATEGORY.match(dtype):
            warn(
                f"Column {name!r} of X is categorical, but its values are fitted as "
                f"numbers. If they are amounts, cast it to float; if not, {_ENCODE}, "
                "or list it in the categorical_features of a model that has them."
            )
        elif _TIME.match(dtype):
            warn(
                f"Column {name!r} of X is fitted in the unit that its type, {dtype}, "
                f"happens to have. To fix the unit, {_CONVERT}."
            )


def _column_types(X: Input) -> Iterable[tuple[Any, str]]:
    if hasattr(type(X), "column_names"):  # pyarrow
        return zip(X.column_names, map(str, X.schema.types), strict=True)
    pairs = zip(getattr(X, "columns", ()), getattr(X, "dtypes", ()), strict=False)
    return ((name, str(t)) for name, t in pairs if not isinstance(t, np.dtype))


def _is_numeric(frame: Any, name: Any, dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):
        return dtype.is_numeric() or str(dtype) == "Boolean"
    if dtype.kind != "O":
        return dtype.kind in "biufc"
    try:
        frame[name].dropna().astype(np.float64)
    except (TypeError, ValueError, NotImplementedError):
        return False
    return True


def _is_time(column: Any, dtype: Any) -> bool:
    return bool(_TIME.match(str(dtype))) or any(
        isinstance(value, date | time | timedelta) for value in column.head()
    )


def linear_predictor(
    X: Matrix, coef: Floats, intercept: float, threads: int = 1
) -> Floats:
    """X coef + intercept in float64, without a float64 copy of a dense X."""
    if X.shape[0] > _UNCHECKED_ROWS:
        check_predictions(X.shape[0])
    if not isinstance(X, np.ndarray):
        check_finite(X)
        return X @ coef + intercept
    if not is_readable(X):
        parts = (linear_predictor(r, coef, intercept, threads) for r in float_slices(X))
        return np.concatenate([*parts])
    z, finite = dense_predictors(X, coef, intercept, threads)
    if not finite:  # then X holds NaN or infinity, or a product has overflowed
        check_finite(X[~np.isfinite(z)][:_SEARCHED_ROWS])
    return z
