"""Write the manual's section on what goes with what, from the rules of a fit.

python tests/manual/combinations.py
"""

from pathlib import Path

from pufast import _rules as rules

PAGE = Path(__file__).parents[2] / "docs/reference/limits.md"
HEADING = "## What goes with what\n"
TEXT = """
An estimator takes any mixture of options and storage, except as this section says. A
number of columns counts only those that vary. `fit` refuses these mixtures, and its
error says what to do instead:

{}

These fits have no intervals, and nor has one that did not converge. `summary()` gives
the reason, and [an audit](../guide/audit.md) still gives intervals for the count.

{}

These have intervals for c and the count, but not for the coefficients:

{}
"""


def either(traits):
    return " or ".join(sorted(traits))


def bullets(among):
    lines = []
    for rule in among:
        first, *others = [*map(either, rule.when)] or ["any fit"]
        line = f"- {first[0].upper()}{first[1:]}"
        line += f" with {' and '.join(others)}" * bool(others)
        lines.append(line + f", except with {either(rule.unless)}" * bool(rule.unless))
    return "\n".join(lines)


def page():
    written = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    lists = rules.REFUSALS, rules.NO_INTERVALS, rules.NO_COEFFICIENT_INTERVALS
    return written + HEADING + TEXT.format(*map(bullets, lists))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
