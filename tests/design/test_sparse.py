"""Sparse input gives the dense result, in memory proportional to the non-zeros."""

import pickle
import tracemalloc

import numpy as np
import pytest
from classifiers import CLASSIFIERS
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from pufast import (
    ElkanNoto,
    JointClassifier,
    LeeLiuClassifier,
    PULogisticRegression,
    PULogisticRegressionCV,
    TIcE,
    TopBin,
    WeightedLogisticRegression,
)

ESTIMATORS = CLASSIFIERS | {
    "default": PULogisticRegression(),
    "lasso-cv": PULogisticRegressionCV(8, cv=2),
    "lee-liu": LeeLiuClassifier([0.1, 1.0], cv=2),
    "weighted": WeightedLogisticRegression(label_frequency=0.6, C=1.0),
    "elkan-noto": ElkanNoto(),
    "tice": TIcE(),
    "top-bin": TopBin(cv=2),
}

# On wide data a ridge often puts c on its bound, which is no concern of these tests.
pytestmark = pytest.mark.filterwarnings("ignore:The estimate of the label frequency")


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    model = clone(ESTIMATORS[request.param])
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    return model


def label(z, rng):
    return 1 * (rng.random(len(z)) < 0.6 * expit(z))


def narrow():
    """With empty first, last and inner rows and columns, exact in float32."""
    rng = np.random.default_rng(0)
    X = rng.integers(-8, 9, (400, 7)) / 4 * (rng.random((400, 7)) < 0.5)
    X[[0, 200, -1]] = X[:, [0, 3, -1]] = 0
    return X, label(X @ [0, 3, -2, 0, 2, 1, 0], rng)


def wide(n, p, per_row=10):
    """Five full columns that carry the signal, and many rare ones."""
    rng = np.random.default_rng(0)
    full = rng.normal(size=(n, 5))
    at = np.arange(n).repeat(per_row), rng.integers(p - 5, size=n * per_row)
    rare = sparse.coo_array((rng.random(n * per_row) / 2, at), shape=(n, p - 5))
    X = sparse.csr_array(sparse.hstack([sparse.coo_array(full), rare]))
    return X, label(full @ [2, -2, 1, 1, -1], rng)


def answer(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.label_frequency_


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def unsorted(X):
    X = sparse.csr_array(X[:, ::-1])
    X.indices = X.shape[1] - 1 - X.indices
    return X


def stale_sorted_flag(X):
    X = unsorted(X)
    X.has_canonical_format = True
    return X


def duplicates(X, kind=sparse.csr_array):
    X = kind(X)
    halves = (X.data / 2).repeat(2), X.indices.repeat(2), 2 * X.indptr
    return kind(halves, shape=X.shape)


def stored_zeros(X):
    full = sparse.csr_array(np.ones_like(X))
    full.data[:] = X.ravel()
    return full


def read_only(X):
    X = duplicates(X)
    for part in (X.data, X.indices, X.indptr):
        part.flags.writeable = False
    return X


def strided(X):
    X = sparse.csr_array(X)
    X.data, X.indices = X.data.repeat(2)[::2], X.indices.repeat(2)[::2]
    return X


FORMS = {
    **{
        f"{name}_{kind}": getattr(sparse, f"{name}_{kind}")
        for name in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")
        for kind in ("array", "matrix")
    },
    "int64 indices": long_indices,
    "unsorted": unsorted,
    "stale sorted flag": stale_sorted_flag,
    "csr duplicates": duplicates,
    "csc duplicates": lambda X: duplicates(X, sparse.csc_array),
    "coo duplicates": lambda X: duplicates(X).tocoo(),
    "stored zeros": stored_zeros,
    "read-only": read_only,
    "strided": strided,
    "float32": lambda X: sparse.csr_array(X, dtype=np.float32),
}


def contents(X):
    """Everything that X stores, in its stored order."""
    if X.format == "dok":
        return list(X.items())
    names = ("data", "indices", "indptr", "row", "col", "rows", "offsets")
    return pickle.dumps([getattr(X, name, None) for name in names])


@pytest.mark.filterwarnings("ignore:Constructing a DIA matrix")
def test_every_form_gives_the_dense_result_and_is_left_unchanged(estimator):
    dense, s = narrow()
    expected = answer(clone(estimator).fit(dense, s), dense)
    for name, form in FORMS.items():
        X = form(dense)
        before = contents(X)
        found = answer(clone(estimator).fit(X, s), X)
        assert_allclose(found, expected, atol=1e-4, err_msg=name)
        assert contents(X) == before, name


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64])
def test_indicators_with_weights(estimator, dtype):
    dense, s = narrow()
    dense, weight = 1.0 * (dense > 0), np.arange(400) % 3
    X = sparse.csr_array(dense.astype(dtype))
    expected = answer(clone(estimator).fit(dense, s, sample_weight=weight), dense)
    found = answer(estimator.fit(X, s, sample_weight=weight), X)
    assert_allclose(found, expected, atol=1e-4)


def test_a_full_column_far_from_zero(estimator):
    dense, s = narrow()
    dense[:, 1] += 1.7e9
    expected = answer(clone(estimator).fit(dense, s), dense)
    X = sparse.csr_array(dense)
    assert_allclose(answer(estimator.fit(X, s), X), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The data say little")
def test_no_stored_entry(estimator):
    X, s = sparse.csr_array((40, 3)), np.arange(40) % 4 == 0
    expected = answer(clone(estimator).fit(X.toarray(), s), X.toarray())
    assert_allclose(answer(estimator.fit(X, s), X), expected, atol=1e-4)


def test_50000_columns_take_little_memory(estimator):
    X, s = wide(1000, 50_000)
    if getattr(estimator, "solver", None) == "mm":
        with pytest.raises(ValueError, match=r'p x p matrix.*Use solver="cccp"'):
            estimator.fit(X, s)
        return
    tracemalloc.start()
    try:
        found = answer(estimator.fit(X, s), X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.isfinite(found).all()
    assert peak < 100e6  # dense, X takes 400 MB, and a p x p matrix 20 GB


def test_dccp_refuses_sparse_input():
    dense, s = narrow()
    with pytest.raises(ValueError, match=r'not sparse.*Use solver="cccp"'):
        JointClassifier("dccp").fit(sparse.csr_array(dense), s)


@pytest.mark.parametrize(
    ("form", "part", "at", "value"),
    [
        (sparse.csr_array, "indices", 0, 7),
        (sparse.csr_array, "indices", 0, -1),
        (sparse.csr_array, "indptr", 5, 10**6),
        (sparse.csr_array, "indptr", -1, 10**6),
        (sparse.csc_array, "indices", 0, 400),
        (sparse.coo_array, "row", 0, 400),
    ],
)
def test_malformed_structure_is_an_error(estimator, form, part, at, value):
    dense, s = narrow()
    X = form(dense)
    getattr(X, part)[at] = value
    with pytest.raises(ValueError, match="malformed"):
        estimator.fit(X, s)
    if is_classifier(estimator):
        with pytest.raises(ValueError, match="malformed"):
            estimator.fit(dense, s).predict(X)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_entries_that_are_not_finite_are_an_error(estimator, value, message):
    dense, s = narrow()
    X = sparse.csr_array(dense)
    X.data[-1] = value
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, s)
    if is_classifier(estimator):
        with pytest.raises(ValueError, match=message):
            estimator.fit(dense, s).predict(X)


def test_a_parallel_search_over_one_hot_columns(estimator):
    rng = np.random.default_rng(0)
    levels = rng.integers(5, size=(1500, 3))
    z = 2.0 * (levels - 2) @ [1, -1, 1]
    if is_classifier(estimator):
        (name,) = {"C", "Cs", "estimator__C"} & estimator.get_params().keys()
        grid = {f"model__{name}": [1e-4, 1.0]}
    else:
        estimator = PULogisticRegression(label_frequency=estimator)
        grid = {"model__C": [1e-4, 1.0]}
    pipeline = Pipeline([("encode", OneHotEncoder()), ("model", estimator)])
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise")
    search.fit(levels, label(z, rng))
    assert np.mean(search.predict(levels)[z != 0] == (z[z != 0] > 0)) > 0.85


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_newton_cg_matches_scikit_learn_at_c_1(fit_intercept):
    X, s = wide(600, 1200)
    weight = np.arange(600) % 3
    shared = {"C": 2.0, "fit_intercept": fit_intercept, "tol": 1e-9}
    model = PULogisticRegression(label_frequency=1.0, **shared).fit(X, s, weight)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    expected = LogisticRegression(solver="newton-cg", **shared).fit(X, s, weight)
    assert model.converged_
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-5)


def test_newton_cg_matches_scipy_with_c_free():
    X, s = wide(1500, 1200)
    C = 0.5

    def objective(theta):
        coef, c = theta[:-2], theta[-1]
        p = expit(X @ coef + theta[-2])
        loss = -np.where(s, np.log(c * p), np.log1p(-c * p)).sum()
        slope = (c * p - s) / (1 - c * p)  # of a row's loss, in log(c p)
        dz = slope * (1 - p)
        gradient = np.r_[X.T @ dz + coef / C, dz.sum(), slope.sum() / c]
        return loss + coef @ coef / (2 * C), gradient

    expected = optimize.minimize(
        objective,
        np.r_[np.zeros(1201), 0.7],
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None)] * 1201 + [(0.01, 0.999)],
        options={"ftol": 1e-15, "gtol": 1e-8},
    ).x
    model = PULogisticRegression(C=C, tol=1e-8).fit(X, s)
    assert model.converged_
    assert 0.5 < model.label_frequency_ < 0.9
    found = np.r_[model.coef_[0], model.intercept_, model.label_frequency_]
    assert_allclose(found, expected, atol=1e-4)
