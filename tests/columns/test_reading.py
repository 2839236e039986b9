"""Cells, names and indexes, as the libraries of tables hand them over."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import both_models, strict

import pufast
from pufast import (
    AuditedClassifier,
    JointClassifier,
    PULogisticRegression,
    PUSmoothClassifier,
    count_hidden,
)
from pufast.datasets import make_pu_table

pytestmark = strict
X, S, Y = make_pu_table(1500, random_state=0)
NUMBERS = X[["age", "member"]].astype(float)
MODEL = PULogisticRegression().fit(X, S)


@pytest.fixture
def pa():
    return pytest.importorskip("pyarrow")


@both_models
def test_the_summary_says_what_was_read(kind):
    lines = kind().fit(X, S).summary().splitlines()
    first = lines.index("The columns were read as:") + 1
    kinds = dict(line.split(None, 1) for line in lines[first : first + 5])
    numbers = dict.fromkeys(["age", "income", "member"], "number")
    assert kinds == numbers | {"region": "category, 3 levels", "joined": "date"}


@both_models
@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S+00", "%Y-%m-%dT%H:%M:%S.%fZ"])
def test_iso_dates_are_read(kind, form):
    table = X.assign(joined=X["joined"].dt.strftime(form))
    found, expected = kind().fit(table, S), kind().fit(X, S)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-9)


@both_models
@pytest.mark.parametrize(
    "cells",
    [
        X["income"].map("{:.0f}".format, "ignore"),
        X["income"].map("{:.0f} €".format, "ignore"),
        X["joined"].dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
        X["joined"].dt.strftime("%d%b%Y"),
        X["age"].astype(str) + "_" + X.index.astype(str),
    ],
)
def test_what_is_not_read_is_named(kind, cells):
    with pytest.warns(UserWarning, match="'odd' of X gets .*no effect.* '.+' and '.+'"):
        kind().fit(X.assign(odd=cells), S)


@both_models
def test_nulls_of_a_dictionary_stay_missing(kind, pa):
    table = pa.Table.from_pandas(X.astype({"region": "category"}))
    found, expected = kind().fit(table, S), kind().fit(X, S)
    assert_allclose(found.predict_proba(table), expected.predict_proba(X), atol=1e-9)
    counts = (count_hidden(expected, X, S, by=t["region"]) for t in (table, X))
    assert repr(next(counts)) == repr(next(counts))


def test_nulls_of_a_dictionary_are_no_label_or_group(pa):
    def column(values):
        return pa.chunked_array([pa.array([None, *values[1:]]).dictionary_encode()])

    with pytest.raises(ValueError, match="y has missing values"):
        PULogisticRegression().fit(X, column(np.where(S, "yes", "no")))
    with pytest.raises(ValueError, match="groups has missing values"):
        PULogisticRegression(robust=True).fit(X, S, groups=column(X["age"].tolist()))
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        PULogisticRegression().fit(X, S, column([1.0] * len(S)))


@both_models
def test_a_string_view_is_text(kind, pa):
    cells = pa.array(X["region"].tolist(), pa.string_view(), from_pandas=True)
    table = X.assign(region=pd.Series(cells, dtype=pd.ArrowDtype(pa.string_view())))
    model = kind().fit(table, S)
    assert_array_equal(model.predict_proba(table), kind().fit(X, S).predict_proba(X))
    assert len(count_hidden(model, table, S, by="region")["group"]) == 4


def test_long_integers_beside_nulls_stay_apart():
    pl = pytest.importorskip("polars")
    by = pl.Series([None, 2**60, 2**60 + 1] * 500)
    assert count_hidden(MODEL, X, S, by=by)["group"].tolist() == [
        2**60,
        2**60 + 1,
        None,
    ]


@pytest.mark.parametrize("kind", [PULogisticRegression, JointClassifier])
def test_a_lazy_frame_is_named(kind):
    frame = pytest.importorskip("polars").DataFrame(NUMBERS.to_dict("list"))
    model = kind(C=1.0, label_frequency=0.5)
    for call in model.fit(frame, S).predict, lambda rows: kind().fit(rows, S):
        with pytest.raises(TypeError, match="collect"):
            call(frame.lazy())
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[:, ::-1])


@both_models
@pytest.mark.parametrize(
    "names", [[2023, 2024], [0, 1], [("a", 1), ("a", 2)], ["a", 1]]
)
def test_names_count_whatever_their_type(kind, names, tmp_path):
    table = NUMBERS.set_axis(names, axis=1)
    model = kind(label_frequency=0.5).fit(table, S)
    pufast.save(model, tmp_path / "model.json")
    for each in pufast.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert not hasattr(each, "feature_names_in_")
        assert_array_equal(each.predict(table), model.predict(table.to_numpy()))
        with pytest.raises(ValueError, match="same order"):
            each.predict(table.iloc[:, ::-1])
        with pytest.warns(UserWarning, match="read by position"):
            each.predict(table.set_axis([7, 8], axis=1))


def test_a_year_names_a_column():
    table = NUMBERS.set_axis([2023, 2024], axis=1)
    model = PULogisticRegression(categorical_features=[2024]).fit(table, S)
    assert pufast.coef_table(model)["feature"].tolist() == ["2023", "2024 = 1"]
    assert count_hidden(model, table, S, by=2024)["group"].tolist() == [0, 1]


AUDIT = pd.Series(np.where(np.arange(len(S)) < 100, Y, np.nan))
ONES = pd.Series(np.ones(len(S)))
CALLS = {
    "y": lambda move: PULogisticRegression().fit(X, move(pd.Series(S))),
    "sample_weight": lambda move: count_hidden(MODEL, X, S, sample_weight=move(ONES)),
    "by": lambda move: count_hidden(MODEL, X, S, by=move(X["region"])),
    "groups": lambda move: PULogisticRegression(robust=True).fit(
        X, S, groups=move(X["age"])
    ),
    "audit": lambda move: AuditedClassifier().fit(X, S, audit=move(AUDIT)),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_index_in_another_order_is_named(name):
    with pytest.warns(UserWarning, match=rf"{name}\.reindex\(X\.index\)"):
        CALLS[name](lambda series: series.set_axis(series.index[::-1]))
    CALLS[name](lambda series: series.set_axis(series.index + 1))


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "dask.dataframe"])
def test_by_takes_names(library):
    module = pytest.importorskip(library)
    frame = NUMBERS.assign(band=NUMBERS["age"] // 30)
    table = {
        "pandas": lambda: frame,
        "polars": lambda: module.DataFrame(frame.to_dict("list")),
        "pyarrow": lambda: module.table(frame),
        "dask.dataframe": lambda: module.from_pandas(frame, 3),
    }[library]()
    model = PULogisticRegression(label_frequency=0.5).fit(frame, S)
    hidden = pd.Series(model.predict_unlabeled_proba(frame)[:, 1] * (S == 0))
    for by in "band", ["band"], ["member", "band"]:
        expected = frame.assign(hidden=hidden).groupby(by)["hidden"].sum()
        found = count_hidden(model, table, S, by=by)
        assert found["group"].tolist() == expected.index.tolist()
        assert_allclose(found["hidden"], expected)
    with pytest.raises(ValueError, match=r"'bnad'.*Did you mean 'band'"):
        count_hidden(model, table, S, by=["member", "bnad"])


def test_booleans_may_come_back_as_strings():
    table = X.assign(member=X["member"].astype(str).str.upper())
    assert_array_equal(MODEL.predict_proba(table), MODEL.predict_proba(X))


def test_crossed_dates_stay_dates():
    pl = pytest.importorskip("polars")
    days = (np.arange(len(S)) % 2).astype("M8[D]").astype("M8[ns]")
    table = pl.DataFrame({"age": X["age"].to_numpy(), "day": days})
    counts = count_hidden(
        PULogisticRegression().fit(table, S), table, S, by=["age", "day"]
    )
    assert counts["group"][1] == (18, np.datetime64("1970-01-02"))


@pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")
@pytest.mark.parametrize("size", [1, 16, 17])
def test_a_few_rows_of_a_frame_are_read_as_many_are(size):
    rng, n = np.random.default_rng(0), 600
    k, gaps = rng.integers(4, size=n), rng.random(n) < 0.2
    days = pd.Series(pd.to_datetime(19_000 + k * 100, unit="D")).mask(gaps)
    table = pd.DataFrame(
        {
            "single": rng.normal(size=n).astype(np.float32),
            "flag": k > 1,
            "nullable": pd.Series(k, dtype="Int64").mask(gaps),
            "maybe": pd.Series(k > 0, dtype="boolean").mask(gaps),
            "long": 2**60 + k,
            "category": pd.Categorical.from_codes(k - 1, [*"cbaz"]),
            "coded": pd.Categorical(k * 10),
            "string": pd.Series([*"wxyz"])[k].reset_index(drop=True).mask(gaps),
            "day": days,
            "zoned": days.dt.tz_localize("UTC"),
            "wait": days - days.min(),
        }
    )
    s = rng.random(n) < k / 6
    model = PUSmoothClassifier(categorical_features=["long"]).fit(table, s)
    whole = model.decision_function(table)
    for start in range(0, 68, size):
        rows = slice(start, start + size)
        assert_allclose(model.decision_function(table[rows]), whole[rows], atol=1e-12)
    spelled = table.astype({"category": object})
    other = PUSmoothClassifier(categorical_features=["long"]).fit(spelled, s)
    assert_allclose(other.decision_function(table), whole, atol=1e-12)


def test_the_reading_of_a_table_shows_its_progress(capsys):
    table = pd.DataFrame({"x": np.arange(400.0), "kind": [*"ab"] * 200})
    s = (table["x"] > 200) & (np.arange(400) % 3 == 0)
    PUSmoothClassifier(verbose=1).fit(table, s)
    bars = capsys.readouterr().err
    assert bars.index("Columns: ") < bars.index("Newton: ")


@pytest.mark.parametrize("beside", [{}, {"flag": True}])
@pytest.mark.parametrize("kind", ["category", "m8[ns]"])
def test_a_few_rows_lose_no_digits(kind, beside):
    rng = np.random.default_rng(0)
    k = rng.integers(6, size=1500)
    cells = pd.Series(k + 2**60 if kind == "category" else k * 100).astype(kind)
    table = pd.DataFrame({"a": cells.mask(np.arange(1500) % 7 == 0), **beside})
    model = PUSmoothClassifier(label_frequency=0.6)
    model.fit(table, rng.random(1500) < 0.08 * (k + 1))
    few, more = (model.decision_function(table[:n])[:16] for n in (16, 17))
    assert np.ptp(more) > 1
    assert_allclose(few, more)
