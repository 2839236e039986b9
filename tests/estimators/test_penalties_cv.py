"""PULogisticRegressionCV, against separate fits and simulations."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks
from test_penalties import every_storage, simulate

from pufast import (
    PULogisticRegression,
    PULogisticRegressionCV,
    UncertainFrequencyWarning,
    plot,
)
from pufast.datasets import make_pu_classification
from pufast.metrics import make_pu_scorer

pytestmark = pytest.mark.filterwarnings("error")


@parametrize_with_checks([PULogisticRegressionCV(5, cv=2, tol=1e-9)])
def test_estimator_checks_with_c_unknown(estimator, check):
    warnings.simplefilter("ignore")  # the module's mark would override one here
    check(estimator)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize(
    "scoring", [None, "roc_auc", make_pu_scorer("lee_liu")], ids=str
)
def test_it_matches_a_grid_search(scoring, l1_ratio):
    X, s = simulate(600, 12)
    Cs, cv = [0.03, 0.2, 1.0], StratifiedKFold(3)
    shared = {"l1_ratio": l1_ratio, "label_frequency": 0.5, "tol": 1e-8}
    model = PULogisticRegressionCV(Cs, cv=cv, scoring=scoring, **shared).fit(X, s)
    if isinstance(scoring, str):
        scoring = make_pu_scorer(scoring, label_frequency=0.5)
    search = GridSearchCV(
        PULogisticRegression(**shared), {"C": Cs}, cv=cv, scoring=scoring
    )
    search.fit(X, s)
    expected = [search.cv_results_[f"split{k}_test_score"] for k in range(3)]
    assert_allclose(model.scores_.T, expected, atol=1e-6)
    assert search.best_params_ == {"C": model.C_}
    assert_allclose(model.coef_, search.best_estimator_.coef_, atol=1e-5)
    assert model.risk_ == pytest.approx(search.best_estimator_.risk_)


@every_storage
def test_each_point_of_a_weighted_case_control_path_is_a_separate_fit(store):
    X, s = simulate(500, 60, density=0.2)
    weight = np.arange(500) % 3
    shared = {"class_prior": 0.4, "sampling": "case-control", "tol": 1e-8}
    model = PULogisticRegressionCV([0.01, 0.03, 0.1, 0.3, 1], **shared)
    model.fit(store(X), s, weight)
    assert sparse.issparse(model.coef_path_) == sparse.issparse(store(X))
    coefs = sparse.csr_array(model.coef_path_).toarray()
    for C, coef, intercept in zip(model.Cs_, coefs, model.intercept_path_, strict=True):
        alone = PULogisticRegression(C, 1, **shared).fit(X, s, weight)
        assert_allclose(coef, alone.coef_[0], atol=1e-5)
        assert_allclose(intercept, alone.intercept_, atol=1e-5)
    assert model.intercept_ == model.intercept_path_[model.Cs_ == model.C_]
    assert model.class_prior_ == 0.4


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_the_grid_starts_where_the_first_feature_enters(l1_ratio, fit_intercept):
    X, s = simulate(500, 10)
    shared = {
        "l1_ratio": l1_ratio,
        "label_frequency": 0.5,
        "fit_intercept": fit_intercept,
    }
    model = PULogisticRegressionCV(8, **shared).fit(X, s)
    assert not model.coef_path_[0].any()
    assert PULogisticRegression(1.01 * model.Cs_[0], **shared).fit(X, s).coef_.any()


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_grid_follows_the_unit_of_the_features(unit, l1_ratio):
    X, s = simulate(500, 10)
    model = PULogisticRegressionCV(8, l1_ratio, label_frequency=0.5)
    expected = model.fit(X, s).predict_proba(X)
    assert_allclose(model.fit(unit * X, s).predict_proba(unit * X), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The estimate of the label frequency")
@pytest.mark.parametrize("c", [0.3, 0.7])
def test_the_penalty_does_not_drag_c_to_1(c):
    X, s = simulate(4000, 150, c=c)
    model = PULogisticRegressionCV(12).fit(X, s)
    joint = PULogisticRegression(model.C_, 1).fit(X, s)
    assert model.label_frequency_ == pytest.approx(c, abs=0.06)
    assert joint.label_frequency_ > model.label_frequency_ + 0.02
    assert set(np.argsort(-abs(model.coef_[0]))[:4]) == {0, 1, 2, 3}


def test_a_case_control_prior_is_estimated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 20))
    y = rng.random(len(X)) < expit(3 * X[:, 0] - 2 * X[:, 1] - 2)
    positives = X[5000:][y[5000:]]
    s = np.repeat([1, 0], [len(positives), 5000])
    model = PULogisticRegressionCV(12, sampling="case-control")
    model.fit(np.vstack([positives, X[:5000]]), s)
    assert model.class_prior_ == pytest.approx(y.mean(), abs=0.04)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.04)


def test_only_an_automatic_grid_is_abandoned_when_it_overfits():
    X, s = simulate(400, 100)
    model = PULogisticRegressionCV(12, label_frequency=0.5).fit(X, s)
    assert len(model.Cs_) == len(model.scores_) == len(model.coef_path_) < 12
    whole_grid = model.Cs_[0] * np.geomspace(1, 1000, 12)
    full = PULogisticRegressionCV(whole_grid, label_frequency=0.5).fit(X, s)
    assert len(full.Cs_) == 12
    assert pytest.approx(model.C_) == full.C_


def test_a_grid_that_ends_too_soon_is_reported():
    X, s = simulate(2000, 6)
    with pytest.warns(UserWarning, match="still improving.*lower eps") as caught:
        PULogisticRegressionCV(10, eps=0.3, label_frequency=0.5).fit(X, s)
    assert caught[0].filename == __file__


def test_features_without_signal_leave_c_vague():
    X, s = simulate(600, 20, c=0.3)
    with pytest.warns(UncertainFrequencyWarning):
        PULogisticRegressionCV(8).fit(X[::-1], s)


def test_a_fold_that_does_not_converge_is_reported():
    X, s = simulate(300, 6)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        model = PULogisticRegressionCV(
            [1e-4, 1], label_frequency=0.5, max_iter=1, scoring=lambda m, X, s: -m.C
        ).fit(X, s)
    assert (model.C_, model.converged_) == (1e-4, False)
    assert caught[0].filename == __file__


@every_storage
def test_jobs_and_threads_change_no_bit(store):
    X, s = simulate(3000, 60, density=0.2)
    one = PULogisticRegressionCV(8, n_threads=1).fit(store(X), s)
    many = PULogisticRegressionCV(8, n_jobs=2, n_threads=4).fit(store(X), s)
    assert_array_equal(one.scores_, many.scores_)
    assert_array_equal(one.coef_, many.coef_)


BAD = {
    "Cs is empty": {"Cs": []},
    "Each of Cs": {"Cs": [1, np.inf]},
    "at least 2": {"Cs": 1},
    "eps must": {"eps": 1},
    "l1_ratio must": {"l1_ratio": 2},
    "scoring must.*'lee_liu'": {"scoring": "accuracy"},
    "scoring gave NaN": {"scoring": lambda *_: np.nan},
    "n_jobs must": {"n_jobs": 0},
    "only one": {"label_frequency": 0.5, "class_prior": 0.5},
    "sampling must": {"sampling": "two"},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_parameters(sample, message):
    with pytest.raises(ValueError, match=message):
        PULogisticRegressionCV(**BAD[message]).fit(*sample[:2])


def test_intervals_are_not_defined(sample):
    model = PULogisticRegressionCV(5).fit(*sample[:2])
    with pytest.raises(ValueError, match="not defined"):
        model.coef_interval()
    assert "No intervals" in model.summary()


def test_dask_is_refused_by_name(sample):
    X = pytest.importorskip("dask.array").from_array(sample[0])
    with pytest.raises(TypeError, match=r"Dask.*PULogisticRegressionCV"):
        PULogisticRegressionCV().fit(X, sample[1])


@pytest.mark.parametrize("store", [pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("Cs", [8, 1e-6])
def test_the_plot_draws_the_path(store, Cs):
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    X, s = simulate(500, 10)
    model = PULogisticRegressionCV(Cs, label_frequency=0.5).fit(store(X), s)
    assert plot.path(model, top=2, ax=ax) is ax
    assert_array_equal(ax.lines[-1].get_xdata(), model.C_)
    assert_array_equal(
        ax.figure.axes[1].lines[0].get_ydata(), model.scores_.mean(axis=1)
    )
    if model.coef_.any():
        largest = np.argmax(abs(model.coef_))
        coefs = sparse.csr_array(model.coef_path_).toarray()
        assert ax.lines[0].get_label() == f"x{largest}"
        assert_array_equal(ax.lines[0].get_ydata(), coefs[:, largest])


@pytest.mark.parametrize("scoring", ["f1", "lee_liu"])
def test_tied_scores_go_to_the_better_fit(scoring):
    X, s, _ = make_pu_classification(
        5000, 3, coef=[0.5] * 3, intercept=-3.0, random_state=1
    )
    model = PULogisticRegressionCV(scoring=scoring, label_frequency=0.5).fit(X, s)
    assert (model.coef_ > 0.3).all()


def test_a_score_that_prefers_no_features_is_pointed_out():
    X, s, _ = make_pu_classification(2000, 3, intercept=0.6, random_state=1)
    model = PULogisticRegressionCV(scoring="recall", label_frequency=0.5)
    with pytest.warns(UserWarning, match="nearly constant"):
        model.fit(X, s)


def test_the_summary_counts_the_zeros():
    X, s, _ = make_pu_classification(2000, 3, coef=[2, 0, 0], random_state=1)
    text = PULogisticRegressionCV([0.01], label_frequency=0.5).fit(X, s).summary()
    assert "x1" not in text
    assert "2 coefficients of 0" in " ".join(text.split())


def test_roc_auc_survives_a_fold_labeled_more_often_than_c():
    X, s, _ = make_pu_classification(1000, 3, intercept=4.0, random_state=1)
    weight = np.random.default_rng(0).exponential(size=1000)
    model = PULogisticRegressionCV([0.1, 1], scoring="roc_auc", class_prior=0.97)
    assert np.isfinite(model.fit(X, s, weight).scores_).all()
