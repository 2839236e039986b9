"""A fitted basis, applied to rows."""

from collections.abc import Iterator

import numpy as np

from pufast._design.block import Block
from pufast._design.converted import Converted, dense_source
from pufast._design.view import Basis, View
from pufast._theta import make_theta
from pufast._types import Floats
from pufast._validation.capacity import check_predictions


def predict(
    X: np.ndarray, basis: Basis, coef: Floats, intercept: float, threads: int
) -> Floats:
    """The log-odds of each row."""
    check_predictions(X)
    theta = make_theta(len(coef), coef, intercept)
    parts = _source(X, basis, threads).map(lambda block: block.predictors(theta))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def expand(X: np.ndarray, basis: Basis, threads: int) -> Iterator[tuple[slice, Floats]]:
    """The basis's columns, for a few rows at a time."""
    source, start = _source(X, basis, threads), 0
    for whole in source.blocks() if isinstance(source, Converted) else [source]:
        for _, block in whole.slices():
            yield slice(start, start := start + block.n_rows), block.columns()


def contributions(X: np.ndarray, basis: Basis, coef: Floats, threads: int) -> Floats:
    """Shape (rows, columns of X): the sum of each column's terms, without bumps."""
    additive, result = basis.additive(), np.zeros(X.shape, order="F")
    sources, firsts = np.unique(additive.sources, return_index=True)
    for rows, columns in expand(X, additive, threads):
        columns *= coef[: additive.width]
        result[rows, sources] = np.add.reduceat(columns, firsts, axis=1)
    return result


def _source(X: np.ndarray, basis: Basis, threads: int) -> Block | Converted:
    return dense_source(X, np.zeros(len(X), bool), None, threads).with_view(View(basis))
