"""PUCalibratedClassifier, against simulations whose probabilities are known."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from pufast import PUCalibratedClassifier, TopBin
from pufast._selection.scores import _Posterior, calibrate, tabulate
from pufast.datasets import hide_labels, make_pu_classification

# Tiny samples, and those that hide no labels, rightly put c on a bound.
pytestmark = pytest.mark.filterwarnings("ignore:The estimate of the label frequency")


def draw(n, log_odds, c=0.4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    p = expit(log_odds(*X.T))
    return X, hide_labels(rng.random(n) < p, c, random_state=rng), p


def plane(a, b):
    return 4 * a - 2 * b - 1


def saddle(a, b):
    return 10 * a * b


def positive(model, X):
    return model.predict_proba(X)[:, 1]


@parametrize_with_checks(
    [PUCalibratedClassifier(LogisticRegression()), PUCalibratedClassifier(GaussianNB())]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("base", "log_odds", "error"),
    [
        (LogisticRegression(), plane, 0.03),
        (LinearSVC(), plane, 0.03),
        (GaussianNB(), plane, 0.05),
        (KNeighborsClassifier(100), saddle, 0.08),
        (HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=12), saddle, 0.12),
    ],
    ids=["logistic", "svm", "bayes", "neighbours", "trees"],
)
def test_probabilities_are_those_of_the_true_class(base, log_odds, error):
    model = PUCalibratedClassifier(base).fit(*draw(6000, log_odds)[:2])
    X, _, p = draw(3000, log_odds, seed=1)
    assert model.label_frequency_ == pytest.approx(0.4, abs=0.04)
    assert np.abs(positive(model, X) - p).mean() < error
    assert positive(model, X).mean() == pytest.approx(p.mean(), abs=0.04)


@pytest.mark.parametrize("distort", [np.positive, np.exp, lambda x: 1e-9 * x**3])
def test_the_map_bends_to_the_truth_on_any_scale(distort):
    X, s, p = draw(100_000, lambda a, b: np.where(a > 0, 4 * a, a / 2))
    scores = distort(X[:, 0])
    curve = calibrate(tabulate(scores, s == 1, np.ones(len(s))), 0.4)
    found = expit(np.interp(scores, curve.scores, curve.log_odds))
    assert np.abs(found - p).mean() < 0.015


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(st.tuples(st.floats(-1e6, 1e6), st.booleans(), st.floats(1e-3, 1e3))),
    st.floats(0.01, 1),
)
def test_the_map_is_finite_and_never_falls(rows, c):
    columns = zip((0.0, True, 1.0), (0.0, False, 1.0), *rows, strict=True)
    curve = calibrate(tabulate(*map(np.array, columns)), c)
    assert curve.converged
    assert np.isfinite(curve.log_odds).all()
    assert (np.diff(curve.log_odds) >= 0).all()


@pytest.mark.parametrize("c", [0.3, 1.0])
def test_derivatives_match_finite_differences(c):
    X, s, _ = draw(50, plane)
    table = tabulate(X[:, 0], s == 1, np.linspace(1, 2, 50))
    posterior = _Posterior(table, np.array([0, 9, 30, 49]), np.array([-2, -1, 0, 2]), c)
    theta = np.array([0.3, -0.5, 0.2, 0.7])
    for k, exact in enumerate([posterior.gradient(theta)[1], posterior.hessian(theta)]):
        numeric = approx_fprime(theta, lambda t, k=k: posterior.gradient(t)[k])
        assert_allclose(exact, numeric, atol=1e-5)


def test_the_ranking_is_kept():
    X, s, _ = draw(2000, plane)
    model = PUCalibratedClassifier(LogisticRegression()).fit(X, s)
    order = np.argsort(model.estimator_.decision_function(X))[5:-5]
    assert (np.diff(model.decision_function(X[order])) > 0).all()


def test_two_tied_groups_sorted_by_label():
    group = np.repeat([0, 1, 0, 1], [100, 800, 1900, 1200])[:, np.newaxis]
    model = PUCalibratedClassifier(DecisionTreeClassifier())
    model.fit(group, np.arange(4000) < 900)
    assert model.label_frequency_ == pytest.approx(0.4, abs=0.01)
    assert_allclose(positive(model, [[0], [1]]), [0.05 / 0.4, 1], atol=0.07)


def test_constant_scores_give_the_prior_and_say_nothing_of_c():
    X, s = np.zeros((500, 1)), np.arange(500) < 100
    model = PUCalibratedClassifier(DummyClassifier(), label_frequency=0.5).fit(X, s)
    assert_allclose(positive(model, X), 0.4, atol=1e-3)
    with pytest.warns(ConvergenceWarning, match="ranks better") as caught:
        model.set_params(label_frequency=None).fit(X, s)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("base", [LogisticRegression(), DecisionTreeClassifier()])
@pytest.mark.parametrize("seed", range(5))
def test_five_labeled_rows_among_600_sorted(base, seed):
    X, _, y = make_pu_classification(600, 3, random_state=seed)
    X, s = X[np.argsort(-y, kind="stable")], np.arange(600) < 5
    model = PUCalibratedClassifier(base, cv=10).fit(X, s)
    assert model.converged_
    assert np.isfinite(model.decision_function(X)).all()
    assert np.isfinite(model.score(X, s))


def test_each_source_of_the_label_frequency():
    X, s, _ = draw(1000, plane)
    base, other = LogisticRegression(), TopBin(GaussianNB())
    for source, expected in [
        (None, TopBin(base).fit(X, s).label_frequency_),
        (0.45, 0.45),
        (other, clone(other).fit(X, s).label_frequency_),
    ]:
        model = PUCalibratedClassifier(base, label_frequency=source).fit(X, s)
        assert model.label_frequency_ == expected
        assert_allclose(model.predict_label_proba(X)[:, 1].mean(), s.mean(), atol=0.01)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_with_text_and_gaps(frame):
    X, s, p = draw(3000, lambda a, b: 4 * a + 3 * np.sign(b))
    sizes = [None if row % 50 == 0 else a for row, a in enumerate(X[:, 0].tolist())]
    table = frame({"size": sizes, "city": np.where(X[:, 1] > 0, "Łódź", "Lyon")})
    if frame is pd.DataFrame:
        table.index = table.index[::-1]
    encode = make_column_transformer(
        (SimpleImputer(), ["size"]), (OneHotEncoder(), ["city"])
    )
    base = make_pipeline(encode, LogisticRegression())
    for source in None, TopBin(base):
        model = PUCalibratedClassifier(base, label_frequency=source).fit(table, s)
        assert model.feature_names_in_.tolist() == ["size", "city"]
        assert np.abs(positive(model, table) - p).mean() < 0.05


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series])
def test_documents(container):
    y = np.arange(1000) % 2
    words = np.random.default_rng(0).integers(10, size=(1000, 6)) + 7 * y[:, np.newaxis]
    documents = container([" ".join(f"w{word}" for word in row) for row in words])
    model = PUCalibratedClassifier(make_pipeline(CountVectorizer(), MultinomialNB()))
    model.fit(documents, hide_labels(y, 0.4, random_state=0))
    assert np.mean(model.predict(documents) == y) > 0.97
    assert not hasattr(model, "n_features_in_")


def test_records_and_kernels_give_the_array_result():
    X, s, _ = draw(300, plane)
    records = [{"a": a, "b": b} for a, b in X]
    svc = SVC(kernel="linear", class_weight="balanced", tol=1e-8)
    expected = positive(PUCalibratedClassifier(svc).fit(X, s), X)
    for base, rows in [
        (make_pipeline(DictVectorizer(sparse=False), svc), records),
        (clone(svc).set_params(kernel="precomputed"), X @ X.T),
    ]:
        found = positive(PUCalibratedClassifier(base).fit(rows, s), rows)
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_end_of_a_pipeline_and_count_as_rows(routing):
    X, s, _ = draw(600, plane)
    weight, fold = np.arange(600) % 3, np.arange(600) % 2

    def fit(base, rows, weight):
        cv = [(fold[rows] != k, fold[rows] == k) for k in (0, 1)]
        return PUCalibratedClassifier(base, cv=cv).fit(X[rows], s[rows], weight)

    base = LogisticRegression(tol=1e-10)
    expected = positive(fit(base, np.arange(600).repeat(weight), None), X)
    with config_context(enable_metadata_routing=routing):
        if routing:
            base.set_fit_request(sample_weight=True)
        nested = make_pipeline("passthrough", make_pipeline(base))
        found = positive(fit(nested, np.arange(600), weight), X)
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("weight", [1 / 600, 1000])
def test_weights_far_from_one_get_a_warning(weight):
    X, s, _ = draw(600, plane)
    with pytest.warns(UserWarning, match="mean of 1") as caught:
        PUCalibratedClassifier(GaussianNB()).fit(X, s, np.full(600, weight))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("cv", [0.4, RepeatedStratifiedKFold(random_state=0)], ids=str)
def test_splits_that_are_no_partition(cv):
    X, s, p = draw(5000, plane)
    model = PUCalibratedClassifier(LogisticRegression(), cv=cv).fit(X, s)
    assert np.abs(positive(model, X) - p).mean() < 0.05


def test_a_random_classifier_repeats_on_any_number_of_jobs():
    X, s, _ = draw(500, saddle)
    base = make_pipeline(RandomForestClassifier(5, min_samples_leaf=10))

    def fit(**params):
        return positive(PUCalibratedClassifier(base, **params).fit(X, s), X)

    assert_array_equal(fit(), fit(n_jobs=2))
    assert not np.array_equal(fit(), fit(random_state=1))
    assert base[-1].random_state is None


def test_a_classifier_that_overwrites_its_input_gets_a_copy():
    X, s, _ = draw(500, plane)
    before = X.copy()
    base = make_pipeline(StandardScaler(copy=False), LogisticRegression())
    PUCalibratedClassifier(base).fit(X, s)
    assert_array_equal(X, before)


def test_cross_val_predict_scores_the_training_rows():
    X, s, p = draw(3000, plane)
    model = PUCalibratedClassifier(GaussianNB())
    found = cross_val_predict(model, X, s, cv=3, method="predict_proba")[:, 1]
    assert np.abs(found - p).mean() < 0.06


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"estimator": None}, "decision_function or predict_proba"),
        ({"estimator": GaussianNB}, "decision_function or predict_proba"),
        ({"estimator": LinearRegression()}, "decision_function or predict_proba"),
        ({"estimator": KNeighborsClassifier()}, "takes no sample_weight"),
        ({"label_frequency": 1.5}, "label_frequency must be"),
        ({"cv": 1}, "cv must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": "a"}, "random_state must be"),
    ],
)
def test_errors_name_their_cause(params, message):
    X, s, _ = draw(100, plane)
    model = PUCalibratedClassifier(**{"estimator": GaussianNB()} | params)
    with pytest.raises(ValueError, match=message):
        model.fit(X, s, np.ones(100))


def test_documents_that_can_be_read_only_once_are_refused():
    with pytest.raises(ValueError, match=r"one entry a row.*generator"):
        PUCalibratedClassifier(GaussianNB()).fit((d for d in "abcd"), [0, 0, 1, 1])
