"""The smooth model's effects, under the caller's names."""

from collections.abc import Collection, Sequence

import numpy as np

from pufast._design.view import GAP, INDICATORS, Basis
from pufast._reports.summary import Section
from pufast._reports.table import Table
from pufast._types import Floats
from pufast._validation.cells import Column

_BASELINE, _INTERACTIONS = _OWN_NAMES = "baseline", "interactions"
_MOST_LINES = 30


def explanation(
    names: Sequence[str], own: Floats, baseline: float, rest: Floats
) -> Table:
    columns = dict(zip(_set_apart(names), own.T, strict=True))
    columns |= {_BASELINE: np.full(len(rest), baseline), _INTERACTIONS: rest}
    note = "Each row adds up to its log-odds of being positive."
    return Table(columns, dict.fromkeys(columns, ".2f"), note)


def effect_section(
    names: Sequence[str], sizes: Floats, without: Collection[int]
) -> Section:
    """`sizes` may end with that of the interactions."""
    names = [*_set_apart(names), _INTERACTIONS]
    order = [j for j in np.argsort(-sizes, kind="stable") if j not in without]
    lines = [(names[j], [round(sizes[j], 3)]) for j in order[:_MOST_LINES]]
    heading = "effects, as the standard deviation that each gives the log-odds"
    note = f"Only the {_MOST_LINES} largest of {len(order):,} effects are shown."
    return Section(lines, heading, note * (len(order) > _MOST_LINES))


def column_names(
    basis: Basis, names: Sequence[str], columns: Sequence[Column]
) -> list[str]:
    """For each additive column of the basis."""
    named = []
    for term in basis.terms:
        name, column = names[term.column], columns[term.column]
        if term.kind == INDICATORS:
            named += [f"{name} = {column.level(code)}" for code in term.points]
        else:
            named += [f"{name} is missing" if term.kind == GAP else name] * term.width
    return named


def _set_apart(names: Sequence[str]) -> list[str]:
    """A column called "baseline" must not be mistaken for the baseline."""
    taken, result = {*names}, []
    for name in names:
        if name in _OWN_NAMES:
            while name in taken:
                name += " (column)"
        result.append(name)
    return result
