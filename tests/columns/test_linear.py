"""`PULogisticRegression` on raw tables."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import strict
from sklearn.base import clone

import pufast
from pufast import PULogisticRegression, coef_table, plot
from pufast.datasets import make_pu_table

pytestmark = strict
X, S, Y = make_pu_table(3000, random_state=0)
REFERENCE, *LEVELS = X["region"].value_counts().index


def by_hand(table):
    features = {
        "age": table["age"],
        "income": table["income"].fillna(X["income"].mean()),
        "income is missing": table["income"].isna(),
        **{f"region = {level}": table["region"] == level for level in sorted(LEVELS)},
        "region is missing": table["region"].isna(),
        "member": table["member"],
        "joined": (table["joined"] - pd.Timestamp("1970")).dt.days,
    }
    return pd.DataFrame(features).astype(float)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"C": np.inf}, {"C": 1.0, "l1_ratio": 1.0}, {"robust": True}],
    ids=str,
)
def test_a_table_gives_the_fit_of_its_features(options):
    new, model = make_pu_table(50, random_state=1)[0], PULogisticRegression(**options)
    found, expected = clone(model).fit(X, S), model.fit(by_hand(X), S)
    assert_allclose(
        found.predict_proba(new), expected.predict_proba(by_hand(new)), atol=1e-4
    )
    tables = [pd.DataFrame(coef_table(each)) for each in (found, expected)]
    pd.testing.assert_frame_equal(*tables, rtol=0.01, atol=1e-4)
    assert found.feature_names_in_.tolist() == [*X]
    assert f"region = {REFERENCE}" in repr(coef_table(found)).replace("\n", " ")


def test_many_levels_are_held_sparsely(monkeypatch):
    table = X.assign(shop=np.arange(len(X)) % 100)
    model = PULogisticRegression(categorical_features=["shop"])
    expected = clone(model).fit(table, S).predict_proba(table)
    monkeypatch.setattr("pufast._columns.linear._DENSE_WIDTH", 1000)
    assert_allclose(model.fit(table, S).predict_proba(table), expected, atol=1e-4)
    assert model.coef_.shape == (1, 8 + 99)


def test_a_new_level_counts_as_a_rare_one():
    table = X.assign(region=X["region"].mask(X.index < 40, "r" + X.index.astype(str)))
    model = PULogisticRegression().fit(table, S)
    assert "region is rare or new" in coef_table(model)["feature"]
    rows = table[:1].assign(region="never seen"), table[:1]
    assert_array_equal(*map(model.decision_function, rows))


def test_numbers_stay_as_they_were():
    frame = by_hand(X)
    expected = PULogisticRegression().fit(frame.to_numpy(), S)
    model = PULogisticRegression().fit(frame, S)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-9)
    assert "read as" not in model.summary()
    with pytest.warns(
        UserWarning, match="'age' of X holds strings.*categorical_features"
    ):
        model.fit(frame.assign(age=X["age"].astype(str)), S)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-9)
    with pytest.raises(ValueError, match="Column 1 of X contains NaN"):
        model.fit(X[["age", "income"]].to_numpy(), S)
    with pytest.raises(ValueError, match="'income' of X contains infinity"):
        model.fit(X.assign(income=X["income"].fillna(np.inf)), S)


def test_the_figure_names_the_levels():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    ax = plot.coefficients(PULogisticRegression().fit(X, S))
    assert {text.get_text() for text in ax.get_yticklabels()} == {*by_hand(X)}
    pyplot.close("all")


@pytest.mark.parametrize(
    "damage",
    [
        lambda fitted: fitted.update(columns=None),
        lambda fitted: fitted.update(terms=None),
        lambda fitted: fitted["terms"].pop(),
        lambda fitted: fitted["terms"][0].update(column=9),
        lambda fitted: fitted["terms"][0].update(fill=None),
        lambda fitted: fitted["terms"][3].update(fill=[7.0]),
        lambda fitted: fitted["columns"][0].update(kind="free text"),
    ],
)
def test_a_damaged_table_is_refused(damage, tmp_path):
    path = tmp_path / "model.json"
    pufast.save(PULogisticRegression().fit(X, S), path)
    document = json.loads(path.read_text()) | {"sha256": None}
    damage(document["fitted"])
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="is damaged"):
        pufast.load(path)


def test_categories_that_were_fitted_as_numbers_still_are():
    """In a frame that 0.2.0 took, so that `coef_` has an entry for each column."""
    frame = X[["age"]].assign(shop=pd.Categorical(X.index % 4))
    with pytest.warns(
        UserWarning, match="'shop' of X is categorical.*categorical_features"
    ):
        assert PULogisticRegression().fit(frame, S).coef_.size == 2
    listed = PULogisticRegression(categorical_features=["shop"]).fit(frame, S)
    assert listed.coef_.size == 4
    digits = X[["income"]].assign(shop=(X.index % 4).astype(str))
    assert "shop    category" in PULogisticRegression().fit(digits, S).summary()


def test_a_series_of_strings_is_one_column():
    alone, table = (
        PULogisticRegression().fit(v, S) for v in (X["region"], X[["region"]])
    )
    assert_allclose(
        alone.predict_proba(X["region"]), table.predict_proba(X[["region"]])
    )
    with pytest.raises(ValueError, match="select a list of columns"):
        PULogisticRegression().fit(
            X["region"].str.len().astype(object).replace(4, "a"), S
        )
