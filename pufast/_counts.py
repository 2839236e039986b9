"""Counts that rest on the model alone.

A group's count is the sum of its unlabeled rows' probabilities. Its interval adds, in
quadrature, how far the count moves between the ends of the interval for c, and its
noise given c: that of the coefficients, and of the rows' own classes.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import logit

from pufast._data.capacity import require_memory
from pufast._data.data import WHOLE, Batch, Data, Groups, Kept, add
from pufast._inference.sampling import Sampling, squared_quantile, wilson_ends
from pufast._result.result import Audit, Result, Scores
from pufast._types import Floats, Indices, Interval, Matrix

_ASSUMPTIONS = (
    "It rests on the model alone: {}, and the model's form must be right. On real "
    "labels it can be far off; an audit (draw_audit) checks it."
)
_EVEN = "every positive must be equally likely to get its label"
_UNEVEN = "the label_features must decide who gets a label and not who is positive"
_KEPT_LEVEL = 0.95  # of the interval that `count_on_new_rows` gives
_DOWN_UP = np.array([[-1], [1]])
_OTHER_ROWS = 0.1  # the relative difference in totals at which `_likeness` is 0
_FEW_ROWS = 100  # added to a total, so that a few rows are never a large part of it
_SAME_COUNT = 0.05  # with a numeric C, the rows need not add up to the summary's count


class Counts(NamedTuple):
    """Each group's count. `ends` has shape (2, n_groups), and is NaN if undefined."""

    labeled: Floats
    unlabeled: Floats
    hidden: Floats
    ends: Floats
    error: Floats  # the standard error of `hidden`
    basis: str  # a sentence that says what the count rests on
    squares: Floats = np.empty(0)  # the unlabeled rows' squared weights, if audited
    shares: Floats | None = None  # `prevalences`, if the rows' totals have errors too

    def prevalences(self, sampling: Sampling) -> Floats:
        """Shape (4, n_groups): the prevalence, its standard error, and its ends."""
        if self.shares is not None:
            return self.shares
        hidden = np.array([self.hidden, self.hidden + self.error, *self.ends])
        with np.errstate(invalid="ignore"):  # a group with no weight has no prevalence
            shares = sampling.prevalence(self.labeled, hidden, self.unlabeled)
        shares[1] -= shares[0]
        return shares


def sum_by_group(batch: Batch, n_groups: int, *values: np.ndarray) -> Floats:
    """The weighted sum of each of `values`: shape (len(values), n_groups)."""
    sums = (np.bincount(batch.group, batch.weight * v, n_groups) for v in values)
    return np.array([*sums])


def round_outwards(ends: Floats, weight: Floats, squared_weight: Floats) -> Floats:
    """Widen `ends` to whole rows of a group's typical weight, so they can cover 0."""
    unit = np.where(weight > 0, squared_weight, 1) / np.where(weight > 0, weight, 1)
    rows = np.round(ends / unit, 9)
    low, high = np.floor(rows[0]) * unit, np.minimum(np.ceil(rows[1]) * unit, weight)
    return np.array([np.minimum(low, ends[0]), np.maximum(high, ends[1])])


def check_gradients(n_groups: int, size: int) -> None:
    """Require room for the gradient of each group's count in `size` coefficients."""
    work = f"Counting in {n_groups:,} groups"
    require_memory(16 * n_groups * size, work, "Use fewer groups")


def count_modelled(result: Result, data: Data, level: float, by: Groups) -> Counts:
    """The hidden positives in each group."""
    sampling, uncertainty, n_groups = result.sampling, result.uncertainty, len(by.names)
    basis = _ASSUMPTIONS.format(_UNEVEN if result.propensity else _EVEN)
    if uncertainty.kind == "undefined":
        task = partial(_sums, result, n_groups, None, False)
        sums = data.reduce(task, add, by)[0]
        basis += f" There is no interval: {uncertainty.reason}."
        none = np.full((2, n_groups), np.nan)
        return Counts(sums[0], sums[1], sums[2], none, none[0], basis)

    of_c = sampling.intervals(uncertainty, level)[0]
    if uncertainty.kind == "given":
        of_c = sampling.c, sampling.c
    check_gradients(n_groups, len(covariance := result.covariance()))
    task = partial(_sums, result, n_groups, of_c, bool(covariance.size))
    sums, gradient, n_rows = data.reduce(task, add, by)
    # The total goes last, as one more group.
    sums = np.column_stack([sums, sums.sum(axis=1)])
    labeled, unlabeled, hidden, squared_weight, spread, noise, *moves = sums
    if covariance.size:
        gradient = np.vstack([gradient, gradient.sum(axis=0)])
        product = gradient @ covariance
        variance = noise + np.maximum(np.einsum("ij,ij->i", product, gradient), 0)
        with_total = noise + product @ gradient[-1]
    else:  # no less than if each group were counted from its own labels
        of_labels = np.maximum(hidden / sampling.c - spread, 0)
        scale = (labeled[-1] + unlabeled[-1]) / uncertainty.weight
        variance = with_total = noise + scale * of_labels

    sides = partial(wilson_sides, hidden, unlabeled, level)
    reach = np.hypot(moves, sides(variance))
    if likeness := _likeness(result, n_rows, labeled[-1], unlabeled[-1], hidden[-1]):
        # For the fitted rows, the summary's interval stands for the total. What a group
        # has in common with the total is stretched to match it.
        of_count = sampling.count_interval(uncertainty, level, unlabeled[-1])
        wanted = np.maximum(_DOWN_UP[:, 0] * (of_count - hidden[-1]), 0)
        stretch = wanted / np.where(reach[:, -1] > 0, reach[:, -1], 1)
        common = np.minimum(with_total**2 / max(variance[-1], 1e-300), variance)
        shared = stretch[:, None] * np.hypot(moves, sides(common))
        reach += likeness * (np.hypot(shared, sides(variance - common)) - reach)
    ends = np.clip(hidden + _DOWN_UP * reach, 0, unlabeled)
    error = (ends[1] - ends[0]) / (2 * math.sqrt(squared_quantile(level)))
    if n_groups > 1:
        ends = round_outwards(ends, unlabeled, squared_weight)
    groups = labeled[:-1], unlabeled[:-1], hidden[:-1], ends[:, :-1], error[:-1]
    return Counts(*groups, basis)


def count_on_new_rows(result: Result, data: Data) -> dict[str, float]:
    """The model's own count of rows that it was not fitted to. An audit keeps it."""
    counts = count_modelled(result, data, _KEPT_LEVEL, WHOLE)
    low, high = counts.ends[:, 0].tolist()
    return {"hidden": float(counts.hidden[0]), "low": low, "high": high}


def own_count(result: Result, audit: Audit, level: float) -> tuple[float, float, float]:
    """The model's own count of an audited table, and the ends of its interval."""
    unlabeled, uncertainty = audit.total.unlabeled, result.uncertainty
    if kept := audit.new_rows_count:
        hidden, ends = kept["hidden"], [kept["low"], kept["high"]]
        stretch = math.sqrt(squared_quantile(level) / squared_quantile(_KEPT_LEVEL))
        low, high = np.clip(hidden + stretch * np.subtract(ends, hidden), 0, unlabeled)
        return hidden, low, high
    hidden = unlabeled * result.sampling.unlabeled_prior
    if uncertainty.kind == "undefined":
        return hidden, math.nan, math.nan
    return hidden, *result.sampling.count_interval(uncertainty, level, unlabeled)


def wilson_sides(
    hidden: Floats, unlabeled: Floats, level: float, variance: Floats
) -> Floats:
    """How far an interval reaches down and up: less far towards the nearer bound."""
    share = np.minimum(hidden / np.maximum(unlabeled, 1e-300), 1)
    relative = variance / np.maximum(hidden * (unlabeled - hidden), 1e-100)
    return np.abs(wilson_ends(share, relative, level) - share) * unlabeled


def _likeness(
    result: Result, rows: int, labeled: float, unlabeled: float, hidden: float
) -> float:
    """1 if these totals are the fitted rows', and falling to 0 as they differ."""
    weight, share, _ = result.fingerprint
    seen, fitted = np.array([labeled, unlabeled]), np.array([share, 1 - share])
    if result.survey:  # the weights' scale means nothing, but the number of rows does
        seen, weight = seen * rows / max(seen.sum(), 1e-300), result.survey.rows
    count = unlabeled * result.sampling.unlabeled_prior
    difference = max(
        *np.abs(seen - weight * fitted) / (weight * fitted + _FEW_ROWS),
        abs(hidden - count) / max(hidden, count, 0.5 / _SAME_COUNT) - _SAME_COUNT,
    )
    return max(1 - difference / _OTHER_ROWS, 0.0)


def _sums(
    result: Result,
    n_groups: int,
    of_c: Interval | None,
    with_gradient: bool,
    batch: Batch,
) -> tuple[Floats, Floats, int]:
    """Each group's sums and `_gradient`, and the number of rows with weight."""
    scores, unlabeled = result.scores(batch.X), ~batch.labeled
    hidden = unlabeled * result.hidden_probability(scores)
    terms = [batch.labeled, unlabeled, hidden]
    if of_c is not None:
        spread = noise = hidden * (1 - hidden)
        if result.survey:  # one row's class decides for all that it stands for
            noise = spread * batch.weight * max(result.survey.design_effect, 1)
        # The labels fix their own odds, and P(y=1 | x, s=0) is those times (1 - c) / c.
        label_log_odds = result.label_log_odds(scores)
        sampling, own = result.sampling, scores.own
        propensities = (
            logit(c) if own is None else sampling.moved_propensity(c, own)
            for c in (of_c[0], sampling.c, of_c[1])
        )
        most, now, least = (
            unlabeled * np.exp(np.minimum(label_log_odds - log_odds, 0))
            for log_odds in propensities
        )
        terms += [unlabeled * batch.weight, spread, noise, now - least, most - now]
    gradient, n_rows = np.empty(0), int(np.count_nonzero(batch.weight))
    if with_gradient:
        slope = batch.weight * spread
        gradient = _gradient(result, scores, slope, batch.group, n_groups)
    return sum_by_group(batch, n_groups, *terms), gradient, n_rows


def _gradient(
    result: Result, scores: Scores, slope: Floats, group: Indices, n_groups: int
) -> Floats:
    """The gradient of each group's count in the coefficients: (groups, kept + 1).
    `slope` is each row's d count / d log-odds of being a hidden positive."""
    rows = result.read(scores.X)

    def totals(slope: Floats, kept: Kept, width: int) -> Floats:
        sums = np.zeros((n_groups, width + 1))
        sums[:, -1] = np.bincount(group, slope, n_groups)
        for at, X in result.predictor.columns(rows, result.threads(rows)):
            present, own = np.unique(group[at], return_inverse=True)
            sums[present, :-1] += group_totals(kept.narrow(X), slope[at], own)
        return sums

    gradient = totals(slope, result.kept, len(result.covariance()) - 1)
    if (propensity := result.propensity) and scores.own is not None:
        slope = slope * result.sampling.unlabeled_slope(scores.own)
        sums = totals(slope, Kept(propensity.columns), len(propensity.columns))
        places = result.kept.inner(propensity.columns)
        gradient[:, places] = sums[:, :-1] - np.outer(sums[:, -1], propensity.centre)
    return gradient


def group_totals(X: Matrix, weight: Floats, group: Indices) -> Floats:
    """The weighted sums of X's columns, for each group up to the highest."""
    members = sparse.csc_array((weight, group, np.arange(len(group) + 1)))
    if sparse.issparse(X):
        return (members @ X).toarray()
    if X.strides[0] < X.strides[1]:  # as in a DataFrame, which SciPy would first copy
        return np.column_stack([members @ column for column in X.T])
    return members @ X
