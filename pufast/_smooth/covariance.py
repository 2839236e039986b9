"""A basis's covariance, small enough to keep in a fitted model.

In most directions the data leave the prior as it was, so only the others are stored.
"""

from typing import NamedTuple, Self

import numpy as np

from pufast._inference.node import Local
from pufast._theta import LINEAR
from pufast._types import Floats

_UNCHANGED = 0.05  # no variance is off by more than this share


class Covariance(NamedTuple):
    """Of the coefficients of a basis's columns less `centre`, and of the intercept."""

    centre: Floats
    prior: Floats  # standard deviations
    directions: Floats  # (directions, terms), in units of those
    changes: Floats  # in the variance along each

    @classmethod
    def of_fit(cls, local: Local) -> Self:
        design = local.design
        prior = (design.weight * local.ridge[LINEAR]) ** -0.5
        relative = local.covariance / np.outer(prior, prior)
        relative += np.diag(relative.diagonal() == 0)  # a constant column's
        variances, directions = np.linalg.eigh(relative)
        kept = np.abs(variances - 1) > _UNCHANGED
        kept[0] = True
        prior *= np.append(design.inverse_scale, 1) * local.inflation**0.5
        return cls(design.center, prior, directions.T[kept], variances[kept] - 1)

    def matrix(self) -> Floats:
        """For the columns as they are."""
        to_model = np.diag(self.prior)
        to_model[-1, :-1] = -self.centre * self.prior[:-1]
        moved = to_model @ self.directions.T
        return to_model @ to_model.T + (moved * self.changes) @ moved.T
