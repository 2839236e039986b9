"""The sums over each group that every count needs."""

from typing import Any, NamedTuple

import numpy as np

from pufast._types import Floats
from pufast._validation.batches import Batch


class Counts(NamedTuple):
    """For each group. `ends` has shape (2, n_groups), and is NaN if not defined."""

    labeled: Floats
    unlabeled: Floats
    hidden: Floats
    ends: Floats
    basis: str  # a sentence that says what the count rests on


def sum_by_group(batch: Batch, n_groups: int, *values: np.ndarray) -> Floats:
    """The weighted sum of each of `values`: shape (len(values), n_groups)."""
    return np.array(
        [np.bincount(batch.group, batch.weight * v, n_groups) for v in values]
    )


def add(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Merge tuples of sums."""
    return tuple(sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))


def round_outwards(ends: Floats, weight: Floats, squared_weight: Floats) -> Floats:
    """To whole rows of a group's typical weight, or a count of 0 is never covered."""
    unit = np.where(weight > 0, squared_weight, 1) / np.where(weight > 0, weight, 1)
    rows = np.round(ends / unit, 9)
    low, high = np.floor(rows[0]) * unit, np.minimum(np.ceil(rows[1]) * unit, weight)
    return np.array([np.minimum(low, ends[0]), np.maximum(high, ends[1])])
