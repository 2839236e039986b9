"""The normal approximation at a fit, in standardised coordinates."""

from typing import NamedTuple, Self

import numpy as np

from pufast._design.design import Design
from pufast._objective import Objective
from pufast._solvers.quadratic import inverse_root
from pufast._solvers.result import Solution
from pufast._theta import LINEAR, LOG_C
from pufast._types import Floats


class Local(NamedTuple):
    design: Design  # whose loss theta minimises: the sites', if there are any
    theta: Floats
    ridge: Floats  # per unit of weight
    covariance: Floats  # of the coefficients and the intercept, given c
    tangent: Floats  # d theta / d log c
    information: float  # about log c; 0 if c is given, or the data say nothing of it
    slack: float = 1.0  # by which intervals widen the covariance

    @classmethod
    def of_minimum(cls, objective: Objective, solution: Solution) -> Self | None:
        """None if there is no Hessian, or it has no inverse."""
        design, hessian = objective.design, solution.hessian
        free = objective.given_c().free
        if hessian is None or (root := inverse_root(hessian, free)) is None:
            return None
        tangent = -root @ (hessian[LOG_C] @ root)
        tangent[LOG_C] = 1
        information = design.weight * float(hessian[LOG_C] @ tangent)
        return cls(
            design,
            solution.theta,
            objective.penalty.ridge,
            root[LINEAR] @ root[LINEAR].T / design.weight,
            tangent,
            max(information, 0.0) * objective.free_c,
        )

    def joint(self, of_log_c: float) -> Floats:
        """The covariance of all of theta, if log c has this variance."""
        return np.pad(self.covariance, (0, 1)) + of_log_c * np.outer(
            self.tangent, self.tangent
        )
