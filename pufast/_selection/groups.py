"""`groups`, which marks the rows that must not be parted by a split."""

import numpy as np

from pufast._types import Data, Flags, Indices
from pufast._validation.groups import encode_groups
from pufast._validation.labels import is_missing
from pufast._validation.lazy import refuse_dask


def check_groups(groups: Data, n_rows: int) -> np.ndarray:
    """The caller's own values, which a splitter may read, one a row."""
    refuse_dask("groups", groups)
    values = np.asarray(groups)
    if values.shape not in [(n_rows,), (n_rows, 1)]:
        raise ValueError(
            f"groups must hold one value for each of the {n_rows:,} rows; got the "
            f"shape {values.shape}."
        )
    if np.ma.is_masked(groups) or is_missing(encode_groups(values)[0][-1]):
        raise ValueError(
            "groups has missing values. Give each of those rows a group of its own, "
            "or drop them."
        )
    return values.ravel()


def shuffle_groups(
    groups: np.ndarray, labeled: Flags, present: Flags, rng: np.random.Generator
) -> tuple[Indices, int]:
    """The place of each row's group in a random order, and the most folds possible.

    The groups that have labeled rows stand together, and so do those that have
    unlabeled ones. Taken in turn, they give each fold rows of both kinds.
    """
    codes = np.zeros(len(groups), np.intp)
    codes[present] = encode_groups(groups[present])[1]
    known, unknown = (np.bincount(codes, k & present) > 0 for k in (labeled, ~labeled))
    for kind, has in ("labeled", known), ("unlabeled", unknown):
        if has.sum() < 2:
            raise ValueError(
                f"All the {kind} rows are in one of the groups, so that group can be "
                "neither held out nor left in. Pass finer groups, or none."
            )
    order = np.lexsort([rng.permutation(len(known)), unknown.astype(int) - known])
    return np.argsort(order)[codes], int(min(known.sum(), unknown.sum()))
