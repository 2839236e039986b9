"""The labeled share of the rows that score highest."""

import numpy as np
from scipy.special import betaincinv

from pufast._selection.score_table import ScoreTable

# Every cut is tried, so each one's bound must fail far more rarely than the best.
_TAIL = 1e-4


def top_bin(table: ScoreTable, tail: float = _TAIL) -> float:
    """The labeled share above the cut with the highest Clopper-Pearson lower bound.

    A small bin is pure but noisy, and a large one takes in negatives. The bound is
    exact because normal approximations trust a bin of one or two labeled rows.
    """
    cuts = table.labeled[::-1] > 0  # unlabeled rows can only lower the bound
    labeled = np.cumsum(table.labeled[::-1])[cuts]
    unlabeled = np.cumsum(table.unlabeled[::-1])[cuts]
    bounds = betaincinv(labeled, unlabeled + 1, tail)
    best = np.argmax(np.nan_to_num(bounds))
    return float(labeled[best] / (labeled[best] + unlabeled[best]))
