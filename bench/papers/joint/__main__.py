"""Reproduce Tables 2-4 and Figures 1-2 of Wawrzeńczyk and Mielniczuk (2022).

Every fit is cached, so an interrupted run resumes where it stopped.
"""

import argparse
import math
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from bench.data.tasks import (
    CACHE,
    DEFAULT_DATA,
    FREQUENCIES,
    PAPER_RUNS,
    Task,
    make_task,
)
from bench.papers.joint.budget import fit_within
from bench.papers.joint.fits import Fits
from bench.papers.joint.methods import METHODS
from bench.papers.joint.scores import Score, oracle, score
from bench.papers.joint.tables import all_tables

_QUICK_RUNS = {"BreastCancer": 2, "diabetes": 2, "heart-c": 2}
_QUICK_FREQUENCIES = (0.3, 0.5, 0.7)
_RESULTS = Path(__file__).resolve().parents[2] / "results"


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m bench.papers.joint", description=__doc__
    )
    add = parser.add_argument
    keys = [method.key for method in METHODS]
    add("--data", type=Path, default=DEFAULT_DATA, help="the folder that holds uci/")
    add("--out", type=Path, help="where to write (default: under bench/results)")
    add("--cache", type=Path, default=CACHE / "paper", help="where fits are kept")
    add("--quick", action="store_true", help="3 sets, 3 values of c, 2 runs, no DCCP")
    add("--runs", type=int, help="runs on each set (default: 10; 2 or 5 on large sets)")
    add("--dccp-minutes", type=float, help="DCCP's CPU time in all (default: 20)")
    add("--methods", nargs="+", choices=keys, default=keys, help="the columns to show")
    add("--refit", nargs="+", choices=keys, default=[], help="drop these cached fits")
    options = parser.parse_args(argv)

    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1.")
    runs = _QUICK_RUNS if options.quick else PAPER_RUNS
    options.runs = {name: options.runs or count for name, count in runs.items()}
    options.out = options.out or _RESULTS / (
        "paper-quick" if options.quick else "paper"
    )
    if options.dccp_minutes is None:
        options.dccp_minutes = 0 if options.quick else 20
    if not 0 <= options.dccp_minutes < math.inf:
        parser.error("--dccp-minutes must be finite and at least 0.")
    for name in runs:
        if not (path := options.data / "uci" / f"{name}.csv.gz").is_file():
            parser.error(
                f"{path} is missing. Pass --data DIR; bench/README.md says "
                "where to get the files."
            )
    if not find_spec("matplotlib"):
        parser.error('The figures need Matplotlib: pip install ".[plot]".')
    if "dccp" in options.methods and options.dccp_minutes and not find_spec("dccp"):
        parser.error('DCCP needs pip install ".[dccp]"; --dccp-minutes 0 skips it.')
    return options


def run(tasks: Sequence[Task], stores: Sequence[Fits], seconds: float) -> list[Score]:
    for fits in stores:
        if not fits.method.budgeted:
            for task in tqdm(tasks, desc=fits.method.title, unit=" fits"):
                fits.fit(task)
        elif seconds:
            import_module("dccp")  # so that the first fit is not charged for it
            fit_within(fits, tasks, seconds)
    scores = []
    for task in tasks:
        truth = oracle(task)
        for fits in stores:
            if fit := fits.find(task):
                scores.append(score(fits.method.key, task, fit, truth))
    return scores


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    from bench.papers.joint.figures import (
        draw,  # needs Matplotlib, which parse looks for
    )

    cases = [
        (name, c, number)
        for name, count in options.runs.items()
        for c in (_QUICK_FREQUENCIES if options.quick else FREQUENCIES)
        for number in range(count)
    ]
    tasks = [
        make_task(name, c, number, options.data)
        for name, c, number in tqdm(cases, desc="Selecting features", unit=" tasks")
    ]
    stores = [
        Fits(method, options.cache, method.key in options.refit)
        for method in METHODS
        if method.key in options.methods
    ]
    with threadpool_limits(1):
        scores = run(tasks, stores, 60 * options.dccp_minutes)
    fitted = {one.method for one in scores}
    methods = [method for method in METHODS if method.key in fitted]
    if not methods:
        raise SystemExit("Nothing was fitted. Raise --dccp-minutes, or add --methods.")

    options.out.mkdir(parents=True, exist_ok=True)
    tables = all_tables(scores, methods)
    (options.out / "tables.md").write_text(tables, encoding="utf-8")
    draw(scores, methods, "ae", options.out / "paper-2022-figure-1.png")
    draw(scores, methods, "lfe", options.out / "paper-2022-figure-2.png")
    print(f"Cells: mean (standard error) / *published mean*.\n\n{tables}")
    print(f"The tables and figures are in {options.out}.")


if __name__ == "__main__":
    main()
