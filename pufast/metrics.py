"""Scores that need only positive and unlabeled rows, and errors against an oracle.

The estimates assume that the rows are one sample of the population, in which each
positive is labeled with the same probability c. They need both labeled and unlabeled
rows.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from pufast._data.arguments import as_floats, check_choice, check_frequency, refuse_dask
from pufast._data.labels import check_mean_weights, check_targets, match_labels
from pufast._docstrings import documented
from pufast._selection.confusion import Rates, count_outcomes
from pufast._types import Floats, Input

__all__ = [
    "approximation_error",
    "estimated_f1",
    "estimated_precision",
    "estimated_recall",
    "estimated_roc_auc",
    "label_frequency_error",
    "lee_liu_score",
    "make_pu_scorer",
    "weighted_error",
]


@documented
def approximation_error(
    p_oracle: Input, p: Input, *, sample_weight: Input = None
) -> float:
    """The mean absolute difference between two estimates of P(y=1|x) (AE).

    Parameters
    ----------
    p_oracle : array-like of shape (n_samples,) or (n_samples, 2)
        Probabilities from a model fitted to the true classes. Of two columns, as
        from `predict_proba`, the second is used.
    p : array-like of shape (n_samples,) or (n_samples, 2)
        Probabilities from the model to be judged.
    {sample_weight}

    Returns
    -------
    error : float
        It lies in [0, 1], and lower is better.

    Examples
    --------
    >>> from pufast.metrics import approximation_error
    >>> approximation_error([0.25, 1.0], [0.5, 0.75])
    0.25
    """
    oracle = _check_probabilities("p_oracle", _per_row("p_oracle", p_oracle))
    model = _check_probabilities("p", _per_row("p", p, len(oracle)))
    weight = check_mean_weights(sample_weight, len(oracle))
    return float(np.average(np.abs(oracle - model), weights=weight))


def label_frequency_error(c_true: Input, c_estimate: Input) -> float:
    """The mean absolute error of estimates of the label frequency c (LFE).

    Parameters
    ----------
    c_true : float or array-like
        The true c: one value, or one for each estimate.
    c_estimate : float or array-like
        One estimate, or those of several runs.

    Returns
    -------
    error : float
        It lies in [0, 1], and lower is better.

    Examples
    --------
    >>> from pufast.metrics import label_frequency_error
    >>> label_frequency_error(0.5, [0.25, 0.75])
    0.25
    """
    true = _check_probabilities("c_true", _numbers("c_true", c_true))
    estimate = _check_probabilities("c_estimate", _numbers("c_estimate", c_estimate))
    if true.size != 1 and true.shape != estimate.shape:
        raise ValueError(
            f"c_true has shape {true.shape} and c_estimate {estimate.shape}. Give one "
            "true value, or one for each estimate."
        )
    return float(np.abs(true - estimate).mean())


@documented
def lee_liu_score(s: Input, y_pred: Input, *, sample_weight: Input = None) -> float:
    """Lee and Liu's criterion, recall² / P(predicted positive), which needs no c.

    It estimates precision × recall / P(y=1), and so ranks models much as F1 does.

    Parameters
    ----------
    {s_and_y_pred}
    {sample_weight}

    Returns
    -------
    score : float
        Higher is better. Calling no row positive scores 0, calling every row positive
        scores 1, and a perfect classifier about 1 / P(y=1).

    Examples
    --------
    >>> from pufast.metrics import lee_liu_score
    >>> lee_liu_score([1, 0, 0, 0], [1, 1, 0, 0])
    2.0
    """
    return _rates(s, y_pred, sample_weight).criterion


@documented
def weighted_error(s: Input, y_pred: Input, *, sample_weight: Input = None) -> float:
    """The error against `s`, with labeled and unlabeled rows given equal weight.

    It needs no c, and rises linearly with the balanced error on the true classes.

    Parameters
    ----------
    {s_and_y_pred}
    {sample_weight}

    Returns
    -------
    error : float
        The mean of the shares of labeled rows predicted negative, and of unlabeled rows
        predicted positive. Lower is better, and a constant prediction scores 0.5.
    """
    return _rates(s, y_pred, sample_weight).weighted_error


@documented
def estimated_recall(s: Input, y_pred: Input, *, sample_weight: Input = None) -> float:
    """Recall on the true classes, estimated by that on the labeled rows.

    Parameters
    ----------
    {s_and_y_pred}
    {sample_weight}

    Returns
    -------
    recall : float
        The share r of the labeled rows that are predicted positive. With m of them, its
        standard error is sqrt(r (1 - r) / m).
    """
    return _rates(s, y_pred, sample_weight).recall


@documented
def estimated_precision(
    s: Input, y_pred: Input, *, label_frequency: float, sample_weight: Input = None
) -> float:
    """Precision on the true classes: the predicted positives' labeled share, over c.

    Parameters
    ----------
    {s_and_y_pred}
    label_frequency : float in (0, 1]
        c, the share of positives that are labeled.
    {sample_weight}

    Returns
    -------
    precision : float
        It is capped at 1, and is 0 if no row is predicted positive.

    Examples
    --------
    >>> from pufast.metrics import estimated_precision
    >>> estimated_precision([1, 0, 0, 0, 0], [1, 1, 1, 1, 0], label_frequency=0.5)
    0.5
    """
    c = check_frequency(label_frequency)
    return _rates(s, y_pred, sample_weight).precision(c)


@documented
def estimated_f1(
    s: Input, y_pred: Input, *, label_frequency: float, sample_weight: Input = None
) -> float:
    """F1 on the true classes, from the estimates of precision and recall.

    Parameters
    ----------
    {s_and_y_pred}
    label_frequency : float in (0, 1]
        c, the share of positives that are labeled.
    {sample_weight}

    Returns
    -------
    f1 : float
        Their harmonic mean; 0 if no labeled row is predicted positive.
    """
    c = check_frequency(label_frequency)
    rates = _rates(s, y_pred, sample_weight)
    precision, recall = rates.precision(c), rates.recall
    return 2 * precision * recall / (precision + recall) if recall else 0.0


@documented
def estimated_roc_auc(
    s: Input, y_score: Input, *, label_frequency: float, sample_weight: Input = None
) -> float:
    """The area under the ROC curve on the true classes.

    If a share α of the unlabeled rows is positive, the area against `s` is
    α / 2 + (1 - α) × the true area. This solves for the true area.

    Parameters
    ----------
    s : array-like of shape (n_samples,)
        The observed labels: two values, of which the higher marks the labeled rows.
    y_score : array-like of shape (n_samples,) or (n_samples, 2)
        Scores that are higher for positives. Of two columns, the second is used.
    label_frequency : float in (0, 1]
        c, the share of positives that are labeled. It must exceed the share of rows
        that are labeled, or there would be no negatives.
    {sample_weight}

    Returns
    -------
    area : float
        It is clipped to [0, 1].
    """
    c = check_frequency(label_frequency)
    labeled, weight, _ = check_targets(s, sample_weight, None)
    score = _per_row("y_score", y_score, len(labeled))
    share = np.average(labeled, weights=weight)
    if c <= share:
        raise ValueError(
            f"label_frequency={c:g} is not above the share of labeled rows, "
            f"{share:.4g}, which leaves no negatives and no ROC curve. Check its value."
        )
    negative = (1 - share / c) / (1 - share)
    ranks = np.unique(score, return_inverse=True)[1]  # log-odds may be infinite
    area = roc_auc_score(labeled, ranks, sample_weight=weight)
    return float(np.clip(0.5 + (area - 0.5) / negative, 0, 1))


_METRICS: dict[str, Callable[..., float]] = {
    "lee_liu": lee_liu_score,
    "neg_weighted_error": weighted_error,
    "recall": estimated_recall,
    "precision": estimated_precision,
    "f1": estimated_f1,
    "roc_auc": estimated_roc_auc,
}
_NEED_C = ("precision", "f1", "roc_auc")


def make_pu_scorer(
    metric: str, *, label_frequency: float | None = None
) -> Callable[..., float]:
    """A scorer for `GridSearchCV`, `cross_val_score` and the like.

    Parameters
    ----------
    metric : {"lee_liu", "neg_weighted_error", "recall", "precision", "f1", "roc_auc"}
        What to estimate. The last three need c.
    label_frequency : float in (0, 1] or None, default=None
        The share c of positives that are labeled. None reads `label_frequency_` from
        the fitted model, or from the one inside a Pipeline, a search or a threshold
        classifier. Each candidate is then judged by its own c, and one that
        underestimates c flatters itself: to choose between models, give one c for all
        of them, or use "lee_liu".

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, s, sample_weight=None)``; higher is better. It can be
        pickled, takes any binary classifier, and has `set_score_request` for metadata
        routing.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from pufast import PULogisticRegression
    >>> from pufast.datasets import make_pu_classification
    >>> from pufast.metrics import make_pu_scorer
    >>> X, s, y = make_pu_classification(20_000, label_frequency=0.3, random_state=0)
    >>> scorer = make_pu_scorer("roc_auc", label_frequency=0.3)
    >>> scores = cross_val_score(PULogisticRegression(C=1.0), X, s, scoring=scorer)
    >>> print(f"{scores.mean():.1f}")
    0.9
    """
    function = _METRICS[check_choice("metric", metric, _METRICS)]
    c = None if label_frequency is None else check_frequency(label_frequency)
    if metric not in _NEED_C:
        return make_scorer(function, greater_is_better=function is not weighted_error)
    if c is None:
        return _OwnFrequencyScorer(metric)
    ranking = ("decision_function", "predict_proba")
    response = ranking if metric == "roc_auc" else "predict"
    return make_scorer(function, response_method=response, label_frequency=c)


@dataclass(unsafe_hash=True)
class _OwnFrequencyScorer:
    """Scores each model with the label frequency that the model itself found."""

    metric: str
    requests: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def __call__(
        self, estimator: Any, X: Input, y: Input, sample_weight: Input = None
    ) -> float:
        scorer = make_pu_scorer(self.metric, label_frequency=self._frequency(estimator))
        return scorer(estimator, X, y, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Ask for weights under metadata routing, as scikit-learn's scorers do."""
        self.requests = {"sample_weight": sample_weight}
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=f"make_pu_scorer({self.metric!r})")
        for name, alias in self.requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def __reduce__(self) -> tuple[Any, tuple[str], dict[str, Any]]:
        """A pickled search then names the public function, and not this class."""
        return make_pu_scorer, (self.metric,), {"requests": self.requests}

    def _frequency(self, model: Any) -> float:
        """Of the model, or of the one in a Pipeline, a search or another wrapper."""
        if hasattr(model, "label_frequency_"):
            return model.label_frequency_
        if isinstance(model, Pipeline):
            return self._frequency(model[-1])
        for name in "best_estimator_", "estimator_":
            if hasattr(model, name):
                return self._frequency(getattr(model, name))
        raise ValueError(
            f'The "{self.metric}" scorer needs c, but this {type(model).__name__} '
            "has no label_frequency_. Pass label_frequency to make_pu_scorer, or "
            'use "lee_liu", which needs none.'
        )

    # The rest is what scikit-learn's tools read from a scorer, instead of calling it.

    _sign: ClassVar = 1
    _kwargs: ClassVar[dict[str, Any]] = {}
    _get_metadata_request = get_metadata_routing

    def _accept_sample_weight(self) -> bool:
        return True

    def _score_func(
        self, s: Input, y_pred: Input, sample_weight: Input = None
    ) -> float:
        """`TunedThresholdClassifierCV` calls this at each threshold.

        It passes no model, so c can only be had from the one that the caller holds.
        """
        c = self._frequency(sys._getframe(1).f_locals.get("estimator"))
        metric = _METRICS[self.metric]
        return metric(s, y_pred, label_frequency=c, sample_weight=sample_weight)


def _rates(s: Input, y_pred: Input, sample_weight: Input) -> Rates:
    labeled, weight, classes = check_targets(s, sample_weight, None)
    refuse_dask("y_pred", y_pred)
    if np.asarray(y_pred).dtype == np.bool_:
        classes = np.array([False, True])
    try:
        positive = match_labels(y_pred, None, classes)
    except ValueError as error:
        raise ValueError(
            "y_pred must hold predicted classes, coded as s is or as booleans, and "
            f"not scores. {error}"
        ) from error
    _check_length("y_pred", positive, len(labeled))
    return Rates(count_outcomes(labeled, positive, weight))


def _numbers(name: str, values: Input) -> Floats:
    refuse_dask(name, values)
    numbers = as_floats(name, values)
    if not numbers.size:
        raise ValueError(f"{name} is empty. Give at least one value.")
    if np.isnan(numbers).any() or np.ma.is_masked(values):
        raise ValueError(f"{name} has missing values (NaN). Drop them first.")
    return numbers


def _per_row(name: str, values: Input, n_rows: int | None = None) -> Floats:
    numbers = _numbers(name, values)
    if numbers.ndim == 2 and numbers.shape[1] <= 2:
        numbers = numbers[:, -1]
    if numbers.ndim != 1:
        raise ValueError(
            f"{name} has shape {numbers.shape}. Give one value a row, or the two "
            "columns of predict_proba."
        )
    if n_rows is not None:
        _check_length(name, numbers, n_rows)
    return numbers


def _check_length(name: str, values: np.ndarray, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(f"{name} has {len(values)} rows; expected {n_rows}.")


def _check_probabilities(name: str, values: Floats) -> Floats:
    if values.min() < 0 or values.max() > 1:
        raise ValueError(
            f"{name} must hold probabilities, in [0, 1], but runs from "
            f"{values.min():g} to {values.max():g}."
        )
    return values
