"""Whether two inputs list the same rows in the same order.

Rows are matched by position. But `from_pandas` sorts them, and a shuffle on disk, which
is behind a merge or a sort where there is no cluster, leaves them in the order in which
its tasks happened to end. So the indexes and the graphs are asked what they can tell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from dask.array import Array

from pufast._dask.partitions import Partitions
from pufast._types import Data
from pufast._warnings import warn

_DISK_SHUFFLE = "zpartd"  # the task that opens its file
_MERGE = "blockwisemerge"  # the task that follows it in a merge
_WORD = 2**64
REMEDY = (
    "Put them in one Dask DataFrame, persist it or write it to disk and read it back, "
    "and only then select their columns."
)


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
    def of(cls, part: Data) -> Self | None:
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
    is_stored: bool = True  # whole, so that no graph says how it was made
    is_shuffled: bool = False  # anew, each time that it is computed
    was_shuffled: bool = False  # as it seems, before it was stored
    is_sorted: bool = False  # by values, which undoes a shuffle but for ties
    is_moved: bool = False  # by `from_pandas`

    @classmethod
    def of_collection(
        cls, value: Data, parts: Partitions, digests: Sequence[Digest | None]
    ) -> Self:
        pieces = [digest for digest in digests if digest and digest.size]
        if isinstance(value, Array) or not pieces:
            return cls(None, is_stored=False, is_shuffled=is_shuffled(parts))
        index, steps = reduce(Digest.then, pieces), [*value.expr.walk()]
        is_stored = _is_a(value.expr, "FromGraph")
        return cls(
            index,
            is_stored,
            is_shuffled(parts),
            was_shuffled=is_stored and (index.has_ties or parts.has_task(_MERGE)),
            is_sorted=any(_is_a(step, "SortValues") for step in steps),
            is_moved=any(map(_sorts_a_frame, steps)),
        )


def is_shuffled(parts: Partitions) -> bool:
    return parts.has_task(_DISK_SHUFFLE)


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


def _is_a(step: Data, kind: str) -> bool:
    return type(step).__name__ == kind


def _sorts_a_frame(step: Data) -> bool:
    return (
        _is_a(step, "FromPandas")
        and step.operand("sort")
        and not step.operand("frame").index.is_monotonic_increasing
    )
