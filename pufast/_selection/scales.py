"""One fit's scores on the scale of another's.

Two fits of one classifier may rank rows alike and still score them far apart: a search
may choose another penalty, and a gradient descent stop elsewhere.
"""

import numpy as np

from pufast._selection.score_table import tabulate
from pufast._types import Flags, Floats, Indices

_MOST_ANCHORS = 2500  # of each kind of row; both fits score the same ones, so few do


def choose_anchors(rows: Indices, labeled: Flags) -> Indices:
    """Some of these rows, from all over, on which to compare two fits."""
    kinds = rows[labeled[rows]], rows[~labeled[rows]]
    return np.concatenate([kind[:: len(kind) // _MOST_ANCHORS + 1] for kind in kinds])


def match_scale(scores: Floats, own: Floats, other: Floats, weight: Floats) -> Floats:
    """The other fit's scores of equal rank among the anchors; linear beyond those.

    `own` and `other` are the two fits' scores for the anchors. Both must have been
    fitted to those rows, as a flexible classifier scores its own rows unlike new ones.
    """
    source, ranks = _quantiles(own, weight)
    target = np.interp(ranks, *_quantiles(other, weight)[::-1])
    slope = np.ptp(target) / np.ptp(source) if len(source) > 1 else 0.0
    beyond = scores - np.clip(scores, source[0], source[-1])
    return np.interp(scores, source, target) + slope * beyond


def _quantiles(scores: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The distinct scores, and the weight up to the middle of each."""
    distinct, total, _ = tabulate(scores, np.ones(len(scores), bool), weight)
    return distinct, np.cumsum(total) - total / 2
