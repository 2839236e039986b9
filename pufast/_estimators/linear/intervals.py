"""The intervals and the summary of a fitted linear model."""

from dataclasses import fields
from typing import Any

from sklearn.utils.validation import check_is_fitted

from pufast._design.design import Design
from pufast._inference.sampling.base import Sampling
from pufast._inference.uncertainty import Uncertainty
from pufast._reports.summary import summarize
from pufast._types import Floats, Interval
from pufast._validation.parameters import check_number


class IntervalsMixin:
    """For a linear classifier with `PUMixin`. Call `_store_uncertainty`."""

    coef_: Floats
    intercept_: Floats
    fit_intercept: bool
    _sampling: Sampling

    def label_frequency_interval(self, level: float = 0.95) -> Interval:
        """The (low, high) interval for c.

        Like all intervals here, it assumes that labeling does not depend on the
        features, and that P(y=1|x) is logistic in them.
        """
        uncertainty = self._defined_uncertainty(level)
        return self._sampling.intervals(uncertainty, self._known, level)[0]

    def class_prior_interval(self, level: float = 0.95) -> Interval:
        """The (low, high) interval for P(y=1) in the population."""
        uncertainty = self._defined_uncertainty(level)
        return self._sampling.intervals(uncertainty, self._known, level)[1]

    def coef_interval(self, level: float = 0.95) -> Floats:
        """Each coefficient's (low, high) interval: shape (n_features, 2).

        It allows for c being estimated. It is NaN where the data say nothing, as of a
        constant column.
        """
        uncertainty = self._defined_uncertainty(level)
        if uncertainty.reason:
            raise ValueError(f"Coefficients have no intervals: {uncertainty.reason}.")
        return uncertainty.model_intervals(level)[:-1]

    def summary(self, level: float = 0.95) -> str:
        """A table of the estimates, with standard errors and intervals if defined."""
        uncertainty = self._stored_uncertainty(level)
        rows, labeled = self._total_weight, self._total_weight * self._labeled_share
        title = f"{type(self).__name__}: {rows:,.0f} rows, {labeled:,.0f} labeled"
        terms = [*zip(self._feature_names(), self.coef_[0], strict=True)]
        terms += [("intercept", self.intercept_[0])] * bool(self.fit_intercept)
        return summarize(
            title,
            terms,
            self._sampling,
            uncertainty,
            self._known,
            rows - labeled,
            level,
        )

    def _feature_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{j}" for j in range(self.coef_.size)] if names is None else [*names]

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
