"""Designs on data in memory or memory-mapped."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.moments import Moments, measure, measure_dense, merge
from pufast._design.source import RowSource
from pufast._design.view import View
from pufast._types import Flags, Floats, Matrix

_PACKED_ENTRIES = 150_000  # a copy of this size stays in the cache
_PACKED_BASIS = 3_000_000  # beyond this, expanding again is as quick as reading
_ROUNDING = 1e-12  # the variance of a basis column that is constant
_PACKED_ROWS = 32  # with fewer, a tile is mostly padding
_OFF_CENTRE = 1e-5  # variance over squared mean, below which centring late loses digits


def memory_design(
    X: Matrix,
    labeled: Flags,
    weight: Floats | None = None,
    fit_intercept: bool = True,
    threads: int = 1,
) -> Design:
    """Measure and wrap validated rows; raises `ColumnError` for NaN and the like."""
    if isinstance(X, np.ndarray):
        moments = measure_dense(X, labeled, weight, threads).finish()
        block = Block(X, labeled, weight, moments.center(fit_intercept), threads)
        if X.size <= _PACKED_ENTRIES and len(X) >= _PACKED_ROWS:
            block.pack()
        return Design(block, moments, fit_intercept)
    block = Block(X, labeled, weight, None, threads)
    moments = measure(block).finish()
    off_centre = moments.variance < _OFF_CENTRE * moments.mean**2
    if fit_intercept and off_centre.any():
        anchor = 0 if weight is None else int(np.argmax(weight))
        block, moments = _recentre(block, np.flatnonzero(off_centre), anchor)
    return Design(block, moments, fit_intercept)


def viewed_design(source: RowSource, view: View) -> Design:
    """Measure rows in a basis, whose columns are finite and of moderate size."""
    source = source.with_view(view)
    moments = merge(source.map(measure)).finish()
    variance = moments.variance * (moments.variance > _ROUNDING)
    if isinstance(source, Block) and source.n_rows * len(variance) <= _PACKED_BASIS:
        source.pack()
    return Design(source, replace(moments, variance=variance), True)


def select_columns(design: Design, columns: np.ndarray, X: Matrix = None) -> Design:
    """A copy of some columns of a design in memory, in the same coordinates.

    `X` is that copy, if the caller has a quicker way to make it.
    """
    block, old = design.block, design.moments
    assert block is not None
    X, origin = block.X[:, columns] if X is None else X, block.origin[columns]
    mean, variance, size = old.mean[columns], old.variance[columns], old.size[columns]
    return Design(
        Block(X, block.labeled, block.weight, origin, block.threads),
        replace(old, mean=mean, variance=variance, size=size),
        design.fit_intercept,
        design.weight,
    )


def _recentre(block: Block, columns: np.ndarray, anchor: int) -> tuple[Block, Moments]:
    """Shift sparse columns that are full and far from zero, such as timestamps."""
    X = block.X
    n, p = X.shape
    origin = np.zeros(p)
    origin[columns] = X[[anchor]][:, columns].toarray().ravel()
    ones = sparse.csr_array(np.ones((n, 1)))
    shifted = sparse.csr_array(X - ones @ sparse.csr_array(origin[None]))
    shifted.sum_duplicates()
    block = Block(shifted, block.labeled, block.weight, origin, block.threads)
    return block, measure(block).finish()
