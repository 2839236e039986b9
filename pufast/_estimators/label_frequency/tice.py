"""The label frequency from a decision tree's lower bounds."""

import warnings
from typing import Any

import numpy as np

from pufast._estimators.label_frequency.base import FrequencyEstimator
from pufast._inference.tice import MIN_ROWS, tice
from pufast._types import Data
from pufast._validation.capacity import require_memory
from pufast._validation.parameters import check_count
from pufast._validation.problem import Problem


class TIcE(FrequencyEstimator):
    """Estimate c by tree induction (Bekker and Davis, 2018).

    In any subset of rows, the labeled share less a margin for chance is a lower
    bound on c. A tree grown on one fold looks for subsets that are nearly all
    positive, and the other folds' rows give the bounds. No model of P(y=1|x) is
    assumed, but the estimate is too low where no such subset exists.

    Parameters
    ----------
    n_folds : int, default=5
        The number of stratified folds, each of which grows a tree.
    max_splits : int, default=500
        The most splits in a tree.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the folds. None is a fixed seed.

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

    Notes
    -----
    A node with T >= 10 rows, L of them labeled, gives the bound
    ``L/T - sqrt(c (1-c) (1-d) / (d T))``, where ``d = max(0.025, 1 / (1 + 0.004 n))``
    for n rows outside the tree's fold. The folds' best bounds are averaged, first
    with c = 0.5 in the margin and then with that result.

    The node with the best bound on the tree's own rows is split first, four ways, at
    the quarters of the range of the column that gives a child the highest
    ``L / (T + 5)``. Transform columns with long tails first. Weights count as rows,
    so their scale matters.

    Examples
    --------
    >>> import numpy as np
    >>> from pufast import TIcE
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((50_000, 2))
    >>> s = (X[:, 0] > 0.5) & (rng.random(50_000) < 0.3)
    >>> round(TIcE().fit(X, s).label_frequency_, 1)
    0.3
    """

    def __init__(
        self, *, n_folds: int = 5, max_splits: int = 500, random_state: Any = None
    ) -> None:
        self.n_folds = n_folds
        self.max_splits = max_splits
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_count("n_folds", self.n_folds, 2)
        check_count("max_splits", self.max_splits)

    def _estimate(self, X: Data, problem: Problem, rng: np.random.Generator) -> float:
        require_memory(2 * problem.X.size, "Binning X", "Fit to a sample of the rows")
        weight = problem.weight
        if weight is None:
            weight = np.ones(len(problem.labeled))
        if weight.sum() * (1 - 1 / self.n_folds) < MIN_ROWS:
            warnings.warn(
                f"TIcE needs {MIN_ROWS} rows outside each fold, and has "
                f"{weight.sum():g} in all, so its estimate says little. Pass more "
                "rows. Weights count as rows: scale them up if they are fractions.",
                UserWarning,
                stacklevel=3,
            )
        return tice(
            problem.X,
            problem.labeled,
            weight,
            n_folds=int(self.n_folds),
            max_splits=int(self.max_splits),
            rng=rng,
        )
