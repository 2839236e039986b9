"""Every estimator, with its options, on every storage: what it answers or refuses.

`tests/contract/matrix.json` holds what release 0.2.0 did. To record it again, run
this file with that release installed:

    python tests/matrix.py tests/contract/matrix.json
"""

import json
import sys
import tempfile
import warnings
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import pufast
from pufast import JointClassifier as Joint
from pufast import PULogisticRegression as Linear
from pufast import PUSmoothClassifier as Smooth

# Whole numbers, which every storage holds exactly.
_rng = np.random.default_rng(0)
NARROW = _rng.integers(-4, 5, (400, 3)).astype(float)
Y = _rng.random(400) < 1 / (1 + np.exp(-NARROW @ [0.9, -0.7, 0.0]))
S = (Y & (_rng.random(400) < 0.5)).astype(int)
WIDE = np.hstack([NARROW, _rng.random((400, 998)) < 0.05])
WEIGHTS = {"sample_weight": 1.0 + np.arange(400) % 3}
GROUPS = {"groups": np.arange(400) // 8}
CASE_CONTROL = {"sampling": "case-control"}
ELKAN_NOTO = pufast.ElkanNoto()

MODELS = {
    "default": (Linear(), {}),
    "weights": (Linear(), WEIGHTS),
    "ridge": (Linear(1.0), {}),
    "strong ridge": (Linear(0.003), {}),
    "no penalty": (Linear(np.inf), {}),
    "lasso": (Linear(1.0, 1.0), {}),
    "auto lasso": (Linear(l1_ratio=1.0), {}),
    "no intercept": (Linear(fit_intercept=False), {}),
    "c": (Linear(label_frequency=0.5), {}),
    "wrong c": (Linear(label_frequency=0.1), {}),
    "range": (Linear(label_frequency=(0.4, 0.6)), {}),
    "ridge, range": (Linear(1.0, label_frequency=(0.4, 0.6)), {}),
    "estimated c": (Linear(label_frequency=ELKAN_NOTO), GROUPS),
    "prior": (Linear(class_prior=0.5), {}),
    "c and prior": (Linear(label_frequency=0.5, class_prior=0.5), {}),
    "case-control": (Linear(**CASE_CONTROL), {}),
    "case-control ridge": (Linear(1.0, **CASE_CONTROL), {}),
    "case-control c": (Linear(label_frequency=0.5, **CASE_CONTROL), {}),
    "case-control, no intercept": (Linear(fit_intercept=False, **CASE_CONTROL), {}),
    "case-control robust": (Linear(robust=True, **CASE_CONTROL), WEIGHTS),
    "robust": (Linear(robust=True), WEIGHTS | GROUPS),
    "robust ridge": (Linear(1.0, robust=True), WEIGHTS | GROUPS),
    "groups alone": (Linear(), GROUPS),
    "labelling": (Linear(label_features=[2]), {}),
    "labelling ridge": (Linear(1.0, label_features=[2]), {}),
    "labelling lasso": (Linear(1.0, 1.0, label_features=[2]), {}),
    "labelling, c = 1": (Linear(label_frequency=1, label_features=[2]), {}),
    "smooth": (Smooth(), {}),
    "smooth codes": (Smooth(False, 0.5, categorical_features=[0]), WEIGHTS),
    "smooth labelling": (Smooth(False, label_features=[2], robust=True), GROUPS),
    "smooth case-control": (Smooth(False, None, (0.3, 0.6), **CASE_CONTROL), {}),
    "smooth estimated c": (Smooth(False, ELKAN_NOTO), {}),
    "cv": (pufast.PULogisticRegressionCV(4, cv=2), {}),
    "cv scored": (
        pufast.PULogisticRegressionCV([0.1, 1], cv=2, scoring="f1", class_prior=0.5),
        WEIGHTS | GROUPS,
    ),
    "cccp": (Joint(C=0.1, label_frequency=0.5), {}),
    "mm": (Joint("mm", C=0.1, label_frequency=0.5), {}),
    "lbfgs": (Joint("lbfgs", C=0.1), WEIGHTS),
    "dccp": (Joint("dccp", C=0.1, label_frequency=1.0), {}),
    "joint estimated c": (Joint(C=0.1, label_frequency=ELKAN_NOTO), {}),
    "joint range": (Joint(label_frequency=(0.4, 0.6)), {}),
    "weighted": (pufast.WeightedLogisticRegression(C=0.1), {}),
    "lee-liu": (pufast.LeeLiuClassifier([0.01, 1], cv=2), WEIGHTS),
    "calibrated": (pufast.PUCalibratedClassifier(LogisticRegression(), cv=2), {}),
    "elkan-noto": (pufast.ElkanNoto(cv=2), GROUPS),
    "tice": (pufast.TIcE(), WEIGHTS),
    "top-bin": (pufast.TopBin(LogisticRegression(), cv=2), {}),
}
ON_WIDE = [
    *("default", "ridge", "lasso", "no intercept", "robust", "robust ridge"),
    *("labelling", "labelling ridge", "labelling lasso", "smooth", "mm", "lee-liu"),
]


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def mapped(X):
    """Of integers, which the kernels cannot read in place."""
    with tempfile.TemporaryFile() as file:
        rows = np.memmap(file, np.int8, "w+", shape=X.shape)
    rows[:] = X
    return rows


STORAGES = {
    "array": np.array,
    "float32": lambda X: np.asfortranarray(X, np.float32),
    "sparse": sparse.csr_array,
    "pandas": frame,
    "polars": lambda X: pl.DataFrame(X.astype(int)),
    "map": mapped,
    "dask array": lambda X: da.from_array(X, (250, -1)),
    "dask frame": lambda X: dd.from_pandas(frame(X), 2),
}
CASES = [
    *((model, "narrow", storage) for model in MODELS for storage in STORAGES),
    *(
        (model, "wide", storage)
        for model in ON_WIDE
        for storage in ("array", "sparse", "map", "dask array")
    ),
]


def questions(model, X, weight):
    """What is asked of a fitted model, by name."""

    def first_rows(method):
        return np.asarray(getattr(model, method)(X))[:2, 1]

    def count(model):
        table = pufast.count_hidden(model, X, S, by=NARROW[:, 0] > 0, **weight)
        return [table[name] for name in ("hidden", "low", "high")]

    def audit():
        truth = np.where(np.arange(400) < 80, Y, np.nan)
        audited = pufast.AuditedClassifier(FrozenEstimator(model))
        audited.fit(X, S, audit=truth, **weight)
        return np.append(count(audited), np.asarray(audited.predict_proba(X))[:2, 1])

    return {
        "c": lambda: [model.label_frequency_, model.class_prior_],
        "proba": lambda: first_rows("predict_proba"),
        "hidden": lambda: first_rows("predict_unlabeled_proba"),
        "score": lambda: model.score(X, S, **weight),
        "prior": lambda: model.class_prior_interval(),
        "coef": lambda: model.coef_interval()[0],
        "count": lambda: count(model),
        "audit": audit,
    }


def cause(problem):
    """The kind of an error or a warning, and its first words, which name the cause."""
    return f"{type(problem).__name__}: {' '.join(str(problem).split()[:6])}"


def outcome(name, width, storage):
    """The refusal of the fit; or its warnings, and its answer to each question."""
    model, keywords = MODELS[name]
    X = STORAGES[storage](NARROW if width == "narrow" else WIDE)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="scipy")
        try:
            model = clone(model).fit(X, S, **keywords)
        except (AttributeError, TypeError, ValueError) as error:
            return {"refused": cause(error)}
        found = {"warnings": sorted({cause(each.message) for each in caught})}
        weight = {key: keywords[key] for key in keywords.keys() & WEIGHTS}
        for question, ask in questions(model, X, weight).items():
            try:
                found[question] = [float(f"{v:.6g}") for v in np.ravel(ask())]
            except (AttributeError, TypeError, ValueError) as error:
                found[question] = type(error).__name__
    return found


if __name__ == "__main__":
    lines = (
        f"{json.dumps(' | '.join(case))}: {json.dumps(outcome(*case))}"
        for case in CASES
    )
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n")
