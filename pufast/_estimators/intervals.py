"""Intervals and the summary table of a fitted model."""

import warnings
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pufast._design.design import Design
from pufast._estimators.linear.base import LinearPUClassifier
from pufast._inference.sampling.case_control import pooled_frequency, to_population
from pufast._inference.sampling.single import (
    case_control_interval,
    prior_interval,
    share_interval,
)
from pufast._inference.uncertainty import Uncertainty
from pufast._reports.summary import Summary, format_table
from pufast._types import Floats
from pufast._validation.parameters import check_number

_VAGUE_RATIO = 3.0  # of the ends of the 95% interval for c, or for the prior

_METHODS = {
    "posterior": "posterior, over c and the coefficients",
    "profile": "profile likelihood for c, joint Hessian for the coefficients",
    "given": "normal approximation",
}


class UncertainFrequencyWarning(UserWarning):
    """The data say little about the label frequency c, and so about the prior."""


class IntervalClassifier(LinearPUClassifier):
    """A linear model that knows how sure it is."""

    _uncertainty: dict[
        str, Any
    ]  # plain values, so that a pickle names no private class
    _labeled_share: float
    _total_weight: float
    _known: str  # "c", "prior" or "nothing"

    def label_frequency_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The (low, high) interval for c.

        Like all intervals here, it assumes that labeling does not depend on the
        features, and that P(y=1|x) is logistic in them.
        """
        spread = self._spread(level)
        if self._shift is not None:
            low, high = self.class_prior_interval(level)
            share = spread.share
            return pooled_frequency(high, share), pooled_frequency(low, share)
        if self._known == "c":
            return self.label_frequency_, self.label_frequency_
        if self._known == "prior":
            low, high = share_interval(spread.share, spread.weight, level)
            return low / self.class_prior_, min(high / self.class_prior_, 1.0)
        return self._frequency_ends(spread, level)

    def class_prior_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The (low, high) interval for P(y=1) in the population."""
        spread, c = self._spread(level), self.label_frequency_
        if self._known == "prior":
            return self.class_prior_, self.class_prior_
        if self._known == "c":
            low, high = share_interval(spread.share, spread.weight, level)
            return min(low / c, 1.0), min(high / c, 1.0)
        return self._prior_ends(spread, level)

    def coef_interval(self, level: float = 0.95) -> Floats:
        """Each coefficient's (low, high) interval: shape (n_features, 2).

        It allows for c being estimated. A constant column's is (0, 0).
        """
        return self._spread(level).model_intervals(level)[:-1]

    def summary(self, level: float = 0.95) -> str:
        """A table of the estimates, with standard errors and intervals if defined."""
        check_is_fitted(self)
        check_number("level", level, 0, 1, "()")
        spread = Uncertainty(**self._uncertainty)
        defined = spread.kind != "undefined"
        share, rows = self._labeled_share, self._total_weight
        estimates = np.append(self.coef_[0], self.intercept_)
        names = [*self._feature_names(), "intercept"]
        shown = len(names) - (not self.fit_intercept)
        totals = {
            "label frequency c": [self.label_frequency_],
            "class prior P(y=1)": [self.class_prior_],
            "hidden positives": [rows * (1 - share) * self.unlabeled_prior_],
        }
        columns = [estimates]
        if defined:
            columns += [spread.standard_errors(), *spread.model_intervals(level).T]
            for values, ends in zip(
                totals.values(),
                (
                    self.label_frequency_interval(level),
                    self.class_prior_interval(level),
                    self._hidden_interval(level),
                ),
                strict=True,
            ):
                values.extend(ends)
        note = (
            f"Intervals: {_METHODS[spread.kind]}. They assume that labeling is "
            "completely at random, and that P(y=1|x) is logistic."
            if defined
            else f"No intervals: {spread.reason}."
        )
        if self._known != "nothing":
            note = f"{'c' if self._known == 'c' else 'The prior'} was given. {note}"
        if self._shift is not None:
            del totals["label frequency c"]
            note = f"Case-control: the estimates refer to the population. {note}"
        title = f"{type(self).__name__}: {rows:,.0f} rows, {rows * share:,.0f} labeled"
        table = [*zip(names, np.column_stack(columns).tolist(), strict=True)][:shown]
        if not defined and (zeros := self.coef_.size - np.count_nonzero(self.coef_)):
            table = [term for term in table if term[1][0]] or table[-1:]
            note += f" Not shown: {zeros:,} coefficients of 0."
        return Summary(format_table(title, table, totals, level, note))

    def _frequency_ends(self, spread: Uncertainty, level: float) -> tuple[float, float]:
        low, high = spread.frequency_interval(level)
        return min(low, self.label_frequency_), max(high, self.label_frequency_)

    def _prior_ends(self, spread: Uncertainty, level: float) -> tuple[float, float]:
        interval = prior_interval if self._shift is None else case_control_interval
        ends = self._frequency_ends(spread, level)
        return interval(spread.share, spread.weight, self.label_frequency_, ends, level)

    def _hidden_interval(self, level: float) -> tuple[float, float]:
        """Labeled rows times (1 - c) / c, within the number of unlabeled rows."""
        share, rows = self._labeled_share, self._total_weight
        if self._shift is not None:  # the population's share of the unlabeled rows
            rows *= 1 - share
            if self._known == "prior":
                low, high = share_interval(self.class_prior_, rows, level)
            else:
                low, high = self.class_prior_interval(level)
            return rows * max(low, 0), rows * high
        if self._known == "nothing":
            high, low = (share / c for c in self.label_frequency_interval(level))
        elif self._known == "c":  # a negative binomial count
            c = self.label_frequency_
            low, high = share_interval(share, rows, level)
            half = (high - low) / 2 * np.sqrt((1 - c) / (1 - share)) / c
            low, high = self.class_prior_ - half, self.class_prior_ + half
        else:
            low, high = share_interval(self.class_prior_, rows, level)
        return rows * max(low - share, 0), rows * (min(high, 1) - share)

    def _feature_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{j}" for j in range(self.coef_.size)] if names is None else [*names]

    def _spread(self, level: float) -> Uncertainty:
        check_is_fitted(self)
        check_number("level", level, 0, 1, "()")
        spread = Uncertainty(**self._uncertainty)
        if spread.kind == "undefined":
            raise ValueError(f"Intervals are not defined here: {spread.reason}.")
        return spread

    def _set_uncertainty(
        self,
        design: Design,
        spread: Uncertainty,
        known: str,
        hessian: Floats | None = None,
    ) -> None:
        """Follow `_set_minimum`. `spread` and `hessian` describe the pooled rows."""
        if self._shift is not None:
            spread = to_population(spread, design, self._shift, hessian)
        self._labeled_share, self._total_weight = design.share, design.weight
        self._uncertainty = {f.name: getattr(spread, f.name) for f in fields(spread)}
        self._known = known

    def _warn_if_vague(self, spread: Uncertainty) -> None:
        if spread.kind not in ("posterior", "profile") or not self.converged_:
            return
        limit = _VAGUE_RATIO
        if self._shift is None:
            if spread.span() < limit / 2:
                return  # the interval lies about within the nodes
            name, remedy = "label frequency c", "label_frequency or class_prior"
            low, high = spread.frequency_interval(0.95)
            # c is never below the labeled share, which may leave no factor of 3.
            limit = min(max(spread.share**-0.75, limit / 2), limit)
        else:
            name, remedy = "class prior", "class_prior"
            low, high = self._prior_ends(spread, 0.95)
        if high > limit * low:
            warnings.warn(
                f"The data say little about the {name}: its 95% interval is "
                f"{low:.2g} to {high:.2g}. The ranking of rows is little affected, but "
                "the probabilities and the number of hidden positives are as "
                f"uncertain. Supply {remedy} if you can.",
                UncertainFrequencyWarning,
                stacklevel=3,
            )
