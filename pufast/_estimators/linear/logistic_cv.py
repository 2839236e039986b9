"""The penalised model that chooses its own penalty."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse

from pufast._design.design import Design
from pufast._estimators.diagnostics import warn_of_status
from pufast._estimators.intervals import IntervalClassifier
from pufast._estimators.known_frequency import (
    check_sampling,
    is_case_control,
    known_frequency,
)
from pufast._estimators.linear.logistic import PULogisticRegression
from pufast._estimators.progress import progress
from pufast._inference.sampling.case_control import population_prior
from pufast._inference.uncertainty import Uncertainty
from pufast._penalties import ElasticNet
from pufast._selection.fold_paths import Fit, FoldPaths
from pufast._selection.folds import check_cv, check_random_state, make_splits
from pufast._solvers.paths import penalty_grid
from pufast._solvers.result import Result, Status
from pufast._types import Data, Floats
from pufast._validation.capacity import check_path, check_row_copy
from pufast._validation.parameters import check_Cs, check_jobs, check_number
from pufast._validation.problem import Problem, check_problem
from pufast.metrics import estimated_roc_auc, make_pu_scorer


class PULogisticRegressionCV(IntervalClassifier):
    """Lasso, elastic-net or ridge PU regression, with C chosen by cross-validation.

    A warm-started path of penalties is fitted to each fold and to all rows, with one
    label frequency c throughout. If c is not given, it is estimated first, from the
    held-out scores of a rough path, so that the penalty does not push it to 1.

    The penalty is on the raw coefficients: put the features on one scale first.

    Parameters
    ----------
    Cs : int, float or array-like of floats, default=30
        The values of C to choose from. An integer asks for a log-spaced grid of that
        size, from the largest useful penalty. Such a grid is abandoned once the
        held-out fit has become clearly worse than its best.
    l1_ratio : float in [0, 1], default=1.0
        The share of the penalty that is L1. This and C mean what they do in
        scikit-learn's `LogisticRegression`.
    eps : float in (0, 1), default=1e-3
        A grid's weakest penalty over its strongest; squared for a ridge.
    cv : int, float, splitter or iterable, default=5
        A number of stratified folds, lowered if labeled rows are fewer; the share of
        the rows in one stratified validation split; a scikit-learn splitter; or
        (train, test) pairs of indices.
    scoring : str, callable or None, default=None
        None is the mean log-likelihood of the labels. A string names a metric of
        `pufast.metrics.make_pu_scorer`. A callable is ``scorer(model, X, s)``, with
        `sample_weight` if there are weights; higher is better.
    label_frequency : float, estimator or None, default=None
        c, the share of positives that are labeled. None estimates it.
    class_prior : float or None, default=None
        P(y=1), if that is known instead of c.
    sampling : {"single", "case-control"}, default="single"
        As in `PULogisticRegression`.
    random_state : int, Generator, RandomState or None, default=None
        Shuffles the rows when `cv` is a number. None is a fixed shuffle, so the
        same data gives the same fit.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    tol : float, default=1e-5
        The tolerance of each fit, as in `PULogisticRegression`.
    max_iter : int, default=200
        The most Newton steps in each fit.
    n_jobs : int or None, default=None
        Folds to fit at once, on threads. None is 1, and -1 is one for each core.
    n_threads : int or None, default=None
        Threads for the passes over the rows, divided among the jobs. None uses as
        many as OpenMP allows. The result depends neither on this nor on `n_jobs`.
    verbose : int, default=0
        Show a progress bar if positive.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
    intercept_ : ndarray of shape (1,)
    C_ : float
        The C with the best mean score; of several that tie, the smallest.
    Cs_ : ndarray of shape (n_Cs,)
        The values fitted, in increasing order.
    scores_ : ndarray of shape (n_Cs, n_folds)
        The score of each on each fold's held-out rows.
    coef_path_ : ndarray or sparse array of shape (n_Cs, n_features)
        The coefficients fitted to all rows at each C. Sparse if X is.
    intercept_path_ : ndarray of shape (n_Cs,)
    label_frequency_ : float
        c, estimated or as given.
    class_prior_ : float
        P(y=1) in the population.
    unlabeled_prior_ : float
        The share of positives among the unlabeled rows.
    risk_ : float
        The mean negative log-likelihood of the labels, without the penalty.
    n_iter_ : int
        Newton steps at `C_`, from its warm start.
    converged_ : bool
        Whether every fit along the paths converged.
    classes_ : ndarray of shape (2,)
        The unlabeled and the labeled value of y.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set when X has column names that are strings.

    Examples
    --------
    >>> from pufast import PULogisticRegressionCV
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(20_000, label_frequency=0.3, random_state=0)
    >>> round(PULogisticRegressionCV().fit(X, s).label_frequency_, 1)
    0.3
    """

    def __init__(
        self,
        Cs: Any = 30,
        l1_ratio: float = 1.0,
        *,
        eps: float = 1e-3,
        cv: Any = 5,
        scoring: str | Callable[..., float] | None = None,
        label_frequency: Any = None,
        class_prior: float | None = None,
        sampling: str = "single",
        random_state: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-5,
        max_iter: int = 200,
        n_jobs: int | None = None,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.Cs = Cs
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.cv = cv
        self.scoring = scoring
        self.label_frequency = label_frequency
        self.class_prior = class_prior
        self.sampling = sampling
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to rows X and labels y, whose higher value marks the known positives."""
        threads = self._check_solver_parameters()
        check_jobs(self.n_jobs)
        jobs = 1 if self.n_jobs is None else int(effective_n_jobs(self.n_jobs))
        Cs = check_Cs(self.Cs, finite=True)
        l1_ratio = check_number("l1_ratio", self.l1_ratio, 0, 1, "[]")
        eps = check_number("eps", self.eps, 1e-30, 1, "[)")
        _scorer(self.scoring, 1.0, 0.5)
        check_cv(self.cv)
        check_sampling(self)
        rng = check_random_state(self.random_state)
        problem = check_problem(self, X, y, sample_weight)
        design = problem.design(self.fit_intercept, threads)
        given = self.label_frequency, self.class_prior
        c = known_frequency(*given, X, problem, design.share, self.sampling)
        known = "nothing" if c is None else "c" if self.class_prior is None else "prior"

        splits = make_splits(self.cv, problem.X, problem.labeled, problem.weight, rng)
        check_row_copy(problem.X, max(len(test) for _, test in splits))
        if not sparse.issparse(problem.X):
            check_path(Cs if isinstance(Cs, int) else len(Cs), design.n_features)
        folds = FoldPaths(problem, design, [s for s in splits if len(s[1])], jobs)
        spread = undefined = Uncertainty.undefined(
            "the penalty was chosen on the same rows, and shrinks the coefficients. "
            "Use PULogisticRegression with l1_ratio=0"
        )
        if c is None:
            with progress(self.verbose, "Estimating c") as monitor:
                c, spread = folds.estimate_frequency(
                    l1_ratio, eps, self.max_iter, monitor
                )
        if isinstance(Cs, int):
            Cs = penalty_grid(design, c, l1_ratio, Cs, eps)
        result, status = self._follow_path(problem, design, folds, Cs, c)

        self._set_minimum(problem, ElasticNet(design, self.C_, l1_ratio), result, c)
        if self.converged_ and status != Status.CONVERGED:
            self.converged_ = False
            warn_of_status(self, status)
        self._set_uncertainty(design, undefined, known)
        self._warn_if_vague(spread)
        return self

    def _follow_path(
        self, problem: Problem, design: Design, folds: FoldPaths, Cs: Floats, c: float
    ) -> tuple[Result, Status]:
        """Keep the path; return the chosen fit to all rows, and the worst status."""
        scorer = _scorer(self.scoring, c, design.share)
        automatic = isinstance(self.Cs, Integral)
        walk = folds.walk(
            Cs, self.l1_ratio, c, tol=self.tol, max_iter=self.max_iter, whole=True
        )
        scores, losses, coefs, intercepts = [], [], [], []
        best, best_score, status = None, -np.inf, Status.CONVERGED
        best_loss = np.inf
        with progress(self.verbose, "Path", len(Cs)) as monitor:
            for C, (*fits, whole) in zip(Cs, walk, strict=True):
                status = max(status, *(fit.result.status for fit in (*fits, whole)))
                model = self._candidate(problem, whole, C, c, design.share)
                coefs.append(sparse.csr_array(model.coef_))
                intercepts.append(model.intercept_[0])
                models = (self._candidate(problem, f, C, c, design.share) for f in fits)
                pairs = zip(models, fits, strict=True)
                scores.append([_score(scorer, m, problem, f) for m, f in pairs])
                score = float(np.mean(scores[-1]))
                losses.append(folds.held_out(fits, c)[1] if self.scoring else -score)
                if monitor is not None:
                    monitor(losses[-1], c)
                tied = abs(score - best_score) <= 1e-12 * abs(score)
                better = losses[-1] < best_loss - 1e-12 if tied else score > best_score
                if best is None or better:
                    best_loss = losses[-1]
                    best, best_score, self.C_ = whole.result, score, float(C)
                overfitted = folds.clearly_above(losses[-1], min(losses))
                if automatic and overfitted and score < best_score:
                    break
        rising = folds.clearly_above(losses[3 * (len(losses) - 1) // 4], losses[-1])
        if automatic and rising and len(Cs) > 4 and Cs[-1] == self.C_:
            warnings.warn(
                "The held-out fit was still improving at the grid's weakest penalty. "
                "Put the features on one scale, as StandardScaler does, or lower eps.",
                UserWarning,
                stacklevel=3,
            )
        assert best is not None
        flat = isinstance(self.scoring, str) and 2 * best_loss > losses[0] + min(losses)
        if flat and folds.clearly_above(best_loss, min(losses)):
            warnings.warn(
                f"scoring={self.scoring!r} chose a nearly constant model, though "
                "others fit the held-out labels clearly better. A threshold of 0.5 "
                'suits neither rare nor common classes: use scoring=None or "roc_auc".',
                UserWarning,
                stacklevel=3,
            )
        path = sparse.csr_array(sparse.vstack(coefs))
        self.coef_path_ = path if sparse.issparse(problem.X) else path.toarray()
        self.intercept_path_ = np.array(intercepts)
        self.Cs_, self.scores_ = Cs[: len(scores)], np.array(scores)
        return best, status

    def _candidate(
        self, problem: Problem, fit: Fit, C: float, c: float, share: float
    ) -> PULogisticRegression:
        """One fit of a path, as a model that a scorer can ask for predictions."""
        model = PULogisticRegression(float(C), self.l1_ratio, sampling=self.sampling)
        model.n_features_in_ = fit.design.n_features
        model._set_frequency(c, share)
        model._set_model(problem, fit.design, fit.result, fit.result.status)
        if is_case_control(self):
            prior = self.class_prior or population_prior(c, share)
            model.intercept_ -= model._set_population(prior, share)
        return model


def _area(
    c: float, share: float, model: Any, X: Data, y: Data, sample_weight: Data = None
) -> float:
    """ROC AUC on a fold. If its labeled share exceeds c, keep the prior instead."""
    seen = np.average(y == model.classes_[1], weights=sample_weight)
    c, z = c if seen < c else min(c * seen / share, 1.0), model.decision_function(X)
    return estimated_roc_auc(y, z, label_frequency=c, sample_weight=sample_weight)


def _scorer(scoring: Any, c: float, share: float) -> Callable[..., float]:
    if scoring is None:
        return PULogisticRegression.score
    if callable(scoring):
        return scoring
    if isinstance(scoring, str) and scoring == "roc_auc":
        return partial(_area, c, share)
    try:
        return make_pu_scorer(scoring, label_frequency=c)
    except ValueError as error:
        raise ValueError(
            f"scoring must be None, a callable, or the name of a PU metric: {error}"
        ) from None


def _score(
    scorer: Callable[..., float], model: Any, problem: Problem, fit: Fit
) -> float:
    rows = fit.held_out
    labels = problem.classes[problem.labeled[rows].astype(np.intp)]
    weights = {} if problem.weight is None else {"sample_weight": problem.weight[rows]}
    score = float(scorer(model, problem.X[rows], labels, **weights))
    if np.isnan(score):
        raise ValueError(
            f"scoring gave NaN at C={model.C:.3g}, so the values of C cannot be "
            "compared. It must give a number even when every coefficient is 0."
        )
    return score
