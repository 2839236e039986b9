"""Rows held in memory, from which the basis is chosen."""

from typing import NamedTuple

import numpy as np

from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.memory import viewed_design
from pufast._design.source import RowSource
from pufast._design.view import Basis, View
from pufast._types import Flags, Floats

_MOST_ROWS, _MOST_ENTRIES = 1 << 15, 1 << 21


class Sample(NamedTuple):
    """All the rows that have weight, or a weighted few thousand that stand for them."""

    X: Floats
    labeled: Flags
    weight: Floats
    threads: int

    def design(self, basis: Basis) -> Design:
        block = Block(self.X, self.labeled, self.weight, None, self.threads)
        return viewed_design(block, View(basis))


def draw_sample(source: RowSource, weight: float, share: float) -> Sample:
    """`weight` is that of all the rows, and `share` of it is labeled."""
    size, threads = min(_MOST_ROWS, _MOST_ENTRIES // len(source.origin)), source.threads
    factor = 1.0
    if source.n_rows > size:
        source, factor = source.subsample(size, share), weight * size / source.n_rows
    X, labeled, counts = map(np.concatenate, zip(*source.map(_rows), strict=True))
    return Sample(X, labeled, factor * counts, threads)


def _rows(block: Block) -> tuple[Floats, Flags, Floats]:
    weight = np.ones(block.n_rows) if block.weight is None else block.weight
    kept = weight > 0
    return block.X[kept].astype(np.float64), block.labeled[kept], weight[kept]
