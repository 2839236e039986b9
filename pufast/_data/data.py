"""`Data`: the rows of a fit or a count, with their labels and weights, in any storage.

The layers above ask three things of it. `design` gives sums over the rows to the
solvers, `reduce` applies a function batch by batch, and `take` copies rows for a fold.
Rows in memory or in a memory map are handled here, and Dask's by a subclass.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from pufast._data.arguments import is_dask, refuse_dask, select
from pufast._data.capacity import check_floats
from pufast._data.features import (
    CONVERTED_ENTRIES,
    Schema,
    as_matrix,
    as_rows,
    column_names,
    count_rows,
    is_readable,
    read_numbers,
    take_rows,
    warn_of_codes,
)
from pufast._data.labels import (
    check_length,
    check_targets,
    check_weights,
    encode_groups,
    match_labels,
    warn_if_reordered,
)
from pufast._data.tables import read_table
from pufast._design.block import Block
from pufast._design.design import Design
from pufast._design.moments import ColumnError, measure_rows, memory_design, merge
from pufast._design.source import Function, PartitionedSource, Parts, Rows, RowSource
from pufast._design.strata import count_labels, scale_strata, strata_sums
from pufast._types import Flags, Floats, Indices, Input, Matrix

# What an estimator needs X to be: numbers, a raw table, or whatever it can pass on.
NUMBERS, TABLE, ANYTHING = "numbers", "table", "anything"
_NOTHING: Mapping[str, Any] = MappingProxyType({})
_BATCH_ENTRIES = 1 << 22  # of an array, so that a memory map is never copied whole


class BadColumn(ValueError):
    """A column of numbers that the first pass refuses, as for a missing value."""


class HeldOut(NamedTuple):
    """The rows as they were dealt to folds, with the scores that they got there.

    One of them may stand for several equal rows, or for a part of one row's weight.
    """

    rows: Indices
    weight: Floats
    scores: Floats  # (rows, scores)

    def is_small(self, width: int) -> bool:
        """Whether a copy of these rows, with `width` columns, takes little memory."""
        return len(self.rows) * width <= _BATCH_ENTRIES

    def take(self, places: Indices) -> Self:
        return type(self)(self.rows[places], self.weight[places], self.scores[places])

    def beside(self, X: Floats, labeled: Flags, _: Any = None) -> Rows:
        """These rows of X, with their scores as further columns."""
        both = np.empty((len(self.rows), X.shape[1] + self.scores.shape[1]), order="F")
        both[:, : X.shape[1]], both[:, X.shape[1] :] = X[self.rows], self.scores
        return both, labeled[self.rows], self.weight


class Kept(NamedTuple):
    """Those of the caller's `width` columns that a fit works on."""

    columns: Indices | None = None  # rising; None for all
    width: int = 0

    def narrow(self, values: Matrix) -> Matrix:
        """A vector or a matrix with only these columns."""
        if self.columns is None:
            return values
        if sparse.issparse(values):  # SciPy's way takes time for every empty column
            place = np.zeros(values.shape[1], values.indices.dtype)
            place[self.columns] = np.arange(1, len(self.columns) + 1)
            if (indices := place[values.indices]).all():
                parts = values.data, np.subtract(indices, 1, indices), values.indptr
                return sparse.csr_array(parts, (values.shape[0], len(self.columns)))
        return values[:, self.columns] if values.ndim == 2 else values[self.columns]

    def widen(self, values: Matrix) -> Matrix:
        """The inverse of `narrow`, with zeros in the other columns."""
        if self.columns is None:
            return values
        if sparse.issparse(values):
            short = values.indptr.dtype == np.int32 and self.width < 2**31
            indices = self.columns.astype(np.int32 if short else np.int64)
            parts = values.data, indices[values.indices], values.indptr
            return sparse.csr_array(parts, shape=(values.shape[0], self.width))
        whole = np.zeros((*values.shape[:-1], self.width))
        whole[..., self.columns] = values
        return whole

    def inner(self, columns: Any) -> Any:
        """The places of some of the caller's columns among the kept ones."""
        return columns if self.columns is None else self.columns.searchsorted(columns)

    def outer(self, places: Any) -> Any:
        """The inverse of `inner`."""
        return places if self.columns is None else self.columns[places]


class Groups(NamedTuple):
    """The groups of a count. By default, all rows are one."""

    names: np.ndarray = np.array(["all"], object)
    codes: Parts | None = None  # each row's place among the names


ALL, WHOLE, _UNKNOWN = Kept(), Groups(), Schema()


class Batch(NamedTuple):
    """Consecutive rows. X is as the caller gave it, and not yet checked."""

    start: int
    X: Input
    labeled: Flags
    weight: Floats
    group: Indices

    @property
    def positions(self) -> Indices:
        return np.arange(self.start, self.start + len(self.labeled))

    def find(self, rows: Indices) -> Indices:
        """The places in this batch of any of the sorted `rows` that fall within it."""
        first, last = rows.searchsorted([self.start, self.start + len(self.labeled)])
        return rows[first:last] - self.start


@dataclass(frozen=True)
class Data:
    """Checked rows, labels and weights, and what each column is."""

    X: Matrix
    labeled: Flags
    weight: Floats | None
    classes: np.ndarray
    schema: Schema = _UNKNOWN
    form: str = NUMBERS
    raw: Input = None  # X as the caller gave it
    # Groups and routed parameters, as the caller gave them.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    kept: Kept = ALL

    @property
    def n_rows(self) -> int:
        return len(self.labeled)

    @property
    def sizes(self) -> list[int]:
        """The number of rows in each part."""
        n = self.n_rows
        if not isinstance(self.X, np.ndarray):
            return [n]
        converted = self.X.ndim == 2 and not is_readable(self.X)
        entries = CONVERTED_ENTRIES if converted else _BATCH_ENTRIES
        step = max(entries // max(self.X[:1].size, 1), 1)
        return [min(step, n - start) for start in range(0, n, step)]

    @property
    def width(self) -> int:
        """The number of columns that are kept."""
        if self.kept.columns is not None:
            return len(self.kept.columns)
        return self.schema.width or self.X.shape[1]

    @property
    def is_in_place(self) -> bool:
        """Whether the kernels can read X as it lies."""
        if isinstance(self.X, np.ndarray):
            return is_readable(self.X) and self.X.shape[1] == self.width
        return sparse.issparse(self.X)

    def column_name(self, place: int) -> str:
        """What messages call a kept column: the caller's name or number for it."""
        column, schema = int(self.kept.outer(place)), self.schema
        return repr(schema.feature_names()[column] if schema.has_names else column)

    # Any storage.

    def split(self, values: Input) -> Parts:
        """Cut something that has an entry for each row into the same parts."""
        edges = np.cumsum([0, *self.sizes])
        pieces = (values[start:stop] for start, stop in pairwise(edges))
        return Parts.of_values(pieces if len(edges) > 2 else [values])

    def features(self) -> Parts:
        """Each part of X, as it is."""
        return self.split(self.X)

    def targets(self) -> Parts:
        """Each part's labels, and its weights or None."""
        weights = () if self.weight is None else (self.split(self.weight),)
        return self.split(self.labeled).map(lambda s, w=None: (s, w), *weights)

    def rows(self) -> Parts:
        """Each part's `Rows`: its kept columns as floats, its labels and weights."""
        floats = self.features()
        if not self.is_in_place:
            floats = floats.map(dense_part).map(self.kept.narrow)
        return floats.map(lambda X, targets: (X, *targets), self.targets())

    def reduce(self, function: Function, merge: Function, by: Groups = WHOLE) -> Any:
        """Apply a function to each `Batch`, and merge(a list of results) in order.

        Merged results may be merged again.
        """

        def task(start: int, X: Input, targets: Any, group: Any = None) -> Any:
            labeled, weight = targets
            weight = np.ones(len(labeled)) if weight is None else weight
            group = np.zeros(len(labeled), np.intp) if group is None else group
            return function(Batch(start, X, labeled, weight, group))

        tasks = [partial(task, int(k)) for k in np.cumsum([0, *self.sizes[:-1]])]
        beside = filter(None, [self.targets(), by.codes])
        return self.features().map(tasks, *beside).reduce(merge)

    def source(self, threads: int, origin: Floats | None = None) -> RowSource:
        """The rows, not yet measured. In a table's basis, they may hold NaN."""
        if self.is_in_place:
            return Block(self.X, self.labeled, self.weight, origin, threads)
        counts = self.targets().starmap(lambda s, _: count_labels(s)).compute()
        origin = np.zeros(self.width) if origin is None else origin
        return PartitionedSource(self.rows(), counts, origin, threads)

    def source_with(self, held_out: HeldOut, threads: int) -> RowSource:
        """`source`, of the rows `beside` their held-out scores."""
        if self.is_in_place:
            return Block(*held_out.beside(self.X, self.labeled), None, threads)
        starts = np.cumsum([0, *self.sizes[:-1]])
        part = np.searchsorted(starts, held_out.rows, "right") - 1
        order = np.argsort(part, kind="stable")
        used, firsts = np.unique(part[order], return_index=True)
        local = held_out._replace(rows=held_out.rows - starts[part])
        each = (local.take(at) for at in np.split(order, firsts[1:]))
        rows = self.rows().take(used)
        rows = rows.map(lambda own, fit: fit.beside(*own), rows.of_values(each))
        if held_out.is_small(self.width):
            places = np.argsort(order)
            X, labeled, weight = (v[places] for v in concatenate(rows.compute()))
            return Block(X, labeled, weight, None, threads)
        counts = rows.starmap(lambda _, labeled, __: count_labels(labeled)).compute()
        origin = np.zeros(self.width + held_out.scores.shape[1])
        return PartitionedSource(rows, counts, origin, threads)

    def design(self, fit_intercept: bool, threads: int) -> Design:
        """Make the first pass over the rows, which also refuses NaN and infinity."""
        try:
            if self.is_in_place:
                rows = self.X, self.labeled, self.weight
                return memory_design(*rows, fit_intercept, threads)
            parts = self.rows().starmap(lambda *rows: measure_rows(*rows)[1])
            moments = parts.reduce(merge).finish()
        except ColumnError as error:
            raise BadColumn(error.describe(self.column_name(error.column))) from None
        source = self.source(threads, moments.center(fit_intercept))
        return Design(source, moments, fit_intercept)

    def strata(self) -> Floats:
        """Shape (3, 2). For the unlabeled rows and the labeled: how many have weight,
        the sum of their weights, and the sum of their squared weights."""

        def tally(labeled: Flags, w: Floats | None) -> Floats:
            factors = [()] * 3 if w is None else [(w > 0,), (w,), (w, w)]
            return np.array([strata_sums(labeled, *each) for each in factors])

        return self.targets().starmap(tally).reduce(sum)

    def has_weight(self) -> Flags:
        """Which rows have a weight above 0."""
        if self.weight is None:
            return np.ones(self.n_rows, bool)
        return np.concatenate(self.targets().starmap(lambda _, w: w > 0).compute())

    def varies(self) -> Flags:
        """Which columns hold two values or more in weighted rows. NaN is a value."""

        def ends(X: Floats, _: Flags, weight: Floats | None) -> tuple[Floats, Floats]:
            X = X if weight is None else X[weight > 0]
            return X.min(axis=0, initial=np.inf), np.fmax.reduce(X, initial=np.nan)

        lows, highs = zip(*self.rows().starmap(ends).compute(), strict=True)
        low, high = np.min(lows, axis=0), np.fmax.reduce(highs)  # only low keeps NaN
        return (low != high) & ~np.isnan(high)

    def keep(self, columns: Indices) -> Self:
        """Narrow to these kept columns. Dense rows are not copied until `loaded`."""
        kept = Kept(self.kept.outer(columns), self.schema.width or 0)
        X = Kept(columns).narrow(self.X) if sparse.issparse(self.X) else self.X
        return replace(self, X=X, kept=kept)

    def rescaled(self, factors: Floats) -> Self:
        """These data, with the unlabeled and the labeled weights times `factors`."""
        return replace(self, weight=scale_strata(factors, self.labeled, self.counts))

    def gather(self, name: str, column: Input) -> Input:
        """Another argument that has an entry for each row, in memory."""
        refuse_dask(name, column, "a function of rows in memory")
        warn_if_reordered(self.X, **{name: column})
        return column

    def encode(self, by: Input) -> Groups:
        """A group for each distinct value of `by`, which has one for each row."""
        warn_if_reordered(self.X, by=by)
        groups, codes = encode_groups(by)
        check_length("by", len(codes), self.n_rows)
        return Groups(groups, self.split(codes))

    def group(self, by: Input, X: Input) -> Groups:
        """`encode`, where `by` may also be None, or name columns of X."""
        if by is None:
            return WHOLE
        names, is_list = column_names(X), isinstance(by, list | tuple)
        chosen = [*by] if is_list and len(by) != self.n_rows else [by]
        are_names = all(
            isinstance(name, str) or (np.isscalar(name) and name in (names or ()))
            for name in chosen
        )
        if not (chosen and are_names) or len(chosen) > len(names or chosen[:1]):
            return self.encode(by)
        if names is None:
            raise ValueError(
                f"by names the column {chosen[0]!r}, but X has no column names. Pass a "
                "DataFrame as X, or one value a row as by."
            )
        unknown = [name for name in chosen if name not in names]
        select("by", unknown, len(names), names)  # which refuses them
        if len(chosen) == 1:
            return self.encode(X[chosen[0]])
        each = [encode_groups(self.gather("by", X[name])) for name in chosen]
        cells, codes = distinct_rows([codes for _, codes in each])
        columns = (values[at[cells]] for values, at in each)
        plain = ([*v] if v.dtype.kind in "mM" else v.tolist() for v in columns)
        crossed = zip(*plain, strict=True)
        return Groups(np.fromiter(crossed, object, len(cells)), self.split(codes))

    def group_codes(self, by: Groups = WHOLE) -> Indices:
        """Each row's group, in memory."""
        if by.codes is None:
            return np.zeros(self.n_rows, np.intp)
        return np.concatenate(by.codes.compute())

    # Only for rows in memory.

    @cached_property
    def whole(self) -> Matrix:
        """X with all the caller's columns, for their splitter or scorer."""
        return self.X if self.kept.columns is None else as_matrix(self.raw)

    @property
    def counts(self) -> Floats:
        """The weights, or ones."""
        return np.ones(len(self.labeled)) if self.weight is None else self.weight

    @property
    def keywords(self) -> dict[str, Any]:
        """The weights and metadata, under the names that `fit` knows them by."""
        weights = {} if self.weight is None else {"sample_weight": self.weight}
        return {**weights, **self.metadata}

    def loaded(self) -> Self:
        """These data, with X converted if the kernels cannot read it in place."""
        if self.is_in_place:
            return self
        check_floats((len(self.X), self.width))
        return replace(self, X=as_matrix(self.kept.narrow(self.X)))

    def take(self, rows: Indices) -> Self:
        """A copy of some rows."""
        return self.take_as(rows, take_rows(self.X, rows))

    def take_as(self, rows: Indices, X: Input) -> Self:
        """Some rows, with this X for their features."""
        weight = None if self.weight is None else self.weight[rows]
        n = len(self.labeled)
        metadata = {
            name: take_rows(values, rows) if count_rows(values) == n else values
            for name, values in self.metadata.items()
        }
        labeled = self.labeled[rows]
        return replace(self, X=X, labeled=labeled, weight=weight, metadata=metadata)

    def balanced(self) -> Self:
        """Weight each class by the other's count, keeping the total weight."""
        labeled, weight = self.labeled, self.counts
        known, unknown = weight.sum(where=labeled), weight.sum(where=~labeled)
        totals = np.where(labeled, known, unknown)
        return replace(self, weight=weight / totals * (weight.sum() / 2))


def read(
    X: Input,
    y: Input,
    sample_weight: Input,
    model: str = "",
    form: str = NUMBERS,
    parameters: Mapping[str, Any] = _NOTHING,
    metadata: Mapping[str, Any] = _NOTHING,
) -> Data:
    """The arguments of `fit`, for the estimator called `model`."""
    if is_dask(X):
        from pufast._data.dask_data import read_partitions

        data = read_partitions(X, y, sample_weight, model, form, parameters)
        return replace(data, metadata=metadata)
    if form == NUMBERS:
        rows = read_numbers(X, model)
        schema = Schema.of(rows if column_names(X) is None else X, model)
        warn_of_codes(X)
    elif form == TABLE:
        rows, schema = read_table(X, model, parameters)
    else:
        rows = as_rows(X)
        has_columns = len(getattr(rows, "shape", ())) == 2
        schema = Schema.of(rows, model) if has_columns else Schema(model)
    targets = check_targets(y, sample_weight, count_rows(rows))
    warn_if_reordered(X, y=y, sample_weight=sample_weight, **metadata)
    return Data(rows, *targets, schema, form, X, metadata)


def read_again(X: Input, y: Input, sample_weight: Input, classes: np.ndarray) -> Data:
    """Rows for a fitted model, which will check X itself. y is coded as in its fit."""
    if is_dask(X):
        from pufast._data.dask_data import pair_partitions

        return pair_partitions(X, y, sample_weight, classes)
    if not (n := count_rows(X := as_rows(X))):
        raise ValueError("X has no rows.")
    labeled, weight = match_labels(y, n, classes), check_weights(sample_weight, n)
    warn_if_reordered(X, y=y, sample_weight=sample_weight)
    return Data(X, labeled, weight, classes, form=ANYTHING)


def add(parts: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Merge tuples of sums, or of lists."""
    return tuple(sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))


def concatenate(parts: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    """Merge tuples of arrays that have an entry for each row."""
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def distinct_rows(columns: Iterable[Indices]) -> tuple[Indices, Indices]:
    """One row for each combination of these codes, in order, and each row's place."""
    places: Any = 0
    for codes in columns:
        key = places * (codes.max() + 1) + codes
        _, firsts, places = np.unique(key, return_index=True, return_inverse=True)
    return firsts, places


def dense_part(part: Input) -> Floats:
    """One part of X as floats."""
    if hasattr(part, "nnz") or sparse.issparse(part := as_matrix(part)):
        raise TypeError(
            "X is Dask input with sparse partitions, which pufast does not take. Make "
            "them dense, or if X fits in memory, pass it as one SciPy sparse matrix."
        )
    return part
