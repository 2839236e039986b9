"""Penalties on theta, in standardised coordinates and per unit of weight."""

import math
from typing import NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._theta import make_theta
from pufast._types import Floats

_STRONGEST = 1e200  # holds a coefficient at 0, and still leaves products finite


class Penalty(NamedTuple):
    """sum(ridge * theta^2) / 2 + sum(lasso * |theta|), with a strength for each entry.

    The ridge is part of the smooth objective. A lasso needs the proximal solver.
    """

    ridge: Floats
    lasso: Floats | None = None

    @property
    def is_zero(self) -> bool:
        return self.lasso is None and not self.ridge.any()

    def l1_term(self, theta: Floats) -> float:
        return 0.0 if self.lasso is None else float((self.lasso * np.abs(theta)).sum())

    def value(self, theta: Floats) -> float:
        squares = float(np.einsum("j,j,j", self.ridge, theta, theta))
        return squares / 2 + self.l1_term(theta)


def ridge(design: Design, strength: Floats | float, intercept: float = 0.0) -> Penalty:
    """On the standardised coefficients, with one strength or one for each."""
    strength = np.minimum(strength, _STRONGEST)
    return Penalty(make_theta(design.n_features, strength, intercept))


def elastic_net(design: Design, C: float, l1_ratio: float = 0.0) -> Penalty:
    """scikit-learn's penalty on the raw coefficients, beside C times the summed loss:
    l1_ratio |coef|_1 + (1 - l1_ratio) |coef|^2 / 2."""
    with np.errstate(over="ignore"):
        l2 = design.inverse_scale**2 * (1 - l1_ratio) / C / design.weight
        if l1_ratio == 0 or math.isinf(C):
            return ridge(design, l2)
        l1 = design.inverse_scale * l1_ratio / C / design.weight
    return ridge(design, l2)._replace(lasso=make_theta(len(l1), l1.clip(0, _STRONGEST)))
