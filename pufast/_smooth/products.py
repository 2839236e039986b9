"""The smooth model's interactions: products of two or three columns' own terms.

Each term has a weight, and a product's prior variance is the product of those. The
products with the most are kept. A column's weight follows its effect in an additive
fit, and what its products with other columns explain of the residuals.
"""

import math
from typing import Any

import numpy as np

from pufast._design.block import GRADIENT_AT, HESSIAN, SQUARES, Block
from pufast._design.design import Design
from pufast._design.moments import measure
from pufast._design.view import CURVE, INDICATORS, TEXT, Basis, View
from pufast._objective import Objective
from pufast._smooth.terms import DECAY
from pufast._theta import COEF, make_theta
from pufast._types import Floats, Indices

_MOST_PRODUCTS, _MOST_FACTORS = 120, 40
_TOTAL_WEIGHT = 2.0  # of the columns; the larger it is, the more products have three


def add_products(design: Design, theta: Floats) -> tuple[Basis, Floats]:
    """The basis with products, and their slopes' prior variances up to a factor.

    `design` has rows in memory in the additive basis, and `theta` is its fit.
    """
    basis, moments = design.source.view.basis, design.moments
    assert basis is not None
    usable = design.inverse_scale > 0
    usable[design.labelling_columns] = False
    parts = [part for part in _parts(basis) if usable[_factors(part)[0]]]
    if len({*basis.sources[[part.start for part in parts]]}) < 2:
        return basis, np.empty(0)

    size = np.sqrt(_importance(design, theta, parts)) + 1e-100
    columns = np.concatenate([*map(_factors, parts)])
    order = np.concatenate([np.arange(len(_factors(part))) + 1 for part in parts])
    weights = size[np.cumsum(order == 1) - 1] * _TOTAL_WEIGHT / size.sum()
    weights *= usable[columns] / order**DECAY
    best = np.sort(np.argsort(-weights, kind="stable")[:_MOST_FACTORS])
    factors, variances = _likeliest(columns[best], weights[best], basis.sources)
    variances /= np.append(moments.variance + ~usable, 1)[factors].prod(axis=1)
    means = np.append(moments.mean, 0)[factors]
    return basis._replace(factors=factors, means=means), variances


def _parts(basis: Basis) -> list[slice]:
    """The columns of each curve, and every other column alone, but not free text."""
    parts, first = [], 0
    for term in basis.terms:
        if term.kind == CURVE:
            parts.append(slice(first, first + term.width))
        elif term.kind != TEXT:
            parts += [slice(j, j + 1) for j in range(first, first + term.width)]
        first += term.width
    return parts


def _factors(part: slice) -> Indices:
    """A part's columns that may be factors. A curve's position replaces its line."""
    return np.arange(min(part.start + 1, part.stop - 1), part.stop)


def _importance(design: Design, theta: Floats, parts: list[slice]) -> Floats:
    """The variance of each part's effect, alone and with the others."""
    block, basis = design.block, design.source.view.basis
    assert block is not None
    assert basis is not None
    raw = design.source_theta(theta)
    residual = block.slopes(raw)[0]
    first = np.array([_factors(part)[0] for part in parts])
    apart = basis.sources[first, None] != basis.sources[first]
    together = _pair_effects(design, first, residual).sum(axis=1, where=apart)
    raw[basis.shared] += raw[basis.width - 1]  # the slope of their sum
    slopes = raw[COEF] * np.sqrt(design.moments.variance)
    correlation = Objective(design).hessian(theta, SQUARES)[2]
    alone = [slopes[at] @ correlation[at, at] @ slopes[at] for at in parts]
    return np.maximum(alone, 0) + together


def _pair_effects(design: Design, columns: Indices, residual: Floats) -> Floats:
    """The squared coefficient of each product of two of these standardised columns, as
    far as a score test finds it beyond what the best of so many would be by chance."""
    block, basis = design.block, design.source.view.basis
    assert block is not None
    assert block.weight is not None
    assert basis is not None

    def squares(weight: Floats, basis: Basis, *line: Any) -> Floats:
        """The weighted sums of products of the columns a x[at] + b."""
        (at, a, b), ones = line, basis.width
        rows = Block(block.X, block.labeled, weight, None, block.threads, View(basis))
        sums = rows.sums(HESSIAN, SQUARES, make_theta(ones))[GRADIENT_AT:]
        sums = sums.reshape(-1, ones + 2)[1:]
        sums = sums[:, at] * a + sums[:, [ones]] * b
        return sums[at].T * a + sums[[ones]].T * b

    information, basis = residual**2 / block.weight + 1e-300, basis.additive()
    rows = Block(block.X, block.labeled, information, None, block.threads, View(basis))
    mean = measure(rows).finish().mean[columns]
    score = squares(residual, basis, columns, 1, -mean)
    # A centred column's square is a product, but an indicator's is a line in it.
    bent = basis.kinds[columns] != INDICATORS
    factors, means = np.outer(columns[bent], [1, 1, 0]) - [0, 0, 1], mean[bent, None]
    line = (
        np.where(bent, basis.width + bent.cumsum() - 1, columns),
        np.where(bent, 1, 1 - 2 * mean),
        np.where(bent, 0, mean**2),
    )
    basis = basis._replace(factors=factors, means=means.repeat(3, axis=1))
    variance = np.maximum(squares(information, basis, *line), 0)
    variance += 1e-100
    excess = np.maximum(score**2 / variance - 4 * math.log(len(columns) + 1), 0)
    scales = design.moments.variance[columns]
    return excess / variance * np.outer(scales, scales)


def _likeliest(
    columns: Indices, weights: Floats, sources: Indices
) -> tuple[Indices, Floats]:
    """The products of rising `columns`, from different sources, that weigh most.

    The largest variance left out is taken off each of theirs, so products that a small
    change in the weights swaps have next to none.
    """
    source = np.append(sources[columns], sources.max() + 1)  # the last is no factor
    rises = source[:, None] < source
    choices = np.argwhere(rises[:, :, None] & rises)
    variances = np.append(weights, 1)[choices].prod(axis=1)
    cut = np.sort(variances)[:-_MOST_PRODUCTS].max(initial=0)
    kept = variances > cut * (1 + 1e-9)  # beyond rounding, as ties are common
    return np.append(columns, -1)[choices[kept]], variances[kept] - cut
