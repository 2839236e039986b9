"""Checks of `audit` and `audit_weight`."""

from numbers import Real

import numpy as np

from pufast._types import Data, Flags, Floats, Indices
from pufast._validation.labels import is_missing
from pufast._warnings import warn

_CODING = "Give 1 for a positive, 0 for a negative, and NaN or None if not checked."
_WEIGHT_SLACK = 2.0  # a sum of audit weights that is further off is not chance


def check_audit(
    audit: Data, audit_weight: Data, labeled: Flags, weight: Floats
) -> tuple[Indices, Flags, Floats]:
    """The audited unlabeled rows, their classes, and 1 / their chances of the draw."""
    answers = _numbers("audit", audit, len(labeled))
    answered = ~np.isnan(answers)
    if len(odd := np.flatnonzero(answered & (answers != 0) & (answers != 1))):
        raise ValueError(f"audit holds {answers[odd[0]]:g} in row {odd[0]}. {_CODING}")
    if (wrong := labeled & (answers == 0)).any():
        raise ValueError(
            f"audit is 0 in {_rows(wrong)} that y marks as labeled, but a labeled row "
            f"is a known positive. If its label is wrong, correct y. {_CODING}"
        )
    eligible = ~labeled & (weight > 0)
    drawn = answered.astype(np.float64)
    if audit_weight is not None:
        drawn = _check_draw(audit_weight, answered, eligible)
    rows = np.flatnonzero(eligible & (drawn > 0))
    if not len(rows):
        raise ValueError(
            "The audit holds no unlabeled row that was drawn and checked. Use "
            "draw_audit to choose some, or leave audit as None."
        )
    total, wanted = drawn[rows].sum(), np.count_nonzero(eligible)
    if audit_weight is not None and max(total / wanted, wanted / total) > _WEIGHT_SLACK:
        warn(
            f"audit_weight adds up to {total:,.6g}, but there are {wanted:,} unlabeled "
            "rows, so it is rescaled. It should be 1 / the chance that each row was "
            "drawn, without any sample_weight."
        )
    return rows, answers[rows] == 1, np.maximum(drawn[rows] / total * wanted, 1.0)


def _check_draw(audit_weight: Data, answered: Flags, eligible: Flags) -> Floats:
    drawn = _numbers("audit_weight", audit_weight, len(answered))
    if not (np.isfinite(drawn) & (drawn >= 0)).all():
        raise ValueError(
            "audit_weight has missing, infinite or negative entries. Give 0 for a row "
            "that was not drawn."
        )
    if (unanswered := eligible & (drawn > 0) & ~answered).any():
        raise ValueError(
            f"audit has no answer for {_rows(unanswered)} with an audit_weight above "
            "0. Check every drawn row. If one cannot be checked, for a reason that has "
            "nothing to do with its class, set its audit_weight to 0."
        )
    if (extra := eligible & (drawn == 0) & answered).any():
        warn(
            f"audit has an answer for {_rows(extra)} with an audit_weight of 0. Rows "
            "outside the random draw could bias the count, so they are not used."
        )
    return drawn


def _numbers(name: str, column: Data, n_rows: int) -> Floats:
    """One float a row, with NaN for a missing value of any kind."""
    values = np.asarray(column)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {values.shape}; expected ({n_rows},), one entry for "
            "each row of X, whether or not it was drawn."
        )
    values = values.ravel()
    if values.dtype.kind not in "biuf":
        entries = [np.nan if is_missing(entry) else entry for entry in values.tolist()]
        if odd := [
            entry for entry in entries if not isinstance(entry, Real | np.bool_)
        ]:
            remedy = _CODING if name == "audit" else "Give numbers."
            raise ValueError(f"{name} holds {odd[0]!r}. {remedy}")
        values = np.array(entries)
    values = values.astype(np.float64)
    if np.ma.isMaskedArray(column):
        values[np.ma.getmaskarray(column).ravel()] = np.nan
    return values


def _rows(flags: Flags) -> str:
    count, first = np.count_nonzero(flags), np.argmax(flags)
    return (
        f"a row (at position {first})"
        if count == 1
        else f"{count:,} rows (the first at position {first})"
    )
