"""What the columns of a table hold: numbers, categories, dates or text."""

import re
from collections.abc import Iterable
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from pufast._types import Data
from pufast._warnings import warn

# How the names of such types begin, in NumPy, pandas, polars and pyarrow.
_TIME = re.compile("date|time|duration|period", re.IGNORECASE)
_CATEGORY = re.compile("category|dictionary")
_CONVERT = "convert it to a number, such as the days since a fixed date"
_ENCODE = "encode it first, for example with OneHotEncoder"


def check_numeric_columns(frame: Any) -> None:
    """Name a column of text, dates or categories, in pandas or polars."""
    for name, dtype in zip(frame.columns, getattr(frame, "dtypes", ()), strict=False):
        if not _is_numeric(frame, name, dtype):
            remedy = _CONVERT if _is_time(frame[name], dtype) else _ENCODE
            raise ValueError(
                f"Column {name!r} of X is not numeric (its type is {dtype}). Drop it, "
                f"or {remedy}."
            )


def warn_of_codes(X: Data) -> None:
    """Name the columns that became numbers, though they are categories or dates."""
    for name, dtype in _column_types(X):
        if _CATEGORY.match(dtype):
            warn(
                f"Column {name!r} of X is categorical, but its values are fitted as "
                f"numbers. If they are amounts, cast it to float; if not, {_ENCODE}."
            )
        elif _TIME.match(dtype):
            warn(
                f"Column {name!r} of X is fitted in the unit that its type, {dtype}, "
                f"happens to have. To fix the unit, {_CONVERT}."
            )


def category_order(dtype: Any) -> dict[Any, int]:
    """Of an ordered pandas Categorical or a polars Enum; otherwise empty."""
    if not (getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"):
        return {}
    return {
        value: place
        for place, value in enumerate(np.asarray(dtype.categories).tolist())
    }


def _column_types(X: Data) -> Iterable[tuple[Any, str]]:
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
    except (TypeError, ValueError):
        return False
    return True


def _is_time(column: Any, dtype: Any) -> bool:
    return bool(_TIME.match(str(dtype))) or any(
        isinstance(value, date | time | timedelta) for value in column.head()
    )
