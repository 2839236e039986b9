"""The curvature of the risk on a few of a design's columns."""

from functools import cached_property

import numpy as np

from pufast._design.curvature import (
    ColumnCurvature,
    Curvature,
    MatrixCurvature,
    mean_hessian,
)
from pufast._design.design import Design
from pufast._design.moments import select_columns
from pufast._theta import COEF
from pufast._types import Floats, Matrix

_FEW = 40  # columns whose matrix costs little more than a gradient
_MOST_IN_MATRIX = 400  # beyond this a matrix costs more than the sweeps that it saves


class Columns:
    """A design in memory, by column. Sparse rows are transposed once, when needed."""

    def __init__(self, design: Design) -> None:
        assert design.block is not None
        self.design, self._block = design, design.block
        self._dense = isinstance(self._block.X, np.ndarray)

    def reweighted(self, design: Design) -> "Columns":
        """Another design's columns, sharing the transpose if X is the same."""
        other = Columns(design)
        if not self._dense and other._block.X is self._block.X:
            other._transposed = self._transposed
        return other

    def curvature(self, active: np.ndarray, theta: Floats) -> Curvature:
        """On the sorted coordinates `active`, outside which theta is 0.

        They end with the intercept and log c.
        """
        design, chosen = self.design, active[COEF]
        p, k = design.n_features, len(chosen)
        in_matrix = k <= _FEW or (
            k <= _MOST_IN_MATRIX and k * k <= self._entries(chosen)
        )
        whole = in_matrix and p <= _FEW + 1.2 * k  # not worth a copy
        if whole or len(design.labelling_columns):  # whose curvature is of another form
            return MatrixCurvature(
                mean_hessian(design, theta)[active][:, active].copy()
            )
        X = self._block.X if self._dense else self._transposed
        columns, origin = X[:, chosen], self._block.origin[chosen]
        if in_matrix:
            rows = columns if self._dense else columns.tocsr()
            narrow = select_columns(design, chosen, rows)
            return MatrixCurvature(mean_hessian(narrow, theta[active]))
        if self._dense:
            columns = np.subtract(columns, origin, order="F")
        return ColumnCurvature(
            design,
            columns,
            design.inverse_scale[chosen],
            design.center[chosen] - origin,
            theta[active],
        )

    @cached_property
    def _transposed(self) -> Matrix:
        return self._block.X.tocsc().astype(np.float64, copy=False)

    def _entries(self, chosen: np.ndarray) -> int:
        if self._dense:
            return self.design.source.n_rows * len(chosen)
        starts = self._transposed.indptr
        return int((starts[chosen + 1] - starts[chosen]).sum())
