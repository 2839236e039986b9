"""Designs on data in memory or memory-mapped."""

import numpy as np
from scipy import sparse

from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.moments import Moments, measure
from pufast._design.subsample import reweight, stratum_weights
from pufast._types import Flags, Floats, Matrix

_PACKED_ENTRIES = 150_000  # a copy of this size stays in the cache
_SAMPLE_ENTRIES = 1 << 25  # a sample stays in memory, however large the data
_OFF_CENTRE = 1e-5  # variance over squared mean, below which centring late loses digits


def memory_design(
    X: Matrix,
    labeled: Flags,
    weight: Floats | None = None,
    *,
    fit_intercept: bool = True,
    threads: int = 1,
) -> Design:
    """Measure and wrap validated rows; raises `ColumnError` for NaN and the like."""
    anchor = 0 if weight is None else int(np.argmax(weight))
    if isinstance(X, np.ndarray):
        offset = X[anchor].astype(np.float64)
        moments = measure(Block(X, labeled, weight, offset, threads))
        block = dense_block(X, labeled, weight, moments.center(fit_intercept), threads)
        return Design(block, moments, fit_intercept)
    block = Block(X, labeled, weight, None, threads)
    moments = measure(block)
    off_centre = moments.variance < _OFF_CENTRE * moments.mean**2
    if fit_intercept and off_centre.any():
        block, moments = _recentre(block, np.flatnonzero(off_centre), anchor)
    return Design(block, moments, fit_intercept)


def dense_block(
    X: Floats, labeled: Flags, weight: Floats | None, offset: Floats, threads: int
) -> Block:
    """A block for many passes."""
    block = Block(X, labeled, weight, offset, threads)
    if X.size <= _PACKED_ENTRIES and len(X) >= 32:
        block.pack()
    return block


def subsample(design: Design, size: int) -> Design:
    """About `size` rows, in the same coordinates and with the same share labeled.

    Rows are spread over the whole range, so their order does not matter. Labeled
    rows are over-sampled and weighted down, so their rarity does not either.
    """
    source = design.source
    size = min(size, max(_SAMPLE_ENTRIES // design.n_features, 50 * design.n_features))
    if hasattr(source, "subsample"):  # its rows are elsewhere, and stay there
        rows = source.subsample(size, design.share)
    else:
        X, labeled, weight = source.sample(size)
        strata = stratum_weights(labeled, weight)
        weight = reweight(labeled, weight, strata, design.share)
        rows = Block(X, labeled, weight, source.offset, source.threads)
    return Design(rows, design.moments, design.fit_intercept, weight=1.0)


def _recentre(block: Block, columns: np.ndarray, anchor: int) -> tuple[Block, Moments]:
    """Shift sparse columns that are full and far from zero, such as timestamps."""
    X = block.X
    n, p = X.shape
    offset = np.zeros(p)
    offset[columns] = X[[anchor]][:, columns].toarray().ravel()
    ones = sparse.csr_array(np.ones((n, 1)))
    shifted = sparse.csr_array(X - ones @ sparse.csr_array(offset[None]))
    shifted.sum_duplicates()
    block = Block(shifted, block.labeled, block.weight, offset, block.threads)
    return block, measure(block)
