"""The plan goes by the columns that vary, and the advice that it gives works."""

import re

import dask.array as da
import numpy as np
import pytest
from audits import assert_same_table, audit
from matrix import frame, mapped
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

import pufast
from pufast import JointClassifier as Joint
from pufast import PULogisticRegression as Linear
from pufast import PUSmoothClassifier as Smooth
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("ignore:The data say little", "ignore:The loss")

X, S, Y = make_pu_classification(600, 5, random_state=0)
X = np.round(10 * X)  # whole numbers, which every storage holds
WIDE = np.hstack([X, np.random.default_rng(0).random((600, 996)) < 0.05])
MODELS = {
    "default": Linear(),
    "ridge": Linear(1.0),
    "lasso": Linear(0.1, 1.0),
    "robust": Linear(robust=True),
    "no intercept": Linear(fit_intercept=False),
    "labelling": Linear(label_features=[-1]),
    "case-control": Linear(sampling="case-control"),
    "smooth": Smooth(),
    "smooth labelling": Smooth(False, label_features=[-1], categorical_features=[-2]),
    "cv": pufast.PULogisticRegressionCV(4, cv=2),
    "mm": Joint("mm", C=0.1),
    "dccp": Joint("dccp", C=0.1, label_frequency=1.0),
    "weighted": pufast.WeightedLogisticRegression(C=0.01),
    "lee-liu": pufast.LeeLiuClassifier(3, cv=2),
}


STORAGES = {
    "sparse": sparse.csr_array,
    "pandas": frame,
    "map": mapped,
    "dask": lambda rows: da.from_array(rows, (400, -1)),
}


def padded(width, value=0):
    """X's columns come last, so that their places change."""
    return np.pad(X, [(0, 0), (width - 5, 0)], constant_values=value)


def assert_same_answers(found, rows, expected):
    for method in "predict_proba", "predict_unlabeled_proba":
        if hasattr(expected, method):
            answers = getattr(found, method)(rows), getattr(expected, method)(X)
            assert_allclose(*answers, atol=1e-4)
    if hasattr(expected, "coef_"):
        for name, column in [*pufast.coef_table(expected).items()][1:]:
            own = pufast.coef_table(found)[name][-5:]
            assert_allclose(own, column, rtol=1e-3, atol=1e-4, err_msg=name)
    if hasattr(expected, "label_frequency_"):
        by = X[:, 0] > 0
        tables = (
            pufast.count_hidden(m, x, S, by=by)
            for m, x in [(found, rows), (expected, X)]
        )
        assert_same_table(*tables, rtol=1e-3)


@pytest.mark.parametrize("width", [41, 301, 1001])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_empty_columns_change_no_model(model, width, tmp_path):
    if getattr(model, "solver", None) == "dccp":
        pytest.importorskip("dccp")
    rows = padded(width)
    pufast.save(clone(model).fit(rows, S), tmp_path / "model.json")
    found = pufast.load(tmp_path / "model.json")
    assert_same_answers(found, rows, clone(model).fit(X, S))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("name", ["robust", "labelling", "smooth"])
def test_constant_columns_change_nothing_in_any_storage(name, storage):
    if (name, storage) == ("smooth", "sparse"):
        pytest.skip("The smooth model takes no sparse X.")
    rows, model = STORAGES[storage](padded(1001, 7)), MODELS[name]
    assert_same_answers(clone(model).fit(rows, S), rows, clone(model).fit(X, S))


@pytest.mark.parametrize("model", [pufast.ElkanNoto(), pufast.TIcE(), pufast.TopBin()])
def test_empty_columns_change_no_estimate_of_c(model):
    rows = sparse.csr_array(padded(1001))
    found, expected = (clone(model).fit(x, S).label_frequency_ for x in (rows, X))
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["default", "smooth"])
def test_empty_columns_change_no_audit(name):
    found, expected = (
        pufast.count_hidden(audit(clone(MODELS[name]).fit(x, S), x, S, Y), x, S)
        for x in (padded(1001), X)
    )
    assert_same_table(found, expected, rtol=1e-3)


@pytest.mark.parametrize("varying", [300, 301])
def test_a_limit_counts_the_columns_that_vary(varying):
    """The covariance is kept for up to 300, which shows in a group's interval."""
    rows = WIDE[:, :varying]
    found, expected = (
        pufast.count_hidden(Linear(0.01).fit(x, S), x, S, by=X[:, 0] > 0)
        for x in (np.pad(rows, [(0, 0), (0, 100)]), rows)
    )
    assert_same_table(found, expected, rtol=1e-3)


def test_a_refusal_counts_the_columns_that_vary():
    with pytest.raises(ValueError, match="X has 501 columns"):
        Smooth().fit(np.pad(WIDE[:, :501], [(0, 0), (0, 99)]), S)
    with pytest.raises(TypeError, match="more than 1,000 features"):
        Linear().fit(da.from_array(WIDE), S)
    one_empty = sparse.csr_array(np.pad(WIDE[:, :1000], [(0, 0), (0, 1)]))
    assert Linear(0.01, label_frequency=0.5).fit(one_empty, S).coef_interval().size


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "option", [{"robust": True}, {"label_features": [0]}, {"fit_intercept": False}]
)
def test_advice_for_wide_data_leads_to_no_refusal(option):
    rows = sparse.csr_array(WIDE)
    with pytest.raises(ValueError, match=re.compile("a numeric C", re.IGNORECASE)):
        Linear(**option).fit(rows, S)
    advised = Linear(0.01, **option).fit(rows, S)
    with pytest.raises(ValueError, match="Select fewer") as caught:
        advised.class_prior_interval()
    assert "auto" not in str(caught.value) + advised.summary()


@pytest.mark.filterwarnings("ignore")
def test_the_default_is_advised_where_it_would_give_intervals():
    rows = sparse.csr_array(WIDE)
    with pytest.raises(ValueError, match='or use C="auto"'):
        Linear(0.01).fit(rows, S).class_prior_interval()
    low, high = Linear().fit(rows, S).class_prior_interval()
    assert 0 < low < high <= 1


def test_the_default_that_is_advised_after_a_lasso_is_not_refused():
    with pytest.warns(match='or use C="auto" and l1_ratio=0'):
        model = Linear(0.005, 1.0).fit(X, S)
    assert model.set_params(C="auto", l1_ratio=0).fit(X, S).label_frequency_ < 1


def test_rows_without_weight_make_no_column_vary():
    rows, weight = np.vstack([padded(600), np.ones(600)]), np.arange(601) < 600
    model = Smooth().fit(rows, np.append(S, 0), weight)
    assert_same_answers(model, rows[:-1], Smooth().fit(X, S))


def test_splitters_and_scorers_see_the_constant_columns():
    rows, seen = padded(60, 7).astype(np.float32), []

    class Splitter(StratifiedKFold):
        def split(self, X, y):
            seen.append(X)
            return super().split(X, y)

    def scorer(model, X, y):
        seen.append(X)
        return model.score(X, y)

    pufast.PULogisticRegressionCV([1.0], cv=Splitter(2), scoring=scorer).fit(rows, S)
    assert [(X.dtype, X[0, 0]) for X in seen] == [(np.float32, 7)] * 3
