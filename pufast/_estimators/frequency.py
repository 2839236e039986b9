"""Estimators of the label frequency c alone, from a classifier's scores."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from pufast import _rules as rules
from pufast._data.arguments import check_random_state, check_threads
from pufast._data.data import ANYTHING, NUMBERS, Data
from pufast._data.features import linear_predictor
from pufast._estimators.base import Estimator
from pufast._estimators.lee_liu import LeeLiuClassifier
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._plan import Plan
from pufast._result.predictors import Predictor
from pufast._result.result import Result
from pufast._rules import Traits
from pufast._selection.folds import Fold, check_cv, cross_fit, make_folds
from pufast._selection.scores import (
    check_cross_fitting,
    features_of,
    fit_fold,
    fit_with_held_out_scores,
    input_tags,
    scores_of,
    top_bin,
)
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Limits, Status
from pufast._types import Floats
from pufast._warnings import warn

_DENSE_COLUMNS, _DENSE_ENTRIES = 1000, 20_000_000  # the most made dense for the trees


class FrequencyEstimator(Estimator):
    """An estimator of c alone, which a subclass finds in `_estimate`."""

    random_state: Any
    label_frequency_: float

    def _run(self, plan: Plan) -> Result:
        c = self._estimate(plan.data, check_random_state(self.random_state))
        # Every labeled row is positive, so c cannot be below their share.
        sampling = plan.sampling(min(max(c, plan.share), 1.0))
        return Result.of_fit(plan, Predictor(), sampling)

    def _estimate(self, data: Data, rng: np.random.Generator) -> float:
        raise NotImplementedError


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
    {attributes_of_an_estimate_of_c}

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
        usable = all(hasattr(self.estimator, name) for name in ("fit", "predict_proba"))
        if self.estimator is not None and not usable:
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
        # Only the labeled rows are scored.
        known = (f._replace(test=f.test[data.labeled[f.test]]) for f in folds)
        folds = [fold._replace(data=data) for fold in known if len(fold.test)]
        task = self._logistic_scores if self.estimator is None else self._scores
        weight = np.concatenate([data.counts[fold.test] for fold in folds])
        return float(np.average(np.concatenate(cross_fit(task, folds)), weights=weight))

    def _scores(self, fold: Fold) -> Floats:
        """P(s=1|x) for the held-out rows."""
        fitted = fit_fold(self.estimator, fold)
        unseen = features_of(self.estimator, fold, fold.test)
        return scores_of(fitted, unseen, ["predict_label_proba", "predict_proba"])

    def _logistic_scores(self, fold: Fold) -> Floats:
        """`_scores`, from logistic regression with C = 1 on standardised columns."""
        design = fold.training_in_place().design(True, check_threads(self.n_threads))
        objective = Objective(design, ridge(design, 1 / design.weight))
        result = find_minimum(objective, 1.0, Limits(1e-6, 200))
        if result.status != Status.CONVERGED:
            warn(
                "The logistic regression of the labels did not converge. Pass a more "
                "strongly penalised classifier as estimator.",
                ConvergenceWarning,
            )
        coef, intercept = design.to_model(result.theta)
        return expit(linear_predictor(fold.held_out().X, coef, intercept))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            taken = input_tags(self.estimator)
            tags.input_tags.sparse = taken.sparse
            tags.input_tags.pairwise = taken.pairwise
        return tags


class TopBin(FrequencyEstimator):
    """Estimate c as the labeled share of the rows with the top out-of-fold scores.

    If the rows that score highest are all positive, a share c of them is labeled. No
    form of P(y=1|x) is assumed, and only the order of the scores matters. The
    estimate is too low where even the top rows include negatives.

    Parameters
    ----------
    estimator : classifier or None, default=None
        Learns to tell labeled rows from unlabeled ones; it needs `decision_function`
        or `predict_proba`. X may be anything that it takes. None needs finite numbers,
        and is gradient-boosted trees; for a sparse X of over 1,000 columns or 20
        million cells, it is a class-balanced logistic regression.
    {cv_random_state_and_n_jobs}

    Attributes
    ----------
    {attributes_of_an_estimate_of_c}

    Notes
    -----
    The bin is the one whose labeled share has the highest exact 99.99% lower
    confidence bound. Equal scores are never parted. Weights count as rows, so their
    scale matters.

    References
    ----------
    Garg, S., Wu, Y., Smola, A., Balakrishnan, S. and Lipton, Z. (2021). Mixture
    proportion estimation and PU learning: a modern approach. NeurIPS.

    Examples
    --------
    >>> import numpy as np
    >>> from pufast import TopBin
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(4000, 2))
    >>> s = (X[:, 0] * X[:, 1] > 0) & (rng.random(4000) < 0.3)
    >>> round(TopBin().fit(X, s).label_frequency_, 1)
    0.3
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _form(self) -> str:
        return NUMBERS if self.estimator is None else ANYTHING

    def _estimate(self, data: Data, rng: np.random.Generator) -> float:
        base = self.estimator
        if base is None:
            base, data = _default(data)
        check_cross_fitting(base, self.cv, self.n_jobs)
        *_, table = fit_with_held_out_scores(base, data, self.cv, rng, self.n_jobs)
        return top_bin(table)


def _default(data: Data) -> tuple[Any, Data]:
    """The classifier for these rows, and the rows as it takes them."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    if sparse.issparse(data.X):
        n, p = data.X.shape
        if p > _DENSE_COLUMNS or n * p > _DENSE_ENTRIES:
            with config_context(enable_metadata_routing=True):
                linear = LeeLiuClassifier(1.0).set_fit_request(sample_weight=True)
            return make_pipeline(MaxAbsScaler(), linear), data
        data = replace(data, X=data.X.toarray())
    # Labels are a noisy copy of the classes, so learn more gently than is usual.
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05,
        max_leaf_nodes=15,
        l2_regularization=10.0,
        early_stopping=False,
    )
    return trees, data
