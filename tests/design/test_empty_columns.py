"""Empty sparse columns cost next to nothing, and change nothing that a caller sees."""

import tracemalloc

import numpy as np
import pytest
from audits import assert_same_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

import pufast
from pufast import PULogisticRegression, PULogisticRegressionCV
from pufast.datasets import make_pu_classification

X, S, _ = make_pu_classification(400, 3, label_frequency=0.5, random_state=0)
MODELS = {
    "default": PULogisticRegression(),
    "ridge": PULogisticRegression(1.0, tol=1e-7),
    "lasso": PULogisticRegression(1.0, 1.0),
    "cv": PULogisticRegressionCV(5, cv=2),
    "joint": pufast.JointClassifier(C=1.0, tol=1e-8),
    "weighted": pufast.WeightedLogisticRegression(C=0.05),
    "lee-liu": pufast.LeeLiuClassifier([1e-3, 1.0], cv=2),
}

pytestmark = pytest.mark.filterwarnings("ignore:The data say little", "ignore:The loss")


def scattered(width, rows=X):
    """The columns of `rows` among `width`, and where they are."""
    at = np.array([7, width // 2, width - 1])
    parts = rows.ravel(), np.tile(at, len(rows)), 3 * np.arange(len(rows) + 1)
    return sparse.csr_array(parts, shape=(len(rows), width)), at


@pytest.mark.parametrize("width", [500, 2**20])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_the_fit_is_that_of_the_filled_columns_alone(model, width):
    wide, at = scattered(width)
    expected = clone(model).fit(X, S)
    tracemalloc.start()
    try:
        found = clone(model).fit(wide, S)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2e6 + 1.5 * found.coef_.nbytes
    assert found.coef_.shape == (1, width) == (1, found.n_features_in_)
    assert_array_equal(np.flatnonzero(found.coef_), at)
    assert_allclose(found.predict_proba(wide), expected.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("C", ["auto", 1.0])
@pytest.mark.parametrize("settings", [{}, {"robust": True}, {"label_features": [7]}])
def test_intervals_counts_and_files_are_those_of_dense_columns(C, settings, tmp_path):
    wide, _ = scattered(50)
    model = PULogisticRegression(C, **settings)
    expected = clone(model).fit(wide.toarray(), S)
    pufast.save(model.fit(wide, S), tmp_path / "model.json")
    found = pufast.load(tmp_path / "model.json")
    assert_allclose(found.coef_interval(), expected.coef_interval(), atol=0.01)
    tables = (
        pufast.count_hidden(m, wide, S, by=X[:, 0] > 0) for m in (found, expected)
    )
    assert_same_table(*tables, rtol=0.01)


def test_splitters_scorers_and_paths_have_the_callers_columns():
    wide, at = scattered(5000)

    class Splitter(StratifiedKFold):
        def split(self, X, y):
            assert (wide != X).nnz == 0
            return super().split(X, y)

    def scorer(model, X, y):
        assert_array_equal(np.unique(X.indices), at)
        return model.score(X, y)

    model = PULogisticRegressionCV([0.1, 1.0], label_frequency=0.5)
    expected = clone(model).set_params(cv=StratifiedKFold(2)).fit(X, S)
    model.set_params(cv=Splitter(2), scoring=scorer).fit(wide, S)
    assert_allclose(model.scores_, expected.scores_, atol=1e-6)
    assert model.coef_path_.shape == (2, 5000)
    assert_allclose(model.coef_path_[:, at].toarray(), expected.coef_path_, atol=1e-4)


def test_a_warm_start_follows_the_columns():
    wide, _ = scattered(500)
    model = PULogisticRegression(1.0, label_frequency=0.5, warm_start=True)
    assert model.fit(wide, S).n_iter_ > 1
    assert model.fit(wide, S).n_iter_ == 1
    moved = wide[:, ::-1]
    assert_allclose(model.fit(moved, S).coef_, clone(model).fit(moved, S).coef_, 1e-5)


def test_messages_give_the_callers_column():
    rows = X.copy()
    rows[5, 1] = np.nan
    with pytest.raises(ValueError, match="Column 2500 of X contains NaN"):
        PULogisticRegression().fit(scattered(5000, rows)[0], S)
    rows[5, 1] = 1e6
    with pytest.warns(UserWarning, match="Column 2500 of X has extreme values"):
        pufast.LeeLiuClassifier(1.0).fit(scattered(5000, rows)[0], S)


def test_columns_first_filled_far_down_are_kept():
    columns = np.append(np.zeros(70_000, np.int64), 99)
    rows = sparse.csr_array((np.ones(70_001), columns, np.arange(70_002)))
    labels = np.arange(70_001) % 2 == 0
    model = PULogisticRegression(1.0, label_frequency=1.0).fit(rows, labels)
    assert model.coef_[0, 99] > 0
