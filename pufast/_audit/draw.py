"""Which rows to check: one from each of n strata, balanced on the features.

Neyman's allocation gives a row a chance in proportion to its weight times the standard
deviation of its class. The model that supplies the deviation is the one in doubt, so it
decides only part of the chance. The strata are small where that chance is high.

Several candidates are drawn from each stratum, and meet in pairs. The winners of all
pairs are chosen together, so that their features add up to nearly what the losers' do.
Swapping every winner with its loser is equally likely, so no row's chance changes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, logit

from pufast._audit.second_stage import SCORE_MEANS, scaled_directions, take_features
from pufast._data.data import Batch, Data, concatenate
from pufast._result.result import Result
from pufast._types import Flags, Floats, Indices, Matrix

# The share of the draw that ignores the model. However wrong the model is, the variance
# is then at most twice that of a simple random sample.
_EVEN_SHARE = 0.5
_LEAST_PROBABILITY = 1e-9  # keeps the log-odds finite
_CANDIDATES = 8  # a power of 2; about 1 / this of a simple draw's imbalance remains
_MOST_STRATA = 2000  # in a larger audit, the second stage removes as much error


def draw_rows(
    result: Result, data: Data, n: int, group: Indices, rng: np.random.Generator
) -> Floats:
    """1 / the chance of each of n drawn rows, and 0 for the others."""
    labeled, weight, _, probability = score_rows(result, data)
    eligible = np.flatnonzero(~labeled & (weight > 0))
    if n > len(eligible):
        which = "" if data.weight is None else " with a sample_weight above 0"
        raise ValueError(
            f"n is {n:,}, but there are only {len(eligible):,} unlabeled rows{which}."
        )

    def features(rows: Indices) -> tuple[Matrix, Floats]:
        return take_features(result, data, rows)[1:]

    rows, sizes = draw_from(eligible, probability, weight, group, n, features, rng)
    audit_weight = np.zeros(len(labeled))
    audit_weight[rows] = sizes
    return audit_weight


def draw_from(
    eligible: Indices,
    probability: Floats,
    weight: Floats,
    group: Indices,
    n: int,
    features: Callable[[Indices], tuple[Matrix, Floats]],
    rng: np.random.Generator,
) -> tuple[Indices, Indices]:
    """n of the eligible rows, and how many eligible rows each stands for.

    Each `group` gets an equal share of them, as far as its rows go.
    features(rows) gives the features of some rows, and their `prior_scales`.
    """
    count = _CANDIDATES if n <= _MOST_STRATA else 1
    eligible = eligible[np.argsort(group[eligible], kind="stable")]
    lengths, parts = np.unique(group[eligible], return_counts=True)[1], []
    each = np.split(eligible, lengths.cumsum()[:-1])
    for own, share in zip(each, _equal_shares(lengths, n), strict=True):
        drawn, sizes = draw_candidates(probability[own], weight[own], share, count, rng)
        parts.append((own[drawn], sizes))
    (candidates, sizes), chosen = concatenate(parts), np.zeros(n, np.intp)
    if count > 1:
        rows, places = np.unique(candidates, return_inverse=True)
        columns, _ = scaled_directions(*features(rows))
        influence = sizes[:, None] * weight[candidates]
        chosen = choose_balanced(columns[places.reshape(n, count)], influence, rng)
    return candidates[np.arange(n), chosen], sizes


def _equal_shares(lengths: Indices, n: int) -> Indices:
    """Split n equally among groups of these lengths; a small one's excess moves on."""
    if n < len(lengths):
        raise ValueError(
            f"by has {len(lengths):,} groups with rows to draw, and each needs at "
            f"least one, but n is {n:,}. Draw more, or use fewer groups."
        )
    shares = np.zeros_like(lengths)
    for done, k in enumerate(np.argsort(lengths, kind="stable")):
        shares[k] = min(lengths[k], n // (len(lengths) - done))
        n -= shares[k]
    return shares


def score_rows(result: Result, data: Data) -> tuple[Flags, Floats, Floats, Floats]:
    """Each row's label, weight, log-odds, and chance of being a hidden positive."""
    return data.reduce(partial(_score_batch, result), concatenate)


def _score_batch(result: Result, batch: Batch) -> tuple[np.ndarray, ...]:
    scores = result.scores(batch.X)
    z = result.class_log_odds(scores)
    return batch.labeled, batch.weight, z, result.hidden_probability(scores)


def draw_candidates(
    probability: Floats, weight: Floats, n: int, count: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """`count` independent draws from each of n strata, and the strata's sizes."""
    size, likely = draw_sizes(probability, weight)
    # Neighbours have like sizes. With equal weights, this is the order of the scores.
    order = np.lexsort((np.where(likely, -size, size), likely))
    edges = _edges(chances(size[order], n), n)
    drawn = rng.integers(edges[:-1, None], edges[1:, None], (n, count))
    return order[drawn], np.diff(edges)


def draw_sizes(probability: Floats, weight: Floats) -> tuple[Floats, Flags]:
    """What each row's chance is in proportion to, and whether it is likely positive."""
    clipped = np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    middle = logit(np.average(clipped, weights=weight))
    tempered = expit(middle + SCORE_MEANS[0] * (logit(clipped) - middle))
    deviation = np.sqrt(tempered * (1 - tempered))
    deviation /= np.average(deviation, weights=weight)
    return weight * (_EVEN_SHARE + (1 - _EVEN_SHARE) * deviation), tempered > 0.5


def chances(size: Floats, n: int) -> Floats:
    """Each row's chance of a draw: min(k size, 1), with k such that the sum is n."""
    rising = np.sort(size)
    # If the k largest rows are certain, this is the factor for the others.
    factors = (n - np.arange(n)) / np.cumsum(rising)[::-1][:n]
    return np.minimum(size * factors[np.argmax(factors * rising[::-1][:n] <= 1)], 1)


def _edges(chances: Floats, n: int) -> Indices:
    """Cut the rows into n runs, none empty, whose chances add up to about 1."""
    steps = np.arange(n + 1)
    edges = np.searchsorted(np.cumsum(chances) - chances / 2, steps)
    edges[-1] = len(chances)
    return np.minimum(np.maximum.accumulate(edges - steps), len(chances) - n) + steps


def choose_balanced(
    columns: Floats, influence: Floats, rng: np.random.Generator
) -> Indices:
    """Choose one candidate in each stratum, so that the columns' totals are balanced.

    `columns` has the shape (strata, candidates, p), and `influence` says what each
    candidate would be multiplied by in a total.
    """
    n, count, p = columns.shape
    middle = np.tensordot(influence / influence.sum(), columns, 2)
    terms = (columns - middle) * (influence / influence.max())[:, :, None]
    strata, left = np.arange(n)[:, None], np.tile(np.arange(count), (n, 1))
    while left.shape[1] > 1:
        first, second = np.split(left, 2, axis=1)
        changes = (terms[strata, first] - terms[strata, second]).reshape(first.size, p)
        left = np.where(_signs(changes, rng).reshape(n, -1) > 0, first, second)
    return left[:, 0]


def _signs(changes: Floats, rng: np.random.Generator) -> Floats:
    """Random signs, flipped one at a time while that shortens the signed sum."""
    signs = rng.choice([-1.0, 1.0], len(changes))
    total, squares = signs @ changes, (changes**2).sum(axis=1)
    for _ in range(len(changes)):
        gain = signs * (changes @ total) - squares
        if gain[best := gain.argmax()] <= 1e-9 * squares[best]:  # or only by rounding
            break
        total -= 2 * signs[best] * changes[best]
        signs[best] *= -1
    return signs
