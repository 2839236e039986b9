"""The two strata, unlabeled and labeled rows: their sums, weights and subsamples."""

import numpy as np

from pufast._types import Flags, Floats, Matrix

Count = tuple[int, int]  # of rows, and of labeled rows


def take_sample(
    X: Matrix, labeled: Flags, weight: Floats | None, size: int, share: float
) -> tuple[Matrix, Flags, Floats]:
    """Copies of about `size` rows in memory, as `RowSource.subsample` weights them."""
    at = sample_rows(labeled, size)
    labeled, weight = labeled[at], np.ones(len(at)) if weight is None else weight[at]
    weight = reweight(labeled, weight, strata_sums(labeled, weight), share)
    # take is the quicker, but would first copy an X in any other layout.
    whole = isinstance(X, np.ndarray) and X.flags.c_contiguous and X.flags.aligned
    return X.take(at, 0) if whole else X[at], labeled, weight


def sample_rows(
    labeled: Flags, size: int, before: Count = (0, 0), total: Count | None = None
) -> np.ndarray:
    """Sorted indices: up to half of `size` labeled, and the rest unlabeled.

    They are spread over the whole range, so the order of the rows does not matter,
    and labeled rows are over-sampled, so nor does their rarity.

    If these rows follow `before` others in a `total`, the result is their part of the
    sample of all rows. So the sample does not depend on how rows are partitioned.
    """
    n, n_labeled = total or count_labels(labeled)
    rare = n_labeled <= n // 2
    n_minority = n_labeled if rare else n - n_labeled
    earlier = before[1] if rare else before[0] - before[1]
    count = min(size // 2, n_minority)
    minority = np.flatnonzero(labeled if rare else ~labeled)
    minority = minority[_spread(n_minority, count, earlier, len(minority), 0)]
    others = min((size - count) * n // max(n - n_minority, 1), n)
    majority = _spread(n, others, before[0], len(labeled), count)
    majority = majority[labeled[majority] != rare]
    return np.sort(np.concatenate([minority, majority]), kind="stable")


def _spread(total: int, count: int, start: int, length: int, drawn: int) -> np.ndarray:
    """One index from each of `count` equal stretches of range(total).

    Only the `length` indices from `start` on are returned, counted from there.
    `drawn` random numbers have been used already.
    """
    first = start * count // max(total, 1)
    last = min((start + length) * count // max(total, 1) + 1, count)
    edges = np.arange(first, last + 1) * total // max(count, 1)
    rng = np.random.Generator(np.random.PCG64(0).advance(drawn + first))
    at = edges[:-1] + (rng.random(last - first) * np.diff(edges)).astype(np.intp)
    return at[(at >= start) & (at < start + length)] - start


def count_labels(labeled: Flags) -> Count:
    return len(labeled), int(np.count_nonzero(labeled))


def strata_sums(labeled: Flags, *factors: np.ndarray) -> Floats:
    """The sum of the factors' product over the unlabeled rows, and over the labeled."""
    if not factors:
        n, n_labeled = count_labels(labeled)
        return np.array([n - n_labeled, n_labeled], np.float64)
    indices = "i," * len(factors) + "i"
    sums = [np.einsum(indices, *factors, at, dtype=float) for at in (~labeled, labeled)]
    return np.array(sums)


def scale_strata(factors: Floats, labeled: Flags, weight: Floats) -> Floats:
    """The weights, times factors[0] in unlabeled rows and factors[1] in labeled."""
    return weight * np.where(labeled, factors[1], factors[0])


def reweight(labeled: Flags, weight: Floats, totals: Floats, share: float) -> Floats:
    """Weights that turn a sample's two `totals` of weight into 1 - share and share."""
    factors = np.array([1 - share, share]) / np.maximum(totals, 1e-300)
    return scale_strata(factors, labeled, weight)
