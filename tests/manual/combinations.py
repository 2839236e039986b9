"""Write the manual's section on what goes with what, from the rules of a fit.

python tests/manual/combinations.py
"""

from pathlib import Path

from pufast import _rules as rules

PAGE = Path(__file__).parents[2] / "docs/reference/limits.md"
HEADING = "## What goes with what\n"
TEXT = """
An estimator takes any mixture of options and storage, except as this section says. A
line applies to a fit that has all the things that are joined by +. A number of columns
counts only those that vary. `fit` refuses these mixtures, and says what to do instead:

{}

These fits have no intervals, and nor has one that did not converge. `count_hidden`
gives the reason. For a model with a label frequency, [an audit](../guide/audit.md)
still gives them.

{}

These have intervals for c and the count, but not for the coefficients:

{}
"""


def either(traits):
    text = " or ".join(sorted(traits))
    return f"({text})" if len(traits) > 1 else text


def bullets(among):
    lines = []
    for rule in among:
        line = " + ".join(map(either, rule.when)) or "any estimator"
        exception = f", but not with {either(rule.unless)}"
        lines.append(f"- {line}" + exception * bool(rule.unless))
    return "\n".join(lines)


def page():
    written = PAGE.read_text(encoding="utf-8").partition(HEADING)[0]
    lists = rules.REFUSALS, rules.NO_INTERVALS, rules.NO_COEFFICIENT_INTERVALS
    return written + HEADING + TEXT.format(*map(bullets, lists))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
