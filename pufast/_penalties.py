"""An objective with an L1 term."""

import math

import numpy as np

from pufast._design.design import Design
from pufast._objective import Objective
from pufast._types import Floats


class ElasticNet(Objective):
    """scikit-learn's penalty: l1_ratio |coef|_1 + (1 - l1_ratio) |coef|^2 / 2.

    `value` and the derivatives are those of the smooth part, which leaves out
    sum(lasso * |theta|). `penalty` includes it.
    """

    def __init__(
        self, design: Design, C: float, l1_ratio: float, free_c: bool = False
    ) -> None:
        ridge_C = C / (1 - l1_ratio) if l1_ratio < 1 else math.inf
        ridge = Objective.penalised(design, ridge_C).ridge
        super().__init__(design, ridge, None, free_c)
        with np.errstate(over="ignore"):
            lasso = design.inverse_scale * l1_ratio / C / design.weight
        self.lasso = np.append(np.minimum(lasso, 1e200), [0.0, 0.0])

    def l1_term(self, theta: Floats) -> float:
        return float((self.lasso * np.abs(theta)).sum())

    def penalty(self, theta: Floats) -> float:
        return super().penalty(theta) + self.l1_term(theta)
