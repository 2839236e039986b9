"""The text that `summary()` gives, before and after an audit."""

import math
import textwrap
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import chi2

from pufast._audit.counts import NO_DRAW, describe_check
from pufast._counts import own_count
from pufast._data.arguments import check_level
from pufast._data.tables import NUMBER
from pufast._inference.checks import EXACT
from pufast._inference.propensity import Propensity
from pufast._inference.sampling import VAGUE_RATIO
from pufast._reports.coefficients import (
    INTERACTIONS,
    Coefficients,
    class_columns,
    column_kinds,
    reference_note,
    set_apart,
)
from pufast._reports.table import align, count_format, printable
from pufast._result.predictors import GAM
from pufast._result.result import Audit, Result
from pufast._types import Indices

_HIDDEN = "hidden positives"
WIDTH = 66  # of the notes
_MOST_LINES = 30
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


class _Section(NamedTuple):
    """Named lines of (estimate, error, low, high), or of the estimate alone."""

    lines: Sequence[tuple[str, Any]]
    heading: str = ""
    note: str = ""


def summarize(result: Result, level: float) -> Summary:
    """A table of the estimates and their intervals, and what those assume."""
    level = check_level(level)
    if result.audit:
        return _summarize_audit(result, result.audit, level)
    sampling, survey = result.sampling, result.survey
    smooth = isinstance(result.predictor, GAM)
    sections = [_effect_section(result) if smooth else _class_section(result, level)]
    if smooth and (pairs := _pair_section(result)).lines:
        sections.append(pairs)
    if result.propensity:
        sections.append(_propensity_section(result, result.propensity, level))
    notes = [sampling.note, _GIVEN[sampling.known] + _method(result, smooth)]
    notes += [*(section.note for section in sections), reference_note(result)]

    weight, share, _ = result.fingerprint
    rows, labeled = survey[:2] if survey else (weight, weight * share)
    title = f"{result.schema.model}: {rows:,.0f} rows, {labeled:,.0f} labeled"
    if survey and survey.clusters:
        title += f", in {survey.clusters:,} clusters"
    if survey and survey.strata:
        title += f", from {survey.strata:,} strata"
    hidden, unlabeled = _HIDDEN, weight * (1 - share)
    if survey and survey.weighted:  # the weights' scale must not show
        title += ", with sampling weights"
        notes.append("count_hidden, with the weights, gives the population's total.")
        hidden, unlabeled = "hidden per 1,000 unlabeled", 1000.0

    of_c, of_prior = [sampling.c], [sampling.prior]
    count = [unlabeled * sampling.unlabeled_prior]
    heads = ["estimate", "std. error", *percents(level)]
    if result.uncertainty.kind == "undefined":
        heads = heads[:1]
    else:
        intervals = result.intervals(level)
        of_c += intervals[0]
        of_prior += intervals[1]
        count += sampling.count_interval(result.uncertainty, level, unlabeled)
    totals = sampling.estimates(of_c, of_prior) | {hidden: count}

    cells = [[name, *map(_number, v)] for part in sections for name, v in part.lines]
    for name, values in totals.items():
        write = "{:,.0f}".format if name == _HIDDEN else _number
        estimate, *ends = map(write, values)
        cells.append([name, estimate, "", *ends])
    head, *body = _align(heads, cells, 10)
    lines = [title, "", head, rule := "-" * len(head)]
    for section in sections:
        lines += [f"{section.heading}:"] * bool(section.heading)
        lines += [*body[: len(section.lines)], rule]
        del body[: len(section.lines)]
    note = textwrap.fill(" ".join(filter(None, notes)), max(len(head), WIDTH))
    return Summary("\n".join([*lines, *body, "", *_column_lines(result), note]))


def _column_lines(result: Result) -> list[str]:
    """A line for each column of a raw table, or one for all if they are numbers."""
    if not (kinds := column_kinds(result)):
        return []
    if {*kinds.values()} == {NUMBER}:
        return ["Every column was read as a number.", ""]
    columns = [[f"  {printable(name)}" for name in kinds], [*kinds.values()]]
    lines = (line.rstrip() for line in align(columns, [False, False]))
    return ["The columns were read as:", *lines, ""]


def _class_section(result: Result, level: float) -> _Section:
    terms = Coefficients.of_class(result)
    shown = class_columns(result, np.arange(len(terms.values)))
    shown = shown if result.predictor.fit_intercept else shown[:-1]
    return _coefficient_section(terms, shown, level)


def _propensity_section(
    result: Result, propensity: Propensity, level: float
) -> _Section:
    terms, note = Coefficients.of_propensity(result), ""
    lines = _coefficient_section(terms, np.arange(len(terms.values)), level).lines
    if len(propensity.mean):  # the intercept alone then has no errors
        lines = [*lines[:-1], ("intercept", [propensity.intercept])]
    if propensity.freedom:
        p = chi2.sf(propensity.statistic, propensity.freedom)
        note = (
            f"Wald test against a constant c: chi-squared = {propensity.statistic:.1f} "
            f"on {propensity.freedom} df, p {'< 0.0001' if p < 1e-4 else f'= {p:.2g}'}."
        )
    heading = "labelling effects, on the log-odds that a positive gets its label"
    return _Section(lines, heading, note)


def _coefficient_section(terms: Coefficients, shown: Indices, level: float) -> _Section:
    """A line for each of the terms that are `shown`, unless there are too many."""
    values, reason, notes = terms.values, terms.uncertainty.reason, []
    if reason and terms.uncertainty.kind != "undefined":
        notes.append(f"The coefficients have none: {reason}.")
    zeros = np.count_nonzero(values[shown[shown < len(values) - 1]] == 0)
    if zeros and (reason or len(shown) > _MAX_TERMS):
        shown = shown[values[shown] != 0] if values[shown].any() else shown[-1:]
        notes.append(f"Not shown: {zeros:,} coefficients of 0.")
    if len(shown) > _MAX_TERMS:
        notes.append(
            f"Only the {_MOST_LINES} largest of {len(shown):,} terms are shown."
        )
        shown = shown[np.argsort(-np.abs(values[shown]), kind="stable")[:_MOST_LINES]]
    table = values[None] if reason else np.vstack([values, terms.errors(level)[:3]])
    lines = [(terms.names[j], table[:, j]) for j in shown]
    return _Section(lines, note=" ".join(notes))


def _effect_section(result: Result) -> _Section:
    model, names = result.predictor, [*set_apart(result.feature_names()), INTERACTIONS]
    sizes = model.effects.sizes[: None if model.has_interactions else -1]
    order = class_columns(result, np.argsort(-sizes, kind="stable"))
    lines = [(names[j], [round(sizes[j], 3)]) for j in order[:_MOST_LINES]]
    heading = "effects, as the standard deviation that each gives the log-odds"
    note = f"Only the {_MOST_LINES} largest of {len(order):,} effects are shown."
    return _Section(lines, heading, note * (len(order) > _MOST_LINES))


def _pair_section(result: Result) -> _Section:
    effects, names = result.predictor.effects, set_apart(result.feature_names())
    pairs = zip(effects.pairs, effects.pair_sizes.round(3), strict=False)
    lines = [(f"{names[i]} * {names[j]}", [size]) for (i, j), size in pairs]
    return _Section(lines, "the strongest pairs among those interactions")


def _method(result: Result, smooth: bool) -> str:
    uncertainty, uneven = result.uncertainty, bool(result.propensity)
    if uncertainty.kind == "undefined":
        return f"No intervals: {uncertainty.reason}."
    method = _METHODS[uncertainty.kind]
    if len(uncertainty.mean) > 1 and not np.ptp(uncertainty.mean, axis=0).any():
        method = "posterior for c, joint Hessian for the coefficients"
    if result.survey:
        method += ", made robust by the sandwich"
    labels = "is completely at random"
    if uneven:
        labels = "depends on the labelling columns alone"
    return (
        f"Intervals: {method}. They assume that labelling {labels}, and that P(y=1|x) "
        f"is {'smooth' if smooth else 'logistic'}{' in the others' * uneven}."
    )


def _summarize_audit(result: Result, audit: Audit, level: float) -> Summary:
    total, (of_c, of_prior) = audit.total, result.intervals(level)
    c, prior = total.estimates(result.sampling, total.hidden)
    audited = total.hidden, *total.interval(level)
    modelled = own_count(result, audit, level)
    counts = count_format(np.nan_to_num([*audited, *modelled]))
    lines = {_HIDDEN: (audited, counts), "  by the model alone": (modelled, counts)}
    lines |= result.sampling.estimates(((c, *of_c), ".4g"), ((prior, *of_prior), ".4g"))
    cells = [
        [name, *("" if math.isnan(value) else format(value, spec) for value in values)]
        for name, (values, spec) in lines.items()
    ]
    table = text_table(["estimate", *percents(level)], cells)
    unit = "in the population" if result.survey and result.survey.weighted else "rows"
    title = (
        f"AuditedClassifier: {total.labeled + total.unlabeled:,.0f} {unit}, "
        f"{total.labeled:,.0f} labeled\nOf {len(audit.checked.rows):,} audited rows, "
        f"{np.count_nonzero(audit.checked.positive):,} were positive."
    )
    basis = (
        "The audit's intervals are for the fitted rows. They assume only that the "
        "audited rows were drawn at random, and "
    )
    is_exact = total.check == EXACT
    rates = describe_check(total.check)
    basis += "checked without error." if is_exact else f"take {rates}."
    if result.survey or audit.clusters:
        basis += " For the population's, use count_hidden with population=True."
    notes = [_verdict(audited, modelled), basis]
    if audit.lacks_draw:
        notes = [NO_DRAW]
    paragraphs = (textwrap.fill(note, WIDTH) for note in notes)
    return Summary("\n\n".join([title, table, *paragraphs]))


def _verdict(audited: tuple[float, ...], modelled: tuple[float, ...]) -> str:
    """Say whether the two counts agree: whether the interval for their gap holds 0."""
    gap = modelled[0] - audited[0]
    ours, theirs = (2, 1) if gap > 0 else (1, 2)  # the ends that face each other
    reach = audited[ours] - audited[0], np.nan_to_num(modelled[theirs] - modelled[0])
    if abs(gap) > math.hypot(*reach):
        return (
            f"The audit contradicts the model's own count, which is too "
            f"{'high' if gap > 0 else 'low'}. Either the chance of a label differs "
            "between positives, or the model's form is wrong. Use the audited count."
        )
    low, high = modelled[1:]
    if high > VAGUE_RATIO * low and high - low > audited[2] - audited[1]:
        return (
            "The model alone could not tell how many positives are hidden: its "
            "interval is too wide to confirm or to contradict. Use the audited count."
        )
    return "The audit agrees with the model's own count, to within their errors."


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def percents(level: float) -> list[str]:
    return [f"{50 - 50 * level:g}%", f"{50 + 50 * level:g}%"]


def text_table(heads: list[str], rows: list[list[str]]) -> str:
    head, *body = _align(heads, rows, 12)
    return "\n".join([head, "-" * len(head), *body])


def _align(heads: list[str], rows: list[list[str]], width: int) -> list[str]:
    """Lines of a table. A row is a name, then up to a cell a head, at least `width`."""
    head = ["", *(name.rjust(width) for name in heads)]
    names, *columns = [*zip_longest(head, *rows, fillvalue="")][: len(head)]
    lines = align([[*map(printable, names)], *columns], [False] + [True] * len(heads))
    return [line.rstrip() for line in lines]
