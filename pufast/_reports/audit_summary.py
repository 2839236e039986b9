"""The text that an audited model's `summary()` gives."""

import math
import textwrap
from typing import NamedTuple

import numpy as np

from pufast._reports.summary import Summary
from pufast._reports.table import Table, count_format

_WIDTH = 66  # as the plain summary's


class Estimates(NamedTuple):
    """Each is (estimate, low, high), and the ends are NaN if they are not defined."""

    audited: tuple[float, float, float]  # hidden positives
    modelled: tuple[float, float, float]  # the same, by the first stage alone
    frequency: tuple[float, float, float] | None  # not shown for case-control samples
    prior: tuple[float, float, float]


def summarize_audit(title: str, estimates: Estimates, level: float) -> Summary:
    counts = count_format(np.nan_to_num([*estimates.audited, *estimates.modelled]))
    lines = [
        ("hidden positives", estimates.audited, counts),
        ("  by the model alone", estimates.modelled, counts),
        ("label frequency c", estimates.frequency, ".4g"),
        ("class prior P(y=1)", estimates.prior, ".4g"),
    ]
    cells = [
        [name, *("" if math.isnan(value) else format(value, spec) for value in values)]
        for name, values, spec in lines
        if values is not None
    ]
    heads = ["estimate", f"{50 - 50 * level:g}%", f"{50 + 50 * level:g}%"]
    columns = zip(
        ["", *(head.rjust(12) for head in heads)], np.transpose(cells), strict=True
    )
    table = Table(columns, {head.rjust(12): "" for head in heads})
    basis = (
        "The audit's intervals are for the fitted rows. They assume only that the "
        "audited rows were drawn at random, and checked without error."
    )
    verdict = _verdict(estimates.audited, estimates.modelled)
    notes = [textwrap.fill(note, _WIDTH) for note in (verdict, basis)]
    return Summary("\n\n".join([title, repr(table), *notes]))


def _verdict(audited: tuple[float, ...], modelled: tuple[float, ...]) -> str:
    """Whether the interval for the gap between the two counts leaves out 0."""
    gap = modelled[0] - audited[0]
    ours, theirs = (2, 1) if gap > 0 else (1, 2)  # the ends that face each other
    reach = audited[ours] - audited[0], np.nan_to_num(modelled[theirs] - modelled[0])
    if abs(gap) <= math.hypot(*reach):
        return "The audit agrees with the model's own count, to within their errors."
    return (
        f"The audit contradicts the model's own count, which is too "
        f"{'high' if gap > 0 else 'low'}. Either the chance of a label differs between "
        "positives, or the model's form is wrong. Use the audited count."
    )
