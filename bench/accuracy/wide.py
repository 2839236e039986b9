"""The default PULogisticRegression on 20 Newsgroups, with c unknown."""

import argparse
import zlib
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from bench.data.newsgroups import Corpus, load_corpus
from bench.data.tasks import DEFAULT_DATA
from pufast import PULogisticRegression
from pufast.datasets import hide_labels

FEATURES = ("unit", "tf-idf", "counts")
COLUMNS = ("F", "LFE", "mean c", "pufast, s", "liblinear, s")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.wide", description=__doc__
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--features", nargs="+", choices=FEATURES, default=FEATURES)
    add("--c", nargs="+", type=float, default=[0.3], help="the shares labeled")
    add("--seed", type=int, default=0, help="of the splits and the hidden labels")
    add("--quick", action="store_true", help="only the first two groups")
    arguments = parser.parse_args(argv)
    if arguments.seed < 0:
        parser.error("--seed must not be negative")
    if not all(0 < c <= 1 for c in arguments.c):
        parser.error("--c must be above 0 and at most 1")
    return arguments


def features(corpus: Corpus, kind: str) -> Any:
    if kind == "tf-idf":
        return TfidfTransformer().fit_transform(corpus.counts)
    return corpus.X if kind == "unit" else corpus.counts


def run_task(X: Any, y: np.ndarray, c: float, rng: np.random.Generator) -> list[float]:
    """Fit to 70% of the rows and test on the rest; a value for each of `COLUMNS`."""
    train, test = np.split(rng.permutation(len(y)), [round(0.7 * len(y))])
    seen, s = X[train], hide_labels(y[train], c, random_state=rng)
    model, seconds = PULogisticRegression(n_threads=1), []
    for each in model, LogisticRegression(solver="liblinear"):
        start = perf_counter()
        each.fit(seen, s)
        seconds.append(perf_counter() - start)
    f = f1_score(y[test], model.predict(X[test]) == 1, zero_division=0)
    return [f, abs(model.label_frequency_ - c), model.label_frequency_, *seconds]


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    try:
        corpus = load_corpus(arguments.data)
    except FileNotFoundError as error:
        raise SystemExit(str(error)) from None
    groups = np.unique(corpus.groups).tolist()[: 2 if arguments.quick else None]
    settings = [*product(arguments.features, arguments.c)]
    rows = [["features", "c", *COLUMNS, "ratio"], ["---"] * (3 + len(COLUMNS))]
    bar = tqdm(total=len(settings) * len(groups), unit=" tasks")
    with bar, threadpool_limits(1):
        for kind, c in settings:
            X, found = features(corpus, kind), []
            for group in groups:
                rng = np.random.default_rng(
                    [zlib.crc32(group.encode()), arguments.seed]
                )
                found.append(run_task(X, corpus.groups == group, c, rng))
                bar.update()
            means = np.mean(found, axis=0)
            cells = [f"{mean:.3f}" for mean in means]
            rows.append([kind, f"{c:g}", *cells, f"{means[-2] / means[-1]:.2f}"])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
