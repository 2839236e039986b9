"""How many more random checks a margin takes.

The model's probabilities say what variance a further round would have, and that round's
precision adds to that of the rounds so far. Wrong answers and the survey's own error
set a floor, which no check lowers.
"""

import math
from bisect import bisect_left

import numpy as np

from pufast._audit.counts import modified_wilson_ends
from pufast._audit.draw import chances, draw_sizes
from pufast._counts import Counts
from pufast._inference.clusters import Clusters, widening
from pufast._inference.sampling import squared_quantile
from pufast._review.estimates import Estimates
from pufast._warnings import warn

_LEAST_GROWTH = 0.05  # times the random checks so far; a smaller round is lost in noise


def checks_needed(
    estimates: Estimates, margin: float, level: float, population: bool
) -> int:
    """See `Review.needed`."""
    if (now := _margin(estimates, level, population) ** 2) <= margin**2:
        return 0
    data, check, log = estimates.data, estimates.check, estimates.log
    refusal = f"No number of checks would bring the prevalence within {margin:g}: "
    if not (most := int(log.unanswered.sum())):
        raise ValueError(refusal + "no row is left.")
    counts, _ = estimates.count_answers(level)
    rows = counts.unlabeled[0] + counts.labeled[0] * (not estimates.sampling.pooled)
    hidden = check.positives(counts.hidden, counts.unlabeled).clip(0, counts.unlabeled)
    noise = check.noise(hidden, counts.unlabeled, counts.squares)[0]
    floor = squared_quantile(level) * noise / rows**2  # like `now`, a squared margin
    if population:
        floor += _survey_error(estimates, counts, hidden[0], level, now)

    frame, used = log.eligible & np.isnan(log.answer), estimates.n_random
    weight, q = data.counts[frame], estimates.probability[frame].clip(1e-9, 1 - 1e-9)
    size, q, rest = draw_sizes(q, weight)[0], check.answers(q), weight.sum()
    share, spread = weight @ q / rest, weight**2 * q * (1 - q)
    lost = np.count_nonzero(log.drawn_at[log.uncheckable()])
    answered = used / (used + lost) if used else 1.0

    def reach(variance: float) -> float:
        relative = variance / (rest**2 * share * (1 - share))
        low, high = modified_wilson_ends(share, relative, level)
        return float((high - low) / 2 * rest / (rows * check.youden)) ** 2

    before = counts.error[0] ** 2  # which is NaN without a round

    def after(n: int) -> float:
        variance = spread @ (1 / (answered * chances(size, n)) - 1)
        if not before > 0:
            return floor + reach(variance)
        # What the plan misses of the present margin fades with the earlier rounds.
        kept = variance / (variance + before)
        return floor + reach(kept * before) + (now - floor - reach(before)) * kept**2

    causes = ["the survey's own error"] * population
    causes += ["wrong answers"] * (check.youden < 1)
    causes += ["rows that cannot be checked"] * (most < len(weight))
    if causes and (least := after(most)) > margin**2:
        raise ValueError(
            f"{refusal}with every row checked, {' and '.join(causes)} would leave "
            f"about {math.sqrt(least):.2g}."
        )
    if not used:
        warn(
            "No random round has been answered, so this rests on the model's guess. "
            "Check about a hundred rows from sample, and ask again."
        )
    sizes = range(min(1 + int(_LEAST_GROWTH * used), most), most + 1)
    return sizes[bisect_left(sizes[:-1], True, key=lambda n: after(n) <= margin**2)]


def _margin(estimates: Estimates, level: float, population: bool) -> float:
    table = estimates.count(level, population=population)
    return float(table["prevalence_high"][0] - table["prevalence_low"][0]) / 2


def _survey_error(
    estimates: Estimates, counts: Counts, hidden: float, level: float, now: float
) -> float:
    """The survey's own error as a squared margin, which is a part of `now`.

    A small audit measures it roughly. So it is guessed as if the positives clustered as
    the labels do, and the audit counts as far as it differs by more than its noise.
    """
    data, sampling, labeled = estimates.data, estimates.sampling, counts.labeled[0]
    weight = data.counts * ~data.labeled if sampling.pooled else data.counts
    weight, one = weight / weight.sum(), data.group_codes()
    clusters = (estimates.clusters or Clusters.of_rows(len(weight))).among(weight > 0)
    errors = weight * (data.labeled - weight @ data.labeled)
    share = sampling.prevalence(labeled, hidden, counts.unlabeled[0])
    variance = share * (1 - share) * (weight @ weight)
    variance += clusters.excess(errors) * (1 + hidden / labeled) ** 2
    freedom = clusters.freedom_of(weight, one, 1)
    guess = squared_quantile(level) * widening(freedom, level)[0] * variance
    seen = now - _margin(estimates, level, False) ** 2
    noise = squared_quantile(level) * 2 / freedom[0] * (now**2 - seen**2)
    gap = guess - seen
    return float(seen + gap * noise / max(gap**2, noise, 1e-300))
