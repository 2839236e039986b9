"""`predict_proba` against that of scikit-learn's `LogisticRegression`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.linear_model import LogisticRegression

from bench.report import markdown, median_seconds, run_parts
from pufast import PULogisticRegression
from pufast.datasets import make_pu_classification

FITTED_ROWS, CALLS = 5000, 200  # so many calls on one row are timed together


def _predict(model: Any, X: Any, calls: int) -> None:
    for _ in range(calls):
        model.predict_proba(X)


def prediction(_: Path, runs: int) -> str:
    X, s, y = make_pu_classification(1_000_000, 20, random_state=0)
    wide = make_pu_classification(FITTED_ROWS, 57, random_state=0)[0]
    frame = pd.DataFrame(wide).add_prefix("x")
    cases = {
        "1,000,000 × 20": (X, X, 1),
        "One row of an array": (X, X[:1], CALLS),
        "One row of a DataFrame with 57 columns": (frame, frame[:1], CALLS),
    }
    rows = []
    for name, (table, new, calls) in cases.items():
        fitted = table[:FITTED_ROWS]
        models = (
            PULogisticRegression().fit(fitted, s[:FITTED_ROWS]),
            LogisticRegression().fit(fitted, y[:FITTED_ROWS]),
        )
        work = [partial(_predict, model, new, calls) for model in models]
        ours, theirs = median_seconds(work, runs)
        times = (f"{1e6 * seconds / calls:,.0f} µs" for seconds in (ours, theirs))
        rows.append([name, *times, f"{theirs / ours:.1f}×"])
    return markdown(["rows", "pufast", "scikit-learn", "faster by"], rows)


def main(argv: Sequence[str] | None = None) -> None:
    run_parts("bench.speed.prediction", __doc__, {"prediction": (prediction, 15)}, argv)


if __name__ == "__main__":
    main()
