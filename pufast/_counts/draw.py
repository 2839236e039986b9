"""Which rows to check."""

from typing import Any

import numpy as np

from pufast._audit.balance import CANDIDATES, MOST_STRATA, choose_balanced
from pufast._audit.correction import scaled_directions
from pufast._audit.strata import draw_candidates
from pufast._counts.features import take_features
from pufast._counts.rows import as_batches, gather
from pufast._types import Data, Floats
from pufast._validation.models import check_pu_model
from pufast._validation.parameters import check_count, check_random_state


def draw_audit(
    model: object,
    X: Data,
    y: Data,
    n: int,
    *,
    sample_weight: Data = None,
    random_state: Any = None,
) -> Floats:
    """Draw n unlabeled rows at random, whose true class is then to be checked.

    More are drawn where the model is unsure, and where weights are large. Every
    unlabeled row has a chance, so the count holds even if the model is wrong. The
    drawn rows are also balanced, to resemble the others in their features.

    Parameters
    ----------
    model : fitted pufast classifier, or a Pipeline that ends in one
    X : array, DataFrame, sparse matrix or Dask collection
    y : array-like of shape (n_samples,)
        The observed labels, coded as in `fit`.
    n : int
        How many rows to draw.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        The weights that the count will use. A row of weight 0 is never drawn.
    random_state : int, Generator, RandomState or None, default=None
        None is a fixed seed, so that running a script again draws the same rows.

    Returns
    -------
    audit_weight : ndarray of shape (n_samples,)
        The number of unlabeled rows of X that each drawn row stands for, which is 1 /
        its chance of being drawn; 0 for the other rows. `sample_weight` is not
        multiplied in. Keep it, and pass it to `AuditedClassifier.fit`.

    Examples
    --------
    >>> from pufast import PULogisticRegression, draw_audit
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, _ = make_pu_classification(5000, 3, random_state=0)
    >>> weight = draw_audit(PULogisticRegression().fit(X, s), X, s, 200)
    >>> int((weight > 0).sum()), bool(weight.sum() == (s == 0).sum())
    (200, True)
    """
    steps = check_pu_model(model)
    n, rng = check_count("n", n), check_random_state(random_state)
    batches = as_batches(steps, X, y, sample_weight)
    labeled, weight, _, probability = gather(steps, batches)
    eligible = np.flatnonzero(~labeled & (weight > 0))
    if n > len(eligible):
        which = "" if sample_weight is None else " with a sample_weight above 0"
        raise ValueError(
            f"n is {n:,}, but there are only {len(eligible):,} unlabeled rows{which}."
        )
    count = CANDIDATES if n <= MOST_STRATA else 1
    drawn, sizes = draw_candidates(
        probability[eligible], weight[eligible], n, count, rng
    )
    candidates, chosen = eligible[drawn], np.zeros(n, np.intp)
    if count > 1:
        rows, places = np.unique(candidates, return_inverse=True)
        columns, _ = scaled_directions(*take_features(steps, batches, rows)[1:])
        influence = sizes[:, None] * weight[candidates]
        chosen = choose_balanced(columns[places.reshape(n, count)], influence, rng)
    audit_weight = np.zeros(len(labeled))
    audit_weight[candidates[np.arange(n), chosen]] = sizes
    return audit_weight
