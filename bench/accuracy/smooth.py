"""The smooth model on real tables with hidden labels, and on simulated ones."""

import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from tqdm.auto import tqdm

from bench.data.surfaces import KINDS, simulate
from bench.data.tasks import Floats, Labels, Task, load_table
from bench.report import Part, markdown, run_parts
from pufast import PUCalibratedClassifier, PULogisticRegression, PUSmoothClassifier
from pufast.datasets import make_pu_classification

_MORE = "phoneme magic wine_white banknote mammography bank_marketing"
ELEVEN = (
    *(f"more/{name}" for name in _MORE.split()),
    *(
        f"uci/{name}"
        for name in ("spambase", "Adult", "diabetes", "wdbc", "ionosphere")
    ),
)
_SMALL = "ILPD credit-g credit-a heart-c BreastCancer vote"
SMALL = tuple(f"uci/{name}" for name in _SMALL.split())
FREQUENCIES, TRAIN_SHARE, MOST_ROWS = (0.2, 0.5, 0.8), 0.75, 4000
SMOOTH, SUPERVISED = "PUSmoothClassifier()", "Logistic regression on the true classes"


def tasks(data: Path, runs: int, sets: Sequence[str] = ELEVEN) -> Iterator[Task]:
    paths = [data / f"{name}.csv.gz" for name in sets]
    for path, c, run in product(paths, FREQUENCIES, range(runs)):
        (X, y), name = load_table(path), path.name.partition(".")[0]
        rng = np.random.default_rng([zlib.crc32(name.encode()), round(100 * c), run, 3])
        size = min(round(TRAIN_SHARE * len(y)), MOST_ROWS)
        train, test = np.split(rng.permutation(len(y)), [size])
        X = StandardScaler().fit(X[train]).transform(X)
        s = y[train] * (rng.random(size) < c)
        yield Task(name, c, run, X[train], s, y[train], X[test], y[test])


def models() -> dict[str, Any]:
    from pulearn import BaggingPuClassifier

    trees = HistGradientBoostingClassifier(
        max_depth=4, learning_rate=0.05, random_state=0
    )
    return {
        SMOOTH: PUSmoothClassifier(),
        "The same without interactions": PUSmoothClassifier(False),
        "PULogisticRegression()": PULogisticRegression(),
        "PUCalibratedClassifier on boosted trees": PUCalibratedClassifier(trees),
        "pulearn's bagging of trees": BaggingPuClassifier(
            DecisionTreeClassifier(), n_estimators=50, oob_score=False, random_state=0
        ),
        SUPERVISED: LogisticRegression(max_iter=1000),
    }


def scores(name: str, model: Any, task: Task) -> list[float]:
    """The Brier score, the AUC, the error in c, and whether its interval covers."""
    if hasattr(model, "max_samples"):  # as many unlabeled rows as labeled, in each bag
        model.max_samples = int(min(task.s.sum(), (1 - task.s).sum()))
    model.fit(task.X, task.y if name == SUPERVISED else task.s)
    probability, covers = model.predict_proba(task.X_test)[:, 1], np.nan
    if hasattr(model, "label_frequency_interval"):
        low, high = model.label_frequency_interval()
        covers = low <= task.c <= high
    return [
        brier_score_loss(task.y_test, probability),
        roc_auc_score(task.y_test, probability),
        abs(getattr(model, "label_frequency_", np.nan) - task.c),
        covers,
    ]


def _cells(means: Sequence[float]) -> list[str]:
    formats = ".4f", ".3f", ".4f", ".0%"
    return [
        "" if np.isnan(v) else format(v, f) for v, f in zip(means, formats, strict=True)
    ]


def real(data: Path, runs: int, sets: Sequence[str] = ELEVEN) -> str:
    every = [*tasks(data, runs, sets)]
    found = {
        name: np.array([scores(name, model, task) for task in tqdm(every, name)])
        for name, model in models().items()
    }
    head = ["Brier", "AUC", "error in c", "covers c"]
    by_model = ([name, *_cells(rows.mean(axis=0))] for name, rows in found.items())
    names = np.array([task.name for task in every])
    by_set = (
        [
            name,
            *_cells(found[SMOOTH][names == name].mean(axis=0)),
            f"{found[SUPERVISED][names == name, 0].mean():.4f}",
        ]
        for name in dict.fromkeys(names)
    )
    return "\n\n".join(
        [
            markdown(["model", *head], by_model),
            markdown(["set", *head, "Brier, true classes"], by_set),
        ]
    )


def linear(_: Path, runs: int) -> str:
    rows = []
    cells = [*product((1000, 5000), (5, 20), (0.3, 0.6))]
    for n, p, c in tqdm(cells, "linear data"):
        found = np.zeros((2, 2))
        for run in range(runs):
            coef = np.random.default_rng(run).normal(size=p) * 2.5 / np.sqrt(p)
            X, s, _y = make_pu_classification(
                n + 10_000,
                p,
                label_frequency=c,
                coef=coef,
                intercept=0,
                random_state=run,
            )
            truth = expit(X[n:] @ coef)
            pair: list[Any] = [PUSmoothClassifier(), PULogisticRegression()]
            for k, model in enumerate(pair):
                probability = model.fit(X[:n], s[:n]).predict_proba(X[n:])[:, 1]
                low, high = model.label_frequency_interval()
                brier = np.mean((probability - truth) ** 2 + truth * (1 - truth))
                found[k] += brier / runs, (low <= c <= high) / runs
        (ours, covered), (theirs, _covered) = found
        cell = [f"{n:,}", str(p), str(c), f"{ours:.4f}", f"{theirs:.4f}"]
        rows.append([*cell, f"{ours / theirs - 1:+.1%}", f"{covered:.0%}"])
    head = ["rows", "columns", "c", "Brier, smooth", "linear", "excess", "covers c"]
    return markdown(head, rows)


def draw(kind: str, n: int, run: int) -> tuple[Floats, Labels, Floats]:
    """n rows to fit and then new ones, the former's labels, and the others' truth."""
    rng = np.random.default_rng([zlib.crc32(kind.encode()), n, run])
    X, truth = simulate(kind, n + 4000, (6, 12, 30, 50)[run % 4], rng)
    return X, (rng.random(n) < FREQUENCIES[run % 3] * truth[:n]).astype(int), truth[n:]


def kinds(_: Path, runs: int) -> str:
    sizes, found = (400, 4000), np.zeros((len(KINDS), 2, 2))
    cells = [*product(enumerate(KINDS), enumerate(sizes), range(runs))]
    for (i, kind), (j, n), run in tqdm(cells, "simulated tables"):
        X, s, truth = draw(kind, n, run)
        pair: list[Any] = [PUSmoothClassifier(), PULogisticRegression()]
        for k, model in enumerate(pair):
            error = model.fit(X[:n], s).predict_proba(X[n:])[:, 1] - truth
            found[i, j, k] += np.mean(error**2 + truth * (1 - truth)) / runs
    lines = zip([*KINDS, "**mean**"], [*found, found.mean(axis=0)], strict=True)
    head = [f"{n:,} rows, {name}" for n in sizes for name in ("smooth", "linear")]
    rows = ([name, *(f"{v:.4f}" for v in line.flat)] for name, line in lines)
    return markdown(["kind", *head], rows)


def still(_: Path, runs: int) -> str:
    rows, n = [], 5000
    for kind in tqdm(KINDS, "one row fewer"):
        moves = []
        for run in range(runs):
            X, s, _truth = draw(kind, n, run)
            fits = (PUSmoothClassifier().fit(X[k:n], s[k:]) for k in (0, 1))
            whole, fewer = (fit.predict_proba(X[n:])[:, 1] for fit in fits)
            moves.append(np.abs(whole - fewer))
        means = np.mean(moves, axis=1)
        rows.append([kind, *(f"{v:.4f}" for v in (means.mean(), means.max()))])
        rows[-1].append(f"{np.max(moves):.3f}")
    return markdown(["kind", "mean move", "in the worst sample", "worst row"], rows)


def curve(_: Path, runs: int) -> str:
    rows, n = [], 3000
    for p in tqdm((1, 100, 101, 500), "one curve"):
        found = []
        for run in range(runs):
            rng = np.random.default_rng([p, run])
            X = rng.standard_normal((2 * n, p))
            y = rng.random(2 * n) < expit(2.5 * X[:, rng.integers(p)] ** 2 - 2.5)
            model = PUSmoothClassifier().fit(X[:n], y[:n] & (rng.random(n) < 0.5))
            found.append(roc_auc_score(y[n:], model.decision_function(X[n:])))
        rows.append([str(p), f"{np.mean(found):.3f}", f"{min(found):.3f}"])
    return markdown(["columns", "mean AUC", "lowest"], rows)


def main(argv: Sequence[str] | None = None) -> None:
    parts: dict[str, tuple[Part, int]] = {
        "real": (real, 5),
        "small": (partial(real, sets=SMALL), 5),
        "kinds": (kinds, 12),
        "linear": (linear, 20),
        "still": (still, 8),
        "curve": (curve, 5),
    }
    run_parts("bench.accuracy.smooth", __doc__, parts, argv)


if __name__ == "__main__":
    main()
