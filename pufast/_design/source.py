"""Where the rows lie, and how sums over them are taken.

A solver asks a `RowSource` for sums. Rows that the kernels can read in place are one
`Block`. All others are a `PartitionedSource`, which makes a block of each part in turn:
the slices of a memory map that need converting, or the partitions of a Dask collection.
"""

import os
import platform
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from pufast._design.block import GRADIENT, GRADIENT_AT, HESSIAN, RISK, VALUE, Block
from pufast._design.strata import (
    Count,
    count_labels,
    reweight,
    sample_rows,
    strata_sums,
)
from pufast._design.view import PLAIN, View
from pufast._types import Flags, Floats

T = TypeVar("T")
Function = Callable[..., Any]
Rows = tuple[Floats, Flags, Floats | None]  # features, labels and weights
_FEW_SUMS = 1 << 20  # numbers that the caller can take in a round, and add itself


class RowSource(Protocol):
    """Rows, labels and weights, wherever they lie. A `Design` adds their `Moments`."""

    n_rows: int
    threads: int  # that a pass may use
    origin: Floats  # the sums are those of the caller's rows less this
    view: View

    def sums(
        self,
        output: int,
        loss: int = ...,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats:
        """One pass, laid out as `_kernels/types.pxd` describes."""

    def cost(self, output: int) -> float:
        """Roughly how many nanoseconds such a pass takes on one thread."""

    def subsample(self, size: int, share: float) -> "RowSource":
        """The rows of `sample_rows`, with weights that add up to 1, `share` labeled."""

    def map(self, function: Callable[..., T], *beside: Sequence[Any]) -> list[T]:
        """function(block, ...) for each block of rows, in an order that never varies.

        Each of `beside` has a further argument for each block.
        """

    def with_cavities(self, variances: Sequence[Floats]) -> "RowSource":
        """The same rows, with the loss of expectation propagation's sites.

        `variances` holds the variances of the rows' cavities, one array for each block.
        """

    def with_view(self, view: View) -> "RowSource":
        """The same rows, read in another way. A basis cannot be taken off again."""


class Parts:
    """One value for each run of rows, which is computed only when it is needed.

    A task is a tuple of a function and the tasks that give its arguments. Here they
    run one at a time, so only one part is in memory. A subclass hands them to Dask,
    with a `graph` of further tasks to which they may refer.
    """

    is_local = True
    # In rough nanoseconds: a task, an entry of X read, and an entry of the sums sent.
    costs = 0.0, 1.0, 0.0

    def __init__(self, graph: Mapping[Any, Any], tasks: Iterable[Any]) -> None:
        self.graph, self.tasks = graph, list(tasks)

    @classmethod
    def of_values(cls, values: Iterable[Any]) -> Self:
        return cls({}, [(partial(_same, value),) for value in values]).persist()

    def take(self, indices: Iterable[int]) -> Self:
        return type(self)(self.graph, [self.tasks[k] for k in indices])

    def map(self, function: Function | Sequence[Function], *others: "Parts") -> Self:
        """function(part, *the others' parts); or each part has its own function."""
        functions = [function] * len(self.tasks) if callable(function) else function
        graph = self.graph
        for other in others:
            graph = {**graph, **other.graph}
        beside = (other.tasks for other in others)
        return type(self)(graph, zip(functions, self.tasks, *beside, strict=True))

    def starmap(self, function: Function) -> Self:
        """function(*part), for parts that are tuples."""
        return self.map(lambda part: function(*part))

    def persist(self) -> Self:
        """Compute the parts once, and keep them."""
        return type(self)({}, [(partial(_same, part),) for part in self.compute()])

    def compute(self, places: Sequence[Hashable] = ()) -> list[Any]:
        """All the parts. Those with the same one of `places` may share a task."""
        return [*map(_run, self.tasks)]

    def reduce(self, merge: Function) -> Any:
        """Fold the parts with merge(a list of them), in an order that never varies."""
        return reduce(lambda *pair: merge([*pair]), map(_run, self.tasks))


class PartitionedSource:
    """A `RowSource` whose `Rows` come in parts, with one round of tasks for each pass.

    `counts` has each part's numbers of rows and of labeled rows. `places` says which
    process holds each part of a subsample. Such parts are so small that a task for each
    would cost more than its work.
    """

    def __init__(
        self,
        rows: Parts,
        counts: Sequence[Count],
        origin: Floats,
        threads: int,
        places: Sequence[Hashable] = (),
        view: View = PLAIN,
    ) -> None:
        self._rows, self._counts, self._places = rows, counts, places
        self._plain_origin, self.origin, self.view = origin, view.origin(origin), view
        self.threads = threads if rows.is_local else 1  # Dask runs tasks side by side
        self._blocks = rows.map(partial(_block, self.origin, self.threads, view))
        self.n_rows = sum(n for n, _ in counts)
        self._recent: deque[tuple[tuple[int, int, bytes], Floats]] = deque(maxlen=4)

    def cost(self, output: int) -> float:
        p, X = len(self.origin), self._plain_origin[None]
        task, reading, sending = self._rows.costs
        row = Block(X, np.zeros(1, bool), view=self.view).cost(output)
        task += sending * (p * p if output == HESSIAN else p)
        return self.n_rows * (row + reading * X.size) + len(self._counts) * task

    def sums(
        self,
        output: int,
        loss: int = RISK,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats:
        """One pass, cached: tasks are slow, and solvers often revisit a point."""
        if output == VALUE:
            output = GRADIENT
        point = theta, direction
        key = b"".join(v.tobytes() for v in point if v is not None)
        for query, sums in self._recent:
            if query == (output, loss, key):
                return sums
            if output == GRADIENT and query == (HESSIAN, loss, key):
                return sums[: GRADIENT_AT + len(self.origin) + 2]
        parts = self._blocks.map(lambda b: b.sums(output, loss, *map(_aligned, point)))
        size = (len(self.origin) + 2) ** (2 if output == HESSIAN else 1)
        if self._places and len(self._counts) * size <= _FEW_SUMS:
            sums = _add(parts.compute(self._places))
        else:
            sums = parts.reduce(_add)
        self._recent.appendleft(((output, loss, key), sums))
        return sums

    def map(self, function: Callable[..., T], *beside: Sequence[Any]) -> list[T]:
        return self._blocks.map(function, *map(self._rows.of_values, beside)).compute()

    def with_cavities(self, variances: Sequence[Floats]) -> "PartitionedSource":
        other = self.with_view(self.view)
        parts = self._rows.of_values(variances).map(lambda v: [_aligned(v)])
        other._blocks = other._blocks.map(lambda b, v: b.with_cavities(v), parts)
        other._recent = deque(maxlen=0)  # a site's value depends on what is asked
        return other

    def with_view(self, view: View) -> "PartitionedSource":
        same = self._rows, self._counts, self._plain_origin, self.threads, self._places
        return PartitionedSource(*same, view)

    def subsample(self, size: int, share: float) -> "PartitionedSource":
        """The rows that a `Block` would sample, kept where they were read."""
        edges = [(n, k) for n, k in np.cumsum([(0, 0), *self._counts], axis=0).tolist()]
        tasks = [partial(_sample, size, before, edges[-1]) for before in edges[:-1]]
        rows = self._rows.map(tasks).persist()
        counts, strata, places = zip(*rows.starmap(_describe).compute(), strict=True)
        held = [k for k, (n, _) in enumerate(counts) if n]
        scale = partial(reweight, totals=_add(strata), share=share)
        rows = rows.take(held).starmap(lambda X, s, w: (X, s, scale(s, w)))
        counts, places = (tuple(each[k] for k in held) for each in (counts, places))
        origin = self._plain_origin
        return PartitionedSource(rows, counts, origin, self.threads, places, self.view)


def _same(value: T) -> T:
    return value


def _run(task: tuple[Any, ...]) -> Any:
    return task[0](*map(_run, task[1:]))


def _aligned(array: Any) -> Any:
    """Copy an array if it is misaligned, as one that crossed the network can be."""
    return array if array is None or array.flags.aligned else array.copy("K")


def _add(sums: Sequence[Floats]) -> Floats:
    return _aligned(reduce(np.add, sums))


def _block(origin: Floats, threads: int, view: View, rows: Rows) -> Block:
    X, labeled, weight = map(_aligned, rows)
    return Block(X, labeled, weight, _aligned(origin), threads, view)


def _sample(size: int, before: Count, total: Count, rows: Rows) -> Rows:
    X, labeled, weight = rows
    at = sample_rows(labeled, size, before, total)
    return X[at], labeled[at], np.ones(len(at)) if weight is None else weight[at]


def _describe(X: Floats, labeled: Flags, weight: Floats) -> tuple[Count, Floats, Any]:
    """A part's counts, its strata's weights, and the process that holds it."""
    place = platform.node(), os.getpid()
    return count_labels(labeled), strata_sums(labeled, weight), place
