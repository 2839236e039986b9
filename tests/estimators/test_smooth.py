"""The smooth model finds shapes that a line cannot, and explains what it found."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import pufast
from bench.accuracy.smooth import draw as simulated
from pufast import PULogisticRegression, PUSmoothClassifier, count_hidden
from pufast.datasets import hide_labels, make_pu_classification

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def draw(log_odds, n=3000, p=3, c=0.5, seed=0):
    """(X, s, y, P(y=1|x))."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    chance = expit(log_odds(*X.T))
    y = 1 * (rng.random(n) < chance)
    return X, hide_labels(y, c, random_state=rng), y, chance


def error(model, X, chance):
    return np.abs(model.predict_proba(X)[:, 1] - chance).mean()


def hill(a, b, *_):
    return 3 - 3 * a**2 + b


def saddle(a, b, *_):
    return 4 * a * b


X, S, Y, CHANCE = draw(hill)


@pytest.fixture(scope="module")
def model():
    return PUSmoothClassifier().fit(X, S)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([PUSmoothClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_feature_names_check():
    check_dataframe_column_names_consistency("PUSmoothClassifier", PUSmoothClassifier())


def test_a_curve_its_c_and_its_count(model):
    assert error(model, X, CHANCE) < 0.04
    low, high = model.label_frequency_interval()
    assert 0.42 < low < 0.5 < high < 0.58
    table = count_hidden(model, X, S, by=X[:, 1] > 0)
    hidden = np.bincount(X[:, 1] > 0, Y - S)
    assert (table["low"] < hidden).all()
    assert (hidden < table["high"]).all()
    assert f"{count_hidden(model, X, S)['high'][0]:,.0f}" in model.summary()


def test_an_interaction_among_idle_columns():
    rows, s, _, chance = draw(saddle, p=12)
    model = PUSmoothClassifier().fit(rows, s)
    assert error(model, rows, chance) < 0.1
    first = model.summary().partition("strongest pairs")[2].splitlines()[1].split()
    assert first[:3] == ["x0", "*", "x1"]
    assert float(first[3]) == pytest.approx(4, rel=0.3)
    additive = PUSmoothClassifier(False, 0.5).fit(rows, s)
    assert "pairs" not in additive.summary()
    assert error(additive, rows, chance) > 0.2
    assert not additive.explain(rows)["interactions"].any()


def test_a_product_of_three():
    rows, s, _, chance = draw(lambda a, b, c, _: 5 * a * b * c, 6000, 4)
    assert error(PUSmoothClassifier(True, 0.5).fit(rows, s), rows, chance) < 0.1


@pytest.mark.parametrize(("kind", "run"), [("line", 3), ("rules", 2), ("core", 1)])
def test_one_row_fewer_changes_little(kind, run):
    """These have similar columns, between which the prior could swing."""
    rows, s, _ = simulated(kind, 5000, run)
    fits = [PUSmoothClassifier().fit(rows[k:5000], s[k:]) for k in (0, 1)]
    assert error(fits[0], rows, fits[1].predict_proba(rows)[:, 1]) < 0.005


def test_a_node_whose_prior_swings_leaves_no_cliff_in_the_evidence():
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(5000, 40))
    a, b, c, d = rows.T[:4]
    s = (rng.random(5000) < expit(2 * a + b**2 - 1 + c * d)) & (rng.random(5000) < 0.5)
    whole, fewer = (PUSmoothClassifier().fit(rows[k:], s[k:]) for k in (0, 1))
    assert whole.label_frequency_ == pytest.approx(fewer.label_frequency_, abs=0.005)


def test_the_order_of_many_columns_changes_nothing():
    rows, s, _, _ = draw(hill, 600, 40)
    fits = [PUSmoothClassifier(False, 0.5).fit(Z, s) for Z in (rows, rows[:, ::-1])]
    assert error(fits[0], rows, fits[1].predict_proba(rows[:, ::-1])[:, 1]) < 1e-6


@pytest.mark.parametrize("p", [33, 34, 101, 500])
def test_a_curve_among_many_columns(p):
    rows, s, y, _ = draw(lambda *x: 2.5 * x[-1] ** 2 - 2.5, 2000, p)
    model = PUSmoothClassifier(p < 500, 0.5).fit(rows[:1500], s[:1500])
    assert roc_auc_score(y[1500:], model.decision_function(rows[1500:])) > 0.82


@pytest.mark.parametrize("common", [0.0, 1e4])
def test_an_amount_that_is_nearly_always_the_same(common):
    rng = np.random.default_rng(0)
    some = rng.random(20_000) < 0.05
    amount = np.where(some, rng.lognormal(3, 1.5, 20_000), common)[:, None]
    chance = np.where(some, expit(1.5 * np.log(amount[:, 0] + 1e-9) - 4.5), 0.05)
    model = PUSmoothClassifier(False, 0.5).fit(amount, rng.random(20_000) < chance / 2)
    assert error(model, amount[some], chance[some]) < 0.07


def test_a_line_costs_little():
    rows, s, y = make_pu_classification(12_000, 5, random_state=0)
    smooth, linear = (
        np.mean((kind().fit(rows[:3000], s[:3000]).predict_proba(rows)[:, 1] - y) ** 2)
        for kind in (PUSmoothClassifier, PULogisticRegression)
    )
    assert smooth < 1.02 * linear


def test_no_signal_gives_a_warning_and_a_flat_answer():
    rows, s, *_ = draw(lambda a, *_: 0 * a, n=1000)
    with pytest.warns(pufast.UncertainFrequencyWarning):
        flat = PUSmoothClassifier().fit(rows, s)
    assert flat.predict_label_proba(rows)[:, 1].std() < 0.02


def test_case_control_samples():
    rows = np.vstack([X[:1000][Y[:1000] == 1], X[1000:]])
    s = np.arange(len(rows)) < Y[:1000].sum()
    found = PUSmoothClassifier(sampling="case-control").fit(rows, s)
    low, high = found.class_prior_interval()
    assert low < Y.mean() < high
    assert error(found, X, CHANCE) < 0.08
    assert_allclose(sum(found.explain(X).values()), found.decision_function(X))


def test_explanations_add_up_and_recover_the_effects(model):
    table = model.explain(X)
    assert [*table] == ["x0", "x1", "x2", "baseline", "interactions"]
    assert_allclose(sum(table.values()), model.decision_function(X), atol=1e-10)
    assert_allclose([table[f"x{j}"].mean() for j in range(3)], 0, atol=1e-9)
    assert np.polyfit(X[:, 1], table["x1"], 1)[0] == pytest.approx(1, abs=0.25)
    middle = np.abs(X[:, 0]) < 1.5
    assert np.corrcoef(table["x0"][middle], X[middle, 0] ** 2)[0, 1] < -0.97
    assert table["x2"].std() < 0.2
    assert f"{table['x1'].std():.3f}".rstrip("0") in model.summary()


def test_a_column_named_like_an_entry_stays_apart():
    frame = pd.DataFrame(
        X[:500], columns=["baseline", "interactions", "baseline (column)"]
    )
    found = PUSmoothClassifier().fit(frame, S[:500])
    table = found.explain(frame)
    assert len(table) == 5
    assert_allclose(sum(table.values()), found.decision_function(frame), atol=1e-10)


def test_outliers_and_values_beyond_the_range(model):
    far = [[0, 10, 0], [0, 1e300, 0], [0, np.inf, 0]]
    assert np.ptp(model.decision_function(far)) == 0
    spoiled = X.copy()
    spoiled[:5, 1] = 1e12, -1e9, np.inf, 999_999, -np.inf
    assert error(PUSmoothClassifier().fit(spoiled, S), X, CHANCE) < 0.04


def test_units_order_and_threads_change_nothing(model):
    rows = 1e6 * X[:, ::-1] + 3e7
    moved = PUSmoothClassifier().fit(rows[::-1], S[::-1])
    assert_allclose(moved.predict_proba(rows), model.predict_proba(X), atol=1e-4)
    for threads in 1, 3:
        found = PUSmoothClassifier(n_threads=threads).fit(X, S)
        assert_array_equal(found.predict_proba(X), model.predict_proba(X))


def test_maps_and_partitions_beyond_the_sample(tmp_path, monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr("pufast._smooth.terms._MOST_ROWS", 1500)
    rows = np.round(8 * X)
    model = PUSmoothClassifier(categorical_features=[2])
    expected = clone(model).fit(rows, S)
    assert error(expected, rows, CHANCE) < 0.06
    np.save(tmp_path / "X.npy", rows.astype(np.int8))
    for stored in np.load(tmp_path / "X.npy", "r"), da.from_array(rows, 1100):
        found = model.fit(stored, S).predict_unlabeled_proba(stored)
        assert_allclose(found, expected.predict_unlabeled_proba(rows), atol=0.01)
        counts = count_hidden(model, stored, S), count_hidden(expected, rows, S)
        assert_allclose(counts[0]["low"], counts[1]["low"], rtol=0.01)


@pytest.mark.parametrize(
    ("rows", "kind", "message"),
    [
        (sparse.csr_array(X), TypeError, "no sparse X"),
        (np.eye(len(X), 501), ValueError, "up to 500"),
        (X[:, 0], ValueError, "2D"),
        (X + 1j, ValueError, "Complex"),
    ],
)
def test_refusals(rows, kind, message):
    with pytest.raises(kind, match=message):
        PUSmoothClassifier().fit(rows, S)


@pytest.mark.parametrize(
    ("entry", "value"),
    [("column", 3), ("points", [1.0]), ("values", None), ("fill", None)],
)
def test_a_damaged_basis_is_refused(model, entry, value, tmp_path):
    pufast.save(model, path := tmp_path / "model.json")
    document = json.loads(path.read_text()) | {"sha256": None}
    document["fitted"]["basis"]["terms"][0][entry] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"damaged.*basis"):
        pufast.load(path)


@pytest.mark.parametrize(
    ("entry", "first"),
    [("factors", [0, 99, -1]), ("factors", [-1, 1, 2]), ("means", [0.0])],
)
def test_damaged_products_are_refused(model, entry, first, tmp_path):
    pufast.save(model, path := tmp_path / "model.json")
    document = json.loads(path.read_text()) | {"sha256": None}
    document["fitted"]["basis"][entry][0] = first
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"damaged.*basis"):
        pufast.load(path)


def test_tau_does_not_collapse_where_the_cavities_are_wide():
    """One quadratic model led it to 0 here, at a node whose evidence then won."""
    rows, s, truth = simulated("curves", 400, 14)
    assert error(PUSmoothClassifier().fit(rows[:400], s), rows[400:], truth) < 0.2
