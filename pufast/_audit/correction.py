"""The second stage: a Bayesian logistic regression of the audited rows' classes.

    logit P(y=1 | x, s=0) = intercept + score_coef . scores + coef . x

The first score is the first stage's log-odds, which the prior trusts in part. With
labelling columns, a second is log(1 - e), e being the row's propensity. Each
feature may mend those by a little: `coef . x` has a spread of about tau, which the
evidence weighs.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from pufast._data.data import Batch, Data, add
from pufast._data.features import check_finite
from pufast._design.design import Design
from pufast._design.moments import PartialMoments, measure_rows, memory_design, merge
from pufast._loss import row_loss
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._result.result import Result, SecondStage
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Status
from pufast._theta import LINEAR, make_theta
from pufast._types import Flags, Floats, Indices, Matrix

# Of each score's coefficient. A right model has 1 for both. The first has 0 if it
# learnt only who gets a label, and the second if its columns go with the class too.
SCORE_MEANS, _SCORE_SDS = np.array([0.6, 0.0]), np.array([0.4, 0.6])
_INTERCEPT_SD = 3.0  # nearly flat, but an audit with no positive has a finite fit
_TAUS = 0.15, 0.3, 0.6, 1.2, 2.4  # from hardly any correction to a whole new model
_TYPICAL_TAU, _LOG_TAU_SD = 0.7, 0.7  # a log-normal prior, with the ends 2 sd away
# Features that decide who gets a label have large effects in the first stage, and are
# the likeliest to be wrong. This share of the prior variance follows those effects.
_EFFECT_SHARE = 0.5
_MOST_DIRECTIONS = 200  # of wide features; an audit is too small to inform more
_TOL, _MAX_ITER = 1e-6, 200


class Correction(NamedTuple):
    stage: SecondStage
    held_out: Floats  # each audited row's log-odds, as if it had been left out
    converged: bool


class _Fit(NamedTuple):
    theta: Floats
    log_posterior: float  # of tau
    held_out: Floats
    converged: bool


def take_features(
    result: Result, data: Data, rows: Indices
) -> tuple[Floats, Matrix, Floats]:
    """The sorted rows' scores and features, and `prior_scales` from all the rows.

    There are no features if a wrapped classifier takes text, missing values or the like.
    """
    scores, parts, moments = data.reduce(partial(_take, result, rows), add)
    if any(part is None for part in parts):
        return np.concatenate(scores), np.empty((len(rows), 0)), np.empty(0)
    X = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
    slopes = result.predictor.feature_slopes(result.label_slopes())
    scales = prior_scales(merge(moments).finish().variance, slopes)
    return np.concatenate(scores), X.astype(np.float64), scales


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
    scores: Floats, X: Matrix, scales: Floats, positive: Flags
) -> Correction:
    """Average the posterior modes over tau. X may have no columns.

    The rows are not weighted: the draw depended only on what the model conditions on.
    """
    directions, basis = scaled_directions(X, scales)
    columns = np.column_stack([scores, directions])
    design = memory_design(columns, positive)
    standard = np.column_stack(
        [(columns - design.center) * design.inverse_scale, np.ones(len(columns))]
    )
    fits, start, k = [], make_theta(design.n_features), scores.shape[1]
    for tau in _TAUS:
        fits.append(_fit(design, standard, positive, k, tau, start))
        start = fits[-1].theta
    shares = softmax([fit.log_posterior for fit in fits])
    slopes, intercept = design.to_model(shares @ [fit.theta for fit in fits])
    coef = scales.copy()
    coef[scales > 0] *= basis @ slopes[k:]
    return Correction(
        SecondStage(slopes[:k], coef, float(intercept)),
        shares @ [fit.held_out for fit in fits],
        all(fit.converged for fit in fits),
    )


def scaled_directions(X: Matrix, scales: Floats) -> tuple[Floats, Floats]:
    """Dense columns whose coefficients all have one prior, and their basis among the
    features that vary, which are those with a scale above 0."""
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
    design: Design, standard: Floats, positive: Flags, k: int, tau: float, start: Floats
) -> _Fit:
    """The mode, Laplace's evidence, and one Newton step away from each row.

    The first k columns are scores.
    """
    n, p = len(positive), design.n_features
    deviation = np.append(_SCORE_SDS[:k], np.full(p - k, tau))
    # A column that is constant here keeps a coefficient of 0, under any strength.
    units = np.where(design.inverse_scale > 0, design.inverse_scale, 1)
    penalty = ridge(design, (units / deviation) ** 2 / n, 1 / _INTERCEPT_SD**2 / n)
    prior_mean = make_theta(p)
    prior_mean[:k] = design.inverse_scale[:k] * (SCORE_MEANS / _SCORE_SDS**2)[:k] / n
    objective = Objective(design, penalty, prior_mean)
    found = find_minimum(objective, 1, tol=_TOL, max_iter=_MAX_ITER, start=start)

    value, _, hessian = objective.hessian(found.theta)
    root = np.linalg.cholesky(n * hessian[LINEAR, LINEAR])
    log_evidence = -n * value - np.log(root.diagonal()).sum() - np.log(deviation).sum()
    log_prior = -((math.log(tau / _TYPICAL_TAU) / _LOG_TAU_SD) ** 2) / 2

    z = standard @ found.theta[LINEAR]
    loss = row_loss(z, positive)
    variance = (solve_triangular(root, standard.T, lower=True) ** 2).sum(axis=0)
    held_out = z + variance * loss.dz / np.maximum(1 - variance * loss.dz2, 1e-12)
    converged = found.status == Status.CONVERGED
    return _Fit(found.theta, log_evidence + log_prior, held_out, converged)
