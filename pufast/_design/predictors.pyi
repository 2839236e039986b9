import numpy as np

from pufast._types import Floats

def dense_predictors(
    X: np.ndarray, coef: Floats, intercept: float, threads: int
) -> tuple[Floats, bool]: ...
