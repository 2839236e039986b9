"""Lasso paths on spambase and 20 Newsgroups, and the weighted fit of Rocker."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from bench.data.newsgroups import load_corpus
from bench.data.tasks import DEFAULT_DATA, load_table
from bench.report import print_kernels
from pufast import PULogisticRegression, PULogisticRegressionCV
from pufast._data.data import read
from pufast._inference.sampling import CaseControl
from pufast._solvers.minimize import penalty_grid, penalty_path
from pufast._solvers.proximal import Columns
from pufast._solvers.result import Limits, Status
from pufast.datasets import hide_labels

POINTS = 100


def timed(call: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The least time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return min(times), result


def lasso_path(X: Any, s: np.ndarray, c: float, eps: float) -> np.ndarray:
    """The coefficients that `PULogisticRegressionCV` fits to all rows, input checks
    included and folds left out."""
    design = read(X, s, None).design(True, 1)
    Cs = penalty_grid(design, c, 1.0, POINTS, eps)
    results = [*penalty_path(Columns(design), Cs, 1.0, c, Limits(1e-5, 200))]
    if any(result.status != Status.CONVERGED for result in results):
        raise RuntimeError("A fit along the path did not converge.")
    return np.array([design.to_model(result.theta)[0] for result in results])


def glum_path(X: Any, s: np.ndarray, eps: float) -> np.ndarray:
    """The supervised lasso path to the labels, at glum's default tolerance."""
    model = import_module("glum").GeneralizedLinearRegressor(
        family="binomial",
        l1_ratio=1,
        alpha_search=True,
        n_alphas=POINTS,
        min_alpha_ratio=eps,
    )
    return np.asarray(model.fit(X, s).coef_path_)


def compare_paths(
    X: Any, s: np.ndarray, c: float, eps: float, repeats: int, glum: bool
) -> Iterator[str]:
    yield f"{X.shape[0]:,} x {X.shape[1]:,}, {POINTS} penalties down to {eps:g}"
    paths = {"pufast, PU path": partial(lasso_path, X, s, c, eps)}
    if glum and find_spec("glum"):
        paths["glum, supervised path"] = partial(glum_path, X, s, eps)
    elif glum:
        yield "glum is not installed; it comes with the bench extra"
    for name, call in paths.items():
        seconds, coefs = timed(call, repeats)
        yield f"{name}: {seconds:.3f} s, {np.count_nonzero(coefs[-1])} features at last"


def spambase(data: Path, repeats: int) -> Iterator[str]:
    """1,000 sampled positives against all rows, with the prior known."""
    X, y = load_table(data / "uci/spambase.csv.gz")
    positives = np.random.default_rng(0).choice(np.flatnonzero(y), 1000, replace=False)
    X = scale(np.log1p(np.vstack([X[positives], X])))
    s = 1 * (np.arange(len(X)) < len(positives))
    c = CaseControl.frequency(y.mean(), s.mean())
    yield from compare_paths(X, s, c, 0.005, repeats, glum=True)
    model = PULogisticRegressionCV(
        POINTS, eps=0.005, class_prior=y.mean(), sampling="case-control"
    )
    seconds, _ = timed(partial(model.fit, X, s), repeats)
    yield f"PULogisticRegressionCV, 6 paths and their scores: {seconds:.3f} s"


def newsgroups(data: Path, repeats: int) -> Iterator[str]:
    """sci.space against the rest, on tf-idf, with 30% of its messages labeled."""
    corpus = load_corpus(data)
    X, y = TfidfTransformer().fit_transform(corpus.counts), corpus.groups == "sci.space"
    s = hide_labels(y, 0.3, random_state=0)
    yield from compare_paths(X, s, 0.3, 0.01, repeats, glum=False)
    seconds, model = timed(partial(PULogisticRegressionCV().fit, X, s), 1)
    found = f1_score(y[s == 0], model.predict(X[s == 0]) == 1)
    yield (
        f"PULogisticRegressionCV(), c unknown: {seconds:.2f} s, c = "
        f"{model.label_frequency_:.3f}, {np.count_nonzero(model.coef_)} features, "
        f"F = {found:.3f} on the unlabeled rows"
    )


def rocker(data: Path, repeats: int) -> Iterator[str]:
    """No penalty, read counts as weights. The published fit's prior is not known."""
    folder = data / "real_pu"
    once = sparse.load_npz(folder / "rocker_X.npz")
    read = partial(np.loadtxt, delimiter=",", skiprows=1, unpack=True)
    weight = read(folder / "rocker_counts.csv.gz").ravel()
    coef, error = read(folder / "rocker_features.csv.gz", usecols=(1, 2))
    X, s = sparse.vstack([once, once], "csr"), np.repeat([1, 0], once.shape[0])
    yield f"{X.shape[0]:,} x {X.shape[1]:,}, {weight.sum():,.0f} reads"
    for prior in 0.001, 0.01, 0.03:
        model = PULogisticRegression(np.inf, class_prior=prior, sampling="case-control")
        seconds, _ = timed(partial(model.fit, X, s, weight), repeats)
        correlation = np.corrcoef(model.coef_[0], coef)[0, 1]
        gap = np.abs(model.coef_[0] - coef)
        yield (
            f"prior {prior:g}: {seconds:.2f} s, correlation {correlation:.5f}, "
            f"median gap {np.median(gap):.4f} ({np.median(gap / error):.2f} "
            f"published standard errors), largest {gap.max():.3f}"
        )


PARTS = {part.__name__: part for part in (spambase, newsgroups, rocker)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m bench.speed.paths", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="the data")
    add("--only", choices=PARTS, help="run one part")
    add("--repeats", type=int, default=3, help="report the best of this many times")
    arguments = parser.parse_args(argv)
    print_kernels()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if find_spec("glum"):
        import_module("glum")  # so that the limit reaches its threads too
    for name in [arguments.only] if arguments.only else PARTS:
        print(name)
        try:
            with threadpool_limits(1):
                for line in PARTS[name](arguments.data, arguments.repeats):
                    print(f"  {line}", flush=True)
        except FileNotFoundError as error:
            parser.error(f"{error} --data must hold uci/, newsgroups/ and real_pu/")


if __name__ == "__main__":
    main()
