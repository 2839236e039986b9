"""Interactions: Gaussian bumps, in the space of the columns that seem to matter.

A column matters as far as it has an effect in the additive fit, or its product with
another column explains what that fit has left.
"""

import math

import numpy as np
from scipy.special import expit

from pufast._design.design import Design
from pufast._design.view import CURVE, Basis
from pufast._types import Floats, Indices

_BUMPS, _MOST_AXES = 100, 32
_SHARPNESS = 4.0  # a bump is e to minus this at the typical distance between two rows
_FOCUS = 0.75  # an axis's squared length goes as its effect's variance to this power
_LEAST_EFFECT = 1e-3  # of the mean, so that no axis vanishes
_LEAST_SD = 0.25  # a rare level must not lie far from all other rows


def add_bumps(design: Design, theta: Floats) -> Basis:
    """`design` has rows in memory in the additive basis, and `theta` is its fit."""
    block, basis = design.block, design.source.view.basis
    assert block is not None
    assert basis is not None
    assert block.weight is not None
    weight, raw = block.weight, design.source_theta(theta)
    axes, parts = _candidates(basis)
    usable = np.setdiff1d(
        np.flatnonzero(design.inverse_scale), design.labelling_columns
    )
    kept = np.flatnonzero(np.isin(axes, usable))
    axes, parts = axes[kept], [parts[k] for k in kept]
    if len(set(basis.sources[axes])) < 2:
        return basis

    places, effects = np.empty((2, block.n_rows, len(axes)))
    for rows, some in block.slices():
        columns = some.columns()
        places[rows] = columns[:, axes]
        effects[rows] = np.column_stack([columns[:, at] @ raw[at] for at in parts])
    deviation = np.sqrt(design.moments.variance[axes])
    scales = 1 / np.maximum(deviation, _LEAST_SD)
    effects -= np.average(effects, axis=0, weights=weight)
    importance = np.average(effects**2, axis=0, weights=weight)
    residual, sources = block.slopes(raw)[0], basis.sources[axes]
    importance += _pair_effects(places * scales, residual, weight, sources)
    importance += _LEAST_EFFECT * importance.mean() + 1e-300

    best = np.argsort(-importance, kind="stable")[:_MOST_AXES]
    scales = scales[best] * (importance[best] / importance.max()) ** (_FOCUS / 2)
    scales *= math.sqrt(_SHARPNESS / 2 / ((scales * deviation[best]) ** 2).sum())
    chance = expit(block.predictors(raw))
    pull = weight * (1 + chance / max(np.average(chance, weights=weight), 1e-300))
    centres = _choose_centres(places[:, best] * scales, pull)
    return basis._replace(axes=axes[best], scales=scales, centres=centres)


def _candidates(basis: Basis) -> tuple[Indices, list[slice]]:
    """A curve's position, or any other column; and the columns of that one's effect."""
    axes, parts, first = [], [], 0
    for term in basis.terms:
        if term.kind == CURVE:
            axes.append(first + (term.width > 1))
            parts.append(slice(first, first + term.width))
        else:
            axes += range(first, first + term.width)
            parts += [slice(j, j + 1) for j in range(first, first + term.width)]
        first += term.width
    return np.array(axes), parts


def _pair_effects(
    places: Floats, residual: Floats, weight: Floats, sources: Indices
) -> Floats:
    """For each axis, the squared coefficients of its products with the others, as far
    as score tests find them beyond what the best of so many would be by chance."""
    information = residual**2 / weight + 1e-300
    places = places - np.average(places, axis=0, weights=information)
    score = places.T @ (places * residual[:, None])
    variance = (places**2).T @ (places**2 * information[:, None]) + 1e-100
    excess = np.maximum(score**2 / variance - 4 * math.log(len(sources) + 1), 0)
    return (excess / variance).sum(axis=1, where=sources[:, None] != sources)


def _choose_centres(places: Floats, pull: Floats) -> Floats:
    """Rows at even steps of the total pull, half of which follows the positives.

    They are ordered along a line, so neither their order nor copies of them matter.
    """
    line = np.random.default_rng(0).normal(size=places.shape[1])
    order = np.argsort(np.einsum("ij,j", places, line), kind="stable")
    steps = (np.arange(_BUMPS) + 1 / math.pi) / _BUMPS * pull.sum()
    return np.unique(
        places[order[np.searchsorted(pull[order].cumsum(), steps)]], axis=0
    )
