"""What every classifier can answer once it has log-odds and a label frequency."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.special import log_expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from pufast._inference.sampling.base import Sampling
from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.sampling.single import SingleSample
from pufast._kernels.per_row import both_probabilities
from pufast._loss import loss_values
from pufast._types import Data, Flags, Floats
from pufast._validation.batches import Batch
from pufast._validation.labels import check_mean_weights, match_labels
from pufast._validation.lazy import is_dask
from pufast._validation.parameters import check_threads

_SERIAL_ROWS = 100


def row_by_row(z: Data, function: Callable[..., np.ndarray], *arguments: Any) -> Data:
    """function(*arguments, z), row by row; lazy if z is a Dask array."""
    if not is_dask(z):
        return function(*arguments, z)
    from pufast._dask.problem import map_values

    return map_values(z, partial(function, *arguments))


def batch_by_batch(model: Any, method: Callable[[Any, Data], Floats], X: Data) -> Data:
    """method(model, X); lazy if X is a Dask collection."""
    if not is_dask(X):
        return method(model, X)
    from pufast._dask.problem import map_batches

    return map_batches(X, partial(method, copy(model)))  # safe from a refit


def _log_probabilities(log_odds: Floats) -> Floats:
    return np.stack([log_expit(-log_odds), log_expit(log_odds)], axis=1)


def _choose(classes: np.ndarray, z: Floats) -> np.ndarray:
    return classes[(z > 0).astype(np.intp)]


def _log_likelihood(label_log_odds: Floats, labeled: Flags) -> Floats:
    return -loss_values(label_log_odds, labeled)


def _with_own_frequency(
    link: Callable[..., Floats], model: "PUMixin", X: Data
) -> Floats:
    return link(model.decision_function(X), model._frequency_log_odds(X))


def _batch_log_likelihood(model: "PUMixin", batch: Batch) -> Floats:
    return _log_likelihood(model._label_log_odds(batch.X), batch.labeled)


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose `decision_function` gives log-odds."""

    classes_: np.ndarray

    def decision_function(self, X: Data) -> Floats:
        """The log-odds that each row is positive."""
        raise NotImplementedError

    def predict(self, X: Data) -> np.ndarray:
        """`classes_[1]` for rows more likely positive than not, else `classes_[0]`."""
        return row_by_row(self.decision_function(X), _choose, self.classes_)

    def predict_proba(self, X: Data) -> Floats:
        """P(y=0 | x) and P(y=1 | x), for the true class: shape (n_samples, 2)."""
        return self._probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`."""
        return row_by_row(self.decision_function(X), _log_probabilities)

    def _probabilities(self, log_odds: Data) -> Data:
        if is_dask(log_odds):
            return row_by_row(log_odds, both_probabilities)
        return both_probabilities(log_odds, self._threads(log_odds))

    def _threads(self, rows: Data) -> int:
        """For a prediction. Looking up their number would slow a single row down."""
        many = rows.shape[0] > _SERIAL_ROWS
        return check_threads(getattr(self, "n_threads", 1)) if many else 1

    def _check_fitted(self) -> None:
        """Likewise, scikit-learn's check is left to raise the error."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags


class PUMixin:
    """For a `BinaryClassifier` with P(s=1 | x) = c P(y=1 | x). Set `_sampling`."""

    classes_: np.ndarray
    decision_function: Callable[..., Floats]
    _probabilities: Callable[..., Floats]
    _check_fitted: Callable[..., None]
    _shift: float | None = None  # None marks a single sample
    _unlabeled_shift = 0.0
    # Unless this is empty, each row has its own frequency; see `LabellingMixin`.
    _labelling: Mapping[str, Any] = MappingProxyType({})
    _frequency_log_odds: Callable[..., Floats]

    def predict_label_proba(self, X: Data) -> Floats:
        """P(s=0 | x) and P(s=1 | x), for the observed label: shape (n_samples, 2).

        After a case-control fit, this is for rows pooled in the same proportions.
        """
        return self._probabilities(self._label_log_odds(X))

    def predict_unlabeled_proba(self, X: Data) -> Floats:
        """P(y=0 | x, s=0) and P(y=1 | x, s=0): shape (n_samples, 2).

        The second column is the chance that an unlabeled row is a hidden positive.
        Case-control sampling draws those rows from the population, so there this is
        `predict_proba`. With few labels a feature, the default raises these a little,
        so that they add up to its count over the unlabeled rows that it was fitted to.
        """
        self._check_fitted()
        z = self._linked(self._sampling.unlabeled_log_odds, X)
        return self._probabilities(z + self._unlabeled_shift)

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The mean log-likelihood of the observed labels; higher is better.

        Accuracy against the labels would favour a model that takes every unlabeled
        row for a negative.
        """
        log_odds = self._label_log_odds(X)
        if is_dask(log_odds):
            from pufast._dask.batches import check_partitioned_batches

            rows = check_partitioned_batches(X, y, sample_weight, None, self.classes_)
            return rows.mean(partial(_batch_log_likelihood, self))
        labeled = match_labels(y, len(log_odds), self.classes_)
        weight = check_mean_weights(sample_weight, len(log_odds))
        return float(np.average(_log_likelihood(log_odds, labeled), weights=weight))

    def _label_log_odds(self, X: Data) -> Data:
        self._check_fitted()
        return self._linked(self._sampling.label_log_odds, X)

    def _linked(self, link: Callable[..., Floats], X: Data) -> Data:
        if self._labelling:
            return batch_by_batch(self, partial(_with_own_frequency, link), X)
        return row_by_row(self.decision_function(X), link)

    @property
    def _sampling(self) -> Sampling:
        """Kept as plain numbers, so that a stored model names no private class."""
        scheme = SingleSample if self._shift is None else CaseControl
        return scheme(
            self.label_frequency_,
            getattr(self, "class_prior_", np.nan),  # a model made by hand may lack them
            getattr(self, "unlabeled_prior_", np.nan),
            self._shift or 0.0,
        )

    @_sampling.setter
    def _sampling(self, sampling: Sampling) -> None:
        self.label_frequency_: float = sampling.c
        self.class_prior_: float = sampling.prior
        self.unlabeled_prior_: float = sampling.unlabeled_prior
        self._shift = sampling.shift or None
