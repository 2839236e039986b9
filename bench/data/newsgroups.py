"""The term counts of 20 Newsgroups."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize


@dataclass(frozen=True)
class Corpus:
    """One row a message: its term counts, those at length 1, and its group."""

    counts: Any
    X: Any
    groups: np.ndarray


def load_corpus(data: Path) -> Corpus:
    """Read prepared counts from `data`, or else count the terms of the messages."""
    prepared, messages = data / "newsgroups", data / "20news-18828"
    if (prepared / "counts.npz").exists():
        counts = sparse.load_npz(prepared / "counts.npz")
        with gzip.open(prepared / "groups.csv.gz", "rt") as file:
            groups = file.read().split()[1:]
    elif paths := sorted(messages.glob("*/*")):
        vectorizer = CountVectorizer(stop_words="english", min_df=5)
        counts = vectorizer.fit_transform(map(_subject_and_body, paths))
        groups = [path.parent.name for path in paths]
    else:
        raise FileNotFoundError(
            f"{data} holds neither newsgroups/counts.npz nor 20news-18828/. Point "
            "--data at the data; bench/README.md says where to get it."
        )
    counts = sparse.csr_matrix(counts, dtype=np.float64)
    return Corpus(counts, normalize(counts), np.array(groups))


def _subject_and_body(path: Path) -> str:
    head, _, body = path.read_text(encoding="latin-1").partition("\n\n")
    fields = (line.partition(":") for line in head.splitlines())
    return "\n".join([*(text for name, _, text in fields if name == "Subject"), body])
