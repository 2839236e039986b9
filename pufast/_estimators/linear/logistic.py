"""The linear model."""

import math
from functools import partial
from typing import Any, Self

from pufast._design.design import Design
from pufast._estimators.knowledge import Knowledge, check_knowledge
from pufast._estimators.labelling import LabelTerms
from pufast._estimators.likelihood import Given, LikelihoodMixin
from pufast._estimators.linear.base import LinearClassifier
from pufast._estimators.linear.coefficients import CoefficientsMixin
from pufast._estimators.progress import progress
from pufast._estimators.survey import check_survey
from pufast._inference.labelling import with_labelling
from pufast._inference.profile import describe_minimum, penalty_decides, score_test
from pufast._inference.uncertainty import Estimate
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._reports.summary import Section
from pufast._selection.auto import fit_auto
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Monitor, Solution
from pufast._solvers.second_order import MAX_MATRIX_FEATURES, is_matrix_free
from pufast._solvers.stopping import conclude
from pufast._types import Data, Floats, Interval, Scheme
from pufast._validation.parameters import check_flag, check_number
from pufast._validation.problem import Problem


class PULogisticRegression(LikelihoodMixin, CoefficientsMixin, LinearClassifier):
    """Logistic regression from positive and unlabeled rows.

    The model is P(y=1|x) = sigmoid(coef . x + intercept), and each positive is
    labeled with the same probability c, unless `label_features` say otherwise.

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
    label_features : list of names or positions, or None, default=None
        The columns that decide whether a positive gets its label, and not whether it
        is positive. The chance of a label is then logistic in them, and c is its mean
        over the positives.
    robust : bool, default=False
        Take `sample_weight` for sampling weights, whose scale means nothing, and
        `groups` for clusters. Intervals then come from the sandwich estimator.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    tol : float, default=1e-5
        Stop when the Newton decrement is below this. The mean objective is then
        within about tol**2 of its minimum. With an L1 term, stop when each
        standardised coefficient is this close to optimality.
    max_iter : int, default=200
        The most Newton steps to take.
    warm_start : bool, default=False
        Start from the previous fit.
    n_threads : int or None, default=None
        None uses as many as OpenMP allows. The result does not depend on it.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        It is 0 for the `label_features`.
    intercept_ : ndarray of shape (1,)
    label_coef_ : ndarray of shape (1, n_label_features)
        Their effects on the log-odds that a positive gets its label, in the order in
        which they were listed.
    label_intercept_ : ndarray of shape (1,)
    label_frequency_ : float
        c, estimated or as given. For case-control samples, the labeled share of the
        positives in both together, which depends on their sizes.
    class_prior_ : float
        P(y=1) in the population.
    unlabeled_prior_ : float
        The share of positives among the unlabeled rows.
    risk_ : float
        The mean negative log-likelihood of the labels, without the penalty.
    n_iter_ : int
        Newton steps over all rows.
    converged_ : bool
    classes_ : ndarray of shape (2,)
        The unlabeled and the labeled value of y.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set when X has column names that are strings.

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

    _takes_dask = True

    def __init__(
        self,
        C: float | str = "auto",
        l1_ratio: float = 0.0,
        *,
        label_frequency: Any = None,
        class_prior: float | Interval | None = None,
        sampling: Scheme = "single",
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
        self.label_features = label_features
        self.robust = robust
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        groups: Data = None,
        **params: Any,
    ) -> Self:
        """Fit to rows X and labels y, whose higher value marks the known positives.

        With `robust=True`, rows with one value of `groups` are a cluster. `params` are
        for scikit-learn's metadata routing.
        """
        threads = self._check_solver_parameters()
        self._check_penalty()
        robust = check_flag("robust", self.robust)
        said = self.label_frequency, self.class_prior, self.sampling
        knowledge = check_knowledge(*said, self.fit_intercept, ranges=self.C == "auto")
        metadata = self._check_metadata(groups, params)
        problem = self._check_problem(X, y, sample_weight).with_metadata(metadata)
        labelling = self._check_label_features(X, knowledge)
        self._check_width(len(labelling) > 0)
        problem, survey = check_survey(problem, robust, knowledge)
        design = problem.design(self.fit_intercept, threads)
        c = knowledge.frequency(X, problem, design.share)
        allowed = c or knowledge.bounds(design.share)
        design = with_labelling(design, labelling, allowed, knowledge.is_pooled)

        with progress(self.verbose, "Newton") as monitor:
            found = self._solve(problem, design, allowed, monitor)
        given = Given(problem, knowledge, survey, c)
        store = partial(self._store_fit, problem, design)
        self._conclude(given, design, found, LabelTerms(labelling), store)
        return self

    @property
    def _class_coef(self) -> Floats:
        return self.coef_[0]

    def _store_fit(self, problem: Problem, design: Design, found: Estimate) -> None:
        self._widen_uncertainty(problem.kept)
        self._store_model(problem, design, found.solution, self._sampling.shift)

    def _sections(self, level: float) -> list[Section]:
        return super()._sections(level) + self._labelling_sections(level)

    def _check_width(self, has_labelling: bool) -> None:
        if not is_matrix_free(self.n_features_in_):
            return
        if ((has_labelling or self.robust) and self.C == "auto") or (
            has_labelling and self.l1_ratio
        ):
            asked = "label_features" if has_labelling else "robust=True"
            raise ValueError(
                f'With C="auto" or an L1 penalty, {asked} takes up to '
                f"{MAX_MATRIX_FEATURES:,} features, and X has {self.n_features_in_:,}. "
                "Give a numeric C with a ridge, or select some."
            )

    def _check_penalty(self) -> None:
        if not isinstance(self.C, str):
            check_number("C", self.C, 0)
        elif self.C != "auto":
            raise ValueError(f'C must be "auto" or a positive number; got {self.C!r}.')
        if check_number("l1_ratio", self.l1_ratio, 0, 1, "[]") and self.C == "auto":
            raise ValueError(
                'C="auto" chooses a ridge only, so it cannot go with l1_ratio > 0. Use '
                "PULogisticRegressionCV to choose C by cross-validation, or give a "
                "numeric C."
            )

    def _solve(
        self,
        problem: Problem,
        design: Design,
        given: float | Interval | None,
        monitor: Monitor | None,
    ) -> Estimate:
        options: dict[str, Any] = {"tol": self.tol, "max_iter": self.max_iter}
        c = None if isinstance(given, tuple) else given
        start = self._warm_start(problem, design, c)
        if self.C == "auto":
            return fit_auto(problem, design, given, start, monitor=monitor, **options)
        penalty = elastic_net(design, float(self.C), float(self.l1_ratio))
        objective = Objective(design, penalty, free_c=c is None)
        result = find_minimum(
            objective, c, start=start, monitor=monitor, thorough=True, **options
        )
        solution = conclude(objective, result)
        found = describe_minimum(objective, solution)
        if c is not None:
            return found._replace(score_test=score_test(objective, solution))
        if found.uncertainty.kind == "profile" and penalty_decides(objective, solution):
            # The profile's interval would be as narrow, and as wrong, as the penalty.
            posterior = fit_auto(problem, design, None, None, **options).uncertainty
            return found._replace(about_c=posterior)
        return found

    def _needs_rows(self, n_features: int) -> str | None:
        if self.l1_ratio > 0:
            return "l1_ratio > 0"
        if self.C == "auto" and is_matrix_free(n_features):
            return f'C="auto" on more than {MAX_MATRIX_FEATURES:,} features'
        return super()._needs_rows(n_features)

    def _lacks_intervals(self, knowledge: Knowledge, solution: Solution) -> str | None:
        if self.l1_ratio > 0 and math.isfinite(float(self.C)):
            return "an L1 penalty selects features and shrinks the rest. Use l1_ratio=0"
        if self.C != "auto" and is_matrix_free(self.n_features_in_):
            return f'X has more than {MAX_MATRIX_FEATURES:,} features. Use C="auto"'
        return super()._lacks_intervals(knowledge, solution)
