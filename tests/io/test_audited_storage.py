"""An `AuditedClassifier` is saved with its first stage and its audit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from audits import assert_same_table, audit, uneven_labels
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pufast
from pufast import AuditedClassifier, PULogisticRegression, count_hidden

pytestmark = pytest.mark.filterwarnings("ignore:The data ")

X, S, Y = uneven_labels(600)
FRAME = pd.DataFrame(X, columns=list("abc"))
FIRST = PULogisticRegression().fit(FRAME, S)
AUDITED = audit(FIRST, FRAME, S, Y)


@pytest.mark.parametrize("model", [AUDITED, AuditedClassifier().fit(FRAME, S)])
def test_a_round_trip(model, tmp_path):
    pufast.save(model, tmp_path / "model.json")
    loaded = pufast.load(tmp_path / "model.json")
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))
    assert loaded.summary() == model.summary()
    assert loaded.estimator_.summary() == FIRST.summary()
    tables = (count_hidden(m, FRAME, S, by=X[:, 1] > 0) for m in (loaded, model))
    assert_same_table(*tables, rtol=0)


def test_a_pipeline_needs_pickle(tmp_path):
    model = AuditedClassifier(make_pipeline(StandardScaler(), FIRST)).fit(FRAME, S)
    with pytest.raises(TypeError, match=r"Pipeline.*pickle"):
        pufast.save(model, tmp_path / "model.json")


@pytest.mark.parametrize(
    ("part", "name", "value", "message"),
    [
        ("audit", "rows", [*range(99), 600], "beyond"),
        ("estimate", "specificity", 1e-30, "rates add up"),
        ("audit", "rows", [*np.arange(100) / 2], "whole"),
        ("audit", "positive", [1], "1 entries where 100"),
        ("audit", "expansion", [-1] * 100, "between 0"),
        ("second_stage", "coef", [0.0], "1 entries where 3"),
        (
            "estimator",
            "estimator",
            {"class": "TIcE", "parameters": {}},
            "label frequency",
        ),
        ("estimate", "share", "NaN", "finite"),
        (None, "estimate", None, "only some"),
        (None, "clusters", {"codes": [0, 1], "strata": [0, 0]}, "number of rows"),
    ],
)
def test_a_damaged_file(tmp_path, part, name, value, message):
    pufast.save(AUDITED, path := tmp_path / "model.json")
    document = json.loads(path.read_text()) | {"sha256": None}
    (document["fitted"][part] if part else document["fitted"])[name] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        pufast.load(path)


def test_an_audit_from_0_2_0_says_why_it_counts_no_new_rows():
    model = pufast.load(Path(__file__).parents[1] / "fixtures/0.2.0/audited.json")
    assert model.sensitivity == model.specificity == 1
    rows = np.zeros((10, model.n_features_in_))
    rows = pd.DataFrame(rows, columns=model.feature_names_in_)
    with pytest.raises(ValueError, match="no new rows until refitted"):
        count_hidden(model, rows, np.resize(model.classes_, 10))
