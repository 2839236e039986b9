"""Counts from an audit: survey sampling's difference estimator, and Wilson's interval.

The audited rows' classes are known, so only the share of positives in the *rest* is
estimated. That is the model's share, plus the mean residual of the audited rows, each
weighted by the unaudited rows that it stands for. A variance is kept as a multiple of
share (1 - share), which makes it 1 / the effective sample size.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit, logit, softmax

from pufast._inference.totals import shift_to_mean
from pufast._types import Flags, Floats, Indices

# A good model errs seldom, so a small audit may hold none of its errors. This many
# rows with a residual of 1 are imagined. With no positive, they give Kish's size.
_IMAGINED_ERRORS = 1.0
# The variance of the groups' true shares about the model's, over share (1 - share). The
# prior is even on this grid: at a share of 0.2, errors from 2 to 25 points. The last
# value is an outlier's, whose share may be almost anything.
_DISPERSIONS = np.append(np.geomspace(0.003, 0.4, 10), 0.5)[:, None]
_OUTLIER_CHANCE = 0.2  # that the model misses one group badly, however good elsewhere
_LEAST_OWN_VARIANCE = 0.05  # of a group's, that is not taken for the total's
_LEAST_SHARE = 1e-12  # keeps the log-odds finite


class AuditSample(NamedTuple):
    """The audited rows."""

    positive: Flags
    residual: Floats  # the class, less the probability given without this row
    expansion: Floats  # 1 / the chance of being drawn
    weight: Floats
    group: Indices


class Rest(NamedTuple):
    """Sums over the unlabeled rows that were not audited, for each group."""

    weight: Floats
    expected: Floats  # positives, by the second stage
    squared_weight: Floats


class Shares(NamedTuple):
    """Of positives in each group's rest."""

    share: Floats
    variance: Floats


def estimate_total(sample: AuditSample, rest: Rest) -> Shares:
    """For all groups as one. It owes nothing to the model being right."""
    pooled = sample._replace(group=np.zeros_like(sample.group))
    share, variance = estimate_direct(
        pooled, Rest(*np.sum(rest, axis=1, keepdims=True))
    )
    counted = sample.positive[sample.weight > 0]
    if len(counted) and counted.min() == counted.max():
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
    if total.share[0] in (0, 1):
        return Shares(np.full(len(share), total.share[0]), variance)
    shift = shift_to_mean(logit(share), rest.weight, total.share[0])
    return Shares(expit(logit(share) + shift), variance)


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
