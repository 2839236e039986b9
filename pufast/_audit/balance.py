"""Balanced sampling: pick from each stratum's candidates to match the features' sums.

Candidates meet in pairs, and the winners of all pairs are chosen together so that they
add up to nearly what the losers do. Swapping every winner with its loser is equally
likely, so each candidate wins half of the time, and no row's chance changes.
"""

import numpy as np

from pufast._types import Floats, Indices

CANDIDATES = 8  # a power of 2; about 1 / this of a simple draw's imbalance remains
MOST_STRATA = 2000  # in a larger audit, the second stage removes as much error


def choose_balanced(
    columns: Floats, influence: Floats, rng: np.random.Generator
) -> Indices:
    """One candidate for each stratum.

    `columns` has the shape (strata, candidates, p), and `influence` says what each
    candidate would be multiplied by in a total.
    """
    n, count, p = columns.shape
    middle = np.tensordot(influence / influence.sum(), columns, 2)
    terms = (columns - middle) * (influence / influence.max())[:, :, None]
    strata, left = np.arange(n)[:, None], np.tile(np.arange(count), (n, 1))
    while left.shape[1] > 1:
        first, second = np.split(left, 2, axis=1)
        gaps = (terms[strata, first] - terms[strata, second]).reshape(first.size, p)
        left = np.where(_signs(gaps, rng).reshape(n, -1) > 0, first, second)
    return left[:, 0]


def _signs(gaps: Floats, rng: np.random.Generator) -> Floats:
    """Random signs, flipped one at a time while that shortens the signed sum."""
    signs = rng.choice([-1.0, 1.0], len(gaps))
    total, squares = signs @ gaps, (gaps**2).sum(axis=1)
    for _ in range(len(gaps)):
        gain = signs * (gaps @ total) - squares
        if gain[best := gain.argmax()] <= 1e-9 * squares[best]:  # or only by rounding
            break
        total -= 2 * signs[best] * gaps[best]
        signs[best] *= -1
    return signs
