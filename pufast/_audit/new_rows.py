"""An audited model's count of rows that had no chance of a check.

It is the total of their probabilities. Its variance has three parts: the audit's error
in the mean probability, which owes nothing to the model; the second stage's errors, as
far as these rows differ from the audited ones; and the rows' own classes.
"""

from functools import partial

import numpy as np

from pufast._audit.counts import NO_DRAW
from pufast._counts import (
    Counts,
    check_gradients,
    group_totals,
    round_outwards,
    sum_by_group,
    wilson_sides,
)
from pufast._data.data import Batch, Data, Groups, add
from pufast._result.result import Result
from pufast._types import Floats
from pufast._warnings import warn

_BASIS = (
    "These are not the audited rows as a whole, so it assumes that in every group, an "
    "unlabeled row is as often positive as one with the same features was in the "
    "audit. A change in who gets a label breaks that."
)
_LANDMARKS = 500  # enough to recognise a subset that is 5% of the fitted rows
_DIGITS = 12  # decimals of a row's probability that are the same in any batch


def find_landmarks(probability: Floats) -> Floats:
    """The probabilities of a few fitted rows, by which to recognise a subset later.

    There are none if rows often tie, since new rows would then have them too.
    """
    rng, n = np.random.default_rng(0), len(probability)
    picked = probability[rng.choice(n, min(n, _LANDMARKS), replace=False)]
    marks = np.unique(picked.round(_DIGITS))
    marks = marks[_recurrences(marks, probability) == 1]
    return marks if len(marks) > 0.8 * len(picked) else marks[:0]


def _recurrences(marks: Floats, probability: Floats) -> np.ndarray:
    at = marks.searchsorted(rounded := probability.round(_DIGITS))
    return np.bincount(at[np.append(marks, -1)[at] == rounded], minlength=len(marks))


def count_new_rows(result: Result, data: Data, level: float, by: Groups) -> Counts:
    """The hidden positives in each group."""
    audit = result.audit
    assert audit is not None
    check_gradients(n_groups := len(by.names), size := len(audit.covariance))
    task = partial(_sums, result, size, n_groups, audit.checked.landmarks)
    sums, gradient, seen = data.reduce(task, add, by)
    expected = len(seen) * data.n_rows / audit.checked.fingerprint[0]  # for a subset
    if np.count_nonzero(seen) > 2 + expected / 2:
        warn(
            "Most of these rows seem to be among those that the AuditedClassifier was "
            "fitted to. As new rows they are counted by the model alone, which can be "
            "far off. To let the answers count them, pass all the fitted rows and use "
            "by."
        )
    labeled, unlabeled, hidden, squared_weight, noise = sums
    variance = noise + np.maximum((gradient @ audit.covariance * gradient).sum(1), 0)
    down, up = wilson_sides(hidden, unlabeled, level, variance)
    ends = np.clip([hidden - down, hidden + up], 0, unlabeled)
    ends = round_outwards(ends, unlabeled, squared_weight)
    basis = f"{_BASIS} {NO_DRAW}" if audit.lacks_draw else _BASIS
    return Counts(labeled, unlabeled, hidden, ends, np.sqrt(variance), basis)


def _sums(
    result: Result, size: int, n_groups: int, marks: Floats, batch: Batch
) -> tuple[Floats, Floats, np.ndarray]:
    """Each group's sums, its count's gradient in the stage's `size` terms, and how
    often each landmark occurs."""
    scores, unlabeled = result.scores(batch.X), ~batch.labeled
    hidden = unlabeled * (probability := result.hidden_probability(scores))
    slope = batch.weight * hidden * (1 - hidden)
    columns = [np.column_stack(scores.for_audit()), np.ones((len(slope), 1))]
    if size > columns[0].shape[1] + 1:
        columns.insert(1, result.features(scores))
    totals = np.hstack([group_totals(X, slope, batch.group) for X in columns])
    terms = batch.labeled, unlabeled, hidden, unlabeled * batch.weight, slope
    gradient = np.pad(totals, [(0, n_groups - len(totals)), (0, 0)])
    sums = sum_by_group(batch, n_groups, *terms)
    return sums, gradient, _recurrences(marks, probability)
