"""Rival directions in wide data, from ridge fits of labeled against unlabeled rows.

Each ridge is a normal prior on the standardised slopes, whose variances add up to
tau^2. So no column's units matter, and nor does the number of columns.
"""

from collections.abc import Iterator

import numpy as np

from pufast._design.design import Design
from pufast._objective import Objective
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Result
from pufast._types import Floats

_TAUS = (1.0, 4.0)  # the spread of the log-odds, for weak and for strong features
_TOL = 0.05  # the scale and the intercept are fitted again, so a rough fit will do
N_DIRECTIONS = 2 * len(_TAUS)


def rival_directions(
    balanced: Design, whole: Design, density: Floats, count: float, max_iter: int
) -> Iterator[Result]:
    """Fit a class-balanced part of `whole`, which is worth `count` rows.

    A column's share of the variance goes as the root of its density: halfway between
    trusting a rare word as much as a full column, and as little as its count suggests.
    That suits many small effects. For a few large ones, the share also grows with the
    column's own z-score against the labels.
    """
    used = (whole.inverse_scale > 0) & (balanced.inverse_scale > 0)
    units = np.where(used, balanced.inverse_scale, 1.0)
    units /= np.where(used, whole.inverse_scale, 1.0)
    origin = np.zeros(whole.n_features + 2)
    z_squared = 4 * count * Objective(balanced).gradient(origin)[1][:-2] ** 2
    even = np.sqrt(density) * (whole.inverse_scale > 0)
    for shares in (even, even * (1 + z_squared)):
        precision = units**2 * shares.sum() / np.where(used, count * shares, 1.0)
        start = origin
        for tau in _TAUS:
            objective = Objective(balanced, np.minimum(precision / tau**2, 1e200))
            result = find_minimum(
                objective, 1.0, tol=_TOL, max_iter=max_iter, start=start
            )
            start = result.theta
            yield result
