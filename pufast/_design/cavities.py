"""Each row's linear predictor, as the other rows' labels would predict it."""

from functools import partial

import numpy as np

from pufast._design.block import Block
from pufast._design.design import Design
from pufast._theta import COEF, INTERCEPT
from pufast._types import Floats


def find_cavities(design: Design, theta: Floats, covariance: Floats) -> list[Floats]:
    """For each block, the rows' cavity means and variances, and their weights.

    `covariance` is the posterior's, of the standardised coefficients and intercept.
    """
    shift = design.center - design.source.origin
    raw = theta.copy()
    raw[COEF] *= design.inverse_scale
    raw[INTERCEPT] -= (raw[COEF] * shift).sum()
    lower = np.tril(2 * rescale_covariance(covariance, design.inverse_scale, shift))
    lower.flat[:: len(lower) + 1] /= 2
    return design.source.map(partial(_cavities, raw, lower))


def rescale_covariance(
    covariance: Floats, inverse_scale: Floats, shift: Floats
) -> Floats:
    """For columns x, given that for (x - shift) * inverse_scale."""
    scale = np.append(inverse_scale, 1.0)
    result = covariance * scale * scale[:, None]
    if shift.any():
        result[-1] -= np.einsum("j,jk->k", shift, result[:-1])
        result[:, -1] -= np.einsum("jk,k->j", result[:, :-1], shift)
    return result


def _cavities(theta: Floats, lower: Floats, block: Block) -> Floats:
    # An array that has crossed a network may be unaligned.
    found = block.cavities(theta.copy(), np.require(lower, requirements=["A"]))
    weight = np.ones(block.n_rows) if block.weight is None else block.weight
    return np.vstack([found, weight])
