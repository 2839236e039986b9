"""The label frequency from a decision tree's lower bounds."""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from pufast._data.arguments import check_count
from pufast._data.capacity import require_memory
from pufast._data.data import Data
from pufast._estimators.frequency import FrequencyEstimator
from pufast._estimators.tice_bins import BinnedRows
from pufast._selection.folds import make_folds, shuffle_strata
from pufast._types import Flags, Floats
from pufast._warnings import warn

_MIN_ROWS = 10  # in a subset that gives a bound
_SHRINK = 5  # added to a child's rows in a split's score

_Subset = tuple[np.ndarray, float, float]  # rows, their weight, and that labeled


class TIcE(FrequencyEstimator):
    """Estimate c by tree induction (Bekker and Davis, 2018).

    In any subset of rows, the labeled share less a margin for chance is a lower
    bound on c. A tree grown on one fold looks for subsets that are nearly all
    positive, and the other folds' rows give the bounds. No model of P(y=1|x) is
    assumed, but the estimate is too low where no such subset exists.

    Parameters
    ----------
    n_folds : int, default=5
        The number of stratified folds, each of which grows a tree.
    max_splits : int, default=500
        The most splits in a tree.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the folds. None is a fixed seed.

    Attributes
    ----------
    {attributes_of_an_estimate_of_c}

    Notes
    -----
    A node with T >= 10 rows, L of them labeled, gives the bound
    ``L/T - sqrt(c (1-c) (1-d) / (d T))``, where ``d = max(0.025, 1 / (1 + 0.004 n))``
    for n rows outside the tree's fold. The folds' best bounds are averaged, first
    with c = 0.5 in the margin and then with that result.

    The node with the best bound on the tree's own rows is split first, four ways, at
    the quarters of the range of the column that gives a child the highest
    ``L / (T + 5)``. Transform columns with long tails first. Weights count as rows,
    so their scale matters.

    References
    ----------
    Bekker, J. and Davis, J. (2018). Estimating the class prior in positive and
    unlabeled data through decision tree induction. AAAI.

    Examples
    --------
    >>> import numpy as np
    >>> from pufast import TIcE
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((50_000, 2))
    >>> s = (X[:, 0] > 0.5) & (rng.random(50_000) < 0.3)
    >>> round(TIcE().fit(X, s).label_frequency_, 1)
    0.3
    """

    def __init__(
        self, *, n_folds: int = 5, max_splits: int = 500, random_state: Any = None
    ) -> None:
        self.n_folds = n_folds
        self.max_splits = max_splits
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_count("n_folds", self.n_folds, 2)
        check_count("max_splits", self.max_splits)

    def _estimate(self, data: Data, rng: np.random.Generator) -> float:
        require_memory(2 * data.X.size, "Binning X", "Fit to a sample of the rows")
        labeled, weight = data.labeled, data.counts
        if weight.sum() * (1 - 1 / self.n_folds) < _MIN_ROWS:
            warn(
                f"TIcE needs {_MIN_ROWS} rows outside each fold, and has "
                f"{weight.sum():g} in all, so its estimate says little. Pass more "
                "rows. Weights count as rows: scale them up if they are fractions."
            )
        bins = BinnedRows(data.X, labeled, weight > 0)
        parts, c = self._parts(data, rng), 0.5
        for _ in range(2):  # the margins depend on c, so try again with the result
            bounds = [
                max(_bounds(bins, labeled, own, weight - own, c, self.max_splits))
                for own in parts()
            ]
            c = min(sum(bounds) / len(bounds), 1.0)
        return c

    def _parts(
        self, data: Data, rng: np.random.Generator
    ) -> Callable[[], Iterator[Floats]]:
        """A function that yields each fold's part of the weights, alike each time."""
        weight = data.counts
        if "groups" in data.metadata:
            folds = make_folds(data, self.n_folds, rng)
            return lambda: (weight - f.training_in_place().counts for f in folds)
        order = shuffle_strata(data.labeled, weight > 0, rng)
        return lambda: _split_weight(order, weight, self.n_folds)


def _bounds(
    bins: BinnedRows,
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
            if others[1] >= _MIN_ROWS:
                yield bound(others)
                if 0 < own[2] < own[1]:  # a pure node has nothing to divide
                    heapq.heappush(queue, (-bound(own), next(age), own[0], others[0]))
        if not queue or splits == max_splits:
            return
        *_, own_rows, other_rows = heapq.heappop(queue)
        column = bins.best_column(own_rows, growing, _SHRINK)
        nodes = []
        if column >= 0:
            splits += 1
            nodes += zip(
                bins.split(own_rows, growing, column),
                bins.split(other_rows, estimating, column),
                strict=True,
            )


def _split_weight(order: np.ndarray, weight: Floats, n_folds: int) -> Iterator[Floats]:
    """Each fold's part of every row's weight, given out one unit at a time.

    A row of weight 3 is split as three equal rows would be. Were it kept whole, a
    table of counts would give folds that hold a group's labeled rows and no others.
    """
    edges = np.concatenate([[0.0], np.cumsum(weight[order])])
    rounds, rest = np.divmod(edges, n_folds)
    for fold in range(n_folds):
        part = np.zeros(len(weight))
        part[order] = np.diff(rounds + np.clip(rest - fold, 0, 1))
        yield np.clip(part, 0, weight)
