"""`Review` beside ASReview and buscarpy: what it finds and counts, and its stop."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator

from bench.accuracy.columns import reviews
from bench.data.natural import natural_tables
from bench.data.tasks import Labels
from bench.report import markdown, run_parts
from pufast import PUSmoothClassifier, Review
from pufast.datasets import make_pu_classification

RECALL, KNOWN, BATCH = 0.95, 3, 10
CHECKS, TABLE_BATCH = 500, 25
SUBSAMPLE = 3000  # rows of a natural table, so that each run has other ones
USELESS = (500, 5), (500, 19), (1000, 39), (1000, 59), (1000, 199), (2000, 999)
LARGE, LONG = (1_000_000, 20), 2000  # the shape of a table, and rounds on it
Row = dict[str, float]


def few_known(y: Labels, seed: int) -> Labels:
    known = np.random.default_rng(seed).choice(np.flatnonzero(y), KNOWN, replace=False)
    return np.isin(np.arange(len(y)), known).astype(np.int64)


def work(review: Review, y: Labels, checks: int, batch: int) -> Labels:
    """The answers for the top of the ranking, a batch at a time."""
    answers = []
    for _ in range(checks // batch):
        answers.append(y[rows := review.next(batch)])
        review.record(rows, answers[-1])
    return np.concatenate(answers)


def until_reached(review: Review, y: Labels, batch: int) -> Labels:
    answers = []
    while not review.reached(RECALL):
        answers.append(work(review, y, batch, batch))
    return np.concatenate(answers)


def needed(answers: Labels, hidden: int) -> int:
    """How many answers it took to find `RECALL` of the hidden positives."""
    return int(np.searchsorted(np.cumsum(answers), RECALL * hidden)) + 1


def asreview_order(table: pd.DataFrame, s: Labels, seed: int) -> tuple[Labels, Any]:
    """Its answers in order, and when each came. It also needs one known negative."""
    import asreview
    from asreview.models.models import get_ai_config

    cycle = asreview.ActiveLearningCycle.from_meta(get_ai_config()["value"])
    cycle.n_query = BATCH
    run = asreview.Simulate(
        table[["title", "abstract"]], table["y"], [cycle], print_progress=False
    )
    negative = np.random.default_rng(seed).choice(np.flatnonzero(table["y"] == 0))
    run.label([*np.flatnonzero(s), negative])
    run.review()  # which ends at the last positive
    results = run._results.iloc[KNOWN + 1 :]
    answers = np.zeros(len(table) - KNOWN - 1, np.int64)
    answers[: len(results)] = results["label"]
    return answers, results["time"].to_numpy(np.float64)


def buscarpy_stop(answers: Labels) -> int:
    from buscarpy import calculate_h0

    for n in range(BATCH, len(answers), BATCH):
        p = calculate_h0(answers[:n], len(answers), RECALL) if answers[:n].any() else 1
        if p is not None and p < 0.05:
            return n
    return len(answers)


def screen(table: pd.DataFrame, seed: int) -> Row:
    y = table["y"].to_numpy()
    s, pile, hidden = few_known(y, seed), len(y) - KNOWN, y.sum() - KNOWN
    review = Review(table[["title", "abstract"]], s, random_state=seed)
    theirs, times = asreview_order(table, s, seed)
    # Both are timed over the same rounds. ASReview's first one also reads the text.
    ours, clock = [], [perf_counter()]
    while not review.reached(RECALL):
        ours.append(work(review, y, BATCH, BATCH))
        clock.append(perf_counter())
    stopped, their_stop = np.concatenate(ours), buscarpy_stop(theirs)
    answers = np.append(stopped, work(review, y, pile + BATCH, BATCH))
    rounds = min(len(ours), len(times[::BATCH])) - 1
    own, peer = (
        1000 * (t[rounds] - t[0]) / rounds for t in (clock[1:], times[::BATCH])
    )
    return {
        "read": needed(answers, hidden) / pile,
        "read, ASReview": needed(theirs, hidden) / pile,
        "stop": len(stopped) / pile,
        "stop, buscarpy": their_stop / pile,
        "wrong": stopped.sum() < RECALL * hidden,
        "wrong, buscarpy": theirs[:their_stop].sum() < RECALL * hidden,
        "ms a round": own,
        "ms, ASReview": peer,
        "ratio": own / peer,
    }


def screening(data: Path, runs: int) -> str:
    found = {
        name: mean_row(screen(table, seed) for seed in range(runs))
        for name, table in reviews(data)
    }
    return table_of("review", found, ".3f")


def tables(data: Path, runs: int) -> str:
    found = {}
    for name, X, s, y in natural_tables(data):
        review = Review(X, s)
        fixed = y[review.next(CHECKS)].sum()
        learnt = work(review, y, CHECKS, TABLE_BATCH).sum()
        at_random = CHECKS * y[s == 0].mean()
        found[name] = {"at random": at_random, "fixed ranking": fixed, "Review": learnt}
    return table_of(f"positives in {CHECKS} checks", found, ".1f")


def subsample(X: Any, s: Labels, y: Labels, seed: int) -> tuple[Any, Labels, Labels]:
    rows = np.random.default_rng(seed).permutation(len(y))[:SUBSAMPLE]
    return X.iloc[rows], s[rows], y[rows]


def stop(X: Any, s: Labels, y: Labels, batch: int) -> Row:
    answers = until_reached(Review(X, s), y, batch)
    recall = answers.sum() / (y - s).sum()
    return {
        "wrong": recall < RECALL,
        "recall": recall,
        "stop": len(answers) / sum(1 - s),
    }


def stop_useless(rows: int, hidden: int, seed: int) -> Row:
    rng, place = np.random.default_rng(seed), np.arange(rows + KNOWN)
    s, y = 1 * (place < KNOWN), 1 * (place < KNOWN + hidden)
    return stop(rng.normal(size=(len(y), 5)), s, y, BATCH)


def stop_natural(X: Any, s: Labels, y: Labels, seed: int) -> Row:
    return stop(*subsample(X, s, y, seed), TABLE_BATCH)


def stopping(data: Path, runs: int) -> str:
    """One positive short of a multiple of 20 is the hardest case at 95%."""
    found = {
        f"useless features, {hidden} in {n:,}": repeat(runs, stop_useless, n, hidden)
        for n, hidden in USELESS
    }
    for name, X, s, y in natural_tables(data):
        found[name] = repeat(max(runs // 4, 1), stop_natural, X, s, y)
    return table_of("reached(0.95)", found, ".3f")


def stages(start: Callable[[], Review], s: Labels, y: Labels, batch: int) -> Row:
    """Whether the interval covers after each stage, and two widths."""
    plans = [
        [("ranked", 100), ("ranked", 300), ("random", 100), ("ranked", 300)],
        [("random", 100), ("random", 100), ("ranked", 400), ("random", 100)],
        [("random", 200)],
    ]
    row = {}
    for plan in plans:
        review, done = start(), []
        for kind, n in plan:
            if kind == "ranked":
                work(review, y, n, batch)
            else:
                review.record(rows := review.sample(n), y[rows])
            done.append(f"{n} {kind}")
            table = {name: column[0] for name, column in review.count().items()}
            left, name = (y - s).sum() - table["found"], ", ".join(done)
            row[name] = table["low"] - 1e-6 <= left <= table["high"] + 1e-6
            row[f"width: {name}"] = table["high"] - table["low"]
    return row


def count_table(X: Any, s: Labels, y: Labels, seed: int) -> Row:
    X, s, y = subsample(X, s, y, seed)
    first = FrozenEstimator(PUSmoothClassifier().fit(X, s))
    return stages(lambda: Review(X, s, first, random_state=seed), s, y, 100)


def count_documents(X: Any, y: Labels, seed: int) -> Row:
    s = few_known(y, seed)
    return stages(lambda: Review(X, s, random_state=seed), s, y, 50)


def count_cases(data: Path, runs: int) -> Iterator[tuple[str, Row]]:
    for name, X, s, y in natural_tables(data):
        yield name, repeat(runs, count_table, X, s, y)
    for name, table in reviews(data):  # as a sparse matrix, which is read only once
        words = TfidfVectorizer(sublinear_tf=True, min_df=2)
        X = words.fit_transform(table["title"] + " " + table["abstract"])
        yield name, repeat(runs, count_documents, X, table["y"].to_numpy())


def counts(data: Path, runs: int) -> str:
    found = pd.DataFrame(dict(count_cases(data, runs)))
    ratio = found.loc["width: 100 random, 100 random"] / found.loc["width: 200 random"]
    found = found[~found.index.str.startswith("width")]
    found.loc["width of 100 + 100, over that of 200"] = ratio
    lines = (
        [name, *(f"{value:.3f}" for value in (v.mean(), v.min(), v.max()))]
        for name, v in found.iterrows()
    )
    return markdown(["coverage after", "mean", "lowest set", "highest set"], lines)


def speed(data: Path, runs: int) -> str:
    """A round is `reached`, `next` and `record`."""
    X, s, y = make_pu_classification(*LARGE, random_state=0)
    clock = [perf_counter()]
    review = Review(X, s)
    for _ in range(LONG):
        clock.append(perf_counter())
        review.reached(RECALL)
        work(review, y, 20, 20)
    start, *seconds = np.diff([*clock, perf_counter()])
    spans = (0, 20), (LONG // 10, LONG // 5), (LONG // 2, LONG)
    lines = [["the start", f"{start:.3f}", ""]] + [
        [
            f"rounds {a + 1:,} to {b:,}",
            *(f"{f(seconds[a:b]):.3f}" for f in (np.mean, max)),
        ]
        for a, b in spans
    ]
    return markdown(["seconds on {:,} x {}".format(*LARGE), "mean", "most"], lines)


def repeat(runs: int, task: Callable[..., Row], *arguments: Any) -> Row:
    """The mean over seeds, on every core."""
    calls = (delayed(_quietly)(task, *arguments, seed) for seed in range(runs))
    return mean_row(Parallel(-1 if runs > 1 else 1)(calls))


def _quietly(task: Callable[..., Row], *arguments: Any) -> Row:
    with warnings.catch_warnings(action="ignore"):
        return task(*arguments)


def mean_row(rows: Iterable[Row]) -> Row:
    values = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            values[name].append(value)
    return {name: float(np.mean(each)) for name, each in values.items()}


def table_of(title: str, rows: dict[str, Row], spec: str) -> str:
    rows = rows | {"**mean**": mean_row(rows.values())}
    lines = ([k, *(format(v, spec) for v in row.values())] for k, row in rows.items())
    return markdown([title, *rows["**mean**"]], lines)


PARTS = {
    "screening": (screening, 10),
    "tables": (tables, 1),
    "stopping": (stopping, 400),
    "counts": (counts, 200),
    "speed": (speed, 1),
}


def main(argv: Sequence[str] | None = None) -> None:
    run_parts("bench.accuracy.review", __doc__, PARTS, argv)


if __name__ == "__main__":
    main()
