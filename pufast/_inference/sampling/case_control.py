"""Case-control samples, fitted as if their rows were one sample.

With n_l positives and n_u population rows drawn separately, and a prior P(y=1), let
a = n_l / (prior n_u). The pooled rows follow the single-sample model with
c = a / (1 + a), the same slopes, and the intercept raised by log(1 + a). `share` is
n_l / (n_l + n_u) throughout.
"""

import math
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import expit, log_expit, logit

from pufast._inference.node import Local
from pufast._inference.sampling.base import (
    VAGUE_RATIO,
    Sampling,
    share_interval,
    squared_quantile,
)
from pufast._inference.uncertainty import Uncertainty
from pufast._theta import make_theta
from pufast._types import Floats, Interval

_LEAST_PRIOR = 1e-20  # stands for an estimate of 0, whose intercept would be infinite


class CaseControl(Sampling):
    estimand, arguments = "class prior", "class_prior"

    @classmethod
    def fitted(cls, c: float, share: float, prior: float | None = None) -> Self:
        prior = _prior(c, share) if prior is None else float(prior)
        return cls(c, min(prior, 1.0), min(prior, 1.0), _shift(prior, share))

    @staticmethod
    def frequency(prior: float, share: float) -> float:
        return share / (share + prior * (1 - share))

    @staticmethod
    def least_prior(share: float) -> float:
        return 0.0

    def label_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        return (self.log_odds if own is None else own) + log_expit(z)

    def unlabeled_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        return z

    def moved_frequency(self, c: float, own: Floats) -> Floats:
        return own if c == self.c else own + logit(c) - self.log_odds

    def intervals(
        self, uncertainty: Uncertainty, known: str, level: float
    ) -> tuple[Interval, Interval, Interval]:
        share = uncertainty.share
        unlabeled = uncertainty.weight * (1 - share)
        if known == "prior":
            of_prior = self.prior, self.prior
            low, high = share_interval(self.prior, unlabeled, level)
        elif known == "range of prior":  # it has cut the ends, so none is narrowed
            high, low = (
                _prior(c, share) for c in uncertainty.frequency_interval(self.c, level)
            )
            of_prior = low, min(high, 1.0)
        else:
            low, high = of_prior = self._prior_interval(uncertainty, level)
        of_c = self.frequency(of_prior[1], share), self.frequency(of_prior[0], share)
        return of_c, of_prior, (unlabeled * max(low, 0), unlabeled * high)

    def vague_interval(self, uncertainty: Uncertainty) -> Interval | None:
        low, high = self._prior_interval(uncertainty, 0.95)
        return (low, high) if high > VAGUE_RATIO * low else None

    def to_population(
        self, uncertainty: Uncertainty, local: Local | None
    ) -> Uncertainty:
        """The shift is -log(1 - c), so it is uncertain if c is."""
        if uncertainty.reason:
            return uncertainty
        mean, variance = uncertainty.mean.copy(), uncertainty.variance.copy()
        if uncertainty.kind == "posterior":
            (low, high), v = uncertainty.limits, uncertainty.nodes
            mean[:, -1] += np.log(1 - high + (high - low) * expit(-v))
        else:
            mean[:, -1] -= self.shift
        if uncertainty.kind == "profile":
            assert local is not None
            variance[:, -1] = self._intercept_variance(local)
        return replace(uncertainty, mean=mean, variance=variance)

    def _prior_interval(self, uncertainty: Uncertainty, level: float) -> Interval:
        """log prior = logit share - logit c. The interval of c takes the share for
        random, but it was fixed: var(log prior) = var(logit c) - var(logit share)."""
        share, prior = uncertainty.share, self.prior
        ends = uncertainty.frequency_interval(self.c, level)
        unit = squared_quantile(level) / (uncertainty.weight * (1 - share))
        least = min(unit * (1 - prior) / prior, 1.0)  # even if every class is known
        high, low = (
            math.sqrt(
                max(math.log(_prior(c, share) / prior) ** 2 - unit / share, least)
            )
            for c in ends
        )
        return (
            0.0 if ends[1] >= 1 else prior * math.exp(-low),
            1.0 if ends[0] <= share * (1 + 1e-9) else min(prior * math.exp(high), 1.0),
        )

    def _intercept_variance(self, local: Local) -> float:
        """By the delta method; NaN where the prior is estimated at 0."""
        if not local.information or self.prior <= _LEAST_PRIOR:
            return math.nan
        design, per_log_c = local.design, -math.expm1(self.shift)
        per_coef = -design.center * design.inverse_scale
        slope = make_theta(design.n_features, per_coef, 1, per_log_c)
        return float(slope @ local.joint(1 / local.information) @ slope)


def _prior(c: float, share: float) -> float:
    """The inverse of `frequency`; above 1 if c is below the share."""
    return max(share * (1 - c) / ((1 - share) * c), _LEAST_PRIOR)


def _shift(prior: float, share: float) -> float:
    """-log(1 - c), even where c rounds to 1."""
    return float(np.logaddexp(0, math.log(share / (1 - share)) - math.log(prior)))
