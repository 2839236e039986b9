"""What the estimators of the label frequency share."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags

from pufast._estimators.metadata import RouterMixin
from pufast._inference.sampling.single import SingleSample
from pufast._types import Data
from pufast._validation.parameters import check_random_state
from pufast._validation.problem import Problem, check_problem


class FrequencyEstimator(RouterMixin, BaseEstimator):
    """An estimator of c. A subclass supplies `_check` and `_estimate`."""

    random_state: Any

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        groups: Data = None,
        **params: Any,
    ) -> Self:
        """Estimate the label frequency.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For `TopBin` with an estimator, whatever that takes.
        y : array-like of shape (n_samples,)
            Two values, of which the higher marks the known positives.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.
        groups : array-like of shape (n_samples,), default=None
            Rows with one value stay in one fold, or as a splitter decides.
        **params
            For scikit-learn's metadata routing.

        Returns
        -------
        self
        """
        rng = check_random_state(self.random_state)
        metadata = self._check_metadata(groups, params)
        problem = self._check(X, y, sample_weight).with_metadata(metadata)
        # Every labeled row is positive, so c cannot be below their share.
        c = min(max(self._estimate(X, problem, rng), problem.share), 1.0)
        sampling = SingleSample.fitted(c, problem.share)
        self.label_frequency_, self.class_prior_ = c, sampling.prior
        self.unlabeled_prior_, self.classes_ = sampling.unlabeled_prior, problem.classes
        return self

    @property
    def _is_linear(self) -> bool:
        """Whether the estimate comes from a linear fit, which needs no empty column."""
        return False

    def _check(self, X: Data, y: Data, sample_weight: Data) -> Problem:
        """Finite rows. A subclass checks its parameters first."""
        problem = check_problem(self, X, y, sample_weight, compact=self._is_linear)
        problem.design(fit_intercept=False, threads=1)  # refuses NaN and infinity
        return problem

    def _estimate(self, X: Data, problem: Problem, rng: np.random.Generator) -> float:
        """c; X is as the caller gave it."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)  # y has two values
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags
