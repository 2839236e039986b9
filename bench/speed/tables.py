"""The time of the smooth model, and of fits with labelling columns, against peers."""

import tracemalloc
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.preprocessing import scale

from bench.data.natural import CONDITIONS, load_survey
from bench.report import markdown, median_seconds, run_parts
from pufast import PULogisticRegression, PUSmoothClassifier
from pufast.datasets import make_pu_classification

ROWS, COLUMNS, HELD_OUT = 1_000_000, 20, 100_000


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


def main(argv: Sequence[str] | None = None) -> None:
    parts = {"smooth": (smooth, 3), "labelling": (labelling, 7)}
    run_parts("bench.speed.tables", __doc__, parts, argv)


if __name__ == "__main__":
    main()
