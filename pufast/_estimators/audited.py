"""A PU model, corrected by a few rows whose true class was checked."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if

from pufast import _rules as rules
from pufast._audit.answers import check_rates
from pufast._audit.second_stage import audit_result
from pufast._data.data import ANYTHING, read_again
from pufast._estimators.base import (
    IntervalClassifier,
    PUClassifier,
    first_estimator,
    keep_result,
    open_pipeline,
    result_of,
)
from pufast._estimators.logistic import PULogisticRegression
from pufast._inference.uncertainty import Uncertainty
from pufast._plan import read_clusters
from pufast._reports.coefficients import explain
from pufast._reports.summary import Summary
from pufast._result.result import Result
from pufast._result.state import audit_from_state, audit_to_state
from pufast._selection.routing import DESIGN, route
from pufast._types import Input
from pufast._warnings import warn

_NO_AUDIT = (
    "There was no audit, so these are the estimator's own answers. Choose rows to "
    "check with draw_audit, and pass their classes to fit as audit."
)
A = TypeVar("A", bound="AuditedClassifier")


def _is_smooth(model: Any) -> bool:
    first = getattr(model, "estimator_", model.estimator)
    return hasattr(open_pipeline(first)[1], "explain")


class AuditedClassifier(MetaEstimatorMixin, IntervalClassifier):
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
    sensitivity : float, default=1.0
        The chance that a check says 1 for a positive.
    specificity : float, default=1.0
        The chance that a check says 0 for a negative. Both rates are taken as known,
        and as the same for all unlabeled rows. They must add up to more than 1.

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
    {classes_and_columns}

    See Also
    --------
    draw_audit : Choose the rows to check.
    count_hidden : Count the hidden positives, in all and by group.

    Notes
    -----
    After an audit, `predict_unlabeled_proba` is the second model. Over the fitted
    unlabeled rows it adds up to the count, unless the audit found almost only one
    class. `predict_proba` is P(s=1 | x) + P(s=0 | x) P(y=1 | x, s=0).
    `predict_label_proba`, `score`, `coef_table` and the figures of coefficients are the
    estimator's own. The intervals are for the fitted rows, and not for a larger
    population.

    The second model uses the features that reach a Pipeline's last step, or a smooth
    model's effects. If those are not all finite numbers, it uses the score alone.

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

    _traits, _form = rules.AUDITED, ANYTHING
    __metadata_request__fit: ClassVar = dict.fromkeys(DESIGN, True)
    estimator_: Any
    sensitivity = specificity = 1.0  # a model that 0.2.0 pickled lacks these

    def __init__(
        self,
        estimator: Any = None,
        *,
        sensitivity: float = 1.0,
        specificity: float = 1.0,
    ) -> None:
        self.estimator = estimator
        self.sensitivity = sensitivity
        self.specificity = specificity

    def fit(
        self,
        X: Input,
        y: Input,
        sample_weight: Input = None,
        *,
        audit: Input = None,
        audit_weight: Input = None,
        groups: Input = None,
        strata: Input = None,
        **params: Any,
    ) -> Self:
        """Fit to rows X and labels y, whose higher value marks the known positives.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or Dask collection
            The rows, in any form that the estimator takes.
        y : array-like of shape (n_samples,)
            The observed labels.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            The weights of the estimator's fit, and of the count. A Pipeline's last step
            gets them.
        audit : array-like of shape (n_samples,) or None, default=None
            Each row's true class as 0 or 1, and a missing value where it was not
            checked. Rows are matched by position. A 1 for a labeled row is ignored, and
            a 0 is refused unless `sensitivity` is below 1. None leaves the estimator's
            answers as they are.
        audit_weight : array-like of shape (n_samples,) or None, default=None
            From `draw_audit`: 1 / each drawn row's chance of being drawn, and 0 for the
            others. An answer for one of those is known and is learnt from, but says
            nothing of the unchecked rows' count. The weights are rescaled to add up to
            the number of unlabeled rows, with a warning if they were off by more than a
            factor of 2. None means that the checked rows are a simple random sample.
        groups : array-like of shape (n_samples,) or None, default=None
            A survey's clusters. The estimator gets them if it takes them, and an audit
            keeps them for `count_hidden` with `population=True`.
        strata : array-like of shape (n_samples,) or None, default=None
            The survey's strata, which are used as `groups` are.
        **params
            What scikit-learn's metadata routing sends to the estimator.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._forget()
        check = check_rates(self.sensitivity, self.specificity)
        if audit is None and audit_weight is not None:
            raise ValueError(
                "audit_weight was given without audit. Pass the true classes of the "
                "drawn rows as audit."
            )
        metadata = self._check_metadata(groups, strata, params)
        if sample_weight is not None:
            metadata["sample_weight"] = sample_weight
        given = PULogisticRegression() if self.estimator is None else self.estimator
        final = open_pipeline(given)[1]
        if isinstance(final, AuditedClassifier) or not isinstance(final, PUClassifier):
            raise ValueError(
                "estimator must be a pufast classifier with a label frequency, such as "
                "PULogisticRegression(), or a Pipeline that ends in one; got "
                f"{given!r}. PUCalibratedClassifier makes one of any classifier."
            )
        estimator = clone(given).fit(X, y, **route(given, "fit", metadata))
        result = first_stage(estimator)
        if audit is not None:
            data = read_again(X, y, sample_weight, result.classes)
            is_frozen = open_pipeline(estimator)[1] is final
            try:
                clusters = read_clusters(data, metadata)
            except ValueError as error:  # 0.2.0 took any groups that it did not use
                if strata is not None:
                    raise
                clusters = None
                warn(f"{error} Until then, population=True will not allow for groups.")
            result = audit_result(
                result, data, audit, audit_weight, is_frozen, check, clusters
            )
        return keep_audit(self, estimator, result)

    @available_if(_is_smooth)
    def explain(self, X: Input) -> dict[str, np.ndarray]:
        """What each column adds to each row's log-odds, if the first stage is smooth.

        Parameters
        ----------
        X : array or DataFrame
            Rows with the fitted columns, in their order, and in memory.

        Returns
        -------
        table : dict of arrays
            The table of `PUSmoothClassifier.explain`, with the audit's corrections. A
            column's entry is how far its value alone moves the average row's log-odds.
            `interactions` is the rest, so a row still adds up to its
            `decision_function`.
        """
        return explain(self._get_result(), X)

    def summary(self, level: float = 0.95) -> str:
        """The audit's estimates, and whether they contradict the model's own count.

        Parameters
        ----------
        {level}

        Returns
        -------
        summary : str
            Text to print. The audit contradicts the model if the gap between their
            counts is beyond the errors of both. If it is not, but the model's interval
            spans a factor of 3 and is the wider, the text says that the model could not
            tell.
        """
        if self._get_result().audit:
            return super().summary(level)
        first = first_estimator(self)
        own = f"{first.summary(level)}\n\n" if hasattr(first, "summary") else ""
        return Summary(own + _NO_AUDIT)

    def _get_result(self) -> Result:
        """The audit on the first stage's current result, which its owner may edit."""
        audit = super()._get_result().audit
        first = first_stage(self.estimator_)
        return replace(first, audit=audit) if audit else first

    def _assemble(self, state: Mapping[str, Any]) -> Result:
        return replace(first_stage(state["estimator_"]), audit=audit_from_state(state))

    def _private_state(self, result: Result) -> dict[str, Any]:
        return audit_to_state(result.audit)


def keep_audit(model: A, estimator: Any, result: Result) -> A:
    """Make a model fitted, around this fitted first stage."""
    attributes = result.estimates() | {
        "estimator_": estimator,
        "classes_": result.classes,
        "converged_": result.details["converged_"],
        "n_audited_": len(result.audit.checked.rows) if result.audit else 0,
    }
    for name in "n_features_in_", "feature_names_in_":  # of any Pipeline's X
        if hasattr(estimator, name):
            attributes[name] = getattr(estimator, name)
    return keep_result(model, result, attributes)


def first_stage(estimator: Any) -> Result:
    result = result_of(estimator)
    if isinstance(open_pipeline(estimator)[1], IntervalClassifier):
        return result
    reason = f"{result.uncertainty.reason}, and there was no audit"
    return replace(result, uncertainty=Uncertainty.undefined(reason))
