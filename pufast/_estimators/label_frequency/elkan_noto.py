"""The label frequency as the mean score of the labeled rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from pufast._estimators.label_frequency.base import FrequencyEstimator
from pufast._estimators.label_scores import check_classifier, label_scores
from pufast._selection.folds import check_cv, make_splits
from pufast._types import Data
from pufast._validation.parameters import check_threads
from pufast._validation.problem import Problem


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
    classes_ : ndarray of shape (2,)
        The unlabeled and the labeled value of y.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set when X has column names that are strings.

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

    def _check_parameters(self) -> None:
        check_classifier(self.estimator)
        if self.cv is not None:
            check_cv(self.cv)
        check_threads(self.n_threads)

    def _estimate(self, X: Data, problem: Problem, rng: np.random.Generator) -> float:
        threads = check_threads(self.n_threads)
        labeled, weight = problem.labeled, problem.weight
        splits: Sequence[tuple[np.ndarray | None, np.ndarray]]
        if self.cv is None:
            splits = [(None, np.arange(len(labeled)))]
        else:
            splits = make_splits(self.cv, problem.X, labeled, weight, rng)
        score = total = 0.0
        for train, test in splits:
            known = test[labeled[test]]
            if len(known):
                scores = label_scores(self.estimator, X, problem, train, known, threads)
                counts = np.ones(len(known)) if weight is None else weight[known]
                score += float((counts * scores).sum())
                total += float(counts.sum())
        return score / total

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags
