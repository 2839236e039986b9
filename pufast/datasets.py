"""Simulated PU data, and PU data made from a fully labeled set."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from pufast._data.arguments import (
    check_count,
    check_random_state,
    check_vector,
    refuse_dask,
)
from pufast._data.capacity import require_memory

__all__ = ["hide_labels", "make_pu_classification", "make_pu_table"]

_Seed = int | np.random.Generator | np.random.RandomState | None

_SIGNAL = 2.5  # standard deviation of X @ coef under the default coefficients
_BLOCK_ENTRIES = 1 << 16  # a block of X that stays in the cache


def make_pu_classification(
    n_samples: int = 1000,
    n_features: int = 5,
    *,
    label_frequency: float = 0.5,
    coef: ArrayLike | None = None,
    intercept: float = 0.0,
    correlation: float = 0.0,
    random_state: _Seed = None,
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.int64]]:
    """Simulate positive and unlabeled data from the logistic model.

    The features are standard normal, ``P(y=1|x) = σ(x @ coef + intercept)``, and
    each positive row is labeled with probability `label_frequency`, whatever its
    features are.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.
    n_features : int, default=5
        Number of columns.
    label_frequency : float in (0, 1], default=0.5
        The probability c that a positive row is labeled.
    coef : array-like of shape (n_features,), default=None
        The true coefficients. None means ``(1, -1, 1, -1, ...)``, scaled so that
        ``X @ coef`` has standard deviation 2.5 whatever `n_features` and
        `correlation` are. With no intercept, the best classifier is then right
        on 81% of rows: a clear signal, but not separable classes.
    intercept : float, default=0.0
        The true intercept. At 0, half of the rows are positive.
    correlation : float in (-1, 1), default=0.0
        Columns i and j have correlation ``correlation ** abs(i - j)``.
    random_state : int, Generator, RandomState or None, default=None
        Passed to `numpy.random.default_rng`. With one integer seed, X and y do not
        depend on `label_frequency`.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
        The features: float64, in C order.
    s : ndarray of shape (n_samples,)
        What is observed: 1 for a labeled row, 0 for an unlabeled one.
    y : ndarray of shape (n_samples,)
        The hidden class, 0 or 1.

    Examples
    --------
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, y = make_pu_classification(20_000, label_frequency=0.3, random_state=0)
    >>> X.shape
    (20000, 5)
    >>> print(f"{s.sum() / y.sum():.1f} of the positives are labeled")
    0.3 of the positives are labeled
    """
    size = 8 * check_count("n_samples", n_samples)
    size *= check_count("n_features", n_features) + 2
    require_memory(size, f"Simulating {n_samples:,} rows", "Ask for fewer")
    _check_label_frequency(label_frequency)
    if not (isinstance(correlation, Real) and -1 < correlation < 1):
        raise ValueError(f"correlation must be in (-1, 1); got {correlation!r}.")
    if not (isinstance(intercept, Real) and np.isfinite(intercept)):
        raise ValueError(f"intercept must be a finite number; got {intercept!r}.")
    if coef is None:
        slopes = _default_coef(n_features, correlation)
    else:
        slopes = check_vector("coef", coef, n_features)

    rng = _generator(random_state)
    X = np.empty((n_samples, n_features))
    y = np.empty(n_samples, dtype=np.int64)
    rows = max(256, _BLOCK_ENTRIES // n_features)
    for start in range(0, n_samples, rows):
        block = X[start : start + rows]
        rng.standard_normal(out=block)
        if correlation:
            block[:, 1:] *= np.sqrt(1 - correlation**2)
            for column in range(1, n_features):
                block[:, column] += correlation * block[:, column - 1]
        probability = expit(block @ slopes + intercept)
        y[start : start + rows] = rng.random(len(block)) < probability
    return X, _keep_labels(y == 1, label_frequency, rng), y


def make_pu_table(
    n_samples: int = 1000, *, label_frequency: float = 0.5, random_state: _Seed = None
) -> tuple[Any, NDArray[np.int64], NDArray[np.int64]]:
    """Simulate a table of people, with text, dates and missing values.

    The log-odds of being positive peak in middle age, rise with the logarithm of the
    income, differ by region and membership, and do not depend on the date. It needs
    pandas.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of rows.
    label_frequency : float in (0, 1], default=0.5
        The probability c that a positive row is labeled.
    random_state : int, Generator, RandomState or None, default=None
        Passed to `numpy.random.default_rng`, so None gives new data each time.

    Returns
    -------
    X : pandas DataFrame
        The columns are `age`, `income`, `region`, `member` and `joined`.
    s, y : ndarray of shape (n_samples,)
        The observed labels, and the true classes.

    Examples
    --------
    >>> from pufast.datasets import make_pu_table
    >>> X, s, y = make_pu_table(100, random_state=0)
    >>> sorted(X["region"].dropna().unique())
    ['city', 'country', 'town']
    """
    import pandas as pd

    n = check_count("n_samples", n_samples)
    _check_label_frequency(label_frequency)
    require_memory(100 * n, f"Simulating {n:,} rows", "Lower n_samples")
    rng = _generator(random_state)
    age, income = rng.integers(18, 80, n), rng.lognormal(10.5, 0.6, n).round(-2)
    region, member = rng.integers(3, size=n), rng.random(n) < 0.3
    z = 2.5 * (np.log(income) - 10.5) - ((age - 45) / 12) ** 2
    y = rng.random(n) < expit(z + 1.2 * region + 2 * member - 1)
    income[rng.random(n) < 0.03] = np.nan
    days = rng.integers(1500, size=n).astype("timedelta64[D]")
    X = pd.DataFrame(
        {
            "age": age,
            "income": income,
            "region": np.array(["country", "town", "city"])[region],
            "member": member,
            "joined": np.datetime64("2020-01-01") + days,
        }
    )
    X["region"] = X["region"].mask(rng.random(n) < 0.03)
    return X, _keep_labels(y, label_frequency, rng), y.astype(np.int64)


def hide_labels(
    y: ArrayLike, label_frequency: float, *, random_state: _Seed = None
) -> NDArray[np.int64]:
    """Turn true classes into PU labels, keeping positives completely at random.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The true classes, as 0/1, -1/1 or booleans. For any other coding, say which
        class is positive: ``hide_labels(y == "spam", 0.3)``.
    label_frequency : float in (0, 1]
        The probability c that a positive row keeps its label. Rows are drawn
        independently, so the share kept is c only on average.
    random_state : int, Generator, RandomState or None, default=None
        Passed to `numpy.random.default_rng`. With one integer seed, a higher
        `label_frequency` labels the same rows and some more.

    Returns
    -------
    s : ndarray of shape (n_samples,)
        1 for a labeled row, 0 for an unlabeled one.

    Examples
    --------
    >>> from pufast.datasets import hide_labels
    >>> hide_labels([1, 1, 1, 1, 0, 0], 0.5, random_state=0).tolist()
    [1, 0, 1, 0, 0, 0]
    """
    _check_label_frequency(label_frequency)
    rng = _generator(random_state)
    if isinstance(random_state, Integral):  # y may have been drawn from the same seed
        rng = np.random.default_rng(rng.integers(2**63))
    return _keep_labels(_positives(y), label_frequency, rng)


def _keep_labels(
    positive: NDArray[np.bool_], label_frequency: float, rng: np.random.Generator
) -> NDArray[np.int64]:
    return (positive & (rng.random(len(positive)) < label_frequency)).astype(np.int64)


def _default_coef(n_features: int, correlation: float) -> NDArray[np.float64]:
    """Alternating signs, scaled by the exact variance of their sum of features."""
    lags = np.arange(1, n_features)
    variance = n_features + 2 * np.sum((n_features - lags) * (-correlation) ** lags)
    return (-1.0) ** np.arange(n_features) * _SIGNAL / np.sqrt(variance)


def _generator(random_state: _Seed) -> np.random.Generator:
    """None draws new data each time, where for a fit it is a fixed seed."""
    if random_state is None:
        return np.random.default_rng()
    return check_random_state(random_state)


def _check_label_frequency(label_frequency: float) -> None:
    if not (isinstance(label_frequency, Real) and 0 < label_frequency <= 1):
        raise ValueError(f"label_frequency must be in (0, 1]; got {label_frequency!r}.")


def _positives(y: ArrayLike) -> NDArray[np.bool_]:
    refuse_dask("y", y)
    classes = np.asarray(y)
    if classes.ndim != 1:
        raise ValueError(f"y must be one-dimensional; got shape {classes.shape}.")
    found = set(np.asanyarray(y).tolist())  # with None for a masked entry
    if not (found <= {0, 1} or found <= {-1, 1}):
        shown = ", ".join(sorted(map(repr, found))[:5])
        raise ValueError(
            f"y must be coded as 0/1, -1/1 or booleans, but its values include {shown}."
            " Say which class is positive, as in hide_labels(y == 'spam', ...), and "
            "drop rows whose class is missing."
        )
    return classes == 1
