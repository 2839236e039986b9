"""How many more random checks a margin takes.

The model's probabilities say what variance a further round would have, and that round's
precision adds to that of the rounds so far. Wrong answers and the survey's own error
set a floor, which no check lowers.
"""

import math
from bisect import bisect_left

from pufast._audit.counts import modified_wilson_ends
from pufast._audit.draw import chances, draw_sizes
from pufast._counts import Counts
from pufast._inference.clusters import Clusters, widening
from pufast._inference.sampling import squared_quantile
from pufast._review.estimates import Estimates
from pufast._warnings import warn


def checks_needed(
    estimates: Estimates, margin: float, level: float, population: bool
) -> int:
    """See `Review.needed`."""
    data, check, frame = estimates.data, estimates.check, estimates.log.unanswered
    if (now := _margin(estimates, level, population)) <= margin:
        return 0
    whole = data.group(None, None)[0], data.group_codes()
    counts, squares = estimates.count_answers(level, *whole)
    rows = counts.unlabeled[0] + counts.labeled[0] * (not estimates.sampling.pooled)
    hidden = check.positives(counts.hidden, counts.unlabeled).clip(0, counts.unlabeled)
    noise = check.noise(hidden, counts.unlabeled, squares)[0]
    floor = squared_quantile(level) * noise / rows**2  # as a squared margin
    if population:
        # An estimate of a variance errs in proportion to its size, so a small audit
        # holds only this share of what the planned one will say of the survey's error.
        seen = now**2 - _margin(estimates, level, False) ** 2
        guess = _guess(estimates, counts, hidden[0], level)
        floor += guess + (seen - guess) * min(max(margin**2, guess) / now**2, 1) ** 2
    if not frame.any() or floor >= margin**2:
        causes = ["the survey's own error"] * population
        causes += ["wrong answers"] * (check.youden < 1)
        left = f", {' and '.join(causes)} would leave about {math.sqrt(floor):.2g}"
        raise ValueError(
            f"No number of checks would bring the prevalence within {margin:g}: "
            + (f"with every row checked{left}." if frame.any() else "no row is left.")
        )
    if not estimates.draws:
        warn(
            "No random round has been answered, so this rests on the model's guess. "
            "Check about a hundred rows from sample, and ask again."
        )

    weight, q = data.counts[frame], estimates.probability[frame].clip(1e-9, 1 - 1e-9)
    size, q, rest = draw_sizes(q, weight)[0], check.answers(q), weight.sum()
    share, spread = weight @ q / rest, weight**2 * q * (1 - q)
    before = counts.error[0] ** 2  # which is NaN without a round

    def is_enough(n: int) -> bool:
        variance = spread @ (1 / chances(size, n) - 1)
        variance = variance * before / (variance + before) if before > 0 else variance
        relative = variance / (rest**2 * share * (1 - share))
        low, high = modified_wilson_ends(share, relative, level)
        reach = (high - low) / 2 * rest / (rows * check.youden)
        return reach**2 + floor <= margin**2

    return bisect_left(range(1, len(weight)), True, key=is_enough) + 1


def _margin(estimates: Estimates, level: float, population: bool) -> float:
    table = estimates.total(level, population)
    return float(table["prevalence_high"][0] - table["prevalence_low"][0]) / 2


def _guess(estimates: Estimates, counts: Counts, hidden: float, level: float) -> float:
    """The survey's own squared margin, if the positives cluster as the labels do."""
    data, sampling, labeled = estimates.data, estimates.sampling, counts.labeled[0]
    weight = data.counts * ~data.labeled if sampling.pooled else data.counts
    weight, one = weight / weight.sum(), data.group_codes()
    clusters = (estimates.clusters or Clusters.of_rows(len(weight))).among(weight > 0)
    errors = weight * (data.labeled - weight @ data.labeled)
    share = sampling.prevalence(labeled, hidden, counts.unlabeled[0])
    variance = share * (1 - share) * (weight @ weight)
    variance += clusters.excess(errors) * (1 + hidden / labeled) ** 2
    stretch = widening(clusters.freedom_of(weight, one, 1), level)[0]
    return float(squared_quantile(level) * stretch * variance)
