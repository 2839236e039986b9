"""Counts that rest on the model alone.

A group's count is the sum of its unlabeled rows' probabilities. Its interval adds, in
quadrature, how far the count moves between the ends of the interval for c, and its
noise given c: that of the coefficients, and of the rows' own classes.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit, ndtri

from pufast._counts.gradient import count_gradient
from pufast._counts.rows import hidden_probability
from pufast._counts.totals import Counts, add, round_outwards, sum_by_group
from pufast._reports.coefficients import stored_uncertainty
from pufast._reports.wilson import wilson_ends
from pufast._types import Floats, Interval
from pufast._validation.batches import Batch, Batches
from pufast._validation.capacity import require_memory
from pufast._validation.models import Steps

_ASSUMPTIONS = (
    "It rests on the model alone: {}, and the model's form must be right. On real "
    "labels it can be far off; an audit (draw_audit) checks it."
)
_EVEN = "every positive must be equally likely to get its label"
_UNEVEN = "the label_features must decide who gets a label and not who is positive"
_KEPT_LEVEL = 0.95  # of the interval that `count_on_new_rows` gives
_DOWN_UP = np.array([[-1], [1]])
_SAME = 1e-6  # relative gap in the totals, within which rows are the fitted ones
_SAME_COUNT = 0.05  # with a numeric C, the rows need not add up to the summary's count


def count_modelled(steps: Steps, batches: Batches, level: float) -> Counts:
    model, n_groups = steps.final, len(batches.groups)
    uncertainty = stored_uncertainty(model, level)
    basis = _ASSUMPTIONS.format(_UNEVEN if model._labelling else _EVEN)
    if uncertainty.kind == "undefined":
        plain = partial(_plain_sums, steps, n_groups)
        labeled, unlabeled, hidden = batches.reduce(plain, sum)
        basis += f" There is no interval: {uncertainty.reason}."
        return Counts(labeled, unlabeled, hidden, np.full((2, n_groups), np.nan), basis)

    of_c = model._sampling.intervals(uncertainty, model._known, level)[0]
    if uncertainty.kind == "given":
        of_c = model.label_frequency_, model.label_frequency_
    covariance = model._covariance()
    work = f"Counting in {n_groups:,} groups"
    require_memory(16 * n_groups * len(covariance), work, "Use fewer groups")
    task = partial(_sums, steps, n_groups, of_c, bool(covariance.size))
    sums, gradient = batches.reduce(task, add)

    # The total goes last, as one more group.
    sums = np.column_stack([sums, sums.sum(axis=1)])
    labeled, unlabeled, hidden, squared_weight, spread, noise, *moves = sums
    if covariance.size:
        gradient = np.vstack([gradient, gradient.sum(axis=0)])
        product = gradient @ covariance
        variance = noise + np.maximum((product * gradient).sum(axis=1), 0)
        with_total = noise + product @ gradient[-1]
    else:  # no less than if each group were counted from its own labels
        of_labels = np.maximum(hidden / model.label_frequency_ - spread, 0)
        scale = (labeled[-1] + unlabeled[-1]) / uncertainty.weight
        variance = with_total = noise + scale * of_labels
    sides = partial(_sides, hidden, unlabeled, level)
    reach = np.hypot(moves, sides(variance))

    if _are_fitted_rows(model, labeled[-1], unlabeled[-1], hidden[-1]):
        # The summary's interval stands for the total. What a group has in common with
        # the total is stretched to match it.
        of_count = model._sampling.count_interval(
            uncertainty, model._known, level, unlabeled[-1]
        )
        wanted = np.maximum(_DOWN_UP[:, 0] * (of_count - hidden[-1]), 0)
        stretch = wanted / np.where(reach[:, -1] > 0, reach[:, -1], 1)
        common = np.minimum(with_total**2 / max(variance[-1], 1e-300), variance)
        reach = np.hypot(
            stretch[:, None] * np.hypot(moves, sides(common)), sides(variance - common)
        )
    ends = np.clip(hidden + _DOWN_UP * reach, 0, unlabeled)
    if n_groups > 1:
        ends = round_outwards(ends, unlabeled, squared_weight)
    return Counts(labeled[:-1], unlabeled[:-1], hidden[:-1], ends[:, :-1], basis)


def count_on_new_rows(steps: Steps, batches: Batches, share: float) -> dict[str, float]:
    """The model's total, or nothing if it was fitted to rows with this labeled share.

    A frozen model may have been fitted elsewhere, and its summary is for those rows.
    """
    model = steps.final
    implied = model.label_frequency_ * model.class_prior_
    if math.isclose(share, getattr(model, "_labeled_share", implied), rel_tol=_SAME):
        return {}
    counts = count_modelled(steps, batches, _KEPT_LEVEL)
    low, high = counts.ends[:, 0].tolist()
    return {"hidden": float(counts.hidden[0]), "low": low, "high": high}


def own_count(
    model: Any, unlabeled: float, on_new_rows: Mapping[str, float], level: float
) -> tuple[float, float, float]:
    """The count and interval of the model's summary, for this many unlabeled rows.

    What `count_on_new_rows` gave takes their place, stretched to this level.
    """
    if on_new_rows:
        hidden, ends = on_new_rows["hidden"], [on_new_rows["low"], on_new_rows["high"]]
        stretch = ndtri((1 + level) / 2) / ndtri((1 + _KEPT_LEVEL) / 2)
        low, high = np.clip(hidden + stretch * np.subtract(ends, hidden), 0, unlabeled)
        return hidden, low, high
    uncertainty = stored_uncertainty(model, level)
    hidden = unlabeled * model.unlabeled_prior_
    if uncertainty.kind == "undefined":
        return hidden, math.nan, math.nan
    ends = model._sampling.count_interval(uncertainty, model._known, level, unlabeled)
    return hidden, *ends


def _sides(hidden: Floats, unlabeled: Floats, level: float, variance: Floats) -> Floats:
    """How far an interval reaches down and up: less far towards the nearer bound."""
    share = np.minimum(hidden / np.maximum(unlabeled, 1e-300), 1)
    relative = variance / np.maximum(hidden * (unlabeled - hidden), 1e-100)
    return np.abs(wilson_ends(share, relative, level) - share) * unlabeled


def _are_fitted_rows(
    model: Any, labeled: float, unlabeled: float, hidden: float
) -> bool:
    rows, share = model._total_weight, model._labeled_share
    rows = labeled + unlabeled if model._survey else rows  # their scale means nothing
    count = unlabeled * model.unlabeled_prior_
    return (
        math.isclose(labeled, rows * share, rel_tol=_SAME)
        and math.isclose(unlabeled, rows * (1 - share), rel_tol=_SAME)
        and math.isclose(hidden, count, rel_tol=_SAME_COUNT, abs_tol=0.5)
    )


def _plain_sums(steps: Steps, n_groups: int, batch: Batch) -> Floats:
    unlabeled = ~batch.labeled
    hidden = unlabeled * hidden_probability(steps, steps.transform(batch.X))
    return sum_by_group(batch, n_groups, batch.labeled, unlabeled, hidden)


def _sums(
    steps: Steps, n_groups: int, of_c: Interval, with_gradient: bool, batch: Batch
) -> tuple[Floats, Floats]:
    """Each group's sums, and its count's gradient in (coefficients, intercept)."""
    model, features, unlabeled = steps.final, steps.transform(batch.X), ~batch.labeled
    hidden = unlabeled * hidden_probability(steps, features)
    spread = noise = hidden * (1 - hidden)
    if model._survey:  # one row's class decides for all that it stands for
        noise = spread * batch.weight * max(model._survey["design_effect"], 1)

    # The labels fix their own odds, and P(y=1 | x, s=0) is those times (1 - c) / c.
    label_log_odds = model._label_log_odds(features)
    own = model._frequency_log_odds(features) if model._labelling else None
    frequencies = (
        logit(c) if own is None else model._sampling.moved_frequency(c, own)
        for c in (of_c[0], model.label_frequency_, of_c[1])
    )
    most, now, least = (
        unlabeled * np.exp(np.minimum(label_log_odds - log_odds, 0))
        for log_odds in frequencies
    )
    terms = batch.labeled, unlabeled, hidden, unlabeled * batch.weight, spread, noise
    sums = sum_by_group(batch, n_groups, *terms, now - least, most - now)
    if not with_gradient:
        return sums, np.empty(0)
    slope = batch.weight * spread
    return sums, count_gradient(model, features, own, slope, batch.group, n_groups)
