"""The checked arguments of one fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from pufast._design.converted import converted_design, dense_source
from pufast._design.design import Design
from pufast._design.filled import ALL, Kept, filled_columns
from pufast._design.memory import memory_design
from pufast._design.moments import ColumnError
from pufast._design.source import RowSource
from pufast._solvers.second_order import MAX_MATRIX_FEATURES, is_matrix_free
from pufast._types import Data, Flags, Floats, Indices, Matrix
from pufast._validation.capacity import check_coefficients, check_workspace
from pufast._validation.features import check_features, check_mapped, check_names
from pufast._validation.labels import check_targets
from pufast._validation.lazy import refuse_dask
from pufast._validation.rows import as_rows, count_rows, take_rows


@dataclass(frozen=True)
class Problem:
    """Rows, labels and weights, ready for the layers below."""

    X: Matrix
    labeled: Flags
    weight: Floats | None
    classes: np.ndarray
    names: np.ndarray | None = None
    # Groups and routed parameters, as the caller gave them.
    metadata: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    kept: Kept = field(default=ALL, kw_only=True)  # the caller's columns that X has

    @property
    def n_rows(self) -> int:
        return len(self.labeled)

    @property
    def counts(self) -> Floats:
        """The weights, or ones."""
        return np.ones(len(self.labeled)) if self.weight is None else self.weight

    @property
    def share(self) -> float:
        return float(np.average(self.labeled, weights=self.weight))

    @property
    def keywords(self) -> dict[str, Any]:
        """The weights and metadata, under the names that `fit` knows them by."""
        weights = {} if self.weight is None else {"sample_weight": self.weight}
        return {**weights, **self.metadata}

    def with_metadata(self, metadata: Mapping[str, Any]) -> Self:
        return replace(self, metadata=metadata)

    def take(self, rows: Indices) -> Self:
        """A copy of some rows."""
        return self.take_as(rows, take_rows(self.X, rows))

    def take_as(self, rows: Indices, X: Data) -> Self:
        """Some rows, with this X for their features."""
        weight = None if self.weight is None else self.weight[rows]
        n = len(self.labeled)
        metadata = {
            name: take_rows(values, rows) if count_rows(values) == n else values
            for name, values in self.metadata.items()
        }
        labeled = self.labeled[rows]
        return replace(self, X=X, labeled=labeled, weight=weight, metadata=metadata)

    def balanced(self) -> Self:
        """Weight each class by the other's count, keeping the total weight."""
        labeled, weight = self.labeled, self.counts
        totals = np.where(
            labeled, weight.sum(where=labeled), weight.sum(where=~labeled)
        )
        return replace(self, weight=weight / totals * (weight.sum() / 2))

    def strata(self) -> Floats:
        """The `tally_strata` of all rows."""
        return tally_strata(self.labeled, self.weight)

    def has_weight(self) -> Flags:
        return self.counts > 0

    def rescaled(self, factors: Floats) -> Self:
        """With the unlabeled rows' weights, and the labeled ones', times a factor."""
        return replace(self, weight=rescale_strata(factors, self.labeled, self.counts))

    def gather(self, name: str, column: Data) -> Data:
        """In memory, another argument that has an entry for each row."""
        refuse_dask(name, column, "a fit to rows in memory")
        return column

    def source(self, threads: int) -> RowSource:
        """Dense rows, which may hold NaN, to be read in a basis."""
        return dense_source(self.X, self.labeled, self.weight, threads)

    def design(self, fit_intercept: bool, threads: int) -> Design:
        """The first pass over the data, which also refuses NaN and infinity."""
        try:
            return self._measure(fit_intercept, threads)
        except ColumnError as error:
            raise ValueError(error.describe(self.names)) from None

    def _measure(self, fit_intercept: bool, threads: int) -> Design:
        return memory_design(self.X, self.labeled, self.weight, fit_intercept, threads)


class _MappedProblem(Problem):
    def _measure(self, fit_intercept: bool, threads: int) -> Design:
        rows = self.X, self.labeled, self.weight
        return converted_design(*rows, fit_intercept, threads)


def tally_strata(labeled: Flags, weight: Floats | None) -> Floats:
    """Shape (3, 2). For the unlabeled rows and the labeled: how many have weight, and
    the sums of their weights and of the squares of those."""
    if weight is None:
        count = np.count_nonzero(labeled)
        return np.tile([len(labeled) - count, count], (3, 1)).astype(np.float64)
    return np.array(
        [np.bincount(labeled, v, 2) for v in (weight > 0, weight, weight**2)]
    )


def rescale_strata(factors: Floats, labeled: Flags, weight: Floats) -> Floats:
    return weight * np.where(labeled, factors[1], factors[0])


def check_problem(
    estimator: Any, X: Data, y: Data, sample_weight: Data, *, compact: bool = False
) -> Problem:
    """Validate the arguments of `fit`, and set the estimator's feature names.

    `compact` drops empty sparse columns, but never so many that the method changes.
    """
    X, kept = check_features(X, estimator), ALL
    if compact:
        check_coefficients(X.shape[1])
        wide = is_matrix_free(X.shape[1])
        kept = filled_columns(X, MAX_MATRIX_FEATURES + 1 if wide else 1)
    X = kept.narrow(X)
    check_workspace(X, estimator)
    names = kept.names(getattr(estimator, "feature_names_in_", None))
    return Problem(X, *check_targets(y, sample_weight, X.shape[0]), names, kept=kept)


def check_mapped_problem(
    estimator: Any, X: Data, y: Data, sample_weight: Data
) -> Problem:
    """Like `check_problem`, for a memory map that `needs_conversion`."""
    X = check_mapped(X, estimator)
    return _MappedProblem(X, *check_targets(y, sample_weight, len(X)))


def check_any_problem(estimator: Any, X: Data, y: Data, sample_weight: Data) -> Problem:
    """Like `check_problem`, for a fit that hands X on, whatever X holds."""
    X = as_rows(X, estimator)
    shape = getattr(X, "shape", None) or (len(X),)
    if len(shape) == 2:
        check_names(estimator, X, reset=True)
    else:
        for name in "classes_", "n_features_in_", "feature_names_in_":
            vars(estimator).pop(name, None)
    return Problem(X, *check_targets(y, sample_weight, shape[0]))
