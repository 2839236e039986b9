"""From a count of the rows at hand to one of the population that they were drawn from.

An audit of a survey is a sample in two phases. Each row gets a value whose weighted
total is the count: its probability, plus its residual times the rows that it stands
for. The variance of that total among the clusters holds the errors of both phases. The
audit knows the second phase's error better, so that is taken out, and what remains is
added in quadrature to the interval for the rows at hand.
"""

from typing import NamedTuple

import numpy as np

from pufast._counts import Counts
from pufast._inference.clusters import Clusters, widening
from pufast._inference.sampling import Sampling, squared_quantile, wilson_ends
from pufast._types import Flags, Floats, Indices


class Values(NamedTuple):
    """The rows of a count, each with its part in the hidden positives."""

    labeled: Flags
    weight: Floats
    group: Indices
    hidden: Floats
    counted: Floats | float = 0.0  # each group's variance that `Counts` has already


def for_population(
    counts: Counts,
    values: Values,
    clusters: Clusters | None,
    sampling: Sampling,
    level: float,
) -> Counts:
    """The same estimates, with the errors of the survey itself."""
    labeled, weight, group, hidden, counted = values
    clusters = (clusters or Clusters.of_rows(len(weight))).among(weight > 0)
    if len(clusters.strata) < 2:
        raise ValueError(
            "population=True needs rows with weight in two clusters or more."
        )
    n, hidden = len(counts.hidden), np.where(labeled, 0, hidden)
    weight = weight * ~labeled if sampling.pooled else weight
    is_empty = np.bincount(group, weight, n) == 0

    def total(each: Floats | float) -> Floats:
        return np.bincount(group, weight * each, n).astype(np.float64)

    def variance(each: Floats) -> Floats:
        both = clusters.variances(clusters.totals(weight * each, group, n))
        return np.maximum(both - counted, 0)

    rows = total(1) + is_empty
    typical = total(weight) / rows  # a typical weight: sum w² / sum w
    stretch = widening(clusters.freedom_of(weight, group, n), level)
    positive = labeled + hidden
    of_share = variance(positive - (total(positive) / rows)[group]) / rows**2
    share, error, *ends = counts.prevalences(sampling)
    # As in Korn and Graubard's interval, a survey says no more than its rows would if
    # they were drawn one by one. Where it shows no variance, its weights alone decide.
    spread, least = share * (1 - share), 1 / np.bincount(group, weight > 0, n).clip(1)
    relative = np.divide(of_share, spread, out=typical / rows, where=spread > 0)
    own = wilson_ends(share, stretch * np.maximum(relative, least), level)
    low, high = np.hypot(ends - share, own - share)
    shares = share, np.sqrt(error**2 + of_share), share - low, share + high

    # A total has no upper bound, so this is Wilson's interval for a rare class.
    count = counts.hidden
    unit = np.divide(variance(hidden), count, out=typical, where=count > 0)
    unit *= stretch * squared_quantile(level)
    half = np.sqrt(unit * (count + unit / 4))
    down, up = np.hypot(counts.ends - count, [half - unit / 2, half + unit / 2])
    reach = np.array([np.maximum(count - down, 0), count + up])
    basis = f"{counts.basis} {_describe(clusters, int((values.weight > 0).sum()))}"
    return counts._replace(ends=reach, basis=basis, shares=np.clip(shares, 0, 1))


def _describe(clusters: Clusters, rows: int) -> str:
    units, sizes = len(clusters.strata), np.bincount(clusters.strata)
    text = "The intervals are for the population, from which "
    text += f"{units:,} {'rows' if units == rows else 'clusters'} were drawn"
    text += f" in {len(sizes):,} strata" * (len(sizes) > 1) + "."
    if alone := np.count_nonzero(sizes == 1):
        text += (
            f" Strata with only one ({alone:,}) compare it with the mean of all, which "
            "widens the intervals."
        )
    return text
