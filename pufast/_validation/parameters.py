"""Checks of scalar arguments."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from pufast._kernels.runtime import thread_count
from pufast._types import Floats
from pufast._validation.capacity import check_path


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, closed: str = "(]"
) -> float:
    """A real number in the interval whose brackets are `closed`."""
    if isinstance(value, Real) and not isinstance(value, bool):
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


def check_count(name: str, value: Any, low: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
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
        check_path(int(Cs))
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


def check_solver(estimator: Any) -> int:
    """Check `tol`, `max_iter` and `verbose`, and return the number of threads."""
    check_number("tol", estimator.tol, 0, closed="[)")
    check_count("max_iter", estimator.max_iter)
    if not isinstance(estimator.verbose, bool):
        check_count("verbose", estimator.verbose, 0)
    return check_threads(estimator.n_threads)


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
