"""One sample of the population, in which some positives got a label."""

import math
from typing import Self

import numpy as np
from scipy.special import expit, log_expit, logit

from pufast._inference.sampling.base import (
    VAGUE_RATIO,
    Sampling,
    share_interval,
    squared_quantile,
)
from pufast._inference.uncertainty import Uncertainty
from pufast._loss import label_log_odds, unlabeled_log_odds
from pufast._types import Floats, Interval

_LEAST_RATIO = 1.05  # an interval this narrow is not vague, however few are unlabeled


class SingleSample(Sampling):
    estimand, arguments = "label frequency c", "label_frequency or class_prior"

    @classmethod
    def fitted(cls, c: float, share: float, prior: float | None = None) -> Self:
        prior = min(share / c, 1.0)
        return cls(c, prior, (prior - share) / (1 - share))

    @staticmethod
    def frequency(prior: float, share: float) -> float:
        if prior < share * (1 - 1e-12):
            raise ValueError(
                f"class_prior={prior:g} is below the share of labeled rows, "
                f"{share:.4g}, all of which are positive. Check the prior, or set "
                'sampling="case-control" if the labeled rows were drawn separately.'
            )
        return min(share / prior, 1.0)

    @staticmethod
    def least_prior(share: float) -> float:
        return share

    def label_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        if own is None:
            return label_log_odds(self.c, z)
        return log_expit(own) - np.logaddexp(-z, log_expit(-own))

    def unlabeled_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        return unlabeled_log_odds(self.c, z) if own is None else z + log_expit(-own)

    def moved_frequency(self, c: float, own: Floats) -> Floats:
        return logit(np.minimum(expit(own) * (c / self.c), 1))

    def intervals(
        self, uncertainty: Uncertainty, known: str, level: float
    ) -> tuple[Interval, Interval, Interval]:
        c, prior, share, rows = (
            self.c,
            self.prior,
            uncertainty.share,
            uncertainty.weight,
        )
        low, high = share_interval(share, rows, level)
        noise, least = (high - low) / 2, low
        half = noise * math.sqrt((1 - c) / (1 - share)) / c  # of the count, given c
        if known == "c":
            of_c, of_prior = (c, c), (min(low / c, 1.0), min(high / c, 1.0))
            low, high = prior - half, prior + half
        elif known == "prior":
            of_c, of_prior = (low / prior, min(high / prior, 1.0)), (prior, prior)
            low, high = share_interval(prior, rows, level)
        else:
            of_c = uncertainty.frequency_interval(c, level)
            low, high = share / of_c[1], share / of_c[0]
            if known == "nothing":
                of_prior = self._prior_interval(share, rows, of_c, level)
                if of_c[1] == 1 and len(uncertainty.bounds):
                    of_prior = min(of_prior[0], least), of_prior[1]  # as at c = 1
            else:  # a range cuts off the noise that the interval of c would carry
                of_prior = low, high
                if known == "range of c":
                    of_prior = _widen(prior, of_prior, noise / c)
                low, high = _widen(prior, (low, high), half)
        return (
            of_c,
            of_prior,
            (rows * max(low - share, 0), rows * (min(high, 1) - share)),
        )

    def vague_interval(self, uncertainty: Uncertainty) -> Interval | None:
        # c is never below the labeled share, which may leave no factor of 3.
        limit = min(max(uncertainty.share**-0.75, _LEAST_RATIO), VAGUE_RATIO)
        if uncertainty.span() < math.sqrt(limit):
            return None  # the interval lies about within the nodes
        low, high = uncertainty.frequency_interval(self.c, 0.95)
        return (low, high) if high > limit * low else None

    def _prior_interval(
        self, share: float, rows: float, of_c: Interval, level: float
    ) -> Interval:
        """The prior is share / c, and the two estimates are correlated.

        As P(s=1|x) lies in the span of the model's scores, cov(log share, log c) is
        (1 - c) / n_labeled to first order. So each end follows from one of c's.
        """
        c, unit = self.c, squared_quantile(level) / (rows * share)
        least = unit * max(c - share, 0)  # what remains if every row's class is known
        high, low = (
            math.sqrt(max(math.log(end / c) ** 2 + unit * (2 * c - 1 - share), least))
            for end in of_c
        )
        return self.prior * math.exp(-low), math.exp(
            min(math.log(self.prior) + high, 0)
        )


def _widen(share: float, ends: Interval, half: float) -> Interval:
    """A share's interval, with independent noise of that half-width."""
    below, above = (math.hypot(end - share, half) for end in ends)
    return max(share - below, 0.0), min(share + above, 1.0)
