"""The default where few columns matter, on both sides of the limit for wide data."""

import zlib
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.special import expit
from sklearn.metrics import brier_score_loss
from tqdm.auto import tqdm

from bench.accuracy.smooth import ELEVEN, tasks
from bench.data.tasks import Floats, Labels
from bench.report import markdown, run_parts
from pufast import PULogisticRegression

SIGNAL, FREQUENCY, NEW_ROWS = 2.5, 0.4, 5000
FEW = ((2000, 50, 5), (2000, 200, 5), (5000, 500, 10), (2000, 200, 200))
FOURTEEN, NOISE = (*ELEVEN, "uci/madelon", "uci/credit-a", "uci/credit-g"), 100
WIDEST, STEP_ROWS, STEP_REAL = 1000, 3000, (3, 10, 30, 200, 1000)


def simulate(n: int, p: int, real: int, seed: int) -> tuple[Floats, Labels, Floats]:
    """n rows to fit and then new ones, the labels of the former, and the others' true
    probabilities. The first `real` columns matter, all as much."""
    rng = np.random.default_rng([n, real, seed])
    X = rng.standard_normal((p, n + NEW_ROWS)).T
    truth = expit(X[:, :real].sum(axis=1) * SIGNAL / np.sqrt(real))
    return X, (rng.random(n) < FREQUENCY * truth[:n]).astype(int), truth[n:]


def _fit(X: Floats, s: Labels, truth: Floats) -> tuple[float, float]:
    """The expected Brier score on the new rows, and the seconds of the fit."""
    seen, start = np.ascontiguousarray(X[: len(s)]), perf_counter()
    model = PULogisticRegression().fit(seen, s)
    seconds, found = perf_counter() - start, model.predict_proba(X[len(s) :])[:, 1]
    return float(np.mean((found - truth) ** 2 + truth * (1 - truth))), seconds


def few(_: Path, runs: int) -> str:
    rows = []
    for n, p, real in tqdm(FEW, "few real columns"):
        samples = (simulate(n, p, real, run) for run in range(runs))
        found = [[_fit(X[:, :k], s, t)[0] for k in (p, real)] for X, s, t in samples]
        every, alone = np.mean(found, axis=0)
        scores = f"{every:.4f}", f"{alone:.4f}", f"{every - alone:+.4f}"
        rows.append([f"{n:,} x {p}", str(real), *scores])
    return markdown(["data", "real", "Brier", "real columns alone", "excess"], rows)


def step(_: Path, runs: int) -> str:
    rows = []
    for real in tqdm(STEP_REAL, "one more column"):
        samples = (simulate(STEP_ROWS, WIDEST + 1, real, run) for run in range(runs))
        widths = WIDEST, WIDEST + 1
        found = [[_fit(X[:, :k], s, t) for k in widths] for X, s, t in samples]
        (below, above), seconds = np.mean(found, axis=0).T
        error = np.diff(np.array(found)[:, :, 0]).std() / np.sqrt(max(runs - 1, 1))
        scores = f"{below:.4f}", f"{above:.4f}", f"{above - below:+.4f} ± {error:.4f}"
        rows.append([f"{real:,}", *scores, "{:.2f} and {:.2f}".format(*seconds)])
    head = ["real", f"{WIDEST:,} columns", f"{WIDEST + 1:,}", "step", "seconds"]
    return markdown(head, rows)


def noise(data: Path, runs: int) -> str:
    found: dict[str, list[list[float]]] = {}
    for task in tqdm([*tasks(data, runs, FOURTEEN)], "real sets"):
        rng, scores = np.random.default_rng(zlib.crc32(task.s.tobytes())), []
        for count in 0, NOISE:
            seen, new = (
                np.hstack([X, rng.standard_normal((len(X), count))])
                for X in (task.X, task.X_test)
            )
            probability = PULogisticRegression().fit(seen, task.s).predict_proba(new)
            scores.append(brier_score_loss(task.y_test, probability[:, 1]))
        found.setdefault(task.name, []).append(scores)
    means = {name: np.mean(scores, axis=0) for name, scores in found.items()}
    means["**mean**"] = np.mean([*means.values()], axis=0)
    rows = ([name, *(f"{v:.4f}" for v in mean)] for name, mean in means.items())
    return markdown(["set", "Brier", f"with {NOISE} columns of noise"], rows)


def large(_: Path, runs: int) -> str:
    rows = []
    for n, p in tqdm([*product((1000, 5000), (10, 50))], "one large coefficient"):
        covers, coef = np.empty((runs, p)), SIGNAL * (np.arange(p) == 0)
        for run in range(runs):
            X, s, _truth = simulate(n, p, 1, run)
            low, high = PULogisticRegression().fit(X[:n], s).coef_interval().T
            covers[run] = (low <= coef) & (coef <= high)
        shares = covers[:, 0].mean(), covers[:, 1:].mean()
        rows.append([f"{n:,} x {p}", *(f"{share:.1%}" for share in shares)])
    return markdown(["data", "covers the large one", "covers the null ones"], rows)


def main(argv: Sequence[str] | None = None) -> None:
    parts = {"few": (few, 10), "step": (step, 20), "noise": (noise, 3)}
    run_parts("bench.accuracy.prior", __doc__, parts | {"large": (large, 200)}, argv)


if __name__ == "__main__":
    main()
