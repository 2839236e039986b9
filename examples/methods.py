"""Hide most labels of the breast-cancer data, and see what each method recovers."""

import warnings
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from pufast import JointClassifier, PULogisticRegression
from pufast.datasets import hide_labels

LABEL_FREQUENCY = 0.4
FEATURES = ["mean radius", "mean texture", "mean smoothness"]
ROW = "{:<30}{:>6}{:>8}{:>8}{:>11}  {}"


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

    oracle = LogisticRegression(C=1e9)

    def report(name: str, model: Any, labels: np.ndarray) -> None:
        seconds = timed_fit(model, X, labels)
        error = np.abs(model.predict_proba(X_test) - oracle.predict_proba(X_test))
        c = getattr(model, "label_frequency_", None)
        row = ROW.format(
            name,
            "-" if c is None else f"{c:.2f}",
            f"{error.mean():.3f}",
            f"{model.predict(X_test)[y_test].mean():.0%}",
            duration(seconds),
            "" if getattr(model, "converged_", True) else "did not converge",
        )
        print(row.rstrip(), flush=True)

    header = ROW.format("method", "c", "error", "found", "time", "").rstrip()
    print(header, "-" * len(header), sep="\n")
    report("Oracle: the true classes", oracle, y)
    report("Naive: unlabeled as negative", LogisticRegression(C=1e9), s)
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


if __name__ == "__main__":
    compare_methods()
