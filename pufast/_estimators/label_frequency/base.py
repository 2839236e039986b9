"""What the estimators of the label frequency share."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags

from pufast._estimators.known_frequency import implied_priors
from pufast._selection.folds import check_random_state
from pufast._types import Data
from pufast._validation.problem import Problem, check_problem


class FrequencyEstimator(BaseEstimator):
    """An estimator of c. A subclass supplies `_check_parameters` and `_estimate`."""

    random_state: Any

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Estimate the label frequency.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Two values, of which the higher marks the known positives.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as.

        Returns
        -------
        self
        """
        self._check_parameters()
        rng = check_random_state(self.random_state)
        problem = check_problem(self, X, y, sample_weight)
        share = problem.design(fit_intercept=False, threads=1).share
        return self._keep(self._estimate(X, problem, rng), share, problem)

    def _keep(self, estimate: float, share: float, problem: Problem) -> Self:
        # Every labeled row is positive, so c cannot be below their share.
        c = self.label_frequency_ = min(max(estimate, share), 1.0)
        self.class_prior_, self.unlabeled_prior_ = implied_priors(c, share)
        self.classes_ = problem.classes
        return self

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _estimate(self, X: Data, problem: Problem, rng: np.random.Generator) -> float:
        """c, from finite rows; X is as the caller gave it."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)  # y has two values
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        return tags
