"""Checks of the arrays that the public functions take."""

import math

import numpy as np

from pufast._design.block import Block
from pufast._theta import make_theta
from pufast._types import Data, Floats
from pufast._validation.capacity import check_workspace
from pufast._validation.features import check_features
from pufast._validation.labels import as_labels, check_mean_weights
from pufast._validation.parameters import check_number, check_threads


def check_rows(X: Data, s: Data, sample_weight: Data, n_threads: int | None) -> Block:
    X = check_features(X)
    check_workspace(X)
    s = as_labels(s, X.shape[0])
    labeled = s == 1
    if s.dtype.kind not in "biuf" or np.count_nonzero(labeled) != np.count_nonzero(s):
        raise ValueError("s must hold 1 for labeled rows and 0 for the others.")
    weight = check_mean_weights(sample_weight, X.shape[0])
    return Block(X, labeled, weight, None, check_threads(n_threads))


def as_floats(name: str, values: Data) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from error


def check_vector(name: str, values: Data, size: int) -> Floats:
    """A finite vector; a single row, as in `coef_`, is taken for one."""
    vector = as_floats(name, values)
    if vector.shape not in ((size,), (1, size)) and not vector.size == size == 1:
        raise ValueError(f"{name} has shape {vector.shape}; expected ({size},).")
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} contains NaN or infinity.")
    return vector.ravel()


def check_theta(rows: Block, coef: Data, intercept: Data, c: float) -> Floats:
    """The parameters as the kernels take them."""
    p = rows.X.shape[1]
    slopes, level = (
        check_vector("coef", coef, p),
        check_vector("intercept", intercept, 1),
    )
    return make_theta(p, slopes, level[0], math.log(check_number("c", c, 1e-100, 1)))
