"""The prior on a basis: a factor for each of three blocks, and for each column of X."""

import math

import numpy as np

from pufast._design.design import Design
from pufast._design.view import CURVE, Basis
from pufast._inference.relevance import Relevance
from pufast._types import Floats

_STRAIGHT, _WAVES, _BUMPS = _BLOCKS = range(3)
_BLOCK_SHARES = np.array([1.0, 0.3, 0.3])  # before the data speak
_BLOCK_SD, _COLUMN_SD = 2.0, 0.5  # of the log of a factor
_DECAY = 3.0  # wave k has a variance of k to minus this
_POSITION_SCALE = 6.0  # brings a position's variance to that of a cosine


def basis_relevance(
    design: Design, n_columns: int, evenness: Floats, start: Floats | None = None
) -> Relevance:
    """`evenness` is that of the terms' columns, and `start` has an earlier fit's
    factors."""
    basis = design.source.view.basis
    assert basis is not None
    blocks, base = _base_shares(basis, design.moments.variance, evenness)
    base[design.labelling_columns] = 0
    base *= (_BLOCK_SHARES / np.maximum(np.bincount(blocks, base, 3), 1e-100))[blocks]
    groups = np.hstack(
        [
            _BLOCK_SD * (blocks[:, None] == _BLOCKS),
            _COLUMN_SD * (basis.sources[:, None] == np.arange(n_columns)),
        ]
    )
    return Relevance(
        base, groups, np.zeros(groups.shape[1]) if start is None else start
    )


def _base_shares(
    basis: Basis, variance: Floats, evenness: Floats
) -> tuple[np.ndarray, Floats]:
    """A term's straight part has the share that the linear model gives a column."""
    blocks, base, first = np.full(basis.width, _BUMPS), variance.copy(), 0
    for term in basis.terms:
        last = first + (1 if term.kind == CURVE else term.width)
        straight, waves = slice(first, last), slice(last, first + term.width)
        blocks[straight], blocks[waves] = _STRAIGHT, _WAVES
        share = math.sqrt(min(evenness[straight].sum(), 1))
        base[straight] *= share / max(variance[straight].sum(), 1e-300)
        base[waves] /= np.arange(1, len(base[waves]) + 1) ** _DECAY
        base[waves][:1] *= _POSITION_SCALE
        first += term.width
    return blocks, base
