"""The terms of columns of numbers."""

import numpy as np

from pufast._design.view import CURVE, Term
from pufast._types import Floats

_KNOTS = 17
# The tails are clipped, so that no outlier sets a slope: this share of the rows, or
# this many if that is less.
_TAIL_SHARE, _TAIL_ROWS = 0.005, 20
_WAVES, _ALL_WAVES = 6, 200  # for one column, and for all together
_LARGEST, _NARROWEST = 1e150, 1e-150  # beyond these, a slope could overflow
_ROUNDING = 4 * float(np.finfo(np.float64).eps)


def fit_curve(column: int, x: Floats, weight: Floats) -> Term | None:
    """As many waves as the values can tell apart; None if the column is constant.

    A value's position is halfway between its rank and its place in the range. Ranks
    alone would stretch the dense middle, and places alone squeeze a skewed column.
    """
    present, finite = ~np.isnan(x), x[np.abs(x) < _LARGEST]
    varies = len(finite) > 0 and np.ptp(finite) > 0
    limits = (finite.min(), finite.max()) if varies else (-_LARGEST, _LARGEST)
    values, places = np.unique(x[present].clip(*limits), return_inverse=True)
    weight = np.bincount(places, weight[present], len(values)).astype(np.float64)
    if len(values) < 2:
        return None
    below, total = weight.cumsum(), weight.sum()
    tail = min(_TAIL_SHARE, _TAIL_ROWS / total)
    at = np.searchsorted(
        below, np.linspace(tail, 1 - tail, _KNOTS) * total * (1 - 1e-12)
    )
    at = _distinct(values, at)
    if len(at) < 2:  # nearly all rows hold one value, so the tails are all there is
        at = _distinct(values, np.append(at, [0, len(values) - 1]))
    if len(at) < 2:
        return None
    knots, ranks = values[at], (below - weight / 2)[at]
    positions = (_to_unit(knots) + _to_unit(ranks)) / 2

    waves = min(_WAVES, at[-1] - at[0]) if at[-1] - at[0] > 1 else 0
    u = np.interp(values, knots, positions)
    shapes = [np.interp(values, knots[[0, -1]], [0, 1]), u]
    shapes += [np.cos(np.pi * k * u) for k in range(2, waves + 1)]
    fill = np.average(shapes[: waves + 1], axis=1, weights=weight)
    return Term(CURVE, column, knots, positions, fill)


def limit_waves(curves: list[Term]) -> list[Term]:
    """Fewer for each column, where there are many."""
    most = _ALL_WAVES // max(sum(curve.width > 1 for curve in curves), 1)
    return [curve._replace(fill=curve.fill[: most + 1]) for curve in curves]


def _distinct(values: Floats, at: np.ndarray) -> np.ndarray:
    """Those of the indices whose values differ by more than rounding."""
    at = np.unique(at)
    least = np.maximum(_ROUNDING * np.abs(values[at]), _NARROWEST)
    return at[np.diff(values[at], prepend=-np.inf) > least]


def _to_unit(rising: Floats) -> Floats:
    return (rising - rising[0]) / (rising[-1] - rising[0])
