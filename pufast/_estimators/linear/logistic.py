"""The recommended model."""

import math
from functools import partial
from typing import Any, Self

from pufast._estimators.intervals import IntervalClassifier
from pufast._estimators.known_frequency import check_sampling, known_frequency
from pufast._estimators.progress import progress
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.profile import describe_minimum
from pufast._inference.uncertainty import Uncertainty
from pufast._objective import Objective
from pufast._penalties import ElasticNet
from pufast._selection.wide import fit_wide
from pufast._solvers.minimize import find_minimum
from pufast._solvers.paths import find_sparse_minimum
from pufast._solvers.result import Result
from pufast._solvers.second_order import MAX_MATRIX_FEATURES, is_wide
from pufast._types import Data
from pufast._validation.large import check_large_problem
from pufast._validation.parameters import check_number


class PULogisticRegression(IntervalClassifier):
    """Logistic regression from positive and unlabeled rows.

    The model is P(y=1|x) = sigmoid(coef . x + intercept), and each positive is
    labeled with the same probability c, whatever its features.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        "auto" weighs every c, and the strength of a ridge on the standardised
        features, by their evidence. A number is the inverse strength of a ridge on
        the raw coefficients, as in scikit-learn's `LogisticRegression`; it pushes
        the estimate of c upwards. `np.inf` gives maximum likelihood. Above 1,000
        features, "auto" finds a direction with a ridge, and fits its scale, the
        intercept and c to held-out scores; that needs an intercept, and ignores
        `warm_start`.
    l1_ratio : float in [0, 1], default=0.0
        The share of the penalty that is L1, as in scikit-learn: 0 is a ridge, 1 the
        lasso. Above 0 it needs a numeric C, and no intervals are defined.
        `PULogisticRegressionCV` chooses C, and keeps the penalty from biasing c.
    label_frequency : float, estimator or None, default=None
        c, the share of positives that are labeled. None estimates it with the
        coefficients.
    class_prior : float or None, default=None
        P(y=1), if that is known instead of c.
    sampling : {"single", "case-control"}, default="single"
        "single": the rows are one sample, in which some positives got a label.
        "case-control": the labeled rows are a sample of the positives, and the
        unlabeled rows a separate sample of the whole population. That needs an
        intercept, and takes no number for `label_frequency`. Either way, the
        probabilities and the intercept refer to the population.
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
    intercept_ : ndarray of shape (1,)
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
        class_prior: float | None = None,
        sampling: str = "single",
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
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to rows X and labels y, whose higher value marks the known positives."""
        threads = self._check_solver_parameters()
        if isinstance(self.C, str) and self.C != "auto":
            raise ValueError(f'C must be "auto" or a positive number; got {self.C!r}.')
        C = None if isinstance(self.C, str) else check_number("C", self.C, 0)
        l1_ratio = check_number("l1_ratio", self.l1_ratio, 0, 1, "[]")
        if C is None and l1_ratio > 0:
            raise ValueError(
                'C="auto" chooses a ridge only, so it cannot go with l1_ratio > 0. Use '
                "PULogisticRegressionCV to choose C by cross-validation, or give a "
                "numeric C."
            )
        check_sampling(self)
        problem = check_large_problem(self, X, y, sample_weight, self._needs_rows)
        design = problem.design(self.fit_intercept, threads)
        given = self.label_frequency, self.class_prior
        c = known_frequency(*given, X, problem, design.share, self.sampling)
        spread = None
        with progress(self.verbose, "Newton") as monitor:
            options: dict[str, Any] = {
                "tol": self.tol,
                "max_iter": self.max_iter,
                "start": self._warm_start(design, c),
                "monitor": monitor,
            }
            if C is None:
                wide = is_wide(design.n_features)
                fit = partial(fit_wide, problem) if wide else fit_by_evidence
                objective, result, spread = fit(design, c, **options)
            elif l1_ratio > 0 and math.isfinite(C):
                objective, result = find_sparse_minimum(
                    design, C, l1_ratio, c, **options
                )
            else:
                objective = Objective.penalised(design, C, free_c=c is None)
                result = find_minimum(objective, c, thorough=True, **options)
        self._set_minimum(problem, objective, result, c)
        known = "nothing" if c is None else "c" if self.class_prior is None else "prior"
        described = self._describe(objective, result, spread)
        self._set_uncertainty(design, described, known, result.hessian)
        self._warn_if_vague(spread or described)
        return self

    def _needs_rows(self, n_features: int) -> str | None:
        if self.l1_ratio > 0:
            return "l1_ratio > 0"
        if self.C == "auto" and is_wide(n_features):
            return f'C="auto" on more than {MAX_MATRIX_FEATURES:,} features'
        return super()._needs_rows(n_features)

    def _describe(
        self, objective: Objective, result: Result, posterior: Uncertainty | None
    ) -> Uncertainty:
        if isinstance(objective, ElasticNet):
            return Uncertainty.undefined(
                "an L1 penalty selects features and shrinks the rest. Use l1_ratio=0"
            )
        if is_wide(self.n_features_in_):
            return Uncertainty.undefined(
                f"X has more than {MAX_MATRIX_FEATURES:,} features"
            )
        if not self.converged_:
            return Uncertainty.undefined(
                "the fit did not converge. Follow its warning, and fit again"
            )
        if hasattr(self.label_frequency, "fit"):
            return Uncertainty.undefined(
                "c came from another estimator, whose error is not known. Leave "
                "label_frequency as None, or give it as a number"
            )
        return posterior or describe_minimum(objective, result)
