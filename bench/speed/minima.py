"""How often SciPy's L-BFGS-B finds a lower minimum than ours on the paper's tasks."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from bench.data.tasks import DEFAULT_DATA, FREQUENCIES, PAPER_RUNS, make_task
from bench.speed import peers
from bench.speed.methods import theta_of
from pufast import PULogisticRegression

_C, _MARGIN = 10.0, 1e-6


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.speed.minima", description=__doc__
    )
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="holds uci/")
    data = parser.parse_args(argv).data
    if not (data / "uci").is_dir():
        parser.error(f"{data / 'uci'} is missing. Pass --data DIR.")
    warnings.simplefilter("ignore", UserWarning)
    cases = [
        (name, c, run)
        for name, runs in PAPER_RUNS.items()
        for c in FREQUENCIES
        for run in range(runs)
    ]
    excess = []
    with threadpool_limits(1):
        for name, c, run in tqdm(cases, unit=" tasks"):
            task = make_task(name, c, run, data)
            ours = theta_of(PULogisticRegression(_C).fit(task.X, task.s))
            theirs = peers.joint(task.X, task.s, C=_C)
            values = [peers.objective(task.X, task.s, t, _C) for t in (ours, theirs)]
            excess.append(values[0] - values[1])
    for who, lower in (("SciPy", np.array(excess)), ("pufast", -np.array(excess))):
        count = np.count_nonzero(lower > _MARGIN)
        print(
            f"{who} is lower by over {_MARGIN:g} on {count} of {len(cases)} tasks "
            f"({count / len(cases):.1%})."
        )


if __name__ == "__main__":
    main()
