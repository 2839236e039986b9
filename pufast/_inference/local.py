"""The normal approximation at a fit, in standardised coordinates."""

from typing import NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._types import Floats


class Local(NamedTuple):
    design: Design  # whose loss theta minimises: the sites', if there are any
    theta: Floats
    ridge: Floats  # per unit of weight
    covariance: Floats  # of the coefficients and the intercept, given c
    tangent: Floats  # d theta / d log c
    information: float  # about log c; 0 if c is given, or the data say nothing of it
    slack: float = 1.0  # by which intervals widen the covariance

    def joint(self, of_log_c: float) -> Floats:
        """The covariance of all of theta, if log c has this variance."""
        return np.pad(self.covariance, (0, 1)) + of_log_c * np.outer(
            self.tangent, self.tangent
        )
