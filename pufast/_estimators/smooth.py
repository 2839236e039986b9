"""The model for tables."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pufast._design.design import Design
from pufast._design.view import CURVE, Basis
from pufast._estimators.base import BinaryClassifier, batch_by_batch
from pufast._estimators.diagnostics import warn_of_weights
from pufast._estimators.knowledge import check_knowledge
from pufast._estimators.labelling import LabelTerms
from pufast._estimators.likelihood import Given, LikelihoodMixin
from pufast._estimators.progress import progress
from pufast._estimators.survey import check_survey
from pufast._inference.uncertainty import Estimate, Uncertainty
from pufast._reports.effects import column_names, effect_section, explanation
from pufast._smooth.covariance import Covariance
from pufast._smooth.effects import Effects, find_effects
from pufast._smooth.fit import Setting, fit_smooth
from pufast._smooth.predict import contributions, expand, predict
from pufast._smooth.sample import Sample, draw_sample
from pufast._smooth.terms import additive_basis
from pufast._solvers.result import Status
from pufast._threads import one_blas_thread
from pufast._types import Data, Floats, Indices, Interval, Scheme
from pufast._validation.cells import Column
from pufast._validation.lazy import is_dask, refuse_dask
from pufast._validation.models import feature_names
from pufast._validation.parameters import check_flag, check_solver, check_threads
from pufast._validation.problem import Problem
from pufast._validation.table import check_table, check_table_problem, read_table
from pufast._warnings import warn


class PUSmoothClassifier(LikelihoodMixin, BinaryClassifier):
    """A non-linear model of positive and unlabeled rows, which takes raw tables.

    The log-odds of P(y=1|x) are a smooth effect for each column, plus interactions.
    Each is kept as far as the evidence supports it, so there is nothing to tune.

    X may be an array, or a pandas or polars frame of up to 500 columns, with numbers,
    booleans, text, categories, dates and gaps. A Dask collection must hold numbers.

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
        As in `PULogisticRegression`.
    categorical_features : list of names or positions, or None, default=None
        Columns of numbers that are codes for categories. Text and category columns
        need not be listed.
    label_features : list of names or positions, or None, default=None
        The columns that decide whether a positive gets its label, and not whether it
        is positive. The log-odds of a label are straight in their numbers, and have a
        step for each common level of their categories.
    robust : bool, default=False
        Take `sample_weight` for sampling weights, whose scale means nothing, and
        `groups` for clusters. Intervals then come from the sandwich estimator.
    tol : float, default=1e-5
    max_iter : int, default=200
    n_threads : int or None, default=None
    verbose : int, default=0
        As in `PULogisticRegression`.

    Attributes
    ----------
    label_frequency_ : float
        c, estimated or as given.
    class_prior_ : float
        P(y=1) in the population.
    unlabeled_prior_ : float
        The share of positives among the unlabeled rows.
    label_coef_ : ndarray of shape (1, n_effects)
        The labelling effects, as `summary()` names them: one for a column of numbers,
        one for each level of a category but the commonest, and one for gaps.
    label_intercept_ : ndarray of shape (1,)

    `risk_`, `n_iter_`, `converged_`, `classes_`, `n_features_in_` and
    `feature_names_in_` are as in `PULogisticRegression`.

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

    def __init__(
        self,
        interactions: bool = True,
        label_frequency: Any = None,
        class_prior: float | Interval | None = None,
        sampling: Scheme = "single",
        *,
        categorical_features: Any = None,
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
        self.label_features = label_features
        self.robust = robust
        self.tol = tol
        self.max_iter = max_iter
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
        threads = check_solver(self)
        interactions = check_flag("interactions", self.interactions)
        robust = check_flag("robust", self.robust)
        said = self.label_frequency, self.class_prior, self.sampling
        knowledge = check_knowledge(*said, ranges=True)
        metadata = self._check_metadata(groups, params)
        problem, columns = self._check_problem(X, y, sample_weight)
        labelling = self._check_label_features(X, knowledge)
        problem, survey = check_survey(
            problem.with_metadata(metadata), robust, knowledge
        )
        rows, weights, _ = problem.strata()
        share = float(weights[1] / weights.sum())
        c = knowledge.frequency(X, problem, share)
        allowed = c or knowledge.bounds(share)
        setting = Setting(allowed, {*labelling}, knowledge.is_pooled, interactions)

        source = problem.source(threads)
        sample = draw_sample(source, float(weights.sum()), share)
        categorical = {j for j, column in enumerate(columns) if column.is_categorical}
        basis = additive_basis(source, sample, categorical, setting.labelling)
        warn_of_weights(sample, float(weights.sum() / rows.sum()))
        for j in np.setdiff1d(labelling, basis.sources):
            warn(
                f"Column {feature_names(self)[j]!r} of label_features is ignored: it "
                "is constant, or has no two levels that are common enough to compare."
            )
        with one_blas_thread(), progress(self.verbose, "Newton") as monitor:
            options = {"tol": self.tol, "max_iter": self.max_iter, "monitor": monitor}
            design, found = fit_smooth(source, sample, basis, setting, **options)
            self._columns = [column._asdict() for column in columns]
            given = Given(problem, knowledge, survey, c)
            store = partial(self._store_fit, problem, design, sample)
            self._conclude(given, design, found, _label_terms(basis, labelling), store)
        return self

    def decision_function(self, X: Data) -> Floats:
        """The log-odds that each row is positive: shape (n_samples,)."""
        check_is_fitted(self)
        return self._predict(X, self._class_coef, self._intercept)

    def explain(self, X: Data) -> dict[str, np.ndarray]:
        """What each column of X adds to each row's log-odds.

        Returns
        -------
        table : dict of arrays
            It prints as a table, and `pandas.DataFrame(table)` converts it. A row's
            entries add up to its `decision_function`. Each column of X has one, which
            is 0 for the average fitted row; `baseline` is that row's log-odds, and
            `interactions` is what the columns add together beyond their own effects.
        """
        check_is_fitted(self)
        refuse_dask("X", X, "explain")
        X, basis = self._read(X), self._fitted_basis()
        effects, threads = Effects(**self._effects), check_threads(self.n_threads)
        own = contributions(X, basis, effects.coef, threads)
        own -= effects.means
        rest = np.zeros(len(X))
        if len(basis.centres):
            rest = predict(X, basis, self._class_coef, self._intercept, threads)
            rest -= own.sum(axis=1) + effects.baseline
        return explanation(feature_names(self), own, effects.baseline, rest)

    def summary(self, level: float = 0.95) -> str:
        """The size of each column's effect, and the estimates with their intervals."""
        check_is_fitted(self)
        has_bumps = len(self._basis["centres"]) > 0
        sizes = self._effects["sizes"][: self.n_features_in_ + has_bumps]
        section = effect_section(feature_names(self), sizes, self._label_sources())
        sections = [section, *self._labelling_sections(level)]
        return self._summarize(sections, "smooth", level)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags

    def _check_problem(
        self, X: Data, y: Data, sample_weight: Data
    ) -> tuple[Problem, list[Column]]:
        if not is_dask(X):
            return check_table_problem(self, X, y, sample_weight)
        from pufast._dask.problem import check_partitioned_table

        return check_partitioned_table(self, X, y, sample_weight)

    def _store_fit(
        self, problem: Problem, design: Design, sample: Sample, found: Estimate
    ) -> None:
        solution, local, basis = found.solution, found.local, design.source.view.basis
        assert local is not None
        assert basis is not None
        coef, intercept = design.to_model(solution.theta)
        coef[design.labelling_columns] = 0
        covariance = local.inflation * local.covariance[:-1, :-1]
        effects = find_effects(design, sample, solution.theta, covariance)
        shift = self._sampling.shift
        self._basis = basis.as_plain()
        self._class_coef, self._intercept = coef, intercept - shift
        self._effects = effects._replace(baseline=effects.baseline - shift)._asdict()
        self._posterior = Covariance.of_fit(local)._asdict()
        self.n_iter_ = solution.n_iter
        self.converged_ = solution.status == Status.CONVERGED
        self.classes_ = problem.classes

    def _store_uncertainty(
        self, design: Design, uncertainty: Uncertainty, known: str
    ) -> None:
        reason = uncertainty.reason or "they belong to a basis"
        super()._store_uncertainty(
            design, uncertainty.without_coefficients(reason), known
        )

    def _fitted_basis(self) -> Basis:
        return Basis.from_plain(self._basis)

    def _read(self, X: Data) -> np.ndarray:
        columns = [Column(**column) for column in self._columns]
        return read_table(
            check_table(X, self, reset=False), feature_names(self), columns
        )

    def _predict(self, X: Data, coef: Floats, intercept: float) -> Data:
        return batch_by_batch(self, partial(_predict_rows, coef, intercept), X)

    def _label_sources(self) -> Indices:
        """The columns of X behind the labelling effects."""
        return self._fitted_basis().sources[self._labelling.get("columns", [])]

    def _label_names(self, names: Sequence[str]) -> list[str]:
        columns = [Column(**column) for column in self._columns]
        named = column_names(self._fitted_basis(), names, columns)
        return [named[j] for j in self._labelling["columns"]]

    # For counts and audits.

    def _covariance(self) -> Floats:
        return Covariance(**self._posterior).matrix()

    def _fitted_columns(self, X: Data) -> Iterator[tuple[slice, Floats]]:
        return expand(
            self._read(X), self._fitted_basis(), check_threads(self.n_threads)
        )

    def _column_effects(self, X: Data) -> Floats:
        """What each column adds to the log-odds of the class, or else of a label."""
        coef = self._effects["coef"]
        coef = coef + self._label_slopes()[: len(coef)]
        threads = check_threads(self.n_threads)
        return contributions(self._read(X), self._fitted_basis(), coef, threads)


def _predict_rows(
    coef: Floats, intercept: float, model: PUSmoothClassifier, X: Data
) -> Floats:
    threads = check_threads(model.n_threads)
    return predict(model._read(X), model._fitted_basis(), coef, intercept, threads)


def _label_terms(basis: Basis, labelling: Indices) -> LabelTerms:
    """A labelling column's curve is a line from 0 to 1 between its outer knots."""
    ends = [
        term.points[[0, -1]] if term.kind == CURVE else (0.0, 1.0)
        for term in basis.terms
        for _ in range(term.width)
    ]
    sources = basis.sources
    columns = np.array(
        [k for j in labelling for k in np.flatnonzero(sources == j)], np.intp
    )
    low, high = np.array(ends)[columns].T
    return LabelTerms(columns, low, 1 / (high - low))
