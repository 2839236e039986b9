"""How a dense fit's time grows with rows and threads, and how near it is to the floor.

The floor is one `X @ b` on the same threads: every pass must at least read X.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bench.data.tasks import DEFAULT_DATA
from bench.report import print_kernels
from bench.speed import methods, peers
from bench.speed.comparisons import DENSE
from bench.speed.memory import extra_memory
from bench.speed.problems import Sample, Simulated
from pufast import PULogisticRegression

_RESULTS = Path(__file__).resolve().parents[1] / "results"


def medians(calls: Sequence[Callable[[], Any]], rounds: int) -> list[float]:
    """Seconds for each call. They take turns, so that noise falls on all alike."""
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, record in zip(calls, seconds, strict=True):
            time.sleep(0.1)  # until the last call's threads have stopped spinning
            call()
            start = time.perf_counter()
            call()
            record.append(time.perf_counter() - start)
    return [statistics.median(record) for record in seconds]


def fit(sample: Sample, C: float | str = 1.0, threads: int = 2) -> Callable[[], Any]:
    return partial(PULogisticRegression(C, n_threads=threads).fit, sample.X, sample.s)


def side_by_side(*calls: Callable[[], Any]) -> None:
    """Independent fits at once: what the machine's second core is worth just then."""
    with ThreadPoolExecutor(len(calls)) as pool:
        for future in [pool.submit(call) for call in calls]:
            future.result()


def floors(data: Path) -> Iterator[str]:
    yield "| problem | C=1 | in `X @ b` | auto | in `X @ b` | float32 time | gap |"
    yield "|---" * 7 + "|"
    for problem in DENSE:
        try:
            sample = problem.load(data)
        except FileNotFoundError:
            yield f"| {problem} | not in {data} |"
            continue
        single = Sample(sample.X.astype(np.float32), sample.s, sample.y)
        product = partial(np.matmul, sample.X, np.ones(sample.X.shape[1]))
        floor, ridge, auto, ridge32 = medians(
            [product, fit(sample), fit(sample, "auto"), fit(single)], 5
        )
        gap = peers.gap_to_minimum(
            sample.X, sample.s, methods.theta_of(fit(sample)()), 1
        )
        yield (
            f"| {problem} | {1e3 * ridge:.0f} ms | {ridge / floor:.0f} "
            f"| {1e3 * auto:.0f} ms | {auto / floor:.0f} | {ridge32 / ridge:.2f} "
            f"| {gap:.0e} |"
        )


def growth(sizes: Sequence[int], figure: Path) -> Iterator[str]:
    yield "| rows | 1 thread | 2 threads | speed-up | ceiling | auto | supervised |"
    yield "|---" * 7 + "|"
    table = []
    for n in sizes:
        sample = Simulated(n, 20).load(DEFAULT_DATA)
        ours = [fit(sample, threads=1), fit(sample), fit(sample, "auto")]
        peer = methods.scikit_learn("newton-cholesky").prepare(sample)
        twin = Sample(sample.X.copy(), sample.s, sample.y)  # or they share the cache
        pair = partial(side_by_side, ours[0], fit(twin, threads=1))
        *row, both = medians([*ours, pair], 5 if n > 1e6 else 11)
        row += medians([peer], 1 if n > 1e6 else 3)
        table.append(row)
        one, two, auto, supervised = (f"{1e3 * seconds:,.1f} ms" for seconds in row)
        gains = f"{row[0] / row[1]:.2f} | {2 * row[0] / both:.2f}"
        yield f"| {n:,} | {one} | {two} | {gains} | {auto} | {supervised} |"
    extra = extra_memory(methods.RIDGE_NEWTON.name, sample, 2)
    yield (
        f"\nTen times the rows took {table[-1][1] / table[-2][1]:.1f} times as long. "
        f"Extra peak memory at {sizes[-1]:,} rows: {extra / sample.X.nbytes:.1%} of X."
    )
    draw(sizes, np.array(table), figure)


def draw(sizes: Sequence[int], table: np.ndarray, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    ax = figure.subplots()
    for column, label in (
        (3, "scikit-learn newton-cholesky, true labels"),
        (2, 'pufast, C="auto"'),
        (0, "pufast, C=1, one thread"),
        (1, "pufast, C=1"),
    ):
        ax.loglog(sizes, table[:, column], marker="o", label=label)
    ax.set(xlabel="rows, with 20 features", ylabel="seconds for a fit, on two threads")
    ax.grid(alpha=0.3)
    ax.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.speed.scaling", description=__doc__
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, help="the folder that holds uci/")
    add("--figure", type=Path, default=_RESULTS / "scaling.png")
    add("--quick", action="store_true", help="stop at 100,000 rows")
    options = parser.parse_args(argv)
    print_kernels()
    sizes = [10**power for power in range(3, 6 if options.quick else 8)]
    with threadpool_limits(2):
        if not options.quick:
            print(*floors(options.data), "", sep="\n", flush=True)
        print(*growth(sizes, options.figure), sep="\n")


if __name__ == "__main__":
    main()
