"""What every estimator shares: `fit`, the `Result` that it keeps, and predictions.

Code outside the estimators asks `result_of` or `check_model` for the result, and reads
no private attribute.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from inspect import isfunction, signature
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from scipy.special import log_expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import ClassifierTags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from pufast import _rules as rules
from pufast._data.arguments import is_dask
from pufast._data.data import NUMBERS, Batch, Data, read, read_again
from pufast._docstrings import documented
from pufast._kernels.per_row import both_probabilities
from pufast._loss import loss_values
from pufast._plan import Plan, Request, check_request, make_plan, refuse
from pufast._reports.summary import summarize
from pufast._result.predictors import Linear
from pufast._result.result import Result, Scores
from pufast._result.state import from_state, to_state
from pufast._rules import Traits
from pufast._selection.routing import DESIGN, add_child, is_routing
from pufast._selection.scores import input_tags
from pufast._types import Floats, Input, Interval

# The parameters that may hold an object, and the method of it that `fit` calls.
_CHILDREN = {
    "estimator": "fit",
    "label_frequency": "fit",
    "cv": "split",
    "scoring": "score",
}
_RESULT = "_pufast_result"  # the result's attribute, named to clash with no subclass's
# If a subclass overrides one of these, counts and audits go by its answers.
_OVERRIDDEN = "decision_function", "predict_unlabeled_proba"
_COLUMNS = "n_features_in_", "feature_names_in_"
E = TypeVar("E", bound="Estimator")


class Estimator(BaseEstimator):
    """A subclass declares its parameters and `_traits`, and fits a plan in `_run`."""

    _traits: ClassVar[Traits] = rules.OTHER_MODEL
    _form: Any = NUMBERS  # what X must be
    # So that groups meant for an outer splitter need no request here.
    __metadata_request__fit: ClassVar[dict[str, Any]] = dict.fromkeys(DESIGN, False)
    classes_: np.ndarray

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("pufast."):  # a user's docstrings stay as they are
            for member in cls, *filter(isfunction, vars(cls).values()):
                documented(member)

    def fit(
        self,
        X: Input,
        y: Input,
        sample_weight: Input = None,
        *,
        groups: Input = None,
        strata: Input = None,
        **params: Any,
    ) -> Self:
        """Fit to known positives and unlabeled rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, as an array or a DataFrame. Each estimator says what else it
            takes, such as a sparse matrix or a Dask collection.
        y : array-like of shape (n_samples,)
            The observed labels: two values, of which the higher marks the known
            positives. Like the other arguments, they are matched to X by position.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each row counts as. With `robust=True`, sampling weights.
        groups : array-like of shape (n_samples,), default=None
            Rows with one value stay in one fold, or as a splitter decides. With
            `robust=True` they are a cluster. An estimator of c also gets them.
        strata : array-like of shape (n_samples,), default=None
            With `robust=True`, each row's stratum in a survey. The `groups` are then
            clusters within those. A stratum's only cluster is compared with the mean
            of all clusters.
        **params
            For scikit-learn's metadata routing.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        kind: Any = type(self)
        name, traits = kind.__name__, self._traits.union(self._check_parameters() or ())
        parameters = {key: getattr(self, key) for key in _parameter_names(kind)}
        metadata = self._check_metadata(groups, strata, params)
        request = check_request(name, parameters, traits, X, metadata)
        if parameters.get("warm_start"):
            request = request._replace(previous=self._previous_fit())
        self._forget()
        rows = partial(
            read, X, y, sample_weight, name, parameters=parameters, metadata=metadata
        )
        return keep_result(self, self._run(self._plan(request, X, rows)))

    def _plan(self, request: Request, X: Input, rows: Callable[[str], Data]) -> Plan:
        """rows(form) reads the arguments of `fit`, with X in that form."""
        return make_plan(request, rows(self._form))

    def _check_parameters(self) -> Traits | None:
        """Check the parameters that only this estimator has; return any traits."""

    def _run(self, plan: Plan) -> Result:
        raise NotImplementedError

    def _previous_fit(self) -> tuple[Floats, float, float] | None:
        if not (hasattr(self, "coef_") and hasattr(self, "intercept_")):
            return None
        last = self.__dict__.get(_RESULT) or self._assemble(self.__dict__)
        intercept = last.predictor.intercept[0] + last.sampling.shift
        return last.predictor.coef[0], intercept, last.sampling.c

    def _forget(self) -> None:
        """Drop the last fit, or a failed one would leave it under the new columns."""
        for name in _RESULT, "classes_", *_COLUMNS:
            self.__dict__.pop(name, None)

    # scikit-learn's metadata routing.

    def get_metadata_routing(self) -> MetadataRouter:
        """What this estimator asks for, and what the objects that it holds do.

        Unless a request is set, a robust model asks for `groups` and `strata`.

        Returns
        -------
        routing : MetadataRouter
            The requests, for scikit-learn's metadata routing.
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        for name, method in _CHILDREN.items():
            if hasattr(self, name):
                add_child(router, name, getattr(self, name), method, usual=False)
        return router

    def _check_metadata(
        self, groups: Input, strata: Input, params: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The metadata that are not None. Any of `params` must have been requested."""
        if params and not is_routing():
            raise TypeError(
                f"{type(self).__name__}.fit got the unexpected arguments "
                f"{sorted(params)}. To pass them on, use "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if params:
            self.get_metadata_routing().validate_metadata(method="fit", params=params)
        given = {"groups": groups, "strata": strata, **params}
        return {name: value for name, value in given.items() if value is not None}

    # The result, and its plain form in pickles and files.

    def _get_result(self) -> Result:
        """The `Result`, assembled on first use if the model was loaded or hand-made."""
        if (result := self.__dict__.get(_RESULT)) is not None:
            return result
        check_is_fitted(self)
        state = dict(self.__dict__)  # another thread may be doing the same
        result = self.__dict__[_RESULT] = state.get(_RESULT) or self._assemble(state)
        for name in self._private_state(result):
            self.__dict__.pop(name, None)
        return result

    def _assemble(self, state: Mapping[str, Any]) -> Result:
        return from_state(type(self).__name__, state)

    def _private_state(self, result: Result) -> dict[str, Any]:
        return to_state(result)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        result = state.pop(_RESULT, None)
        return state if result is None else state | self._private_state(result)

    def __setattr__(self, name: str, value: Any) -> None:
        """A caller may assign to `coef_`, `n_threads` and the like after a fit."""
        if _RESULT in self.__dict__ and (name.endswith("_") or name == "n_threads"):
            self.__dict__.update(self._private_state(self.__dict__.pop(_RESULT)))
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        setattr(self, name, getattr(self, name))
        super().__delattr__(name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)  # y has two values
        tags.target_tags.required = tags.input_tags.sparse = True
        if self._form != NUMBERS and getattr(self, "estimator", None) is not None:
            tags.input_tags = input_tags(self.estimator)
        return tags


class Classifier(ClassifierMixin, Estimator):
    """An estimator that gives each row its log-odds of being positive."""

    def decision_function(self, X: Input) -> Floats:
        """The log-odds that each row is positive.

        Parameters
        ----------
        {X_to_predict}

        Returns
        -------
        log_odds : ndarray of shape (n_samples,)
            The log-odds of P(y=1 | x), for the true class.
        """
        return self._each_row(self._get_result().log_odds, X)

    def predict(self, X: Input) -> np.ndarray:
        """The likelier class of each row.

        Parameters
        ----------
        {X_to_predict}

        Returns
        -------
        classes : ndarray of shape (n_samples,)
            `classes_[1]` for a row that is more likely positive than not, and otherwise
            `classes_[0]`.
        """
        return each_value(self.decision_function(X), _choose, self.classes_)

    def predict_proba(self, X: Input) -> Floats:
        """The chance that each row is positive, judged by its features alone.

        Parameters
        ----------
        {X_to_predict}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, 2)
            P(y=0 | x) and P(y=1 | x), for the true class. Those of `LeeLiuClassifier`
            are not calibrated, and only rank the rows.
        """
        return self._probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Input) -> Floats:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        {X_to_predict}

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, 2)
            log P(y=0 | x) and log P(y=1 | x).
        """
        return each_value(self.decision_function(X), _log_probabilities)

    def _probabilities(self, z: Input) -> Input:
        if type(z) is np.ndarray:
            return both_probabilities(z, self._get_result().threads(z))
        return each_value(z, both_probabilities)

    def _each_row(self, function: Callable[[Input], Floats], X: Input) -> Input:
        """function(X), which gives a number for each row; lazily if X is in Dask."""
        if type(X) is np.ndarray or not is_dask(X):
            return function(X)
        from pufast._data.dask_data import map_rows

        self._check_dask(X)
        return map_rows(X, function)

    def _check_dask(self, X: Input) -> None:
        """Make the checks of a Dask X that need no partition to be computed."""
        from pufast._data.dask_data import header

        refuse(type(self).__name__, self._traits | rules.DASK, X)
        result = self._get_result()
        if isinstance(result.predictor, Linear) and not result.transformers:
            result.schema.check(header(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class PUClassifier(Classifier):
    """A classifier that also models the labels: P(s=1 | x) = c P(y=1 | x)."""

    label_frequency_: float
    class_prior_: float
    unlabeled_prior_: float

    def predict_label_proba(self, X: Input) -> Floats:
        """The chance that each row has a label.

        Parameters
        ----------
        {X_to_predict}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, 2)
            P(s=0 | x) and P(s=1 | x). After a case-control fit, they are for rows that
            are pooled in the same proportions.
        """
        task = partial(_link, result_of(self), Result.label_log_odds)
        return self._probabilities(self._each_row(task, X))

    def predict_unlabeled_proba(self, X: Input) -> Floats:
        """The chance that each row is a hidden positive, given that it has no label.

        Case-control sampling draws the unlabeled rows from the population, so there
        this is `predict_proba`. With few labels for each feature, the default model
        raises these chances a little, so that over the fitted unlabeled rows they add
        up to its count.

        Parameters
        ----------
        {X_to_predict}

        Returns
        -------
        probabilities : ndarray of shape (n_samples, 2)
            P(y=0 | x, s=0) and P(y=1 | x, s=0).
        """
        task = partial(_link, result_of(self), Result.unlabeled_log_odds)
        return self._probabilities(self._each_row(task, X))

    def score(self, X: Input, y: Input, sample_weight: Input = None) -> float:
        """The mean log-likelihood of the observed labels; higher is better.

        Accuracy against the labels would favour a model that takes every unlabeled
        row for a negative.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with the fitted columns, in any form that `fit` takes.
        y : array-like of shape (n_samples,)
            The observed labels, coded as in `fit`.
        {sample_weight}

        Returns
        -------
        score : float
            The weighted mean of log P(s | x).
        """
        result = result_of(self)
        if is_dask(X):
            self._check_dask(X)
        data = read_again(X, y, sample_weight, result.classes)
        loss, weight = data.reduce(partial(_total_loss, result), sum)
        if not weight:
            raise ValueError("Every sample_weight is zero, so there is no mean.")
        return float(-loss / weight)


class IntervalClassifier(PUClassifier):
    """A classifier that says how sure it is of c and the class prior."""

    def label_frequency_interval(self, level: float = 0.95) -> Interval:
        """An interval for the label frequency c.

        Without an audit, every interval assumes that the model's form is right, and
        that labels depend on no column but the `label_features`.

        Parameters
        ----------
        {level}

        Returns
        -------
        low, high : float
            The ends of the interval.

        Raises
        ------
        ValueError
            If the model has no intervals. The message says why.
        """
        return self._get_result().intervals(level)[0]

    def class_prior_interval(self, level: float = 0.95) -> Interval:
        """An interval for the class prior, P(y=1).

        Parameters
        ----------
        {level}

        Returns
        -------
        low, high : float
            The ends of the interval.

        Raises
        ------
        ValueError
            If the model has no intervals. The message says why.
        """
        return self._get_result().intervals(level)[1]

    def summary(self, level: float = 0.95) -> str:
        """A table of the estimates, with any standard errors and intervals.

        Parameters
        ----------
        {level}

        Returns
        -------
        summary : str
            Text to print. It also says how each column of a raw table was read, and
            what the intervals assume.
        """
        return summarize(self._get_result(), level)


def keep_result(model: E, result: Result, attributes: Any = None) -> E:
    """Make a model fitted. Its public attributes are the result's, unless given."""
    model.__dict__.update(attributes or result.attributes(), **{_RESULT: result})
    return model


def result_of(model: Any) -> Result:
    """The result of a fitted estimator, which may be frozen or end a Pipeline."""
    transformers, model = open_pipeline(model)
    if hasattr(model, "_get_result"):  # also through a wrapper that delegates
        result = model._get_result()
    else:  # a linear model of scikit-learn's
        state = {
            name: getattr(model, name) for name in _COLUMNS if hasattr(model, name)
        }
        state |= {"coef_": np.atleast_2d(model.coef_), "intercept_": np.zeros(1)}
        result = from_state(type(model).__name__, state)
    if names := _overridden(model.__class__):
        overrides = {name: getattr(model, name) for name in names}
        result = result if result.audit else replace(result, overrides=overrides)
    if not transformers:
        return result
    return replace(result, transformers=transformers + result.transformers)


def open_pipeline(model: Any) -> tuple[tuple[Pipeline, ...], Any]:
    """The transformers and the last step of any Pipelines, nested or frozen."""
    transformers = []
    while isinstance(model, Pipeline | FrozenEstimator):
        if isinstance(model, FrozenEstimator):
            model = model.estimator
            continue
        if len(model) > 1:
            transformers.append(model[:-1])
        model = model[-1]
    return tuple(transformers), model


def first_estimator(model: Any) -> Any:
    """The last step of any Pipelines; of a fitted audit, that of its first stage."""
    final = open_pipeline(model)[1]
    return open_pipeline(final.estimator_)[1] if hasattr(final, "n_audited_") else final


def check_model(model: Any, attribute: str, kind: str) -> Result:
    """`result_of`, for a model that must be of this `kind`, as `attribute` shows."""
    final = open_pipeline(model)[1]
    if isinstance(final, type) or not hasattr(final, "fit"):
        is_class = isinstance(final, type)
        got = f"the class {final.__name__}" if is_class else type(final).__name__
        raise TypeError(f"model must be a fitted {kind}; got {got}.")
    check_is_fitted(final)
    if not hasattr(first_estimator(final), attribute):
        name = "best_estimator_" if hasattr(final, "best_estimator_") else "estimator_"
        inside = hasattr(open_pipeline(getattr(final, name, None))[1], attribute)
        raise TypeError(
            f"model must be a fitted {kind}, or a Pipeline that ends in one; got "
            f"{type(final).__name__}." + f" Pass its {name}." * inside
        )
    return result_of(model)


def each_value(z: Input, function: Callable[..., np.ndarray], *arguments: Any) -> Input:
    """function(*arguments, z), which goes row by row; lazily if z is a Dask array."""
    if type(z) is np.ndarray or not is_dask(z):
        return function(*arguments, z)
    from pufast._data.dask_data import map_values

    return map_values(z, partial(function, *arguments))


@cache
def _parameter_names(kind: Any) -> list[str]:
    """The parameters of the nearest pufast class; a user's subclass's are ignored."""
    ours = next(k for k in kind.__mro__ if k.__module__.startswith("pufast."))
    return [*signature(ours).parameters]


@cache
def _overridden(kind: Any) -> list[str]:
    if not issubclass(kind, Classifier):
        return []
    usual = None, *(getattr(PUClassifier, name) for name in _OVERRIDDEN)
    return [name for name in _OVERRIDDEN if getattr(kind, name, None) not in usual]


def _log_probabilities(log_odds: Floats) -> Floats:
    return np.stack([log_expit(-log_odds), log_expit(log_odds)], axis=1)


def _choose(classes: np.ndarray, z: Floats) -> np.ndarray:
    return classes[(z > 0).astype(np.intp)]


def _link(result: Result, link: Callable[[Result, Scores], Floats], X: Input) -> Floats:
    return link(result, result.scores(X))


def _total_loss(result: Result, batch: Batch) -> Floats:
    losses = loss_values(result.label_log_odds(result.scores(batch.X)), batch.labeled)
    return np.array([(batch.weight * losses).sum(), batch.weight.sum()])
