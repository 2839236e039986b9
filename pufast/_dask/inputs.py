"""The first look at each Dask input, to which every later pass is held."""

import math
import zlib
from collections.abc import Callable, Sequence, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.array import Array

from pufast._dask.order import REMEDY, Digest, Order, check_order, is_shuffled
from pufast._dask.partitions import Partitions
from pufast._types import Data

_SAMPLED_ENTRIES, _SAMPLED_ROWS = 1024, 16  # of a partition; whichever is more


class Input(NamedTuple):
    """Partitions that raise an error if they come out otherwise than at first."""

    parts: Partitions
    sizes: list[int]
    order: Order
    found: list[Any]  # by `describe`, in each partition


class _Mark(NamedTuple):
    """What tells a partition from one with other rows, or another order."""

    size: int
    values: float
    digest: Digest | None


def survey(name: str, value: Data, describe: Callable[[Data], Any] = type) -> Input:
    """Compute each partition once, and mark it."""
    check_kind(name, value)
    if not value.ndim:
        raise ValueError(f"{name} is a Dask scalar. Give one value a row.")
    parts = Partitions.of_collection(value)
    shuffled = is_shuffled(parts)
    if not isinstance(value, Array) and value.ndim == 2:
        parts = parts.map(partial(by_name, name, value.columns))
    marks, found = zip(*parts.map(partial(_look, describe)).compute(), strict=True)
    return Input(
        parts.map([partial(_unchanged, name, mark, shuffled) for mark in marks]),
        [mark.size for mark in marks],
        Order.of_collection(value, parts, [mark.digest for mark in marks]),
        list(found),
    )


def survey_beside(
    rows: Input, name: str, value: Data, describe: Callable[[Data], Any] = type
) -> Input:
    """`survey`, of a column that has an entry for each of X's rows."""
    column = survey(name, value, describe)
    if sum(column.sizes) != sum(rows.sizes):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {sum(rows.sizes)} and "
            f"{sum(column.sizes)}."
        )
    check_order(name, column.order, rows.order)
    return column


def check_beside(rows: Input, name: str, value: Data) -> None:
    """Of a column in memory. One of the wrong length is left to its own check."""
    is_column = isinstance(value, Sized) and getattr(value, "ndim", None) != 0
    if is_column and len(value) == sum(rows.sizes):
        check_order(name, Order(Digest.of(value)), rows.order)


def check_kind(name: str, value: Data) -> None:
    if not (isinstance(value, Array) or hasattr(type(value), "to_dask_array")):
        raise TypeError(
            f"{name} is a Dask-backed {type(value).__name__}. Convert it to a Dask "
            "array, DataFrame or Series."
        )


# The rest runs on the workers, on one partition at a time.


def by_name(name: str, columns: Sequence[Any], part: Data) -> Data:
    """A frame's columns as Dask declares them: each file may have its own order."""
    if [*part.columns] == [*columns] or not len(part):
        return part
    if missing := [column for column in columns if column not in part.columns]:
        raise ValueError(
            f"A partition of {name} lacks the column {missing[0]!r}; it has "
            f"{[*part.columns]}. Give all the files the same names."
        )
    return part[columns]


def _look(describe: Callable[[Data], Any], part: Data) -> tuple[_Mark, Any]:
    return _Mark(part.shape[0], _fingerprint(part), Digest.of(part)), describe(part)


def _unchanged(name: str, mark: _Mark, shuffled: bool, part: Data) -> Data:
    """Each input is computed on its own, so rows that move would meet wrong labels."""
    if (
        part.shape[0] != mark.size
        or not math.isclose(_fingerprint(part), mark.values, rel_tol=1e-6)
        or (shuffled and Digest.of(part) != mark.digest)
    ):
        raise ValueError(
            f"The partitions of {name} differ each time they are computed, as they can "
            "after a shuffle or an unseeded random step, so the rows and their labels "
            f"cannot be matched. {REMEDY}"
        )
    return part


def _fingerprint(part: Data) -> float:
    """A number that other rows, or another order, change far more than rounding."""
    part = part.data if hasattr(type(part), "nnz") else part  # a sparse one's entries
    n_rows = max(_SAMPLED_ENTRIES // max(math.prod(part.shape[1:]), 1), _SAMPLED_ROWS)
    step = max(len(part) // n_rows, 1)
    some = np.ravel(part.iloc[::step] if hasattr(part, "iloc") else part[::step])
    if some.dtype.kind not in "biuf":
        some = np.array([_number(entry) for entry in some.tolist()])
    some = np.nan_to_num(some.astype(np.float64))
    sizes = np.log1p(np.abs(some)) + np.maximum(np.tanh(some), 0)  # -1 is not 1
    return float((np.linspace(1, 2, len(some)) * sizes).sum())


def _number(entry: Any) -> float:
    if isinstance(entry, str):
        return zlib.crc32(ascii(entry).encode()) % 1000
    return float(entry) if isinstance(entry, int | float) else 0.0
