"""Tree induction for c estimation (Bekker and Davis, 2018)."""

import heapq
import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from pufast._design.dealing import deal_weight, shuffle_strata
from pufast._estimators.label_frequency.tice_bins import Quarters
from pufast._types import Flags, Floats, Matrix

MIN_ROWS = 10  # in a subset that gives a bound
_SHRINK = 5  # added to a child's rows in a split's score

_Subset = tuple[np.ndarray, float, float]  # rows, their weight, and that labeled


def tice(
    X: Matrix,
    labeled: Flags,
    weight: Floats,
    *,
    n_folds: int,
    max_splits: int,
    rng: np.random.Generator,
) -> float:
    """The folds' mean best bound, found with c = 0.5 and again with the result."""
    present = weight > 0
    quarters = Quarters(X, labeled, present)
    order = shuffle_strata(labeled, present, rng)
    c = 0.5
    for _ in range(2):
        bounds = [
            max(_bounds(quarters, labeled, own, weight - own, c, max_splits))
            for own in deal_weight(order, weight, n_folds)
        ]
        c = min(sum(bounds) / n_folds, 1.0)
    return c


def _bounds(
    quarters: Quarters,
    labeled: Flags,
    growing: Floats,
    estimating: Floats,
    c: float,
    max_splits: int,
) -> Iterator[float]:
    """Grow a tree under one set of weights, and bound c under the other."""
    delta = max(0.025, 1 / (1 + 0.004 * float(estimating.sum())))
    spread = c * (1 - c) * (1 - delta) / delta

    def root(weight: Floats) -> _Subset:
        return np.flatnonzero(weight), float(weight.sum()), float(weight[labeled].sum())

    def bound(subset: _Subset) -> float:
        _, total, known = subset
        return known / total - math.sqrt(spread / total)

    yield 0.0
    queue: list[tuple[float, int, np.ndarray, np.ndarray]] = []
    age, splits = count(), 0
    nodes = [(root(growing), root(estimating))]
    while True:
        for own, others in nodes:
            if others[1] >= MIN_ROWS:
                yield bound(others)
                if 0 < own[2] < own[1]:  # a pure node has nothing to divide
                    heapq.heappush(queue, (-bound(own), next(age), own[0], others[0]))
        if not queue or splits == max_splits:
            return
        *_, own_rows, other_rows = heapq.heappop(queue)
        column = quarters.best_column(own_rows, growing, _SHRINK)
        nodes = []
        if column >= 0:
            splits += 1
            nodes += zip(
                quarters.split(own_rows, growing, column),
                quarters.split(other_rows, estimating, column),
                strict=True,
            )
