"""Reproduce Lee and Liu's table of F scores on 20 Newsgroups."""

import argparse
import json
import os
import zlib
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from bench.data.newsgroups import Corpus, load_corpus
from bench.data.tasks import DEFAULT_DATA
from bench.papers.lee_liu.experiment import COLUMNS, PUBLISHED, run_task

DEFAULT_OUTPUT = Path(__file__).resolve().parents[2] / "results" / "newsgroups"


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.papers.lee_liu", description=__doc__
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--output", type=Path, default=DEFAULT_OUTPUT, metavar="DIR", help="results")
    add("--seed", type=int, default=0, help="of the splits and the hidden labels")
    add("--quick", action="store_true", help="only the first two groups")
    add("--fresh", action="store_true", help="recompute the tasks already saved")
    arguments = parser.parse_args(argv)
    if arguments.seed < 0:
        parser.error("--seed must not be negative")
    return arguments


def fingerprint(corpus: Corpus) -> str:
    """Keeps the saved results of different data apart."""
    key = 0
    for part in (corpus.counts.data, corpus.counts.indices, corpus.groups):
        key = zlib.crc32(part.tobytes(), key)
    return f"{key:08x}"


def format_table(scores: dict[float, list[list[float]]]) -> str:
    """Markdown: the mean over groups and its standard error, above the published."""
    rows = [["Hidden", "Source", *COLUMNS], ["---"] * (2 + len(COLUMNS))]
    for hidden, by_group in scores.items():
        means = np.mean(by_group, axis=0)
        errors = np.std(by_group, axis=0, ddof=1) / np.sqrt(len(by_group))
        cells = [f"{m:.3f} ± {e:.3f}" for m, e in zip(means, errors, strict=True)]
        rows.append([f"{hidden:.0%}", f"here, {len(by_group)} groups", *cells])
        rows.append([f"{hidden:.0%}", "published", *map(str, PUBLISHED[hidden])])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    try:
        corpus = load_corpus(arguments.data)
    except FileNotFoundError as error:
        raise SystemExit(str(error)) from None
    groups = np.unique(corpus.groups).tolist()[: 2 if arguments.quick else None]
    folder = arguments.output / f"{fingerprint(corpus)}-seed{arguments.seed}"
    folder.mkdir(parents=True, exist_ok=True)

    scores: dict[float, list[list[float]]] = {hidden: [] for hidden in PUBLISHED}
    for group, hidden in tqdm(list(product(groups, PUBLISHED)), unit=" tasks"):
        path = folder / f"{group}-{hidden}.json"
        if arguments.fresh or not path.exists():
            found = run_task(corpus, group, hidden, arguments.seed)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_text(json.dumps(dict(zip(COLUMNS, found, strict=True))))
            partial.replace(path)
        saved = json.loads(path.read_text())
        scores[hidden].append([saved[column] for column in COLUMNS])
    print(format_table(scores))


if __name__ == "__main__":
    main()
