"""The penalised model that chooses its own penalty."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse

from pufast import _rules as rules
from pufast._data.arguments import (
    check_Cs,
    check_jobs,
    check_number,
    check_random_state,
)
from pufast._data.capacity import check_row_copy, require_memory
from pufast._data.features import take_rows
from pufast._estimators.base import IntervalClassifier, keep_result
from pufast._estimators.likelihood import diagnose, linear_result, warn_if_vague
from pufast._estimators.logistic import PULogisticRegression
from pufast._inference.sampling import Sampling
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._plan import Plan
from pufast._reports.coefficients import coefficient_intervals
from pufast._result.predictors import Linear
from pufast._result.result import Result
from pufast._rules import Traits
from pufast._selection.fold_paths import FoldPaths, Model, ScoredPath
from pufast._selection.folds import Fold, check_cv, make_folds
from pufast._selection.routing import route
from pufast._solvers.minimize import penalty_grid
from pufast._solvers.result import Minimum
from pufast._solvers.stopping import conclude
from pufast._types import Floats, Input, Scheme
from pufast._warnings import warn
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
        held-out loss is 2% above its best, and the score is below its best.
    l1_ratio : float in [0, 1], default=1.0
        The share of the penalty that is L1. This and C mean what they do in
        scikit-learn's `LogisticRegression`.
    eps : float in (0, 1), default=1e-3
        A grid's weakest penalty over its strongest, which is the least that keeps every
        coefficient at 0. A ridge's grid starts where all coefficients shrink tenfold,
        and ends at the square of this share.
    {cv_to_choose_C}
    scoring : str, callable or None, default=None
        None is the mean log-likelihood of the labels. A string names a metric of
        `pufast.metrics.make_pu_scorer`. A callable is ``scorer(model, X, s)``, with
        `sample_weight` if there are weights; it gets arrays, and a model that can only
        predict. Higher is better, and ties go to the higher likelihood.
    label_frequency : float, estimator or None, default=None
        c, the share of positives that are labeled. None estimates it.
    class_prior : float or None, default=None
        P(y=1), if that is known instead of c.
    sampling : {"single", "case-control"}, default="single"
        Whether the rows are one sample, or the labeled ones were drawn apart from a
        sample of the whole population; see `PULogisticRegression`.
    random_state : int, Generator, RandomState or None, default=None
        Shuffles the rows when `cv` is a number. None is a fixed shuffle, so the
        same data gives the same fit.
    {fit_intercept}
    tol : float, default=1e-5
        The tolerance of each fit, as in `PULogisticRegression`.
    max_iter : int, default=200
        The most Newton steps in each fit.
    n_jobs : int or None, default=None
        Folds to fit at once, on threads. None is 1, and -1 is one for each core.
    n_threads : int or None, default=None
        Threads for the passes over the rows, divided among the jobs. None uses as
        many as OpenMP allows. The result depends neither on this nor on `n_jobs`.
    {verbose}

    Attributes
    ----------
    C_ : float
        The C with the best mean score, each fold counting by the weight of its
        held-out rows; of several that tie, the smallest.
    Cs_ : ndarray of shape (n_Cs,)
        The values fitted, in increasing order.
    scores_ : ndarray of shape (n_Cs, n_folds)
        The score of each on each fold's held-out rows.
    coef_path_ : ndarray or sparse array of shape (n_Cs, n_features)
        The coefficients fitted to all rows at each C. Sparse if X is.
    intercept_path_ : ndarray of shape (n_Cs,)
        The intercept at each C.
    {coef_and_intercept}
    {frequency_and_priors}
    {risk}
    n_iter_ : int
        Newton steps at `C_`, from its warm start.
    converged_ : bool
        Whether every fit along the paths converged.
    {classes_and_columns}

    References
    ----------
    Song, H. and Raskutti, G. (2020). PUlasso: high-dimensional variable selection with
    presence-only data. JASA 115(529).

    Examples
    --------
    >>> from pufast import PULogisticRegressionCV
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(20_000, label_frequency=0.3, random_state=0)
    >>> round(PULogisticRegressionCV().fit(X, s).label_frequency_, 1)
    0.3
    """

    _traits = rules.CROSS_VALIDATED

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
        sampling: Scheme = "single",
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

    def coef_interval(self, level: float = 0.95) -> Floats:
        """Refuse: a penalty that was chosen on the same rows leaves no intervals.

        Parameters
        ----------
        {level}

        Raises
        ------
        ValueError
            Always.
        """
        return coefficient_intervals(self._get_result(), level)

    def _check_parameters(self) -> Traits:
        check_jobs(self.n_jobs)
        check_Cs(self.Cs, finite=True)
        check_number("eps", self.eps, 1e-30, 1, "[)")
        _scorer(self.scoring, 1.0, 0.5)
        check_cv(self.cv)
        lasso = check_number("l1_ratio", self.l1_ratio, 0, 1, "[]")
        return rules.L1 if lasso else frozenset()

    def _run(self, plan: Plan) -> Result:
        data, design, c = plan.data, plan.design, plan.c
        Cs, l1_ratio = check_Cs(self.Cs, finite=True), float(self.l1_ratio)
        folds = make_folds(data, self.cv, check_random_state(self.random_state))
        check_row_copy(data.X, max(len(fold.test) for fold in folds))
        dense = not sparse.issparse(data.X)
        n_Cs = Cs if isinstance(Cs, int) else Cs.size
        size = 8 * n_Cs * dense * (data.schema.width or 0)
        require_memory(size, f"A path of {n_Cs:,} penalties", "Lower Cs")
        jobs = 1 if self.n_jobs is None else int(effective_n_jobs(self.n_jobs))
        paths, about_c = FoldPaths(folds, design, l1_ratio, jobs), None
        if c is None:
            with plan.request.progress("Estimating c") as limits:
                c, about_c = paths.estimate_frequency(self.eps, limits)
        sampling = plan.sampling(c)
        if isinstance(Cs, int):
            Cs = penalty_grid(design, c, l1_ratio, Cs, self.eps)
        found = self._search(plan, paths, Cs, sampling)
        C = float(Cs[found.best])
        objective = Objective(design, elastic_net(design, C, l1_ratio))
        solution = conclude(objective, found.result)
        solution = solution._replace(status=solution.status or found.status)
        diagnose(plan, design, sampling, solution)
        if about_c is not None:
            warn_if_vague(sampling, about_c, solution)
        coefs = data.kept.widen(found.coefs)
        return linear_result(
            plan,
            sampling,
            solution,
            C_=C,
            Cs_=Cs[: len(found.scores)],
            scores_=found.scores,
            coef_path_=coefs.toarray() if dense else coefs,
            intercept_path_=found.intercepts - sampling.shift,
        )

    def _search(
        self, plan: Plan, paths: FoldPaths, Cs: Floats, sampling: Sampling
    ) -> ScoredPath:
        """Follow the paths, and warn if the choice is not to be trusted."""
        automatic, scorer = isinstance(self.Cs, Integral), None
        if self.scoring is not None:
            metric = _scorer(self.scoring, sampling.c, plan.share)
            scorer = partial(self._score, plan, metric, sampling)
        with plan.request.progress("Path", len(Cs)) as limits:
            found = paths.search(Cs, sampling.c, scorer, limits, automatic)
        losses, chosen = found.losses, found.losses[found.best]
        rising = paths.clearly_above(losses[3 * (len(losses) - 1) // 4], losses[-1])
        if automatic and rising and len(Cs) > 4 and found.best == len(Cs) - 1:
            warn(
                "The held-out fit was still improving at the grid's weakest penalty. "
                "Put the features on one scale, as StandardScaler does, or lower eps."
            )
        flat = isinstance(self.scoring, str) and 2 * chosen > losses[0] + min(losses)
        if flat and paths.clearly_above(chosen, min(losses)):
            warn(
                f"scoring={self.scoring!r} chose a nearly constant model, though "
                "others fit the held-out labels clearly better. A threshold of 0.5 "
                'suits neither rare nor common classes: use scoring=None or "roc_auc".'
            )
        return found

    def _score(
        self,
        plan: Plan,
        scorer: Callable[..., float],
        sampling: Sampling,
        C: float,
        fit: Model,
        result: Minimum,
        fold: Fold,
    ) -> float:
        """Score one fit on a fold. The scorer predicts, so it is given an estimator."""
        rows = fold.data.take_as(fold.test, take_rows(fold.data.whole, fold.test))
        model = PULogisticRegression(float(C), self.l1_ratio, sampling=self.sampling)
        coef, intercept = rows.kept.widen(fit[0]), fit[1] - sampling.shift
        linear = Linear(coef[None], np.array([intercept]), True, np.empty(0))
        details = {"n_iter_": result.n_iter, "converged_": not result.status}
        fitted = Result.of_fit(plan, linear, sampling, math.nan, **details)
        keep_result(model, replace(fitted, schema=rows.schema._replace(names=None)))
        labels = rows.classes[rows.labeled.astype(np.intp)]
        keywords = route(scorer, "score", rows.keywords)
        with fold.named_in_errors():
            score = float(scorer(model, rows.X, labels, **keywords))
        if np.isnan(score):
            raise ValueError(
                f"scoring gave NaN at C={C:.3g} in {fold.name}, so the values of C "
                "cannot be compared. It must give a number for every fold, even when "
                "every coefficient is 0."
            )
        return score


def _area(
    c: float, share: float, model: Any, X: Input, y: Input, sample_weight: Input = None
) -> float:
    """ROC AUC on a fold. If its labeled share reaches c, raise c to keep the prior."""
    seen = np.average(y == model.classes_[1], weights=sample_weight)
    c, z = c if seen < c else min(c * seen / share, 1.0), model.decision_function(X)
    return estimated_roc_auc(y, z, label_frequency=c, sample_weight=sample_weight)


def _scorer(scoring: Any, c: float, share: float) -> Callable[..., float]:
    if scoring is None or callable(scoring):
        return scoring
    if isinstance(scoring, str) and scoring == "roc_auc":
        return partial(_area, c, share)
    try:
        return make_pu_scorer(scoring, label_frequency=c)
    except ValueError as error:
        raise ValueError(
            f"scoring must be None, a callable, or the name of a PU metric: {error}"
        ) from None
