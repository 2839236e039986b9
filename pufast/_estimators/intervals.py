"""The intervals for c and the prior, and what a model keeps in order to give them."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from types import MappingProxyType
from typing import Any

from sklearn.utils.validation import check_is_fitted

from pufast._design.design import Design
from pufast._estimators.base import PUMixin
from pufast._inference.uncertainty import Uncertainty
from pufast._reports.summary import Fit, Section, summarize
from pufast._types import Floats, Interval
from pufast._validation.parameters import check_number


class IntervalsMixin(PUMixin):
    """Call `_store_uncertainty`."""

    _survey: Mapping[str, Any] = MappingProxyType({})  # a robust fit's `Survey.record`

    def label_frequency_interval(self, level: float = 0.95) -> Interval:
        """The (low, high) interval for c.

        Like all intervals here, it assumes that the model's form is right, and that
        labels depend on no column but the `label_features`.
        """
        uncertainty = self._defined_uncertainty(level)
        return self._sampling.intervals(uncertainty, self._known, level)[0]

    def class_prior_interval(self, level: float = 0.95) -> Interval:
        """The (low, high) interval for P(y=1) in the population."""
        uncertainty = self._defined_uncertainty(level)
        return self._sampling.intervals(uncertainty, self._known, level)[1]

    def _summarize(self, sections: Sequence[Section], form: str, level: float) -> str:
        """`form` is the adjective for the shape of P(y=1|x)."""
        fit = Fit(
            type(self).__name__,
            self._total_weight,
            self._labeled_share,
            self._survey,
            self._sampling,
            self._stored_uncertainty(level),
            self._known,
            form,
            bool(self._labelling),
        )
        return summarize(fit, sections, level)

    def _store_uncertainty(
        self, design: Design, uncertainty: Uncertainty, known: str
    ) -> None:
        """As plain values, so that a stored model names no private class."""
        self._labeled_share, self._total_weight = design.share, design.weight
        self._uncertainty: dict[str, Any] = {
            field.name: getattr(uncertainty, field.name)
            for field in fields(uncertainty)
        }
        self._known = known

    def _stored_uncertainty(self, level: float) -> Uncertainty:
        check_is_fitted(self)
        check_number("level", level, 0, 1, "()")
        return Uncertainty(**self._uncertainty)

    def _defined_uncertainty(self, level: float) -> Uncertainty:
        uncertainty = self._stored_uncertainty(level)
        if uncertainty.kind == "undefined":
            raise ValueError(f"Intervals are not defined here: {uncertainty.reason}.")
        return uncertainty

    def _covariance(self) -> Floats:
        """Of the fitted columns' coefficients and the intercept, given c; or empty."""
        return Uncertainty(**self._uncertainty).covariance
