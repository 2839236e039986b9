"""Checks of what has one entry for each row: labels, weights and groups."""

import re
from contextlib import suppress
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import column_or_1d

from pufast._data.arguments import is_dask, refuse_dask
from pufast._types import Flags, Floats, Indices, Input
from pufast._warnings import warn

_UNLABELED_WORDS = re.compile(
    "u|unknown|unlabell?ed|control|background|other|none|no|negative", re.IGNORECASE
)
LARGEST_CODE = 2**53  # beyond it, floats merge whole numbers
_WEIGHT_RANGE = (1e-30, 1e30)
_IN_MEMORY = "a function of rows in memory"
_CODING = (
    "Give labeled rows one value, such as 1, and all others a lower one, such as 0."
)


def as_array(values: Input) -> np.ndarray:
    """`np.asarray`, but a Series of any library keeps its missing values apart.

    To make room for those, the libraries round large integers to floats, and pyarrow
    gives a dictionary's nulls its last level.
    """
    if isinstance(getattr(values, "dtype", None), np.dtype):
        return np.asarray(values)
    series = nw.from_native(values, allow_series=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return np.asarray(values)
    dtype = series.dtype
    if dtype.is_float() or dtype.is_temporal():
        return series.to_numpy()
    if dtype.is_integer() and series.null_count():
        whole = series.fill_null(0).to_numpy()
        if not is_long(whole):
            return np.where(series.is_null().to_numpy(), np.nan, whole)
    elif not series.null_count():
        with suppress(NotImplementedError):  # as for a string_view in pandas
            return np.asarray(values)
    return np.fromiter(series.to_list(), object, len(series))


def is_long(integers: np.ndarray) -> bool:
    """Whether any integer is so large that floats would merge it with a neighbour."""
    low, high = int(integers.min(initial=0)), int(integers.max(initial=0))
    return max(-low, high) >= LARGEST_CODE


def warn_if_reordered(X: Input, **columns: Input) -> None:
    """Warn if a column has X's index in another order, as rows match by position."""
    for name, column in columns.items():
        if not (hasattr(X, "iloc") and hasattr(column, "iloc")) or is_dask(column):
            continue
        own, theirs = column.index, X.index
        comparable = len(own) == len(theirs) and own.nlevels == theirs.nlevels
        if comparable and not own.equals(theirs) and own.isin(theirs).all():
            warn(
                f"{name} has the index of X in another order, but rows are matched by "
                f"position. To match them by index, pass {name}.reindex(X.index); by "
                f"position, pass {name}.to_numpy()."
            )


def as_labels(y: Input, n_rows: int | None) -> np.ndarray:
    """One label a row, none of them missing."""
    if y is None:
        raise ValueError("pufast requires y to be passed, but the target y is None.")
    refuse_dask("y", y, _IN_MEMORY)
    if np.ma.is_masked(y):
        raise ValueError(f"y has masked entries. {_CODING}")
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind == "c":
        y = column_or_1d(as_array(y), warn=True)
    check_length("y", len(y), n_rows)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError(f"y contains NaN or infinity. {_CODING}")
    if y.dtype.kind == "O" and not (
        all(isinstance(label, str) for label in y)
        or all(
            isinstance(label, int | float | np.number | np.bool_) and label == label
            for label in y
        )
    ):
        raise ValueError(f"y has missing values (NaN), or mixed types. {_CODING}")
    return y


def check_length(name: str, length: int, n_rows: int | None) -> None:
    """Refuse an argument that lacks one entry for each of X's rows."""
    if n_rows not in (None, length):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {length}."
        )


def is_missing(value: Any) -> bool:
    """Whether one value is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA is neither equal nor unequal to itself
        return True


def distinct_labels(y: np.ndarray) -> tuple[np.ndarray, Flags]:
    """The labels in order, and which rows have the last. Two numbers need no sort."""
    if y.dtype.kind in "biuf" and len(y):
        higher = y == (high := y.max())
        lower = y == (low := y[np.argmin(higher)])
        if low < high and np.count_nonzero(lower) + np.count_nonzero(higher) == len(y):
            return np.array([low, high]), higher
    classes = np.unique(y)
    return classes, y == classes[-1:]


def check_classes(classes: np.ndarray) -> np.ndarray:
    """Exactly two distinct labels."""
    if len(classes) > 2:
        if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
            raise ValueError(f"Unknown label type: y is continuous. {_CODING}")
        raise ValueError(
            f"Only binary classification is supported. y has {len(classes)} distinct "
            f"labels. {_CODING}"
        )
    if len(classes) < 2:
        only = classes.tolist()[0] if len(classes) else None
        lacks = "no labeled row" if only in (0, -1) else "no unlabeled row"
        if only not in (0, -1, 1):
            lacks = "no labeled row or no unlabeled row"
        raise ValueError(
            f"y holds one class only ({only!r}), so there is {lacks}. Pass both the "
            "known positives and the unlabeled rows."
        )
    return classes


def encode_labels(
    y: Input, n_rows: int | None, dtype: Any = None
) -> tuple[np.ndarray, Flags]:
    """The two labels in order, and which rows have the second.

    `dtype` is that of the caller's labels, if `y` has lost it.
    """
    order = category_order(getattr(y, "dtype", None) if dtype is None else dtype)
    classes, labeled = distinct_labels(as_labels(y, n_rows))
    _warn_if_reversed(*check_classes(classes).tolist(), order=order)
    return classes, labeled


def _warn_if_reversed(low: Any, high: Any, *, order: dict[Any, int]) -> None:
    """Warn if the categories' order, or the word itself, says `high` is no positive."""
    comes_first = order.get(high, 0) < order.get(low, 0)
    if comes_first or (isinstance(high, str) and _UNLABELED_WORDS.fullmatch(high)):
        warn(
            f"{high!r} sorts last, so it is taken to mark the known positives"
            + ", whatever the order of the categories" * comes_first
            + f". If it does not, pass y == {low!r}."
        )


def match_labels(y: Input, n_rows: int | None, classes: np.ndarray) -> Flags:
    """Which rows are labeled, in a coding fixed earlier."""
    y = as_labels(y, n_rows)
    unknown = set(distinct_labels(y)[0].tolist()) - set(classes.tolist())
    if unknown:
        raise ValueError(
            f"y holds {unknown.pop()!r}, which is not one of the labels "
            f"{classes.tolist()}."
        )
    return y == classes[1]


def as_weights(sample_weight: Any) -> Floats:
    """Floats that the kernels can read, of any shape."""
    if np.ma.is_masked(sample_weight):
        raise ValueError(
            "sample_weight has masked entries. To drop those rows, pass "
            "sample_weight.filled(0)."
        )
    return np.require(as_array(sample_weight), np.float64, ["C", "A", "E"])


def check_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """Finite, non-negative weights, or None."""
    if sample_weight is None:
        return None
    refuse_dask("sample_weight", sample_weight, _IN_MEMORY)
    weight = as_weights(sample_weight)
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weight.shape}; expected ({n_rows},), one a row."
        )
    low, high = weight.min(initial=0), weight.max(initial=0)
    if not np.isfinite([low, high]).all():
        raise ValueError("sample_weight contains NaN or infinity. Use 0 to drop a row.")
    if low < 0:
        raise ValueError("sample_weight has negative entries. Use 0 to drop a row.")
    if high > 0 and not _WEIGHT_RANGE[0] <= high <= _WEIGHT_RANGE[1]:
        raise ValueError(f"The largest sample_weight is {high:g}. Rescale the weights.")
    return weight


def check_mean_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    """`check_weights`, for a weighted mean."""
    weight = check_weights(sample_weight, n_rows)
    if weight is not None and not weight.any():
        raise ValueError("Every sample_weight is zero, so there is no mean.")
    return weight


def check_targets(
    y: Input, sample_weight: Input, n_rows: int | None
) -> tuple[Flags, Floats | None, np.ndarray]:
    """Which rows are labeled, their weights, and the two labels."""
    classes, labeled = encode_labels(y, n_rows)
    weight = check_weights(sample_weight, len(labeled))
    if weight is not None:
        check_both_weighted(weight.sum(where=labeled), weight.sum())
    return labeled, weight, classes


def check_both_weighted(labeled: float, total: float) -> None:
    """Refuse weights that leave one class, given their labeled and total sums."""
    if total == 0:
        raise ValueError("Every sample_weight is zero. Give some rows a positive one.")
    if not 0 < labeled < total * (1 - 1e-12):
        kind = "unlabeled" if labeled else "labeled"
        raise ValueError(
            f"No {kind} row has a sample_weight above zero, or enough to count beside "
            "the others', which leaves one class only. Give both kinds some weight."
        )


def category_order(dtype: Any) -> dict[Any, int]:
    """Each level's rank in an ordered pandas Categorical or polars Enum; else empty."""
    if not (getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"):
        return {}
    values = np.asarray(dtype.categories).tolist()
    return {value: place for place, value in enumerate(values)}


def encode_groups(by: Input, dtype: Any = None) -> tuple[np.ndarray, Indices]:
    """The distinct values in order, and the place of each row's value among them.

    Missing values of every kind are one group, the last. Ordered categories keep their
    order; `dtype` says what that is, if `by` has lost it.
    """
    refuse_dask("by", by, "a count of rows in memory")
    dtype = getattr(by, "dtype", None) if dtype is None else dtype
    if hasattr(by, "factorize"):  # pandas finds its own distinct values far quicker
        with suppress(TypeError, NotImplementedError):  # then `_as_column` reads it
            codes, distinct = by.factorize()
            missing = [None] * bool((codes < 0).any())  # which has the code -1
            groups, positions = encode_groups([*distinct.tolist(), *missing], dtype)
            return groups, positions[codes]
    values, order = _as_column(by), category_order(dtype)
    if values.dtype.kind in "biufmM" and not order:
        return np.unique(values, return_inverse=True)
    entries = values.tolist()  # hashing a million strings is far quicker than sorting
    try:
        places = dict.fromkeys(entries, -1)
    except TypeError as error:
        raise ValueError(f"by must hold one plain value a row: {error}.") from None
    present = _sort([value for value in places if not is_missing(value)], order)
    groups = _as_groups(present + [None] * (len(present) < len(places)))
    places = dict.fromkeys(places, len(present))
    places.update((value, place) for place, value in enumerate(present))
    codes = np.fromiter(map(places.__getitem__, entries), np.intp, len(entries))
    return groups, codes


def group_name(group: Any) -> str:
    """A group's name for display. None is "(missing)", or it would read as no group."""
    parts = group if isinstance(group, tuple) else (group,)
    return ", ".join("(missing)" if is_missing(part) else str(part) for part in parts)


def _as_groups(values: list[Any]) -> np.ndarray:
    """An array of the values: of bool, int or float if all are, and else of objects."""
    if {*map(type, values)} in ({bool}, {int}, {float}):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _as_column(by: Input) -> np.ndarray:
    if isinstance(by, list | tuple):  # NumPy would turn [1, "a"] into two strings
        values = np.fromiter(by, object, len(by))
    elif np.ma.is_masked(by):
        values = np.where(by.mask, np.array(None), by.data.astype(object))
    else:
        values = as_array(by)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        got = repr(by) if isinstance(by, str) else f"the shape {values.shape}"
        raise ValueError(
            f"by must hold one value a row, as a column of a table does; got {got}. "
            "To cross several columns, list their names in X, or pass "
            "list(zip(first, second))."
        )
    return values


def _sort(values: list[Any], order: dict[Any, int]) -> list[Any]:
    if order:
        return sorted(values, key=order.__getitem__)
    try:
        return sorted(values)
    except TypeError:  # numbers first, and then the rest by their text
        return sorted(
            values, key=lambda v: (0, v) if isinstance(v, Real) else (1, str(v))
        )


def check_groups(groups: Input, n_rows: int, name: str = "groups") -> np.ndarray:
    """One value a row, none missing. They stay as given, for a splitter to read."""
    refuse_dask(name, groups)
    values = as_array(groups)
    if values.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(
            f"{name} must hold one value for each of the {n_rows:,} rows; got the "
            f"shape {values.shape}."
        )
    if np.ma.is_masked(groups) or is_missing(encode_groups(values)[0][-1]):
        raise ValueError(
            f"{name} has missing values. Give each of those rows a value of its own, "
            "or drop them."
        )
    return values.ravel()
