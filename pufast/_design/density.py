"""How full each column is."""

import numpy as np
from scipy import sparse

from pufast._types import Floats, Matrix

_BLOCK_ENTRIES = 1 << 20  # a mask of this size costs little memory


def column_density(X: Matrix, weight: Floats) -> Floats:
    """The weighted share of each column's entries that are not zero."""
    if isinstance(X, np.ndarray):
        step = max(_BLOCK_ENTRIES // X.shape[1], 1)
        totals = np.zeros(X.shape[1])
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            totals += np.einsum("i,ij->j", weight[rows], X[rows] != 0)
    else:
        pattern = sparse.csr_array((X.data != 0, X.indices, X.indptr), shape=X.shape)
        totals = weight @ pattern
    return totals / weight.sum()
