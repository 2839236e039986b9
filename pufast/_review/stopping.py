"""How many positives can be left, judged by how few the latest checks have found.

If m positives were left, and the ranking is no worse than chance, a long stretch of
checks would be unlikely to hold so few (Callaghan and Müller-Hansen, 2020). Each
stretch runs from just after some positive to the present. The test is repeated after
every check, and on several stretches, so each gets only a part of the allowed error.
"""

from bisect import bisect_left

import numpy as np
from scipy.special import betainc

from pufast._types import Flags

_POSITIVES = 2 ** np.arange(16) - 1  # that each stretch holds
# Each stretch's part of the error. The first two nearly always err together, so theirs
# may add up to more than 1. The long ones matter only if many positives are left.
_PARTS = np.where(_POSITIVES <= 1, 0.75, 0.003)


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
    held = np.minimum(_POSITIVES, len(lengths) - 1)

    def is_rejected(left: int) -> bool:
        p = betainc(left, held + 1, escape[lengths[held]])
        # With one more positive left, an earlier stretch had p ** (1 / left) times this
        # chance of misleading, and so on. That geometric series is the whole error.
        return bool((p <= (1 - level) * _PARTS * (1 - p ** (1 / left))).any())

    return bisect_left(range(1, unchecked + 1), True, key=is_rejected)
