"""Columns that a few rows dominate: one answer and one warning, in every storage."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import SplineTransformer

from pufast import LeeLiuClassifier, PULogisticRegression, WeightedLogisticRegression
from pufast._design.moments import measure_spread, memory_design
from pufast.datasets import make_pu_classification as make


def as_dask(X, _):
    return pytest.importorskip("dask.array").from_array(X, chunks=(400, -1))


def as_integer_map(X, folder):
    np.save(folder / "X.npy", X.astype(np.int32))
    return np.load(folder / "X.npy", mmap_mode="r")


STORAGES = {
    "sparse": lambda X, _: sparse.csr_array(X),
    "wide": lambda X, _: sparse.hstack([X, sparse.csr_array((len(X), 1000))]),
    "dask": as_dask,
    "map": as_integer_map,
}


def sample(rows, values):
    """Whole numbers, with outliers in some unlabeled rows of column 0."""
    X, s, _ = make(1000, 3, label_frequency=0.4, random_state=2)
    X = np.round(100 * X)
    clean = PULogisticRegression().fit(X, s)
    X[np.flatnonzero(s == 0)[rows], 0] = values
    return X, s, clean


def fit(model, *data):
    with pytest.warns(UserWarning, match="Column 0 of X has extreme values"):
        return model.fit(*data)


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        ([0], 1e8),
        ([0], -1e8),
        ([0, 1], [1e5, -1e5]),
        ([0, 1], [1e12, 1e6]),
        (range(8), 1e6),
    ],
)
def test_outliers_do_not_hide_their_column(rows, values):
    X, s, clean = sample(rows, values)
    assert_allclose(fit(PULogisticRegression(), X, s).coef_, clean.coef_, rtol=0.12)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("C", ["auto", 1.0])
def test_the_storage_changes_nothing(storage, C, tmp_path):
    X, s, _ = sample([0, 1], [1e5, -1e5])
    model = fit(PULogisticRegression(C), STORAGES[storage](X, tmp_path), s)
    if C == "auto":
        expected = fit(PULogisticRegression(), X, s)
        assert_allclose(model.coef_[:, :3], expected.coef_, rtol=1e-4)


def test_rows_of_weight_zero_change_nothing():
    X, s, _ = sample([0, 1], [1e5, -1e5])
    more = np.vstack([1e6 * np.random.default_rng(0).normal(size=(3000, 3)), X])
    weight = np.repeat([0.0, 1.0], [3000, 1000])
    model = fit(PULogisticRegression(), more, np.append(np.zeros(3000), s), weight)
    assert_allclose(model.coef_, fit(PULogisticRegression(), X, s).coef_, rtol=1e-4)


@pytest.mark.parametrize(
    "model", [LeeLiuClassifier(1.0), WeightedLogisticRegression(0.9)]
)
@pytest.mark.parametrize("row", [0, 17])
def test_every_linear_model_warns(model, row):
    X, s, _ = make(2000, 3, label_frequency=0.3, random_state=0)
    X[row, 0] = 999_999
    fit(model, X, s)


@pytest.mark.filterwarnings("error")
def test_splines_have_no_outliers():
    X, s, _ = make(5000, 3, label_frequency=0.3, random_state=0)
    assert (
        PULogisticRegression().fit(SplineTransformer().fit_transform(X), s).converged_
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(n=st.integers(2, 300), p=st.integers(1, 6), zeros=st.floats(0, 0.95))
def test_evenness_is_the_squared_mean_deviation_over_the_variance(n, p, zeros):
    rng = np.random.default_rng(n)
    X, weight = (
        rng.integers(1, 3, (n, p)) * (rng.random((n, p)) > zeros) * 1.0,
        rng.random(n),
    )
    d = X - np.average(X, 0, weight)
    varies = np.ptp(X, axis=0) > 0
    expected = (
        np.average(abs(d), 0, weight)[varies] ** 2
        / np.average(d * d, 0, weight)[varies]
    )
    for rows in X, sparse.csr_array(X):
        found = measure_spread(memory_design(rows, np.arange(n) < 1, weight))
        assert_allclose(found.evenness[varies], expected, rtol=1e-6)
        assert not found.evenness[~varies].any()


@pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")
def test_the_wide_method_warns():
    X, s, _ = sample([0], 1e8)
    words = sparse.random(1000, 1200, density=0.02, random_state=0)
    fit(PULogisticRegression(), sparse.hstack([X, words]), s)
