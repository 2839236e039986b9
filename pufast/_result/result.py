"""`Result`: all that a fit has learnt. Every answer about a model is a function of it.

A result holds no rows. Predictions are its methods here; counts, audits, summaries and
figures are functions of it in the layers above.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_expit

from pufast._columns.linear import linear_names, term_names
from pufast._data.arguments import check_level, check_threads
from pufast._data.data import ALL, Kept
from pufast._data.features import Schema, linear_predictor
from pufast._inference.checks import Check
from pufast._inference.clusters import Clusters
from pufast._inference.propensity import Propensity
from pufast._inference.sampling import Sampling, wilson_ends
from pufast._inference.sandwich import Survey
from pufast._inference.uncertainty import Uncertainty
from pufast._kernels.per_row import both_probabilities
from pufast._plan import Plan
from pufast._result.predictors import GAM, Predictor
from pufast._types import Flags, Floats, Indices, Input, Interval, Matrix

_SERIAL_ROWS = 100  # looking up the number of threads would slow so few rows down
MOST_LOG_ODDS = 10.0  # caps a propensity e, since log(1 - e) is infinite at e = 1
UNKNOWN = Sampling(math.nan, math.nan, math.nan)  # for a model that has no c


class Fingerprint(NamedTuple):
    """Totals by which the fitted rows can be known again, in any order or storage."""

    weight: float
    share: float  # the labeled share of that weight
    risk: float  # the mean loss of the model's predictions for their labels


class SecondStage(NamedTuple):
    """An audit's model: logit P(y=1 | x, s=0) is linear in `Scores` and features."""

    score_coef: Floats
    coef: Floats  # empty if the first stage's features are not all numbers
    intercept: float

    def of_scores(self, scores: "Scores") -> Floats:
        """The log-odds without the features' part."""
        terms = map(np.multiply, self.score_coef, scores.for_audit())
        return sum(terms, np.array(self.intercept))


class CheckedRows(NamedTuple):
    """The rows of an audit, as a sample from which counts are estimated."""

    rows: Indices  # rising
    positive: Flags
    residual: Floats  # the answer, less its probability given without this row
    expansion: Floats  # how many rows it stands for: in one draw, 1 / its chance
    fingerprint: Floats  # the `order_marks` of all the fitted rows
    eligible: int  # how many of those could have been drawn
    landmarks: Floats  # see `find_landmarks`


class AuditTotal(NamedTuple):
    """The audit's count, in the form that gives its interval at any level.

    `found` and `share` are of the answers that say 1, which the `check` corrects.
    """

    labeled: float
    unlabeled: float
    found: float  # positives outside the rest
    rest: float  # unlabeled rows that were not drawn
    share: float  # of positives in the rest
    variance: float
    least: float = 0.0  # the share's bounds, if some of the rest were checked too
    most: float = 1.0
    sensitivity: float = 1.0
    specificity: float = 1.0
    noise: float = 0.0  # see `Check.noise`

    @property
    def check(self) -> Check:
        return Check(self.sensitivity, self.specificity)

    @property
    def answers(self) -> float:
        return self.found + self.rest * self.share

    @property
    def hidden(self) -> float:
        positives = self.check.positives(self.answers, self.unlabeled)
        return min(max(positives, 0.0), self.unlabeled)

    def interval(self, level: float) -> Interval:
        ends = wilson_ends(self.share, self.variance, level).clip(self.least, self.most)
        answers = self.answers, self.found + self.rest * ends, self.unlabeled
        low, high = self.check.correct(*answers, self.noise, level)[1].tolist()
        return low, high

    def estimates(self, sampling: Sampling, hidden: float) -> tuple[float, float]:
        """The label frequency and the class prior, if so many positives are hidden."""
        prior = sampling.prevalence(self.labeled, hidden, self.unlabeled)
        return self.labeled / (self.labeled + hidden), min(prior, 1.0)


class Audit(NamedTuple):
    """What checking a random sample of unlabeled rows has added to a fit."""

    stage: SecondStage
    checked: CheckedRows
    total: AuditTotal
    # If the first stage was fitted to other rows, its own count of the audited table:
    # "hidden", with a 95% interval from "low" to "high".
    new_rows_count: Mapping[str, float]
    # The covariance of the stage's `score_coef`, its `coef` if the features are few,
    # and its intercept. An audit that 0.2.0 stored has none.
    covariance: Floats
    clusters: Clusters | None  # of the fitted rows, if there were groups or strata

    @property
    def lacks_draw(self) -> bool:
        """Whether rows are unchecked, and no drawn row stands for them."""
        return bool(self.total.rest and not (self.checked.expansion > 1).any())


class Scores(NamedTuple):
    """What the predictor and the propensity say of some rows, before any audit."""

    X: Input  # after any Pipeline's transformers
    z: Floats  # the log-odds of P(y=1 | x)
    own: Floats | None  # the log-odds of each row's propensity; None if it is c for all

    def for_audit(self) -> list[Floats]:
        """z, and with a propensity e also log(1 - e): the second stage's scores."""
        if self.own is None:
            return [self.z]
        return [self.z, log_expit(-np.minimum(self.own, MOST_LOG_ODDS))]


@dataclass(frozen=True)
class Result:
    """A fitted model of P(y=1|x) and of the labels, with its own uncertainty."""

    schema: Schema
    classes: np.ndarray  # the unlabeled and the labeled value of y
    predictor: Any  # a `Predictor`
    sampling: Sampling  # c and the priors
    uncertainty: Uncertainty  # of c, and of the coefficients of the `kept` columns
    fingerprint: Fingerprint
    details: Mapping[str, Any]  # further fitted attributes, such as `n_iter_`
    n_threads: int | None
    kept: Kept = ALL
    propensity: Propensity | None = None
    survey: Survey | None = None
    audit: Audit | None = None
    transformers: tuple[Any, ...] = ()  # of any Pipelines that end in the model
    # The methods of a user's subclass that replace ours, by name.
    overrides: Mapping[str, Callable[[Input], Floats]] = field(default_factory=dict)

    @classmethod
    def of_fit(
        cls,
        plan: Plan,
        predictor: Predictor,
        sampling: Sampling,
        risk: float = math.nan,
        **details: Any,
    ) -> Self:
        """The outcome of a plan, as yet without intervals."""
        schema = (plan.encoding.data if plan.encoding else plan.data).schema
        model = schema, plan.data.classes, predictor, sampling
        uncertainty = plan.limit(Uncertainty.undefined("none were computed"))
        fingerprint = Fingerprint(*plan.totals, risk)
        return cls(*model, uncertainty, fingerprint, details, plan.request.n_threads)

    def attributes(self) -> dict[str, Any]:
        """The estimator's public fitted attributes."""
        model = self.schema.attributes() | self.predictor.attributes()
        return {**model, **self.estimates(), **self.details, "classes_": self.classes}

    def estimates(self) -> dict[str, Any]:
        """c and the two priors, as attributes; the audit's, if there was one."""
        sampling = self.sampling
        values = sampling.c, sampling.prior, sampling.unlabeled_prior
        if self.audit:
            total = self.audit.total
            c, prior = total.estimates(sampling, total.hidden)
            values = c, prior, total.hidden / total.unlabeled
        names = "label_frequency_", "class_prior_", "unlabeled_prior_"
        return {} if sampling is UNKNOWN else dict(zip(names, values, strict=True))

    def feature_names(self) -> list[str]:
        """The model's column names; x0, x1, ... if a transformer cannot name them."""
        names = self.schema.names if self.schema.has_names else None
        if names is None:
            try:
                for transformer in self.transformers:
                    names = transformer.get_feature_names_out(names)
            except (AttributeError, ValueError):
                names = None
        usable = names is not None and len(names) == self.schema.width
        return Schema("", self.schema.width, names if usable else None).feature_names()

    def coefficient_names(self) -> list[str]:
        """The names of a linear model's features, or of a basis's additive columns."""
        names, terms = self.feature_names(), self.predictor.terms
        if not terms:
            return names
        name_all = term_names if isinstance(self.predictor, GAM) else linear_names
        return name_all(
            terms, self.schema._replace(names=np.array(names), is_numbered=False)
        )

    # Intervals.

    def defined_uncertainty(self) -> Uncertainty:
        if self.uncertainty.kind == "undefined":
            raise ValueError(
                f"Intervals are not defined here: {self.uncertainty.reason}."
            )
        return self.uncertainty

    def intervals(self, level: float) -> tuple[Interval, Interval]:
        """Intervals for c and for the class prior; the audit's, if there was one."""
        level = check_level(level)
        if self.audit is None:
            return self.sampling.intervals(self.defined_uncertainty(), level)[:2]
        total = self.audit.total
        few, many = (total.estimates(self.sampling, k) for k in total.interval(level))
        return (many[0], few[0]), (few[1], many[1])

    def covariance(self) -> Floats:
        """The covariance of the kept coefficients and intercept, given c; or empty."""
        if isinstance(self.predictor, GAM):
            return self.predictor.covariance.matrix()
        return self.uncertainty.covariance

    # Predictions, for rows in memory.

    def log_odds(self, X: Input) -> Floats:
        """The log-odds of P(y=1 | x)."""
        if self.audit is None:
            return self._predict(self.transform(X))
        return self.class_log_odds(self.scores(X))

    def class_log_odds(self, scores: Scores) -> Floats:
        """`log_odds`, of rows that have been scored already."""
        if self.audit is None:
            return scores.z
        label, unlabeled = self.label_log_odds(scores), self.unlabeled_log_odds(scores)
        return self.sampling.class_log_odds(label, unlabeled)

    def scores(self, X: Input) -> Scores:
        X = self.transform(X)
        return Scores(X, self._predict(X), self.propensity and self.own_log_odds(X))

    def label_log_odds(self, scores: Scores) -> Floats:
        """The log-odds of P(s=1 | x), which an audit does not change."""
        return self.sampling.label_log_odds(scores.z, scores.own)

    def unlabeled_log_odds(self, scores: Scores) -> Floats:
        """The log-odds of P(y=1 | x, s=0)."""
        if self.audit is not None:
            return self.stage_log_odds(self.audit.stage, scores)
        z = self.sampling.unlabeled_log_odds(scores.z, scores.own)
        return z + self.sampling.unlabeled_shift

    def hidden_probability(self, scores: Scores) -> Floats:
        """P(y=1 | x, s=0)."""
        own = self.overrides.get("predict_unlabeled_proba")
        if own and self.audit is None:
            return own(scores.X)[:, 1]
        return both_probabilities(self.unlabeled_log_odds(scores))[:, 1]

    def stage_log_odds(self, stage: SecondStage, scores: Scores) -> Floats:
        """The log-odds of P(y=1 | x, s=0) under an audit's second stage."""
        z = stage.of_scores(scores)
        if not stage.coef.size:
            return z
        return z + linear_predictor(self.features(scores), stage.coef, 0.0)

    def own_log_odds(self, X: Input) -> Floats:
        """The log-odds of each row's propensity. X is already transformed."""
        rows, slopes = self.read(X), self.label_slopes()
        offset = self.propensity.offset if self.propensity else self.sampling.log_odds
        return self.predictor.combine(rows, slopes, offset, self.threads(rows))

    def label_slopes(self) -> Floats:
        """The propensity's slopes on all of the predictor's columns."""
        slopes = np.zeros(self.predictor.width)
        if self.propensity:
            slopes[self.propensity.columns] = self.propensity.slopes
        return slopes

    def features(self, scores: Scores) -> Matrix:
        """`Predictor.features`, of the rows that were scored."""
        rows = self.read(scores.X)
        return self.predictor.features(rows, self.label_slopes(), self.threads(rows))

    def transform(self, X: Input) -> Input:
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def read(self, X: Input) -> Matrix:
        return self.predictor.read(X, self.schema)

    def threads(self, rows: Matrix) -> int:
        n = rows.shape[0] if hasattr(rows, "shape") else 0
        return check_threads(self.n_threads) if n > _SERIAL_ROWS else 1

    def _predict(self, X: Input) -> Floats:
        if own := self.overrides.get("decision_function"):
            return own(X)
        rows = self.predictor.read(X, self.schema)
        return self.predictor.log_odds(rows, self.threads(rows))
