"""A caller's rows, in memory or in Dask, and what a model says about each."""

from functools import partial

import numpy as np

from pufast._types import Data, Flags, Floats
from pufast._validation.batches import Batch, Batches, check_batches, concatenate
from pufast._validation.lazy import is_dask
from pufast._validation.models import Steps


def as_batches(
    steps: Steps, X: Data, y: Data, sample_weight: Data = None, by: Data = None
) -> Batches:
    if not is_dask(X):
        return check_batches(X, y, sample_weight, by, steps.final.classes_)
    from pufast._dask.batches import check_partitioned_batches

    return check_partitioned_batches(X, y, sample_weight, by, steps.final.classes_)


def gather(steps: Steps, batches: Batches) -> tuple[Flags, Floats, Floats, Floats]:
    """Each row's label, weight, log-odds, and chance of being a hidden positive."""
    return batches.reduce(partial(_per_row, steps), concatenate)


def hidden_probability(steps: Steps, features: Data) -> Floats:
    return steps.final.predict_unlabeled_proba(features)[:, 1]


def _per_row(steps: Steps, batch: Batch) -> tuple[np.ndarray, ...]:
    features = steps.transform(batch.X)
    score = steps.final.decision_function(features)
    return batch.labeled, batch.weight, score, hidden_probability(steps, features)
