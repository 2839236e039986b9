"""Write the manual's page on what goes with what, from the rules that a fit applies.

python tests/manual/combinations.py
"""

from pathlib import Path

from pufast import _rules as rules

PAGE = Path(__file__).parents[2] / "docs/reference/combinations.md"
# What stands in the page for the parts of a message that depend on the fit.
FACTS = {"model": "the model", "name": "c or the prior", "or_default": ""}
FACTS |= {"container": "collection", "rows": "n", "width": "p"}
TEXT = """# What goes with what

An estimator takes any mixture of its options, with data in any storage, except as this
page says. A row of a table applies to a fit that has all the things in its first cell,
and none of those in its second. A number of columns counts only those that vary.

`python tests/manual/combinations.py` writes this page from the rules of `fit`.

## Refused

`fit` raises the error of the first row that applies, with advice on what to do instead.
A row that names a size or `label_features` applies after a first pass over X, and the
others before it.

{}

## Fitted without intervals

`summary()` and `count_hidden` give the reason, and a method that returns an interval
raises `ValueError`. So it is after a fit that did not converge. An
[audit](../guide/audit.md) gives intervals for the count, the prior and c of any
classifier that has a c.

{}

## Intervals for c and the count, but not for the coefficients

{}
"""


def either(traits):
    return " or ".join(sorted(traits))


def table(heading, among, with_error=False):
    lines = [f"| a fit with | unless it has | {heading} |", "|---|---|---|"]
    for rule in among:
        message = rule.message.replace(":,}", "}").replace("{value!r}", "…")
        message = message.format_map(FACTS).split(". ")[0].rstrip(".")
        if with_error:
            message = f"`{rule.error.__name__}`: {message}"
        when = "; ".join(map(either, rule.when)) or "any options"
        lines.append(f"| {when} | {either(rule.unless)} | {message} |")
    return "\n".join(lines)


def page():
    return TEXT.format(
        table("error", rules.REFUSALS, with_error=True),
        table("reason", rules.NO_INTERVALS),
        table("reason", rules.NO_COEFFICIENT_INTERVALS),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
