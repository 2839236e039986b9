"""Probabilities of the true class from any classifier of the labels."""

import math
from typing import Any

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.exceptions import ConvergenceWarning

from pufast._data.arguments import check_random_state
from pufast._data.data import ANYTHING
from pufast._estimators.base import PUClassifier
from pufast._inference.sampling import NEAR_ONE_CAUSES, Sampling
from pufast._loss import loss_values
from pufast._plan import Plan
from pufast._result.predictors import Calibrated
from pufast._result.result import Result
from pufast._selection.scores import (
    calibrate,
    check_cross_fitting,
    fit_with_held_out_scores,
    top_bin,
)
from pufast._warnings import warn


class PUCalibratedClassifier(MetaEstimatorMixin, PUClassifier):
    """Turn any scikit-learn classifier into a model of P(y=1|x).

    The classifier learns to tell labeled rows from unlabeled ones, which ranks rows
    as the true class does. It is fitted to all rows, and to each fold. The out-of-fold
    scores, put on the scale of the first fit, give the label frequency c and a smooth,
    rising map from score to probability.

    Parameters
    ----------
    estimator : classifier
        It needs `decision_function` or `predict_proba`. X may be anything that it
        takes: for a Pipeline, a DataFrame with text and missing values, or a list of
        documents. For a precomputed kernel, X is square. A Pipeline's last step gets
        the weights.
    label_frequency : float, estimator or None, default=None
        c, the share of positives that are labeled. None takes it from the
        out-of-fold scores, as `TopBin` does.
    {cv_random_state_and_n_jobs}

    Attributes
    ----------
    estimator_ : classifier
        A clone of `estimator`, fitted to all rows with 1 for labeled and 0 for not.
    knot_scores_ : ndarray of shape (n_knots,)
        Rising scores of `estimator_`.
    knot_log_odds_ : ndarray of shape (n_knots,)
        The log-odds of the true class at those scores. The map is linear between the
        knots, and constant beyond them.
    {frequency_and_priors}
    converged_ : bool
        Whether the fit of the map converged.
    {classes_and_columns}

    Notes
    -----
    The probabilities are calibrated for new rows. A flexible classifier remembers
    which of its own rows were unlabeled, and scores them too low: to find the hidden
    positives among those, use `sklearn.model_selection.cross_val_predict`.

    References
    ----------
    Elkan, C. and Noto, K. (2008). Learning classifiers from only positive and
    unlabeled data. KDD.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from pufast import PUCalibratedClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(4000, 2))
    >>> s = (X[:, 0] * X[:, 1] > 0) & (rng.random(4000) < 0.3)
    >>> model = PUCalibratedClassifier(KNeighborsClassifier(100)).fit(X, s)
    >>> round(model.label_frequency_, 1)
    0.3
    >>> model.predict([[1, 1], [1, -1]]).tolist()
    [True, False]
    """

    _form = ANYTHING

    def __init__(
        self,
        estimator: Any,
        *,
        label_frequency: Any = None,
        cv: Any = 5,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.label_frequency = label_frequency
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        check_cross_fitting(self.estimator, self.cv, self.n_jobs)

    def _run(self, plan: Plan) -> Result:
        data, rng = plan.data, check_random_state(self.random_state)
        fitted, scores, table = fit_with_held_out_scores(
            self.estimator, data, self.cv, rng, self.n_jobs
        )
        if (c := plan.c) is None:
            c = max(top_bin(table), plan.share)
            if message := _bound_warning(plan.sampling(c), plan.share):
                warn(message, ConvergenceWarning)
        curve = calibrate(table, c)
        if not (converged := curve.converged):
            warn(
                "The map from scores to probabilities did not converge. Check "
                "label_frequency, and the scale of any weights.",
                ConvergenceWarning,
            )
        losses = loss_values(np.interp(scores, *curve[:2]), data.labeled, math.log(c))
        risk = float(np.average(losses, weights=data.weight))
        predictor, sampling = Calibrated(fitted, *curve[:2]), plan.sampling(c)
        return Result.of_fit(plan, predictor, sampling, risk, converged_=converged)


def _bound_warning(sampling: Sampling, share: float) -> str:
    """A warning's text about an estimate of c that is on or near a bound; or empty."""
    on_bound = "The estimate of the label frequency c is on its bound"
    if (c := sampling.c) == 1:
        return (
            f"{on_bound}, 1: the model takes every unlabeled row for a negative. "
            f"{NEAR_ONE_CAUSES}. Otherwise, supply label_frequency."
        )
    if c < 1.1 * share and 1 - c > 0.9 * (1 - share):
        return (
            f"{on_bound}, or near it: the top scores are labeled hardly more often "
            "than the rest, so the model takes nearly every row for a positive. Choose "
            "an estimator that ranks better, or supply label_frequency."
        )
    return sampling.near_one_warning()
