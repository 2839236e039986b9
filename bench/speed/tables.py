"""The time of the smooth model, labelling columns and free text, against peers."""

import tracemalloc
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.preprocessing import scale

from bench.accuracy.columns import reviews
from bench.data.natural import CONDITIONS, load_survey
from bench.report import markdown, median_seconds, run_parts
from bench.speed.problems import Levels
from pufast import PULogisticRegression, PUSmoothClassifier
from pufast.datasets import hide_labels, make_pu_classification

ROWS, COLUMNS, HELD_OUT = 1_000_000, 20, 100_000
VOCABULARY = 50_000


def peak_memory(call: Callable[[], Any]) -> int:
    """Bytes that NumPy and Python hold at most; the kernels add a tile a thread."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _fit(model: Any, X: np.ndarray, labels: np.ndarray) -> Callable[[], Any]:
    return partial(model.fit, X, labels)


def smooth(_: Path, runs: int) -> str:
    X, s, y = make_pu_classification(
        ROWS + HELD_OUT, COLUMNS, label_frequency=0.3, correlation=0.7, random_state=0
    )
    X[:, ::2] = np.sinh(X[:, ::2])  # so that half of the effects are curved
    fits = {
        "PUSmoothClassifier()": (PUSmoothClassifier(), s[:ROWS]),
        "Boosted trees, given the classes": (
            HistGradientBoostingClassifier(),
            y[:ROWS],
        ),
    }
    calls = [_fit(model, X[:ROWS], labels) for model, labels in fits.values()]
    memory = [peak_memory(call) / X[:ROWS].nbytes for call in calls]
    seconds = median_seconds(calls, runs)
    rows = (
        [
            name,
            f"{seconds[k]:.1f} s",
            f"{seconds[k] / seconds[-1]:.2f}",
            f"{memory[k]:.0%}",
            f"{brier_score_loss(y[ROWS:], model.predict_proba(X[ROWS:])[:, 1]):.4f}",
        ]
        for k, (name, (model, _labels)) in enumerate(fits.items())
    )
    head = [f"{ROWS:,} × {COLUMNS}", "time", "ratio", "extra memory, of X", "Brier"]
    return markdown(head, rows)


def levels(data: Path, runs: int) -> str:
    counts = 3, 30, 100, 250, 1000, 10_000
    samples = [Levels(count).load(data) for count in counts]
    calls = [_fit(PUSmoothClassifier(), sample.X, sample.s) for sample in samples]
    seconds = [f"{1000 * time:.0f} ms" for time in median_seconds(calls, runs)]
    return markdown(["levels", *(f"{n:,}" for n in counts)], [["a fit", *seconds]])


def labelling(data: Path, runs: int) -> str:
    from pysarpu import PUClassifier
    from pysarpu.classification import LinearLogisticRegression
    from pysarpu.propensity import LogisticPropensity

    rows = []
    for condition in CONDITIONS:
        survey = load_survey(data, condition)
        X, s, access = scale(survey.X), survey.s, survey.access
        of_class, of_label = np.delete(X, access, axis=1), X[:, access]
        ours = PULogisticRegression(label_features=access)
        theirs = PUClassifier(LinearLogisticRegression(), LogisticPropensity())
        calls = [_fit(model, X, s) for model in (PULogisticRegression(), ours)]
        even, uneven = median_seconds(calls, runs)
        with warnings.catch_warnings(action="ignore"):  # its import turns them on
            (peer,) = median_seconds([partial(theirs.fit, of_class, of_label, s)], 1)
        scores = ours.decision_function(X), theirs.predict_cproba(of_class)
        areas = (roc_auc_score(survey.y[s == 0], score[s == 0]) for score in scores)
        times = [
            f"{1000 * uneven:.0f} ms",
            f"{uneven / even:.1f}×",
            f"{peer / uneven:.0f}×",
        ]
        rows.append([condition, *times, *(f"{area:.3f}" for area in areas)])
    head = [
        "table",
        "a fit",
        "of one without",
        "faster than pysarpu by",
        "AUC",
        "pysarpu's",
    ]
    return markdown(head, rows)


def documents(n: int, length: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Words follow Zipf's law, and a positive draws a twentieth of its own from 300."""
    rng = np.random.default_rng(0)
    y, chances = rng.random(n) < 0.2, 1 / np.arange(10, VOCABULARY + 10)
    words = rng.choice(VOCABULARY, (n, length), p=chances / chances.sum())
    on_topic = y[:, None] & (rng.random(words.shape) < 0.05)
    words[on_topic] = 1000 + rng.integers(300, size=on_topic.sum())
    names = np.array([f"word{k}" for k in range(VOCABULARY)], object)
    table = pd.DataFrame({"text": [*map(" ".join, names[words])]})
    return table, hide_labels(y, 0.5, random_state=0)


def abstracts(data: Path, n: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Real titles and abstracts. Each has the end of another, so that none repeats."""
    table = pd.concat([table for _, table in reviews(data)]).query("abstract != ''")
    rng = np.random.default_rng(0)
    own, other = (table.iloc[rng.integers(len(table), size=n)] for _ in range(2))
    ends = " " + other["abstract"].str[-200:].to_numpy()
    own = own.assign(abstract=own["abstract"] + ends)
    return own[["title", "abstract"]], hide_labels(own["y"], 0.5, random_state=0)


def text(data: Path, runs: int) -> str:
    sources = {
        "20 simulated words": partial(documents, length=20),
        "150 simulated words": partial(documents, length=150),
        "Real abstracts": partial(abstracts, data),
    }
    rows = []
    for (name, make), n in product(sources.items(), (25_000, 100_000)):
        X, s = make(n)
        joined = [*map(" ".join, X.to_numpy())]
        calls = [_fit(m(), X, s) for m in (PUSmoothClassifier, PULogisticRegression)]
        calls.insert(0, partial(TfidfVectorizer().fit_transform, joined))
        peer, smooth, linear = median_seconds(calls, runs)
        ratios = f"{smooth / peer:.2f}", f"{linear / peer:.2f}"
        memory = f"{peak_memory(calls[1]) / n / 1000:.1f} kB"
        rows.append([name, f"{n:,}", f"{peer:.1f} s", *ratios, memory])
    head = ["documents", "rows", "vectorising", "smooth", "linear", "memory a row"]
    return markdown(head, rows)


def main(argv: Sequence[str] | None = None) -> None:
    parts = {
        "smooth": (smooth, 3),
        "levels": (levels, 3),
        "labelling": (labelling, 7),
        "text": (text, 3),
    }
    run_parts("bench.speed.tables", __doc__, parts, argv)


if __name__ == "__main__":
    main()
