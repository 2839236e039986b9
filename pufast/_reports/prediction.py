"""The linear predictor of each row."""

import numpy as np

from pufast._types import Floats, Matrix
from pufast._validation.capacity import check_predictions
from pufast._validation.features import check_finite

_BLOCK_ENTRIES = 1 << 20  # a float64 copy of this much costs little memory


def linear_predictor(X: Matrix, coef: Floats, intercept: float) -> Floats:
    """X coef + intercept in float64, without a float64 copy of a dense X."""
    check_predictions(X)
    if not isinstance(X, np.ndarray):
        check_finite(X)
        return X @ coef + intercept
    z = np.empty(len(X))
    step = max(_BLOCK_ENTRIES // X.shape[1], 1)
    for start in range(0, len(X), step):
        rows = X[start : start + step]
        check_finite(rows)
        z[start : start + step] = rows @ coef + intercept
    return z
