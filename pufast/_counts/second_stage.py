"""Fit an audit's second stage to a caller's rows, and predict from it."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from pufast._audit.correction import fit_correction
from pufast._audit.estimate import Rest, Sample, estimate_total, shift_to_mean
from pufast._counts.audited import Audit, fingerprint
from pufast._counts.features import first_scores, stage_features, take_features
from pufast._reports.prediction import linear_predictor
from pufast._types import Data, Flags, Floats
from pufast._validation.audit import check_audit
from pufast._validation.batches import Batch, Batches, concatenate
from pufast._validation.models import Steps

_LEAST_POSITIVES = 0.25  # the probabilities imply at least this many in the audit
_NO_INFORMATION = 1e100  # stands for an infinite variance, which JSON cannot hold


class SecondStage(NamedTuple):
    score_coef: Floats
    coef: Floats  # empty if the first stage's features are not all numbers
    intercept: float

    def log_odds(self, model: Any, features: Data) -> Floats:
        """Of P(y=1 | x, s=0), `model` being the first stage."""
        scores = first_scores(model, features)
        z = (self.score_coef * scores).sum(axis=1) + self.intercept
        if not self.coef.size:
            return z
        return z + linear_predictor(stage_features(model, features), self.coef, 0.0)


class AuditTotal(NamedTuple):
    """The audit's count, in the form that gives its interval at any level."""

    labeled: float
    unlabeled: float
    found: float  # positives among the audited rows
    rest: float  # unlabeled rows that were not audited
    share: float  # of positives in the rest
    variance: float

    @property
    def hidden(self) -> float:
        return self.found + self.rest * self.share


def fit_second_stage(
    steps: Steps, batches: Batches, audit: Data, audit_weight: Data
) -> tuple[SecondStage, Audit, AuditTotal, bool]:
    """The last item says whether the fit converged."""
    labeled, weight = batches.reduce(_labels_and_weights, concatenate)
    if not weight @ labeled:  # a frozen first stage has not checked these labels
        raise ValueError(
            "y marks no row as labeled, or none with a sample_weight above 0. Pass "
            "rows that include some known positives."
        )
    audit = batches.gather("audit", audit)
    audit_weight = batches.gather("audit_weight", audit_weight)
    rows, positive, expansion = check_audit(audit, audit_weight, labeled, weight)
    correction = fit_correction(*take_features(steps, batches, rows), positive)
    stage = SecondStage(correction.score_coef, correction.coef, correction.intercept)
    (z,) = batches.reduce(partial(_log_odds, steps, stage), concatenate)

    others = np.where(labeled, 0, weight)
    others[rows] = 0
    rest = Rest(*np.array([[others.sum()], [others @ expit(z)], [others @ others]]))
    residual = positive - expit(correction.held_out)
    sample = Sample(positive, residual, expansion, weight[rows], np.zeros_like(rows))
    (share,), (variance,) = estimate_total(sample, rest)
    totals = weight @ labeled, weight @ ~labeled, weight[rows] @ positive, others.sum()
    estimate = AuditTotal(*map(float, (*totals, share, min(variance, _NO_INFORMATION))))

    # Move the intercept until the probabilities add up to the count. The residuals
    # move the other way, so that the count stays as it is.
    least = _LEAST_POSITIVES / len(rows)
    mean = estimate.hidden / estimate.unlabeled
    shift = shift_to_mean(
        z[~labeled], weight[~labeled], np.clip(mean, least, 1 - least)
    )
    probability = expit(z + shift)
    if estimate.rest:
        residual = residual - (others @ probability - rest.expected[0]) / estimate.rest
    marks = fingerprint(np.arange(len(z)), labeled, probability)
    return (
        stage._replace(intercept=stage.intercept + shift),
        Audit(rows, positive, residual, expansion, marks),
        estimate,
        correction.converged,
    )


# The rest runs on one batch at a time.


def _labels_and_weights(batch: Batch) -> tuple[Flags, Floats]:
    return batch.labeled, batch.weight


def _log_odds(steps: Steps, stage: SecondStage, batch: Batch) -> tuple[Floats]:
    return (stage.log_odds(steps.final, steps.transform(batch.X)),)
