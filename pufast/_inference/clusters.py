"""A survey's clusters and strata, and the variance of a total under that design.

Each cluster is one draw, with replacement, from its stratum. A stratum with a single
cluster cannot show its own spread, so that cluster is compared with the mean of all of
them, which errs on the wide side. R's survey package calls this rule "adjust".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from pufast._types import Flags, Floats, Indices, Matrix

# A usual correlation within a cluster. It only sets the degrees of freedom, which
# must not follow the estimated variance: they would be highest where that is too low.
_CORRELATION = 0.05


@dataclass(frozen=True)
class Clusters:
    """A survey's design. Without groups, each row is a cluster. Without strata, all the
    clusters are in one stratum."""

    codes: Indices  # each row's cluster
    strata: Indices  # each cluster's stratum

    @classmethod
    def of_rows(cls, n: int) -> Self:
        return cls(np.arange(n), np.zeros(n, np.intp))

    @property
    def joins_rows(self) -> bool:
        """Whether any cluster holds several rows."""
        return len(self.strata) < len(self.codes)

    def among(self, counted: Flags) -> Self:
        """The design with only the clusters that hold a `counted` row. The other rows,
        which must have no weight, go to an arbitrary cluster."""
        held = np.bincount(self.codes, counted, len(self.strata)) > 0
        places = np.maximum(np.cumsum(held) - 1, 0)
        strata = np.unique(self.strata[held], return_inverse=True)[1]
        return type(self)(places[self.codes], strata)

    def totals(self, values: np.ndarray, group: Indices, n_groups: int) -> Matrix:
        """Shape (clusters, groups): the sum of the rows' values in each cell."""
        shape = len(self.strata), n_groups
        return sparse.csr_array((values, (self.codes, group)), shape)

    def covariance(self, totals: Floats) -> Floats:
        """The covariance of the column sums of `totals`, which has a row a cluster."""
        means = (self._members @ totals / self._sizes[:, None])[self.strata]
        means[self._is_alone] = totals.mean(axis=0)
        deviations = (totals - means) * np.sqrt(self._factors)[:, None]
        return deviations.T @ deviations

    def variances(self, totals: Matrix) -> Floats:
        """The diagonal of `covariance`, for sparse totals."""
        sizes, alone = self._sizes, self._is_alone
        within = (sizes > 1) / np.maximum(sizes - 1, 1) @ (self._members @ totals) ** 2
        mean = totals.mean(axis=0)
        apart = mean * (alone.sum() * mean - 2 * (alone @ totals))
        return np.maximum(self._factors @ totals**2 - within + apart, 0)

    def excess(self, values: np.ndarray) -> float:
        """What the design adds to the variance of a total of the rows' centred values,
        over that of independent rows; or 0."""
        totals = self.totals(values, np.zeros(len(values), np.intp), 1)
        return max(float(self.variances(totals)[0] - values @ values), 0.0)

    def freedom(self, totals: Matrix, squares: Matrix) -> Floats:
        """Satterthwaite's degrees of freedom for each of the `variances`.

        The arguments are the clusters' sums of the rows' influences, and of their
        squares. With equal clusters, the result is clusters minus strata.
        """
        shares = squares + _CORRELATION * totals**2
        shares = shares * (1 / np.maximum(shares.sum(axis=0), 1e-300))
        pairs = (self._members @ shares) ** 2 - self._members @ shares**2
        per_pair = np.maximum(self._sizes - 1.0, 1) ** -2
        return 1 / np.clip((shares**2).sum(axis=0) + per_pair @ pairs, 1e-300, 1)

    def freedom_of(self, weight: Floats, group: Indices, n_groups: int) -> Floats:
        """`freedom`, for a weighted mean in each group."""
        weight = weight / weight.max()
        return self.freedom(*(self.totals(weight**k, group, n_groups) for k in (1, 2)))

    @cached_property
    def _sizes(self) -> Indices:
        return np.bincount(self.strata)

    @property
    def _is_alone(self) -> Flags:
        return self._sizes[self.strata] == 1

    @property
    def _factors(self) -> Floats:
        return (self._sizes / np.maximum(self._sizes - 1, 1))[self.strata]

    @cached_property
    def _members(self) -> Matrix:
        n = len(self.strata)
        return sparse.csr_array((np.ones(n), (self.strata, np.arange(n))))


def widening(freedom: Floats, level: float) -> Floats:
    """The factor on a variance that turns a normal interval into Student's."""
    return (stdtrit(freedom, (1 + level) / 2) / ndtri((1 + level) / 2)) ** 2
