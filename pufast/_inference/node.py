"""What is known about the model at one value of c."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._types import Floats


class Cavities:
    """Those of a posterior's rows. They cost a pass, which waits until it is needed."""

    def __init__(self, design: Design, theta: Floats, covariance: Floats) -> None:
        self._design, self._posterior = design, (theta, covariance)

    @cached_property
    def blocks(self) -> list[Floats]:
        """As `Design.cavities` gives them."""
        return self._design.cavities(*self._posterior)


class Node(NamedTuple):
    theta: Floats  # the posterior mean of the coefficients, given c
    covariance: Floats  # of the standardised coefficients and the intercept, given c
    log_tau: float
    log_evidence: float  # given tau
    tau_prior: float  # the log density of log tau
    tangent: Floats  # d theta / d log c
    slope: float  # of the log evidence, in log c
    information: float  # about log c, with the coefficients unknown
    freedom: float  # the effective number of coefficients
    determination: float  # how far the data fix a typical one of those, from 0 to 1
    curvature: float  # the rows' total, in their linear predictors
    cavities: Cavities | None = None  # if they are used
    factors: Floats = np.empty(0)  # those of a `Relevance`, if there is one
