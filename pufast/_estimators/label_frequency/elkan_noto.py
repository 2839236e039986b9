"""The label frequency as the mean score of the labeled rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from pufast import _rules as rules
from pufast._data.arguments import check_threads
from pufast._data.data import Data
from pufast._data.features import linear_predictor
from pufast._estimators.base import FrequencyEstimator
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._rules import Traits
from pufast._selection.classifiers import features_of, fit_fold, input_tags
from pufast._selection.folds import Fold, check_cv, cross_fit, make_folds
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Status
from pufast._types import Floats
from pufast._warnings import warn


class ElkanNoto(FrequencyEstimator):
    """Estimate c as the mean of P(s=1|x) over labeled rows (Elkan and Noto, 2008).

    This is right where the classes do not overlap and the classifier of s is
    calibrated. Overlap makes it too low.

    Parameters
    ----------
    estimator : classifier or None, default=None
        The model of P(s=1|x); it needs `predict_proba`. None is logistic regression
        with C=1 on standardised columns, so neither their origin nor their units
        matter.
    cv : int, float, splitter, list of splits or None, default=None
        None scores the rows that the classifier was fitted to, which overstates c if
        it overfits. An integer cross-fits with that many shuffled, stratified folds,
        or with one for each labeled row if those are fewer. A fraction holds out that
        share of the rows, once.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the splits of a numeric `cv`; None is a fixed seed. It is not passed to
        `estimator`.
    n_threads : int or None, default=None
        For the default classifier. None uses as many as OpenMP allows. The result
        does not depend on it.

    Attributes
    ----------
    label_frequency_ : float
        c, kept between the share of labeled rows and 1.
    class_prior_ : float
        P(y=1) in the population.
    unlabeled_prior_ : float
        The share of positives among the unlabeled rows.

    `classes_`, `n_features_in_` and `feature_names_in_` are as in scikit-learn.

    References
    ----------
    Elkan, C. and Noto, K. (2008). Learning classifiers from only positive and
    unlabeled data. KDD.

    Examples
    --------
    >>> import numpy as np
    >>> from pufast import ElkanNoto
    >>> rng = np.random.default_rng(0)
    >>> y = rng.random(5000) < 0.5
    >>> X = rng.normal(10 * y[:, None], size=(5000, 2))
    >>> s = y & (rng.random(5000) < 0.3)
    >>> round(ElkanNoto(cv=5).fit(X, s).label_frequency_, 1)
    0.3
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = None,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state
        self.n_threads = n_threads

    def _check_parameters(self) -> Traits:
        if self.estimator is not None and not (
            hasattr(self.estimator, "fit") and hasattr(self.estimator, "predict_proba")
        ):
            raise ValueError(
                "estimator must be a classifier with predict_proba; got "
                f"{self.estimator!r}. CalibratedClassifierCV adds that method to one "
                "that lacks it."
            )
        if self.cv is not None:
            check_cv(self.cv)
        return frozenset() if self.estimator is None else rules.WRAPPER

    def _estimate(self, data: Data, rng: np.random.Generator) -> float:
        if self.cv is None:
            every = np.arange(len(data.labeled))
            folds = [Fold(data, every, every)]
        else:
            folds = make_folds(data, self.cv, rng)
        if self.estimator is not None and hasattr(data.raw, "columns"):
            data = replace(data, X=data.raw)  # a Pipeline may need the names
        known = [fold.test[data.labeled[fold.test]] for fold in folds]
        folds = [
            fold._replace(data=data, test=rows)
            for fold, rows in zip(folds, known, strict=True)
            if len(rows)
        ]
        task = self._logistic_scores if self.estimator is None else self._scores
        weight = np.concatenate([data.counts[fold.test] for fold in folds])
        return float(np.average(np.concatenate(cross_fit(task, folds)), weights=weight))

    def _scores(self, fold: Fold) -> Floats:
        """P(s=1|x) for the held-out rows."""
        fitted = fit_fold(self.estimator, fold)
        predict = getattr(fitted, "predict_label_proba", fitted.predict_proba)
        unseen = features_of(self.estimator, fold, fold.test)
        scores = np.asarray(predict(unseen), dtype=np.float64)[:, 1]
        if not np.isfinite(scores).all():
            raise ValueError(
                f"{type(fitted).__name__} predicted NaN or infinite probabilities. "
                "Check that it can fit these rows, or choose another estimator."
            )
        return scores

    def _logistic_scores(self, fold: Fold) -> Floats:
        """The same from logistic regression with C = 1 on standardised columns."""
        design = fold.training_in_place().design(True, check_threads(self.n_threads))
        objective = Objective(design, ridge(design, 1 / design.weight))
        result = find_minimum(objective, 1.0, tol=1e-6, max_iter=200)
        if result.status != Status.CONVERGED:
            warn(
                "The logistic regression of the labels did not converge. Pass a more "
                "strongly penalised classifier as estimator.",
                ConvergenceWarning,
            )
        return expit(
            linear_predictor(fold.held_out().X, *design.to_model(result.theta))
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            taken = input_tags(self.estimator)
            tags.input_tags.sparse = taken.sparse
            tags.input_tags.pairwise = taken.pairwise
        return tags
