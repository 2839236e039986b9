"""The draw: one row from each of n strata, which are small where a check teaches most.

Neyman's allocation gives a row a chance in proportion to its weight times the standard
deviation of its class. The model that supplies the deviation is the one in doubt, so
it decides only part of the chance.
"""

import numpy as np
from scipy.special import expit, logit

from pufast._audit.correction import SCORE_MEANS
from pufast._types import Floats, Indices

# The share of the draw that ignores the model. However wrong that is, the variance is
# then at most twice that of a simple random sample.
_EVEN_SHARE = 0.5
_LEAST_PROBABILITY = 1e-9  # keeps the log-odds finite


def draw_candidates(
    probability: Floats, weight: Floats, n: int, count: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """`count` independent draws from each of n strata, and the strata's sizes."""
    clipped = np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    middle = logit(np.average(clipped, weights=weight))
    tempered = expit(middle + SCORE_MEANS[0] * (logit(clipped) - middle))
    deviation = np.sqrt(tempered * (1 - tempered))
    deviation /= np.average(deviation, weights=weight)
    size = weight * (_EVEN_SHARE + (1 - _EVEN_SHARE) * deviation)
    # Neighbours have like sizes. With equal weights, this is the order of the scores.
    likely = tempered > 0.5
    order = np.lexsort((np.where(likely, -size, size), likely))
    edges = _edges(_chances(size[order], n), n)
    drawn = rng.integers(edges[:-1, None], edges[1:, None], (n, count))
    return order[drawn], np.diff(edges)


def _chances(size: Floats, n: int) -> Floats:
    """In proportion to `size`, but at most 1, and adding up to n."""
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
