"""A dict of columns that prints as a table."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import repeat
from typing import Any

import numpy as np
from scipy.special import expit

from pufast._counts import Counts
from pufast._inference.sampling import Sampling
from pufast._types import Floats

_MOST_ROWS = 60  # about a screen; a longer table shows its two ends
_END_ROWS = 10
_GAP = "..."
_NOTE_WIDTH = 72
_SHARES = "prevalence", "std_error", "prevalence_low", "prevalence_high"
# Jupyter and MathJax would otherwise typeset whatever stands between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


class Table(dict[str, np.ndarray]):
    """Columns of equal length, by name. `formats` are those of columns of numbers."""

    def __init__(
        self,
        columns: Any = (),
        formats: Mapping[str, str] | None = None,
        note: str = "",
    ) -> None:
        super().__init__(columns)
        self._formats, self.note = formats or {}, note

    def __reduce__(self) -> tuple[type, tuple[dict[str, np.ndarray]]]:
        """A pickle holds a plain dict, and so names no private class."""
        return dict, (dict(self),)

    def __repr__(self) -> str:
        if not self._is_rectangular():
            return super().__repr__()
        cells = self._cells()
        head, *body = align(cells.values(), [name in self._formats for name in cells])
        lines = [head, "-" * len(head), *body]
        if note := self._full_note():
            lines += ["", textwrap.fill(note, max(len(head), _NOTE_WIDTH))]
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str | None:
        if not self._is_rectangular():
            return None
        columns = []
        for name, (head, *body) in self._cells().items():
            style = f'style="text-align:{"right" if name in self._formats else "left"}"'
            columns.append([f"<th {style}>{escape(head)}</th>"])
            columns[-1] += [f"<td {style}>{escape(cell)}</td>" for cell in body]
        head, *body = (f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        return (
            f'<div class="{_NO_MATH}"><table><thead>{head}</thead>'
            f"<tbody>{''.join(body)}</tbody></table>"
            f"<p>{escape(self._full_note())}</p></div>"
        )

    def _is_rectangular(self) -> bool:
        """Whether the columns, which a caller may edit, are vectors of one length."""
        shapes = {getattr(column, "shape", ()) for column in self.values()}
        return len(shapes) == 1 and len(shapes.pop()) == 1

    def _length(self) -> int:
        return len(next(iter(self.values())))

    def _full_note(self) -> str:
        n = self._length()
        return printable(f"{n:,} rows in all. " * (n > _MOST_ROWS) + self.note).strip()

    def _cells(self) -> dict[str, list[str]]:
        """Each column's heading, and then the entries that are shown."""
        cells = {}
        for name, column in self.items():
            values, spec = np.asarray(column), self._formats.get(name, "")
            if len(values) > _MOST_ROWS:
                shown = [*values[:_END_ROWS], _GAP, *values[-_END_ROWS:]]
            else:
                shown = [*values]
            cells[name] = [_text(name, ""), *(_text(value, spec) for value in shown)]
        return cells


def count_table(
    groups: np.ndarray,
    counts: Counts,
    sampling: Sampling,
    level: float,
    is_whole: bool,
    **answers: Floats,
) -> Table:
    """The table of `count_hidden`. A review adds `answers`, of which `found` are no
    longer hidden. `is_whole` means no weights, so that numbers of rows are integers."""
    labeled, unlabeled = counts.labeled, counts.unlabeled
    left = np.array([counts.hidden, *counts.ends]) - answers.get("found", 0)
    hidden, low, high = np.maximum(left, 0)
    known = {"rows": labeled + unlabeled, "labeled": labeled, **answers}
    known = {
        name: v.astype(np.int64 if is_whole and (v % 1 == 0).all() else np.float64)
        for name, v in known.items()
    }
    estimates = {"hidden": hidden, "low": low, "high": high}
    shares = dict(zip(_SHARES, counts.prevalences(sampling), strict=True))
    formats = dict.fromkeys(known, count_format(known["rows"]))
    formats |= dict.fromkeys(estimates, count_format(np.fmax(hidden, high)))
    columns = {"group": groups.copy(), **known, **estimates, **shares}
    note = f"low to high is a {100 * level:g}% interval for hidden. {counts.basis}"
    return Table(columns, formats | dict.fromkeys(shares, ".4f"), note)


def precision_table(
    counts: Counts, flagged: float, sampling: Sampling, level: float
) -> Table:
    """The table of `precision_recall`, from the counts of unflagged and flagged rows,
    and the weight of the unlabeled rows that are `flagged`.

    The recall's log-odds are the difference of the two counts' logarithms, whose
    intervals add in quadrature.
    """
    among = np.array(["all", "unlabeled"], object)[int(sampling.pooled) :]
    known = np.outer(among == "all", counts.labeled)
    rows = known[:, 1] + counts.unlabeled[1]
    hidden = np.vstack([counts.hidden, counts.ends])
    missed, found = known.T[:, None] + hidden.T[..., None]
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = found / rows, found[0] / (found[0] + missed[0])
        up, down = (np.log(v.clip(1e-100)) for v in (found, missed))
        reach = np.hypot(up[1:] - up[0], down[:0:-1] - down[0])
        ends = expit(up[0] - down[0] + [[-1], [1]] * reach) + 0 * recall  # or NaN
    columns = {"among": among, "flagged": flagged + known[:, 1]}
    for name, values in ("precision", precision), ("recall", [recall, *ends]):
        columns |= zip((name, f"{name}_low", f"{name}_high"), values, strict=True)
    formats = dict.fromkeys([*columns][2:], ".3f") | {"flagged": ",.0f"}
    note = f"The intervals are {100 * level:g}%. {counts.basis}"
    return Table(columns, formats, note)


def align(columns: Iterable[Sequence[str]], right: Iterable[bool]) -> list[str]:
    """Lines of text from columns of cells, each set flush `right` or else left."""
    padded = [
        [*map(str.rjust if flush else str.ljust, cells, repeat(max(map(len, cells))))]
        for cells, flush in zip(columns, right, strict=True)
    ]
    return ["  ".join(row) for row in zip(*padded, strict=True)]


def count_format(counts: np.ndarray) -> str:
    """A format for counts: whole, unless all are so small that rounding hides much."""
    return ",.0f" if counts.dtype.kind in "iu" or (counts >= 100).any() else ",.1f"


def printable(text: str) -> str:
    """Line breaks and terminal codes in a caller's text are spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _text(value: Any, spec: str) -> str:
    is_number = spec and isinstance(value, np.number)
    return printable(format(value, spec) if is_number else str(value))
