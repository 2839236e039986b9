"""Arguments that pick some columns of X, by name or by position."""

from collections import Counter
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from pufast._types import Data, Indices


def check_selection(argument: str, chosen: Any, estimator: Any, X: Data) -> Indices:
    """Positions, in the order given, among the columns that the estimator has seen."""
    names = getattr(estimator, "feature_names_in_", None)
    if chosen is not None and names is None and hasattr(X, "columns"):
        names = X.columns  # which are not all strings
    return select(argument, chosen, estimator.n_features_in_, names)


def select(argument: str, chosen: Any, n: int, names: Any) -> Indices:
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
