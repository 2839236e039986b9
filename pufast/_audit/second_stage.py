"""Audit a result: fit a Bayesian logistic regression to the checked rows' classes.

    logit P(y=1 | x, s=0) = intercept + score_coef . scores + coef . x

The first score is the first stage's log-odds, whose prior coefficient is below 1. With
labelling columns, a second is log(1 - e), e being the row's propensity. Each
feature may mend those by a little: `coef . x` has a spread of about tau, which the
evidence weighs. If checks can be wrong, the classes are missing data, and EM fits it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from pufast._audit.answers import check_audit
from pufast._audit.counts import AuditSample, audit_total, order_marks, share_error
from pufast._audit.new_rows import find_landmarks
from pufast._counts import count_on_new_rows
from pufast._data.data import Batch, Data, add, concatenate
from pufast._data.features import check_finite
from pufast._design.design import Design
from pufast._design.moments import PartialMoments, measure_rows, memory_design, merge
from pufast._inference.checks import EXACT, Check
from pufast._inference.clusters import Clusters
from pufast._inference.totals import shift_to_mean
from pufast._loss import loss_values
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._result.result import Audit, CheckedRows, Result, SecondStage
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Limits, Status
from pufast._theta import LINEAR, make_theta
from pufast._types import Flags, Floats, Indices, Input, Matrix
from pufast._warnings import warn

_LEAST_POSITIVES = 0.25  # the probabilities imply at least this many in the audit
_SAME = 1e-6  # the relative difference in a fingerprint that is only rounding
# The priors of the two scores' coefficients, which are both 1 if the first stage is
# right. The first is 0 if that stage learnt only who gets a label, and the second is 0
# if the labelling columns go with the class too.
SCORE_MEANS, _SCORE_SDS = np.array([0.6, 0.0]), np.array([0.4, 0.6])
_INTERCEPT_SD = 3.0  # nearly flat, but an audit with no positive has a finite fit
_TAUS = 0.15, 0.3, 0.6, 1.2, 2.4  # from hardly any correction to a whole new model
_TYPICAL_TAU, _LOG_TAU_SD = 0.7, 0.7  # a log-normal prior, with the ends 2 sd away
# Features that decide who gets a label have large effects in the first stage, and are
# the likeliest to be wrong. This share of the prior variance follows those effects.
_EFFECT_SHARE = 0.5
_MOST_DIRECTIONS = 200  # of wide features; an audit is too small to inform more
_LIMITS = Limits(1e-6, 200)
_EM_TOL = 1e-3  # EM stops when no row's chance of being positive moves this much


class Correction(NamedTuple):
    stage: SecondStage
    held_out: Floats  # each audited row's log-odds, as if it had been left out
    converged: bool
    # Gives `Audit.covariance` less the error of the rows' mean; few callers need it.
    covariance: Callable[[], Floats]

    def shifted(self, shift: float) -> "Correction":
        """The same correction, with `shift` added to every log-odds."""
        stage = self.stage._replace(intercept=self.stage.intercept + shift)
        return self._replace(stage=stage, held_out=self.held_out + shift)


def audit_result(
    first: Result,
    data: Data,
    audit: Input,
    audit_weight: Input,
    is_frozen: bool,
    check: Check,
    clusters: Clusters | None,
) -> Result:
    """The same model with an `Audit`.

    A first stage that `is_frozen` was fitted earlier, and perhaps to other rows.
    """
    labeled, weight = data.reduce(attrgetter("labeled", "weight"), concatenate)
    if not weight @ labeled:  # a frozen first stage has not checked these labels
        raise ValueError(
            "y marks no row as labeled, or none with a sample_weight above 0. Pass "
            "rows that include some known positives."
        )
    audit = data.gather("audit", audit)
    audit_weight = data.gather("audit_weight", audit_weight)
    rows, positive, expansion = check_audit(audit, audit_weight, labeled, weight, check)
    correction = fit_correction(*take_features(first, data, rows), positive, check)
    task = partial(_log_odds, first, correction.stage)
    z, label_log_odds = data.reduce(task, concatenate)
    residual = positive - check.answers(expit(correction.held_out))
    sample = AuditSample(rows, positive, residual, expansion, weight[rows], 0 * rows)
    result = with_audit(first, correction, z, labeled, weight, sample, check, clusters)

    # The first stage's summary is compared with the audit only if it is of these rows.
    risk = np.average(loss_values(label_log_odds, labeled), weights=weight)
    seen = np.average(labeled, weights=weight), risk
    if is_frozen and (np.abs(np.divide(seen, first.fingerprint[1:]) - 1) > _SAME).any():
        assert result.audit is not None
        audit = result.audit._replace(new_rows_count=count_on_new_rows(first, data))
        return replace(result, audit=audit)
    return result


def with_audit(
    first: Result,
    correction: Correction,
    z: Floats,
    labeled: Flags,
    weight: Floats,
    sample: AuditSample,
    check: Check,
    clusters: Clusters | None,
) -> Result:
    """Give `first` the `Audit` of a sample. z is every row's corrected log-odds."""
    if not correction.converged:
        warn(
            "The fit to the audited rows did not converge. The count still holds, but "
            "check X for extreme values.",
            ConvergenceWarning,
        )
    rows, others = sample.rows, sample.others(labeled, weight)
    total = audit_total(sample, others, expit(z), weight[labeled].sum(), check)

    # Move the intercept until the probabilities add up to the count. The residuals
    # move the other way, so that the count stays as it is.
    least = _LEAST_POSITIVES / len(rows)
    mean = np.clip(total.hidden / total.unlabeled, least, 1 - least)
    shift = shift_to_mean(z[~labeled], weight[~labeled], mean)
    probability = expit(z + shift)
    moved = check.youden * others @ (probability - expit(z)) / (total.rest or 1)
    residual = sample.residual - moved * (sample.expansion >= 1)
    checked = CheckedRows(
        rows,
        sample.positive,
        residual,
        sample.expansion,
        fingerprint=order_marks(np.arange(len(z)), labeled, probability),
        eligible=int(np.count_nonzero(weight[~labeled])),
        landmarks=find_landmarks(probability),
    )
    # The intercept's error for new rows is that of the count, and of these rows' luck.
    unlabeled, answers = weight * ~labeled, check.answers(probability)
    variance = (total.rest * share_error(total.share, total.variance)) ** 2
    variance += unlabeled**2 @ (answers * (1 - answers))
    if clusters:  # new rows are taken to lie in as many others, which doubles this
        parts = np.bincount(rows, sample.weight * sample.expansion * residual, len(z))
        variance += 2 * clusters.among(weight > 0).excess(parts)
    slope = check.youden * unlabeled @ (probability * (1 - probability))
    covariance = correction.covariance()
    covariance[-1, -1] += variance / np.maximum(slope, 1e-100) ** 2
    stage = correction.shifted(shift).stage
    found = Audit(stage, checked, total, {}, covariance, clusters)
    converged = {"converged_": first.details["converged_"] and correction.converged}
    return replace(first, audit=found, details={**first.details, **converged})


def _log_odds(first: Result, stage: SecondStage, batch: Batch) -> tuple[Floats, Floats]:
    scores = first.scores(batch.X)
    return first.stage_log_odds(stage, scores), first.label_log_odds(scores)


class _Fit(NamedTuple):
    theta: Floats
    log_posterior: float  # of tau
    held_out: Floats
    converged: bool
    information: Floats


def take_features(
    result: Result, data: Data, rows: Indices
) -> tuple[Floats, Matrix, Floats]:
    """The sorted rows' scores and features, and `prior_scales` from all the rows.

    There are no features if a wrapped classifier takes text or missing values.
    """
    scores, parts, moments = data.reduce(partial(_take, result, rows), add)
    if any(part is None for part in parts):
        return np.concatenate(scores), np.empty((len(rows), 0)), np.empty(0)
    X = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
    slopes = result.predictor.feature_slopes(result.label_slopes())
    scales = prior_scales(merge(moments).finish().variance, slopes)
    return np.concatenate(scores), X.astype(np.float64, copy=False), scales


def _take(
    result: Result, rows: Indices, batch: Batch
) -> tuple[list[Floats], list[Matrix | None], list[PartialMoments]]:
    scores, here = result.scores(batch.X), batch.find(rows)
    chosen = np.column_stack(scores.for_audit())[here]
    try:
        check_finite(X := result.features(scores))
    except (TypeError, ValueError):
        return [chosen], [None], []
    return [chosen], [X[here]], [measure_rows(X, batch.labeled, batch.weight)[1]]


def prior_scales(variance: Floats, first_coef: Floats | None) -> Floats:
    """The prior standard deviation of each feature's coefficient, if tau is 1."""
    varies = variance > 0
    shares = varies / (varies.sum() or 1)
    effects = np.zeros(0) if first_coef is None else first_coef**2 * variance
    if 0 < effects.sum() < math.inf:
        shares = (1 - _EFFECT_SHARE) * shares + _EFFECT_SHARE * effects / effects.sum()
    return np.sqrt(shares / np.where(varies, variance, 1))


def fit_correction(
    scores: Floats, X: Matrix, scales: Floats, positive: Flags, check: Check = EXACT
) -> Correction:
    """Average the posterior modes over tau. X may have no columns.

    The rows are not weighted: they were chosen only by what the model conditions on.
    """
    directions, basis = scaled_directions(X, scales)
    columns = np.column_stack([scores, directions])
    design = memory_design(columns, positive)
    standard = (columns - design.center) * design.inverse_scale
    standard = np.column_stack([standard, np.ones(len(columns))])
    fits, start, k = [], make_theta(design.n_features), scores.shape[1]
    for tau in _TAUS:
        fits.append(_fit(design, standard, positive, check, k, tau, start))
        start = fits[-1].theta
    shares = softmax([fit.log_posterior for fit in fits])
    slopes, intercept = design.to_model(shares @ [fit.theta for fit in fits])
    # The rows say nothing of a score that they all share, so it keeps its prior's mean.
    unknown = SCORE_MEANS[:k] * (design.inverse_scale[:k] == 0)
    slopes[:k] += unknown
    intercept -= scores[0] @ unknown
    coef = scales.copy()
    coef[scales > 0] *= basis @ slopes[k:]

    def covariance() -> Floats:
        """The stage's covariance. It leaves out many features, to keep models small."""
        size, is_few = design.n_features + 1, len(scales) <= _MOST_DIRECTIONS
        kept = np.arange(size) if is_few else np.append(np.arange(k), size - 1)
        own, block = np.zeros((size, size)), np.ix_(kept, kept)
        for share, fit in zip(shares, fits, strict=True):
            own[block] += share * np.linalg.inv(fit.information[block])
            own[-1, -1] -= share / fit.information[-1, -1]
        units = np.concatenate([np.ones(k), scales if is_few else [], [1]])
        to_stage = np.diag(units)[:, units > 0]
        return to_stage @ design.to_model_covariance(own)[block] @ to_stage.T

    return Correction(
        SecondStage(slopes[:k], coef, float(intercept)),
        shares @ [fit.held_out for fit in fits],
        all(fit.converged for fit in fits),
        covariance,
    )


def scaled_directions(X: Matrix, scales: Floats) -> tuple[Floats, Floats]:
    """X times `scales` as dense columns, whose coefficients share one prior, and their
    basis among the features that vary (scale > 0). Wide X keeps its top directions."""
    is_sparse = sparse.issparse(X)
    X, scales = X[:, np.flatnonzero(scales)], scales[scales > 0]
    scaled = sparse.csr_array(X.multiply(scales)) if is_sparse else X * scales
    if len(scales) <= _MOST_DIRECTIONS:
        return scaled.toarray() if is_sparse else scaled, np.eye(len(scales))
    centred = scaled if is_sparse else scaled - scaled.mean(axis=0)
    count = min(_MOST_DIRECTIONS, X.shape[0])
    basis = randomized_svd(centred, count, n_iter=2, random_state=0)[2].T
    return scaled @ basis, basis


def _fit(
    design: Design,
    standard: Floats,
    positive: Flags,
    check: Check,
    k: int,
    tau: float,
    theta: Floats,
) -> _Fit:
    """Fit at one tau: the mode, Laplace's evidence, and each row's held-out log-odds,
    from one Newton step without that row.

    The first k columns are scores, and `theta` is a start.
    """
    n, p = len(positive), design.n_features
    deviation = np.append(_SCORE_SDS[:k], np.full(p - k, tau))
    # A column that is constant here keeps a coefficient of 0, under any strength.
    units = np.where(design.inverse_scale > 0, design.inverse_scale, 1)
    penalty = ridge(design, (units / deviation) ** 2 / n, 1 / _INTERCEPT_SD**2 / n)
    prior_mean = make_theta(p)
    prior_mean[:k] = design.inverse_scale[:k] * (SCORE_MEANS / _SCORE_SDS**2)[:k] / n
    classes = check.posterior(expit(standard @ theta[LINEAR]), positive)
    for _ in range(_LIMITS.max_iter):
        linear = prior_mean + np.append((classes - positive) @ standard / n, 0)
        found = find_minimum(Objective(design, penalty, linear), 1, _LIMITS, theta)
        theta, z = found.theta, standard @ found.theta[LINEAR]
        earlier, classes = classes, check.posterior(q := expit(z), positive)
        if np.abs(classes - earlier).max() < _EM_TOL:
            break

    not_q = expit(-z)
    yes = check.answers(q).clip(1e-300)
    no = Check(check.specificity, check.sensitivity).answers(not_q).clip(1e-300)
    curvature = (check.youden * q * not_q) ** 2 / (yes * no)
    information = (standard.T * curvature) @ standard
    information += n * np.diag(penalty.ridge[LINEAR])
    root = np.linalg.cholesky(information)
    log_evidence = np.log(np.where(positive, yes, no)).sum()
    log_evidence -= n * (penalty.value(theta) - prior_mean @ theta)
    log_evidence -= np.log(root.diagonal()).sum() + np.log(deviation).sum()
    log_prior = -((math.log(tau / _TYPICAL_TAU) / _LOG_TAU_SD) ** 2) / 2

    variance = (solve_triangular(root, standard.T, lower=True) ** 2).sum(axis=0)
    step = variance * (q - classes) / np.maximum(1 - variance * curvature, 1e-12)
    converged = found.status == Status.CONVERGED
    return _Fit(theta, log_evidence + log_prior, z + step, converged, information)
