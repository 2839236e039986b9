"""Case-control samples, fitted as if their rows were one sample.

With n_l positives and n_u population rows drawn separately, and a prior P(y=1), let
a = n_l / (prior n_u). The pooled rows follow the single-sample model with
c = a / (1 + a), the same slopes, and the intercept raised by log(1 + a). `share` is
n_l / (n_l + n_u) throughout.
"""

import math
from dataclasses import replace

import numpy as np

from pufast._design.design import Design
from pufast._inference.uncertainty import Uncertainty
from pufast._solvers.quadratic import inverse_root
from pufast._types import Floats

LEAST_PRIOR = 1e-20  # stands for an estimate of 0, whose intercept would be infinite


def pooled_frequency(prior: float, share: float) -> float:
    """c: the labeled share of the positives among the pooled rows."""
    return share / (share + prior * (1 - share))


def population_prior(c: float, share: float) -> float:
    """The inverse of `pooled_frequency`; above 1 if c is below the share."""
    return max(share * (1 - c) / ((1 - share) * c), LEAST_PRIOR)


def intercept_shift(prior: float, share: float) -> float:
    """The pooled intercept less the population's, even where c rounds to 1."""
    return float(np.logaddexp(0, math.log(share / (1 - share)) - math.log(prior)))


def to_population(
    spread: Uncertainty, design: Design, shift: float, hessian: Floats | None
) -> Uncertainty:
    """The same uncertainty, about the population's intercept.

    The shift is -log(1 - c), so it is uncertain if c is. `hessian` is that of a
    minimum over c and the coefficients, which a profile needs.
    """
    if spread.kind == "undefined":
        return spread
    mean, variance = spread.mean.copy(), spread.variance.copy()
    if spread.kind == "posterior":
        mean[:, -1] += math.log1p(-spread.share) - np.logaddexp(0, spread.nodes)
    else:
        mean[:, -1] -= shift
    if spread.kind == "profile":
        assert hessian is not None
        variance[:, -1] = _intercept_variance(design, shift, hessian)
    return replace(spread, mean=mean, variance=variance)


def _intercept_variance(design: Design, shift: float, hessian: Floats) -> float:
    """By the delta method; NaN where the prior is estimated at 0."""
    root = inverse_root(hessian, np.append(design.inverse_scale > 0, [1.0, 1.0]))
    if root is None or shift >= intercept_shift(LEAST_PRIOR, design.share):
        return math.nan
    slope = np.append(-design.center * design.inverse_scale, [1, -math.expm1(shift)])
    return float(((slope @ root) ** 2).sum() / design.weight)
