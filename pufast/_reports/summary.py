"""The table that `summary()` gives."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from pufast._inference.sampling.base import Sampling
from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.uncertainty import Uncertainty
from pufast._reports.table import printable

_MAX_TERMS = 1001  # a longer table is cut to its largest terms
_METHODS = {
    "posterior": "posterior, over c and the coefficients",
    "profile": "profile likelihood for c, joint Hessian for the coefficients",
    "given": "normal approximation",
}
_GIVEN = {
    "nothing": "",
    "c": "c was given. ",
    "prior": "The prior was given. ",
    "range of c": "A range was given for c. ",
    "range of prior": "A range was given for the prior. ",
}


class Summary(str):
    """Text that a prompt or a notebook shows as it is, without quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)  # a pickle names no private class


def summarize(
    title: str,
    terms: Sequence[tuple[str, float]],
    sampling: Sampling,
    uncertainty: Uncertainty,
    known: str,
    unlabeled: float,
    level: float,
) -> Summary:
    """`terms` are the named coefficients, and then any intercept."""
    rows = [(printable(name), [value]) for name, value in terms]
    totals = {
        "label frequency c": [sampling.c],
        "class prior P(y=1)": [sampling.prior],
        "hidden positives": [unlabeled * sampling.unlabeled_prior],
    }
    if uncertainty.kind == "undefined":
        note = f"No intervals: {uncertainty.reason}."
    else:
        intervals = sampling.intervals(uncertainty, known, level)
        for values, ends in zip(totals.values(), intervals, strict=True):
            values.extend(ends)
        method = _METHODS[uncertainty.kind]
        if len(uncertainty.mean) > 1 and not np.ptp(uncertainty.mean, axis=0).any():
            method = "posterior for c, joint Hessian for the coefficients"
        note = (
            f"Intervals: {method}. They assume that labeling is "
            "completely at random, and that P(y=1|x) is logistic."
        )
        if uncertainty.reason:
            note += f" The coefficients have none: {uncertainty.reason}."
    if not uncertainty.reason:
        errors = uncertainty.standard_errors(), uncertainty.model_intervals(level)
        for (_, values), more in zip(rows, np.column_stack(errors), strict=False):
            values.extend(more)
    elif zeros := sum(not value for name, value in terms if name != "intercept"):
        rows = [row for row in rows if row[1][0]] or rows[-1:]
        note += f" Not shown: {zeros:,} coefficients of 0."
    note = _GIVEN[known] + note
    if isinstance(sampling, CaseControl):  # c says only how large the two samples are
        del totals["label frequency c"]
        note = f"Case-control: the estimates refer to the population. {note}"
    return Summary(_format_table(title, rows, totals, level, note))


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def _format_table(
    title: str,
    terms: Sequence[tuple[str, Sequence[float]]],
    totals: dict[str, list[float]],
    level: float,
    note: str,
) -> str:
    """Terms have (estimate, error, low, high), totals (estimate, low, high).

    Either may have the estimate alone.
    """
    if len(terms) > _MAX_TERMS:
        note += f" Only the 30 largest of {len(terms):,} terms are shown."
        terms = sorted(terms, key=lambda term: -abs(term[1][0]))[:30]
    width = max(map(len, [*(name for name, _ in terms), *totals]))

    def line(name: str, cells: Iterable[str]) -> str:
        return (name.ljust(width) + "".join(cell.rjust(12) for cell in cells)).rstrip()

    heads = ["estimate", "std. error", f"{50 - 50 * level:g}%", f"{50 + 50 * level:g}%"]
    head = line("", heads if len(totals["hidden positives"]) > 1 else heads[:1])
    rule = "-" * len(head)
    lines = [title, "", head, rule]
    lines += [line(name, map(_number, values)) for name, values in terms]
    lines.append(rule)
    for name, values in totals.items():
        counted = name == "hidden positives"
        estimate, *ends = (f"{v:,.0f}" if counted else _number(v) for v in values)
        lines.append(line(name, [estimate, "", *ends]))
    return "\n".join([*lines, "", textwrap.fill(note, max(len(head), 66))])
