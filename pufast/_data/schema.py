"""The `Schema` of a fitted X: its columns' names, and what each was read as."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np

from pufast._data.arguments import select
from pufast._data.features import is_readable, read_numbers
from pufast._data.words import Words
from pufast._types import Indices, Input, Matrix
from pufast._warnings import warn

# Stored models hold these words. A "code" is a number that names a category, and "text"
# is a string that does.
KINDS = "number", "date", "duration", "code", "text", "free text"
NUMBER, DATE, DURATION, CODE, CATEGORY, FREE_TEXT = KINDS
AMOUNTS = NUMBER, DATE, DURATION
OTHER = -0.5  # the code of a string that is no level of the fit; real codes are whole
_FEW_ROWS = 100  # of a DataFrame, whose cells may be turned into objects on the way
_MOST_NAMED = 5


class Column(NamedTuple):
    """How one column of a raw table is read as floats.

    Dates and durations are counted in days, a category is coded by its place among the
    `levels`, and free text becomes its part of the score of the row's words.
    """

    kind: str
    levels: Sequence[str] = ()
    # The share of the fitted cells that have no level, or no known word. A model that
    # 0.2.0 stored does not say, so nothing new can surprise it.
    rare: float = 1.0

    @property
    def is_categorical(self) -> bool:
        return self.kind in (CODE, CATEGORY)

    def level(self, code: float) -> str:
        """The category's name."""
        if self.kind == CODE:
            return f"{code:.15g}" if abs(code) < 1e15 else f"{code:.0f}"
        return "(rare or new)" if code == OTHER else self.levels[int(code)]


class Schema(NamedTuple):
    """What the columns of a fitted X are. Later rows are checked against it."""

    model: str = ""  # the name of the estimator, for messages
    width: int | None = None  # None if X is a list of documents or the like
    names: np.ndarray | None = None  # as text
    columns: Sequence[Column] = ()  # of a raw table
    words: Words | None = None  # of its free text
    # Whether the names were not all strings, so that scikit-learn sees none.
    is_numbered: bool = False

    @classmethod
    def of(cls, X: Input, model: str) -> Self:
        """The number of X's columns, and their names."""
        if (names := column_names(X)) is None:
            return cls(model, X.shape[1])
        is_numbered = not all(isinstance(name, str) for name in names)
        texts = np.array([*map(str, names)], object)
        return cls(model, len(names), texts, is_numbered=is_numbered)

    @property
    def strings(self) -> np.ndarray | None:
        """The names, if scikit-learn would see them."""
        return None if self.is_numbered else self.names

    @property
    def has_names(self) -> bool:
        """Whether there are any but 0, 1, 2, ..., which pandas gives to an array."""
        if self.names is None or not self.is_numbered:
            return self.names is not None
        return any(name != str(j) for j, name in enumerate(self.names))

    def attributes(self) -> dict[str, Any]:
        """Those of scikit-learn's two fitted attributes that apply."""
        both = {"n_features_in_": self.width, "feature_names_in_": self.strings}
        return {name: value for name, value in both.items() if value is not None}

    def feature_names(self) -> list[str]:
        """The columns' own names, or x0, x1, ..."""
        if self.names is None or not self.has_names:
            return [f"x{j}" for j in range(self.width or 0)]
        return [*map(str, self.names)]

    def select(self, argument: str, chosen: Any, X: Input) -> Indices:
        """The positions of the columns that an argument lists, in its order."""
        names = None if chosen is None else column_names(X)
        return select(argument, chosen, self.width or 0, names)

    def check(self, X: Input) -> None:
        """Refuse other columns than the fitted ones, in scikit-learn's words."""
        new, model = Schema.of(X, self.model), self.model
        if self.names is not None and new.names is not None:
            self._compare(new)
        if self.strings is None and new.strings is not None:
            warn(f"X has feature names, but {model} was fitted without feature names")
        elif self.strings is not None and new.strings is None:
            warn(
                f"X does not have valid feature names, but {model} was fitted with "
                "feature names"
            )
        if self.width not in (None, new.width):
            raise ValueError(
                f"X has {new.width} features, but {model} is expecting {self.width} "
                "features as input."
            )

    def _compare(self, new: Self) -> None:
        """Numbered columns that are others altogether may only have been renamed."""
        own, theirs = (np.asarray(schema.names).tolist() for schema in (self, new))
        if own == theirs:
            return
        message = "The feature names should match those that were passed during fit.\n"
        differences = {
            "unseen at fit time": {*theirs} - {*own},
            "seen at fit time, yet now missing": {*own} - {*theirs},
        }
        for kind, names in differences.items():
            shown = sorted(names)[:_MOST_NAMED] + ["..."] * (len(names) > _MOST_NAMED)
            lines = "".join(f"- {name}\n" for name in shown)
            message += lines and f"Feature names {kind}:\n{lines}"
        if not any(differences.values()):
            order = "Feature names must be in the same order as they were in fit.\n"
            raise ValueError(message + order)
        if not (self.is_numbered or new.is_numbered):
            raise ValueError(message)
        if self.is_numbered and new.is_numbered and self.width == new.width:
            warn(f"{message}The columns are read by position.")

    def matrix(self, X: Input) -> Matrix:
        """New rows of numbers, with the fitted columns."""
        if (rows := self._plain_rows(X)) is not None:
            return rows
        if is_frame := column_names(X) is not None:
            self.check(X)
        rows = read_numbers(X, self.model)
        if not is_frame:
            self.check(rows)
        return rows

    def _plain_rows(self, X: Input) -> np.ndarray | None:
        """Rows that plainly have the fitted columns; None if they need a closer look.

        The checks would be nine tenths of the prediction for one row.
        """
        if self.names is not None and not self.is_numbered:
            pandas = sys.modules.get("pandas")
            if not (pandas and type(X) is pandas.DataFrame and len(X) <= _FEW_ROWS):
                return None
            if X.columns.tolist() != self.names.tolist():
                return None
            X = X.to_numpy()
            with suppress(TypeError, ValueError):  # booleans beside numbers are objects
                X = X.astype(np.float64) if X.dtype.kind in "biuO" else X
        plain = type(X) is np.ndarray and X.ndim == 2 and len(X) and is_readable(X)
        return X if plain and X.shape[1] == self.width else None


def column_names(X: Input) -> list[Any] | None:
    """Those of a frame of any library, whatever their type; None for other rows."""
    if type(X) is np.ndarray:
        return None
    if hasattr(X, "iloc"):  # of pandas or Dask, which allow a name twice
        return X.columns.tolist() if X.ndim == 2 else None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame.columns if isinstance(frame, nw.DataFrame) else None
