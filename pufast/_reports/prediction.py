"""The linear predictor of each row."""

import numpy as np

from pufast._design.predictors import dense_predictors
from pufast._types import Floats, Matrix
from pufast._validation.capacity import check_predictions
from pufast._validation.features import check_finite, is_readable

_BLOCK_ENTRIES = 1 << 19  # a float64 copy of this much costs little memory
_UNCHECKED_ROWS = 1000  # whose predictions fit in any memory
_SEARCHED_ROWS = 1000  # of those with no finite predictor, for the cause


def linear_predictor(
    X: Matrix, coef: Floats, intercept: float, threads: int = 1
) -> Floats:
    """X coef + intercept in float64, without a float64 copy of a dense X."""
    if X.shape[0] > _UNCHECKED_ROWS:
        check_predictions(X)
    if not isinstance(X, np.ndarray):
        check_finite(X)
        return X @ coef + intercept
    if not is_readable(X):
        z, step = np.empty(len(X)), max(_BLOCK_ENTRIES // X.shape[1], 1)
        for start in range(0, len(X), step):
            rows = X[start : start + step].astype(np.float64)
            z[start : start + step] = linear_predictor(rows, coef, intercept, threads)
        return z
    z, finite = dense_predictors(X, coef, intercept, threads)
    if not finite:  # then X is not, unless a product has overflowed
        check_finite(X[~np.isfinite(z)][:_SEARCHED_ROWS])
    return z
