"""A PU model, corrected by a few rows whose true class was checked."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from scipy.special import log_expit
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from pufast._counts.modelled import count_on_new_rows, own_count
from pufast._counts.rows import as_batches
from pufast._counts.second_stage import AuditTotal, SecondStage, fit_second_stage
from pufast._estimators.base import (
    BinaryClassifier,
    batch_by_batch,
)
from pufast._estimators.linear.logistic import PULogisticRegression
from pufast._estimators.metadata import RouterMixin
from pufast._inference.sampling.case_control import CaseControl
from pufast._reports.audit_summary import Estimates, summarize_audit
from pufast._reports.summary import Summary
from pufast._reports.wilson import wilson_ends
from pufast._selection.classifiers import input_tags
from pufast._selection.routing import route
from pufast._types import Data, Floats, Interval
from pufast._validation.models import Steps, split_steps
from pufast._validation.parameters import check_number
from pufast._warnings import warn

_NO_AUDIT = (
    "There was no audit, so these are the estimator's own answers. Choose rows to "
    "check with draw_audit, and pass their classes to fit as audit."
)


class AuditedClassifier(RouterMixin, MetaEstimatorMixin, BinaryClassifier):
    """Correct a PU model with a random sample of unlabeled rows that were checked.

    The estimator is fitted to the labels. A second, small model is then fitted to the
    audited rows: it rescales the estimator's score, and lets the features mend it.
    The number of hidden positives is that model's total plus its weighted errors on
    the audit, so the count and its interval hold whatever either model gets wrong.

    Parameters
    ----------
    estimator : pufast classifier, Pipeline or None, default=None
        Any pufast model with a label frequency, or a Pipeline that ends in one. None
        is `PULogisticRegression()`. A clone is fitted; wrap a fitted model in
        `sklearn.frozen.FrozenEstimator` to keep it as it is.

    Attributes
    ----------
    estimator_ : classifier
        The first stage, fitted to the labels.
    label_frequency_ : float
        The share of the fitted rows' positives that are labeled. It is an average:
        nothing assumes that it is the same for every positive.
    class_prior_ : float
        The share of the fitted rows that are positive; after a case-control fit, of
        the unlabeled ones.
    unlabeled_prior_ : float
        The share of positives among the unlabeled rows.
    n_audited_ : int
        The number of audited rows that were used.
    converged_ : bool
        Whether both stages converged.

    `classes_`, `n_features_in_` and `feature_names_in_` are as in scikit-learn.

    See Also
    --------
    draw_audit : Choose the rows to check.
    count_hidden : Count the hidden positives, in all and by group.

    References
    ----------
    Särndal, C.-E., Swensson, B. and Wretman, J. (1992). Model Assisted Survey
    Sampling. Springer.

    Angelopoulos, A., Bates, S., Fannjiang, C., Jordan, M. and Zrnic, T. (2023).
    Prediction-powered inference. Science 382(6671).

    Fay, R. and Herriot, R. (1979). Estimates of income for small places. JASA 74(366).

    Examples
    --------
    >>> import numpy as np
    >>> from pufast import AuditedClassifier, PULogisticRegression, draw_audit
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(5000, 3, random_state=0)
    >>> s[X[:, 0] < 0] = 0  # half of the people never see a doctor
    >>> model = PULogisticRegression().fit(X, s)
    >>> weight = draw_audit(model, X, s, 200)
    >>> truth = np.where(weight > 0, y, np.nan)
    >>> audited = AuditedClassifier(model).fit(X, s, audit=truth, audit_weight=weight)
    >>> low, high = audited.class_prior_interval()
    >>> bool(model.class_prior_ < low < y.mean() < high)
    True
    """

    _new_rows_count: Mapping[str, float] = MappingProxyType({})

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        audit: Data = None,
        audit_weight: Data = None,
        groups: Data = None,
        **params: Any,
    ) -> Self:
        """Fit to rows X and labels y, whose higher value marks the known positives.

        Parameters
        ----------
        X, y, sample_weight
            As the estimator takes them. A Pipeline's last step gets the weights.
        audit : array-like of shape (n_samples,) or None, default=None
            Each row's true class as 0 or 1, and a missing value where it was not
            checked. Rows are matched by position. None leaves the estimator's answers
            as they are.
        audit_weight : array-like of shape (n_samples,) or None, default=None
            From `draw_audit`: 1 / each drawn row's chance of being drawn, and 0 for
            the others. None means that the checked rows are a simple random sample.
        groups, **params
            For the estimator: `groups` if it takes them, and what scikit-learn's
            metadata routing sends it.
        """
        for name in "classes_", "n_features_in_", "feature_names_in_":
            self.__dict__.pop(name, None)
        if audit is None and audit_weight is not None:
            raise ValueError(
                "audit_weight was given without audit. Pass the true classes of the "
                "drawn rows as audit."
            )
        metadata = self._check_metadata(groups, params)
        if sample_weight is not None:
            metadata["sample_weight"] = sample_weight
        estimator = self._fit_estimator(X, y, metadata)
        steps = split_steps(estimator)
        first = steps.final
        self.estimator_, self.converged_ = estimator, first.converged_
        self.label_frequency_: float = first.label_frequency_
        self.class_prior_: float = first.class_prior_
        self.unlabeled_prior_: float = first.unlabeled_prior_
        # As plain values, so that a stored model names no private class.
        self._audit: dict[str, Any] = {}
        self._second_stage: dict[str, Any] = {}
        self._estimate: dict[str, float] = {}
        self._new_rows_count = {}
        self.n_audited_ = 0
        if audit is not None:
            self._fit_audit(steps, X, y, sample_weight, audit, audit_weight)
        for name in "n_features_in_", "feature_names_in_":
            if hasattr(estimator, name):
                setattr(self, name, getattr(estimator, name))
        self.classes_ = first.classes_
        return self

    def decision_function(self, X: Data) -> Floats:
        """The log-odds that each row is positive, whether or not it has a label."""
        if not self._is_audited():
            return self.estimator_.decision_function(X)
        return batch_by_batch(self, AuditedClassifier._log_odds, X)

    def predict_unlabeled_proba(self, X: Data) -> Floats:
        """P(y=0 | x, s=0) and P(y=1 | x, s=0): shape (n_samples, 2).

        The second column is the chance that an unlabeled row is a hidden positive. An
        audited row gets one too, and not its known class.
        """
        if not self._is_audited():
            steps = self._steps()
            return steps.final.predict_unlabeled_proba(steps.transform(X))
        z = batch_by_batch(self, AuditedClassifier._unlabeled_log_odds, X)
        return self._probabilities(z)

    def predict_label_proba(self, X: Data) -> Floats:
        """P(s=0 | x) and P(s=1 | x), which the audit does not change."""
        steps = self._steps()
        return steps.final.predict_label_proba(steps.transform(X))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The mean log-likelihood of the labels, which the audit does not change."""
        steps = self._steps()
        return steps.final.score(steps.transform(X), y, sample_weight)

    def label_frequency_interval(self, level: float = 0.95) -> Interval:
        """The (low, high) interval for `label_frequency_`."""
        if not self._is_audited():
            return self._own("label_frequency_interval")(level)
        low, high = self._hidden(level)[1:]
        return self._frequency(high), self._frequency(low)

    def class_prior_interval(self, level: float = 0.95) -> Interval:
        """The (low, high) interval for `class_prior_`."""
        if not self._is_audited():
            return self._own("class_prior_interval")(level)
        low, high = self._hidden(level)[1:]
        return self._prior(low), self._prior(high)

    def summary(self, level: float = 0.95) -> str:
        """The audit's estimates, and whether they contradict the model's own count."""
        first = self._steps().final
        if not self._is_audited():
            own = f"{first.summary(level)}\n\n" if hasattr(first, "summary") else ""
            return Summary(own + _NO_AUDIT)
        hidden = self._hidden(level)
        labeled, unlabeled = self._estimate["labeled"], self._estimate["unlabeled"]
        frequency = self.label_frequency_, *self.label_frequency_interval(level)
        estimates = Estimates(
            hidden,
            own_count(first, unlabeled, self._new_rows_count, level),
            None if self._is_case_control() else frequency,
            (self.class_prior_, *self.class_prior_interval(level)),
        )
        weighted = getattr(first, "_survey", {}).get("weighted")
        title = (
            f"{type(self).__name__}: {labeled + unlabeled:,.0f} "
            f"{'in the population' if weighted else 'rows'}, "
            f"{labeled:,.0f} labeled\nOf {self.n_audited_:,} audited rows, "
            f"{np.count_nonzero(self._audit['positive']):,} were positive."
        )
        return summarize_audit(title, estimates, level)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = input_tags(self.estimator)
        return tags

    def _fit_estimator(self, X: Data, y: Data, metadata: Mapping[str, Any]) -> Any:
        given = PULogisticRegression() if self.estimator is None else self.estimator
        final = split_steps(given).final
        if isinstance(final, type | AuditedClassifier) or not hasattr(
            final, "predict_unlabeled_proba"
        ):
            raise ValueError(
                "estimator must be a pufast classifier with a label frequency, such as "
                "PULogisticRegression(), or a Pipeline that ends in one; got "
                f"{given!r}. PUCalibratedClassifier makes one of any classifier."
            )
        return clone(given).fit(X, y, **route(given, "fit", metadata))

    def _fit_audit(
        self,
        steps: Steps,
        X: Data,
        y: Data,
        sample_weight: Data,
        audit: Data,
        audit_weight: Data,
    ) -> None:
        batches = as_batches(steps, X, y, sample_weight)
        stage, record, estimate, converged = fit_second_stage(
            steps, batches, audit, audit_weight
        )
        if not converged:
            warn(
                "The fit to the audited rows did not converge. The count still holds, "
                "but check X for extreme values.",
                ConvergenceWarning,
            )
        self._second_stage, self._audit = stage._asdict(), record._asdict()
        self._estimate = estimate._asdict()
        share = estimate.labeled / (estimate.labeled + estimate.unlabeled)
        self._new_rows_count = count_on_new_rows(steps, batches, share)
        self.n_audited_, self.converged_ = (
            len(record.rows),
            self.converged_ and converged,
        )
        self.label_frequency_ = self._frequency(estimate.hidden)
        self.class_prior_ = self._prior(estimate.hidden)
        self.unlabeled_prior_ = estimate.hidden / estimate.unlabeled

    def _steps(self) -> Steps:
        check_is_fitted(self)
        return split_steps(self.estimator_)

    def _is_audited(self) -> bool:
        check_is_fitted(self)
        return bool(self._audit)

    def _is_case_control(self) -> bool:
        return isinstance(split_steps(self.estimator_).final._sampling, CaseControl)

    def _own(self, method: str) -> Callable[[float], Interval]:
        first = self._steps().final
        if not hasattr(first, method):
            raise ValueError(
                f"Intervals are not defined here: {type(first).__name__} gives none, "
                "and there was no audit."
            )
        return getattr(first, method)

    def _hidden(self, level: float) -> tuple[float, float, float]:
        """The count, and the ends of its interval."""
        level = check_number("level", level, 0, 1, "()")
        estimate = AuditTotal(**self._estimate)
        ends = wilson_ends(np.array(estimate.share), np.array(estimate.variance), level)
        low, high = (estimate.found + estimate.rest * ends).tolist()
        return estimate.hidden, low, high

    def _frequency(self, hidden: float) -> float:
        labeled = self._estimate["labeled"]
        return labeled / (labeled + hidden)

    def _prior(self, hidden: float) -> float:
        labeled = 0.0 if self._is_case_control() else self._estimate["labeled"]
        return min((labeled + hidden) / (labeled + self._estimate["unlabeled"]), 1.0)

    def _unlabeled_log_odds(self, X: Data) -> Floats:
        steps = self._steps()
        return SecondStage(**self._second_stage).log_odds(
            steps.final, steps.transform(X)
        )

    def _log_odds(self, X: Data) -> Floats:
        """A row is positive if it is labeled, or else if it is a hidden positive."""
        steps = self._steps()
        features = steps.transform(X)
        z = SecondStage(**self._second_stage).log_odds(steps.final, features)
        if self._is_case_control():
            return z
        label_log_odds = steps.final._label_log_odds(features)
        return np.logaddexp(label_log_odds, log_expit(z)) - log_expit(-z)
