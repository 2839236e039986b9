"""Lists of values that Dask computes. Importing this module imports Dask."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, permutations
from operator import itemgetter
from typing import Any, Self
from uuid import uuid4

import dask
import numpy as np
from dask import threaded
from dask.array import Array
from dask.core import get_dependencies, istask
from dask.sizeof import sizeof

from pufast._design.source import Function, Parts

_FAN_IN = 32  # results that one task, or the caller, combines
_BULKY = 2000  # bytes of data in a graph that are not worth sending twice


class Partitions(Parts):
    """`Parts` that Dask computes. Each is a key of the graph, or a task on its keys.

    Mapped functions nest within one task, so only `persist` stores anything. Work goes
    to the scheduler that `dask.compute` chooses.
    """

    is_local, costs = False, (1e6, 8.0, 20.0)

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

    def is_shuffled(self) -> bool:
        """Whether the rows pass through a file, and so come back in any order.

        The graph shows it: several tasks write to the file, a barrier waits for them,
        and several more read from it, given nothing but the file and the barrier.
        """
        needs = {k: frozenset(get_dependencies(self.graph, k)) for k in self.graph}
        shared = Counter(pair for pair in needs.values() if len(pair) == 2)
        return any(
            not needs[file]
            and len(writers := needs[barrier]) > 1
            and all(file in needs[writer] for writer in writers)
            for pair, readers in shared.items()
            if readers > 1
            for file, barrier in permutations(pair)
        )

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
        slices = [itemgetter(slice(*ends)) for ends in zip(starts, stops, strict=True)]
        named = self._named("whole")
        parts = Partitions(named.graph, named.keys).take(origins).map(slices)
        firsts = np.searchsorted(cuts, targets)
        return parts.combine(np.concatenate, map(range, firsts[:-1], firsts[1:]))

    def persist(self) -> Self:
        """Compute and keep the parts. Unlike scattered data, they outlive a worker."""
        (kept,) = dask.persist(self._named("kept"))
        return type(self)(kept.graph, kept.keys)

    def compute(self, places: Sequence[Hashable] = ()) -> list[Any]:
        if not places:
            return dask.compute(self._named("round"))[0]
        groups: dict[Hashable, list[int]] = {}
        for k, place in enumerate(places):
            groups.setdefault(place, []).append(k)
        tasks = [(list, [self.tasks[k] for k in group]) for group in groups.values()]
        results = Partitions(self.graph, tasks).compute()
        found = dict(zip(chain(*groups.values()), chain(*results), strict=True))
        return [found[k] for k in range(len(self.tasks))]

    def reduce(self, merge: Function) -> Any:
        parts = self
        while (n := len(parts.tasks)) > _FAN_IN:
            groups = (range(k, min(k + _FAN_IN, n)) for k in range(0, n, _FAN_IN))
            parts = parts.combine(merge, groups)
        return merge(parts.compute())

    def _named(self, label: str) -> "_Collection":
        name = f"pufast-{label}-{uuid4().hex}"
        tasks = {(name, k): task for k, task in enumerate(self.tasks)}
        return _Collection({**self.graph, **tasks}, list(tasks))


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
