"""The tasks of Wawrzeńczyk and Mielniczuk (2022), prepared as the paper did."""

import json
import os
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import mutual_info_classif

Floats = NDArray[np.float64]
Labels = NDArray[np.int64]

DEFAULT_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
CACHE = Path(__file__).resolve().parents[1] / ".cache"
UCI_SETS = (
    "Adult", "BreastCancer", "ILPD", "credit-a", "credit-g", "diabetes",
    "heart-c", "ionosphere", "madelon", "spambase", "vote", "wdbc",
)  # fmt: skip
LARGE_SETS = ("Adult", "madelon", "spambase")
SMALL_SETS = tuple(name for name in UCI_SETS if name not in LARGE_SETS)
PAPER_RUNS = dict.fromkeys(UCI_SETS, 10) | {"Adult": 2, "madelon": 5, "spambase": 5}
FREQUENCIES = tuple(tenths / 10 for tenths in range(1, 10))


@dataclass(frozen=True)
class Task:
    """One standardised 80:20 split of one data set, with labels hidden."""

    name: str
    c: float
    run: int
    X: Floats
    s: Labels
    y: Labels
    X_test: Floats
    y_test: Labels


@cache
def load_table(path: Path) -> tuple[Floats, Labels]:
    """Read features and true classes, filling gaps with the column's mean."""
    table = np.genfromtxt(path, delimiter=",", skip_header=1)
    X = table[:, :-1]
    return np.where(np.isnan(X), np.nanmean(X, axis=0), X), table[:, -1].astype(int)


def _best_features(X: Floats, s: Labels, count: int) -> list[int]:
    """Rank columns by mutual information with s; cached, as it is slow.

    The paper's text says y, but its published numbers come from s.
    """
    key = zlib.crc32(s.tobytes(), zlib.crc32(X.tobytes()))
    path = CACHE / "features" / f"{X.shape[0]}x{X.shape[1]}-{key:08x}.json"
    if not path.exists():
        information = mutual_info_classif(X, s, random_state=0)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(np.argsort(-information, kind="stable").tolist()))
        partial.replace(path)
    ranking: list[int] = json.loads(path.read_text())
    return ranking[:count]


def make_task(
    name: str,
    c: float,
    run: int,
    data: Path = DEFAULT_DATA,
    folder: str = "uci",
    n_features: int | None = 5,
) -> Task:
    """Hide labels, select features (None keeps all), split and standardise."""
    X, y = load_table(data / folder / f"{name}.csv.gz")
    rng = np.random.default_rng([zlib.crc32(name.encode()), round(100 * c), run])
    s = y * (rng.random(len(y)) < c)
    if n_features is not None:
        X = X[:, _best_features(X, s, n_features)]
    train, test = np.split(rng.permutation(len(y)), [round(0.8 * len(y))])
    spread = X[train].std(axis=0)
    X = (X - X[train].mean(axis=0)) / np.where(spread > 0, spread, 1)
    return Task(name, c, run, X[train], s[train], y[train], X[test], y[test])
