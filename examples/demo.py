"""Find and count the malignant tumours that were never labeled, by a review."""

import warnings
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import pufast
from pufast import JointClassifier, PULogisticRegression, Review, count_hidden
from pufast.datasets import hide_labels, make_pu_classification

BATCH, RANDOM_ROUND, RECALL = 20, 60, 0.9
LARGE_RADIUS = 17.0  # about half of the malignant tumours are larger
LABEL_FREQUENCY = 0.4
FEATURES = ["mean radius", "mean texture", "mean smoothness"]
ROW = "{:<30}{:>6}{:>8}{:>8}{:>11}  {}"


def heading(text: str) -> None:
    print(f"\n{text}\n{'=' * len(text)}")


def review_tumours() -> None:
    data = load_breast_cancer(as_frame=True)
    X, y = data.data[FEATURES], data.target.to_numpy() == 0
    large = X["mean radius"].to_numpy() > LARGE_RADIUS
    s = np.where(large, *(hide_labels(y, c, random_state=0) for c in (0.8, 0.1)))
    hidden = int((y - s).sum())

    heading("1. A table goes in")
    print(
        f"These are {len(X)} real tumours, from Wolberg, Street and Mangasarian's "
        f"Wisconsin study.\nOf them, {y.sum()} are malignant. We keep that label for "
        "80% of the large ones and 10%\nof the small, as if obvious cases were found "
        f"first. That hides {hidden}.\n"
    )
    print(X.assign(labeled=s).head())
    with warnings.catch_warnings():  # the interval shows how sure this count is
        warnings.simplefilter("ignore", pufast.UncertainFrequencyWarning)
        alone = count_hidden(PULogisticRegression().fit(X, s), X, s)
    print(f"\nFrom these labels alone, a model counts {describe(alone)} as hidden.")

    review = Review(X, s)

    def check(rows: np.ndarray) -> None:
        """The true classes stand in for a pathologist."""
        review.record(rows, y[rows])
        print(f"Checked {len(rows)}, and found {y[rows].sum()} malignant.")

    heading("2. Check the likeliest tumours")
    for _ in range(3):
        check(review.next(BATCH))

    heading("3. Check some at random, and count what is left")
    check(review.sample(RANDOM_ROUND))
    count = review.count()
    print(
        f"Still hidden: {describe(count)}. The truth is {hidden - count['found'][0]}."
    )

    heading(f"4. Go on until {RECALL:.0%} are sure to have been found")
    while not review.reached(RECALL):
        check(review.next(BATCH))
    print(f"\n{review.summary()}")
    print(f"\nIn truth, {review.count()['found'][0]} of the {hidden} have been found.")


def describe(count: dict[str, np.ndarray]) -> str:
    return "{hidden[0]:,.0f} ({low[0]:,.0f} to {high[0]:,.0f})".format_map(count)


def timed_fit(model: Any, X: np.ndarray, labels: np.ndarray) -> float:
    """Seconds taken. The table reports convergence in place of a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        start = perf_counter()
        model.fit(X, labels)
        return perf_counter() - start


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s " if seconds >= 1 else f"{1000 * seconds:.1f} ms"


def methods() -> dict[str, Any]:
    models = {
        "PULogisticRegression, default": PULogisticRegression(),
        "PULogisticRegression, C=inf": PULogisticRegression(C=np.inf),
        "JointClassifier, CCCP": JointClassifier("cccp"),
        "JointClassifier, MM": JointClassifier("mm"),
        "JointClassifier, L-BFGS": JointClassifier("lbfgs"),
    }
    if find_spec("dccp"):
        import_module("dccp")  # slow, and no part of the fit
        models["JointClassifier, DCCP (loose)"] = JointClassifier("dccp", tol=1e-2)
    return models


def compare_methods() -> None:
    data = load_breast_cancer()
    columns = np.isin(data.feature_names, FEATURES)
    X, X_test, y, y_test = train_test_split(
        data.data[:, columns], data.target == 0, test_size=0.2, random_state=0
    )
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    s = hide_labels(y, LABEL_FREQUENCY, random_state=0)
    print(f"Breast cancer: {len(X)} tumours, by {', '.join(FEATURES)}.")
    print(
        f"{y.sum()} are malignant, but only {s.sum()} keep that label, so the label "
        f"frequency c is {s.sum() / y.sum():.2f}.\nThe methods see neither c nor the "
        "true classes; only the oracle does.\n"
    )

    oracle = PULogisticRegression(1e9, label_frequency=1.0)  # plain logistic regression

    def report(name: str, model: Any, labels: np.ndarray) -> None:
        seconds = timed_fit(model, X, labels)
        error = np.abs(model.predict_proba(X_test) - oracle.predict_proba(X_test))
        is_plain = model.get_params() == oracle.get_params()
        row = ROW.format(
            name,
            "-" if is_plain else f"{model.label_frequency_:.2f}",
            f"{error.mean():.3f}",
            f"{model.predict(X_test)[y_test].mean():.0%}",
            duration(seconds),
            "" if getattr(model, "converged_", True) else "did not converge",
        )
        print(row.rstrip(), flush=True)

    header = ROW.format("method", "c", "error", "found", "time", "").rstrip()
    print(header, "-" * len(header), sep="\n")
    report("Oracle: the true classes", oracle, y)
    report("Naive: unlabeled as negative", clone(oracle), s)
    for name, model in methods().items():
        report(name, model, s)
    print(
        f"\nerror: mean distance from the oracle's probability, on {len(X_test)} "
        f"held-out tumours\nfound: share of the {y_test.sum()} malignant ones among "
        "them that are predicted malignant"
    )
    if find_spec("dccp"):
        print("DCCP is slow, so it stops at a tolerance of 0.01, not the default 1e-6.")
    else:
        print('DCCP is left out. To add it: pip install ".[dccp]"')
    print("This is one split of a small set; other seeds give other figures.")


def large_simulation() -> None:
    X, s, y = make_pu_classification(
        1_000_000, 20, label_frequency=0.3, correlation=0.7, random_state=0
    )
    start = perf_counter()
    table = count_hidden(PULogisticRegression().fit(X, s), X, s)
    seconds = duration(perf_counter() - start).rstrip()
    print(
        f"{len(X):,} simulated rows of {X.shape[1]} features hide {(y - s).sum():,} "
        f"positives.\nFitting and counting take {seconds}, and give {describe(table)}."
    )


if __name__ == "__main__":
    pufast.show_config()
    review_tumours()
    heading("5. The papers' methods, when labels are random")
    compare_methods()
    print()
    large_simulation()
