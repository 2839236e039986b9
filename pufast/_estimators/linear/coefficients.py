"""The intervals of a linear model's coefficients, and its summary."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np

from pufast._design.design import Design
from pufast._design.filled import Kept
from pufast._estimators.intervals import IntervalsMixin
from pufast._inference.uncertainty import Uncertainty
from pufast._reports.summary import Section, coefficient_section
from pufast._types import Data, Floats, Matrix
from pufast._validation.features import check_features
from pufast._validation.models import feature_names


class CoefficientsMixin(IntervalsMixin):
    """For a `LinearClassifier`."""

    coef_: Floats
    intercept_: Floats
    fit_intercept: bool
    _deviations: Floats = np.empty(0)  # of the features, if there are intervals

    def coef_interval(self, level: float = 0.95) -> Floats:
        """Each coefficient's (low, high) interval: shape (n_features, 2).

        It allows for c being estimated. It is NaN where nothing was estimated, as for a
        constant column or one of the `label_features`.
        """
        uncertainty = self._defined_uncertainty(level)
        if uncertainty.reason:
            raise ValueError(f"Coefficients have no intervals: {uncertainty.reason}.")
        return uncertainty.model_intervals(level)[:-1]

    def summary(self, level: float = 0.95) -> str:
        """A table of the estimates, with standard errors and intervals if defined."""
        return self._summarize(self._sections(level), "logistic", level)

    def _sections(self, level: float) -> list[Section]:
        uncertainty = self._stored_uncertainty(level)
        terms = [*zip(feature_names(self), self.coef_[0], strict=True)]
        terms += [("intercept", self.intercept_[0])] * bool(self.fit_intercept)
        hidden = self._labelling.get("columns", ())
        return [coefficient_section(terms, uncertainty, level, without=hidden)]

    def _store_uncertainty(
        self, design: Design, uncertainty: Uncertainty, known: str
    ) -> None:
        self._deviations = np.empty(0)
        if not uncertainty.reason:
            self._deviations = np.sqrt(design.moments.variance)
        if not uncertainty.reason and len(design.labelling_columns):
            variance = uncertainty.variance.copy()
            variance[:, design.labelling_columns] = np.nan
            uncertainty = replace(uncertainty, variance=variance)
        super()._store_uncertainty(design, uncertainty, known)

    def _widen_uncertainty(self, kept: Kept) -> None:
        """From the columns that were fitted to all of the caller's."""
        if kept.columns is not None and len(self._deviations):
            self._deviations = kept.widen(self._deviations)
            self._uncertainty = asdict(Uncertainty(**self._uncertainty).widened(kept))

    def _fitted_columns(self, X: Data) -> Iterator[tuple[slice, Matrix]]:
        """Those that `_covariance` is of, for some rows at a time."""
        yield slice(None), check_features(X)
