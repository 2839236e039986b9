"""The data that the speed benchmarks run on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.newsgroups import load_corpus
from bench.data.tasks import Labels, make_task
from pufast.datasets import hide_labels, make_pu_classification


@dataclass(frozen=True)
class Sample:
    """Features, observed labels and true classes."""

    X: Any  # an array, or CSR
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


Problem = Simulated | PaperTask | Newsgroup
