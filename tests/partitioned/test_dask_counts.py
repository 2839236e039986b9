"""Counts, draws and audits of Dask input are those of the same rows in memory."""

import numpy as np
import pandas as pd
import pytest
from audits import assert_same_table, audit, uneven_labels
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    count_hidden,
    draw_audit,
    gains,
)

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:The data ")

X, S, Y = uneven_labels(900)
WEIGHT = 1.0 + np.arange(900) % 3
LAZY = da.from_array(X, chunks=((400, 0, 200, 300), (2, 1)))


def test_arrays_in_any_chunks():
    model, by = PULogisticRegression().fit(X, S), np.round(X[:, 1])
    by[:5] = np.nan
    s, groups, weight = (
        da.from_array(a, k) for a, k in [(S, 250), (by, 170), (WEIGHT, 900)]
    )
    for fitted in model, audit(model, X, S, Y):
        expected = count_hidden(fitted, X, S, by=by, sample_weight=WEIGHT)
        assert_same_table(
            count_hidden(fitted, LAZY, s, by=groups, sample_weight=weight), expected
        )
        assert_same_table(
            count_hidden(fitted, LAZY, S, by=by, sample_weight=WEIGHT), expected
        )
    assert_same_table(gains(model, LAZY, s), gains(model, X, S))
    with pytest.raises(ValueError, match="X and by"):
        count_hidden(model, LAZY, S, by=groups[1:])
    with pytest.raises(TypeError, match="by is a Dask"):
        count_hidden(model, X, S, by=groups)


def test_an_audit_is_drawn_and_fitted_where_the_rows_lie():
    model = PULogisticRegression().fit(X, S)
    drawn = draw_audit(model, LAZY, S, 100)
    assert_array_equal(drawn, draw_audit(model, X, S, 100))
    truth = da.from_array(np.where(drawn > 0, Y, np.nan), 300)
    audited = AuditedClassifier().fit(LAZY, S, audit=truth, audit_weight=drawn)
    expected = audit(model, X, S, Y)
    for method in "predict_proba", "predict_unlabeled_proba":
        lazy = getattr(audited, method)(LAZY)
        assert_allclose(lazy.compute(), getattr(expected, method)(X), atol=1e-3)


def test_a_pipeline_runs_on_each_partition_of_a_frame():
    frame = pd.DataFrame(X, columns=list("abc"))
    bands = pd.cut(frame["b"], [-9, 0, 1, 9], labels=["low", "middle", "high"])
    words = pd.Series(np.where(X[:, 2] > 0, "u", None))
    table = dd.from_pandas(frame.assign(s=S, band=bands, word=words), 3)
    model = make_pipeline(StandardScaler(), PULogisticRegression()).fit(frame, S)
    audited = audit(model, frame, S, Y)
    for fitted, name, by in (model, "band", bands), (audited, "word", words):
        found = count_hidden(fitted, table[list("abc")], table["s"], by=table[name])
        assert_same_table(found, count_hidden(fitted, frame, S, by=by))
    lazy = audited.predict_proba(table[list("abc")])
    assert_allclose(lazy.compute(), audited.predict_proba(frame))
