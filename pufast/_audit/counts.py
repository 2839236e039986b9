"""Counts from an audit: survey sampling's difference estimator, and Wilson's interval.

The audited rows' classes are known, so only the share of positives in the *rest* is
estimated. That is the model's share, plus the mean residual of the audited rows, each
weighted by the unaudited rows that it stands for. A variance is kept as a multiple of
share (1 - share), which makes it 1 / the effective sample size.

A checked row that a draw could have taken, but did not, has an expansion below 1. The
drawn rows stand for it too, so it joins the rest, and its class is subtracted later.

Where checks can be wrong, all of this counts the answers that say 1, until `corrected`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, betaln, expit, logit, softmax

from pufast._counts import Counts, round_outwards, sum_by_group
from pufast._data.data import Batch, Data, Groups, add
from pufast._data.labels import group_name
from pufast._inference.checks import EXACT, Check
from pufast._inference.sampling import wilson_ends
from pufast._inference.totals import shift_to_mean
from pufast._population import Values
from pufast._result.result import Audit, AuditTotal, CheckedRows, Result
from pufast._types import Flags, Floats, Indices
from pufast._warnings import warn

# A good model errs seldom, so a small audit may hold none of its errors. This many
# rows with a residual of 1 are imagined. If the audit holds no positive, they make the
# effective sample size Kish's.
_IMAGINED_ERRORS = 1.0
# The variance of the groups' true shares about the model's, over share (1 - share). The
# prior is even on this grid: at a share of 0.2, errors from 2 to 25 points. The last
# value is an outlier's, whose share may be almost anything.
_DISPERSIONS = np.append(np.geomspace(0.003, 0.4, 10), 0.5)[:, None]
_OUTLIER_CHANCE = 0.2  # that the model misses one group badly, however good elsewhere
_LEAST_OWN_VARIANCE = 0.05  # the least part of a group's variance that is its own
_LEAST_SHARE = 1e-12  # keeps the log-odds finite
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples never repeat, modulo 1
_ROUNDING = 1e-6  # relative, in the probabilities' sum; X as float32 must still match
# With fewer audited rows of its own, a group's interval would span most of its range.
_ENOUGH_ROWS = 5
_NO_INFORMATION = 1e100  # stands for an infinite variance, which JSON cannot hold
NO_DRAW = "No row was drawn at random, so the count rests on the model alone."
_MOST_NAMED = 5  # groups, in the table's note


class AuditSample(NamedTuple):
    """The audited rows."""

    rows: Indices
    positive: Flags
    residual: Floats  # the answer, less its probability given without this row
    expansion: Floats  # how many rows it stands for: in one draw, 1 / its chance
    weight: Floats
    group: Indices

    @classmethod
    def of(cls, checked: CheckedRows, weight: Floats, group: Indices) -> Self:
        """A result's checked rows, with their weights and groups in one count."""
        kept = checked.rows, checked.positive, checked.residual, checked.expansion
        return cls(*kept, weight, group)

    def others(self, labeled: Flags, weight: Floats) -> Floats:
        """Each row's weight if it is in the rest, and otherwise 0."""
        others = np.where(labeled, 0, weight)
        others[self.rows] = 0
        return others


class Rest(NamedTuple):
    """Sums over the unlabeled rows that were not audited, for each group."""

    weight: Floats
    expected: Floats  # positives, by the second stage
    squared_weight: Floats

    def answered(self, check: Check) -> Self:
        """These sums, with the expected answers of 1 in place of the positives."""
        return self._replace(expected=check.answers(self.expected, self.weight))


class Shares(NamedTuple):
    """The share of positives in each group's rest, and its relative variance."""

    share: Floats
    variance: Floats


def audit_total(
    sample: AuditSample, others: Floats, q: Floats, labeled: float, check: Check
) -> AuditTotal:
    """The count of one group, in the form that a result keeps. `others` are the weights
    of the rest, q is each row's probability, and `labeled` the labeled rows' weight."""
    rest = Rest(*np.c_[[others.sum(), others @ q, others @ others]]).answered(check)
    drawn, wide, known, bounds = _widen(sample, rest)
    (share,), (variance,) = estimate_total(drawn, wide)
    least, most = bounds[:, 0]
    unlabeled = rest.weight[0] + sample.weight.sum()
    found = max(sample.weight @ sample.positive - known[0], 0)
    estimate = np.clip(share, least, most), min(variance, _NO_INFORMATION), least, most
    sums = labeled, unlabeled, found, *wide.weight
    total = AuditTotal(*map(float, (*sums, *estimate, *check)))
    squares = rest.squared_weight[0] + sample.weight @ sample.weight
    return total._replace(noise=float(check.noise(total.hidden, unlabeled, squares)))


def count_rest(
    sample: AuditSample,
    rest: Rest,
    level: float,
    names: np.ndarray,
    interval: Callable[[Floats, Floats, float], Floats] = wilson_ends,
    borrows: bool = True,
) -> tuple[Floats, Floats, Floats, str]:
    """The positives in each group's rest, their intervals and errors, and a note.

    A group that `borrows` from the model is steadier, unless it was picked by something
    that the model does not know.
    """
    drawn, wide, known, bounds = _widen(sample, rest)
    share, variance = (estimate_groups if borrows else estimate_direct)(drawn, wide)
    wanted = wide.weight @ share - known.sum()
    share = share.clip(*bounds)
    if np.count_nonzero(wide.weight) <= 1 or not borrows:
        ends = wide.weight * interval(share, variance, level)
        error, note = share_error(share, variance), ""
    else:
        informative = (drawn.weight > 0) & (drawn.expansion > 1)
        few = np.bincount(drawn.group, informative, len(names)) < _ENOUGH_ROWS
        direct = estimate_direct(drawn, wide)
        low, high = interval(direct.share.clip(*bounds), direct.variance, level)
        ends = np.array([np.minimum(low, share), np.maximum(high, share)])
        ends[:, few] = _posterior_ends(share[few], variance[few], level)
        error = share_error(*np.where(few, [share, variance], direct))
        ends = round_outwards(wide.weight * ends, wide.weight, wide.squared_weight)
        note = _name_few(names[few & (rest.weight > 0)])
    hidden = _ratio(wide.weight * share - known, rest.weight)
    hidden = rest.weight * match_total(hidden, rest.weight, wanted)
    low, high = (ends - known).clip(0, rest.weight)
    ends = np.array([np.minimum(low, hidden), np.maximum(high, hidden)])
    return hidden, ends, np.minimum(wide.weight * error, rest.weight / 2), note


def with_checked(
    labeled: Floats, rest: Rest, sample: AuditSample, *count: Floats, basis: str
) -> Counts:
    """Add the checked rows to the `count` of the rest, with its ends and its error."""
    terms = sample.weight, sample.weight * sample.positive, sample.weight**2
    (hidden, ends, error), n = count, len(labeled)
    checked, found, squares = (np.bincount(sample.group, v, n) for v in terms)
    estimates = rest.weight + checked, found + hidden, found + ends, error
    return Counts(labeled, *estimates, basis, rest.squared_weight + squares)


def share_error(share: Any, variance: Any) -> Floats:
    """A share's standard error, from Wilson's interval: above 0 even at 0 or 1."""
    low, high = wilson_ends(share, variance, math.erf(0.5**0.5))
    return (high - low) / 2


def corrected(counts: Counts, check: Check, level: float) -> Counts:
    """Turn a count of the answers that say 1 into one of positives."""
    if check == EXACT:
        return counts
    answers, rows = counts.hidden, counts.unlabeled
    noise = check.noise(check.positives(answers, rows), rows, counts.squares)
    hidden, (low, high) = check.correct(answers, counts.ends, rows, noise, level)
    total = check.positives(answers.sum(), rows.sum())
    hidden = rows * match_total(_ratio(hidden, rows), rows, total)
    if check.positives(counts.ends[1].sum(), rows.sum()) < -3 * math.sqrt(noise.sum()):
        warn(
            f"Fewer checks say 1 than a specificity of {check.specificity:g} would "
            "give with no positive at all. That rate is too low, and so is the count."
        )
    return counts._replace(
        hidden=hidden,
        ends=np.array([np.minimum(low, hidden), np.maximum(high, hidden)]),
        error=np.sqrt((counts.error / check.youden) ** 2 + noise),
        basis=f"{counts.basis} It takes {describe_check(check)}.",
    )


def describe_check(check: Check) -> str:
    rates = "a sensitivity of {:g} and a specificity of {:g}".format(*check)
    return f"the checks to have {rates}, in every group"


def with_residuals(
    values: Values, sample: AuditSample, counts: Counts, check: Check
) -> Values:
    """`values`, with each checked row at its answer + (expansion - 1) residual."""
    hidden, others, n = values.hidden.copy(), sample.expansion - 1, len(counts.hidden)
    hidden[sample.rows] = check.positives(sample.positive + others * sample.residual)
    error = sample.weight * sample.residual / check.youden
    drawn = np.bincount(sample.group, sample.expansion * others * error**2, n)
    noise = check.noise(counts.hidden, counts.unlabeled, counts.squares)
    return values._replace(hidden=hidden, counted=drawn + noise)


def match_total(share: Floats, weight: Floats, total: float) -> Floats:
    """Shift the shares' log-odds until weight @ share equals `total`."""
    if not 0 < total < weight.sum():
        return np.full(len(share), float(total > 0))
    if math.isclose(weight @ share, total):
        return share
    z = logit(share.clip(_LEAST_SHARE, 1 - _LEAST_SHARE))
    return expit(z + shift_to_mean(z, weight, total / weight.sum()))


def _widen(sample: AuditSample, rest: Rest) -> tuple[AuditSample, Rest, Floats, Floats]:
    """Move 1 - expansion of each undrawn checked row into the rest. Gives the drawn
    rows, that widened rest, each group's positives among what was moved, and the least
    and the most that its share can then be."""
    part = sample.weight * np.maximum(1 - sample.expansion, 0)
    held_out = sample.positive - sample.residual
    terms = part, part * held_out, part**2, part * sample.positive
    sums = np.array([np.bincount(sample.group, v, len(rest.weight)) for v in terms])
    drawn = AuditSample._make(values[sample.expansion >= 1] for values in sample)
    wide, known = Rest(*np.add(rest, sums[:3])), sums[3]
    bounds = _ratio(np.array([known, known + rest.weight]), wide.weight).clip(0, 1)
    return drawn, wide, known, bounds


def estimate_total(sample: AuditSample, rest: Rest) -> Shares:
    """The share in all groups' rest together, which holds even for a wrong model."""
    pooled = sample._replace(group=np.zeros_like(sample.group))
    whole = Rest(*np.sum(rest, axis=1, keepdims=True))
    share, variance = estimate_direct(pooled, whole)
    counted = sample.positive[sample.weight > 0]
    if np.isfinite(variance[0]) and counted.min() == counted.max():
        share[:] = counted[0]
    return Shares(share, variance)


def estimate_groups(sample: AuditSample, rest: Rest) -> Shares:
    """Each group's own estimate, drawn towards the model's as in Fay and Herriot's.

    How far depends on how well the model has done in all the groups. The error in the
    total is common to both estimates, so only the remainder is traded off.
    """
    total = estimate_total(sample, rest)
    if np.count_nonzero(rest.weight) <= 1:
        return Shares(*(np.full(len(rest.weight), value[0]) for value in total))
    model = np.clip(_ratio(rest.expected, rest.weight), _LEAST_SHARE, 1 - _LEAST_SHARE)
    direct, variance = estimate_direct(sample, rest)
    common = min(total.variance[0], 1.0)
    size = 1 / np.maximum(variance - common, _LEAST_OWN_VARIANCE * variance).clip(1e-12)

    # Even if the model is right, a few rows' classes stray from its probabilities.
    strength = 1 / (_DISPERSIONS + _ratio(rest.squared_weight, rest.weight**2))
    posterior = _weigh_dispersions(strength, model, direct, size * (rest.weight > 0))

    each = (strength * model + size * direct) / (strength + size)
    share = (posterior * each).sum(axis=0).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
    spread = 1 / (strength + size) + (each - share) ** 2 / (share * (1 - share))
    variance = common + (posterior * spread).sum(axis=0)
    positives = total.share[0] * rest.weight.sum()
    return Shares(match_total(share, rest.weight, positives), variance)


def _weigh_dispersions(
    strength: Floats, model: Floats, direct: Floats, size: Floats
) -> Floats:
    """Each group's posterior over `_DISPERSIONS`, from a beta-binomial likelihood.

    The groups share one dispersion, except that each may be an outlier, with the last.
    """
    seen, log_likelihood = size > 0, np.zeros_like(strength)
    a, b = strength[:, seen] * model[seen], strength[:, seen] * (1 - model[seen])
    hits, misses = (size * direct)[seen], (size * (1 - direct))[seen]
    log_likelihood[:, seen] = betaln(a + hits, b + misses) - betaln(a, b)
    usual = log_likelihood[:-1] + np.log1p(-_OUTLIER_CHANCE)
    either = np.logaddexp(usual, log_likelihood[-1] + np.log(_OUTLIER_CHANCE))
    shared = softmax(either.sum(axis=1))[:, None] * np.exp(usual - either)
    return np.vstack([shared, np.maximum(1 - shared.sum(axis=0), 0)])


def estimate_direct(sample: AuditSample, rest: Rest) -> Shares:
    """Each group's estimate from its own audited rows; with none, variance is inf."""

    def by_group(values: Floats) -> np.ndarray:
        return np.bincount(sample.group, values, len(rest.weight))

    stands_for = sample.weight * (sample.expansion - 1)
    covered = by_group(stands_for)
    error = _ratio(by_group(stands_for * sample.residual), covered)
    share = np.clip(_ratio(rest.expected, rest.weight) + error, 0, 1)

    influence = stands_for * sample.weight * sample.expansion
    unit = _ratio(by_group(influence), covered**2)  # 1 / Kish's effective sample size
    squares = by_group(influence * (sample.residual - error[sample.group]) ** 2)
    variance = _ratio(
        _ratio(squares, covered**2) + _IMAGINED_ERRORS * unit**2,
        share * (1 - share) + _IMAGINED_ERRORS * unit,
    )
    return Shares(share, np.where(covered > 0, variance, np.inf))


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.inf)


def order_marks(positions: Indices, labeled: Flags, probability: Floats) -> Floats:
    """Sums that change with the rows, their labels or their order."""
    mark = positions * _GOLDEN % 1 - 0.5
    terms = labeled, mark * labeled, probability, mark * probability
    return np.array([len(positions), *(term.sum() for term in terms)], np.float64)


def count_audited(
    result: Result, data: Data, level: float, by: Groups, borrows: bool = True
) -> tuple[Counts, AuditSample] | None:
    """The hidden positives in each group; or None if these are new rows, which the
    audit's draw does not speak for."""
    assert result.audit is not None
    audit, check = result.audit.checked, result.audit.total.check
    task = partial(_sums, result, audit.rows, len(by.names))
    sums, marks, n_counted, weights, groups = data.reduce(task, add, by)
    fault, are_new = _difference(marks, audit.fingerprint, bool(result.transformers))
    if fault:
        if not result.audit.covariance.size:
            fault += ". This model is from 0.2.0, and counts no new rows until refitted"
        elif are_new:
            return None
        raise ValueError(
            "An audit speaks only for the rows that the AuditedClassifier was fitted "
            f"to, and these are other rows: {fault}. Pass the fitted rows as they "
            "were, and use by to count some of them."
        )
    if n_counted > audit.eligible:
        raise ValueError(
            f"The audit was drawn from {audit.eligible:,} unlabeled rows, and cannot "
            f"speak for {n_counted:,}: rows with a sample_weight of 0 in fit had no "
            "chance of a check. Pass the same sample_weight here."
        )
    sample = AuditSample.of(audit, np.concatenate(weights), np.concatenate(groups))
    labeled, rest = sums[0], Rest(*sums[1:]).answered(check)
    *count, note = count_rest(sample, rest, level, by.names, borrows=borrows)
    basis = f"It rests on the random draw of {len(audit.rows):,} audited rows."
    drawn = np.count_nonzero(audit.expansion > 1)
    if not rest.weight.any():
        basis = "Every row was audited."
    elif not drawn:
        basis = NO_DRAW
    elif drawn < len(audit.rows):
        basis = (
            f"It rests on {len(audit.rows):,} audited rows, {drawn:,} of them random."
        )
    counts = with_checked(labeled, rest, sample, *count, basis=basis + note)
    return corrected(counts, check, level), sample


def held_out_probability(
    audit: Audit, labeled: Flags, probability: Floats
) -> Floats | None:
    """Each checked row's probability, given without its own answer; or None if
    `labeled` and `probability` are not those of the fitted rows."""
    marks = order_marks(np.arange(len(labeled)), labeled, probability)
    if _difference(marks, (checked := audit.checked).fingerprint, False)[0]:
        return None
    return audit.total.check.positives(checked.positive - checked.residual).clip(0, 1)


def with_answers(
    audit: Audit, labeled: Flags, weight: Floats, probability: Floats
) -> Floats:
    """Each row's chance of being a hidden positive, given the answers, if these are
    the audited rows. The chances then add up to the count."""
    if (held_out := held_out_probability(audit, labeled, probability)) is None:
        return probability
    rows, check = audit.checked.rows, audit.total.check
    sample = AuditSample.of(audit.checked, weight[rows], 0 * rows)
    others = sample.others(labeled, weight)
    total = audit_total(sample, others, probability, 0, check)
    own = check.posterior(held_out, sample.positive)
    hidden = total.hidden - float(sample.weight @ own)
    probability = match_total(probability, others, hidden).copy()
    probability[rows] = own
    return probability


def _name_few(groups: np.ndarray) -> str:
    if not len(groups):
        return ""
    named = "; ".join(map(group_name, groups[:_MOST_NAMED]))
    if len(groups) > _MOST_NAMED:
        named += f" and {len(groups) - _MOST_NAMED:,} more"
    few = f"Groups with fewer than {_ENOUGH_ROWS} of them"
    return f" {few} also lean on the model: {named}."


def modified_wilson_ends(share: Floats, variance: Floats, level: float) -> Floats:
    """Wilson's interval, with Brown, Cai and DasGupta's ends for a rare class.

    Wilson's own misses up to a sixth of the time if a draw holds one or two positives.
    """
    low, high = wilson_ends(share, variance, level)
    hits, misses = np.array([share, 1 - share]) / np.maximum(variance, 1e-9)
    exact = betaincinv([hits, misses], [misses + 1, hits + 1], 1 - level)  # NaN if none
    return np.array([np.fmin(low, exact[0]), np.fmax(high, 1 - exact[1])])


def _posterior_ends(share: Floats, variance: Floats, level: float) -> Floats:
    """Wilson's interval, joined with that of the beta posterior that has these moments.

    Wilson's alone leans towards one half, and misses groups that are nearly pure.
    """
    low, high = wilson_ends(share, variance, level)
    tails = np.array([[1 - level], [1 + level]]) / 2
    size = 1 / np.maximum(variance, 1e-9)
    posterior = betaincinv(size * share, size * (1 - share), tails)  # NaN if pure
    return np.array([np.fmin(low, posterior[0]), np.fmax(high, posterior[1])])


def _difference(found: Floats, fitted: Floats, in_pipeline: bool) -> tuple[str, bool]:
    """How some rows differ from the fitted ones, if their `order_marks` do. And whether
    they are new: another number of them, or other X and y beyond their order."""
    if found[0] != fitted[0]:
        return f"X has {found[0]:,.0f} rows, not {fitted[0]:,.0f}", True
    # Each has two flags, for a change beyond rounding in its total and in its order.
    errors = np.abs(found - fitted)
    other_y = errors[1:3] > 1e-12 * fitted[0]
    other_X = ~(errors[3:] <= _ROUNDING * (fitted[3] + 10))
    if other_y.any():
        are_new = other_X.any() and (other_y[0] or other_X[0])
        return "y has other labels, or another order", bool(are_new)
    fault = "X has other values, or another order" + in_pipeline * (
        ", or else a step such as TargetEncoder transforms them otherwise than in fit "
        "(then put the Pipeline inside the AuditedClassifier)"
    )
    return (fault if other_X.any() else ""), False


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
