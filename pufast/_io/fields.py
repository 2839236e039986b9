"""The kinds of fitted attribute: how each is written, and checked when it is read.

`read` raises ValueError with a phrase that follows the field's name.
"""

import math
import reprlib
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from pufast._types import Floats

# The length that each named axis has been found to have, in this file.
Sizes: TypeAlias = dict[str, int]

NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}
_LABEL_TYPES = {
    "bool": (bool,),
    **{f"{sign}int{bits}": (int,) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (float, int) for bits in (16, 32, 64)},
    "str": (str,),
    "object": (str, bool, int, float),
}


class Field(Protocol):
    def write(self, value: Any) -> Any: ...

    def read(self, value: Any, sizes: Sizes) -> Any: ...


def expect(holds: Any, expected: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"should be {expected}, but is {reprlib.repr(value)}")


def expect_keys(value: Any, required: Any, optional: Any = ()) -> None:
    expect(isinstance(value, dict), "an object", value)
    if missing := set(required) - value.keys():
        raise ValueError(f"lacks {min(missing)!r}")
    if unknown := value.keys() - {*required, *optional}:
        raise ValueError(f"has the unknown entry {min(unknown)!r}")


def write_float(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _fix_size(axis: int | str, length: int, sizes: Sizes) -> None:
    expected = sizes.setdefault(axis, length) if isinstance(axis, str) else axis
    if length != expected:
        raise ValueError(f"has {length} entries where {expected} are expected")


@dataclass(frozen=True)
class Numbers:
    """A float, or an array of them whose axes have fixed or named lengths."""

    shape: tuple[int | str, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    finite: bool = True
    rising: bool = False

    def write(self, value: Any) -> Any:
        array = np.asarray(value, dtype=np.float64)
        if np.isfinite(array).all():
            return array.tolist()
        return [*map(self.write, array)] if array.ndim else write_float(float(array))

    def read(self, value: Any, sizes: Sizes) -> Floats | float:
        array = np.array(self._nested(value, self.shape, sizes), dtype=np.float64)
        expect(np.isfinite(array).all() or not self.finite, "finite", value)
        outside = (array < self.low) | (array > self.high)
        expect(not outside.any(), f"between {self.low:g} and {self.high:g}", value)
        if self.rising:
            expect((array[1:] > array[:-1]).all(), "in rising order", value)
        return array if self.shape else float(array)

    def _nested(self, value: Any, shape: tuple[int | str, ...], sizes: Sizes) -> Any:
        if shape:
            expect(isinstance(value, list) and value, "a list with entries", value)
            _fix_size(shape[0], len(value), sizes)
            return [self._nested(entry, shape[1:], sizes) for entry in value]
        if isinstance(value, str) and value in NOT_FINITE:
            return NOT_FINITE[value]
        number = type(value) is float or (type(value) is int and abs(value) < 1e308)
        expect(number, "a number", value)
        return value


@dataclass(frozen=True)
class Whole:
    """An array of integers, or of flags written as 0 and 1."""

    numbers: Numbers
    dtype: type

    def write(self, value: Any) -> Any:
        return np.asarray(value, dtype=np.int64).tolist()

    def read(self, value: Any, sizes: Sizes) -> np.ndarray:
        array = np.asarray(self.numbers.read(value, sizes))
        expect((array == np.round(array)).all(), "whole numbers", value)
        return array.astype(self.dtype)


@dataclass(frozen=True)
class Count:
    """A non-negative integer, which may be the length of a named axis."""

    axis: str | None = None

    def write(self, value: Any) -> int:
        return int(value)

    def read(self, value: Any, sizes: Sizes) -> int:
        expect(type(value) is int and value >= 0, "a count", value)
        if self.axis is not None:
            length = sizes.setdefault(self.axis, value)
            expect(value == length, str(length), value)
        return value


@dataclass(frozen=True)
class Plain:
    """A flag or a string, perhaps one of a few."""

    kind: type
    choices: tuple[str, ...] = ()

    def write(self, value: Any) -> Any:
        return self.kind(value)

    def read(self, value: Any, sizes: Sizes) -> Any:
        expect(type(value) is self.kind, f"a {self.kind.__name__}", value)
        expect(not self.choices or value in self.choices, f"in {self.choices}", value)
        return value


@dataclass(frozen=True)
class Nullable:
    field: Field

    def write(self, value: Any) -> Any:
        return None if value is None else self.field.write(value)

    def read(self, value: Any, sizes: Sizes) -> Any:
        return None if value is None else self.field.read(value, sizes)


@dataclass(frozen=True)
class MaybeEmpty:
    """An array, which is written as null if it has no entries."""

    field: Field
    dtype: type = np.float64

    def write(self, value: Any) -> Any:
        return self.field.write(value) if np.size(value) else None

    def read(self, value: Any, sizes: Sizes) -> Any:
        return (
            np.empty(0, self.dtype) if value is None else self.field.read(value, sizes)
        )


@dataclass(frozen=True)
class Each:
    """A list, perhaps as long as a named axis. Axes met in an entry are its own."""

    field: Field
    axis: str | None = None

    def write(self, value: Any) -> list[Any]:
        return [*map(self.field.write, value)]

    def read(self, value: Any, sizes: Sizes) -> list[Any]:
        expect(
            isinstance(value, list) and None not in value, "a list of entries", value
        )
        if self.axis is not None:
            _fix_size(self.axis, len(value), sizes)
        return [self.field.read(entry, dict(sizes)) for entry in value]


@dataclass(frozen=True)
class Record:
    """A dict with exactly these fields, or an empty one, which is written as null."""

    fields: dict[str, Field]
    required: bool = False  # so that it may not be empty

    def write(self, value: dict[str, Any]) -> dict[str, Any] | None:
        return {name: self.fields[name].write(value[name]) for name in value} or None

    def read(self, value: Any, sizes: Sizes) -> dict[str, Any]:
        if value is None and not self.required:
            return {}
        return read_fields(self.fields, value, sizes)


@dataclass(frozen=True)
class Table:
    """A dense or sparse matrix, whose named axes have been met before."""

    shape: tuple[str, str]

    def write(self, value: Any) -> Any:
        if not sparse.issparse(value):
            return Numbers(self.shape).write(value)
        rows = sparse.lil_array(value)
        return {"columns": rows.rows.tolist(), "values": rows.data.tolist()}

    def read(self, value: Any, sizes: Sizes) -> Any:
        if not isinstance(value, dict):
            return Numbers(self.shape).read(value, sizes)
        expect_keys(value, ("columns", "values"))
        for rows in value.values():
            expect(isinstance(rows, list), "a list of rows", rows)
            _fix_size(self.shape[0], len(rows), sizes)
        width = sizes[self.shape[1]]
        data: list[float] = []
        indices, indptr = [], [0]
        for columns, values in zip(value["columns"], value["values"], strict=True):
            whole = isinstance(columns, list) and all(type(j) is int for j in columns)
            expect(whole, "a list of column numbers", columns)
            if columns or values != []:
                numbers = Numbers(("row",), 0, width - 1, rising=True)
                numbers.read(columns, {})
                data += np.ravel(Numbers((len(columns),)).read(values, {})).tolist()
            indices += columns
            indptr.append(len(indices))
        parts = np.array(data), np.array(indices, dtype=np.intp), indptr
        return sparse.csr_array(parts, shape=(len(indptr) - 1, width))


class Names:
    """A string for each feature."""

    def write(self, value: Any) -> list[str]:
        return [*map(str, value)]

    def read(self, value: Any, sizes: Sizes) -> np.ndarray:
        strings = isinstance(value, list) and all(type(name) is str for name in value)
        expect(strings, "a list of strings", value)
        _fix_size("features", len(value), sizes)
        return np.array(value, dtype=object)


class Labels:
    """The two classes in order, with the type that `predict` answers in."""

    def write(self, value: np.ndarray) -> dict[str, Any]:
        name = "str" if value.dtype.kind == "U" else value.dtype.name
        if name not in _LABEL_TYPES:
            raise ValueError(
                f"Labels of type {value.dtype} cannot be saved. Fit with numbers, "
                "booleans or strings for y."
            )
        labels = [x.item() if isinstance(x, np.generic) else x for x in value]
        return {"dtype": name, "values": labels}

    def read(self, value: Any, sizes: Sizes) -> np.ndarray:
        expect_keys(value, ("dtype", "values"))
        name, labels = value["dtype"], value["values"]
        expect(isinstance(name, str) and name in _LABEL_TYPES, "of a known type", name)
        expect(
            isinstance(labels, list)
            and len(labels) == 2
            and all(type(label) in _LABEL_TYPES[name] for label in labels)
            and isinstance(labels[0], str) == isinstance(labels[1], str)
            and labels[0] < labels[1],
            f"two {name} labels in rising order",
            labels,
        )
        try:
            with np.errstate(over="ignore"):
                array = np.array(labels, dtype=object).astype(name)
        except OverflowError:
            array = np.empty(0)
        expect(array.tolist() == labels, f"within the range of {name}", labels)
        return array


def read_fields(fields: dict[str, Field], value: Any, sizes: Sizes) -> dict[str, Any]:
    """Read an object that has exactly these fields."""
    expect_keys(value, fields)
    found = {}
    for name, field in fields.items():
        try:
            found[name] = field.read(value[name], sizes)
        except ValueError as error:
            raise ValueError(f"has an entry {name!r} that {error}") from None
    return found
