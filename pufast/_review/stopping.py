"""How many positives can be left, judged by how few the latest checks have found.

If m positives were left, and the ranking is no worse than chance, a long stretch of
checks would be unlikely to hold so few: Callaghan and Müller-Hansen's test. Each
stretch runs from just after some positive to the present. The test is repeated after
every check, and on several stretches, so each gets only a part of the allowed error.
"""

from bisect import bisect_left
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betainc

from pufast._types import Flags, Floats, Indices

HELD = np.append(0, 2 ** np.arange(14))  # the positives in each stretch
# Each stretch's part of the error. The first three mostly err together, so simulation
# allows theirs to add up to more than 1, though less so where errors are rare. The long
# ones matter only if many positives are left.
_PARTS, _RARITY = np.where(HELD <= 2, 0.81, 0.003), 1.05


def most_left(positive: Flags, in_turn: Flags, unchecked: int, level: float) -> int:
    """The most positives among the unchecked rows that the checks leave plausible.

    The flags are those of the checked rows, in their order. A row that was not checked
    `in_turn` may have been chosen for being negative, so it is no evidence.
    """
    if not unchecked:
        return 0
    # From the latest check backwards: a given row's chance of escaping all since then.
    pool = unchecked + np.arange(1, len(positive) + 1)
    escape = np.cumprod(np.append(1, 1 - in_turn[::-1] / pool))
    lengths = np.append(np.flatnonzero(positive[::-1]), len(positive))
    held = np.minimum(HELD, len(lengths) - 1)
    is_rejected = partial(rejects, escape[lengths[held]], held, level)
    return bisect_left(range(1, unchecked + 1), True, key=is_rejected)


def rejects(escape: Floats, held: Indices, level: float, left: int) -> Any:
    """Whether some stretch holds too few positives, if `left` remain after it."""
    p = betainc(left, held + 1, escape)
    # With one more positive left, an earlier stretch had p ** (1 / left) times this
    # chance of misleading, and so on. That geometric series is the whole error.
    return (p <= (1 - level) ** _RARITY * _PARTS * (1 - p ** (1 / left))).any(axis=-1)
