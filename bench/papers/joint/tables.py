"""The tables, in Markdown."""

import math
from collections.abc import Sequence
from statistics import fmean

from bench.papers.joint.methods import Method
from bench.papers.joint.published import PUBLISHED
from bench.papers.joint.scores import Mean, Score, overall_mean, set_mean

_TITLES = {
    "ae": "Table 2. Approximation error of the posterior (AE)",
    "lfe": "Table 3. Label-frequency error (LFE)",
    "seconds": "Table 4. Training time in seconds",
}
_ABSENT = "–"


def all_tables(scores: Sequence[Score], methods: Sequence[Method]) -> str:
    sections = {
        title: _measure_table(scores, methods, measure)
        for measure, title in _TITLES.items()
    }
    sections["Fits, and how many of them converged"] = _count_table(scores, methods)
    for method in methods:
        if method.budgeted:
            title = f"All methods on the tasks that {method.title} ran"
            sections[title] = _paired_table(scores, methods, method)
    return "\n".join(f"### {title}\n\n{table}" for title, table in sections.items())


def _measure_table(
    scores: Sequence[Score], methods: Sequence[Method], measure: str
) -> str:
    """Cells hold our mean, its standard error, and the published mean."""
    names = _names(scores)
    columns = []
    for method in methods:
        means = _set_means(scores, method, measure)
        published = PUBLISHED[measure].get(method.key, {})
        cells = [_cell(measure, means.get(name), published.get(name)) for name in names]
        theirs = fmean(published[name] for name in means) if published else None
        mean = _cell(measure, overall_mean([*means.values()]), theirs)
        some = "" if len(means) == len(names) else f" ({len(means)} sets)"
        columns.append([*cells, mean + some])
    return _markdown([*names, "**Mean**"], methods, columns)


def _count_table(scores: Sequence[Score], methods: Sequence[Method]) -> str:
    names = _names(scores)
    columns = []
    for method in methods:
        groups = [_select(scores, method, name) for name in names]
        groups.append([one for group in groups for one in group])
        columns.append(
            [f"{len(group)}, {sum(one.converged for one in group)}" for group in groups]
        )
    return _markdown([*names, "**All**"], methods, columns)


def _paired_table(
    scores: Sequence[Score], methods: Sequence[Method], slow: Method
) -> str:
    tasks = {(one.name, one.c, one.run) for one in scores if one.method == slow.key}
    shared = [one for one in scores if (one.name, one.c, one.run) in tasks]
    columns = [
        [
            _cell(
                measure, overall_mean([*_set_means(shared, method, measure).values()])
            )
            for measure in _TITLES
        ]
        for method in methods
    ]
    return _markdown(["AE", "LFE", "seconds"], methods, columns)


def _names(scores: Sequence[Score]) -> list[str]:
    return sorted({one.name for one in scores})


def _select(scores: Sequence[Score], method: Method, name: str) -> list[Score]:
    return [one for one in scores if one.method == method.key and one.name == name]


def _set_means(
    scores: Sequence[Score], method: Method, measure: str
) -> dict[str, Mean]:
    groups = {name: _select(scores, method, name) for name in _names(scores)}
    return {name: set_mean(group, measure) for name, group in groups.items() if group}


def _cell(measure: str, mean: Mean | None, published: float | None = None) -> str:
    text = _ABSENT
    if mean is not None:
        digits = 3
        if measure == "seconds":  # two significant figures
            digits = max(1 - math.floor(math.log10(max(mean.value, 1e-6))), 0)
        text = _number(mean.value, digits)
        if not math.isnan(mean.error):
            text += f" ({_number(mean.error, digits)})"
    if published is not None:
        text += f" / *{_number(published, 2 if measure == 'seconds' else 3)}*"
    return text


def _number(value: float, digits: int) -> str:
    return f"{value:.{digits}f}".replace("0.", ".", value < 1)


def _markdown(
    labels: Sequence[str], methods: Sequence[Method], columns: Sequence[Sequence[str]]
) -> str:
    rows = [
        ["", *(method.title for method in methods)],
        ["---"] * (1 + len(methods)),
        *zip(labels, *columns, strict=True),
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
