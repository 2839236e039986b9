"""A log as a table, which is a stored format: see docs/reference/file-format.md.

The table may have been through a spreadsheet, so its lines may be sorted, its numbers
may be floats or text, and it may have further columns.
"""

import hashlib
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from pufast._audit.answers import read_answers
from pufast._data.data import Data, concatenate
from pufast._data.features import as_frame, column_names
from pufast._data.labels import as_array
from pufast._data.tables import cell_numbers, cell_text
from pufast._inference.checks import Check
from pufast._reports.table import Table
from pufast._review.log import Lines, Log
from pufast._types import Flags, Floats, Indices, Input
from pufast._warnings import warn

_COLUMNS = "step", "event", "row", "answer", "round", "weight", "turn", "fingerprint"
_ANSWERED, _DRAWN = "answered", "drawn"
_DIGITS = 8  # of a digest, in hexadecimal
_REMEDY = (
    "Restore the log as Review.log() gave it. To keep only its answers, start a new "
    "review and pass them to record."
)


def fingerprint(data: Data, check: Check) -> str:
    """The number of rows, digests of y and of X, and the names of any arguments that a
    count depends on. Letters keep it from being read as a number."""
    rates = (name for name, rate in check._asdict().items() if rate < 1)
    labels = _digest([np.packbits([data.labeled, data.has_weight()]).tobytes()])
    columns = sorted(_digest([cells]) for cells in _column_bytes(data.X))
    rows = f"r{data.n_rows}-y{labels}-x{_digest(map(str.encode, columns))}"
    return "+".join([rows, *data.keywords, *rates])


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:_DIGITS]


def _column_bytes(X: Input) -> Iterator[bytes]:
    """Each column's bytes, whatever its container. float32 hides a CSV's rounding."""
    columns: Iterable[np.ndarray]
    if sparse.issparse(X):
        (X := X.copy()).eliminate_zeros()
        yield from (places.astype("<i8").tobytes() for places in (X.indptr, X.indices))
        columns = [X.data]
    elif isinstance(frame := as_frame(X), nw.DataFrame):
        columns = (as_array(series.to_native()) for series in frame.iter_columns())
    else:
        table = np.array(X, object) if isinstance(X, list | tuple) else as_array(X)
        columns = table.reshape(len(table), -1).T
    for cells in columns:
        if cells.dtype.kind not in "biufmM":
            cells = cells.astype(object)
        if len(cells) and isinstance(cells[0], np.ndarray):  # as for embeddings
            cells = np.array([str(np.ravel(cell).tolist()) for cell in cells], object)
        if (numbers := cell_numbers(cells)[1]) is None:
            text = "\0".join(cell_text(cell) or "" for cell in cells.tolist())
            yield " ".join(text.split()).encode(errors="replace")
            continue
        with np.errstate(over="ignore"):
            single = numbers.astype("<f4") + np.float32(0)  # which turns -0 into 0
        yield np.where(np.isnan(single), np.float32("nan"), single).tobytes()


def write_log(log: Log, mark: str) -> Table:
    """The log as a table, with the rows' fingerprint, `mark`, on each line."""
    row, answer, number, weight = concatenate(log.lines)
    step, event = np.arange(1, len(row) + 1), np.where(number, _DRAWN, _ANSWERED)
    turn = log.turn[row] * (log.answered_at[row] == step)
    values = step, event, row, answer, number, weight, turn, np.full(len(row), mark)
    formats = dict.fromkeys(_COLUMNS[:1] + _COLUMNS[2:-1], ".0f")
    return Table(zip(_COLUMNS, values, strict=True), formats)


def read_log(table: Input, log: Log, labeled: Flags, mark: str) -> None:
    """Replay a table into an empty log, if it is whole and is of these rows."""
    cells = _read_cells(table)
    if (cells["step"] == "").any():
        raise _damaged("a line has no step, as if it had been added by hand")
    _check_fingerprint({*cells["fingerprint"].tolist()}, mark)
    step = _whole("step", cells)
    cells = {name: column[np.argsort(step)] for name, column in cells.items()}
    if len(odd := np.flatnonzero(np.sort(step) != np.arange(1, len(step) + 1))):
        raise _damaged(f"its step {odd[0] + 1:,} is missing, or another is repeated")
    row, number, weight, turn = (
        _whole(name, cells) for name in ("row", "round", "weight", "turn")
    )
    is_odd = (cells["row"] == "") | (row >= len(labeled))
    is_odd |= cells["event"] != np.where(number, _DRAWN, _ANSWERED)
    if is_odd.any():
        raise _damaged(f"the row or the event of step {is_odd.argmax() + 1:,} is wrong")
    answer = _numbers("answer", cells)
    answer = read_answers("The log's answer", answer, labeled, row, _REMEDY)

    edges = [*np.flatnonzero(np.diff(number, prepend=-1)), len(row)]
    for start, stop in pairwise(edges):
        _replay(log, Lines._make(v[start:stop] for v in (row, answer, number, weight)))
    log.turn[row[turn > 0]], log.turns = turn[turn > 0], int(turn.max(initial=0))
    # Answers that were typed into the lines of a draw come last.
    typed = (number > 0) & ~np.isnan(answer) & (answer != log.answer[row])
    log.add_answers(row[typed], answer[typed])
    log.take_turns()


def _replay(log: Log, lines: Lines) -> None:
    if not (number := lines.round[0]):
        return log.add_answers(lines.row, lines.answer)
    frame = log.undrawn()
    is_drawn = len(np.intersect1d(lines.row, frame)) == len(lines.row)
    is_whole = lines.weight.min() > 0 and lines.weight.sum() == len(frame)
    if not (is_drawn and is_whole and number == len(log.rounds) + 1):
        raise _damaged(f"its round {number} is no draw from the rows that were left")
    return log.add_round(lines.row, lines.weight)


def _read_cells(table: Input) -> dict[str, np.ndarray]:
    """The log's own columns as text, without any lines that are blank in all."""
    if isinstance(table, list) and all(isinstance(line, Mapping) for line in table):
        names = table[0] if table else _COLUMNS
        table = {name: [line.get(name) for line in table] for name in names}
    names = [*table] if isinstance(table, Mapping) else column_names(table)
    if names is None:
        raise TypeError(
            "log must be the table that Review.log() gave, as a dict of columns or a "
            f"DataFrame; got {type(table).__name__}. Read a file first, as with "
            "pandas.read_csv."
        )
    if missing := [name for name in _COLUMNS if name not in names]:
        raise ValueError(
            f"The log has no column {missing[0]!r}, but only {reprlib.repr(names)}. If "
            "it was read from a file, check the separator and the header line."
        )
    columns = [np.ravel(as_array(table[name])).tolist() for name in _COLUMNS]
    if len({*map(len, columns)}) > 1:
        raise _damaged("its columns differ in length")
    cells = np.array([[_text(cell) for cell in column] for column in columns], object)
    return dict(zip(_COLUMNS, cells[:, (cells != "").any(axis=0)], strict=True))


def _text(cell: object) -> str:
    text = cell_text(cell) or ""
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def _numbers(name: str, cells: Mapping[str, np.ndarray]) -> Floats:
    try:
        return np.array([float(cell or "nan") for cell in cells[name]])
    except ValueError as error:
        raise _damaged(f"its column {name!r} must hold numbers, but {error}") from None


def _whole(name: str, cells: Mapping[str, np.ndarray]) -> Indices:
    """A column of the log as non-negative integers, with 0 for a blank."""
    values = np.nan_to_num(_numbers(name, cells))
    if len(odd := values[(values < 0) | (values > 2**53) | (values % 1 > 0)]):
        raise _damaged(f"its column {name!r} holds {odd[0]:g}")
    return values.astype(np.intp)


def _check_fingerprint(marks: set[str], mark: str) -> None:
    """Refuse a log of other rows, and warn of arguments that have been left out."""
    stored, *had = min(marks, default=mark).split("+")
    rows, *given = mark.split("+")
    own, theirs = rows.split("-"), stored.split("-")
    if len(theirs) != 3 or len(marks) > 1:
        raise _damaged("its lines do not share one fingerprint")
    if own == theirs:
        if lost := ", ".join(name for name in had if name not in given):
            warn(
                f"The log is of a review that was given {lost}. A log does not hold "
                "their values, so pass them again, or the counts will ignore them."
            )
        return
    if theirs[0] != own[0]:
        cause = f"it is of {theirs[0][1:]} rows, and X has {own[0][1:]}"
    elif theirs[1] != own[1]:
        cause = (
            "y marks other rows, other rows have a weight of 0, or the rows are in "
            "another order. Pass y as it was when the review began, without the "
            "positives that were found since. To change y, start a new review, and "
            "pass the log's answers to record"
        )
    else:
        cause = (
            "X has other values, or another order. If it holds the same rows in the "
            f"same order, and only its columns changed, set the log's fingerprint to "
            f"{mark!r}"
        )
    raise ValueError(f"The log is of other rows: {cause}.")


def _damaged(cause: str) -> ValueError:
    return ValueError(f"The log is damaged: {cause}. {_REMEDY}")
