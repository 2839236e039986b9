"""How often 95% intervals hold the truth, in samples simulated from the model."""

import argparse
import itertools
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.special import expit
from scipy.stats import norm
from tqdm.auto import tqdm

from bench.data.tasks import Floats
from pufast import PULogisticRegression
from pufast.datasets import make_pu_classification

# Coefficients of independent standard normal features, and the intercept.
_DESIGNS = {
    "moderate": ([1.0, -1.0, 0.5, 0.0, 0.8], 0.0),
    "strong": ([2.0, -2.0, 1.0, 0.0, 1.5], -0.5),
    "rare class": ([1.5, -1.0, 1.0], -3.0),
}


def coverage(design: str, n: int, c: float, C: float | str, runs: int) -> Floats:
    """For c, the prior and the coefficients; a fit without intervals is a miss."""
    coef, intercept = _DESIGNS[design]
    scores = np.linalg.norm(coef) * norm.ppf((np.arange(10_000) + 0.5) / 10_000)
    truth = np.array([c, expit(scores + intercept).mean(), *coef])
    hits = np.zeros(len(truth))
    for seed in range(runs):
        X, s, _ = make_pu_classification(
            n, len(coef), label_frequency=c, coef=coef, intercept=intercept,
            random_state=seed,
        )  # fmt: skip
        model = PULogisticRegression(C).fit(X, s)
        if model.converged_:
            ends = [model.label_frequency_interval(), model.class_prior_interval()]
            low, high = np.vstack([*ends, model.coef_interval()]).T
            hits += (low <= truth) & (truth <= high)
    return np.append(hits[:2], hits[2:].mean()) / runs


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.coverage", description=__doc__
    )
    parser.add_argument("--runs", type=int, default=1000, help="samples in each cell")
    runs = parser.parse_args(argv).runs
    if runs < 1:
        parser.error("--runs must be at least 1.")
    warnings.simplefilter("ignore", UserWarning)
    lines = [
        "| design | n | c | auto: c | prior | coefficients | C=inf: c | prior "
        "| coefficients |",
        "|---" * 9 + "|",
    ]
    cells = list(itertools.product(_DESIGNS, (1000, 5000), (0.3, 0.6)))
    for design, n, c in tqdm(cells, unit=" cells"):
        shares = np.ravel([coverage(design, n, c, C, runs) for C in ("auto", np.inf)])
        percents = " | ".join(f"{100 * share:.1f}" for share in shares)
        lines.append(f"| {design} | {n:,} | {c} | {percents} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
