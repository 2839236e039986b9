"""What a sampling scheme decides, once the pooled rows have been fitted."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from scipy.special import logit, ndtri

from pufast._inference.node import Local
from pufast._inference.uncertainty import Uncertainty
from pufast._types import Floats, Interval

VAGUE_RATIO = 3.0  # of the ends of a 95% interval that says little


@dataclass(frozen=True)
class Sampling(ABC):
    """How a fit's c relates to the population.

    In the methods, `share` is the labeled share of the rows, z is the population's
    log-odds, and `known` is `Knowledge.known`. `own` is the log-odds of each row's own
    label frequency, or None if that is c for all.
    """

    c: float
    prior: float  # P(y=1) in the population
    unlabeled_prior: float
    shift: float = 0.0  # the pooled rows' log-odds less the population's

    estimand: ClassVar[str]  # what the data are asked for, if nothing is given
    arguments: ClassVar[str]  # that would give it

    @property
    def log_odds(self) -> float:
        """Of c. Those of case-control samples stay finite where c rounds to 1."""
        return math.log(self.c) + self.shift if self.shift else float(logit(self.c))

    @classmethod
    @abstractmethod
    def fitted(cls, c: float, share: float, prior: float | None = None) -> Self: ...

    @staticmethod
    @abstractmethod
    def frequency(prior: float, share: float) -> float:
        """The c that a given prior implies."""

    @staticmethod
    @abstractmethod
    def least_prior(share: float) -> float: ...

    @abstractmethod
    def label_log_odds(self, z: Floats, own: Floats | None = None) -> Floats: ...

    @abstractmethod
    def unlabeled_log_odds(self, z: Floats, own: Floats | None = None) -> Floats: ...

    @abstractmethod
    def moved_frequency(self, c: float, own: Floats) -> Floats:
        """What `own` would be if the mean frequency were c."""

    @abstractmethod
    def intervals(
        self, uncertainty: Uncertainty, known: str, level: float
    ) -> tuple[Interval, Interval, Interval]:
        """For c, for the prior, and for the number of hidden positives."""

    @abstractmethod
    def vague_interval(self, uncertainty: Uncertainty) -> Interval | None:
        """The estimand's 95% interval, if it is so wide as to say little."""

    def count_interval(
        self, uncertainty: Uncertainty, known: str, level: float, unlabeled: float
    ) -> Interval:
        """For the hidden positives, if the unlabeled rows stand for so many."""
        low, high = self.intervals(uncertainty, known, level)[2]
        scale = unlabeled / (uncertainty.weight * (1 - uncertainty.share))
        return scale * low, scale * high

    def to_population(
        self, uncertainty: Uncertainty, local: Local | None
    ) -> Uncertainty:
        """The pooled rows' uncertainty, about the population's intercept."""
        return uncertainty


def squared_quantile(level: float) -> float:
    return float(ndtri((1 + level) / 2)) ** 2


def share_interval(share: float, weight: float, level: float) -> Interval:
    """Wilson's interval for a proportion."""
    pull = squared_quantile(level) / weight
    middle, half = share + pull / 2, math.sqrt(pull * (share * (1 - share) + pull / 4))
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)
