"""C="auto" on wide data: one direction, calibrated on rows that did not choose it.

A ridge strong enough for wide data flattens the probabilities, which a joint fit takes
for c = 1. So the ridge only finds a direction, on each of a few folds. Its scale, the
intercept and c come from the PU model with the held-out score as its one feature.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pufast._data.capacity import check_row_copy
from pufast._data.data import Data
from pufast._data.features import linear_predictor
from pufast._design.design import Design
from pufast._design.moments import column_density
from pufast._inference.evidence import fit_by_evidence
from pufast._inference.totals import Totals
from pufast._inference.uncertainty import Estimate, central_frequency
from pufast._objective import Objective
from pufast._penalties import ridge
from pufast._selection.equal_rows import Deal, deal, group_by_projection
from pufast._selection.folds import Fold, check_strata, cross_fit, pool_scores
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Limits, Minimum, Solution, Status
from pufast._theta import COEF, LOG_C, frequency, make_theta, with_log_c
from pufast._types import Floats, Interval

_UNLABELED_PER_LABELED = 10  # more add little to a class-balanced fit
_TAUS = (1.0, 4.0)  # the spread of the log-odds, for weak and for strong features
# Held-out rows are not independent, as each helps to score the others, and a noisy
# score bends the curve. Intervals cover if the evidence counts for half.
TEMPERING = 0.5
_TOL = 0.05  # the scale and the intercept are fitted again, so a rough fit will do

# A fit in the caller's units, as (coefficients..., intercept), and its held-out scores.
_Candidate = tuple[Minimum, Floats, Floats]


class Direction(NamedTuple):
    """The ridge whose held-out scores fit the labels best."""

    models: Floats  # for each fold, its coefficients and then its intercept
    line: Design  # of the held-out scores
    results: list[Minimum]  # of every fit that was made


def fit_wide(
    data: Data, design: Design, c: float | Interval | None, limits: Limits
) -> Estimate:
    """The mean of the folds' models, with the uncertainty of its calibration."""
    dealt = deal(group_by_projection(data, design), data.labeled, data.counts)
    if not dealt.is_split:
        known = data.labeled[dealt.rows]
        check_strata(int(known.sum()), int((~known).sum()))
    models, line, results = find_direction(data, design, dealt, c, limits)
    quiet = limits._replace(monitor=None)
    found = fit_by_evidence(line, c, quiet, tempering=TEMPERING)

    # A falling line is chance, as with very few labels. It must not reverse the order.
    fitted = found.solution
    fitted.theta[COEF] = abs(fitted.theta[COEF])
    slope, intercept = line.to_model(fitted.theta)
    model = slope * models.mean(axis=0)
    theta = design.from_model(model[:-1], model[-1] + intercept, fitted.theta[LOG_C])
    theta, shift = Totals(design).match_count(theta, 0.0)
    n_iter = max(fitted.n_iter, *(result.n_iter for result in results))
    status = min(max(fitted.status, *(r.status for r in results)), Status.STALLED)
    solution = Solution(theta, Objective(design).value(theta), n_iter, status)
    return found._replace(solution=solution, unlabeled_shift=shift, excess=None)


def find_direction(
    data: Data, design: Design, dealt: Deal, c: float | Interval | None, limits: Limits
) -> Direction:
    """Fit a few ridges to each fold, and choose one."""
    folds, independent = merged_folds(data, dealt)
    folds = [*_thinned(folds, independent)]
    shares = np.sqrt(column_density(data.X, data.counts)) * (design.inverse_scale > 0)
    guess = central_frequency(c, design.share)
    task = partial(_candidates, design, shares, independent, guess, limits)
    by_ridge = [*zip(*cross_fit(task, folds), strict=True)]
    lines = [pool_scores(folds, (z for *_, z in f)).design(True, 1) for f in by_ridge]
    best = int(np.argmin([_misfit(line, c) for line in lines]))
    models = np.array([model for _, model, _ in by_ridge[best]])
    results = [result for fits in by_ridge for result, *_ in fits]
    return Direction(models, lines[best], results)


def _thinned(folds: list[Fold], independent: Floats) -> Iterator[Fold]:
    """Folds that share out the unlabeled rows where those are plentiful."""
    labeled = folds[0].data.labeled
    unlabeled = [fold.test[~labeled[fold.test]] for fold in folds]
    each = independent[np.concatenate(unlabeled)].sum() / len(folds)
    for k, fold in enumerate(folds):
        known = fold.train[labeled[fold.train]]
        needed = math.ceil(_UNLABELED_PER_LABELED * independent[known].sum() / each)
        others = [rows for rows in unlabeled[k + 1 :] + unlabeled[:k] if len(rows)]
        yield fold._replace(train=np.sort(np.concatenate([known, *others[:needed]])))


def _candidates(
    whole: Design,
    even: Floats,
    independent: Floats,
    c: float,
    limits: Limits,
    fold: Fold,
) -> list[_Candidate]:
    """Class-balanced fits under five priors. `c` is a guess, for the rows as they are.

    The `even` shares of tau^2 go as the root of a column's density, which suits many
    small effects. For fewer and larger ones, a share also grows with the column's own
    z-score. The last prior is for a `_handful`.
    """
    check_row_copy(fold.data.X, len(fold.train) + len(fold.test))
    seen, unseen = fold.training(), fold.held_out().X
    design = seen.balanced().design(True, whole.source.threads)
    # Count rows, not weight: a heavy row is as easily fitted by chance as a light one.
    rows = independent[fold.train]
    count = 4 * rows[seen.labeled].sum() * rows[~seen.labeled].sum() / rows.sum()
    used = (whole.inverse_scale > 0) & (design.inverse_scale > 0)
    units = np.ones(len(used))
    np.divide(design.inverse_scale, whole.inverse_scale, units, where=used)
    likelihood, zero, found = Objective(design), make_theta(whole.n_features), []

    def fit(variance: Floats, start: Floats) -> Minimum:
        precision = units**2 / np.where(used, count * variance, 1.0)
        objective = Objective(design, ridge(design, precision))
        rough = Limits(_TOL, limits.max_iter)
        result = find_minimum(objective, frequency(start), rough, start)
        limits.report(result.value, 1.0)
        return result

    z_squared, information = _z_squared(likelihood, zero, count)
    for shares in (even, even * (1 + z_squared)):
        start = zero
        for tau in _TAUS:
            found.append(fit(shares * (tau**2 / shares.sum()), start))
            start = found[-1].theta
    # A handful of effects can be strong enough for the PU curve to matter, and each
    # shows better once the others are fitted. Balancing has raised the odds of c.
    balanced_c = c * (1 - whole.share) / (c * (1 - whole.share) + (1 - c) * whole.share)
    start = with_log_c(zero, math.log(balanced_c))
    start = fit(_handful(z_squared, information, even), start).theta
    found.append(fit(_handful(*_z_squared(likelihood, start, count), even), start))
    models = [design.to_model(result.theta) for result in found]
    return [
        (result, np.append(*model), linear_predictor(unseen, *model))
        for result, model in zip(found, models, strict=True)
    ]


def _z_squared(
    likelihood: Objective, theta: Floats, count: float
) -> tuple[Floats, float]:
    """Each slope's squared z-score, the others held; and the information on a slope."""
    curvature = max(likelihood.curvature(theta), 1e-100)
    score = curvature * theta[COEF] - likelihood.gradient(theta)[1][COEF]
    return count * score**2 / curvature, count * curvature


def _handful(z_squared: Floats, information: float, even: Floats) -> Floats:
    """Prior variances for a few strong effects: slopes within chance shrink away.

    Alone, a slope would keep the part `kept` of its size: a half where z^2 is log p.
    """
    chance = math.log(np.count_nonzero(even) + 1)
    odds = np.square(np.square(z_squared / chance)) + 1e-9
    kept = odds / (1 + odds)
    return 1 / (information / odds + kept.sum() / _TAUS[0] ** 2)


def _misfit(line: Design, c: float | Interval | None) -> float:
    """The risk of the best rising curve through one ridge's held-out scores."""
    c = None if isinstance(c, tuple) else c
    objective = Objective(line, ridge(line, 0.1 / line.weight), free_c=c is None)
    found = find_minimum(objective, c, Limits(0.3 / math.sqrt(line.weight), 50))
    return found.value if found.theta[0] > 0 else math.inf


def merged_folds(data: Data, dealt: Deal) -> tuple[list[Fold], Floats]:
    """The folds, and how many independent rows each of their rows stands for."""
    rows, weight, fold, is_split = dealt
    if is_split:
        data = replace(data.take(rows), weight=weight)
        rows, independent = np.arange(len(rows)), weight
    else:
        independent = np.ones(len(data.labeled))
        data = replace(data, weight=np.zeros(len(independent)))
        data.counts[rows] = weight
    numbers = range(fold.max() + 1)
    return [Fold(data, rows[fold != k], rows[fold == k]) for k in numbers], independent
