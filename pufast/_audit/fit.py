"""Audit a result: fit the second stage to the checked rows, and estimate the count."""

from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from pufast._audit.correction import fit_correction, take_features
from pufast._audit.counts import order_marks
from pufast._audit.estimate import AuditSample, Rest, estimate_total
from pufast._counts import count_on_new_rows
from pufast._data.data import Batch, Data, concatenate
from pufast._data.labels import is_missing
from pufast._inference.totals import shift_to_mean
from pufast._loss import loss_values
from pufast._result.result import Audit, AuditTotal, CheckedRows, Result, SecondStage
from pufast._types import Flags, Floats, Indices, Input
from pufast._warnings import warn

_LEAST_POSITIVES = 0.25  # the probabilities imply at least this many in the audit
_NO_INFORMATION = 1e100  # stands for an infinite variance, which JSON cannot hold
_SAME = 1e-6  # the relative difference in a fingerprint that is only rounding
_CODING = "Give 1 for a positive, 0 for a negative, and NaN or None if not checked."
_WEIGHT_TOLERANCE = 2.0  # a sum of audit weights that is further off is not chance


def audit_result(
    first: Result, data: Data, audit: Input, audit_weight: Input, is_frozen: bool
) -> tuple[Result, bool]:
    """The same model with an `Audit`, and whether the second stage converged.

    A first stage that `is_frozen` was fitted earlier, and perhaps to other rows.
    """
    labeled, weight = data.reduce(_labels_and_weights, concatenate)
    if not weight @ labeled:  # a frozen first stage has not checked these labels
        raise ValueError(
            "y marks no row as labeled, or none with a sample_weight above 0. Pass "
            "rows that include some known positives."
        )
    audit = data.gather("audit", audit)
    audit_weight = data.gather("audit_weight", audit_weight)
    rows, positive, expansion = check_audit(audit, audit_weight, labeled, weight)
    correction = fit_correction(*take_features(first, data, rows), positive)
    if not correction.converged:
        warn(
            "The fit to the audited rows did not converge. The count still holds, but "
            "check X for extreme values.",
            ConvergenceWarning,
        )
    stage = correction.stage
    z, label_log_odds = data.reduce(partial(_log_odds, first, stage), concatenate)

    others = np.where(labeled, 0, weight)
    others[rows] = 0
    rest = Rest(*np.array([[others.sum()], [others @ expit(z)], [others @ others]]))
    residual = positive - expit(correction.held_out)
    sample = AuditSample(
        positive, residual, expansion, weight[rows], np.zeros_like(rows)
    )
    (share,), (variance,) = estimate_total(sample, rest)
    totals = weight @ labeled, weight @ ~labeled, weight[rows] @ positive, others.sum()
    total = AuditTotal(*map(float, (*totals, share, min(variance, _NO_INFORMATION))))

    # Move the intercept until the probabilities add up to the count. The residuals
    # move the other way, so that the count stays as it is.
    least = _LEAST_POSITIVES / len(rows)
    mean = total.hidden / total.unlabeled
    shift = shift_to_mean(
        z[~labeled], weight[~labeled], np.clip(mean, least, 1 - least)
    )
    probability = expit(z + shift)
    if total.rest:
        residual = residual - (others @ probability - rest.expected[0]) / total.rest
    marks = order_marks(np.arange(len(z)), labeled, probability)

    # The first stage's summary is compared with the audit only if it is of these rows.
    risk = np.average(loss_values(label_log_odds, labeled), weights=weight)
    seen = total.labeled / (total.labeled + total.unlabeled), risk
    other = (np.abs(np.divide(seen, first.fingerprint[1:]) - 1) > _SAME).any()
    found = Audit(
        stage._replace(intercept=stage.intercept + shift),
        CheckedRows(rows, positive, residual, expansion, marks),
        total,
        count_on_new_rows(first, data) if is_frozen and other else {},
    )
    return replace(first, audit=found), correction.converged


def _labels_and_weights(batch: Batch) -> tuple[Flags, Floats]:
    return batch.labeled, batch.weight


def _log_odds(first: Result, stage: SecondStage, batch: Batch) -> tuple[Floats, Floats]:
    scores = first.scores(batch.X)
    return first.stage_log_odds(stage, scores), first.label_log_odds(scores)


def check_audit(
    audit: Input, audit_weight: Input, labeled: Flags, weight: Floats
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
    if (
        audit_weight is not None
        and max(total / wanted, wanted / total) > _WEIGHT_TOLERANCE
    ):
        warn(
            f"audit_weight adds up to {total:,.6g}, but there are {wanted:,} unlabeled "
            "rows, so it is rescaled. It should be 1 / the chance that each row was "
            "drawn, without any sample_weight."
        )
    return rows, answers[rows] == 1, np.maximum(drawn[rows] / total * wanted, 1.0)


def _check_draw(audit_weight: Input, answered: Flags, eligible: Flags) -> Floats:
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


def _numbers(name: str, column: Input, n_rows: int) -> Floats:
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
