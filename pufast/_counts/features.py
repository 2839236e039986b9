"""The scores and features of a few rows, with the scales that all the rows set."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_expit

from pufast._audit.correction import prior_scales
from pufast._counts.totals import add
from pufast._design.memory import memory_design
from pufast._design.moments import Moments
from pufast._types import Data, Floats, Indices, Matrix
from pufast._validation.batches import Batch, Batches
from pufast._validation.features import check_features, check_finite
from pufast._validation.models import Steps

_MOST_LOG_ODDS = 10.0  # of a label; at a frequency of 1 the score would be infinite
_ROUNDING = np.finfo(np.float32).eps  # by which a constant column's means may differ


def take_features(
    steps: Steps, batches: Batches, rows: Indices
) -> tuple[Floats, Matrix, Floats]:
    """The sorted rows' scores and features, and `prior_scales`.

    There are no columns if the model's features are not all numbers.
    """
    scores, parts, moments = batches.reduce(partial(_take, steps, rows), add)
    score = np.concatenate(scores)
    if any(part is None for part in parts):
        return score, np.empty((len(rows), 0)), np.empty(0)
    X = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)
    scales = prior_scales(_pooled_variance(moments), _slopes(steps.final))
    return score, X.astype(np.float64), scales


def first_scores(model: Any, features: Data) -> Floats:
    """Shape (rows, 1 or 2): those that `fit_correction` takes."""
    scores = [model.decision_function(features)]
    if model._labelling:
        own = np.minimum(model._frequency_log_odds(features), _MOST_LOG_ODDS)
        scores.append(log_expit(-own))
    return np.column_stack(scores)


def stage_features(model: Any, features: Data) -> Matrix:
    """A smooth model's are its columns' effects, which exist for any table."""
    if hasattr(model, "_column_effects"):
        return model._column_effects(features)
    return check_features(features)


def _slopes(model: Any) -> Floats | None:
    """The first stage's on its `stage_features`, for the class or for the label."""
    if hasattr(model, "_column_effects"):
        return np.ones(model.n_features_in_)
    if model._labelling:
        return model.coef_[0] + model._label_slopes()
    return model.coef_[0] if hasattr(model, "coef_") else None


def _take(
    steps: Steps, rows: Indices, batch: Batch
) -> tuple[list[Floats], list[Matrix | None], list[Moments]]:
    """One batch's share of the rows, and the moments of all that it holds."""
    features, here = steps.transform(batch.X), batch.find(rows)
    score = first_scores(steps.final, features)[here]
    if (X := _numeric(steps.final, features)) is None:
        return [score], [None], []
    if not batch.weight.any():
        return [score], [X[here]], []
    return [score], [X[here]], [memory_design(X, batch.labeled, batch.weight).moments]


def _pooled_variance(parts: list[Moments]) -> Floats:
    weights = [part.weight for part in parts]
    gaps = np.array([part.mean - parts[0].mean for part in parts])
    gaps[np.abs(gaps) <= _ROUNDING * np.abs(parts[0].mean)] = 0
    gaps -= np.average(gaps, axis=0, weights=weights)
    squares = gaps**2 + [part.variance for part in parts]
    return np.average(squares, axis=0, weights=weights)


def _numeric(model: Any, features: Data) -> Matrix | None:
    """None for the text, gaps and the like that a wrapped classifier may take."""
    try:
        X = stage_features(model, features)
        check_finite(X)
    except (TypeError, ValueError):
        return None
    return X
