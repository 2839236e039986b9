"""The learner for documents and other wide rows: a linear classifier with a margin.

A few known positives cannot say which of many words matter, so the answers refit
all the coefficients. The known and the found positives are set against negatives of
the same total weight. A part goes to the checked negatives, and the rest to the mean of
the unchecked rows, most of which are negative too. So a fit reads no unchecked row.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis, min_max_axis

from pufast._audit.second_stage import fit_correction
from pufast._columns.encoding import encode_words
from pufast._columns.linear import encode, first_features, linear_terms
from pufast._data.data import TABLE, Data
from pufast._data.features import as_matrix, check_finite
from pufast._design.view import TEXT, Term
from pufast._estimators.base import keep_result
from pufast._estimators.logistic import PULogisticRegression
from pufast._inference.checks import Check
from pufast._inference.sampling import Sampling
from pufast._inference.totals import shift_to_mean
from pufast._inference.uncertainty import Uncertainty
from pufast._result.predictors import Linear
from pufast._result.result import Fingerprint, Result, SecondStage
from pufast._review.learners import Lesson
from pufast._selection.equal_rows import N_FOLDS
from pufast._solvers.margin import Margin
from pufast._types import Flags, Floats, Indices, Matrix

# The checked negatives' part of the negative weight. It is small because they were
# picked for looking like positives, and the last positives must be told from the rest.
_CHECKED_PART = 0.25
_SWEEPS = 2  # over the rows; the scores then correlate 0.999 with the minimum's
_COLUMN_SPREAD = 0.2  # the most for a column of a table, beside words of length 1
_SPREAD = 2.5  # of the first stage's log-odds, which the second stage then rescales
_LEAST_SLOPE = 0.01  # of the second stage, so that it never turns the ranking round
_NO_INTERVALS = "a review fitted this model, and its c is only a guess"


class MarginLearner:
    """Refits a margin classifier, and holds it in a `PULogisticRegression`."""

    name = "a linear classifier with a margin, refitted to the answers"

    def __init__(self, data: Data, check: Check) -> None:
        self.estimator, self._check = PULogisticRegression(), check
        self._terms: tuple[Term, ...] = ()
        if data.form == TABLE:
            encoding, words = encode_words(data)
            # A missing text has no words, and is not marked, or a paper without an
            # abstract would be left to the very end.
            texts = {term.column for term in encoding.scores}
            terms = linear_terms(encoding)
            terms = tuple(t for t in terms if t.kind == TEXT or t.column not in texts)
            data, self._terms = encoding.data, terms
            check_finite(X := encode(data.X, self._terms))
            self._scales = _table_scales(X := sparse.csr_array(X), data.has_weight())
            parts = [X.multiply(self._scales), words]
        else:
            check_finite(data.X)
            self._scales = _sparse_scales(data.X)
            parts = [data.X.multiply(self._scales)]
        self._X = as_matrix(sparse.hstack(parts, "csr", np.float64))
        self._data = replace(data, X=None, raw=None)
        counted = data.has_weight()
        self._margin = Margin(self._X, counted)
        self._known = np.flatnonzero(data.labeled & counted)

    def rank(self, rows: Indices, positive: Flags) -> Floats:
        return self._X @ self._fit(rows, positive)[0]

    def learn(self, rows: Indices, positive: Flags) -> Lesson:
        """The first stage is the mean of the folds' fits. The second sees each checked
        row's score from the fit without it."""
        fold = np.arange(len(rows)) % N_FOLDS
        fits = [self._fit(rows[fold != k], positive[fold != k]) for k in range(N_FOLDS)]
        coef, mean = np.mean(fits, axis=0)
        score = self._X @ coef
        held_out = score.copy()
        for k, (other, _) in enumerate(fits):
            own = rows[fold == k]
            held_out[own] = self._X[own] @ other + mean @ (coef - other)

        # As a first guess, about as many positives are hidden as are labeled.
        data, share = self._data, self._labeled_share()
        sampling = Sampling.fitted((1 + share) / 2, share)
        counted = ~data.labeled & data.has_weight()
        spread, middle = held_out[counted].std(), held_out[counted].mean()
        scale = _SPREAD / spread if spread > 1e-9 else 0.0
        z = sampling.unlabeled_log_odds(scale * (held_out[counted] - middle))
        shift = shift_to_mean(z, data.counts[counted], sampling.unlabeled_prior)
        first = self._first_stage(scale * coef, shift - scale * middle, sampling)
        score = scale * (score - middle) + shift
        held_out = scale * (held_out[rows] - middle) + shift
        if not len(rows):
            return Lesson(first, None, sampling.unlabeled_log_odds(score))

        answers = positive, self._check
        found = fit_correction(held_out[:, None], *self.features(rows), *answers)
        (slope,), no_coef, intercept = found.stage
        if slope < _LEAST_SLOPE:
            intercept += (slope - _LEAST_SLOPE) * held_out.mean()
            slope = _LEAST_SLOPE
        stage = SecondStage(np.array([slope]), no_coef, intercept)
        return Lesson(first, found._replace(stage=stage), slope * score + intercept)

    def features(self, rows: Indices) -> tuple[Matrix, Floats]:
        return np.empty((len(rows), 0)), np.empty(0)

    def _fit(self, rows: Indices, positive: Flags) -> tuple[Floats, Floats]:
        """The coefficients, and the mean of the other unlabeled rows."""
        is_positive = np.append(np.ones(len(self._known), bool), positive)
        rows, negatives = np.append(self._known, rows), int((~positive).sum())
        weight = len(rows) - negatives
        anchor = weight * (1 - _CHECKED_PART if negatives else 1)
        cost = np.where(is_positive, 1.0, (weight - anchor) / max(negatives, 1))
        # The positives weigh the most, so a sweep takes them first, and then all rows.
        parts = [np.flatnonzero(is_positive), np.arange(len(rows))] * _SWEEPS
        visits = np.concatenate([*map(np.random.default_rng(0).permutation, parts)])
        return self._margin.fit(rows, 2.0 * is_positive - 1, cost, anchor, visits)

    def _labeled_share(self) -> float:
        return float(np.average(self._data.labeled, weights=self._data.weight))

    def _first_stage(
        self, coef: Floats, intercept: float, sampling: Sampling
    ) -> PULogisticRegression:
        data, terms = self._data, self._terms
        coef, of_words = np.split(coef, [len(self._scales)])
        coef, schema = coef * self._scales, data.schema
        if schema.words:
            schema = schema._replace(words=replace(schema.words, coef=of_words))
            pairs = zip(first_features(terms)[0], terms, strict=True)
            coef[[first for first, term in pairs if term.kind == TEXT]] = 1
        result = Result(
            schema,
            data.classes,
            Linear(coef[np.newaxis], np.array([intercept]), True, np.empty(0), terms),
            sampling,
            Uncertainty.undefined(_NO_INTERVALS),
            Fingerprint(float(data.counts.sum()), self._labeled_share(), math.nan),
            {"risk_": math.nan, "n_iter_": 0, "converged_": True},
            None,
        )
        return keep_result(PULogisticRegression(), result)


def _table_scales(X: Matrix, counted: Flags) -> Floats:
    """Scales that give the columns one spread, and together at most that of the words.

    An indicator counts as being 1 half of the time, so that a rare one is not huge.
    """
    X = X[counted]
    low, high = min_max_axis(X, axis=0)
    variance = mean_variance_axis(X, axis=0)[1]
    variance[(low == 0) & (high == 1)] = 0.25
    varies = (low < high) & (variance > 0)
    spread = min(_COLUMN_SPREAD, max(varies.sum(), 1) ** -0.5)
    return spread * varies / np.sqrt(np.where(varies, variance, 1))


def _sparse_scales(X: Matrix) -> Floats:
    """Scales that cap each column at 1, then make rows about 1 long, as in TF-IDF."""
    scales = 1 / np.maximum(abs(X).max(axis=0).toarray().ravel().astype(np.float64), 1)
    squares = np.square(X.data * scales[X.indices]).sum()
    return scales * math.sqrt(X.shape[0] / squares) if squares else scales
