"""Scores in order, with the weight that each one carries."""

from typing import NamedTuple

import numpy as np

from pufast._types import Flags, Floats

_ROUNDING = 1e-12  # equal rows can be scored this far apart, relatively


class ScoreTable(NamedTuple):
    """One entry for each distinct score, lowest first."""

    scores: Floats
    labeled: Floats
    unlabeled: Floats


def tabulate(scores: Floats, labeled: Flags, weight: Floats) -> ScoreTable:
    """Merge ties, so that the order of the rows cannot break them."""
    order = np.argsort(scores, kind="stable")
    scores, labeled, weight = scores[order], labeled[order], weight[order]
    rises = np.diff(scores) > _ROUNDING * np.abs(scores[1:])
    starts = np.flatnonzero(np.append(True, rises))
    return ScoreTable(
        scores[starts],
        np.add.reduceat(weight * labeled, starts),
        np.add.reduceat(weight * ~labeled, starts),
    )
