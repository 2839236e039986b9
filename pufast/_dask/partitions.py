"""Lists of values that Dask computes. Importing this module imports Dask."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self
from uuid import uuid4

import dask
import numpy as np
from dask import threaded
from dask.array import Array
from dask.core import get_dependencies, istask
from dask.sizeof import sizeof
from dask.utils import key_split

_FAN_IN = 32  # results that one task, or the caller, combines
_BULKY = 2000  # bytes of data in a graph that are not worth sending twice

Function = Callable[..., Any]


class Partitions:
    """A Dask graph, and for each partition a key of it or a task on its keys.

    Mapped functions nest within one task, so only `persist` stores anything. Work goes
    to the scheduler that `dask.compute` chooses.
    """

    def __init__(self, graph: Mapping[Any, Any], tasks: Iterable[Any]) -> None:
        self._graph, self._tasks = graph, list(tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    @classmethod
    def of_collection(cls, collection: Any) -> Self:
        """The partitions of a DataFrame or Series, or an array's blocks of rows."""
        if isinstance(collection, Array):
            array = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
            graph = dict(array.__dask_graph__())
            if sent := _send_data(graph):  # before optimising fuses data into tasks
                array = Array(graph | sent, array.name, array.chunks, meta=array)
            parts = list(array.to_delayed().ravel())
            # Optimising drops the entries that only stand for a persisted block.
            blocks = {part.key: graph[part.key] for part in parts}
            graph = blocks | dict(parts[0].__dask_graph__()) | sent
        else:
            parts = collection.to_delayed()
            graph = dict(parts[0].__dask_graph__())
            graph |= _send_data(graph)
        return cls(graph, [part.key for part in parts])

    @classmethod
    def of_calls(cls, functions: Iterable[Function]) -> Self:
        """The results of functions that take no argument."""
        return cls({}, [(function,) for function in functions])

    @classmethod
    def of_arrays(cls, arrays: Iterable[np.ndarray]) -> "Partitions":
        """Sent once. Unlike scattered data, they outlive the loss of a worker."""
        return cls.of_calls(partial(np.asarray, array) for array in arrays).persist()

    def has_task(self, name: str) -> bool:
        """Whether a task of this name is in the graph, alone or fused with others."""
        return any(name in key_split(key) for key in self._graph)

    def take(self, indices: Iterable[int]) -> "Partitions":
        return Partitions(self._graph, [self._tasks[k] for k in indices])

    def map(
        self, function: Function | Sequence[Function], *others: "Partitions"
    ) -> "Partitions":
        """function(partition, *the others'); or each partition has its own function."""
        functions = [function] * len(self) if callable(function) else function
        graph = self._graph
        for other in others:
            graph = {**graph, **other._graph}
        arguments = (parts._tasks for parts in (self, *others))
        return Partitions(graph, zip(functions, *arguments, strict=True))

    def combine(
        self, function: Function, groups: Iterable[Iterable[int]]
    ) -> "Partitions":
        """For each group, function(a list of its parts), each computed on its own."""
        named = self._named("part")
        tasks = [(function, [named.keys[k] for k in group]) for group in groups]
        return Partitions(named.graph, tasks)

    def realign(self, sizes: Sequence[int], wanted: Sequence[int]) -> "Partitions":
        """Cut and join arrays of `sizes` rows into arrays of `wanted` rows.

        The totals are equal, and no wanted size is 0.
        """
        edges, targets = np.cumsum([0, *sizes]), np.cumsum([0, *wanted])
        cuts = np.union1d(edges, targets)
        origins = np.searchsorted(edges, cuts[:-1], side="right") - 1
        if len(origins) == len(wanted) == np.count_nonzero(sizes):
            return self.take(origins)
        starts, stops = cuts[:-1] - edges[origins], cuts[1:] - edges[origins]
        slices = [partial(_cut, *ends) for ends in zip(starts, stops, strict=True)]
        named = self._named("whole")
        parts = Partitions(named.graph, named.keys).take(origins).map(slices)
        firsts = np.searchsorted(cuts, targets)
        return parts.combine(np.concatenate, map(range, firsts[:-1], firsts[1:]))

    def persist(self) -> "Partitions":
        """Start computing the parts, and keep them where they are computed."""
        (kept,) = dask.persist(self._named("kept"))
        return Partitions(kept.graph, kept.keys)

    def compute(self) -> list[Any]:
        return dask.compute(self._named("round"))[0]

    def compute_together(self, places: Sequence[Hashable]) -> list[Any]:
        """`compute` for light work, with one task for all the parts in one place."""
        groups: dict[Hashable, list[int]] = {}
        for k, place in enumerate(places):
            groups.setdefault(place, []).append(k)
        tasks = [(list, [self._tasks[k] for k in group]) for group in groups.values()]
        results = Partitions(self._graph, tasks).compute()
        found = dict(zip(chain(*groups.values()), chain(*results), strict=True))
        return [found[k] for k in range(len(self))]

    def reduce(self, function: Function) -> Any:
        """Fold with function(a list of results), in an order that never varies."""
        parts = self
        while (n := len(parts)) > _FAN_IN:
            groups = (range(k, min(k + _FAN_IN, n)) for k in range(0, n, _FAN_IN))
            parts = parts.combine(function, groups)
        return function(parts.compute())

    def _named(self, label: str) -> "_Collection":
        name = f"pufast-{label}-{uuid4().hex}"
        tasks = {(name, k): task for k, task in enumerate(self._tasks)}
        return _Collection({**self._graph, **tasks}, list(tasks))


def _send_data(graph: dict[Any, Any]) -> dict[Any, Any]:
    """Persist the rows that `from_array` and `from_pandas` put in the graph itself.

    Every round would send them again. Returns the entries that replace them.
    """
    data = {
        key: value
        for key, value in graph.items()
        if not istask(value)
        and sizeof(value) > _BULKY
        and not get_dependencies(graph, key)
    }
    return dict(dask.persist(_Collection(data, list(data)))[0].graph) if data else {}


def _cut(start: int, stop: int, array: np.ndarray) -> np.ndarray:
    return array[start:stop]


class _Collection:
    """The least that Dask's protocol for collections asks for."""

    __dask_scheduler__ = staticmethod(threaded.get)

    def __init__(self, graph: Mapping[Any, Any], keys: list[Any]) -> None:
        self.graph, self.keys = graph, keys

    def __dask_graph__(self) -> Mapping[Any, Any]:
        return self.graph

    def __dask_keys__(self) -> list[Any]:
        return self.keys

    def __dask_tokenize__(self) -> list[Any]:
        return self.keys

    @staticmethod
    def __dask_optimize__(graph: Any, keys: Any, **options: Any) -> Any:
        return graph

    def __dask_postcompute__(self) -> tuple[Function, tuple[Any, ...]]:
        return list, ()

    def __dask_postpersist__(self) -> tuple[Function, tuple[Any, ...]]:
        return _Collection, (self.keys,)
