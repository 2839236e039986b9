"""Compare fits with the oracle, and average them as the paper does."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bench.data.tasks import Floats, Task
from bench.papers.joint.fits import Fit
from pufast import PULogisticRegression
from pufast.metrics import approximation_error, label_frequency_error


class Score(NamedTuple):
    """One method on one task."""

    method: str
    name: str
    c: float
    run: int
    ae: float
    lfe: float
    seconds: float
    converged: bool


class Mean(NamedTuple):
    value: float
    error: float  # the standard error; NaN for a single fit


def oracle(task: Task) -> Floats:
    """The test rows' P(y=1|x) by unpenalised logistic regression on the true labels."""
    model = PULogisticRegression(C=np.inf, label_frequency=1.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # some tasks are separable
        return model.fit(task.X, task.y).predict_proba(task.X_test)[:, 1]


def score(method: str, task: Task, fit: Fit, truth: Floats) -> Score:
    ae = approximation_error(truth, expit(task.X_test @ fit.coef + fit.intercept))
    lfe = label_frequency_error(task.c, fit.c)
    return Score(
        method, task.name, task.c, task.run, ae, lfe, fit.seconds, fit.converged
    )


def set_mean(scores: Sequence[Score], measure: str) -> Mean:
    """The mean of one method's scores on one set.

    The values of c are fixed by design, so the error comes from the spread at each c.
    If some c has a single fit, the spread over all fits stands in, and overstates it.
    """
    values = np.array([getattr(one, measure) for one in scores])
    if len(values) < 2:
        return Mean(float(values.mean()), math.nan)
    c = np.array([one.c for one in scores])
    groups = [values[c == level] for level in np.unique(c)]
    if min(map(len, groups)) < 2:
        groups = [values]
    variance = sum(len(group) * group.var(ddof=1) for group in groups)
    return Mean(float(values.mean()), math.sqrt(variance) / len(values))


def overall_mean(means: Sequence[Mean]) -> Mean:
    """Each set counts once, however many runs it has."""
    values, errors = zip(*means, strict=True)
    return Mean(sum(values) / len(means), math.hypot(*errors) / len(means))
