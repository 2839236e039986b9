"""Count the malignant tumours that were never labeled, with and without an audit."""

import warnings
from time import perf_counter

import numpy as np
from sklearn.datasets import load_breast_cancer

import pufast
from examples.methods import FEATURES, compare_methods, duration
from pufast import AuditedClassifier, PULogisticRegression, count_hidden, draw_audit
from pufast.datasets import hide_labels, make_pu_classification

AUDITED = 80
LARGE_RADIUS = 17.0  # about half of the malignant tumours are larger


def heading(text: str) -> None:
    print(f"\n{text}\n{'=' * len(text)}")


def count_with_an_audit() -> None:
    data = load_breast_cancer()
    X, y = data.data[:, np.isin(data.feature_names, FEATURES)], data.target == 0
    large = X[:, 0] > LARGE_RADIUS
    s = np.where(large, *(hide_labels(y, c, random_state=0) for c in (0.8, 0.1)))
    hidden, size = y & (s == 0), np.where(large, "large", "small")

    heading("1. Count the hidden positives")
    print(
        f"Of {len(X)} real tumours, {y.sum()} are malignant. We keep that label for "
        "80% of the\nlarge ones and 10% of the small, as if obvious cases were found "
        f"first. That\nhides {hidden.sum()}.\n"
    )
    model = PULogisticRegression().fit(X, s)
    print(count_hidden(model, X, s))

    heading(f"2. Check {AUDITED} unlabeled tumours, and count again")
    weight = draw_audit(model, X, s, AUDITED)
    truth = np.where(weight > 0, y, np.nan)
    audited = AuditedClassifier(model).fit(X, s, audit=truth, audit_weight=weight)
    print(audited.summary(), count_hidden(audited, X, s, by=size), sep="\n\n")
    print(f"The truth is {hidden[large].sum()} large and {hidden[~large].sum()} small.")

    heading("3. Find them")
    ranking = pufast.gains(audited, X, s)
    first = ranking["row"][: ranking["recall"].searchsorted(0.8) + 1]
    recall = hidden[first].sum() / hidden.sum()
    print(
        f"The first {len(first)} of the {len(ranking['row'])} unlabeled tumours should "
        f"hold 80% of the hidden ones.\nThey hold {recall:.0%}."
    )


def large_simulation() -> None:
    X, s, y = make_pu_classification(
        1_000_000, 20, label_frequency=0.3, correlation=0.7, random_state=0
    )
    start = perf_counter()
    table = count_hidden(PULogisticRegression().fit(X, s), X, s)
    seconds = duration(perf_counter() - start).rstrip()
    hidden, low, high = (table[name][0] for name in ("hidden", "low", "high"))
    print(
        f"{len(X):,} simulated rows of {X.shape[1]} features hide {(y - s).sum():,} "
        f"positives.\nFitting and counting take {seconds}, and give {hidden:,.0f} "
        f"({low:,.0f} to {high:,.0f})."
    )


if __name__ == "__main__":
    pufast.show_config()
    with warnings.catch_warnings():  # the tables show how sure each count is
        warnings.simplefilter("ignore", pufast.UncertainFrequencyWarning)
        count_with_an_audit()
    heading("4. Without an audit, when labels are random")
    compare_methods()
    print()
    large_simulation()
