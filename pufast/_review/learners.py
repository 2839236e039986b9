"""What a review learns from its answers, and the usual way: an audit's second stage."""

import warnings
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import logit

from pufast._audit.draw import score_rows
from pufast._audit.second_stage import (
    Correction,
    fit_correction,
    prior_scales,
    take_features,
)
from pufast._data.data import Data
from pufast._data.features import linear_predictor
from pufast._design.moments import measure_rows, merge
from pufast._design.view import Basis
from pufast._estimators.audited import AuditedClassifier
from pufast._estimators.base import open_pipeline, result_of
from pufast._inference.checks import Check
from pufast._result.predictors import GAM
from pufast._result.result import Result, SecondStage
from pufast._smooth.effects import expand, predict_in_basis
from pufast._threads import one_blas_thread
from pufast._types import Flags, Floats, Indices, Input, Matrix
from pufast._warnings import UncertainFrequencyWarning


class Lesson(NamedTuple):
    """A model of P(y=1 | x, s=0), fitted to the checked rows."""

    first: Any  # its first stage, a fitted estimator
    correction: Correction | None  # None before any answer
    log_odds: Floats  # of every row


class Learner(Protocol):
    """A model of the answers. Its methods take all checked rows, and keep no state."""

    name: str  # for the summary
    estimator: Any  # the parameter of the review's model

    def rank(self, rows: Indices, positive: Flags) -> Floats:
        """A quick score to rank each row by. It means nothing for a checked row."""

    def learn(self, rows: Indices, positive: Flags) -> Lesson: ...

    def features(self, rows: Indices) -> tuple[Matrix, Floats]:
        """What a draw is balanced on, as in `take_features`."""


class StraightTerms:
    """A smooth model's terms without their bends, for the ranking.

    A second stage only rescales each column's effect. That finds little where the
    labels showed none, so the answers may also tilt a column, or raise one level.
    """

    def __init__(self, result: Result, data: Data) -> None:
        terms = (term._replace(fill=term.fill[:1]) for term in result.predictor.terms)
        self._basis = Basis((*terms,))
        self._rows = result.read(result.transform(data.X))
        self._threads = result.threads(self._rows)
        parts = [
            measure_rows(X, data.labeled[at], data.counts[at])[1]
            for at, X in expand(self._rows, self._basis, self._threads)
        ]
        self.scales = prior_scales(merge(parts).finish().variance, None)

    def take(self, rows: Indices) -> Floats:
        return np.vstack([X for _, X in expand(self._rows[rows], self._basis, 1)])

    def combine(self, slopes: Floats) -> Floats:
        return predict_in_basis(self._rows, self._basis, slopes, 0.0, self._threads)


class StageLearner:
    """Learns an audit's second stage. The estimator is fitted once, to the labels, and
    its scores and features are kept, so a round costs one small fit and one product."""

    def __init__(self, estimator: Any, data: Data, y: Input, check: Check) -> None:
        with warnings.catch_warnings():  # no figure of a review rests on c
            warnings.simplefilter("ignore", UncertainFrequencyWarning)
            audited = AuditedClassifier(estimator).fit(data.X, y, **data.keywords)
        self.estimator, self._first, self._check = estimator, audited.estimator_, check
        first_name = type(open_pipeline(estimator)[1]).__name__
        self.name = f"{first_name}, corrected by the answers"
        result, every = result_of(self._first), np.arange(data.n_rows)
        self._scores, self._features, self._scales = take_features(result, data, every)
        self._start = logit(score_rows(result, data)[3])
        self._threads = result.threads(self._scores)
        is_smooth = isinstance(result.predictor, GAM)
        self._lines = StraightTerms(result, data) if is_smooth else None

    def rank(self, rows: Indices, positive: Flags) -> Floats:
        if not len(rows):  # `_start` less a constant, which is infinite if c is 1
            return self._scores.sum(axis=1)
        if (lines := self._lines) is None:
            return self.learn(rows, positive).log_odds
        X = np.hstack([self._features[rows], lines.take(rows)])
        scales = np.append(self._scales, lines.scales) / np.sqrt(2)
        with one_blas_thread():
            answers = positive, self._check
            stage = fit_correction(self._scores[rows], X, scales, *answers).stage
        coef, slopes = np.split(stage.coef, [len(self._scales)])
        return self._log_odds(stage._replace(coef=coef)) + lines.combine(slopes)

    def learn(self, rows: Indices, positive: Flags) -> Lesson:
        if not len(rows):
            return Lesson(self._first, None, self._start)
        with one_blas_thread():
            answers = positive, self._check
            found = fit_correction(self._scores[rows], *self.features(rows), *answers)
        return Lesson(self._first, found, self._log_odds(found.stage))

    def features(self, rows: Indices) -> tuple[Matrix, Floats]:
        return self._features[rows], self._scales

    def _log_odds(self, stage: SecondStage) -> Floats:
        score_coef, coef, intercept = stage
        z = linear_predictor(self._scores, score_coef, intercept, self._threads)
        if coef.size:
            z += linear_predictor(self._features, coef, 0.0, self._threads)
        return z
