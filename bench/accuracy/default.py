"""The default model's errors against JOINT's, on real data with hidden labels."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from bench.data.tasks import (
    DEFAULT_DATA,
    FREQUENCIES,
    PAPER_RUNS,
    SMALL_SETS,
    Floats,
    Task,
    make_task,
)
from bench.papers.joint.scores import oracle
from pufast import JointClassifier, PULogisticRegression
from pufast.metrics import approximation_error, label_frequency_error

_MORE = (
    "bank_marketing", "banknote", "magic", "mammography", "mushroom", "phoneme",
    "wine_white",
)  # fmt: skip
_SUITES: dict[str, tuple[str, int | None, dict[str, int]]] = {
    "paper": ("uci", 5, PAPER_RUNS),
    "more": ("more", None, dict.fromkeys(_MORE, 5)),
    "all-features": ("uci", None, dict.fromkeys(SMALL_SETS, 5)),
}


def errors(task: Task) -> list[float]:
    """AE of the default and of JOINT, then their LFE, then whether c is covered."""
    truth = oracle(task)
    default, joint = PULogisticRegression(), JointClassifier("lbfgs")
    models = [model.fit(task.X, task.s) for model in (default, joint)]
    low, high = default.label_frequency_interval()
    return [
        *(
            approximation_error(truth, m.predict_proba(task.X_test)[:, 1])
            for m in models
        ),
        *(label_frequency_error(task.c, m.label_frequency_) for m in models),
        low <= task.c <= high,
    ]


def _row(name: str, means: Floats) -> str:
    cells = [f"{value:.3f}" for value in means[:4]]
    for ours in (0, 2):
        if float(cells[ours]) > float(cells[ours + 1]):
            cells[ours] += " (loses)"
    return f"| {name} | {' | '.join(cells)} | {means[4]:.0%} |"


def table(suite: str, data: Path, quick: bool) -> str:
    folder, n_features, runs = _SUITES[suite]
    if quick:
        runs = dict.fromkeys(list(runs)[1:3], 1)
    means = {}
    for name, count in tqdm(runs.items(), desc=suite, unit=" sets"):
        tasks = (
            make_task(name, c, run, data, folder, n_features)
            for c in FREQUENCIES
            for run in range(count)
        )
        means[name] = np.mean([errors(task) for task in tasks], axis=0)
    means["**mean**"] = np.mean(list(means.values()), axis=0)
    head = (
        f"| {suite} | AE, default | AE, JOINT | LFE, default | LFE, JOINT | covers c |"
    )
    return "\n".join([head, "|---" * 6 + "|", *(_row(*item) for item in means.items())])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.default", description=__doc__
    )
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, help="holds uci/ and more/")
    add("--suites", nargs="+", choices=_SUITES, default=list(_SUITES))
    add("--quick", action="store_true", help="two sets of each suite, one run")
    options = parser.parse_args(argv)
    for suite in options.suites:
        if not (folder := options.data / _SUITES[suite][0]).is_dir():
            parser.error(f"{folder} is missing. Pass --data DIR.")
    warnings.simplefilter("ignore", UserWarning)  # run-off and vague c are expected
    for suite in options.suites:
        print(table(suite, options.data, options.quick), end="\n\n")


if __name__ == "__main__":
    main()
