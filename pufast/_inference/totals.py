"""Make the probabilities add up to the counts that c implies.

A posterior mean of the log-odds is not the log-odds of the mean probability, and the
rows that were fitted score differently from new ones. Both show in the totals.
"""

import math
from collections.abc import Callable

from scipy.special import expit

from pufast._design.block import CONCAVE
from pufast._design.design import Design
from pufast._inference.uncertainty import Estimate
from pufast._objective import Objective
from pufast._theta import INTERCEPT, LOG_C, frequency, with_log_c
from pufast._types import Floats

_TOTAL_TOL = 3e-3  # in log-odds; a last step makes the error far smaller
_LONGEST_STEP = 1.0
_NEW_ROWS_TOL = 0.03  # how far their total may move, so that Bayes' rule holds exactly
_MOST_ROOM = 0.3  # in the intercept, which hardly moves a total if classes separate
_COUNT_TOL = 0.02  # a smaller mismatch is not worth a shift


def calibrate_cavities(design: Design, theta: Floats, cavities: Floats) -> Floats:
    """Turn the posterior mean into a model for new rows, for which the cavities stand.

    The log-odds are flattened by the part of their variance that the data leave
    unexplained, and the intercept makes the probabilities right in total.
    """
    mean, variance, log_odds, weight = cavities
    weight = weight / weight.sum()
    # Where the probabilities change: a row far from there may have a huge variance.
    near = weight * (expit(log_odds) * expit(-log_odds) / (1 + variance) + 1e-300)
    noise = float((near * variance).sum() / near.sum())
    signal = float((weight * (mean - (weight * mean).sum()) ** 2).sum())
    scale = (1 + math.pi / 8 * noise**2 / max(noise + signal, 1e-300)) ** -0.5
    theta, whole = with_log_c(scale * theta, theta[LOG_C]), theta
    theta[design.labelling_columns] = whole[design.labelling_columns]
    if not design.fit_intercept:
        return theta
    wanted = float((weight * expit(log_odds)).sum())
    shift = shift_to_mean(scale * mean, weight, wanted, _TOTAL_TOL)
    most = _MOST_ROOM + noise / 2  # what the variance does to the log-odds in a tail
    return _moved(theta, min(max(shift, -most), most))


class Totals:
    """Counts the hidden positives. That pass also gives the risk, so it is cached."""

    def __init__(self, design: Design) -> None:
        self._design, self._objective = design, Objective(design)
        self._passes: dict[bytes, tuple[float, Floats]] = {}

    def risk(self, theta: Floats) -> float:
        known = self._passes.get(theta.tobytes())
        return self._objective.value(theta) if known is None else known[0]

    def match_count(
        self, theta: Floats, tol: float = _NEW_ROWS_TOL
    ) -> tuple[Floats, float]:
        """Make the unlabeled rows' probabilities add up to the hidden positives.

        The intercept moves, by no more than changes new rows' total by a share `tol`.
        If that is not enough, a shift of the unlabeled rows' log-odds is returned too:
        with few labels a feature, the fit has learnt which rows those are.
        """
        c, share = frequency(theta), self._design.share
        if c == 1:
            return theta, 0.0

        def hidden(shift: float) -> float:
            return self._hidden(_moved(theta, shift))

        reachable = (1 - share) * (1 - _COUNT_TOL / 4)  # no probability is quite 1
        count = min(share * (1 - c) / c, reachable)
        room = tol / max(1 - share / c, tol / _MOST_ROOM, 1e-300)
        if room and self._design.fit_intercept:
            shift = _solve(hidden, count, 1 - share)
            theta = _moved(theta, min(max(shift, -room), room))
            if abs(shift) <= room:
                return theta, 0.0
        found = hidden(0.0)
        target = min(max(found, count * (1 - _COUNT_TOL)), count * (1 + _COUNT_TOL))
        return theta, 0.0 if found == target else _solve(hidden, target, 1 - share)

    def _hidden(self, theta: Floats) -> float:
        """The mean of (1 - s) P(y=1 | x, s=0), which is the `CONCAVE` part's slope."""
        if (key := theta.tobytes()) not in self._passes:
            self._passes[key] = self._objective.gradient(theta, CONCAVE)
        return float(self._passes[key][1][INTERCEPT])


def recount(found: Estimate, fitted: Design, predicted: Design) -> Estimate:
    """A fit to held-out scores, with the count and the risk that predictions give.

    Predictions' scores have seen each row's own label, which lowers unlabeled rows'.
    """
    theta, totals = found.solution.theta, Totals(predicted)
    theta = predicted.from_model(*fitted.to_model(theta), theta[LOG_C])
    theta, shift = totals.match_count(theta, 0.0)
    return found._replace(unlabeled_shift=shift, predicted_risk=totals.risk(theta))


def _moved(theta: Floats, shift: float) -> Floats:
    theta = theta.copy()
    theta[INTERCEPT] += shift
    return theta


def shift_to_mean(
    log_odds: Floats, weight: Floats, mean: float, tol: float = 1e-10
) -> float:
    """What must be added to the log-odds to give their probabilities this mean."""

    def total(shift: float) -> float:
        return float((weight * expit(log_odds + shift)).sum())

    return _solve(total, mean * weight.sum(), weight.sum(), tol)


def _solve(
    total: Callable[[float], float], target: float, most: float, tol: float = _TOTAL_TOL
) -> float:
    """The shift at which a total of probabilities, out of `most`, meets its target.

    The total's log-odds rise with a slope of at most 1, and nearly in a line.
    """

    def gap(shift: float) -> float:
        return _logit(total(shift) / most) - _logit(target / most)

    shift, miss, slope = 0.0, gap(0.0), 0.6
    if abs(miss) < tol / 10:  # no step would do better
        return shift
    # A total may be out of reach, so there are two steps for each e-fold of accuracy.
    for _ in range(round(-2 * math.log(tol))):
        step = min(max(-miss / slope, -_LONGEST_STEP), _LONGEST_STEP)
        shift += step
        if abs(miss) < tol:
            break
        earlier, miss = miss, gap(shift)
        slope = max((miss - earlier) / step, 1e-3)
    return shift


def _logit(share: float) -> float:
    share = min(max(share, 1e-300), 1 - 1e-16)
    return math.log(share / (1 - share))
