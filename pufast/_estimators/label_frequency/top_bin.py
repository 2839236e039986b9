"""The label frequency among the rows that a classifier is surest of."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import betaincinv
from sklearn import config_context
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from pufast._data.data import ANYTHING, NUMBERS, Data, read
from pufast._estimators.base import FrequencyEstimator
from pufast._estimators.lee_liu import LeeLiuClassifier
from pufast._selection.classifiers import (
    ScoreTable,
    check_cross_fitting,
    fit_with_held_out_scores,
    input_tags,
)
from pufast._types import Input

_DENSE_COLUMNS, _DENSE_ENTRIES = 1000, 20_000_000  # the most made dense for the trees
# Every cut is tried, so each one's bound must fail far more rarely than the best.
_TAIL = 1e-4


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
    cv : int, float, splitter or list of splits, default=5
        An integer gives that many shuffled, stratified folds, or one for each labeled
        row if those are fewer. A fraction holds out that share of the rows, once.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the splits of a numeric `cv`, and each `random_state` in `estimator`
        that is None. None is a fixed seed.
    n_jobs : int or None, default=None
        How many folds to fit at once, as in scikit-learn.

    Attributes
    ----------
    label_frequency_ : float
        c, kept between the share of labeled rows and 1.
    class_prior_ : float
        P(y=1) in the population.
    unlabeled_prior_ : float
        The share of positives among the unlabeled rows.

    `classes_`, `n_features_in_` and `feature_names_in_` are as in scikit-learn.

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

    def _read(self, X: Input, y: Input, sample_weight: Input) -> Data:
        form = NUMBERS if self.estimator is None else ANYTHING
        return read(X, y, sample_weight, type(self).__name__, form)

    def _estimate(self, data: Data, rng: np.random.Generator) -> float:
        base = self.estimator
        if base is None:
            base, data = _default(data)
        check_cross_fitting(base, self.cv, self.n_jobs)
        *_, table = fit_with_held_out_scores(base, data, self.cv, rng, self.n_jobs)
        return top_bin(table)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags = input_tags(self.estimator)
        return tags


def top_bin(table: ScoreTable, tail: float = _TAIL) -> float:
    """The labeled share above the cut with the highest Clopper-Pearson lower bound.

    A small bin is pure but noisy, and a large one takes in negatives. The bound is
    exact because normal approximations trust a bin of one or two labeled rows.
    """
    cuts = table.labeled[::-1] > 0  # unlabeled rows can only lower the bound
    labeled = np.cumsum(table.labeled[::-1])[cuts]
    unlabeled = np.cumsum(table.unlabeled[::-1])[cuts]
    bounds = betaincinv(labeled, unlabeled + 1, tail)
    best = np.argmax(np.nan_to_num(bounds))
    return float(labeled[best] / (labeled[best] + unlabeled[best]))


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
