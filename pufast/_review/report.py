"""The text of `Review.summary`."""

import math
import textwrap

import numpy as np

from pufast._reports.summary import WIDTH, Summary, percents, text_table
from pufast._reports.table import count_format
from pufast._review.estimates import Estimates
from pufast._review.log import Log
from pufast._types import Flags, Indices

_OTHERWISE = "chosen otherwise"


def summarize_review(estimates: Estimates, level: float) -> Summary:
    data, log = estimates.data, estimates.log
    title = (
        f"Review: {data.n_rows:,} rows, {np.count_nonzero(data.labeled):,} labeled\n"
        + textwrap.fill(f"Ranked by {estimates.learner.name}.", WIDTH)
    )
    rows, positive = estimates.checked
    work = [
        [f"checked, {name}", f"{chosen.sum():,}", f"{positive[chosen].sum():,}"]
        for name, chosen in sources(log, rows).items()
        if chosen.any()
    ]
    if len(uncheckable := log.uncheckable()):
        work.append(["could not be checked", f"{len(uncheckable):,}", ""])
    work.append(["not yet checked", f"{np.count_nonzero(log.unanswered):,}", ""])

    table, found = estimates.count(level), estimates.found
    hidden = np.array([table[name][0] for name in ("hidden", "low", "high")])
    spec = count_format(np.append(hidden, found))
    counts = [
        ["positives found", format(table["found"][0], count_format(table["found"]))],
        ["positives still hidden", *(format(value, spec) for value in hidden)],
        ["recall", *(_recall(found, hidden[k]) for k in (0, 2, 1))],
    ]
    most = estimates.most_hidden(level)
    notes = [
        table.note.replace("low to high is", "The range is"),
        f"By the stopping test, which reached() uses, the recall is at least "
        f"{_recall(found, most)}, with {100 * level:g}% confidence, unless the ranking "
        "is worse than chance.",
    ]
    if len(uncheckable):
        of_unanswered = estimates.most_hidden(level, uncheckable=False)
        worst = _recall(found, of_unanswered + data.counts[uncheckable].sum())
        notes[1] += f" If every uncheckable row is positive, it is at least {worst}."
    if hidden[1] > most:
        notes[1] += " The random rounds contradict the test, so go by their count."
    elif estimates.draws:
        notes[1] += (
            " The table uses only the random rounds, so its range can be wider. Quote "
            "the test for the recall, and the table for a count."
        )
    if sources(log, rows)[_OTHERWISE].any():
        notes[1] += (
            f" Rows that were {_OTHERWISE} are no evidence for the test. They include "
            "those below an unanswered row in a list that next() gave."
        )
    parts = [
        title,
        text_table(["rows", "positive"], work),
        text_table(["estimate", *percents(level)], counts),
        *(textwrap.fill(note, WIDTH) for note in notes),
    ]
    return Summary("\n\n".join(parts))


def sources(log: Log, rows: Indices) -> dict[str, Flags]:
    """How each of these checked rows was chosen."""
    drawn, in_turn = log.drawn_at[rows] > 0, log.turn[rows] > 0
    return {
        "from the ranking": in_turn & ~drawn,
        "drawn at random": drawn,
        _OTHERWISE: ~in_turn & ~drawn,
    }


def _recall(found: float, hidden: float) -> str:
    """The recall as a percentage, rounded down so that it never claims too much."""
    recall = found / (found + hidden) if hidden else 1.0
    return f"{math.floor(1000 * recall + 1e-9) / 1000:.1%}"
