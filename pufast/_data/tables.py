"""A table as people have it, read as floats, with NaN for missing values.

A column's type decides what it is. Text that all spells numbers, or all ISO dates, is
read as those. Later rows are read as the fitted ones were, whatever type they come in.
"""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice, repeat
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from pufast._data.capacity import check_floats
from pufast._data.features import Schema, read_numbers, refuse_lazy
from pufast._data.labels import LARGEST_CODE, as_array, is_long, is_missing
from pufast._types import Flags, Floats, Indices, Input
from pufast._warnings import warn

NO_SPARSE = (
    "{model} takes no sparse X. Pass the table before any one-hot encoding, or use "
    "PULogisticRegression."
)
# Stored models hold these words. A "code" is a number that names a category, and "text"
# is a string that does.
KINDS = "number", "date", "duration", "code", "text", "free text"
NUMBER, DATE, DURATION, CODE, CATEGORY, FREE_TEXT = KINDS
AMOUNTS = NUMBER, DATE, DURATION
OTHER = -0.5  # the code of a string that is no level of the fit; real codes are whole
# The kind of a column of strings that may be either, until its rows have been counted.
CATEGORY_OR_TEXT = "category or free text"
_DAY, _EPOCH = np.timedelta64(1, "D"), np.datetime64(0, "D")
_BOOLEANS = {"false": False, "true": True}
_FEW_ROWS = 16  # pandas hands these over sooner as objects than column by column
_SEARCHED = 1000  # of a column's distinct values, for those that spell amounts
_MANY_AMOUNTS, _AMOUNT_SHARE = 20, 0.8  # amounts among the searched values, to warn
# Unseen values get a warning if they fill most of a column and at least `_LEAST_NEW`
# cells, unless a share of `_FEW_RARE` or more of the fitted cells was rare.
_LEAST_NEW, _FEW_RARE = 5, 0.25


class Column(NamedTuple):
    """How one column of a raw table is read as floats.

    Dates and durations are counted in days, a category is coded by its place among the
    `levels`, and free text becomes its part of the score of the row's words.
    """

    kind: str
    levels: Sequence[str] = ()
    # The share of the fitted cells that have no level, or no known word. A model that
    # 0.2.0 stored does not say, so it never warns of unseen values.
    rare: float = 1.0

    @property
    def is_categorical(self) -> bool:
        return self.kind in (CODE, CATEGORY)

    def level(self, code: float) -> str:
        """The category's name."""
        if self.kind == CODE:
            return f"{code:.15g}" if abs(code) < 1e15 else f"{code:.0f}"
        return "(rare or new)" if code == OTHER else self.levels[int(code)]


def read_table(
    X: Input, model: str, parameters: Mapping[str, Any]
) -> tuple[np.ndarray, Schema]:
    """The rows of a fit, and a schema that says how each column was read.

    As yet, every distinct string is a level, also in free text; see `learn_encoding`.
    """
    table = _as_table(X, model)
    schema = Schema.of(table if isinstance(table, np.ndarray) else X, model)
    columns, names = declared_columns(schema, parameters, X), schema.feature_names()
    if (rows := _numbers(table, columns)) is None:
        finds_text = parameters.get("text_features") is None
        rows = np.empty(check_floats(table.shape), order="F")
        for j, (cells, at, is_category) in enumerate(_cells(table)):
            kind = columns[j].kind
            kind = CODE if is_category and kind == NUMBER else kind
            x, columns[j] = _learn_column(cells, names[j], kind)
            rows[:, j] = x[at]
            if columns[j].kind == CATEGORY and kind == NUMBER and finds_text:
                columns[j] = columns[j]._replace(kind=CATEGORY_OR_TEXT)
    return rows, schema._replace(columns=columns)


def declared_columns(
    schema: Schema, parameters: Mapping[str, Any], X: Input
) -> list[Column]:
    """Each column as a number, unless in `categorical_features` or `text_features`."""
    columns = [Column(NUMBER)] * (schema.width or 0)
    for argument, kind in ("categorical_features", CODE), ("text_features", FREE_TEXT):
        for j in schema.select(argument, parameters.get(argument), X):
            if columns[j].kind != NUMBER:
                raise ValueError(
                    f"Column {schema.feature_names()[j]!r} of X is in both "
                    "categorical_features and text_features. Choose one."
                )
            columns[j] = Column(kind)
    return columns


def read_as_fitted(X: Input, schema: Schema) -> np.ndarray:
    """New rows as floats, with each column read as the fitted one was."""
    is_few = nw.dependencies.is_pandas_dataframe(X) and len(X) <= _FEW_ROWS
    # A lone column of categories would pass through floats.
    types = X.dtypes.tolist() if is_few and X.shape[1] > 1 else None
    are_floats = types and all(dtype == np.float64 for dtype in types)
    cells = X if types is None else X.to_numpy(None if are_floats else object)
    table = _as_table(cells, schema.model)
    if table.shape[1] != schema.width and are_documents(X):
        raise ValueError(
            "X holds strings in one dimension, which are read as one column, but "
            f"{schema.model} was fitted on {schema.width} columns, such as "
            f"{two_examples(schema.feature_names())}. Pass a table with all of them."
        )
    schema.check(table if isinstance(table, np.ndarray) and types is None else X)
    columns, names = schema.columns, schema.feature_names()
    if (rows := _numbers(table, columns)) is None:
        rows, counts = np.empty(check_floats(table.shape), order="F"), {}
        for j, (cells, at, _) in enumerate(_cells(table, types)):
            values, places = _distinct(cells, names[j], columns[j].kind)
            places = at if isinstance(places, slice) else places[at]
            if columns[j].kind == CATEGORY:
                rows[:, j] = _match_levels(values, columns[j].levels)[places]
                is_new = rows[:, j] == OTHER
            elif columns[j].kind == FREE_TEXT and schema.words:
                texts = [cell_text(value) or "" for value in values]
                rows[:, j] = np.array([0 if text else np.nan for text in texts])[places]
                counts[j] = schema.words.count(texts)[places]
                is_new = (np.diff(counts[j].indptr) == 0) & (rows[:, j] == 0)
            else:
                rows[:, j] = _match_numbers(values, names[j], columns[j].kind)[places]
                continue
            _warn_of_new(names[j], columns[j], rows[:, j], is_new, cells[at])
        if schema.words:
            rows[:, [*counts]] += schema.words.parts([*counts.values()])
    for j, column in enumerate(columns):
        if column.kind == CODE and len(rows) >= _LEAST_NEW:
            x, known = rows[:, j], np.array(column.levels, np.float64)
            _warn_of_new(names[j], column, x, ~(np.isin(x, known) | np.isnan(x)), x)
    return rows


def _as_table(X: Input, model: str) -> Input:
    """A narwhals frame or an array."""
    if sparse.issparse(X):
        raise TypeError(NO_SPARSE.format(model=model))
    refuse_lazy(X)
    table = X
    if not isinstance(X, np.ndarray):
        table = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        table = _as_array(X)
    if not all(table.shape):
        raise ValueError(
            f"X has {table.shape[0]} sample(s) and {table.shape[1]} feature(s) "
            f"(shape={table.shape}) while a minimum of 1 is required."
        )
    return table


def are_documents(X: Input) -> bool:
    """Whether X is one text a row, as a list or a Series. Some may be missing."""
    if not isinstance(X, list | tuple) and len(getattr(X, "shape", ())) != 1:
        return False
    cells = X if isinstance(X, list | tuple) else as_array(X)
    others = (cell for cell in cells if not isinstance(cell, str))
    are_missing = (np.ndim(cell) == 0 and is_missing(cell) for cell in others)
    return all(are_missing) and any(isinstance(cell, str | None) for cell in cells)


def _as_array(X: Input) -> np.ndarray:
    if are_documents(X):
        cells = X if isinstance(X, list | tuple) else as_array(X)
        return np.fromiter(cells, object)[:, np.newaxis]
    if np.ma.isMaskedArray(X):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data.astype(object))
    elif not isinstance(X, np.memmap):  # NumPy would turn [1, "a"] into two strings
        X = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if X.ndim != 2:
        raise ValueError(
            "X must be a 2D array or a DataFrame, with as many entries in each row; "
            f"got the shape {X.shape}. Reshape your data, or select a list of columns."
        )
    return X


def _numbers(table: Input, columns: Sequence[Column]) -> np.ndarray | None:
    """The table as a matrix, uncopied if possible; None unless it is all numbers."""
    if any(column.kind not in (NUMBER, CODE) for column in columns):
        return None
    if isinstance(table, nw.DataFrame):
        if set(table.schema.dtypes()) not in ({nw.Float64()}, {nw.Float32()}):
            return None
        table = table.to_numpy()
    codes = (table[:, j] for j, column in enumerate(columns) if column.kind == CODE)
    is_whole = table.dtype.kind in "iu"
    if table.dtype.kind not in "biufc" or (is_whole and any(map(is_long, codes))):
        return None
    return read_numbers(table)


def _cells(
    table: Input, types: Sequence[Any] | None = None
) -> Iterator[tuple[np.ndarray, Indices | slice, bool]]:
    """Each column's cells, each row's place among those, and whether the column's type
    says that they are categories. `types` are those that an array had as a frame."""
    if not isinstance(table, nw.DataFrame):
        for cells, dtype in zip(table.T, types or repeat(None), strict=False):
            is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biufc"
            yield cells.astype(dtype) if is_plain else cells, slice(None), False
        return
    for series in table.iter_columns():
        if (dtype := series.dtype).is_nested():
            raise TypeError(
                f"Column {series.name!r} of X is a {dtype}. Drop it, or take it apart."
            )
        if dtype.is_decimal():
            series = series.cast(nw.Float64)
        cells, at = series.to_native(), slice(None)
        is_category = dtype in (nw.Categorical, nw.Enum)
        if is_category and table.implementation.is_pandas():  # it has them coded
            at, distinct = cells.array.factorize(use_na_sentinel=False)
            cells = distinct.astype(object)
        yield as_array(cells), at, is_category


def _distinct(
    cells: np.ndarray, name: str, kind: str
) -> tuple[np.ndarray, Indices | slice]:
    """The distinct values, and each cell's place among them, so that each is read once.
    Numbers and times that are no levels stay as they are, to be read all at once."""
    if cells.dtype.kind in "biufmM" and kind not in (CATEGORY, FREE_TEXT):
        return cells, slice(None)
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} of X.")
    entries = cells.tolist()
    try:
        places = {value: k for k, value in enumerate(dict.fromkeys(entries))}
    except TypeError as error:
        raise TypeError(
            f"In column {name!r} of X, each argument must be a string, a date or a "
            f"number ({error}). Drop the column, or take it apart."
        ) from None
    codes = np.fromiter(map(places.__getitem__, entries), np.intp, len(entries))
    return np.fromiter(places, object, len(places)), codes


# What the cells of a fit are.


def _learn_column(cells: np.ndarray, name: str, asked: str) -> tuple[Floats, Column]:
    """A column as floats. Its type or an argument may have `asked` for a kind."""
    values, places = _distinct(cells, name, asked)
    kind, numbers = cell_numbers(values)
    if numbers is not None and _are_amounts(values, numbers, asked):
        _warn_of_merged(values, numbers, name)
        return numbers[places], Column(asked if kind == NUMBER else kind)
    if values is cells:
        values, places = _distinct(cells, name, CATEGORY)
    texts = [*map(cell_text, values)]
    levels = sorted({*filter(None, texts)})
    if asked == NUMBER and numbers is None:
        _warn_of_strays(levels, name)
    codes = {None: np.nan} | {level: k for k, level in enumerate(levels)}
    column = Column(FREE_TEXT if asked == FREE_TEXT else CATEGORY, levels)
    return np.array([*map(codes.get, texts)], np.float64)[places], column


def cell_numbers(values: np.ndarray) -> tuple[str, Floats | None]:
    """The kind that all the values share, and their numbers if it has any."""
    if values.dtype.kind == "M":
        return DATE, (values - _EPOCH) / _DAY
    if values.dtype.kind == "m":
        return DURATION, values / _DAY
    if values.dtype.kind != "O":
        return NUMBER, values.astype(np.float64)
    kinds, numbers = set(), np.full(len(values), np.nan)
    for k, value in enumerate(values):
        if cell_text(value):
            kind, numbers[k] = _as_number(value)
            kinds.add(kind)
            if kind == CATEGORY or len(kinds) > 1:
                return CATEGORY, None
    return min(kinds, default=NUMBER), numbers


def _as_number(value: Any) -> tuple[str, float]:
    if isinstance(value, str) and "_" not in value:  # Python would read "1_2" as 12
        with suppress(ValueError):
            return NUMBER, float(value)
        with suppress(ValueError):
            value = datetime.datetime.fromisoformat(value.strip())
    if hasattr(value, "start_time"):  # a period of pandas
        value = value.start_time
    if isinstance(value, datetime.time):
        return DURATION, (value.hour + value.minute / 60 + value.second / 3600) / 24
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return DATE, value.timestamp() / 86_400
    value = getattr(value, "asm8", value)  # pandas has nanoseconds, unlike Python
    if isinstance(value, datetime.date | np.datetime64):
        return DATE, (np.datetime64(value) - _EPOCH) / _DAY
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return DURATION, np.timedelta64(value) / _DAY
    if isinstance(value, int):  # which may be beyond any float
        value = Decimal(value)
    if isinstance(value, Real | Decimal | np.bool_):
        return NUMBER, float(value)
    return CATEGORY, np.nan


def _are_amounts(values: np.ndarray, numbers: Floats, asked: str) -> bool:
    """Whether a column is to be kept as these numbers.

    Numeric codes are kept if floats hold them exactly. Strings of plain digits are not,
    as they may be postcodes; nor is an empty column, which may later hold strings.
    """
    objects = values if values.dtype == object else ()
    strings = [value for value in objects if isinstance(value, str)]
    if asked != NUMBER:
        is_exact = not (np.abs(numbers) >= LARGEST_CODE).any()
        return asked == CODE and is_exact and not strings
    present = int(np.count_nonzero(~np.isnan(numbers)))
    return sum(text.strip().isdigit() for text in strings) < present


def cell_text(value: Any) -> str | None:
    """A cell as trimmed text, or None if missing. 7 and 7.0 have the same text."""
    if isinstance(value, str):
        return value.strip() or None
    if is_missing(value):
        return None
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value)


def _warn_of_strays(levels: Sequence[str], name: str) -> None:
    """Warn of numbers or dates that a stray word has turned into categories."""
    some = levels[:: len(levels) // _SEARCHED + 1]
    amounts = sum(_as_number(level)[0] != CATEGORY for level in some)
    if amounts >= max(_MANY_AMOUNTS, _AMOUNT_SHARE * len(some)):
        odd = next((text for text in levels if _as_number(text)[0] == CATEGORY), None)
        cause = f"{odd!r} reads as neither" if odd else "it holds both"
        warn(
            f"Column {name!r} of X looks like numbers or dates, but {cause}, so each "
            "value is taken for a category. Convert the column, or name it in "
            "categorical_features."
        )


def _warn_of_merged(values: np.ndarray, numbers: Floats, name: str) -> None:
    """Warn of codes such as "250.1" and "250.10", which spell one number."""
    if values.dtype.kind != "O":
        return
    spellings: dict[float, str] = {}
    for value, number in zip(values, numbers.tolist(), strict=True):
        if isinstance(value, str) and "." in value and ":" not in value:
            first = spellings.setdefault(number, value.strip())
            if first != value.strip():
                warn(
                    f"Column {name!r} of X is read as numbers, so {first!r} and "
                    f"{value!r} are the same. If they are codes, name the column in "
                    "categorical_features."
                )
                return


# Reading later cells as the fitted ones were read.


def _match_numbers(values: np.ndarray, name: str, fitted: str) -> Floats:
    if values.dtype == object:  # a CSV reader may leave booleans as strings
        plain = (_BOOLEANS.get(str(value).casefold(), value) for value in values)
        values = np.fromiter(plain, object, len(values))
    kind, numbers = cell_numbers(values)
    expected = NUMBER if fitted == CODE else fitted
    if numbers is None or (kind != expected and not np.isnan(numbers).all()):
        odd = (v for v in values if _as_number(v)[0] != expected)
        raise ValueError(
            f"Column {name!r} of X held {expected}s in the fit, but now holds "
            f"{next((v for v in odd if cell_text(v)), values[0])!r}. Convert it, or "
            "make such cells missing."
        )
    return numbers


def _match_levels(values: np.ndarray, levels: Sequence[str]) -> Floats:
    """Each value's place among the levels, `OTHER` if it has none, or NaN.

    A CSV reader makes a boolean of "TRUE" and a number of "007", and people vary the
    letter case. So a value that is no level may be the one level that it could be.
    """
    places = {None: np.nan} | {level: k for k, level in enumerate(levels)}
    codes = np.array([places.get(cell_text(value), OTHER) for value in values], float)
    if not len(new := np.flatnonzero(codes == OTHER)):
        return codes
    readings: dict[Any, list[int]] = defaultdict(list)
    has_others = not all(isinstance(value, str) for value in values[new])
    for k, level in enumerate(levels):
        readings[level.casefold()].append(k)
        if has_others:
            readings[_as_number(level)].append(k)
    for k, value in zip(new.tolist(), values[new], strict=True):
        found = readings.get(str(value).strip().casefold(), [])
        if not (found or isinstance(value, str)):
            reading = _as_number(value)
            found = readings.get(reading, []) if abs(reading[1]) < LARGEST_CODE else []
        codes[k] = found[0] if len(found) == 1 else OTHER
    return codes


def _warn_of_new(
    name: str, column: Column, x: Floats, is_new: Flags, cells: np.ndarray
) -> None:
    count = np.count_nonzero(is_new)
    is_most = count >= _LEAST_NEW and 2 * count > np.count_nonzero(~np.isnan(x))
    if is_most and column.rare < _FEW_RARE:
        examples = two_examples(map(cell_text, cells[is_new]))
        known = f", which had {two_examples(column.levels)}" if column.levels else ""
        warn(
            f"Most cells of column {name!r} of X, such as {examples}, are new to the "
            f"model{known}. They get no effect of their own. Check that the column is "
            "written as it was in the fit."
        )


def two_examples(texts: Iterable[Any]) -> str:
    """The first two distinct values, quoted for a message."""
    first = next(rest := iter(texts))
    both = [first, *islice((text for text in rest if text != first), 1)]
    return " and ".join(repr(shorten(text)) for text in both)


def shorten(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
