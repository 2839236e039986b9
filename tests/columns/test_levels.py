"""Categories: tables of counts, IDs, rare levels, and later rows that differ."""

import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import both_models, hidden_area, strict
from scipy.special import expit

import pufast
from bench.accuracy.columns import shops
from pufast import PULogisticRegression, PUSmoothClassifier, count_hidden
from pufast._columns.levels import LevelScore, Tally
from pufast._selection.equal_rows import deal
from pufast.datasets import make_pu_table

pytestmark = strict
X, S, Y = make_pu_table(2000, random_state=0)
FEATURES = ["shop", "sex"]


@both_models
@pytest.mark.parametrize(
    ("levels", "rows"), [(29, 600), (31, 600), (500, 900), (500, 1500), (700, 4000)]
)
def test_counts_give_the_fit_of_their_rows(kind, levels, rows):
    warnings.simplefilter("ignore", UserWarning)  # some have too few rows a level
    table = shops(levels, rows)[0]
    cells = table.value_counts().reset_index()
    expected = kind().fit(table[FEATURES], table["s"])
    found = kind().fit(cells[FEATURES], cells["s"], cells["count"])
    assert_allclose(
        *(m.predict_proba(cells[FEATURES]) for m in (found, expected)), atol=0.01
    )
    assert found.unlabeled_prior_ == pytest.approx(expected.unlabeled_prior_, rel=0.02)


@pytest.mark.parametrize("levels", [299, 400])
def test_counts_of_many_shops_find_the_hidden_positives(levels):
    table, y = shops(levels, 50_000)
    cells = table.value_counts().reset_index()
    model = PULogisticRegression().fit(cells[FEATURES], cells["s"], cells["count"])
    found = count_hidden(
        model, cells[FEATURES], cells["s"], sample_weight=cells["count"]
    )
    assert found["hidden"][0] == pytest.approx((y - table["s"]).sum(), rel=0.2)
    of_rows = PULogisticRegression().fit(table[FEATURES], table["s"])
    assert_allclose(model.coef_, of_rows.coef_, atol=1e-9)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.booleans())
def test_a_held_out_score_is_that_of_the_other_folds(seed, may_split):
    rng = np.random.default_rng(seed)
    x, weight = rng.integers(20, size=400).astype(float), rng.integers(1, 4, 400) * 1.0
    labeled = rng.random(400) < np.where(x < 10, 0.1, 0.7)
    tally = Tally.of(x, weight, weight * labeled, weight)
    score = LevelScore.of(tally, np.arange(15))
    dealt = deal(np.arange(400) * 20 % 80 + x.astype(int), labeled, weight, may_split)
    x, labeled = x[dealt.rows], labeled[dealt.rows]
    assert dealt.weight.sum() == pytest.approx(weight.sum())
    expected = np.zeros(len(x))
    for k in np.flatnonzero(x < 15):
        others = dealt.weight * (x == x[k]) * (dealt.fold != dealt.fold[k])
        yes, no = others @ labeled / tally.rate, others @ ~labeled / (1 - tally.rate)
        expected[k] = np.log((yes + score.strength) / (no + score.strength))
    assert_allclose(score.held_out(x, labeled, dealt), expected, atol=1e-12)


def repeated(times):
    """Each row several times under one ID, with its label on the first."""
    rows = np.arange(len(X)).repeat(times)
    s = S[rows] * (np.arange(len(rows)) % times == 0)
    return X.iloc[rows].reset_index(drop=True), s, rows


def matched(size):
    """Sets of one labeled row and some unlabeled ones."""
    cases = np.flatnonzero(S)[: (S == 0).sum() // (size - 1)]
    controls = np.flatnonzero(S == 0)[: len(cases) * (size - 1)]
    rows, sets = np.append(cases, controls), np.tile(np.arange(len(cases)), size)
    return X.iloc[rows].reset_index(drop=True), S[rows], sets


@both_models
@pytest.mark.parametrize(
    "rows", [repeated(3), repeated(6), matched(2), matched(4), matched(12)]
)
def test_an_id_gives_the_fit_without_it(kind, rows):
    table, s, ids = rows
    warnings.filterwarnings("ignore", "The data contradict")
    named = table.assign(person=np.char.add("no. ", ids.astype(str)))
    with pytest.warns(UserWarning, match="'person' of X gets no effect.*'no. .*'no. "):
        found = kind(label_frequency=0.5).fit(named, s)
    with warnings.catch_warnings(action="ignore"):
        expected = kind(label_frequency=0.5).fit(table, s)
    assert_allclose(
        found.predict_proba(named), expected.predict_proba(table), atol=0.03
    )
    assert "category, with no effect" in found.summary()


@both_models
def test_a_model_stores_no_ids(kind, tmp_path):
    table = X.assign(person=[f"secret{k // 2}" for k in range(len(X))])
    with pytest.warns(UserWarning, match="'person'"):
        pufast.save(kind().fit(table, S), tmp_path / "model.json")
    assert "secret" not in (tmp_path / "model.json").read_text()


def rare_levels(signal):
    rng = np.random.default_rng(0)
    parts, codes = rng.normal(size=(16_000, 3)), rng.integers(1500, size=16_000)
    z = 1.2 * parts.sum(axis=1) + signal * rng.normal(size=1500)[codes]
    y = rng.random(len(z)) < expit(z)
    return np.column_stack([parts, codes]), y & (rng.random(len(z)) < 0.5), y


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("signal", [0, 2])
def test_rare_levels_in_the_linear_model(signal, robust):
    table, s, y = rare_levels(signal)
    weight = 50 + 20 * (np.arange(len(s)) % 3) if robust else None
    model = PULogisticRegression(categorical_features=[3], robust=robust)
    assert model.fit(table, s, weight).label_frequency_ == pytest.approx(0.5, abs=0.06)
    gain = hidden_area(model, table, s, y)
    gain -= hidden_area(PULogisticRegression().fit(table[:, :3], s), table[:, :3], s, y)
    assert gain > (0.02 if signal else -0.02)  # 300 idle indicators cost a little
    share = model.predict_unlabeled_proba(table)[~s, 1].mean()
    assert share == pytest.approx(model.unlabeled_prior_, rel=0.03)


@pytest.mark.parametrize("most", [1 << 22, 20_000], ids=["gathered", "left in place"])
def test_rare_levels_in_every_storage(most, monkeypatch, tmp_path):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr("pufast._data.data._BATCH_ENTRIES", most)
    monkeypatch.setattr("pufast._columns.levels.MOST_INDICATORS", 10)
    table, s, _ = (values[:8000] for values in rare_levels(2))
    table[:, :3] = np.round(10 * table[:, :3])
    model = PUSmoothClassifier(False, 0.5, categorical_features=[3])
    expected = model.fit(table, s).predict_proba(table)
    np.save(tmp_path / "X.npy", table.astype(np.int16))
    for stored in np.load(tmp_path / "X.npy", "r"), da.from_array(table, (3000, -1)):
        assert_allclose(model.fit(stored, s).predict_proba(table), expected, atol=1e-3)


@both_models
def test_every_clinic_has_its_own_label_frequency(kind):
    rng = np.random.default_rng(0)
    x, clinic = rng.normal(size=12_000), np.arange(12_000) % 40
    frequency = np.where(clinic % 2, 0.8, 0.2)
    s = (rng.random(12_000) < expit(3 * x)) & (rng.random(12_000) < frequency)
    table = pd.DataFrame({"x": x, "clinic": np.char.add("c", clinic.astype(str))})
    model = kind(label_features=["clinic"]).fit(table, s)
    assert np.abs(model.predict_label_frequency(table) - frequency).max() < 0.25
    assert len(pufast.coef_table(model, labelling=True)["feature"]) == 39


def test_clinics_beyond_the_limit_are_named(monkeypatch):
    monkeypatch.setattr("pufast._columns.levels.MOST_INDICATORS", 5)
    table = X.assign(clinic=[f"c{k % 8}" for k in range(len(X))])
    with pytest.warns(UserWarning, match="'clinic' of X gets little or no effect"):
        PULogisticRegression(label_features=["clinic"]).fit(table, S)


ANSWERS = np.where(X["member"], "TRUE", "FALSE").astype(object)
ANSWERS[::20] = "unknown"


@both_models
def test_later_levels_are_matched_where_one_reading_fits(kind):
    table = X.assign(member=ANSWERS)
    model, batch = kind().fit(table, S), table[ANSWERS != "unknown"]
    expected = model.decision_function(batch)
    again = pd.read_csv(io.StringIO(batch.to_csv(index=False)))
    assert again["member"].dtype == bool
    assert_allclose(model.decision_function(again), expected)
    shouted = batch.assign(region=batch["region"].str.upper())
    assert_array_equal(model.decision_function(shouted), expected)


@both_models
def test_mostly_new_levels_are_named(kind):
    cased = np.where(np.arange(len(X)) % 2, "a", "A").astype(object) + "b"
    table = X.assign(site=cased, code=np.arange(len(X)) % 7)
    model = kind(categorical_features=["code"]).fit(table, S)
    for name, cells in ("site", "AB"), ("region", "Stadt"), ("code", 100):
        with pytest.warns(UserWarning, match=f"Most cells of column '{name}'.*{cells}"):
            model.predict(table.assign(**{name: cells}))
    model.predict(table[:4].assign(region="Stadt"))
    model.predict(table.assign(region=table["region"].replace("town", "Stadt")))


def test_the_scores_of_version_2_still_predict(tmp_path):
    """It had two more for each level, from which a fit left a row out."""
    table, s, _ = (values[:8000] for values in rare_levels(2))
    model = PUSmoothClassifier(False, 0.5, categorical_features=[3]).fit(table, s)
    pufast.save(model, path := tmp_path / "model.json")
    document = json.loads(path.read_text()) | {"sha256": None, "format_version": 2}
    fitted = document["fitted"]
    del fitted["words"], fitted["numbered_names"]
    fitted["columns"] = [{"kind": c["kind"], "levels": []} for c in fitted["columns"]]
    (score,) = (term for term in fitted["basis"]["terms"] if term["kind"] == "score")
    score["values"] = [x for value in score["values"] for x in (value, 9.0, -9.0)]
    path.write_text(json.dumps(document))
    assert_array_equal(
        pufast.load(path).predict_proba(table), model.predict_proba(table)
    )


@both_models
@pytest.mark.parametrize("times", [29, 30, 5000])
def test_an_id_of_many_rows_is_still_an_id(kind, times):
    table, weight = (
        X[["member"]].assign(person=X.index.astype(str)),
        np.full(len(X), times),
    )
    warnings.filterwarnings("ignore", "Each row counts as")
    with pytest.warns(UserWarning, match="'person' of X gets no effect"):
        found = kind(label_frequency=0.5, categorical_features=["person"]).fit(
            table, S, weight
        )
    assert len(np.unique(found.decision_function(table))) == 2
