"""The text of `Review.summary`."""

import math
import textwrap

import numpy as np

from pufast._reports.summary import WIDTH, Summary, percents, text_table
from pufast._reports.table import count_format
from pufast._review.estimates import Estimates
from pufast._review.log import Log
from pufast._types import Flags, Indices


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

    table, found = estimates.total(level), estimates.found
    hidden = np.array([table[name][0] for name in ("hidden", "low", "high")])
    spec = count_format(np.append(hidden, found))
    counts = [
        ["positives found", format(table["found"][0], count_format(table["found"]))],
        ["positives still hidden", *(format(value, spec) for value in hidden)],
        ["recall", *(f"{_recall(found, hidden[k]):.1%}" for k in (0, 2, 1))],
    ]
    most = estimates.ranking_bound(level) + estimates.uncheckable_bound(level)
    notes = [table.note + " The counts are weighted." * (data.weight is not None)]
    stopping = (
        f"The test of reached vouches for a recall of "
        f"{math.floor(1000 * _recall(found, most)) / 1000:.1%}, with {100 * level:g}% "
        "confidence. It assumes that the ranking is no worse than chance, and takes no "
        "evidence from rows that were chosen otherwise."
    )
    if len(uncheckable):
        stopping += " The model speaks for the rows that could not be checked."
    if hidden[1] > most:
        stopping += " The random rounds contradict it, so go by their count."
    parts = [
        title,
        text_table(["rows", "positive"], work),
        text_table(["estimate", *percents(level)], counts),
        *(textwrap.fill(note, WIDTH) for note in (*notes, stopping)),
    ]
    return Summary("\n\n".join(parts))


def sources(log: Log, rows: Indices) -> dict[str, Flags]:
    """How each of these checked rows was chosen."""
    drawn, in_turn = log.drawn_at[rows] > 0, log.turn[rows] > 0
    return {
        "from the ranking": in_turn & ~drawn,
        "drawn at random": drawn,
        "chosen otherwise": ~in_turn & ~drawn,
    }


def _recall(found: float, hidden: float) -> float:
    return found / (found + hidden) if hidden else 1.0
