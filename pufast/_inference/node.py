"""Normal approximations to the posterior, and a cheap way to their Fisher matrices.

A `Node` is the posterior of the coefficients at one value of c. It needs the Fisher
matrix F, which costs a pass over all rows. The matrix S of a sample is too rough to
stand in for F, but its change over a short step is not:

    F(theta) = F(anchor) + S(theta) - S(anchor), nearly.

The error grows with the step, and with the sample's error at the anchor, which is
measured. So where a sample misses a rare column or a large weight, steps are shorter.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pufast._design.block import FISHER
from pufast._design.design import Design
from pufast._objective import Objective
from pufast._solvers.quadratic import is_positive_definite, relative_size
from pufast._theta import INTERCEPT, LINEAR, LOG_C
from pufast._types import Floats

_LONGEST_STEP = 0.5  # see `_length`
# A step's length times the sample's relative error. The log evidence is then good to
# about a twentieth of this.
_MOST_ERROR = 1.0
_RARE_COLUMN_ERROR = 0.4  # on the diagonal; it shows a column held by a few rows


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
    determination: float  # how far the data fix a typical coefficient, from 0 to 1
    curvature: float  # the rows' total, in their linear predictors
    shares: Floats  # those of the `Relevance`
    doubt: float  # the mixture's effective number of coefficients, less `freedom`
    cavities: Any = None  # `Cavities`, under expectation propagation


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
        along_c = of_log_c * np.outer(self.tangent, self.tangent)
        return np.pad(self.covariance, (0, 1)) + along_c


def growth(sample: Objective, start: Floats, end: Floats) -> float:
    """The change in the log of the rows' total curvature. The posterior's log volume
    falls by about half of that for each coefficient that the data determine."""
    before, after = (sample.curvature(theta) + 1e-300 for theta in (start, end))
    return math.log(after / before)


def _length(fisher: Floats, step: Floats) -> float:
    """The move of a typical row's linear predictor, and of log c."""
    moved = np.einsum("ij,j", fisher[LINEAR, LINEAR], step[LINEAR]) @ step[LINEAR]
    moved /= max(fisher[INTERCEPT, INTERCEPT], 1e-300)
    return math.sqrt(max(moved, 0) + step[LOG_C] ** 2)


class _Anchor:
    def __init__(
        self, sample: Objective, theta: Floats, matrix: Floats, ridge: Floats
    ) -> None:
        self._sample, self._theta = sample, theta
        self.matrix, self.prior = matrix, np.diag(ridge + 1 - sample.free)

    @cached_property
    def error(self) -> Floats:
        """The sample's Fisher matrix less that of all the rows, at this anchor."""
        return self._sample.hessian(self._theta, FISHER)[2] - self.matrix

    def distance(self, theta: Floats) -> float:
        return _length(self.matrix, theta - self._theta)


class Anchors:
    """The points at which the Fisher matrix of all the rows is known. `sample` is the
    likelihood of a sample of the rows, with c held."""

    def __init__(self, sample: Objective) -> None:
        self.sample = sample
        self._anchors: list[_Anchor] = []

    def add(self, theta: Floats, matrix: Floats, ridge: Floats) -> None:
        self._anchors.append(_Anchor(self.sample, theta.copy(), matrix.copy(), ridge))

    def reach(self, theta: Floats) -> bool:
        """Whether some anchor is near enough to theta for `carry`."""
        return any(one.distance(theta) < self._longest_step for one in self._anchors)

    def carry(self, theta: Floats, curvature: float) -> Floats | None:
        """The matrix at theta, given its entry for the intercept; or None if it takes
        all the rows to know it."""
        if not self.reach(theta):
            return None
        anchor = min(self._anchors, key=lambda one: one.distance(theta))
        matrix = self.sample.hessian(theta, FISHER)[2] - anchor.error
        # Most of what is still wrong is the total, which is known.
        matrix *= curvature / max(matrix[INTERCEPT, INTERCEPT], 1e-300)
        return matrix if is_positive_definite(matrix + anchor.prior) else None

    @cached_property
    def _longest_step(self) -> float:
        first = self._anchors[0]
        whole = first.matrix + first.prior
        errors = np.abs(first.error.diagonal())
        if (errors > _RARE_COLUMN_ERROR * whole.diagonal()).any():
            return 0.0
        error = relative_size(first.error, whole, self.sample.free)
        return _MOST_ERROR / max(error, _MOST_ERROR / _LONGEST_STEP)
