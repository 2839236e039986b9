"""The error in c of TopBin and of the logistic model, where that model is wrong."""

import argparse
import warnings
import zlib
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from bench.data.tasks import DEFAULT_DATA, Floats, load_table
from pufast import PULogisticRegression, TopBin, UncertainFrequencyWarning
from pufast.datasets import hide_labels

SETS = {"phoneme": "more", "magic": "more", "wine_white": "more", "spambase": "uci"}
FREQUENCIES = 0.2, 0.5, 0.8
METHODS = TopBin, PULogisticRegression


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.top_bin", description=__doc__
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--runs", type=int, default=5, help="draws of the labels for each set and c")
    arguments = parser.parse_args(argv)
    if arguments.runs < 2:
        parser.error("--runs must be at least 2, for a standard error")
    for name in SETS:
        if not (path := locate(arguments.data, name)).is_file():
            parser.error(f"{path} is missing. --data must hold uci/ and more/")
    return arguments


def locate(data: Path, name: str) -> Path:
    return data / SETS[name] / f"{name}.csv.gz"


def estimates(data: Path, name: str, c: float, run: int) -> list[float]:
    """Each method's c, from all rows and all columns, unscaled."""
    X, y = load_table(locate(data, name))
    rng = np.random.default_rng([zlib.crc32(name.encode()), round(100 * c), run])
    s = hide_labels(y, c, random_state=rng)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UncertainFrequencyWarning)
        return [method().fit(X, s).label_frequency_ for method in METHODS]


def format_table(found: Floats) -> str:
    """Markdown, from estimates indexed by set, c, run and method."""
    errors = np.abs(found - np.reshape(FREQUENCIES, (-1, 1, 1)))
    heads = [f"{m.__name__}: {what}" for m in METHODS for what in ("estimate", "LFE")]
    rows = [["Set", "c", *heads], ["---"] * (2 + len(heads))]
    for (i, name), (j, c) in product(enumerate(SETS), enumerate(FREQUENCIES)):
        means = np.column_stack([found[i, j].mean(axis=0), errors[i, j].mean(axis=0)])
        rows.append([name, str(c), *(f"{mean:.3f}" for mean in means.ravel())])
    rows.append(["Mean", ""])
    for by_run in errors.mean(axis=(0, 1)).T:
        error = by_run.std(ddof=1) / np.sqrt(len(by_run))
        rows[-1] += ["", f"{by_run.mean():.3f} ± {error:.3f}"]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    tasks = list(product(SETS, FREQUENCIES, range(arguments.runs)))
    found = [estimates(arguments.data, *task) for task in tqdm(tasks, unit=" tasks")]
    shape = len(SETS), len(FREQUENCIES), arguments.runs, len(METHODS)
    print(format_table(np.reshape(found, shape)))


if __name__ == "__main__":
    main()
