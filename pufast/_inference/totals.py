"""Make the probabilities add up to the counts that c implies.

A posterior mean of the log-odds is not the log-odds of the mean probability, and the
rows that were fitted score differently from new ones. Both show in the totals.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from pufast._design.block import CONCAVE
from pufast._design.design import Design
from pufast._objective import Objective
from pufast._theta import INTERCEPT, LINEAR, frequency
from pufast._types import Floats

_TOTAL_TOL = 1e-3  # in log-odds; a last step makes the error far smaller
_MAX_STEPS, _LONGEST_STEP = 12, 1.0  # a total that is out of reach ends the search
_NEW_ROWS_TOL = 0.04  # how far their total may move, so that Bayes' rule holds exactly
MODERATE = 0.0


def calibrate_cavities(
    design: Design, theta: Floats, mean: Floats, variance: Floats, weight: Floats
) -> tuple[Floats, float]:
    """theta for new rows, judged by the cavities, and the room in its intercept."""
    prior, theta = design.share / frequency(theta), theta.copy()
    if not design.fit_intercept or prior >= 1:
        return theta, 0.0
    weight = weight / design.weight
    if MODERATE:
        bend = expit(mean) * expit(-mean) * weight + 1e-300
        scale = (1 + math.pi / 8 * np.average(variance, weights=bend)) ** (
            -0.5 * MODERATE
        )
        theta[LINEAR] *= scale
        mean = mean * scale
    shift = _solve(
        lambda shift: float((weight * expit(mean + shift)).sum()), prior, 1.0
    )
    theta[INTERCEPT] += shift
    p = expit(mean + shift)
    return theta, _NEW_ROWS_TOL * prior / max((weight * p * (1 - p)).sum(), 0.1 * prior)


def match_count(design: Design, theta: Floats, room: float) -> tuple[Floats, float]:
    """Make the unlabeled rows' probabilities add up to the hidden positives.

    The intercept moves by up to `room`. The rest is returned, as a shift of those
    probabilities' log-odds alone: with few labels a feature, the fit has learnt which
    of its own rows are unlabeled, and scores them too low.
    """
    c, share, risk = frequency(theta), design.share, Objective(design)
    if not share < c < 1:
        return theta, 0.0

    def moved(shift: float) -> Floats:
        result = theta.copy()
        result[INTERCEPT] += shift
        return result

    def hidden(shift: float) -> float:
        return float(risk.gradient(moved(shift), CONCAVE)[1][INTERCEPT])

    shift = _solve(hidden, share * (1 - c) / c, 1 - share)
    part = min(max(shift, -room), room) * design.fit_intercept
    return moved(part), shift - part


def _solve(total: Callable[[float], float], target: float, most: float) -> float:
    """The shift at which a total of probabilities, out of `most`, meets its target.

    The total's log-odds rise with a slope of at most 1, and nearly in a line.
    """

    def gap(shift: float) -> float:
        found = min(max(total(shift) / most, 1e-300), 1 - 1e-16)
        return float(logit(found) - logit(target / most))

    shift, miss, slope = 0.0, gap(0.0), 0.6
    for _ in range(_MAX_STEPS):
        step = min(max(-miss / slope, -_LONGEST_STEP), _LONGEST_STEP)
        shift += step
        if abs(miss) < _TOTAL_TOL:
            break
        earlier, miss = miss, gap(shift)
        slope = max((miss - earlier) / step, 1e-3)
    return shift
