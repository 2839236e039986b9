"""Make the probabilities add up to the counts that c implies.

A posterior mean of the log-odds is not the log-odds of the mean probability, and the
rows that were fitted score differently from new ones. Both show in the totals.
"""

import math
from collections.abc import Callable

from scipy.special import expit

from pufast._design.block import CONCAVE
from pufast._design.design import Design
from pufast._objective import Objective
from pufast._theta import INTERCEPT, frequency
from pufast._types import Floats

_TOTAL_TOL = 1e-3  # in log-odds; a last step makes the error far smaller
_MAX_STEPS, _LONGEST_STEP = 12, 1.0  # a total that is out of reach ends the search
_NEW_ROWS_TOL = 0.04  # how far their total may move, so that Bayes' rule holds exactly
MOST_ROOM = 0.3  # where classes separate, a total hardly moves with the intercept
_COUNT_TOL = 0.02  # a smaller mismatch is not worth a shift


def calibrate_cavities(theta: Floats, cavities: Floats) -> tuple[Floats, float]:
    """Set the intercept so that new rows' probabilities are right in total.

    Each row's cavity stands for a new row. Also returns the room left in the intercept.
    """
    mean, _, log_odds, weight = cavities
    weight = weight / weight.sum()

    def total(shift: float) -> float:
        return float((weight * expit(mean + shift)).sum())

    target = float((weight * expit(log_odds)).sum())
    shift = _solve(total, target, 1.0)
    rate = (total(shift + MOST_ROOM) - target) / MOST_ROOM
    room = _NEW_ROWS_TOL * target / max(rate, 1e-300)
    return _moved(theta, shift), min(room, MOST_ROOM)


def match_count(design: Design, theta: Floats, room: float) -> tuple[Floats, float]:
    """Make the unlabeled rows' probabilities add up to the hidden positives.

    The intercept moves by up to `room`. If that is not enough, a shift of those
    probabilities' log-odds alone is returned: with few labels a feature, the fit has
    learnt which of its own rows are unlabeled, and scores them too low.
    """
    c, share, risk = frequency(theta), design.share, Objective(design)
    if not share < c < 1:
        return theta, 0.0

    def hidden(shift: float) -> float:
        return float(risk.gradient(_moved(theta, shift), CONCAVE)[1][INTERCEPT])

    count = share * (1 - c) / c
    shift = _solve(hidden, count, 1 - share)
    if abs(shift) <= room:
        return _moved(theta, shift), 0.0
    theta = _moved(theta, math.copysign(room, shift))
    found = hidden(0.0)
    target = min(max(found, count * (1 - _COUNT_TOL)), count * (1 + _COUNT_TOL))
    return theta, 0.0 if found == target else _solve(hidden, target, 1 - share)


def _moved(theta: Floats, shift: float) -> Floats:
    theta = theta.copy()
    theta[INTERCEPT] += shift
    return theta


def _solve(total: Callable[[float], float], target: float, most: float) -> float:
    """The shift at which a total of probabilities, out of `most`, meets its target.

    The total's log-odds rise with a slope of at most 1, and nearly in a line.
    """

    def gap(shift: float) -> float:
        return _logit(total(shift) / most) - _logit(target / most)

    shift, miss, slope = 0.0, gap(0.0), 0.6
    for _ in range(_MAX_STEPS):
        step = min(max(-miss / slope, -_LONGEST_STEP), _LONGEST_STEP)
        shift += step
        if abs(miss) < _TOTAL_TOL:
            break
        earlier, miss = miss, gap(shift)
        slope = max((miss - earlier) / step, 1e-3)
    return shift


def _logit(share: float) -> float:
    share = min(max(share, 1e-300), 1 - 1e-16)
    return math.log(share / (1 - share))
