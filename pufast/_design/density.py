"""How full each column is."""

import numpy as np
from scipy import sparse

from pufast._types import Floats, Matrix

_BLOCK_ENTRIES = 1 << 17  # a copy of this size costs little memory


def column_density(X: Matrix, weight: Floats) -> Floats:
    """The weighted share of each column's entries that are not zero."""
    (n, p), totals = X.shape, np.zeros(X.shape[1])
    step = max(max(_BLOCK_ENTRIES, p) * n // max(X.size, 1), 1)
    for start in range(0, n, step):
        rows = slice(start, start + step)
        totals += _filled_weight(X[rows], weight[rows])
    return totals / weight.sum()


def _filled_weight(X: Matrix, weight: Floats) -> Floats:
    if isinstance(X, np.ndarray):
        return np.einsum("i,ij->j", weight, X != 0)
    return weight @ sparse.csr_array((X.data != 0, X.indices, X.indptr), shape=X.shape)
