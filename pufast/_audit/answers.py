"""Read the answers of checks, and the weights of their draw."""

from numbers import Real
from typing import Any

import numpy as np

from pufast._data.arguments import check_number
from pufast._data.labels import as_array, is_missing
from pufast._inference.checks import Check
from pufast._types import Flags, Floats, Indices, Input
from pufast._warnings import warn

_CODING = (
    "Give each row of X a 1 if it is positive, a 0 if it is negative, and NaN or None "
    "if it was not checked."
)
EACH_ROW = "Give each row of X a number."
_WEIGHT_TOLERANCE = 2.0  # chance puts the audit weights' sum off by a smaller factor


def check_rates(sensitivity: Any, specificity: Any) -> Check:
    check = Check(
        check_number("sensitivity", sensitivity, 0, 1),
        check_number("specificity", specificity, 0, 1),
    )
    if check.youden < 1e-9:  # at most 0, with room for rounding
        raise ValueError(
            "sensitivity and specificity must add up to more than 1, or a check would "
            f"say no more than a coin does; got {sensitivity!r} and {specificity!r}."
        )
    return check


def check_audit(
    audit: Input, audit_weight: Input, labeled: Flags, weight: Floats, check: Check
) -> tuple[Indices, Flags, Floats]:
    """The audited unlabeled rows, their classes, and their expansions.

    An expansion is 1 / the chance of the draw, and 0 for a row that was not drawn.
    """
    sure = sure_positives(labeled, check)
    answers = read_answers("audit", audit, sure, np.arange(len(labeled)), _CODING)
    answered, eligible = ~np.isnan(answers), ~labeled & (weight > 0)
    drawn = answered.astype(np.float64)
    if audit_weight is not None:
        drawn = _check_draw(audit_weight, answered, eligible)
    rows = np.flatnonzero(eligible & answered)
    drawn, wanted = drawn[rows], np.count_nonzero(eligible)
    if not (total := drawn.sum()):
        raise ValueError(
            "The audit holds no unlabeled row that was drawn and checked. Use "
            "draw_audit to choose some, or leave audit as None."
        )
    is_off = max(total / wanted, wanted / total) > _WEIGHT_TOLERANCE
    if audit_weight is not None and is_off:
        warn(
            f"audit_weight adds up to {total:,.6g}, but there are {wanted:,} unlabeled "
            "rows, so it is rescaled. It should be 1 / the chance that each row was "
            "drawn, without any sample_weight."
        )
    return rows, answers[rows] == 1, np.maximum(drawn / total * wanted, drawn > 0)


def sure_positives(labeled: Flags, check: Check) -> Flags:
    """The rows whose answer cannot be 0."""
    return labeled & (check.sensitivity == 1)


def read_answers(
    name: str, column: Input, labeled: Flags, rows: Indices, coding: str
) -> Floats:
    """Read an answer (1, 0 or NaN) for each of `rows`. Errors end with `coding`."""
    answers = read_column(name, column, len(rows), coding)
    if len(odd := np.flatnonzero(~np.isnan(answers) & (answers != 0) & (answers != 1))):
        raise ValueError(
            f"{name} holds {answers[odd[0]]:g} in row {rows[odd[0]]}. {coding}"
        )
    if len(wrong := rows[labeled[rows] & (answers == 0)]):
        raise ValueError(
            f"{name} is 0 in {_name_rows(wrong)} that y marks as labeled, but a "
            "labeled row is a known positive. If its label is wrong, correct y. "
            + coding
        )
    return answers


def _check_draw(audit_weight: Input, answered: Flags, eligible: Flags) -> Floats:
    drawn = read_column("audit_weight", audit_weight, len(answered))
    if not (np.isfinite(drawn) & (drawn >= 0)).all():
        raise ValueError(
            "audit_weight has missing, infinite or negative entries. Give 0 for a row "
            "that was not drawn."
        )
    if len(unanswered := np.flatnonzero(eligible & (drawn > 0) & ~answered)):
        raise ValueError(
            f"audit has no answer for {_name_rows(unanswered)} with an audit_weight "
            "above 0. Check every drawn row. If one cannot be checked, for a reason "
            "that has nothing to do with its class, set its audit_weight to 0."
        )
    return drawn


def read_column(
    name: str, column: Input, n_rows: int, remedy: str = EACH_ROW
) -> Floats:
    """One float a row, with NaN for a missing value of any kind."""
    values = np.atleast_1d(as_array(column))
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} has shape {values.shape}; expected ({n_rows},), one entry for "
            f"each row. {remedy}"
        )
    values = values.ravel()
    if values.dtype.kind not in "biuf":
        entries = [np.nan if is_missing(entry) else entry for entry in values.tolist()]
        if odd := [e for e in entries if not isinstance(e, Real | np.bool_)]:
            raise ValueError(f"{name} holds {odd[0]!r}. {remedy}")
        values = np.array(entries)
    values = values.astype(np.float64)
    if np.ma.isMaskedArray(column):
        values[np.ma.getmaskarray(column).ravel()] = np.nan
    return values


def _name_rows(rows: Indices) -> str:
    if len(rows) == 1:
        return f"a row (at position {rows[0]})"
    return f"{len(rows):,} rows (the first at position {rows[0]})"
