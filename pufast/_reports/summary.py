"""The table that `summary()` gives."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pufast._inference.sampling.base import Sampling
from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.uncertainty import Uncertainty
from pufast._reports.table import printable

Line = tuple[str, Sequence[float]]

_HIDDEN = "hidden positives"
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


class Section(NamedTuple):
    """Lines of (estimate, error, low, high), or of the estimate alone."""

    lines: Sequence[Line]
    heading: str = ""
    note: str = ""


class Fit(NamedTuple):
    model: str
    weight: float
    share: float  # of that weight, which is labeled
    survey: Mapping[str, Any]  # empty unless the fit is robust
    sampling: Sampling
    uncertainty: Uncertainty
    known: str
    form: str  # of P(y=1|x)
    has_labelling: bool


def coefficient_section(
    terms: Sequence[tuple[str, float]],
    uncertainty: Uncertainty,
    level: float,
    without: Sequence[int] = (),
) -> Section:
    """`terms` are the named coefficients, and then any intercept."""
    lines, notes = [(name, [value]) for name, value in terms], []
    if not uncertainty.reason:
        errors = uncertainty.standard_errors(), uncertainty.model_intervals(level)
        for (_, values), more in zip(lines, np.column_stack(errors), strict=False):
            values.extend(more)
    for place in sorted(without, reverse=True):
        del lines[place]
    if uncertainty.reason and uncertainty.kind != "undefined":
        notes.append(f"The coefficients have none: {uncertainty.reason}.")
    zeros = sum(not values[0] for name, values in lines if name != "intercept")
    if uncertainty.reason and zeros:
        lines = [line for line in lines if line[1][0]] or lines[-1:]
        notes.append(f"Not shown: {zeros:,} coefficients of 0.")
    if len(lines) > _MAX_TERMS:
        notes.append(f"Only the 30 largest of {len(lines):,} terms are shown.")
        lines = sorted(lines, key=lambda line: -abs(line[1][0]))[:30]
    return Section(lines, note=" ".join(notes))


def summarize(fit: Fit, sections: Sequence[Section], level: float) -> Summary:
    notes = [_GIVEN[fit.known] + _method(fit), *(section.note for section in sections)]
    if isinstance(fit.sampling, CaseControl):
        notes.insert(0, "Case-control: the estimates refer to the population.")
    if fit.survey.get("weighted"):
        notes.append("count_hidden, with the weights, gives the population's total.")
    note = " ".join(filter(None, notes))
    return Summary(
        _format_table(_title(fit), sections, _totals(fit, level), level, note)
    )


def _title(fit: Fit) -> str:
    rows = fit.survey.get("rows", fit.weight)
    labeled = fit.survey.get("labeled", fit.weight * fit.share)
    title = f"{fit.model}: {rows:,.0f} rows, {labeled:,.0f} labeled"
    if clusters := fit.survey.get("clusters"):
        title += f", in {clusters:,} clusters"
    return title + ", with sampling weights" * fit.survey.get("weighted", False)


def _totals(fit: Fit, level: float) -> dict[str, list[float]]:
    """Each is (estimate, low, high), or the estimate alone."""
    sampling, uncertainty = fit.sampling, fit.uncertainty
    hidden, unlabeled = _HIDDEN, fit.weight * (1 - fit.share)
    if fit.survey.get("weighted"):  # whose scale must not show
        hidden, unlabeled = "hidden per 1,000 unlabeled", 1000.0
    totals = {
        "label frequency c": [sampling.c],
        "class prior P(y=1)": [sampling.prior],
        hidden: [unlabeled * sampling.unlabeled_prior],
    }
    if uncertainty.kind != "undefined":
        intervals = (
            *sampling.intervals(uncertainty, fit.known, level)[:2],
            sampling.count_interval(uncertainty, fit.known, level, unlabeled),
        )
        for values, ends in zip(totals.values(), intervals, strict=True):
            values.extend(ends)
    if isinstance(sampling, CaseControl):  # c says only how large the two samples are
        del totals["label frequency c"]
    return totals


def _method(fit: Fit) -> str:
    uncertainty = fit.uncertainty
    if uncertainty.kind == "undefined":
        return f"No intervals: {uncertainty.reason}."
    method = _METHODS[uncertainty.kind]
    if len(uncertainty.mean) > 1 and not np.ptp(uncertainty.mean, axis=0).any():
        method = "posterior for c, joint Hessian for the coefficients"
    if fit.survey:
        method += ", made robust by the sandwich"
    labels = "is completely at random"
    if fit.has_labelling:
        labels = "depends on the labelling columns alone"
    return (
        f"Intervals: {method}. They assume that labelling {labels}, and that P(y=1|x) "
        f"is {fit.form}{' in the others' * fit.has_labelling}."
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def _format_table(
    title: str,
    sections: Sequence[Section],
    totals: dict[str, list[float]],
    level: float,
    note: str,
) -> str:
    names = [printable(name) for section in sections for name, _ in section.lines]
    width = max(map(len, [*names, *totals]))

    def line(name: str, cells: Iterable[str]) -> str:
        text = printable(name).ljust(width) + "".join(cell.rjust(12) for cell in cells)
        return text.rstrip()

    heads = ["estimate", "std. error", f"{50 - 50 * level:g}%", f"{50 + 50 * level:g}%"]
    head = line("", heads if len(totals["class prior P(y=1)"]) > 1 else heads[:1])
    rule = "-" * len(head)
    lines = [title, "", head, rule]
    for section in sections:
        lines += [f"{section.heading}:"] * bool(section.heading)
        lines += [line(name, map(_number, values)) for name, values in section.lines]
        lines.append(rule)
    for name, values in totals.items():
        estimate, *ends = (
            f"{v:,.0f}" if name == _HIDDEN else _number(v) for v in values
        )
        lines.append(line(name, [estimate, "", *ends]))
    return "\n".join([*lines, "", textwrap.fill(note, max(len(head), 66))])
