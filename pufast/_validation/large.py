"""The checked arguments of a fit that needs only sums over rows."""

from collections.abc import Callable
from typing import Any

from pufast._design.converted import converted_design
from pufast._design.design import Design
from pufast._types import Data
from pufast._validation.features import check_mapped, needs_conversion
from pufast._validation.lazy import is_dask, refuse_dask
from pufast._validation.problem import Problem, check_problem, check_targets


class _ConvertedProblem(Problem):
    """X is a memory map of a type that the kernels cannot read."""

    def _measure(self, fit_intercept: bool, threads: int) -> Design:
        rows = self.X, self.labeled, self.weight
        return converted_design(*rows, fit_intercept=fit_intercept, threads=threads)


def check_large_problem(
    estimator: Any,
    X: Data,
    y: Data,
    sample_weight: Data,
    needs_rows: Callable[[int], str | None],
) -> Problem:
    """Like `check_problem`, but Dask input and any memory map stay where they are.

    Given the number of features, `needs_rows` names any setting that sums cannot serve.
    """
    if is_dask(X):
        from pufast._dask.problem import check_columns, check_partitions

        if setting := needs_rows(check_columns(X, estimator, reset=True)):
            refuse_dask("X", X, f"{type(estimator).__name__} with {setting}")
        names = getattr(estimator, "feature_names_in_", None)
        return check_partitions(X, y, sample_weight, names=names)
    if needs_conversion(X) and not needs_rows(X.shape[1]):
        X = check_mapped(X, estimator)
        return _ConvertedProblem(X, *check_targets(y, sample_weight, len(X)))
    return check_problem(estimator, X, y, sample_weight)
