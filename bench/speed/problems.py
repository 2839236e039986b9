"""The data that the speed benchmarks run on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bench.accuracy.species import load_region
from bench.data.natural import features_of
from bench.data.newsgroups import load_corpus
from bench.data.tasks import Labels, make_task
from pufast.datasets import hide_labels, make_pu_classification


@dataclass(frozen=True)
class Sample:
    """Features, observed labels and true classes."""

    X: Any  # an array, a frame, or CSR
    s: Labels
    y: Labels


@dataclass(frozen=True)
class Simulated:
    """Rows from the model, with correlated features and c = 0.3."""

    n_samples: int
    n_features: int

    def __str__(self) -> str:
        return f"{self.n_samples:,} x {self.n_features}"

    def load(self, data: Path) -> Sample:
        X, s, y = make_pu_classification(
            self.n_samples,
            self.n_features,
            label_frequency=0.3,
            correlation=0.7,
            random_state=0,
        )
        return Sample(X, s, y)


@dataclass(frozen=True)
class PaperTask:
    """The training rows of one of the 2022 paper's tasks."""

    name: str
    c: float = 0.5
    n_features: int | None = 5

    def __str__(self) -> str:
        return self.name if self.n_features else f"{self.name}, all features"

    def load(self, data: Path) -> Sample:
        task = make_task(self.name, self.c, 0, data, n_features=self.n_features)
        return Sample(task.X, task.s, task.y)


@dataclass(frozen=True)
class Newsgroup:
    """One group against the rest, in the 70% of rows that Lee and Liu refit on."""

    group: str
    c: float

    def __str__(self) -> str:
        return f"{self.group}, c={self.c}"

    def load(self, data: Path) -> Sample:
        corpus = load_corpus(data)
        rng = np.random.default_rng(0)
        rows = rng.permutation(len(corpus.groups))[: round(0.7 * len(corpus.groups))]
        y = (corpus.groups[rows] == self.group).astype(np.int64)
        return Sample(corpus.X[rows], hide_labels(y, self.c, random_state=rng), y)


@dataclass(frozen=True)
class Table:
    """A file's columns as they come, with its strings as categories.

    A table of true classes alone has 40% of its positives labeled.
    """

    path: str

    def __str__(self) -> str:
        return Path(self.path).name.partition("_20")[0]

    def load(self, data: Path) -> Sample:
        table = pd.read_csv(data / f"{self.path}.csv.gz")
        X, y = features_of(table), table["y"].to_numpy()
        strings = X.select_dtypes(exclude=["number", "bool"])
        X = X.astype(dict.fromkeys(strings, "category"))
        s = (
            table["s"].to_numpy()
            if "s" in table
            else hide_labels(y, 0.4, random_state=0)
        )
        return Sample(X, s, y)


@dataclass(frozen=True)
class Species:
    """A region's most recorded species beside its background, with no true classes."""

    region: str

    def __str__(self) -> str:
        return f"species, {self.region}"

    def load(self, data: Path) -> Sample:
        presence, background, _ = load_region(data, self.region)
        seen = presence[presence["species"] == presence["species"].mode()[0]]
        X = pd.concat([seen[background.columns], background], ignore_index=True)
        s = (np.arange(len(X)) < len(seen)).astype(np.int64)
        return Sample(X, s, s)


@dataclass(frozen=True)
class Levels:
    """One number, and one category whose levels each have an effect; c = 0.4."""

    count: int
    n_samples: int = 200_000

    def __str__(self) -> str:
        return f"{self.count:,} levels"

    def load(self, data: Path) -> Sample:
        rng, n = np.random.default_rng(0), self.n_samples
        level, x = rng.integers(self.count, size=n), rng.normal(size=n)
        chance = expit(2 * x + rng.normal(size=self.count)[level] - 1)
        y = (rng.random(n) < chance).astype(np.int64)
        X = pd.DataFrame({"x": x, "shop": pd.Categorical([f"shop {k}" for k in level])})
        return Sample(X, hide_labels(y, 0.4, random_state=0), y)


Problem = Simulated | PaperTask | Newsgroup | Table | Species | Levels
