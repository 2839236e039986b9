"""Intervals that involve the sampling noise of the labeled share.

The prior is share / c, and the two estimates are correlated. Because P(s=1|x) lies in
the span of the model's scores, cov(log share, log c) is exactly (1 - c) / n_labeled,
to first order. So the prior's interval follows from that of c, one side at a time.
"""

import math

from scipy.special import ndtri

from pufast._inference.sampling.case_control import population_prior


def share_interval(share: float, weight: float, level: float) -> tuple[float, float]:
    """Wilson's interval for P(s=1)."""
    pull = float(ndtri((1 + level) / 2)) ** 2 / weight
    half = math.sqrt(pull * (share * (1 - share) + pull / 4))
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (
        1 + pull
    )


def prior_interval(
    share: float, weight: float, c: float, ends: tuple[float, float], level: float
) -> tuple[float, float]:
    """The interval of P(y=1) in a single sample, from the interval of c."""
    unit = float(ndtri((1 + level) / 2)) ** 2 / (weight * share)
    least = max(c - share, 0)  # what remains even if every row's class were known
    low, high = (
        math.sqrt(
            max(math.log(end / c) ** 2 + unit * (2 * c - 1 - share), unit * least)
        )
        for end in reversed(ends)
    )
    prior = min(share / c, 1.0)
    return prior * math.exp(-low), math.exp(min(math.log(prior) + high, 0))


def case_control_interval(
    share: float, weight: float, c: float, ends: tuple[float, float], level: float
) -> tuple[float, float]:
    """The interval of P(y=1) from case-control samples, given that of the pooled c.

    log prior = logit share - logit c. The interval of c takes the share for random,
    but the sampling fixed it: var(log prior) = var(logit c) - var(logit share).
    """
    unit = float(ndtri((1 + level) / 2)) ** 2 / (weight * (1 - share))
    prior = min(population_prior(c, share), 1.0)
    # What remains even if every row's class were known.
    least = min(unit * (1 - prior) / prior, 1.0)
    low, high = (
        math.sqrt(max(math.log(at / prior) ** 2 - unit / share, least))
        for at in (population_prior(end, share) for end in reversed(ends))
    )
    return (
        0.0 if ends[1] >= 1 else prior * math.exp(-low),
        1.0 if ends[0] <= share * (1 + 1e-9) else min(prior * math.exp(high), 1.0),
    )
