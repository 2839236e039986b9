"""The Fisher matrix near a point where it is known, from a sample of the rows.

A sample's own matrix is too rough for the evidence, but its change over a short step is
not: F(theta) is about F(anchor) + S(theta) - S(anchor). The error in the posterior's
log volume is then about the sample's error at the anchor, which is measured, times the
change in the rows' curvatures. So a sample that misses a rare column, a heavy tail or a
large weight is trusted over shorter steps.
"""

import math
from functools import cached_property

import numpy as np

from pufast._design.block import FISHER
from pufast._objective import Objective
from pufast._solvers.quadratic import is_positive_definite, relative_size
from pufast._theta import INTERCEPT, LINEAR, LOG_C
from pufast._types import Floats

_MOST_ERROR = 0.25  # in the log evidence, by a bound that is some threefold too high
_LONGEST_STEP = 0.5  # in a typical row's linear predictor, and log c
_MOST_CHANGE = 0.5  # of any entry on the diagonal


class _Anchor:
    def __init__(
        self, sample: Objective, theta: Floats, matrix: Floats, ridge: Floats
    ) -> None:
        self._sample, self._theta = sample, theta
        self._matrix, self._prior = matrix, np.diag(ridge + 1 - sample.free)

    @cached_property
    def _offset(self) -> Floats:
        return self._matrix - self._sample.hessian(self._theta, FISHER)[2]

    @cached_property
    def reach(self) -> float:
        error = relative_size(self._offset, self._matrix + self._prior, self._sample.free)
        return _LONGEST_STEP / max(_LONGEST_STEP * error / (2 * _MOST_ERROR), 1)

    def distance(self, theta: Floats) -> float:
        """About the relative change in a typical row's curvature."""
        step, matrix = theta - self._theta, self._matrix[LINEAR, LINEAR]
        moved = np.einsum("i,ij,j", step[LINEAR], matrix, step[LINEAR])
        moved /= max(self._matrix[INTERCEPT, INTERCEPT], 1e-300)
        return math.sqrt(max(moved, 0) + step[LOG_C] ** 2)

    def carry(self, theta: Floats, curvature: float) -> Floats | None:
        matrix = self._offset + self._sample.hessian(theta, FISHER)[2]
        # Most of the sample's error is in the total, which is known.
        matrix *= curvature / max(matrix[INTERCEPT, INTERCEPT], 1e-300)
        change = np.abs(matrix - self._matrix).diagonal()
        gentle = (change <= _MOST_CHANGE * (self._matrix + self._prior).diagonal()).all()
        return matrix if gentle and is_positive_definite(matrix + self._prior) else None


class Anchors:
    """The points at which all rows have given the matrix. `sample` is the likelihood of
    the rows that stand for them, with c held."""

    def __init__(self, sample: Objective) -> None:
        self._sample = sample
        self._anchors: list[_Anchor] = []

    def add(self, theta: Floats, matrix: Floats, ridge: Floats) -> None:
        self._anchors.append(
            _Anchor(self._sample, theta.copy(), matrix.copy(), ridge.copy())
        )

    def reach(self, theta: Floats) -> bool:
        return self._nearest(theta) is not None

    def carry(self, theta: Floats, curvature: float) -> Floats | None:
        """The matrix at theta, given its entry for the intercept; or None if it takes
        all the rows to know it."""
        anchor = self._nearest(theta)
        return None if anchor is None else anchor.carry(theta, curvature)

    def _nearest(self, theta: Floats) -> _Anchor | None:
        anchor = min(self._anchors, key=lambda one: one.distance(theta), default=None)
        if anchor is None or (distance := anchor.distance(theta)) > _LONGEST_STEP:
            return None
        return anchor if distance < anchor.reach else None
