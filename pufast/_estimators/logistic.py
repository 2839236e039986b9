"""The linear model."""

import math
from collections.abc import Callable
from typing import Any

from pufast import _rules as rules
from pufast._data.arguments import check_number
from pufast._data.data import NUMBERS, TABLE, BadColumn, Data
from pufast._data.features import column_names, holds_numbers
from pufast._estimators.likelihood import LikelihoodClassifier, likelihood_result
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.profile import fit_penalised
from pufast._inference.totals import recount
from pufast._penalties import elastic_net
from pufast._plan import Plan, Request, make_plan
from pufast._reports.coefficients import coefficient_intervals
from pufast._result.result import Result
from pufast._rules import Traits
from pufast._selection.wide import fit_wide
from pufast._types import Floats, Input, Interval, Scheme


class PULogisticRegression(LikelihoodClassifier):
    """Logistic regression from positive and unlabeled rows.

    The model is P(y=1|x) = sigmoid(coef . x + intercept), and each positive is
    labeled with the same probability c, unless `label_features` say otherwise.

    X may be a matrix of numbers, or a raw table in memory, with categories, dates, free
    text and missing values. A table is turned into features, which `coef_table` names:
    each level of a category is compared with the commonest, and free text is one score.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        "auto" weighs every c, and the strength of a ridge on the standardised
        features, by their evidence. A number is the inverse strength of a ridge on
        the raw coefficients, as in scikit-learn's `LogisticRegression`; it pushes
        the estimate of c upwards. `np.inf` gives maximum likelihood. Above 1,000
        features that vary, "auto" finds a direction with a ridge, and fits its scale,
        the intercept and c to held-out scores; that needs an intercept, and ignores
        `warm_start`.
    l1_ratio : float in [0, 1], default=0.0
        The share of the penalty that is L1, as in scikit-learn: 0 is a ridge, 1 the
        lasso. Above 0 it needs a numeric C, and no intervals are defined.
        `PULogisticRegressionCV` chooses C, and keeps the penalty from biasing c.
    label_frequency : float, (low, high), estimator or None, default=None
        c, the share of positives that are labeled. None estimates it with the
        coefficients. A number is taken as exact. With C="auto", a range known from
        elsewhere confines the estimate and its interval.
    class_prior : float, (low, high) or None, default=None
        P(y=1) or a range for it, if that is known instead of c.
    sampling : {"single", "case-control"}, default="single"
        "single": the rows are one sample, in which some positives got a label.
        "case-control": the labeled rows are a sample of the positives, and the
        unlabeled rows a separate sample of the whole population. That needs an
        intercept, and takes no number for `label_frequency`. Either way, the
        probabilities and the intercept refer to the population.
    categorical_features : list of names or positions, or None, default=None
        Columns of numbers that are codes for categories. Other strings need not be
        listed. Do list digits, and a categorical column of numbers: in a frame of
        nothing but numbers, they are fitted as numbers, with a warning.
    text_features : list of names or positions, or None, default=None
        The columns of free text. None takes those that hold many different sentences.
    label_features : list of names or positions, or None, default=None
        The columns that decide whether a positive gets its label, and not whether it
        is positive. The chance of a label is then logistic in them, and c is its mean
        over the positives.
    robust : bool, default=False
        Take `sample_weight` for sampling weights, whose scale means nothing, and
        `groups` for clusters. Intervals then come from the sandwich estimator.
    {fit_intercept}
    tol : float, default=1e-5
        Stop when the Newton decrement is below this. The mean objective is then
        within about tol**2 of its minimum. With an L1 term, stop when each
        standardised coefficient is this close to optimality. If "auto" estimates c,
        a tol below 0.05 / sqrt(n_samples) would be lost in the noise and is raised.
    max_iter : int, default=200
        The most Newton steps to take.
    warm_start : bool, default=False
        Start from the previous fit.
    {n_threads}
    {verbose}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        Each feature's effect on the log-odds of being positive. It is 0 for the
        `label_features`. For a raw table, it has an entry for each row of `coef_table`.
    intercept_ : ndarray of shape (1,)
        The log-odds where every feature is 0.
    label_coef_ : ndarray of shape (1, n_label_features)
        The effects of the `label_features` on the log-odds that a positive gets its
        label, in the order in which they were listed.
    label_intercept_ : ndarray of shape (1,)
        The log-odds of a label where every one of the `label_features` is 0.
    label_frequency_ : float
        c, estimated or as given. For case-control samples, the labeled share of the
        positives in both together, which depends on their sizes.
    {priors}
    {risk}
    n_iter_ : int
        Newton steps over all rows. With "auto", those of the first or the last solve.
    converged_ : bool
        Whether the fit converged. One that did not also warns.
    {classes_and_columns}

    References
    ----------
    Wawrzeńczyk, A. and Mielniczuk, J. (2022). Revisiting strategies for fitting
    logistic regression for positive and unlabeled data. AMCS 32(2).

    MacKay, D. (1992). The evidence framework applied to classification networks. Neural
    Computation 4(5).

    Minka, T. (2001). Expectation propagation for approximate Bayesian inference. UAI.

    Examples
    --------
    >>> from pufast import PULogisticRegression
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(50_000, label_frequency=0.3, random_state=0)
    >>> round(PULogisticRegression().fit(X, s).label_frequency_, 1)
    0.3
    """

    _traits = rules.LOGISTIC
    coef_: Floats
    intercept_: Floats

    def __init__(
        self,
        C: float | str = "auto",
        l1_ratio: float = 0.0,
        *,
        label_frequency: Any = None,
        class_prior: float | Interval | None = None,
        sampling: Scheme = "single",
        categorical_features: Any = None,
        text_features: Any = None,
        label_features: Any = None,
        robust: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-5,
        max_iter: int = 200,
        warm_start: bool = False,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.label_frequency = label_frequency
        self.class_prior = class_prior
        self.sampling = sampling
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.label_features = label_features
        self.robust = robust
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.verbose = verbose

    def coef_interval(self, level: float = 0.95) -> Floats:
        """An interval for each coefficient, which allows for c being estimated.

        Parameters
        ----------
        {level}

        Returns
        -------
        ends : ndarray of shape (n_features, 2)
            The low and the high ends. They are NaN where the data say nothing: for a
            constant column, one of the `label_features`, or a full set of dummies
            without a penalty.

        Raises
        ------
        ValueError
            If the coefficients have no intervals. The message says why.
        """
        return coefficient_intervals(self._get_result(), level)

    def _check_parameters(self) -> Traits:
        traits = rules.AUTO
        if not isinstance(self.C, str):
            traits = rules.NUMERIC_C
            if math.isinf(check_number("C", self.C, 0)):
                traits |= rules.NO_PENALTY
        elif self.C != "auto":
            raise ValueError(f'C must be "auto" or a positive number; got {self.C!r}.')
        is_lasso = check_number("l1_ratio", self.l1_ratio, 0, 1, "[]") > 0
        return traits | rules.L1 if is_lasso else traits

    def _plan(self, request: Request, X: Input, rows: Callable[[str], Data]) -> Plan:
        """Plan X as numbers, or as a table if it is one or the first pass finds NaN."""
        is_declared = request.traits & (rules.CATEGORIES | rules.TEXT_FEATURES)
        if not is_declared and holds_numbers(X):
            try:
                return make_plan(request, rows(NUMBERS))
            except BadColumn:
                if request.traits & rules.DASK or column_names(X) is None:
                    raise
        return make_plan(request, rows(TABLE))

    def _run(self, plan: Plan) -> Result:
        design, start = plan.design, plan.warm_start(plan.c)
        with plan.request.progress("Newton") as limits:
            if not plan.traits & rules.AUTO:
                penalty = elastic_net(design, float(self.C), float(self.l1_ratio))
                found = fit_penalised(design, penalty, plan.c, limits, start)
            elif plan.traits & rules.WIDE:  # the evidence needs a p x p matrix
                # No warm start, as an earlier fit may have seen the held-out rows.
                found = fit_wide(plan.data, design, plan.allowed, limits)
            else:
                found = fit_by_evidence(
                    design, plan.allowed, limits, start, tempering=plan.tempering
                )
        if plan.encoding and plan.encoding.scores:
            found = recount(found, design, plan.predicted_design())
        return likelihood_result(plan, design, found)
