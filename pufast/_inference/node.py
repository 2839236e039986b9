"""Normal approximations to the posterior of the coefficients."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pufast._design.design import Design
from pufast._types import Floats


class Node(NamedTuple):
    """The posterior at one value of c, and the evidence for that value."""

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
    cavities: Any = None  # `Cavities`, under expectation propagation
    factors: Floats = np.empty(0)  # those of a `Relevance`, if there is one


# find_node(a guess at theta, a guess at log tau, the nearest node) gives the node.
FindNode = Callable[[Floats, float, Node], Node]


class Local(NamedTuple):
    """The posterior around the final estimate, in standardised coordinates."""

    design: Design  # whose loss theta minimises: the sites', if there are any
    theta: Floats
    ridge: Floats  # per unit of weight
    covariance: Floats  # of the coefficients and the intercept, given c
    tangent: Floats  # d theta / d log c
    information: float  # about log c; 0 if c is given, or the data say nothing of it
    inflation: float = 1.0  # the factor by which intervals widen the covariance

    def joint(self, of_log_c: float) -> Floats:
        """The covariance of all of theta, if log c has this variance."""
        return np.pad(self.covariance, (0, 1)) + of_log_c * np.outer(
            self.tangent, self.tangent
        )
