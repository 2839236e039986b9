"""Screen documents until 95% of the relevant ones are found. Needs pandas.

Run it as `python -m examples.screening`. With two paths it asks you about each
document, and keeps your answers in a log, from which the next run goes on. With none,
both the documents and the answers are made up.
"""

import argparse
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from examples.text import read, simulate
from pufast import Review

RECALL = 0.95
ANSWERS = {"y": 1, "n": 0, "s": None}


def ask(document: str) -> int | None:
    text = "".join(c if c.isprintable() else " " for c in document)
    print(f"\n{textwrap.fill(text, 80, max_lines=30)}")
    while (key := input("Relevant? [y]es, [n]o, [s]kip, [q]uit: ").lower()[:1]) != "q":
        if key in ANSWERS:
            return ANSWERS[key]
    raise EOFError


def screen(
    documents: list[str],
    n_known: int,
    judge: Callable[[int], int | None],
    path: Path | None = None,
) -> Review:
    """The first documents are known to be relevant."""
    log = pd.read_csv(path) if path and path.exists() else None
    review = Review(documents, np.arange(len(documents)) < n_known, log=log)
    while not review.reached(RECALL) and len(rows := review.next(1)):
        try:
            review.record(rows, [judge(rows[0])])
        except (EOFError, KeyboardInterrupt):
            break
        if path:  # renamed into place, so that a crash leaves the last log whole
            pd.DataFrame(review.log()).to_csv(draft := f"{path}.new", index=False)
            Path(draft).replace(path)
    return review


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("known", nargs="?", type=Path, help="a folder of files, or one document a line")
    add("pile", nargs="?", type=Path, help="likewise: the documents to screen")
    add("--log", type=Path, default=Path("log.csv"), help="(default: log.csv)")
    add("--encoding", default="utf-8-sig", help="of the files (default: UTF-8)")
    options = parser.parse_args(argv)
    if options.known is None:
        print("Simulated documents: 3 are known, and 97 more are relevant.\n")
        relevant, others = simulate()
        documents = relevant[:100] + others[-900:]
        return print(screen(documents, 3, lambda row: int(row < 100)).summary())
    if options.pile is None:
        parser.error("give both paths, or neither")
    try:
        known, pile = (read(p, options.encoding) for p in (options.known, options.pile))
        documents = known + pile
        review = screen(documents, len(known), lambda k: ask(documents[k]), options.log)
    except UnicodeError as error:
        parser.error(f"{error}. Set --encoding, such as cp1252 or utf-16.")
    except (OSError, LookupError, ValueError) as error:
        parser.error(str(error))
    return print(f"\n{review.summary()}")


if __name__ == "__main__":
    main()
