"""How many more random checks a margin takes.

The model's probabilities say what variance a further round would have, and that round's
precision adds to that of the rounds so far. Wrong answers and the survey's own error
set a floor, which no check lowers.
"""

import math
from bisect import bisect_left

import numpy as np

from pufast._audit.counts import corrected, modified_wilson_ends
from pufast._audit.draw import chances, draw_sizes
from pufast._counts import Counts
from pufast._population import Values, for_population
from pufast._review.estimates import Estimates
from pufast._types import Floats
from pufast._warnings import warn


def checks_needed(
    estimates: Estimates, margin: float, level: float, population: bool
) -> int:
    """See `Review.needed`."""
    data, check, frame = estimates.data, estimates.check, estimates.log.unanswered
    whole = data.group(None, None)[0], data.group_codes()
    now = estimates.count(level, *whole, population)
    if now["prevalence_high"][0] - now["prevalence_low"][0] <= 2 * margin:
        return 0
    counts, squares = estimates.count_answers(level, *whole)
    floor = _floor(estimates, counts, squares, level, population) if frame.any() else 1
    if floor >= margin:
        causes = ["the survey's own error"] * population
        causes += ["wrong answers"] * (check.youden < 1)
        left = f", {' and '.join(causes)} would leave about {floor:.2g}"
        raise ValueError(
            f"No number of checks would bring the prevalence within {margin:g}: "
            + (f"with every row checked{left}." if frame.any() else "no row is left.")
        )
    if not estimates.draws:
        warn(
            "No random round has been answered, so this rests on the model's guess. "
            "Check about a hundred rows from sample, and ask again."
        )

    weight, q = data.counts[frame], estimates.probability[frame]
    size, q, rest = draw_sizes(q, weight)[0], check.answers(q), weight.sum()
    share = np.clip((counts.hidden[0] - estimates.answered[1]) / rest, 1e-9, 1 - 1e-9)
    noise, before = weight**2 * q * (1 - q), counts.error[0] ** 2
    rows = counts.unlabeled[0] + counts.labeled[0] * (not estimates.sampling.pooled)
    unit = rest / (rows * check.youden)  # of prevalence, for one of that share

    def is_enough(n: int) -> bool:
        variance = noise @ (1 / chances(size, n) - 1)
        variance = variance * before / (variance + before) if before > 0 else variance
        relative = variance / (rest**2 * share * (1 - share))
        low, high = modified_wilson_ends(share, relative, level)
        return math.hypot(unit * (high - low) / 2, floor) <= margin

    return bisect_left(range(1, len(weight)), True, key=is_enough) + 1


def _floor(
    estimates: Estimates,
    answers: Counts,
    squares: Floats,
    level: float,
    population: bool,
) -> float:
    """The margin with every row checked. A small audit's residuals say too little of
    the clusters, so an unchecked row counts as its probability and a class's noise."""
    data, check, (rows, positive) = estimates.data, estimates.check, estimates.checked
    known = answers._replace(ends=np.tile(answers.hidden, (2, 1)))
    counts = corrected(known, squares, check, level)
    if population:
        q = estimates.probability.copy()
        q[rows] = check.posterior(q[rows], positive)
        noise = (data.counts * ~data.labeled) ** 2 @ (q * (1 - q))
        values = Values(data.labeled, data.counts, data.group_codes(), q, -noise)
        how = estimates.clusters, estimates.sampling, level
        counts = for_population(counts, values, *how)
    low, high = counts.prevalences(estimates.sampling)[2:, 0]
    return (high - low) / 2
