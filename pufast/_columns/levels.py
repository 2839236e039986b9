"""A column of categories: which levels get an effect, and a score for the rare ones.

The commonest levels get an indicator each. The rest share one term, a target encoding:
each level's rate of labels, shrunk towards the overall rate. A column of IDs gets
neither. Everything goes by weight, so a table of counts acts as its repeated rows.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from pufast._data.data import Data
from pufast._design.view import SCORE, Term
from pufast._selection.equal_rows import N_FOLDS, Deal
from pufast._types import Flags, Floats, Indices

MOST_INDICATORS = 300  # of all columns together
LEAST_ROWS, _LEAST_SHARE = 5.0, 1e-4  # of a level with an indicator
_MANY_LEVELS, _LARGE_LEVEL = 30, 30  # levels, and rows of one
_ID_ROWS = 2.5  # a level, on average
_ID_MIXING = 0.15  # of mixed pairs, to those by chance; the model has at least 1 - c
_ID_ERRORS = 3.0  # standard errors by which labels avoid each other
_ROUNDING = 1 + 1e-9


class Tally(NamedTuple):
    """For each level: its code, and the weight of its rows and of its labeled ones.

    `squares` sums the squared weights of independent rows. A weight of 3 is three such
    rows, unless it is a sampling weight.
    """

    codes: Floats
    weight: Floats
    labeled: Floats
    squares: Floats

    @classmethod
    def of(cls, codes: Floats, *sums: Floats) -> Self:
        distinct, places = np.unique(codes, return_inverse=True)
        return cls(distinct, *np.array([np.bincount(places, each) for each in sums]))

    def take(self, levels: np.ndarray) -> Self:
        return type(self)(*(values[levels] for values in self))

    @property
    def rows(self) -> Floats:
        """The effective number of independent rows, with room for rounding."""
        return self.weight**2 / self.squares * _ROUNDING

    @property
    def is_repeated(self) -> Flags:
        return self.rows > _ROUNDING**2

    @property
    def rate(self) -> float:
        """The labeled share."""
        return float(self.labeled.sum() / self.weight.sum())

    @property
    def pairs(self) -> float:
        """The weight of the ordered pairs of rows that share a level."""
        return float((self.weight**2 - self.squares).sum())

    @property
    def is_mostly_rare(self) -> bool:
        """Whether levels are many, and most rows have one too rare for an indicator."""
        rare = self.rows < LEAST_ROWS
        is_most = 2 * self.weight[rare].sum() > self.weight.sum()
        return bool(is_most and rare.sum() >= _MANY_LEVELS)

    def correlation(self, rate: float) -> float:
        """The correlation of two labels in one level, from moments about `rate`."""
        excess = (self.labeled - rate * self.weight) ** 2 / (rate * (1 - rate))
        return float((excess - self.squares).sum() / self.pairs)


def tally_levels(data: Data, columns: Sequence[int], robust: bool) -> dict[int, Tally]:
    """Each column's `Tally`, from one pass over the rows in any storage."""
    if not columns:
        return {}
    parts = data.rows().starmap(partial(_tally_part, columns, robust)).compute()
    tallies = (Tally.of(*np.hstack(each)) for each in zip(*parts, strict=True))
    return dict(zip(columns, tallies, strict=True))


def _tally_part(
    columns: Sequence[int], robust: bool, X: Floats, labeled: Flags, w: Floats | None
) -> list[Floats]:
    w = np.ones(len(X)) if w is None else w
    sums, tallies = np.array([w, w * labeled, w * (w if robust else w.clip(0, 1))]), []
    for column in columns:
        rows = np.isfinite(X[:, column]) & (w > 0)
        tally = Tally.of(X[:, column][rows], *sums.compress(rows, axis=1))
        tallies.append(np.array(tally, np.float64))
    return tallies


def usable_levels(tally: Tally) -> Flags:
    """Which levels can get an effect: those that hold several rows and are not IDs.

    Rows with one ID are one person or site, and would give each other's label away.
    Small and large levels are judged apart, since a few real ones may lie among IDs.
    """
    rows, usable = tally.rows, tally.is_repeated
    is_large = rows >= _LARGE_LEVEL
    if len(rows) >= _MANY_LEVELS and rows.sum() < _ID_ROWS * len(rows):
        usable &= is_large
    for levels in usable & ~is_large, usable & is_large:
        if levels.sum() >= _MANY_LEVELS and _share_a_label(tally.take(levels)):
            usable &= ~levels
    return usable


def are_doubtful(tally: Tally) -> bool:
    """Whether levels were taken for IDs, or are too rare to say much."""
    are_ids = (tally.is_repeated & ~usable_levels(tally)).any()
    return bool(are_ids or tally.is_mostly_rare)


def _share_a_label(tally: Tally) -> bool:
    """Whether a level's rows have one label between them: on all of them, as a person's
    visits may, or on just one, as in a matched set."""
    if not 0 < (rate := tally.rate) < 1:
        return False
    mixed = tally.labeled @ (tally.weight - tally.labeled)
    error = math.sqrt(2 / (tally.rows @ (tally.rows - 1)))
    are_pure = mixed < _ID_MIXING * rate * (1 - rate) * tally.pairs
    return bool(are_pure or tally.correlation(rate) < -_ID_ERRORS * error)


def common_levels(tallies: Mapping[int, tuple[Tally, Flags]]) -> dict[int, Indices]:
    """For each column, the usable levels that get an indicator, commonest first."""
    common = {}
    for column, (tally, usable) in tallies.items():
        least = max(LEAST_ROWS, _LEAST_SHARE * tally.weight.sum()) / _ROUNDING
        order = np.argsort(-tally.weight, kind="stable")
        common[column] = order[((tally.weight >= least) & usable)[order]]
    # Taking turns, so that one column's thousands cannot crowd out another's few.
    turns = sorted(turn for levels in common.values() for turn in range(len(levels)))
    most = max(turns[MOST_INDICATORS], 1) if len(turns) > MOST_INDICATORS else None
    return {column: levels[:most] for column, levels in common.items()}


class LevelScore(NamedTuple):
    """The log-odds of a label in each of some levels, less the overall ones.

    They are shrunk by a beta prior, whose strength comes from the moments.
    """

    tally: Tally
    rate: float
    strength: float

    @classmethod
    def of(cls, tally: Tally, levels: Indices) -> Self | None:
        """The score of `levels`; None if their labels agree no more than by chance."""
        if not (len(levels) and len(tally.codes) > 1 and 0 < (rate := tally.rate) < 1):
            return None
        tally = tally.take(levels)
        if (correlation := tally.correlation(rate)) <= 0:
            return None
        unit = tally.squares.sum() / tally.weight.sum()
        return cls(tally, rate, unit * max(1 / correlation - 1, 1.0))

    def term(self, column: int) -> Term:
        """The term that scores new rows, from the tallies of all the folds."""
        codes, weight, labeled, _ = self.tally
        return Term(SCORE, column, codes, self._log_odds(weight, labeled))

    def held_out(self, x: Floats, labeled: Flags, dealt: Deal) -> Floats:
        """For the dealt rows, whose codes are x: the score from the other folds."""
        codes, weight, known, _ = self.tally
        place = np.searchsorted(codes[:-1], x)
        is_scored, cell = codes[place] == x, N_FOLDS * place + dealt.fold
        own = dealt.weight * is_scored
        weight = weight[place] - np.bincount(cell, own)[cell]
        known = known[place] - np.bincount(cell, own * labeled)[cell]
        return is_scored * self._log_odds(weight, known)

    def _log_odds(self, weight: Floats, labeled: Floats) -> Floats:
        yes = labeled / self.rate + self.strength
        return np.log(yes / ((weight - labeled) / (1 - self.rate) + self.strength))
