"""The columns of a sparse X that hold something, and the way back to all of them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pufast._types import Indices, Matrix

_BLOCK_ENTRIES = 1 << 16  # read between two counts of the columns seen
_FEW = 40  # columns that cost little, empty or not


class Kept(NamedTuple):
    """Those of the caller's `width` columns that a fit works on."""

    columns: Indices | None = None  # rising; None for all
    width: int = 0

    def narrow(self, values: Matrix) -> Matrix:
        """A vector, or CSR that is empty elsewhere, with only these columns."""
        if self.columns is None:
            return values
        if not sparse.issparse(values):
            return values[self.columns]
        place = np.zeros(self.width, values.indices.dtype)
        place[self.columns] = np.arange(len(self.columns))
        return _reindexed(values, place, len(self.columns))

    def widen(self, values: Matrix) -> Matrix:
        """The inverse of `narrow`, with zeros in the other columns."""
        if self.columns is None:
            return values
        if sparse.issparse(values):
            return _reindexed(values, self.columns, self.width)
        whole = np.zeros(self.width)
        whole[self.columns] = values
        return whole

    def names(self, names: np.ndarray | None) -> np.ndarray | None:
        """What messages call these columns: their names, or the caller's numbers."""
        if self.columns is None:
            return names
        return self.columns.astype(object) if names is None else names[self.columns]


ALL = Kept()


def filled_columns(X: Matrix, least: int) -> Kept:
    """Those with a stored entry, and empty ones if that is needed to make `least`.

    Dropping columns copies the indices, so all are kept unless most can go.
    """
    width = X.shape[1]
    if not sparse.issparse(X) or width <= max(2 * least, _FEW):
        return ALL
    filled, step = np.zeros(width, bool), max(width, _BLOCK_ENTRIES)
    for start in range(0, X.nnz, step):
        filled[X.indices[start : start + step]] = True
        if 2 * np.count_nonzero(filled) > width:
            return ALL
    lacking = max(least - np.count_nonzero(filled), 0)
    filled[np.flatnonzero(~filled[:least])[:lacking]] = True
    return Kept(np.flatnonzero(filled), width)


def _reindexed(X: Matrix, place: np.ndarray, width: int) -> Matrix:
    """The same entries, with column j moved to place[j]."""
    short = X.indptr.dtype == np.int32 and width < 2**31
    indices = place.astype(np.int32 if short else np.int64, copy=False)[X.indices]
    return sparse.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], width))
