"""The scores and features of a few rows, with the scales that all the rows set."""

from functools import partial

import numpy as np
from scipy import sparse

from pufast._audit.correction import prior_scales
from pufast._counts.totals import add
from pufast._design.memory import memory_design
from pufast._design.moments import Moments
from pufast._types import Data, Floats, Indices, Matrix
from pufast._validation.batches import Batch, Batches
from pufast._validation.features import check_features, check_finite
from pufast._validation.models import Steps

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
    coef = getattr(steps.final, "coef_", None)
    scales = prior_scales(_pooled_variance(moments), None if coef is None else coef[0])
    return score, X.astype(np.float64), scales


def _take(
    steps: Steps, rows: Indices, batch: Batch
) -> tuple[list[Floats], list[Matrix | None], list[Moments]]:
    """One batch's share of the rows, and the moments of all that it holds."""
    features, here = steps.transform(batch.X), batch.find(rows)
    score = steps.final.decision_function(features)[here]
    if (X := _numeric(features)) is None:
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


def _numeric(features: Data) -> Matrix | None:
    """None for the text, gaps and the like that a wrapped classifier may take."""
    try:
        X = check_features(features)
        check_finite(X)
    except (TypeError, ValueError):
        return None
    return X
