"""A read-only memory map is fitted and predicted in place."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from pufast import JointClassifier, LeeLiuClassifier, PULogisticRegression
from pufast.datasets import make_pu_classification


@pytest.fixture(scope="module")
def data():
    X, s, _ = make_pu_classification(100_000, 60, random_state=0)
    return np.round(10 * X), s


def mapped(folder, X, offset=0):
    path, order = folder / "X.bin", "F" if X.flags.f_contiguous else "C"
    path.write_bytes(bytes(offset) + X.tobytes(order))
    return np.memmap(path, X.dtype, "r", offset, X.shape, order)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("model", "dtype", "order", "offset"),
    [
        (PULogisticRegression(), "f8", "C", 0),
        (PULogisticRegression(), "i8", "F", 0),
        (PULogisticRegression(C=1.0), "f4", "F", 0),
        (PULogisticRegression(C=1.0), "i1", "C", 0),
        (PULogisticRegression(C=1.0), "f2", "C", 0),
        (PULogisticRegression(C=1.0), ">f8", "C", 0),
        (PULogisticRegression(C=1.0), "f8", "C", 3),
        (JointClassifier("mm", label_frequency=0.5), "f8", "C", 0),
        (JointClassifier("lbfgs", label_frequency=0.5), "i4", "C", 0),
    ],
)
def test_no_copy_is_made(model, dtype, order, offset, data, tmp_path):
    X, s = data
    rows, found = mapped(tmp_path, X.astype(dtype, order), offset), clone(model)
    limit = X.size * 4 / 2  # half of the smallest copy that the kernels could read
    assert peak_bytes(lambda: found.fit(rows, s)) < limit
    assert peak_bytes(lambda: (found.predict_proba(rows), found.score(rows, s))) < limit
    expected = clone(model).fit(X, s)
    assert_allclose(found.coef_, expected.coef_, atol=1e-5)
    assert_allclose(found.predict_proba(rows), expected.predict_proba(X), atol=1e-3)


def test_converted_rows_take_weights_and_name_a_bad_column(data, tmp_path):
    X, s = data[0][:30_000].astype("f2"), data[1][:30_000]
    weight = np.maximum(np.linspace(-1, 2, len(s)), 0)
    model = PULogisticRegression(C=1.0, label_frequency=0.5)
    found = clone(model).fit(mapped(tmp_path, X), s, weight)
    assert_allclose(found.coef_, model.fit(X, s, weight).coef_, atol=1e-6)
    with pytest.raises(ValueError, match="X has 59 features"):
        found.predict(mapped(tmp_path, X[:, 1:].copy()))
    X[-1, 7] = np.nan
    with pytest.raises(ValueError, match="Column 7 of X contains NaN"):
        model.fit(mapped(tmp_path, X), s)


@pytest.mark.parametrize(
    "model",
    [
        PULogisticRegression(C=1.0, l1_ratio=1.0, label_frequency=0.5),
        LeeLiuClassifier(Cs=1.0),
    ],
)
def test_fits_that_need_rows_convert_integers_whole(model, data, tmp_path):
    X, s = data[0][:2000], data[1][:2000]
    found = clone(model).fit(mapped(tmp_path, X.astype("i2")), s)
    assert_allclose(found.coef_, clone(model).fit(X, s).coef_)
