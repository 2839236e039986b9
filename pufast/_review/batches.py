"""Checks of a batch of answers. A doubt is a warning's text, or empty."""

import numpy as np

from pufast._data.labels import as_array
from pufast._review.log import Log
from pufast._types import Flags, Floats, Indices, Input

CODING = (
    "Give 1 for a positive, 0 for a negative, and NaN or None for a row that could not "
    "be checked. Leave out rows that are yet to be checked."
)


def check_rows(rows: Input, n_rows: int) -> Indices:
    values = np.atleast_1d(as_array(rows))
    if values.ndim != 1 or (len(values) and values.dtype.kind not in "iuf"):
        is_mask = values.dtype == bool
        remedy = " Turn a mask into positions with np.flatnonzero."
        raise ValueError(
            "rows must be a list of positions in X, as next gives; got values of type "
            f"{values.dtype}, in the shape {values.shape}.{remedy * is_mask}"
        )
    is_position = (values >= 0) & (values < n_rows)
    is_position[is_position] = values[is_position] % 1 == 0
    if not is_position.all():
        raise ValueError(
            f"rows holds {values[~is_position][0]}, which is no position in X. Those "
            f"are the whole numbers from 0 to {n_rows - 1:,}, whatever its index is."
        )
    return values.astype(np.intp)


def doubt_blanks(log: Log, rows: Indices, answers: Floats, unasked: Flags) -> str:
    """A doubt if missing answers may only be the blanks of a half-filled sheet."""
    is_blank = np.isnan(answers)
    if erased := np.count_nonzero(is_blank & ~np.isnan(log.answer[rows])):
        return (
            f"Missing values have replaced earlier answers, for {erased:,} of these "
            "rows. If that was not meant, record those again; the log still has them."
        )
    if 2 * (retired := np.count_nonzero(is_blank & unasked)) > log.unanswered.sum():
        return (
            f"{retired:,} rows that were never offered are now recorded as impossible "
            "to check, and will not be offered. If they are only yet to be checked, "
            "resume from the log without this batch, and leave them out of it."
        )
    return ""


def doubt_order(given: Input, answers: Input, rows: Indices, X: Input) -> str:
    """A doubt if `answers` is a Series indexed by these rows, but in another order."""
    if not hasattr(answers, "iloc") or (index := answers.index).nlevels > 1:
        return ""
    if hasattr(given, "iloc") and given.index.equals(index):  # columns of one sheet
        return ""
    keys = [rows.tolist(), *([X.index[rows].tolist()] if hasattr(X, "iloc") else [])]
    if (own := index.tolist()) in keys or all({*key} != {*own} for key in keys):
        return ""
    return (
        "The index of answers has these rows in another order, but answers are matched "
        "to rows by position. If that is wrong, record them again in the order of rows."
    )
