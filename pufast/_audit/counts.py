"""Counts that rest on an audit, over the rows that it was drawn from."""

import math
from functools import partial

import numpy as np
from scipy.special import betaincinv

from pufast._audit.estimate import AuditSample, Rest, estimate_direct, estimate_groups
from pufast._counts import Counts, round_outwards, sum_by_group
from pufast._data.data import Batch, Data, add
from pufast._design.source import Parts
from pufast._inference.sampling import wilson_ends
from pufast._result.result import Result
from pufast._types import Flags, Floats, Indices

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples never repeat, modulo 1
_ROUNDING = 1e-6  # of the probabilities' sum: rows as float32 are the same rows
# With fewer audited rows of its own, a group's interval would span most of its range.
_ENOUGH_ROWS = 5
_MOST_NAMED = 5  # groups, in the table's note


def order_marks(positions: Indices, labeled: Flags, probability: Floats) -> Floats:
    """Sums that change with the rows, their labels or their order."""
    mark = positions * _GOLDEN % 1 - 0.5
    terms = labeled, mark * labeled, probability, mark * probability
    return np.array([len(positions), *(term.sum() for term in terms)], np.float64)


def count_audited(
    result: Result, data: Data, level: float, names: np.ndarray, *codes: Parts
) -> Counts:
    """The count in each of the groups called `names`; see `Data.encode`."""
    assert result.audit is not None
    audit, n_groups = result.audit.checked, len(names)
    task = partial(_sums, result, audit.rows, n_groups)
    sums, marks, n_counted, weights, groups = data.reduce(task, add, *codes)
    _check_same_rows(marks, audit.fingerprint, bool(result.transformers))
    if n_counted > (n_eligible := round(audit.expansion.sum())):
        raise ValueError(
            f"The audit was drawn from {n_eligible:,} unlabeled rows, and cannot speak "
            f"for {n_counted:,}: rows with a sample_weight of 0 in fit had no chance "
            "of a check. Pass the same sample_weight here."
        )
    weight, group = np.concatenate(weights), np.concatenate(groups)
    sample = AuditSample(audit.positive, audit.residual, audit.expansion, weight, group)
    labeled, rest = sums[0], Rest(*sums[1:])

    share, variance = estimate_groups(sample, rest)
    basis = f"It rests on the random draw of {len(audit.rows):,} audited rows."
    if np.count_nonzero(rest.weight) <= 1:
        ends = rest.weight * wilson_ends(share, variance, level)
    else:
        informative = (weight > 0) & (audit.expansion > 1)
        few = np.bincount(group, informative, n_groups) < _ENOUGH_ROWS
        low, high = wilson_ends(*estimate_direct(sample, rest), level)
        ends = np.array([np.minimum(low, share), np.maximum(high, share)])
        ends[:, few] = _posterior_ends(share[few], variance[few], level)
        ends = round_outwards(rest.weight * ends, rest.weight, rest.squared_weight)
        basis += _name_few(names[few & (rest.weight > 0)])
    found = np.bincount(group, weight * audit.positive, n_groups)
    unlabeled = rest.weight + np.bincount(group, weight, n_groups)
    return Counts(labeled, unlabeled, found + rest.weight * share, found + ends, basis)


def _name_few(groups: np.ndarray) -> str:
    if not len(groups):
        return ""
    named = ", ".join(map(str, groups[:_MOST_NAMED]))
    if len(groups) > _MOST_NAMED:
        named += f" and {len(groups) - _MOST_NAMED:,} more"
    few = f"Groups with fewer than {_ENOUGH_ROWS} of them"
    return f" {few} also lean on the model: {named}."


def _posterior_ends(share: Floats, variance: Floats, level: float) -> Floats:
    """Wilson's interval, joined with that of the beta posterior that has these moments.

    Wilson's alone leans towards one half, and misses groups that are nearly pure.
    """
    low, high = wilson_ends(share, variance, level)
    tails = np.array([[1 - level], [1 + level]]) / 2
    size = 1 / np.maximum(variance, 1e-9)
    posterior = betaincinv(size * share, size * (1 - share), tails)  # NaN if pure
    return np.array([np.fmin(low, posterior[0]), np.fmax(high, posterior[1])])


def _check_same_rows(found: Floats, fitted: Floats, in_pipeline: bool) -> None:
    n = fitted[0]
    gaps = np.abs(found - fitted)
    if gaps[0]:
        fault = f"X has {found[0]:,.0f} rows, not {n:,.0f}"
    elif gaps[1:3].max() > 1e-12 * n:
        fault = "y has other labels, or another order"
    elif gaps[3:].max() > _ROUNDING * (fitted[3] + 10):
        fault = "X has other values, or another order"
        if in_pipeline:
            fault += (
                ", or else a step such as TargetEncoder transforms them otherwise than "
                "in fit (then put the Pipeline inside the AuditedClassifier)"
            )
    else:
        return
    raise ValueError(
        "An audit speaks only for the rows that the AuditedClassifier was fitted to, "
        f"and these are other rows: {fault}. To count some of the fitted rows, pass "
        "them all and use by. For new rows, draw a new audit, or add up "
        "predict_unlabeled_proba, which has no interval."
    )


def _sums(
    result: Result, rows: Indices, n_groups: int, batch: Batch
) -> tuple[Floats, Floats, int, list[Floats], list[Indices]]:
    probability = result.hidden_probability(result.scores(batch.X))
    audited, rest = batch.find(rows), ~batch.labeled
    rest[audited] = False
    terms = batch.labeled, rest, rest * probability, rest * batch.weight
    return (
        sum_by_group(batch, n_groups, *terms),
        order_marks(batch.positions, batch.labeled, probability),
        int(np.count_nonzero(batch.weight[~batch.labeled])),
        [batch.weight[audited]],
        [batch.group[audited]],
    )
