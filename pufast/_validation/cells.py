"""One column of a table, as floats."""

import datetime
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import OrdinalEncoder

from pufast._types import Floats, Indices
from pufast._validation.labels import is_missing
from pufast._warnings import warn

KINDS = NUMBER, DATE, DURATION, CODE, TEXT = (
    "number",
    "date",
    "duration",
    "code",
    "text",
)
OTHER = (
    -0.5
)  # for text that the fit saw once, or never; no whole code is mistaken for it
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


def learn_column(
    cells: np.ndarray, name: str, is_category: bool
) -> tuple[Floats, Column]:
    values, places = _distinct(cells, name)
    kind, numbers = _as_numbers(values, digits=False)
    if numbers is not None and _are_amounts(values, numbers, is_category):
        _warn_of_merged(values, numbers, name)
        return numbers[places], Column(CODE if is_category and kind == NUMBER else kind)
    texts = _as_texts(values)
    if not is_category:
        _warn_of_amounts(texts, name)
    counts: dict[str | None, int] = dict.fromkeys(texts, 0)
    for text, count in zip(
        texts, np.bincount(np.arange(len(texts))[places]).tolist(), strict=True
    ):
        counts[text] += count
    levels = sorted(text for text, count in counts.items() if text and count > 1)
    return _encode(texts, levels)[places], Column(TEXT, levels)


def read_column(cells: np.ndarray, name: str, column: Column) -> Floats:
    """A column may come as another type than in the fit, as one with gaps does."""
    if column.kind == TEXT:
        values, places = _distinct(cells.astype(object), name)
        # A CSV reader turns the code "007" into the number 7.
        padded = {str(int(t)): t for t in column.levels[::-1] if _DIGITS.fullmatch(t)}
        texts = [
            text if isinstance(value, str) else padded.get(text or "", text)
            for value, text in zip(values, _as_texts(values), strict=True)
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
    """Or codes that floats can hold. A column of gaps alone might be anything."""
    if not is_category:
        return not np.isnan(numbers).all()
    has_text = values.dtype.kind == "O" and any(isinstance(v, str) for v in values)
    return not (has_text or (np.abs(numbers) >= LARGEST_CODE).any())


def _text(value: Any) -> str | None:
    """None for a gap. A whole number reads the same as a float and as an integer."""
    if is_missing(value):
        return None
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value).strip() or None


def _as_texts(values: np.ndarray) -> list[str | None]:
    return [*map(_text, values)]


def _encode(texts: list[str | None], levels: Sequence[str]) -> Floats:
    encoder = OrdinalEncoder(
        categories=[[*levels] or [""]],
        handle_unknown="use_encoded_value",
        unknown_value=np.nan,
    ).set_output(transform="default")
    cells = np.array(texts, object)[:, None]
    codes = encoder.fit(np.array([levels[:1] or [""]], object)).transform(cells)[:, 0]
    return np.where([text is None for text in texts], np.nan, np.fmax(codes, OTHER))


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
