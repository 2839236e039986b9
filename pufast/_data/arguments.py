"""Checks of single arguments: numbers, flags, vectors and choices of columns."""

import math
import sys
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

from pufast._data.capacity import require_memory
from pufast._kernels.runtime import thread_count
from pufast._types import Floats, Indices, Input

_REAL, _WHOLE = (float, int, Real), (int, Integral)  # the abstract types are slower
NO_DASK = (
    "{argument} is a Dask {container}, which {taker} does not take. If it fits in "
    "memory, call its .compute() first. PULogisticRegression with a ridge and "
    "JointClassifier fit a Dask X where it lies."
)


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, closed: str = "(]"
) -> float:
    """A real number in the interval whose brackets are `closed`."""
    if isinstance(value, _REAL) and not isinstance(value, bool):
        number = float(value)
        above = number >= low if closed[0] == "[" else number > low
        below = number <= high if closed[1] == "]" else number < high
        if above and below:
            return number
    raise ValueError(
        f"{name} must be a number in {closed[0]}{low:g}, {high:g}{closed[1]}; "
        f"got {value!r}."
    )


def check_frequency(label_frequency: Any) -> float:
    return check_number("label_frequency", label_frequency, 0, 1)


def check_level(level: Any) -> float:
    return check_number("level", level, 0, 1, "()")


def check_count(name: str, value: Any, low: int = 1) -> int:
    if not isinstance(value, _WHOLE) or isinstance(value, bool) or int(value) < low:
        raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")
    return value


def check_Cs(Cs: Any, finite: bool = False) -> int | Floats:
    """The size of a grid, or the candidates, distinct and in increasing order."""
    if isinstance(Cs, Integral):
        if int(Cs) < 2:
            raise ValueError(
                f"An integer Cs is the size of a grid, at least 2; got {Cs!r}. For one "
                "value of C, give a float, such as Cs=1.0."
            )
        require_memory(24 * int(Cs), f"A path of {Cs:,} penalties", "Lower Cs")
        return int(Cs)
    values = np.atleast_1d(np.asarray(Cs, dtype=object))
    if not len(values):
        raise ValueError("Cs is empty. Give at least one value of C.")
    closed = "()" if finite else "(]"
    return np.unique([check_number("Each of Cs", C, 0, closed=closed) for C in values])


def check_threads(n_threads: Any) -> int:
    """The number of threads to use; None and -1 mean all that are allowed."""
    if n_threads is None or (isinstance(n_threads, Integral) and n_threads == -1):
        return thread_count()
    return thread_count(check_count("n_threads", n_threads))


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"n_jobs must be None, a number of jobs, or -1 for all; got {n_jobs!r}."
        )


def check_random_state(random_state: Any) -> np.random.Generator:
    """A generator. None is a fixed seed, so that a fit can be repeated."""
    if isinstance(random_state, np.random.RandomState):  # refused by NumPy < 2.2
        return np.random.default_rng(random_state.randint(2**31 - 1, size=4))
    try:
        return np.random.default_rng(0 if random_state is None else random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "random_state must be a non-negative integer, a NumPy Generator or "
            f"RandomState, or None; got {random_state!r}."
        ) from error


def as_floats(name: str, values: Input) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from error


def check_vector(name: str, values: Input, size: int) -> Floats:
    """A finite vector; a single row, as in `coef_`, is taken for one."""
    vector = as_floats(name, values)
    if vector.shape not in ((size,), (1, size)) and not vector.size == size == 1:
        raise ValueError(f"{name} has shape {vector.shape}; expected ({size},).")
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return vector.ravel()


def select(argument: str, chosen: Any, n: int, names: Any) -> Indices:
    """The positions among n columns of those `chosen` by name, position or mask."""
    if chosen is None:
        return np.empty(0, np.intp)
    names = None if names is None else [*names]
    if isinstance(chosen, set | frozenset):
        chosen = sorted(chosen, key=repr)
    entries = np.ravel(np.asarray(chosen, object)).tolist()
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n:
            raise ValueError(
                f"{argument} is a mask of {len(entries)} entries, for {n} columns of X."
            )
        return np.flatnonzero(entries)
    places = [_position(argument, entry, n, names) for entry in entries]
    for place, count in Counter(places).items():
        if count > 1:
            raise ValueError(
                f"{argument} lists {entries[places.index(place)]!r} twice."
            )
    return np.array(places, np.intp)


def _position(argument: str, entry: Any, n: int, names: list[Any] | None) -> int:
    if isinstance(entry, Integral) and not isinstance(entry, bool):
        if names and entry in names and not -n <= int(entry) < n:
            return names.index(entry)
        if names and entry in names and names.index(entry) != entry:
            raise ValueError(
                f"{argument} holds {entry}, which is taken for a position, but another "
                "column of X has it as its name. Give the columns names that are text."
            )
        if not -n <= int(entry) < n:
            raise ValueError(
                f"{argument} holds the position {entry}, but X has {n} columns, which "
                "are counted from 0."
            )
        return int(entry) % n
    if not isinstance(entry, str):
        raise ValueError(
            f"{argument} must list names or positions of columns; got {entry!r}."
        )
    if names is None:
        raise ValueError(
            f"{argument} names the column {entry!r}, but X has no column names. Give "
            "positions, or pass a DataFrame; in a Pipeline, use "
            'set_output(transform="pandas").'
        )
    if entry not in names:
        near = get_close_matches(entry, [*map(str, names)], 1)
        raise ValueError(
            f"{argument} names the column {entry!r}, which X does not have."
            + "".join(f" Did you mean {name!r}?" for name in near)
        )
    return names.index(entry)


def is_dask(value: Any) -> bool:
    """Whether NumPy would compute and gather `value` in order to read it."""
    if not hasattr(type(value), "__dask_graph__") or "dask" not in sys.modules:
        return False
    return bool(sys.modules["dask"].is_dask_collection(value))


def refuse_dask(name: str, value: Any, taker: str = "this function") -> None:
    """Raise TypeError for a Dask value. `taker` names what needs it in memory."""
    if is_dask(value):
        container = type(value).__name__
        raise TypeError(NO_DASK.format(argument=name, container=container, taker=taker))
