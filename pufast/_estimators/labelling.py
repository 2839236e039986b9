"""`label_features`: the columns that decide whether a positive gets its label."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from scipy.stats import chi2
from sklearn.utils.validation import check_is_fitted

from pufast._design.design import Design
from pufast._estimators.base import row_by_row
from pufast._estimators.intervals import IntervalsMixin
from pufast._estimators.knowledge import Knowledge
from pufast._inference.labelling import constancy_statistic, label_model
from pufast._inference.uncertainty import Estimate, Uncertainty
from pufast._reports.summary import Section, coefficient_section
from pufast._types import Data, Floats, Indices
from pufast._validation.models import feature_names
from pufast._validation.selection import check_selection


class LabelTerms(NamedTuple):
    """Fitted columns, in the caller's order. Each is (x - zero) * scale, for some x
    in the caller's units."""

    columns: Indices
    zeros: Floats | float = 0.0
    scales: Floats | float = 1.0


class LabellingMixin(IntervalsMixin):
    """Call `_check_label_features` and `_store_labelling`."""

    label_features: Any = None
    n_features_in_: int
    _class_coef: Any  # of the fitted columns
    _predict: Callable[[Data, Floats, float], Data]  # from those and an intercept

    @property
    def label_coef_(self) -> Floats:
        check_is_fitted(self)
        return self._labelling.get("coef", np.empty(0))[np.newaxis]

    @property
    def label_intercept_(self) -> Floats:
        check_is_fitted(self)
        return np.array([self._labelling.get("intercept", self._sampling.log_odds)])

    def predict_label_frequency(self, X: Data) -> Floats:
        """P(s=1 | y=1, x): the chance of a label, were the row positive.

        Its shape is (n_samples,). Without `label_features` it is c for every row.
        """
        return row_by_row(self._frequency_log_odds(X), expit)

    def _frequency_log_odds(self, X: Data) -> Data:
        intercept = self._labelling.get("offset", self.label_intercept_[0])
        return self._predict(X, self._label_slopes(), intercept)

    def _label_slopes(self) -> Floats:
        """Of all the fitted columns."""
        slopes = np.zeros(len(self._class_coef))
        if self._labelling:
            slopes[self._labelling["columns"]] = self._labelling["slopes"]
        return slopes

    def _check_label_features(self, X: Data, knowledge: Knowledge) -> Indices:
        columns = check_selection("label_features", self.label_features, self, X)
        if len(columns) == self.n_features_in_:
            raise ValueError(
                "label_features lists every column of X, which leaves none to say "
                "which rows are positive. List only those that decide who gets a label."
            )
        if len(columns) and knowledge.label_frequency == 1:
            raise ValueError(
                "label_frequency=1 says that every positive has its label, which "
                "leaves nothing for label_features to explain. Drop one of the two."
            )
        return columns

    def _store_labelling(
        self, design: Design, found: Estimate, terms: LabelTerms
    ) -> None:
        self._labelling = {}
        if not len(terms.columns):
            return
        model = label_model(design, found.solution.theta, self._sampling.log_odds)
        order = np.searchsorted(model.columns, terms.columns)
        coef, uncertainty = model.coef[order] * terms.scales, found.uncertainty
        mean, variance, statistic, freedom = np.empty(0), np.empty(0), 0.0, 0
        if not uncertainty.reason and found.local is not None:
            mean = uncertainty.mean[:, terms.columns] * terms.scales
            variance = uncertainty.variance[:, terms.columns] * terms.scales**2
            statistic, freedom = constancy_statistic(found.local)
        self._labelling = {
            # For the fitted columns.
            "columns": terms.columns,
            "slopes": model.coef[order],
            "offset": model.intercept,
            "centre": model.centre[order],
            # In the caller's units.
            "coef": coef,
            "intercept": model.intercept - float(np.sum(coef * terms.zeros)),
            "mean": mean,
            "variance": variance,
            "statistic": statistic,
            "freedom": freedom,
        }

    def _label_uncertainty(self, level: float) -> Uncertainty:
        """With `label_coef_` for its coefficients."""
        uncertainty, state = self._stored_uncertainty(level), self._labelling
        if not len(state["mean"]):
            return uncertainty
        return replace(
            uncertainty, mean=state["mean"], variance=state["variance"], reason=""
        )

    def _label_names(self, names: Sequence[str]) -> list[str]:
        """Of `label_coef_`, given those of X's columns."""
        return [names[j] for j in self._labelling["columns"]]

    def _labelling_sections(self, level: float) -> list[Section]:
        if not (state := self._labelling):
            return []
        names = self._label_names(feature_names(self))
        terms = [*zip(names, state["coef"], strict=True)]
        terms.append(("intercept", state["intercept"]))
        section = coefficient_section(terms, self._label_uncertainty(level), level)
        note = ""
        if freedom := state["freedom"]:
            p = chi2.sf(state["statistic"], freedom)
            note = (
                f"Wald test against a constant c: chi-squared = "
                f"{state['statistic']:.1f} on {freedom} df, "
                f"p {'< 0.0001' if p < 1e-4 else f'= {p:.2g}'}."
            )
        heading = "labelling effects, on the log-odds that a positive gets its label"
        return [section._replace(heading=heading, note=note)]
