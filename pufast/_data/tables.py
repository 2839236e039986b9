"""A table as people have it, read as floats, with NaN for missing values."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from pufast._data.capacity import check_floats
from pufast._data.features import Schema, as_matrix, needs_conversion
from pufast._data.labels import is_missing
from pufast._types import Floats, Indices, Input
from pufast._warnings import warn

NO_SPARSE = (
    "{model} takes no sparse X. Pass the table before any one-hot encoding, or use "
    "PULogisticRegression for text and the like."
)
KINDS = "number", "date", "duration", "code", "text"
NUMBER, DATE, DURATION, CODE, TEXT = KINDS
OTHER = -0.5  # the code of text that the fit saw once or never; real codes are whole
LARGEST_CODE = 2**53  # beyond it, floats merge whole numbers
_DAY, _EPOCH = np.timedelta64(1, "D"), np.datetime64(0, "D")
_FLOAT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_DIGITS = re.compile("[0-9]{1,100}")
_AMOUNT = re.compile(r"[-+]?[$€£]? ?\d[\d,./ ]*%?")  # or a date in figures
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?"
)
_OTHER_DATE = re.compile(  # or a time of day
    r"(\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ,]+\d\d"
    r"|[a-z]{3,9}\.? \d\d?,? \d{4}|\d\d?:\d\d).*",
    re.IGNORECASE,
)
_MANY_AMOUNTS, _AMOUNT_SHARE = 20, 0.8  # of a column's distinct texts


class Column(NamedTuple):
    """Dates and durations are counted in days. Text is coded by its place in `levels`;
    a code is a number that names a category."""

    kind: str
    levels: Sequence[str] = ()

    @property
    def is_categorical(self) -> bool:
        return self.kind in (CODE, TEXT)

    def level(self, code: float) -> str:
        """The category's name."""
        if self.kind == CODE:
            return f"{code:.15g}"
        return "(rare or new)" if code == OTHER else self.levels[int(code)]


def read_table(X: Input, model: str, categorical: Any) -> tuple[np.ndarray, Schema]:
    """The rows of a fit, and a schema that says how each column was read."""
    table = _as_table(X, model)
    schema = Schema.of(table if isinstance(table, np.ndarray) else X, model)
    columns, names = declared_columns(schema, categorical, X), schema.feature_names()
    if _has_long_codes(table, columns) or (rows := _numbers(table)) is None:
        rows = np.empty(check_floats(table.shape), order="F")
        for j, (cells, is_category) in enumerate(_cells(table)):
            is_category |= columns[j].is_categorical
            rows[:, j], columns[j] = learn_column(cells, names[j], is_category)
    return rows, schema._replace(columns=columns)


def declared_columns(schema: Schema, categorical: Any, X: Input) -> list[Column]:
    """Numbers, or codes where `categorical_features` says so."""
    codes = {*schema.select("categorical_features", categorical, X)}
    return [Column(CODE if j in codes else NUMBER) for j in range(schema.width or 0)]


def read_as_fitted(X: Input, schema: Schema) -> np.ndarray:
    """New rows as floats, with each column read as the fitted one was."""
    table = _as_table(X, schema.model)
    schema.check(table if isinstance(table, np.ndarray) else X)
    plain = all(column.kind in (NUMBER, CODE) for column in schema.columns)
    if plain and (rows := _numbers(table)) is not None:
        return rows
    rows, names = np.empty(check_floats(table.shape), order="F"), schema.feature_names()
    for j, (cells, _) in enumerate(_cells(table)):
        rows[:, j] = read_column(cells, names[j], schema.columns[j])
    return rows


def _as_table(X: Input, model: str) -> Input:
    """A narwhals frame or an array."""
    if sparse.issparse(X):
        raise TypeError(NO_SPARSE.format(model=model))
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        if hasattr(type(X), "collect"):
            raise TypeError(
                f"X is a lazy {type(X).__name__}. Call its .collect() first."
            )
        table = _as_array(X)
    if not all(table.shape):
        raise ValueError(
            f"X has {table.shape[0]} sample(s) and {table.shape[1]} feature(s) "
            f"(shape={table.shape}) while a minimum of 1 is required."
        )
    return table


def _as_array(X: Input) -> np.ndarray:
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


def _numbers(table: Input) -> np.ndarray | None:
    """A table that holds nothing else, without a copy if that can be."""
    if isinstance(table, nw.DataFrame):
        if set(table.schema.dtypes()) not in ({nw.Float64()}, {nw.Float32()}):
            return None
        table = table.to_numpy()
    if table.dtype.kind not in "biufc":
        return None
    return np.asarray(table) if needs_conversion(table) else as_matrix(table)


def _has_long_codes(table: Input, columns: list[Column]) -> bool:
    if not (isinstance(table, np.ndarray) and table.dtype.kind in "iu"):
        return False
    codes = (table[:, j] for j, column in enumerate(columns) if column.is_categorical)
    return any(map(_is_long, codes))


def _is_long(integers: Input) -> bool:
    return max(-int(integers.min()), int(integers.max())) >= LARGEST_CODE


def _cells(table: Input) -> Iterator[tuple[np.ndarray, bool]]:
    """Each column's cells, and whether its type says that they are categories."""
    if not isinstance(table, nw.DataFrame):
        yield from ((cells, False) for cells in table.T)
        return
    for series in table.iter_columns():
        dtype = series.dtype
        if dtype.is_nested():
            raise TypeError(
                f"Column {series.name!r} of X is a {dtype}. Drop it, or take it apart."
            )
        if dtype.is_integer() and _is_long(series.fill_null(0)):
            yield np.array(series.to_list(), object), False
            continue
        if dtype.is_numeric() or dtype == nw.Boolean:
            series = series.cast(nw.Float64)
        yield series.to_numpy(), dtype in (nw.Categorical, nw.Enum)


def learn_column(
    cells: np.ndarray, name: str, is_category: bool
) -> tuple[Floats, Column]:
    """Decide what a fitted column is, and give its cells as floats."""
    values, places = _distinct(cells, name)
    kind, numbers = _as_numbers(values, digits=False)
    if numbers is not None and _are_amounts(values, numbers, is_category):
        _warn_of_merged(values, numbers, name)
        return numbers[places], Column(CODE if is_category and kind == NUMBER else kind)
    texts = [*map(_text, values)]
    if not is_category:
        _warn_of_amounts(texts, name)
    counts: Counter[str | None] = Counter()
    sizes = np.bincount(np.arange(len(texts))[places]).tolist()
    for text, count in zip(texts, sizes, strict=True):
        counts[text] += count
    levels = sorted(text for text, count in counts.items() if text and count > 1)
    return _encode(texts, levels)[places], Column(TEXT, levels)


def read_column(cells: np.ndarray, name: str, column: Column) -> Floats:
    """Read new cells as the fitted ones were, even if they come as another type."""
    if column.kind == TEXT:
        values, places = _distinct(cells.astype(object), name)
        # A CSV reader turns the code "007" into the number 7.
        padded = {str(int(t)): t for t in column.levels[::-1] if _DIGITS.fullmatch(t)}
        texts = [
            text if isinstance(value, str) else padded.get(text or "", text)
            for value, text in zip(values, map(_text, values), strict=True)
        ]
        return _encode(texts, column.levels)[places]
    values, places = _distinct(cells, name)
    kind, numbers = _as_numbers(values, digits=True)
    expected = NUMBER if column.kind == CODE else column.kind
    if numbers is None or (kind != expected and not np.isnan(numbers).all()):
        odd = (v for v in values if _as_number(v)[0] != expected)
        raise ValueError(
            f"Column {name!r} of X held {expected}s in the fit, but now holds "
            f"{next((v for v in odd if _text(v)), values[0])!r}. Convert it, or make "
            "such cells missing."
        )
    return numbers[places]


def _distinct(cells: np.ndarray, name: str) -> tuple[np.ndarray, Indices | slice]:
    """Objects are looked at once for each value, and other types all at once."""
    if cells.dtype.kind in "biufmM":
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


def _as_numbers(values: np.ndarray, digits: bool) -> tuple[str, Floats | None]:
    """The kind that all the values share. Text counts if it spells numbers or ISO
    dates; but plain digits may be postcodes, so they count only with `digits`."""
    if values.dtype.kind == "M":
        return DATE, (values - _EPOCH) / _DAY
    if values.dtype.kind == "m":
        return DURATION, values / _DAY
    if values.dtype.kind != "O":
        return NUMBER, values.astype(np.float64)
    kinds, numbers = set(), np.full(len(values), np.nan)
    for k, value in enumerate(values):
        if _text(value):
            kind, numbers[k] = _as_number(value)
            kinds.add(kind)
            if kind == TEXT or len(kinds) > 1:
                return TEXT, None
    if kinds and not digits and all(map(_is_digits, filter(_text, values))):
        return TEXT, None
    return min(kinds, default=NUMBER), numbers


def _as_number(value: Any) -> tuple[str, float]:
    if isinstance(value, str) and _ISO_DATE.fullmatch(value.strip()):
        try:
            value = datetime.datetime.fromisoformat(value.strip())
        except ValueError:  # such as 0000-00-00
            return TEXT, np.nan
    if hasattr(value, "start_time"):  # a period of pandas
        value = value.start_time
    if isinstance(value, datetime.time):
        return DURATION, (value.hour + value.minute / 60 + value.second / 3600) / 24
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return DATE, value.timestamp() / 86_400
    if isinstance(value, datetime.date | np.datetime64):
        return DATE, (np.datetime64(value) - _EPOCH) / _DAY
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return DURATION, np.timedelta64(value) / _DAY
    if isinstance(value, int):  # which may be beyond any float
        value = Decimal(value)
    spelled = isinstance(value, str) and _FLOAT.fullmatch(value.strip())
    if spelled or isinstance(value, Real | Decimal | np.bool_):
        return NUMBER, float(value)
    return TEXT, np.nan


def _is_digits(value: Any) -> bool:
    return isinstance(value, str) and value.strip().isdigit()


def _are_amounts(values: np.ndarray, numbers: Floats, is_category: bool) -> bool:
    """Whether a column can be kept as these numbers.

    Categories can if they are numbers that floats hold exactly. A column that is
    wholly missing cannot, since later rows might hold text there.
    """
    if not is_category:
        return not np.isnan(numbers).all()
    has_text = values.dtype.kind == "O" and any(isinstance(v, str) for v in values)
    return not (has_text or (np.abs(numbers) >= LARGEST_CODE).any())


def _text(value: Any) -> str | None:
    """None for a missing value. 7 and 7.0 have the same text."""
    if is_missing(value):
        return None
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value).strip() or None


def _encode(texts: list[str | None], levels: Sequence[str]) -> Floats:
    """Each text's place among the levels; `OTHER` if it has none, and NaN for None."""
    codes = {None: np.nan} | {level: k for k, level in enumerate(levels)}
    return np.array([codes.get(text, OTHER) for text in texts], np.float64)


def _warn_of_amounts(texts: list[str | None], name: str) -> None:
    """Numbers or dates that a stray word, or their format, has turned into text."""
    present = [text for text in texts if text]
    forms = _AMOUNT, _ISO_DATE, _OTHER_DATE
    amounts = [text for text in present if any(form.fullmatch(text) for form in forms)]
    if len(amounts) < max(_MANY_AMOUNTS, _AMOUNT_SHARE * len(present)):
        return
    if odd := next((text for text in present if _as_number(text)[0] == TEXT), None):
        warn(
            f"Column {name!r} of X looks like numbers or dates, but {odd!r} reads "
            "as neither, so each value is taken for a category. Convert the column, or "
            "name it in categorical_features."
        )


def _warn_of_merged(values: np.ndarray, numbers: Floats, name: str) -> None:
    """Codes such as "250.1" and "250.10", which spell one number."""
    if values.dtype.kind != "O":
        return
    spellings: dict[float, str] = {}
    for value, number in zip(values, numbers.tolist(), strict=True):
        if isinstance(value, str) and "." in value and _FLOAT.fullmatch(value.strip()):
            first = spellings.setdefault(number, value.strip())
            if first != value.strip():
                warn(
                    f"Column {name!r} of X is read as numbers, so {first!r} and "
                    f"{value!r} are the same. If they are codes, name the column in "
                    "categorical_features."
                )
                return
