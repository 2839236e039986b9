"""Where single precision is enough for the matrices of the evidence.

It halves their cost. Values and gradients stay exact, so a mode does too, and only the
posterior's covariance and volume can change. An entry is then good to about 1e-7 of the
diagonal, which must be slight beside the matrix's smallest eigenvalue.
"""

import math

import numpy as np

from pufast._design.block import SQUARES
from pufast._design.design import CHEAP_WORK, Design
from pufast._objective import Objective
from pufast._solvers.quadratic import is_positive_definite
from pufast._theta import COEF, make_theta

_LEAST_FEATURES = 40  # with fewer, the copy costs what it saves
_RANGE = 1e20  # of a column's weighted squares, either way; floats reach 1e38
_LEAST_EIGENVALUE = 1e-3  # of the columns' correlations
_MOST_WEIGHT = 2e3  # over the root of the number of rows, whose errors average out


def choose_precision(design: Design) -> None:
    """Switch the design's matrices to single precision where that is safe.

    A basis is always singular, and relies on its prior, which enough weight would
    swamp. Plain columns must show that they are not nearly collinear.
    """
    if design.work <= CHEAP_WORK or design.n_varying < _LEAST_FEATURES:
        return
    used, rows = design.inverse_scale > 0, design.source.n_rows
    squares = np.append(design.inverse_scale[used], 1) ** -2 * design.weight / rows
    if not 1 / _RANGE < squares.min() <= squares.max() < _RANGE:
        return
    if design.source.view.basis is not None:
        design.roughen(design.weight < _MOST_WEIGHT * math.sqrt(rows))
        return
    design.roughen()
    some, zero = design.sample or design, make_theta(design.n_features)
    correlation = Objective(some).hessian(zero, SQUARES)[2][COEF, COEF]
    correlation = correlation + np.diag(np.where(used, -_LEAST_EIGENVALUE, 1.0))
    design.roughen(is_positive_definite(correlation))
