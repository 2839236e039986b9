"""The two ways in which labeled and unlabeled rows can have been drawn.

Usually they are one draw from the population, in which some positives got a label. In
`CaseControl` samples, the positives and the population's rows were drawn separately.
Both have the same likelihood, and a `Sampling` says what its c means in the population.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, logit, ndtri

from pufast._design.source import T
from pufast._inference.node import Local
from pufast._inference.uncertainty import Uncertainty
from pufast._loss import label_log_odds, unlabeled_log_odds
from pufast._solvers.result import Solution, Status
from pufast._theta import is_on_bound, make_theta
from pufast._types import Floats, Interval

VAGUE_RATIO = 3.0  # of the ends of a 95% interval that says little
_LEAST_RATIO = 1.05  # an interval this narrow is not vague, however few are unlabeled
_LEAST_PRIOR = 1e-20  # stands for an estimate of 0, whose intercept would be infinite
_BOUND_PRIOR = 1e-8  # an estimate below this has run into its bound
_NEAR_ONE = 0.95
NEAR_ONE_CAUSES = (
    "If some positives should be hidden, check that no column leaks the label, as a "
    "later treatment or an ID can; that labeled rows are not repeated; and that no "
    "rows were relabeled or dropped after the top of a ranking was checked (Review "
    "takes such answers)"
)
# What a fit can have been given. Stored models hold these words.
KNOWN = "nothing", "c", "prior", "range of c", "range of prior"


@dataclass(frozen=True)
class Sampling:
    """c and the priors, for one sample of the population.

    In the methods, `share` is the labeled share of the rows, and z is the log-odds of
    P(y=1|x) in the population. `own` is the log-odds of each row's propensity,
    P(s=1 | y=1, x), or None if that is c for all rows.
    """

    c: float
    prior: float  # P(y=1) in the population
    unlabeled_prior: float
    shift: float = 0.0  # the fitted rows' log-odds less the population's
    known: str = "nothing"
    unlabeled_shift: float = 0.0  # see `Totals.match_count`

    pooled: ClassVar = False  # whether two separate samples were fitted as one
    estimand: ClassVar = "label frequency c"  # if nothing is given
    arguments: ClassVar = "label_frequency or class_prior"  # that would give it
    note: ClassVar = ""  # for summaries

    @classmethod
    def fitted(
        cls, c: float, share: float, known: str = "nothing", prior: float | None = None
    ) -> Self:
        """The priors that a fit's c implies. Only `CaseControl` uses `prior`."""
        prior = min(share / c, 1.0)
        return cls(c, prior, (prior - share) / (1 - share), known=known)

    @staticmethod
    def frequency(prior: float, share: float) -> float:
        """The c that a given prior implies."""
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

    @staticmethod
    def weight_scales(strata: Floats) -> Floats:
        """The factors on each stratum's sampling weights that make them add up to
        Kish's effective number of rows, from `Data.strata`."""
        return np.full(2, strata[1].sum() / strata[2].sum())

    @property
    def log_odds(self) -> float:
        """The log-odds of c."""
        return float(logit(self.c))

    def label_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        """The log-odds of P(s=1 | x)."""
        if own is None:
            return label_log_odds(self.c, z)
        return log_expit(own) - np.logaddexp(-z, log_expit(-own))

    def unlabeled_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        """The log-odds of P(y=1 | x, s=0)."""
        return unlabeled_log_odds(self.c, z) if own is None else z + log_expit(-own)

    def unlabeled_slope(self, own: Floats) -> Floats:
        """The derivative of `unlabeled_log_odds` in `own`."""
        return -expit(own)

    def class_log_odds(self, label: Floats, unlabeled: Floats) -> Floats:
        """z from the label's and the unlabeled log-odds, by
        P(y=1) = P(s=1) + P(s=0) P(y=1 | s=0)."""
        return np.logaddexp(label, log_expit(unlabeled)) - log_expit(-unlabeled)

    def moved_propensity(self, c: float, own: Floats) -> Floats:
        """What `own` would be if the mean propensity were c."""
        return logit(np.minimum(expit(own) * (c / self.c), 1))

    def prevalence(self, labeled: Any, hidden: Any, unlabeled: Any) -> Any:
        """The share of positives in the population, from counts of rows."""
        return (labeled + hidden) / (labeled + unlabeled)

    def estimates(self, frequency: T, prior: T) -> dict[str, T]:
        """The entries for c and the prior that a summary shows, by name."""
        return {"label frequency c": frequency, "class prior P(y=1)": prior}

    def intervals(
        self, uncertainty: Uncertainty, level: float
    ) -> tuple[Interval, Interval, Interval]:
        """Intervals for c, for the prior, and for the number of hidden positives."""
        c, prior, known = self.c, self.prior, self.known
        share, rows = uncertainty.share, uncertainty.weight
        low, high = wilson_ends(share, 1 / rows, level).tolist()
        noise, least = (high - low) / 2, low
        half = noise * math.sqrt((1 - c) / (1 - share)) / c  # of the count, given c
        if known == "c":
            of_c, of_prior = (c, c), (min(low / c, 1.0), min(high / c, 1.0))
            low, high = prior - half, prior + half
        elif known == "prior":
            of_c, of_prior = (low / prior, min(high / prior, 1.0)), (prior, prior)
            low, high = wilson_ends(prior, 1 / rows, level).tolist()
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
        hidden = rows * max(low - share, 0), rows * (min(high, 1) - share)
        return of_c, of_prior, hidden

    def count_interval(
        self, uncertainty: Uncertainty, level: float, unlabeled: float
    ) -> Interval:
        """The interval for the hidden positives among `unlabeled` unlabeled rows."""
        low, high = self.intervals(uncertainty, level)[2]
        scale = unlabeled / (uncertainty.weight * (1 - uncertainty.share))
        return scale * low, scale * high

    def vague_interval(self, uncertainty: Uncertainty) -> Interval | None:
        """The estimand's 95% interval, if it is so wide as to say little."""
        # c is never below the labeled share, which may leave no factor of 3.
        limit = min(max(uncertainty.share**-0.75, _LEAST_RATIO), VAGUE_RATIO)
        if uncertainty.span() < math.sqrt(limit):
            return None  # the interval lies about within the nodes
        low, high = uncertainty.frequency_interval(self.c, 0.95)
        return (low, high) if high > limit * low else None

    def evidence(self, uncertainty: Uncertainty) -> tuple[Floats, Floats]:
        """Values of the estimand, and there its posterior density or likelihood."""
        return uncertainty.evidence()

    def bound_warning(self, solution: Solution) -> str:
        """What to say if the estimand has run into a bound; otherwise nothing."""
        estimated = self.known == "nothing" and solution.status == Status.CONVERGED
        return (estimated and is_on_bound(solution.theta)) * (
            "The estimate of the label frequency c is on its bound, 1: the model takes "
            "every unlabeled row for a negative. Weak features or a strong penalty do "
            f"this. {NEAR_ONE_CAUSES}. Otherwise, supply label_frequency"
        )

    def near_one_warning(self) -> str:
        """What to say if an estimate of c is near 1; otherwise nothing."""
        return (self.c > _NEAR_ONE and not self.pooled) * (
            f"The estimate of the label frequency c is {self.c:.3f}, so hardly any "
            f"positive is hidden. {NEAR_ONE_CAUSES}."
        )

    def to_population(
        self, uncertainty: Uncertainty, local: Local | None
    ) -> Uncertainty:
        """The same uncertainty, but of the population's intercept."""
        return uncertainty

    def _prior_interval(
        self, share: float, rows: float, of_c: Interval, level: float
    ) -> Interval:
        """The interval for the prior, share / c, whose two estimates are correlated.

        As P(s=1|x) lies in the span of the model's scores, cov(log share, log c) is
        (1 - c) / n_labeled to first order. So each end follows from one of c's.
        """
        c, unit = self.c, squared_quantile(level) / (rows * share)
        least = unit * max(c - share, 0)  # what remains if every row's class is known
        high, low = (
            math.sqrt(max(math.log(end / c) ** 2 + unit * (2 * c - 1 - share), least))
            for end in of_c
        )
        most = math.exp(min(math.log(self.prior) + high, 0))
        return self.prior * math.exp(-low), most


class CaseControl(Sampling):
    """Case-control samples, fitted as if their rows were one sample.

    With n_l positives and n_u population rows drawn separately, and a prior P(y=1), let
    a = n_l / (prior n_u). The pooled rows follow the single-sample model with
    c = a / (1 + a), the same slopes, and the intercept raised by log(1 + a). `share` is
    n_l / (n_l + n_u) throughout.
    """

    pooled, estimand, arguments = True, "class prior", "class_prior"
    note = "Case-control: the estimates refer to the population."

    @classmethod
    def fitted(
        cls, c: float, share: float, known: str = "nothing", prior: float | None = None
    ) -> Self:
        prior = _prior(c, share) if prior is None else float(prior)
        return cls(c, min(prior, 1.0), min(prior, 1.0), _shift(prior, share), known)

    @staticmethod
    def frequency(prior: float, share: float) -> float:
        return share / (share + prior * (1 - share))

    @staticmethod
    def least_prior(share: float) -> float:
        return 0.0

    @staticmethod
    def weight_scales(strata: Floats) -> Floats:
        return strata[1] / strata[2]  # each sample has an effective size of its own

    @property
    def log_odds(self) -> float:
        return math.log(self.c) + self.shift  # finite even where c rounds to 1

    def label_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        return (self.log_odds if own is None else own) + log_expit(z)

    def unlabeled_log_odds(self, z: Floats, own: Floats | None = None) -> Floats:
        return z

    def unlabeled_slope(self, own: Floats) -> Floats:
        return np.zeros_like(own)

    def class_log_odds(self, label: Floats, unlabeled: Floats) -> Floats:
        return unlabeled

    def prevalence(self, labeled: Any, hidden: Any, unlabeled: Any) -> Any:
        return hidden / unlabeled

    def estimates(self, frequency: T, prior: T) -> dict[str, T]:
        return {"class prior P(y=1)": prior}  # c says only how large the samples are

    def moved_propensity(self, c: float, own: Floats) -> Floats:
        return own if c == self.c else own + logit(c) - self.log_odds

    def intervals(
        self, uncertainty: Uncertainty, level: float
    ) -> tuple[Interval, Interval, Interval]:
        share = uncertainty.share
        unlabeled = uncertainty.weight * (1 - share)
        if self.known == "prior":
            of_prior = self.prior, self.prior
            low, high = wilson_ends(self.prior, 1 / unlabeled, level).tolist()
        elif self.known == "range of prior":  # the range cut the ends; narrow neither
            ends = uncertainty.frequency_interval(self.c, level)
            high, low = (_prior(c, share) for c in ends)
            of_prior = low, min(high, 1.0)
        else:
            low, high = of_prior = self._pooled_interval(uncertainty, level)
        of_c = self.frequency(of_prior[1], share), self.frequency(of_prior[0], share)
        return of_c, of_prior, (unlabeled * max(low, 0), unlabeled * high)

    def vague_interval(self, uncertainty: Uncertainty) -> Interval | None:
        low, high = self._pooled_interval(uncertainty, 0.95)
        return (low, high) if high > VAGUE_RATIO * low else None

    def evidence(self, uncertainty: Uncertainty) -> tuple[Floats, Floats]:
        c, height = uncertainty.evidence()
        odds = uncertainty.share / (1 - uncertainty.share)
        prior = odds * (1 - c) / c
        if uncertainty.kind == "posterior":
            height = height * c**2 / odds  # |dc / dprior|
        rising = np.flatnonzero(prior <= 1)[::-1]
        return prior[rising], height[rising]

    def bound_warning(self, solution: Solution) -> str:
        inside = _BOUND_PRIOR < self.prior < 1
        return (self.known in ("nothing", "c") and not inside) * (
            f"The estimate of the class prior is on its bound, {self.prior:.0f}, so "
            "the probabilities mean little, though they still rank rows. Weak features "
            "or a strong penalty do this. Supply class_prior"
        )

    def to_population(
        self, uncertainty: Uncertainty, local: Local | None
    ) -> Uncertainty:
        """Take -log(1 - c) off the intercept. That shift is uncertain if c is."""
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

    def _pooled_interval(self, uncertainty: Uncertainty, level: float) -> Interval:
        """The prior's interval, by log prior = logit share - logit c.

        The interval of c takes the share for random, but it was fixed, so
        var(log prior) = var(logit c) - var(logit share).
        """
        share, prior = uncertainty.share, self.prior
        ends = uncertainty.frequency_interval(self.c, level)
        unit = squared_quantile(level) / (uncertainty.weight * (1 - share))
        least = min(unit * (1 - prior) / prior, 1.0)  # even if every class is known
        squares = (math.log(_prior(c, share) / prior) ** 2 - unit / share for c in ends)
        high, low = (math.sqrt(max(square, least)) for square in squares)
        return (
            0.0 if ends[1] >= 1 else prior * math.exp(-low),
            1.0 if ends[0] <= share * (1 + 1e-9) else min(prior * math.exp(high), 1.0),
        )

    def _intercept_variance(self, local: Local) -> float:
        """The population intercept's delta-method variance; NaN at a prior of 0."""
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


def _widen(share: float, ends: Interval, half: float) -> Interval:
    """A share's interval, with independent noise of that half-width."""
    below, above = (math.hypot(end - share, half) for end in ends)
    return max(share - below, 0.0), min(share + above, 1.0)


def squared_quantile(level: float) -> float:
    return float(ndtri((1 + level) / 2)) ** 2


def wilson_ends(share: Any, variance: Any, level: float) -> Floats:
    """The low and the high ends of Wilson's interval, for one share or many.

    `variance` is 1 / the effective sample size, from 0 to infinity.
    """
    unit = squared_quantile(level) * np.minimum(variance, 1e100)
    middle, half = share + unit / 2, np.sqrt(unit * (share * (1 - share) + unit / 4))
    # The lower end in this form is exactly 0 for a share of 0.
    low = share**2 / np.maximum(middle + half, 1e-300)
    high = np.where(share < 1, (middle + half) / (1 + unit), 1)
    return np.array([np.minimum(low, share), np.clip(high, share, 1)])
