"""`by` and `groups`: arguments that give each row a group."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from pufast._data.arguments import refuse_dask
from pufast._data.labels import category_order, is_missing
from pufast._types import Indices, Input


def encode_groups(by: Input, dtype: Any = None) -> tuple[np.ndarray, Indices]:
    """The distinct values in order, and the place of each row's value among them.

    Missing values of every kind are one group, the last. Ordered categories keep their
    order; `dtype` says what that is, if `by` has lost it.
    """
    refuse_dask("by", by, "a count of rows in memory")
    dtype = getattr(by, "dtype", None) if dtype is None else dtype
    if hasattr(by, "factorize"):  # pandas finds its own distinct values far quicker
        with suppress(TypeError):  # unhashable values are refused below
            codes, distinct = by.factorize()
            gap = [None] * bool((codes < 0).any())  # which has the code -1
            groups, positions = encode_groups([*distinct.tolist(), *gap], dtype)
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
    groups = _as_array(present + [None] * (len(present) < len(places)))
    places = dict.fromkeys(places, len(present))
    places.update((value, place) for place, value in enumerate(present))
    codes = np.fromiter(map(places.__getitem__, entries), np.intp, len(entries))
    return groups, codes


def _as_array(values: list[Any]) -> np.ndarray:
    """Of numbers if all are of one such type, and otherwise of objects."""
    if {*map(type, values)} in ({bool}, {int}, {float}):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _as_column(by: Input) -> np.ndarray:
    if isinstance(by, list | tuple):  # NumPy would turn [1, "a"] into two strings
        values = np.fromiter(by, object, len(by))
    elif np.ma.is_masked(by):
        values = np.where(by.mask, np.array(None), by.data.astype(object))
    else:
        values = np.asarray(by)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        got = repr(by) if isinstance(by, str) else f"the shape {values.shape}"
        raise ValueError(
            f"by must hold one value a row, as a column of a table does; got {got}. "
            "To cross several columns, pass list(zip(first, second))."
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


def check_groups(groups: Input, n_rows: int) -> np.ndarray:
    """One value a row, none missing. They stay as given, for a splitter to read."""
    refuse_dask("groups", groups)
    values = np.asarray(groups)
    if values.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(
            f"groups must hold one value for each of the {n_rows:,} rows; got the "
            f"shape {values.shape}."
        )
    if np.ma.is_masked(groups) or is_missing(encode_groups(values)[0][-1]):
        raise ValueError(
            "groups has missing values. Give each of those rows a group of its own, "
            "or drop them."
        )
    return values.ravel()
