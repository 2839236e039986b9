"""The entries that several public docstrings share.

A line of a docstring that holds only `{name}` stands for that entry. An estimator's
docstrings are filled in when its class is made, and any other by `@documented`.
"""

import re
from inspect import cleandoc
from textwrap import indent
from typing import TypeVar

T = TypeVar("T")
_PLACEHOLDER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)
_ENTRIES = {
    # Parameters of estimators.
    "cv_to_choose_C": """
    cv : int, float, splitter or iterable, default=5
        A number of stratified folds, lowered if labeled rows are fewer; the share of
        the rows in one stratified validation split; a scikit-learn splitter; or
        (train, test) pairs of indices.""",
    "cv_random_state_and_n_jobs": """
    cv : int, float, splitter or list of splits, default=5
        An integer gives that many shuffled, stratified folds, or one for each labeled
        row if those are fewer. A fraction holds out that share of the rows, once.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the splits of a numeric `cv`, and each `random_state` in `estimator`
        that is None. None is a fixed seed.
    n_jobs : int or None, default=None
        How many folds to fit at once, as in scikit-learn.""",
    "fit_intercept": """
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.""",
    "n_threads": """
    n_threads : int or None, default=None
        None uses as many as OpenMP allows. The result does not depend on it.""",
    "verbose": """
    verbose : int, default=0
        Show a progress bar if positive.""",
    # Fitted attributes.
    "coef_and_intercept": """
    coef_ : ndarray of shape (1, n_features)
        Each feature's effect on the log-odds of being positive.
    intercept_ : ndarray of shape (1,)
        The log-odds where every feature is 0.""",
    "priors": """
    class_prior_ : float
        P(y=1) in the population.
    unlabeled_prior_ : float
        The share of positives among the unlabeled rows.""",
    "frequency_and_priors": """
    label_frequency_ : float
        c, estimated or as given.
    {priors}""",
    "risk": """
    risk_ : float
        The mean negative log-likelihood of the labels, without the penalty.""",
    "n_iter_and_converged": """
    n_iter_ : int
        The number of steps that the solver took.
    converged_ : bool
        Whether the fit converged. One that did not also warns.""",
    "classes_and_columns": """
    classes_ : ndarray of shape (2,)
        The unlabeled and the labeled value of y.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_columns,)
        Their names, if all are strings.""",
    "attributes_of_an_estimate_of_c": """
    label_frequency_ : float
        c, kept between the share of labeled rows and 1.
    {priors}
    {classes_and_columns}""",
    # Arguments of methods and metrics.
    "X_to_predict": """
    X : array-like of shape (n_samples, n_features)
        Rows with the fitted columns, in any form that `fit` takes. If that is a
        Dask collection, the result is lazy.""",
    "s_and_y_pred": """
    s : array-like of shape (n_samples,)
        The observed labels: two values, of which the higher marks the labeled rows.
    y_pred : array-like of shape (n_samples,)
        The predicted classes, coded as `s` is or as booleans.""",
    "sample_weight": """
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How many rows each row counts as.""",
    "level": """
    level : float in (0, 1), default=0.95
        The chance with which an interval is to hold the truth.""",
    # Arguments of queries and figures.
    "X_and_y": """
    X : array, DataFrame, sparse matrix or Dask collection
        The rows, in any form that the model takes.
    y : array-like of shape (n_samples,)
        The observed labels, coded as in `fit`.""",
    "ax_and_returns": """
    ax : matplotlib Axes or None, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    ax : matplotlib Axes
        The axes that were drawn on.""",
    # Arguments of kernels.
    "X_and_s": """
    X : array or sparse matrix of shape (n_samples, n_features)
        The rows.
    s : array of shape (n_samples,)
        1 or True for a labeled row, and 0 or False for the others.""",
    "coef_and_intercept_of_z": """
    coef : array of shape (n_features,)
        The slopes of z.
    intercept : float
        The intercept of z.""",
    "arguments_of_the_risk": """
    {X_and_s}
    {coef_and_intercept_of_z}
    c : float in (0, 1]
        The label frequency.
    {sample_weight}
    {n_threads}""",
}


def documented(thing: T) -> T:
    """Fill in the docstring of a function or a class. Under -OO there is none."""
    if thing.__doc__:
        thing.__doc__ = _fill(thing.__doc__)
    return thing


def _fill(text: str) -> str:
    def entry(line: re.Match[str]) -> str:
        margin, name = line.groups()
        return indent(_fill(cleandoc(_ENTRIES[name])), margin)

    return _PLACEHOLDER.sub(entry, text)
