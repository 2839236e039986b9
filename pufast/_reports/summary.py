"""The layout of `summary()`."""

import textwrap
from collections.abc import Iterable, Sequence

_MAX_TERMS = 1001


class Summary(str):
    """Text that a prompt or a notebook shows as it is, without quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def format_table(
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
    head = line("", heads[: len(terms[0][1])])
    rule = "-" * len(head)
    lines = [title, "", head, rule]
    lines += [line(name, map(_number, values)) for name, values in terms]
    lines.append(rule)
    for name, values in totals.items():
        counted = name == "hidden positives"
        estimate, *ends = (f"{v:,.0f}" if counted else _number(v) for v in values)
        lines.append(line(name, [estimate, "", *ends]))
    return "\n".join([*lines, "", textwrap.fill(note, max(len(head), 66))])
