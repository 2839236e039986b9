"""How often the 95% intervals of a case-control fit cover a simulation's truth."""

import argparse
import warnings
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import expit
from tqdm.auto import tqdm

from pufast import PULogisticRegression

COEF = np.array([2.0, -1.5, 1.0])
INTERCEPTS = (-4.0, -1.5, 1.5)
SIZES = ((300, 1000), (3000, 3000))  # positives, and population rows
COLUMNS = ("prior", "slopes", "slopes, prior known")


def true_prior(intercept: float) -> float:
    z, weight = np.polynomial.hermite_e.hermegauss(80)
    return float(weight @ expit(np.linalg.norm(COEF) * z + intercept) / weight.sum())


def run_trial(
    C: float | str, intercept: float, sizes: tuple[int, int], rng: np.random.Generator
) -> list[float]:
    """The share covered for each of `COLUMNS`. A fit without intervals covers none."""
    prior = true_prior(intercept)
    pool = rng.normal(size=(round(1.5 * sizes[0] / prior), len(COEF)))
    positives = pool[rng.random(len(pool)) < expit(pool @ COEF + intercept)][: sizes[0]]
    X = np.vstack([positives, rng.normal(size=(sizes[1], len(COEF)))])
    s = np.arange(len(X)) < len(positives)
    covered = [0.0] * len(COLUMNS)
    for column, given in (1, None), (2, prior):
        model = PULogisticRegression(C, sampling="case-control", class_prior=given)
        if model.fit(X, s).converged_:
            low, high = model.coef_interval().T
            covered[column] = np.mean((low <= COEF) & (high >= COEF))
            if given is None:
                low, high = model.class_prior_interval()
                covered[0] = low <= prior <= high
    return covered


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.accuracy.case_control", description=__doc__
    )
    parser.add_argument("--trials", type=int, default=400, help="for each setting")
    trials = parser.parse_args(argv).trials
    if trials < 1:
        parser.error("--trials must be positive")
    rng = np.random.default_rng(0)
    penalties: list[float | str] = ["auto", np.inf]
    rows = [["C", "rows", "true prior", *COLUMNS], ["---"] * (3 + len(COLUMNS))]
    for C, sizes, intercept in tqdm([*product(penalties, SIZES, INTERCEPTS)]):
        with warnings.catch_warnings(action="ignore"):
            found = [run_trial(C, intercept, sizes, rng) for _ in range(trials)]
        setting = [str(C), "{:,} + {:,}".format(*sizes), f"{true_prior(intercept):.2f}"]
        rows.append([*setting, *(f"{share:.3f}" for share in np.mean(found, axis=0))])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
