"""How each group's count moves with a model's coefficients, given c."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from pufast._inference.sampling.case_control import CaseControl
from pufast._types import Data, Floats, Indices, Matrix


def count_gradient(
    model: Any,
    features: Data,
    own: Floats | None,
    slope: Floats,
    group: Indices,
    n_groups: int,
) -> Floats:
    """Shape (groups, fitted columns + 1). `slope` is that of each row's count in its
    log-odds, and `own` the log-odds of its label frequency, if that varies."""
    of_class = _members(slope, group, n_groups)
    slopes = sum(
        _product(of_class[:, rows], X) for rows, X in model._fitted_columns(features)
    )
    gradient = np.column_stack([slopes, np.bincount(group, slope, n_groups)])
    if own is None:
        return gradient
    # A likelier label lowers the log-odds of an unlabeled row, by log(1 - e).
    slope = -slope * expit(own) * (not isinstance(model._sampling, CaseControl))
    of_label, columns = _members(slope, group, n_groups), model._labelling["columns"]
    gradient[:, columns] = sum(
        _product(of_label[:, rows], X[:, columns])
        for rows, X in model._fitted_columns(features)
    ) - np.outer(np.bincount(group, slope, n_groups), model._labelling["centre"])
    return gradient


def _members(values: Floats, group: Indices, n_groups: int) -> Matrix:
    n = len(values)
    return sparse.csc_array((values, group, np.arange(n + 1)), shape=(n_groups, n))


def _product(members: Matrix, X: Matrix) -> Floats:
    if sparse.issparse(X):
        return (members @ X).toarray()
    if X.strides[0] < X.strides[1]:  # as in a DataFrame, which SciPy would first copy
        return np.column_stack([members @ column for column in X.T])
    return members @ X
