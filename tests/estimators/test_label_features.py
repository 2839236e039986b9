"""Labels that depend on the row, against SciPy's fit of the same likelihood."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit
from scipy.stats import kstest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from studies import LABEL_EFFECT, SLOPES, insurance

from pufast import (
    AuditedClassifier,
    LeeLiuClassifier,
    PULogisticRegression,
    PUSmoothClassifier,
    coef_table,
    count_hidden,
    load,
    save,
)
from pufast.datasets import hide_labels, make_pu_classification

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

X, S, Y = insurance(seed=2)
A = X.to_numpy()
both_models = pytest.mark.parametrize(
    "kind", [PULogisticRegression, PUSmoothClassifier]
)


def label_chance(theta, rows=A):
    return expit(rows[:, :2] @ theta[:2] + theta[2]) * expit(
        rows[:, 2] * theta[3] + theta[4]
    )


def deviance(chance, s):
    return -np.log(np.where(s, chance, 1 - chance)).sum()


def parameters(model):
    parts = (
        model.coef_[0, :2],
        model.intercept_,
        model.label_coef_[0],
        model.label_intercept_,
    )
    return np.concatenate(parts)


def test_maximum_likelihood_and_its_errors():
    model = PULogisticRegression(np.inf, label_features=["insured"], tol=1e-9).fit(X, S)
    theta = minimize(
        lambda t: deviance(label_chance(t), S), [1, -1, 0, 1, 0], tol=1e-9
    ).x
    assert_allclose(parameters(model), theta, atol=1e-4)
    assert_allclose(model.predict_label_proba(X)[:, 1], label_chance(theta), atol=1e-5)

    steps = 1e-3 * np.eye(5)
    at = lambda step: deviance(label_chance(theta + step), S)  # noqa: E731
    hessian = [
        [at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in steps] for b in steps
    ]
    errors = np.sqrt(np.linalg.inv(np.array(hessian) / 4e-6).diagonal())
    assert_allclose(coef_table(model)["std_error"][:2], errors[:2], rtol=1e-3)
    assert_allclose(
        coef_table(model, labelling=True)["std_error"], errors[3], rtol=1e-3
    )


def test_case_control_samples():
    rows = np.vstack([A[:2000][S[:2000] == 1], A[2000:]])
    s = np.arange(len(rows)) < S[:2000].sum()

    def chance(theta):
        odds = expit(rows[:, :2] @ theta[:2] + theta[2]) * np.exp(
            rows[:, 2] * theta[3] + theta[4]
        )
        return odds / (1 + odds)

    model = PULogisticRegression(
        np.inf, sampling="case-control", label_features=[2], tol=1e-9
    )
    theta = minimize(lambda t: deviance(chance(t), s), [1, -1, 0, 1, -1], tol=1e-9).x
    assert_allclose(parameters(model.fit(rows, s)), theta, atol=1e-3)
    assert_allclose(model.predict_label_proba(rows)[:, 1], chance(theta), atol=1e-4)
    assert model.class_prior_ == pytest.approx(
        model.predict_proba(A[2000:])[:, 1].mean(), 0.02
    )


@both_models
@pytest.mark.parametrize(
    "given",
    [
        {},
        {"label_frequency": 0.54},
        {"class_prior": 0.42},
        {"label_frequency": (0.5, 0.6)},
    ],
    ids=str,
)
def test_the_truth_is_found(kind, given):
    model = kind(label_features=["insured"], **given).fit(X, S)
    p, e = model.predict_proba(X)[:, 1], model.predict_label_frequency(X)
    assert_array_equal(model.predict_proba(X.assign(insured=0.0))[:, 1], p)
    assert np.average(e, weights=p) == pytest.approx(model.label_frequency_, abs=0.005)
    assert_allclose(logit(e), model.label_intercept_ + model.label_coef_[0] * A[:, 2])
    assert_allclose(
        model.predict_unlabeled_proba(X)[:, 1], p * (1 - e) / (1 - p * e), rtol=0.03
    )
    table = coef_table(model, labelling=True)
    assert table["low"] < LABEL_EFFECT < table["high"]
    counts, hidden = (
        count_hidden(model, X, S, by=X["insured"]),
        np.bincount(A[:, 2] > 0, Y - S),
    )
    assert (counts["low"] < hidden).all()
    assert (hidden < counts["high"]).all()
    assert "p < 0.0001" in " ".join(model.summary().split())


def test_the_test_of_a_constant_c_holds_its_level():
    found = []
    for seed in range(40):
        rows, _, y = insurance(1000, seed)
        s = hide_labels(y, 0.5, random_state=seed + 100)
        words = PULogisticRegression(label_features=[2]).fit(rows, s).summary().split()
        found.append(float(words[-1].rstrip(".")))
    assert kstest(found, "uniform").pvalue > 0.01


@pytest.mark.parametrize("C", ["auto", 1.0])
def test_every_storage_gives_one_fit(C, tmp_path):
    da = pytest.importorskip("dask.array")
    rows = np.round(4 * A)
    model = PULogisticRegression(C, label_features=[2, 1], robust=True)
    expected = clone(model).fit(rows, S)
    np.save(tmp_path / "X.npy", rows.astype(np.int16))
    stores = (
        sparse.csr_array(rows),
        np.load(tmp_path / "X.npy", "r"),
        da.from_array(rows, 1500),
    )
    for stored in stores:
        model.fit(stored, S)
        assert_allclose(model.label_coef_, expected.label_coef_, rtol=1e-5)
        assert_allclose(model.coef_interval(), expected.coef_interval(), rtol=1e-4)
        for method in "predict_label_frequency", "predict_unlabeled_proba":
            found = np.asarray(getattr(model, method)(stored))
            assert_allclose(found, getattr(expected, method)(rows), atol=1e-5)
        ends = (
            count_hidden(m, Z, S, by=A[:, 2])["low"]
            for m, Z in [(model, stored), (expected, rows)]
        )
        assert_allclose(*ends, atol=1)
    assert (
        expected.label_coef_[0, 0] > 0.2 > abs(expected.label_coef_[0, 1])
    )  # as listed


def test_wide_rows_with_a_number_for_C():
    noise = sparse.random(len(A), 1100, 0.002, random_state=0)
    rows = sparse.hstack([A, noise], "csr")
    model = PULogisticRegression(0.3, label_frequency=0.54, label_features=[2]).fit(
        rows, S
    )
    assert model.label_coef_ == pytest.approx(LABEL_EFFECT, abs=0.3)
    with pytest.raises(ValueError, match="numeric C"):
        model.set_params(C="auto").fit(rows, S)


def test_the_lasso_drops_idle_columns():
    noise = np.random.default_rng(0).normal(size=(len(A), 80))
    model = PULogisticRegression(0.01, 1, label_frequency=0.54, label_features=[2])
    expected = parameters(model.fit(A, S))
    assert_allclose(
        parameters(model.fit(np.hstack([A, noise]), S)), expected, atol=1e-3
    )
    assert not model.coef_[0, 3:].any()
    assert model.label_coef_ > 0


@both_models
def test_without_label_features(kind):
    model = kind(label_features=[]).fit(X[["age", "fitness"]], S)
    assert model.label_coef_.shape == (1, 0)
    assert_allclose(
        model.predict_label_frequency(X[["age", "fitness"]]), model.label_frequency_
    )
    with pytest.raises(ValueError, match="no labelling effects"):
        coef_table(model, labelling=True)


def test_the_smooth_model_names_levels_and_keeps_units():
    plan = np.where(
        X["insured"], np.where(np.arange(len(X)) % 3, "state", "private"), "none"
    )
    table = X.assign(insured=plan, distance=1000 * X["fitness"].to_numpy()[::-1] + 5000)
    model = PUSmoothClassifier(label_features=["distance", "insured"]).fit(table, S)
    found = coef_table(model, labelling=True)
    assert found["feature"].tolist() == [
        "distance",
        "insured = private",
        "insured = state",
    ]
    assert_allclose(found["coef"], [0, LABEL_EFFECT, LABEL_EFFECT], atol=0.45)
    row = table[:1].assign(insured="none", distance=4000.0)
    expected = model.label_intercept_ + 4000 * found["coef"][0]
    assert_allclose(logit(model.predict_label_frequency(row)), expected)


@both_models
@pytest.mark.parametrize("confounded", [False, True])
def test_an_audit_weighs_the_labelling_part(kind, confounded, tmp_path):
    """If the insured are in truth ill more often, their missing label says less."""
    y = Y
    if confounded:
        y = np.maximum(
            Y, (A[:, 2] > 0) & (np.random.default_rng(0).random(len(Y)) < 0.3)
        )
    audit = np.where((np.arange(len(Y)) < 900) & (S == 0), y, np.nan)
    model = AuditedClassifier(kind(label_features=["insured"])).fit(X, S, audit=audit)
    chance = model.predict_unlabeled_proba(X)[:, 1]
    for insured in 0, 1:
        rows = (S == 0) & (A[:, 2] == insured)
        assert chance[rows].mean() == pytest.approx(y[rows].mean(), abs=0.05)
    save(model, tmp_path / "model.json")
    assert_array_equal(
        load(tmp_path / "model.json").predict_unlabeled_proba(X)[:, 1], chance
    )


@both_models
@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"label_features": ["insure"]}, X, "'insure'.*Did you mean 'insured'"),
        ({"label_features": ["insured"]}, A, "no column names"),
        ({"label_features": [3]}, X, "position 3"),
        ({"label_features": [2, "insured"]}, X, "twice"),
        ({"label_features": [0.5]}, X, "names or positions"),
        ({"label_features": [True, False]}, X, "mask of 2"),
        ({"label_features": X.columns}, X, "every column"),
        ({"label_features": "insured", "label_frequency": 1}, X, "label_frequency=1"),
    ],
)
def test_refusals(kind, options, rows, message):
    with pytest.raises(ValueError, match=message):
        kind(**options).fit(rows, S)


def test_the_table_of_coefficients():
    model = PULogisticRegression(label_features=[2])
    pipeline = make_pipeline(StandardScaler(with_std=False), model).fit(X, S)
    table = pd.DataFrame(coef_table(pipeline, 0.9))
    assert [*table] == [
        "feature",
        "coef",
        "std_error",
        "low",
        "high",
        "odds_ratio",
        "p_value",
    ]
    assert [*table["feature"]] == [*X]
    assert_allclose(table["coef"], [*SLOPES, 0], atol=0.25)
    assert_allclose(table[["low", "high"]], model.coef_interval(0.9))
    assert_allclose(np.log(table["odds_ratio"]), table["coef"])
    assert table.iloc[2].isna().sum() == 4


@pytest.mark.parametrize("C", ["auto", np.inf])
def test_an_interval_reaches_zero_at_its_p_value(C):
    rows = np.column_stack([A[:, :2], A[::-1, 0]])
    model = PULogisticRegression(C).fit(rows, S)
    p = coef_table(model)["p_value"][2]
    assert np.abs(model.coef_interval(1 - p)[2]).min() < 1e-6


def test_a_table_without_intervals_says_why():
    table = coef_table(LeeLiuClassifier(1.0).fit(X, S))
    assert np.isnan(table["p_value"]).all()
    assert "LeeLiuClassifier gives none" in " ".join(repr(table).split())
    with pytest.raises(TypeError, match="linear model"):
        coef_table(PUSmoothClassifier(False).fit(X, S))


def test_a_tiny_prior_keeps_the_labelling_model_finite():
    model = PULogisticRegression(
        1.0, class_prior=1e-20, sampling="case-control", label_features=[2]
    )
    assert np.isfinite(model.fit(X, S).label_intercept_)
    assert model.predict_label_proba(X)[:, 1].mean() == pytest.approx(
        S.mean(), rel=0.01
    )
    assert np.isfinite(count_hidden(model, X, S)["high"])


@both_models
def test_many_idle_labelling_columns_leave_c_alone(kind):
    site, moves = np.eye(20)[np.arange(1200) % 20, 1:], []
    for seed in range(6):
        rows, _, y = make_pu_classification(1200, 2, random_state=seed)
        s = hide_labels(y, 0.5, random_state=seed)
        model = kind(label_features=range(2, 21)).fit(np.hstack([rows, site]), s)
        moves.append(model.label_frequency_ - kind().fit(rows, s).label_frequency_)
    assert abs(np.mean(moves)) < 0.03


def test_a_c_that_the_data_contradict_still_converges():
    site = np.eye(20)[np.arange(len(X)) % 20][:, 1:]
    model = PULogisticRegression(
        label_frequency=0.9, label_features=range(2, 21), max_iter=40
    )
    with warnings.catch_warnings(action="ignore"):
        assert model.fit(np.hstack([A[:, :2], site]), S).converged_
