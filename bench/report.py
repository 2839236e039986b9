"""What the commands share: their arguments, a timer, and tables in Markdown."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

import pufast
from bench.data.tasks import DEFAULT_DATA

Part = Callable[[Path, int], str]  # from the data's folder and a number of runs
SPIN = 0.2  # seconds


def kernels_in_use() -> str:
    """pufast's, and those of each BLAS that is loaded."""
    build = pufast.show_config(mode="dicts") or {}
    blas = {
        f"{pool['internal_api']} {pool.get('architecture', '')}".strip()
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    ours = f"pufast {build['version']}, {build['instruction_set']}"
    return f"{ours}; BLAS: {', '.join(sorted(blas)) or 'unknown'}"


def print_kernels() -> None:
    print(kernels_in_use(), file=sys.stderr)


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(
        f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows]
    )


def median_seconds(calls: Sequence[Callable[[], Any]], runs: int) -> list[float]:
    """The calls take turns, so that a busy spell slows them alike.

    After a call, BLAS's and OpenMP's threads spin for a while on the cores that the
    next would need. So a turn begins with untimed calls, until those are asleep.
    """
    seconds = np.empty((runs, len(calls)))
    for run, k in np.ndindex(seconds.shape):
        turn = perf_counter()
        while True:
            start = perf_counter()
            calls[k]()
            seconds[run, k] = perf_counter() - start
            if start - turn > SPIN or seconds[run, k] > 5 * SPIN:
                break
    return np.median(seconds, axis=0).tolist()


def run_parts(
    module: str,
    description: str | None,
    parts: Mapping[str, tuple[Part, int]],
    argv: Sequence[str] | None,
) -> None:
    """Print the table of each part, which comes with its usual number of runs."""
    parser = argparse.ArgumentParser(f"python -m {module}", description=description)
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--only", nargs="+", choices=parts, default=[*parts], help="the parts to run")
    add("--runs", type=int, help="repeats in each cell")
    arguments = parser.parse_args(argv)
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1.")
    warnings.simplefilter("ignore")  # of a vague c, and the peers' own
    print_kernels()
    for name in arguments.only:
        part, runs = parts[name]
        try:
            print(part(arguments.data, arguments.runs or runs), end="\n\n", flush=True)
        except FileNotFoundError as error:
            parser.error(f"{error}. bench/README.md describes --data.")
