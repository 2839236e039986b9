"""Cross-fitting: folds that each hold both kinds of row, and the one loop over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pufast._data.arguments import check_count, check_number
from pufast._data.capacity import require_memory
from pufast._data.data import Data
from pufast._data.labels import check_groups, encode_groups
from pufast._design.source import T
from pufast._selection.routing import route
from pufast._types import Flags, Floats, Indices

Split: TypeAlias = tuple[Indices, Indices]  # the rows to fit, and the rows held out


class Fold(NamedTuple):
    """One split of the rows into those to fit and those to hold out."""

    data: Data
    train: Indices
    test: Indices
    name: str = ""  # for errors, if the caller asked for the folds

    @property
    def weight(self) -> float:
        """The total weight of the held-out rows."""
        return float(self.data.counts[self.test].sum())

    def training(self) -> Data:
        """A copy of the training rows."""
        return self.data.take(self.train)

    def training_in_place(self) -> Data:
        """The training rows without a copy: all of X, with no weight on the rest."""
        counts = self.data.counts
        times = np.bincount(self.train, minlength=len(counts))
        return replace(self.data, weight=times * counts)

    def held_out(self) -> Data:
        return self.data.take(self.test)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if not self.name:
                raise
            raise ValueError(f"In {self.name}: {error}") from error


def make_folds(data: Data, cv: Any, rng: np.random.Generator) -> list[Fold]:
    """The folds of a checked `cv`, less any that hold out nothing.

    `cv` is a number of folds, a share to hold out, a splitter or a list of splits.
    Each training part holds both kinds of row, and so do the held-out parts taken
    together; for a number or a share, so does each held-out part, and any groups stay
    whole. Rows of zero weight are in no part. Only a splitter is shown X.
    """
    labeled, present, metadata = data.labeled, data.counts > 0, dict(data.metadata)
    if "groups" in metadata:
        metadata["groups"] = check_groups(metadata["groups"], len(labeled))
    if hasattr(cv, "split"):
        keywords = route(cv, "split", metadata)
        cv = cv.split(data.whole, labeled.astype(np.intp), **keywords)
    if not isinstance(cv, Real):
        splits = _check_splits(cv, labeled, present)
    elif "groups" in metadata:
        dealt = _deal_groups(cv, metadata["groups"], labeled, present, rng)
        splits = _check_splits(_splits(*dealt, present), labeled, present)
    else:
        splits = _splits(*_deal_rows(cv, labeled, present, rng), present)
    return [
        Fold(data, train, test, fold_name(k, len(splits)))
        for k, (train, test) in enumerate(splits)
        if len(test)
    ]


def cross_fit(
    task: Callable[[Fold], T], folds: Iterable[Fold], n_jobs: int | None = 1
) -> list[T]:
    """task(fold) for each fold. One job holds one fold's copies at a time."""
    if n_jobs == 1:
        return [_run(task, fold) for fold in folds]
    return list(Parallel(n_jobs=n_jobs)(delayed(_run)(task, fold) for fold in folds))


def _run(task: Callable[[Fold], T], fold: Fold) -> T:
    with fold.named_in_errors():
        return task(fold)


def pool_scores(folds: Sequence[Fold], scores: Iterable[Floats]) -> Data:
    """The held-out rows, with their scores, on one scale, as their one feature.

    A row held out several times shares its weight among its scores. Their mean would
    be less noisy than the score of any one fit.
    """
    data, held_out = folds[0].data, np.concatenate([f.test for f in folds])
    order = np.argsort(held_out, kind="stable")
    rows, pooled = held_out[order], np.concatenate([*scores])[order]
    weight = data.counts[rows] / np.bincount(rows)[rows]
    return Data(pooled[:, None], data.labeled[rows], weight, data.classes)


def check_cv(cv: Any) -> None:
    """Check `cv`, as far as is possible without the data."""
    if isinstance(cv, Integral):
        check_count("cv", cv, 2)
    elif isinstance(cv, Real):
        check_number("cv", cv, 0, 1, "()")
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            "cv must be a number of folds, a share of the rows to hold out, a "
            f"splitter, or a list of (train, test) indices; got {cv!r}."
        )


def fold_name(index: int, n_folds: int) -> str:
    return f"fold {index + 1} of {n_folds}"


def _splits(fold: Indices, n_folds: int, present: Flags) -> list[Split]:
    """Split k holds out the rows whose `fold` is k, and fits the others."""
    n = int(np.count_nonzero(present))
    work = f"Splitting {n:,} rows into {n_folds:,} folds"
    require_memory(8 * n_folds * n, work, "Ask for fewer folds")
    return [
        (np.flatnonzero(present & (fold != k)), np.flatnonzero(present & (fold == k)))
        for k in range(n_folds)
    ]


def _deal_rows(
    cv: Any, labeled: Flags, present: Flags, rng: np.random.Generator
) -> tuple[Indices, int]:
    """Each row's fold, and the number of folds, which scarce labels may lower.

    A share `cv` gives one fold, with at least one row of each kind and never all.
    """
    order = shuffle_strata(labeled, present, rng)
    strata = np.split(order, [np.count_nonzero(labeled & present)])
    most, fold = check_strata(*map(len, strata)), np.full(len(labeled), -1)
    for rows in strata:
        if isinstance(cv, Integral):
            fold[rows] = np.arange(len(rows)) % min(int(cv), most)
        else:
            fold[rows[: _held_out(cv, len(rows))]] = 0
    return fold, int(fold.max()) + 1


def _deal_groups(
    cv: Any, groups: Any, labeled: Flags, present: Flags, rng: np.random.Generator
) -> tuple[Indices, int]:
    """`_deal_rows`, with each group kept whole.

    In the shuffled order, the groups that have labeled rows stand together, and so do
    those that have unlabeled ones. Taken in turn, they give each fold both kinds.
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
    place, most = np.argsort(order)[codes], int(min(known.sum(), unknown.sum()))
    if isinstance(cv, Integral):
        return place % min(int(cv), most), min(int(cv), most)
    count = _held_out(cv, most)  # of every `most` groups in a row
    return np.where(place * count % most < count, 0, -1), 1


def _held_out(share: Any, count: int) -> int:
    return min(max(round(float(share) * count), 1), count - 1)


def shuffle_strata(
    labeled: Flags, present: Flags, rng: np.random.Generator
) -> np.ndarray:
    """The rows present in random order, but with the labeled ones first."""
    order = rng.permutation(np.flatnonzero(present))
    return np.concatenate([order[labeled[order]], order[~labeled[order]]])


def check_strata(labeled: float, unlabeled: float) -> int:
    """The most folds that can each hold out rows of both kinds."""
    for kind, count in ("labeled", labeled), ("unlabeled", unlabeled):
        if count < 2:
            raise ValueError(
                f"Validation needs at least 2 {kind} rows, one to fit and one to hold "
                f"out, but that class has {count:g} sample. Add {kind} rows, or use "
                "a setting that holds no rows out."
            )
    return int(min(labeled, unlabeled))


def _check_splits(given: Iterable[Any], labeled: Flags, present: Flags) -> list[Split]:
    every = np.arange(len(labeled))

    def select(part: Any) -> Indices:
        rows = every[np.asarray(part)] if len(part) else every[:0]
        if rows.ndim != 1:
            raise ValueError("indices must be one-dimensional")
        return rows[present[rows]]

    pairs = list(given)  # a splitter's own errors pass through
    try:
        splits = [(select(train), select(test)) for train, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"cv must give (train, test) pairs of indices into {len(every)} rows: "
            f"{error}."
        ) from error
    if not splits:
        raise ValueError("cv gave no splits. A generator runs only once: pass a list.")
    parts = [
        (f"In {fold_name(k, len(splits))}, the training part", train)
        for k, (train, _) in enumerate(splits)
    ]
    parts.append(("The held-out data", np.concatenate([test for _, test in splits])))
    for name, rows in parts:
        if not 0 < np.count_nonzero(labeled[rows]) < len(rows):
            kind = "unlabeled" if labeled[rows].any() else "labeled"
            raise ValueError(
                f"{name} of cv has no {kind} row, which leaves one class only. Use "
                "stratified splits, as an integer cv does."
            )
    return splits
