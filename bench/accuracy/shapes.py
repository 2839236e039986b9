"""The default over data from its own model: every size, prior, c, signal and column."""

import argparse
import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit
from tqdm.auto import tqdm

from bench.data.tasks import Floats
from pufast import PULogisticRegression, UncertainFrequencyWarning

AXES: dict[str, Sequence[Any]] = {
    "n": (200, 1000, 5000, 20_000, 100_000),
    "p": (3, 30, 300, 990, 1010, 3000),
    "prior": (0.02, 0.1, 0.4, 0.8),
    "c": (0.1, 0.3, 0.6, 0.9),
    "signal": (0.0, 1.0, 3.0),  # the standard deviation of the log-odds
    "columns": ("dense", "one-hot", "sparse"),
}
_NEW_ROWS = 4000
_MOST_ENTRIES = 2e7  # of a dense X
_USUAL_WORK = 3e8  # a costlier shape is drawn less often
_LEAST_LABELS = 10  # expected; with fewer, only lucky samples have enough to be fitted
_HEADS = (
    "fits", "covers c", "covers the prior", "covers the count", "error in c", "warns",
    "rows / summary, worst", "new rows' total, c given",
)  # fmt: skip


class Shape(NamedTuple):
    n: int
    p: int
    prior: float
    c: float
    signal: float
    columns: str


class Outcome(NamedTuple):
    covers_c: bool
    covers_prior: bool
    covers_count: bool
    error: float
    warns: bool
    mismatch: float  # of the rows' probabilities and the summary's count
    total: float  # the mean probability of new rows over the truth, given c


def features(columns: str, n: int, p: int, rng: np.random.Generator) -> Any:
    if columns == "dense":  # neighbours are correlated
        noise = rng.standard_normal((n, p + 1))
        return noise[:, 1:] + 0.4 * noise[:, :-1]
    groups = np.array_split(np.arange(p), min(math.ceil(p / 3), 5))
    if columns == "one-hot":  # up to five factors, with uneven levels
        at = [rng.choice(levels, n, p=_zipf(len(levels))) for levels in groups]
    else:  # counts of words
        at = list(rng.choice(p, (min(p, 30), n), p=_zipf(p)))
    rows = np.tile(np.arange(n), len(at))
    return sparse.csr_array((np.ones(len(rows)), (rows, np.ravel(at))), shape=(n, p))


def _zipf(count: int) -> Floats:
    shares = 1 / (2.0 + np.arange(count))
    return shares / shares.sum()


def simulate(shape: Shape, rng: np.random.Generator) -> tuple[Any, Floats]:
    """Rows to fit and then new rows, and each one's P(y=1|x)."""
    X = features(shape.columns, shape.n + _NEW_ROWS, shape.p, rng)
    z = X @ rng.standard_normal(shape.p)
    z *= shape.signal / z.std()
    level = brentq(lambda level: expit(z + level).mean() - shape.prior, -999, 999)
    return X, expit(z + level)


def measure(shape: Shape, seed: int) -> Outcome | None:
    """None if the sample has too few labels to be fitted."""
    rng, n = np.random.default_rng([1, seed]), shape.n
    X, truth = simulate(shape, rng)
    y = rng.random(n) < truth[:n]
    s = y & (rng.random(n) < shape.c)
    if s.sum() < 2:
        return None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = PULogisticRegression(n_threads=1).fit(X[:n], s)
        given = PULogisticRegression(label_frequency=shape.c, n_threads=1).fit(X[:n], s)
    line = next(row for row in model.summary().splitlines() if row.startswith("hidden"))
    fewest, most = (float(cell.replace(",", "")) for cell in line.split()[-2:])
    low, high = model.label_frequency_interval()
    least, highest = model.class_prior_interval()
    count = model.unlabeled_prior_ * (~s).sum()
    total = given.predict_proba(X[n:])[:, 1].mean() / truth[n:].mean()
    return Outcome(
        low <= shape.c <= high,
        least <= shape.prior <= highest,
        fewest <= (y & ~s).sum() <= most,
        abs(model.label_frequency_ - shape.c),
        any(found.category is UncertainFrequencyWarning for found in caught),
        abs(model.predict_unlabeled_proba(X[:n][~s])[:, 1].sum() / count - 1),
        total if n * shape.prior * shape.c >= _LEAST_LABELS else math.nan,
    )


def draw_shapes(count: int, rng: np.random.Generator) -> list[Shape]:
    shapes: list[Shape] = []
    while len(shapes) < count:
        shape = Shape(*(axis[int(rng.integers(len(axis)))] for axis in AXES.values()))
        n, p, dense = shape.n, shape.p, shape.columns == "dense"
        work = 100 * n * (p if dense else 30)
        if p <= 1000:
            work = p**3 + n * (p * p if dense else 3000)
        if not (dense and n * p > _MOST_ENTRIES) and rng.random() < _USUAL_WORK / work:
            shapes.append(shape)
    return shapes


def _row(name: str, outcomes: Sequence[Outcome]) -> str:
    table = Outcome(*np.transpose(outcomes))
    shares = table.covers_c, table.covers_prior, table.covers_count
    cells = [
        str(len(outcomes)),
        *(f"{np.mean(share):.0%}" for share in shares),
        f"{np.mean(table.error):.3f}",
        f"{np.mean(table.warns):.0%}",
        f"{np.max(table.mismatch):.1%}",
        f"{np.nanmean(table.total):.2f}",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def report(results: Sequence[tuple[Shape, Outcome]]) -> str:
    """A row for each level of each axis, over all the other axes."""
    lines = [f"| region | {' | '.join(_HEADS)} |", "|---" * (len(_HEADS) + 1) + "|"]
    for axis, levels in AXES.items():
        for level in levels:
            found = [one for shape, one in results if getattr(shape, axis) == level]
            name = f"{level:,}" if isinstance(level, int) else level
            lines += [_row(f"{axis} = {name}", found)] if found else []
    return "\n".join([*lines, _row("**all**", [one for _, one in results])])


def run(count: int, seed: int, jobs: int) -> list[tuple[Shape, Outcome]]:
    shapes = draw_shapes(count, np.random.default_rng(seed))
    tasks = (
        delayed(measure)(shape, seed * count + k) for k, shape in enumerate(shapes)
    )
    outcomes = tqdm(Parallel(jobs, return_as="generator")(tasks), total=count)
    return [pair for pair in zip(shapes, outcomes, strict=True) if pair[1] is not None]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.shapes", description=__doc__
    )
    parser.add_argument("--fits", type=int, default=600, help="shapes to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    options = parser.parse_args(argv)
    if min(options.fits, options.jobs) < 1 or options.seed < 0:
        parser.error("--fits and --jobs must be positive, and --seed not negative.")
    print(report(run(options.fits, options.seed, options.jobs)))


if __name__ == "__main__":
    main()
