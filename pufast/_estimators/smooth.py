"""The model for tables."""

from typing import Any

import numpy as np

from pufast import _rules as rules
from pufast._data.arguments import check_flag
from pufast._data.data import TABLE
from pufast._estimators.likelihood import LikelihoodClassifier, likelihood_result
from pufast._plan import Plan
from pufast._reports.coefficients import explain
from pufast._result.result import Result
from pufast._smooth.fit import fit_smooth
from pufast._threads import one_blas_thread
from pufast._types import Input, Interval, Scheme


class PUSmoothClassifier(LikelihoodClassifier):
    """A non-linear model of positive and unlabeled rows, which takes raw tables.

    The log-odds of P(y=1|x) are a smooth effect for each column, plus interactions.
    Each is kept as far as the evidence supports it, so there is nothing to tune.

    X may be an array, or a pandas or polars frame, with numbers, booleans, categories,
    dates, free text and missing values. Up to 500 of its columns may vary. A Dask
    collection must hold numbers.

    Parameters
    ----------
    interactions : bool, default=True
        False makes the model additive.
    label_frequency : float, (low, high), estimator or None, default=None
        c, the share of positives that are labeled, or a range for it. None estimates
        it.
    class_prior : float, (low, high) or None, default=None
        P(y=1) or a range for it, if that is known instead of c.
    sampling : {"single", "case-control"}, default="single"
        Whether the rows are one sample, or the labeled ones were drawn apart from a
        sample of the whole population; see `PULogisticRegression`.
    categorical_features : list of names or positions, or None, default=None
        Columns of numbers that are codes for categories. Columns of strings, and those
        whose type is categorical, need not be listed.
    text_features : list of names or positions, or None, default=None
        The columns of free text. None takes those that hold many different sentences.
    label_features : list of names or positions, or None, default=None
        The columns that decide whether a positive gets its label, and not whether it
        is positive. The log-odds of a label are straight in their numbers, and have a
        step for each common level of their categories.
    robust : bool, default=False
        Take `sample_weight` for sampling weights, whose scale means nothing, and
        `groups` for clusters. Intervals then come from the sandwich estimator.
    tol : float, default=1e-5
        The Newton decrement at which a fit stops; see `PULogisticRegression`.
    max_iter : int, default=200
        The most Newton steps to take.
    {n_threads}
    {verbose}

    Attributes
    ----------
    {frequency_and_priors}
    label_coef_ : ndarray of shape (1, n_effects)
        The labelling effects, as `summary()` names them: one for a column of numbers,
        one for each level of a category but the commonest, and one for missing
        values.
    label_intercept_ : ndarray of shape (1,)
        The log-odds of a label where every one of the `label_features` is 0.
    {risk}
    {n_iter_and_converged}
    {classes_and_columns}

    Examples
    --------
    >>> import numpy as np
    >>> from pufast import PUSmoothClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(4000, 2))
    >>> s = (np.hypot(*X.T) < 1) & (rng.random(4000) < 0.3)
    >>> model = PUSmoothClassifier().fit(X, s)
    >>> round(model.label_frequency_, 1), model.predict([[0, 0], [2, 0]]).tolist()
    (0.3, [True, False])
    """

    _traits, _form = rules.SMOOTH, TABLE

    def __init__(
        self,
        interactions: bool = True,
        label_frequency: Any = None,
        class_prior: float | Interval | None = None,
        sampling: Scheme = "single",
        *,
        categorical_features: Any = None,
        text_features: Any = None,
        label_features: Any = None,
        robust: bool = False,
        tol: float = 1e-5,
        max_iter: int = 200,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.interactions = interactions
        self.label_frequency = label_frequency
        self.class_prior = class_prior
        self.sampling = sampling
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.label_features = label_features
        self.robust = robust
        self.tol = tol
        self.max_iter = max_iter
        self.n_threads = n_threads
        self.verbose = verbose

    def explain(self, X: Input) -> dict[str, np.ndarray]:
        """What each column of X adds to each row's log-odds.

        Parameters
        ----------
        X : array or DataFrame
            Rows with the fitted columns, in their order, and in memory.

        Returns
        -------
        table : dict of arrays
            It prints as a table, and `pandas.DataFrame` converts it. A row's entries
            add up to its `decision_function`. Each column of X has one, which is 0 for
            the average fitted row; `baseline` is that row's log-odds, and
            `interactions` is what the columns add together beyond their own effects. A
            column of X with one of those two names gets " (column)" added.
        """
        return explain(self._get_result(), X)

    def _check_parameters(self) -> None:
        check_flag("interactions", self.interactions)

    def _run(self, plan: Plan) -> Result:
        with one_blas_thread():
            return likelihood_result(plan, *fit_smooth(plan, self.interactions))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags
