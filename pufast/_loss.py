"""The loss's second derivatives row by row, for kernels that work on columns."""

import numpy as np
from scipy import sparse

from pufast._design.block import GRADIENT_AT, PRODUCT, RISK, Block
from pufast._design.design import Design
from pufast._types import Floats


class RowTerms:
    """The design's labels and weights on an identity matrix.

    Each row then has a coefficient of its own, its linear predictor z, and the usual
    kernels give the derivatives in it.
    """

    def __init__(self, design: Design) -> None:
        source = design.source
        identity = sparse.csr_array(sparse.identity(source.n_rows, np.float32, "csr"))
        self._block = Block(identity, source.labeled, source.weight)
        self._weight = design.weight

    def borders(self, z: Floats, log_c: float) -> Floats:
        """The Hessian's rows for the intercept and log c: shape (2, n_rows + 2).

        They begin with each row's d2/dz2 and d2/dzdu, times its share of the weight.
        """
        theta = np.append(z, [0.0, log_c])
        directions = np.eye(2, len(theta), len(z))
        rows = [self._block.sums(PRODUCT, RISK, theta, unit) for unit in directions]
        return np.array([row[GRADIENT_AT:] for row in rows]) / self._weight
