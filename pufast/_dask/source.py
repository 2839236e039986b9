"""Rows in Dask partitions. Each partition is a `Block` that returns its sums."""

import os
import platform
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from pufast._dask.partitions import Partitions
from pufast._design.block import GRADIENT, GRADIENT_AT, HESSIAN, RISK, VALUE, Block
from pufast._design.design import Design
from pufast._design.moments import PartialMoments, measure_dense, merge
from pufast._design.source import T
from pufast._design.subsample import Count, reweight, sample_rows, stratum_weights
from pufast._design.view import PLAIN, View
from pufast._types import Flags, Floats

# Rough nanoseconds, beside those of the kernels.
_TASK_COST = 1e6
_READ_COST = 8.0  # for an entry of X, which may come from disk
_SEND_COST = 20.0  # for an entry of a partition's sums

_FEW_SUMS = 1 << 20  # numbers that the caller can take in a round, and add itself

Rows = tuple[Floats, Flags, Floats | None]


class Scan(NamedTuple):
    """What the first pass finds: the moments, and each partition's counts."""

    moments: PartialMoments
    counts: list[Count]


def scan(rows: Partitions) -> Scan:
    """The first pass over partitions that are `Rows`, none of them empty."""
    return rows.map(_scan).reduce(_merge_scans)


def partitioned_design(rows: Partitions, found: Scan, fit_intercept: bool) -> Design:
    """Like `memory_design`; raises `ColumnError` for NaN and the like."""
    moments = found.moments.finish()
    source = DaskSource(rows, found.counts, moments.center(fit_intercept))
    return Design(source, moments, fit_intercept)


def unmeasured_source(rows: Partitions) -> "DaskSource":
    """Rows that may hold NaN, to be read in a basis."""
    counts, widths = zip(*rows.map(_shape).compute(), strict=True)
    return DaskSource(rows, counts, np.zeros(widths[0]))


class DaskSource:
    """A `RowSource` with one round of tasks for each pass.

    `places` says which process holds each partition of a subsample. Those are so small
    that a task for each would cost more than its work.
    """

    threads = 1  # in a task; Dask runs the tasks side by side

    def __init__(
        self,
        rows: Partitions,
        counts: Sequence[Count],
        origin: Floats,
        places: Sequence[Hashable] = (),
        view: View = PLAIN,
    ) -> None:
        self._rows, self._counts, self._places = rows, counts, places
        self._plain_origin, self.origin, self.view = origin, view.origin(origin), view
        self._blocks = rows.map(partial(_block, self.origin, view))
        self.n_rows = sum(n for n, _ in counts)
        self._recent: deque[tuple[tuple[int, int, bytes], Floats]] = deque(maxlen=4)

    def cost(self, output: int) -> float:
        p, X = len(self.origin), self._plain_origin[None]
        row = Block(X, np.zeros(1, bool), view=self.view).cost(output)
        task = _TASK_COST + _SEND_COST * (p * p if output == HESSIAN else p)
        return self.n_rows * (row + _READ_COST * X.size) + len(self._rows) * task

    def sums(
        self,
        output: int,
        loss: int = RISK,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats:
        """A round of tasks is slow, and solvers often return to a recent point."""
        if output == VALUE:
            output = GRADIENT
        point = b"".join(v.tobytes() for v in (theta, direction) if v is not None)
        for query, sums in self._recent:
            if query == (output, loss, point):
                return sums
            if output == GRADIENT and query == (HESSIAN, loss, point):
                return sums[: GRADIENT_AT + len(self.origin) + 2]
        parts = self._blocks.map(partial(_sums, output, loss, theta, direction))
        size = (len(self.origin) + 2) ** (2 if output == HESSIAN else 1)
        if self._places and len(self._rows) * size <= _FEW_SUMS:
            sums = _add(parts.compute_together(self._places))
        else:
            sums = parts.reduce(_add)
        self._recent.appendleft(((output, loss, point), sums))
        return sums

    def map(self, function: Callable[..., T], *beside: Sequence[Any]) -> list[T]:
        return self._blocks.map(function, *map(Partitions.of_arrays, beside)).compute()

    def with_cavities(self, variances: Sequence[Floats]) -> "DaskSource":
        other = self.with_view(self.view)
        other._blocks = other._blocks.map(
            _with_cavities, Partitions.of_arrays(variances)
        )
        return other

    def with_view(self, view: View) -> "DaskSource":
        origin = self._plain_origin
        return DaskSource(self._rows, self._counts, origin, self._places, view)

    def subsample(self, size: int, share: float) -> "DaskSource":
        """The rows that a `Block` would sample, kept on the workers that read them."""
        edges = [(n, k) for n, k in np.cumsum([(0, 0), *self._counts], axis=0).tolist()]
        tasks = [partial(_sample, size, before, edges[-1]) for before in edges[:-1]]
        rows = self._rows.map(tasks).persist()
        counts, strata, places = zip(*rows.map(_weigh).compute(), strict=True)
        held = [k for k, (n, _) in enumerate(counts) if n]
        rows = rows.take(held).map(partial(_reweight, _add(strata), share))
        counts, places = (tuple(each[k] for k in held) for each in (counts, places))
        return DaskSource(rows, counts, self._plain_origin, places, self.view)


def _aligned(array: Any) -> Any:
    """An array that has crossed the network can begin at any byte of a message."""
    return array if array is None or array.flags.aligned else array.copy("K")


def _add(sums: Sequence[Floats]) -> Floats:
    return _aligned(reduce(np.add, sums))


def _count(labeled: Flags) -> Count:
    return len(labeled), int(np.count_nonzero(labeled))


def _shape(rows: Rows) -> tuple[Count, int]:
    return _count(rows[1]), rows[0].shape[1]


def _scan(rows: Rows) -> Scan:
    return Scan(measure_dense(*rows), [_count(rows[1])])


def _merge_scans(parts: Sequence[Scan]) -> Scan:
    return Scan(
        merge([part.moments for part in parts]),
        [count for part in parts for count in part.counts],
    )


def _block(origin: Floats, view: View, rows: Rows) -> Block:
    X, labeled, weight = rows
    return Block(_aligned(X), labeled, _aligned(weight), _aligned(origin), 1, view)


def _with_cavities(block: Block, variance: Floats) -> Block:
    return block.with_cavities([_aligned(variance)])


def _sums(
    output: int, loss: int, theta: Floats | None, direction: Floats | None, block: Block
) -> Floats:
    return block.sums(output, loss, _aligned(theta), _aligned(direction))


def _sample(size: int, before: Count, total: Count, rows: Rows) -> Rows:
    X, labeled, weight = rows
    at = sample_rows(labeled, size, before, total)
    return X[at], labeled[at], np.ones(len(at)) if weight is None else weight[at]


def _weigh(rows: tuple[Floats, Flags, Floats]) -> tuple[Count, Floats, Hashable]:
    return _count(rows[1]), stratum_weights(*rows[1:]), (platform.node(), os.getpid())


def _reweight(strata: Floats, share: float, rows: tuple[Floats, Flags, Floats]) -> Rows:
    X, labeled, weight = rows
    return X, labeled, reweight(labeled, weight, strata, share)
