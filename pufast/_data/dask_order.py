"""Make sure that Dask's rows meet their own labels. This module imports Dask.

Rows are matched by position. But `from_pandas` sorts them, and a shuffle on disk, which
is behind a merge or a sort where there is no cluster, leaves them in the order in which
its tasks happened to end. So each input is surveyed once: its index and its graph are
compared with X's, and every later pass is held to what the survey saw.
"""

import zlib
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import partial, reduce
from math import isclose, prod
from typing import Any, NamedTuple, Self

import numpy as np
from dask.array import Array

from pufast._data.dask_graph import Partitions
from pufast._data.labels import check_length
from pufast._types import Input
from pufast._warnings import warn

_WORD = 2**64
REMEDY = (
    "Put them in one Dask DataFrame, persist it or write it to disk and read it back, "
    "and only then select their columns."
)
_SAMPLED_ENTRIES, _SAMPLED_ROWS = 1024, 16  # a fingerprint reads whichever is more


@dataclass(frozen=True)
class Digest:
    """A pandas index, hashed so that the digests of its pieces can be joined."""

    size: int
    labels: int  # the same in any order
    sequence: int
    has_ties: bool  # within a piece
    is_count: bool  # each piece is 0, 1, 2, ...
    starts: tuple[int, ...]  # the first label of each piece

    @classmethod
    def of(cls, part: Input) -> Self | None:
        if not hasattr(part, "iloc"):
            return None
        from pandas.util import hash_pandas_object  # an array does not need pandas

        index, positions = part.index, np.arange(len(part), dtype=np.uint64)
        hashes = hash_pandas_object(index).to_numpy()
        return cls(
            len(part),
            int(hashes.sum()),
            int(hashes @ positions),
            not index.is_unique,
            index.dtype.kind in "iu" and np.array_equal(index, positions),
            tuple(hashes[:1].tolist()),
        )

    def then(self, other: "Digest") -> "Digest":
        return Digest(
            self.size + other.size,
            (self.labels + other.labels) % _WORD,
            (self.sequence + other.sequence + self.size * other.labels) % _WORD,
            self.has_ties or other.has_ties,
            self.is_count and other.is_count,
            self.starts + other.starts,
        )

    @property
    def is_default(self) -> bool:
        """Whether the whole is 0, 1, 2, ..., as pandas gives to any array."""
        return self.is_count and len(self.starts) == 1

    @property
    def names_rows(self) -> bool:
        """Whether a label tells which row it is. A merge numbers each piece anew."""
        restarts = len(set(self.starts)) < len(self.starts)
        return not (self.has_ties or self.is_count or restarts)


@dataclass(frozen=True)
class Order:
    """What is known of the order of one input's rows. The defaults are for memory."""

    index: Digest | None
    is_stored: bool = True  # held whole, so that no graph says how it was made
    is_shuffled: bool = False  # anew, each time that it is computed
    was_shuffled: bool = False  # before it was stored, to judge by its index
    is_sorted: bool = False  # by values, which undoes a shuffle but for ties
    is_moved: bool = False  # by `from_pandas`

    @classmethod
    def of_collection(
        cls, value: Input, shuffled: bool, digests: Sequence[Digest | None]
    ) -> Self:
        """The order of a Dask input, from its index and any DataFrame's query plan."""
        pieces = [digest for digest in digests if digest and digest.size]
        if isinstance(value, Array) or not pieces:
            return cls(None, is_stored=False, is_shuffled=shuffled)
        index = reduce(Digest.then, pieces)
        steps = [(type(step).__name__, step) for step in value.expr.walk()]
        is_stored = steps[0][0] == "FromGraph"
        unnamed = not (index.names_rows or index.is_default)
        is_sorted = any(kind == "SortValues" for kind, _ in steps)
        is_moved = any(
            step.operand("sort")
            and not step.operand("frame").index.is_monotonic_increasing
            for kind, step in steps
            if kind == "FromPandas"
        )
        was_shuffled = is_stored and unnamed
        return cls(index, is_stored, shuffled, was_shuffled, is_sorted, is_moved)


def check_order(name: str, column: Order, rows: Order) -> None:
    """Refuse a column that does not follow X's rows, and warn if it may not."""
    own, theirs = column.index, rows.index
    indexed = own is not None and theirs is not None and not own.is_default
    agree = False
    if own and theirs:
        agree = own.sequence == theirs.sequence
        if agree and own.names_rows:
            return
        counts = own.is_count and theirs.is_count
        if own.labels == theirs.labels and not agree and not counts:
            _report(name, "have the same index in different orders", refuse=indexed)
            return
    if column.is_shuffled or rows.is_shuffled:
        cause = "do not share the shuffle (of a merge or a sort) that orders the rows"
        _report(name, cause, refuse=indexed and not (agree and rows.is_sorted))
    elif rows.was_shuffled and column.is_stored and indexed:
        cause = "differ in order if they were computed apart after a merge or set_index"
        _report(name, cause, refuse=False)
    elif rows.is_moved and column.is_stored and not indexed:
        cause = "from_pandas sorted X by its index (sort=False prevents that)"
        _report(name, cause, refuse=False)


def _report(name: str, cause: str, *, refuse: bool) -> None:
    message = f"X and {name} are matched by position, but {cause}. {REMEDY}"
    if refuse:
        raise ValueError(message)
    warn(message)


class Surveyed(NamedTuple):
    """An input after its survey. Its parts raise an error if they come out changed."""

    parts: Partitions
    sizes: list[int]
    order: Order
    found: list[Any]  # by `describe`, in each partition


def survey_input(
    name: str, value: Input, describe: Callable[[Input], Any] = type
) -> Surveyed:
    """Compute each partition once, and record its size, fingerprint and index."""
    check_kind(name, value)
    if not value.ndim:
        raise ValueError(f"{name} is a Dask scalar. Give one value a row.")
    parts = Partitions.of_collection(value)
    shuffled = parts.is_shuffled()
    if not isinstance(value, Array) and value.ndim == 2:
        parts = parts.map(partial(by_name, name, value.columns))
    seen = parts.map(lambda p: (p.shape[0], _fingerprint(p), Digest.of(p), describe(p)))
    sizes, marks, digests, found = map(list, zip(*seen.compute(), strict=True))
    guards = [
        partial(_unchanged, name, size, mark, shuffled and digest)
        for size, mark, digest in zip(sizes, marks, digests, strict=True)
    ]
    order = Order.of_collection(value, shuffled, digests)
    return Surveyed(parts.map(guards), sizes, order, found)


def survey_beside(
    rows: Surveyed, name: str, value: Input, describe: Callable[[Input], Any] = type
) -> Surveyed:
    """`survey_input`, of a column that has an entry for each of X's rows."""
    column = survey_input(name, value, describe)
    check_length(name, sum(column.sizes), sum(rows.sizes))
    check_order(name, column.order, rows.order)
    return column


def check_beside(rows: Surveyed, name: str, value: Input) -> None:
    """`check_order` for a column in memory. A wrong length is refused elsewhere."""
    is_column = isinstance(value, Sized) and getattr(value, "ndim", None) != 0
    if is_column and len(value) == sum(rows.sizes):
        check_order(name, Order(Digest.of(value)), rows.order)


def check_kind(name: str, value: Input) -> None:
    if not (isinstance(value, Array) or hasattr(type(value), "to_dask_array")):
        raise TypeError(
            f"{name} is a Dask-backed {type(value).__name__}. Convert it to a Dask "
            "array, DataFrame or Series."
        )


# The rest runs on the workers, on one partition at a time.


def by_name(name: str, columns: Sequence[Any], part: Input) -> Input:
    """A frame's columns as Dask declares them: each file may have its own order."""
    if [*part.columns] == [*columns] or not len(part):
        return part
    if missing := [column for column in columns if column not in part.columns]:
        raise ValueError(
            f"A partition of {name} lacks the column {missing[0]!r}; it has "
            f"{[*part.columns]}. Give all the files the same names."
        )
    return part[columns]


def _unchanged(name: str, size: int, mark: float, digest: Any, part: Input) -> Input:
    """Refuse a partition that differs from its survey. Each input is computed on its
    own, so rows that move would meet wrong labels."""
    same = part.shape[0] == size and isclose(_fingerprint(part), mark, rel_tol=1e-6)
    if not same or (digest and Digest.of(part) != digest):
        raise ValueError(
            f"The partitions of {name} differ each time they are computed, as they can "
            "after a shuffle or an unseeded random step, so the rows and their labels "
            f"cannot be matched. {REMEDY}"
        )
    return part


def _fingerprint(part: Input) -> float:
    """A number that other rows, or another order, change far more than rounding."""
    part = part.data if hasattr(type(part), "nnz") else part  # a sparse one's entries
    n_rows = max(_SAMPLED_ENTRIES // max(prod(part.shape[1:]), 1), _SAMPLED_ROWS)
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
