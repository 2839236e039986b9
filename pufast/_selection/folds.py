"""Cross-fitting: folds that each hold both kinds of row, and the one loop over them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from pufast._data.arguments import check_count, check_number, check_random_state
from pufast._data.capacity import require_memory
from pufast._data.data import Data
from pufast._data.labels import check_groups, encode_groups
from pufast._design.source import T
from pufast._selection.routing import route
from pufast._types import Flags, Floats, Indices, Matrix

Split: TypeAlias = tuple[Indices, Indices]  # the rows to fit, and the rows held out


class Fold(NamedTuple):
    """One split of the rows into those to fit and those to hold out."""

    data: Data
    train: Indices
    test: Indices
    name: str = ""  # for errors, if the caller asked for the folds

    @property
    def weight(self) -> float:
        """Of the held-out rows."""
        return float(self.data.counts[self.test].sum())

    def training(self) -> Data:
        """A copy of the training rows."""
        return self.data.take(self.train)

    def training_in_place(self) -> Data:
        """All of X, with no weight on the other rows."""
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


def make_folds(data: Data, cv: Any, random_state: Any) -> list[Fold]:
    """The folds that `cv` asks for, less any that hold out nothing."""
    X = data.kept.widen(data.X) if hasattr(cv, "split") else data.X
    splits = make_splits(cv, X, data.labeled, data.weight, random_state, data.metadata)
    return [
        Fold(data, train, test, fold_name(k, len(splits)))
        for k, (train, test) in enumerate(splits)
        if len(test)
    ]


def cross_fit(
    task: Callable[[Fold], T], folds: Iterable[Fold], n_jobs: int | None = 1
) -> list[T]:
    """task(fold) for each. One job holds one fold's copies at a time."""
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
    """What can be checked without the data."""
    if isinstance(cv, Integral):
        check_count("cv", cv, 2)
    elif isinstance(cv, Real):
        check_number("cv", cv, 0, 1, "()")
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(
            "cv must be a number of folds, a share of the rows to hold out, a "
            f"splitter, or a list of (train, test) indices; got {cv!r}."
        )


def make_splits(
    cv: Any,
    X: Matrix,
    labeled: Flags,
    weight: Floats | None,
    random_state: Any,
    metadata: Mapping[str, Any] | None = None,
) -> list[Split]:
    """The splits that `cv` asks for, without the rows of zero weight.

    `cv` is a number of folds, a share to hold out, a splitter or a list of splits.
    Each training part holds both kinds of row, and so do the held-out parts taken
    together; for a number or a share, so does each held-out part, and any groups stay
    whole. Only a splitter is shown X.
    """
    check_cv(cv)
    metadata = dict(metadata or {})
    if "groups" in metadata:
        metadata["groups"] = check_groups(metadata["groups"], len(labeled))
    if hasattr(cv, "split"):
        cv = cv.split(X, labeled.astype(np.intp), **route(cv, "split", metadata))
    elif isinstance(cv, Real) and "groups" in metadata:
        cv = grouped_splits(labeled, weight, metadata["groups"], cv, random_state)
    elif isinstance(cv, Integral):
        return stratified_folds(labeled, weight, int(cv), random_state)
    elif isinstance(cv, Real):
        return [stratified_holdout(labeled, weight, float(cv), random_state)]
    return _check_splits(cv, labeled, weight)


def fold_name(index: int, n_folds: int) -> str:
    return f"fold {index + 1} of {n_folds}"


def stratified_folds(
    labeled: Flags, weight: Floats | None, n_folds: int, random_state: Any = None
) -> list[Split]:
    """Shuffled folds; fewer than `n_folds` if rows of one kind are that scarce."""
    strata = _shuffled_strata(labeled, weight, random_state)
    n_folds = min(n_folds, *map(len, strata))
    _check_memory(n_folds, sum(map(len, strata)))
    fold = np.full(len(labeled), -1)
    for rows in strata:
        fold[rows] = np.arange(len(rows)) % n_folds
    return [
        (np.flatnonzero((fold != k) & (fold >= 0)), np.flatnonzero(fold == k))
        for k in range(n_folds)
    ]


def stratified_holdout(
    labeled: Flags, weight: Floats | None, share: float, random_state: Any = None
) -> Split:
    """Hold out a share of each kind of row: at least one, and never all."""
    train, test = [], []
    for rows in _shuffled_strata(labeled, weight, random_state):
        count = min(max(round(share * len(rows)), 1), len(rows) - 1)
        train.append(rows[count:])
        test.append(rows[:count])
    return np.sort(np.concatenate(train)), np.sort(np.concatenate(test))


def grouped_splits(
    labeled: Flags, weight: Floats | None, groups: np.ndarray, cv: Any, seed: Any
) -> list[Split]:
    """That many folds, or one that holds out that share, of whole groups."""
    present = np.ones_like(labeled) if weight is None else weight > 0
    place, most = shuffle_groups(groups, labeled, present, check_random_state(seed))
    if isinstance(cv, Integral):
        n_folds = min(int(cv), most)
        _check_memory(n_folds, len(place))
        parts = (place % n_folds == k for k in range(n_folds))
        return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in parts]
    count = min(max(round(cv * most), 1), most - 1)  # of every `most` groups in a row
    held = place * count % most < count
    return [(np.flatnonzero(~held), np.flatnonzero(held))]


def shuffle_strata(
    labeled: Flags, present: Flags, rng: np.random.Generator
) -> np.ndarray:
    """The rows present in random order, but with the labeled ones first."""
    order = rng.permutation(np.flatnonzero(present))
    return np.concatenate([order[labeled[order]], order[~labeled[order]]])


def _shuffled_strata(
    labeled: Flags, weight: Floats | None, random_state: Any
) -> list[Indices]:
    rng = check_random_state(random_state)
    present = np.ones_like(labeled) if weight is None else weight > 0
    strata = np.split(
        shuffle_strata(labeled, present, rng), [np.count_nonzero(labeled & present)]
    )
    check_strata(*map(len, strata))
    return strata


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


def _check_splits(
    given: Iterable[Any], labeled: Flags, weight: Floats | None
) -> list[Split]:
    every = np.arange(len(labeled))

    def select(part: Any) -> Indices:
        rows = every[np.asarray(part)] if len(part) else every[:0]
        if rows.ndim != 1:
            raise ValueError("indices must be one-dimensional")
        return rows if weight is None else rows[weight[rows] > 0]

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


def _check_memory(n_folds: int, n_rows: int) -> None:
    """Each fold lists every row, on one side or the other."""
    work = f"Splitting {n_rows:,} rows into {n_folds:,} folds"
    require_memory(8 * n_folds * n_rows, work, "Ask for fewer folds")
