"""Counts that rest on an audit, over the rows that it was drawn from."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._audit.estimate import Rest, Sample, estimate_groups
from pufast._counts.rows import hidden_probability
from pufast._counts.totals import Counts, add, round_outwards, sum_by_group
from pufast._reports.wilson import wilson_ends
from pufast._types import Flags, Floats, Indices
from pufast._validation.batches import Batch, Batches
from pufast._validation.models import Steps

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples never repeat, modulo 1
_ROUNDING = 1e-6  # in a probability: the same rows as float32 are the same rows


class Audit(NamedTuple):
    """What a fit keeps of its audit. Stored models hold these fields."""

    rows: Indices  # rising
    positive: Flags
    residual: Floats
    expansion: Floats
    fingerprint: Floats


def fingerprint(positions: Indices, labeled: Flags, probability: Floats) -> Floats:
    """Sums that change with the rows, their labels or their order."""
    mark = positions * _GOLDEN % 1 - 0.5
    terms = labeled, mark * labeled, probability, mark * probability
    return np.array([len(positions), *(term.sum() for term in terms)], np.float64)


def count_audited(steps: Steps, audit: Audit, batches: Batches, level: float) -> Counts:
    n_groups = len(batches.groups)
    task = partial(_sums, steps, audit.rows, n_groups)
    sums, marks, weights, groups = batches.reduce(task, add)
    _check_same_rows(marks, audit.fingerprint)
    weight, group = np.concatenate(weights), np.concatenate(groups)
    sample = Sample(audit.positive, audit.residual, audit.expansion, weight, group)
    labeled, rest = sums[0], Rest(*sums[1:])

    share, variance = estimate_groups(sample, rest)
    ends = rest.weight * wilson_ends(share, variance, level)
    if n_groups > 1:
        ends = round_outwards(ends, rest.weight, rest.squared_weight)
    found = np.bincount(group, weight * audit.positive, n_groups)
    basis = f"It rests on the random draw of {len(audit.rows):,} audited rows."
    if n_groups > 1:
        basis += (
            " A group with few of them leans on the model, and on how far that is off "
            "in the other groups."
        )
    unlabeled = rest.weight + np.bincount(group, weight, n_groups)
    return Counts(labeled, unlabeled, found + rest.weight * share, found + ends, basis)


def _sums(
    steps: Steps, rows: Indices, n_groups: int, batch: Batch
) -> tuple[Floats, Floats, list[Floats], list[Indices]]:
    probability = hidden_probability(steps, steps.transform(batch.X))
    audited, rest = batch.find(rows), ~batch.labeled
    rest[audited] = False
    terms = batch.labeled, rest, rest * probability, rest * batch.weight
    return (
        sum_by_group(batch, n_groups, *terms),
        fingerprint(batch.positions, batch.labeled, probability),
        [batch.weight[audited]],
        [batch.group[audited]],
    )


def _check_same_rows(found: Floats, fitted: Floats) -> None:
    n = fitted[0]
    gaps = np.abs(found - fitted)
    if gaps[0]:
        fault = f"X has {found[0]:,.0f} rows, not {n:,.0f}"
    elif gaps[1:3].max() > 1e-12 * n:
        fault = "y has other labels, or another order"
    elif gaps[3:].max() > _ROUNDING * n:
        fault = "X has other values, or another order"
    else:
        return
    raise ValueError(
        "An audit speaks only for the rows that the AuditedClassifier was fitted to, "
        f"and these are other rows: {fault}. To count some of the fitted rows, pass "
        "them all and use by. For new rows, draw a new audit, or add up "
        "predict_unlabeled_proba, which has no interval."
    )
