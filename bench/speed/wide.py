"""Lee and Liu's search beside one fit, and a few filled columns among millions."""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from bench.data.tasks import DEFAULT_DATA
from bench.report import print_kernels
from bench.speed.paths import timed
from bench.speed.problems import Newsgroup
from pufast import LeeLiuClassifier, PULogisticRegression
from pufast.datasets import make_pu_classification

GROUPS = Newsgroup("sci.med", 0.3), Newsgroup("comp.graphics", 0.7)
WIDTH = 2**23
HEAD = "work", "time", "compared with", "target", "result"

Row = tuple[str, ...]


def search(data: Path, repeats: int) -> Iterator[Row]:
    """A quarter of the rows are kept back, to measure F on their true classes."""
    for group in GROUPS:
        sample = group.load(data)
        seen = 3 * len(sample.s) // 4
        X, s = sample.X[:seen], sample.s[:seen]
        one, _ = timed(partial(LeeLiuClassifier(1.0).fit, X, s), repeats)
        seconds, model = timed(partial(LeeLiuClassifier().fit, X, s), repeats)
        found = f1_score(sample.y[seen:], model.predict(sample.X[seen:]))
        yield (
            f"LeeLiuClassifier() on {group}",
            f"{seconds:.2f} s",
            f"{seconds / one:.1f} fits at C = 1",
            "15 fits",
            f"C = {model.C_:.3g}, F = {found:.3f}",
        )


def empty(data: Path, repeats: int) -> Iterator[Row]:
    X, s, _ = make_pu_classification(200, 3, label_frequency=0.5, random_state=0)
    at = np.arange(200).repeat(3), np.tile([0, WIDTH // 2, WIDTH - 1], 200)
    wide = sparse.csr_array((X.ravel(), at), shape=(200, WIDTH))
    alone, _ = timed(partial(PULogisticRegression().fit, X, s), repeats)
    seconds, model = timed(partial(PULogisticRegression().fit, wide, s), repeats)
    yield (
        f"PULogisticRegression() on 200 rows, 3 of {WIDTH:,} columns filled",
        f"{seconds:.3f} s",
        f"{seconds / alone:.1f} fits to those 3",
        "1 s",
        f"c = {model.label_frequency_:.3f}",
    )


PARTS = {part.__name__: part for part in (search, empty)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.speed.wide", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--only", choices=PARTS, help="run one part")
    add("--repeats", type=int, default=3, help="report the best of this many times")
    add("--threads", type=int, default=2, help="for each fit")
    arguments = parser.parse_args(argv)
    print_kernels()
    if min(arguments.repeats, arguments.threads) < 1:
        parser.error("--repeats and --threads must be at least 1")
    print(f"| {' | '.join(HEAD)} |\n|{' --- |' * len(HEAD)}")
    for name in [arguments.only] if arguments.only else PARTS:
        try:
            with threadpool_limits(arguments.threads):
                for row in PARTS[name](arguments.data, arguments.repeats):
                    print(f"| {' | '.join(row)} |", flush=True)
        except FileNotFoundError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
