"""Find a column whose variance comes from a few extreme rows."""

import numpy as np

from pufast._design.design import Design

_ROWS = 100  # enough for a median
_ENOUGH = 10  # rows off the median, for their typical distance to be known
_EXTREME = 50  # the standard deviation, in typical distances from the median


def extreme_column(design: Design) -> tuple[int, float] | None:
    """The worst such column and its ratio, judged on a few rows of data in memory.

    Rows at the median are left out, so that a rare indicator does not count.
    """
    if design.block is None:
        return None
    X = design.block.X
    rows = X[:: -(-X.shape[0] // _ROWS)]
    rows = np.sort(rows if isinstance(rows, np.ndarray) else rows.toarray(), axis=0)
    distance = np.sort(np.abs(rows - rows[len(rows) // 2]), axis=0)
    off = np.count_nonzero(distance, axis=0)
    typical = distance[-1 - off // 2, np.arange(len(off))]
    ratio = np.sqrt(design.moments.variance) / np.where(off >= _ENOUGH, typical, np.inf)
    worst = int(np.argmax(ratio))
    return (worst, float(ratio[worst])) if ratio[worst] > _EXTREME else None
