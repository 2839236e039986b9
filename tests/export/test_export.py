"""Exported models give `predict_proba`'s answers in other programs."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot
from audits import audit
from fixtures.make import ROWS, TABLE_ROWS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pufast
from pufast import PULogisticRegression, PUSmoothClassifier, Review, to_onnx, to_sql
from pufast.datasets import make_pu_classification, make_pu_table

pytestmark = pytest.mark.filterwarnings("ignore")

FIXTURES = Path(__file__).parents[1] / "fixtures"


def onnx_outputs(model, X):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} <= {"", "ai.onnx.ml"}
    session, feed = runtime.InferenceSession(graph.SerializeToString()), {}
    assert [each.name for each in session.get_inputs()] == list(X)
    for each in session.get_inputs():
        x = X[each.name]
        if each.type == "tensor(string)":
            x = x.astype(object).fillna("")
        elif x.dtype.kind in "mM":
            origin = (
                pd.Timestamp(0, tz=x.dt.tz) if x.dtype.kind == "M" else pd.Timedelta(0)
            )
            x = (x - origin) / pd.Timedelta(days=1)
        else:
            x = x.astype(float)
        feed[each.name] = x.to_numpy()[:, None]
    return session.run(["label", "probabilities"], feed)


def in_onnx(model, X):
    return onnx_outputs(model, X)[1][:, 1]


def in_duckdb(model, X):
    with pytest.importorskip("duckdb").connect() as database:
        database.register("rows", X)
        return scores(database.execute(to_sql(model, "rows")), X)


def in_sqlite(model, X):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("rows", database, index=False)
        return scores(database.execute(to_sql(model, "rows", "sqlite")), X)


def scores(cursor, X):
    assert [column[0] for column in cursor.description] == [*X, "probability"]
    return np.array([row[-1] for row in cursor.fetchall()], float)


everywhere = pytest.mark.parametrize("run", [in_onnx, in_duckdb, in_sqlite])


def assert_agrees(run, model, X):
    assert_allclose(run(model, X), model.predict_proba(X)[:, 1], rtol=0, atol=1e-8)


@cache
def table():
    """It has an interaction, rare levels, codes, and a constant column."""
    X, _, _ = make_pu_table(3000, random_state=0)
    rng = np.random.default_rng(0)
    shop = rng.zipf(1.15, len(X)) % 500
    X = X.assign(shop=[f"Shop {k}" for k in shop], code=shop % 7 * 0.1, same="one")
    X["code"] = X["code"].mask(rng.random(len(X)) < 0.1).astype("category")
    z = (X["age"] - 45) / 8 * (2 * X["member"] - 1) + 3 * np.sin(shop) + (shop % 7 == 2)
    y = rng.random(len(X)) < expit(z + (X["joined"].dt.year - 2021).fillna(0))
    return X, 1 * (y & (rng.random(len(X)) < expit(X["age"] / 20 - 2))), 1 * y


def later_rows():
    X = table()[0].head(300).astype({"age": float, "code": float})
    X.loc[:9, "region"] = [
        "new",
        " city ",
        "CITY",
        "City",
        "",
        " ",
        None,
        "x",
        "y",
        "z",
    ]
    X.loc[10:12, "shop"] = ["Shop 999", "shop 1", None]
    X.loc[13:16, "age"] = [np.nan, -500, 1e4, 0]
    X.loc[17:19, "code"] = [np.nan, -0.0, 12]
    X.loc[20:22, "joined"] = pd.to_datetime(
        [None, "1950-01-01", "2021-06-01 13:30"], format="ISO8601"
    )
    return X


@cache
def fitted(kind, option, audited):
    X, s, y = table()
    options = {
        "plain": {},
        "labelling": {"label_features": ["age", "region"]},
        "case-control": {"sampling": "case-control", "label_features": ["income"]},
    }
    model = kind(**options[option]).fit(X, s)
    return audit(model, X, s, y, 300) if audited else model


@everywhere
@pytest.mark.parametrize("audited", [False, True])
@pytest.mark.parametrize("option", ["plain", "labelling", "case-control"])
@pytest.mark.parametrize("kind", [PULogisticRegression, PUSmoothClassifier])
def test_a_raw_table(kind, option, audited, run):
    assert_agrees(run, fitted(kind, option, audited), later_rows())


def test_that_table_has_every_kind_of_term():
    linear, smooth = (
        fitted(kind, "plain", False)._get_result().predictor
        for kind in (PULogisticRegression, PUSmoothClassifier)
    )
    assert {t.kind for t in linear.terms} == {
        "line",
        "indicators",
        "others",
        "score",
        "gap",
    }
    assert {t.kind for t in smooth.terms} == {"curve", "indicators", "score", "gap"}
    assert smooth.basis.factors.min(axis=1).max() >= 0  # a product of three


@everywhere
@pytest.mark.parametrize(
    "path",
    sorted({*FIXTURES.glob("*/*.json")} - {*FIXTURES.glob("*/expected.json")}),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_the_models_of_earlier_releases(path, run):
    model = pufast.load(path)
    if path.stem.endswith(("-text", "-documents")):
        with pytest.raises(ValueError, match="Free text cannot be exported"):
            run(model, TABLE_ROWS)
    else:
        assert_agrees(run, model, ROWS if model.n_features_in_ == 2 else TABLE_ROWS)


@everywhere
def test_a_reviews_model(run):
    X, s, y = table()
    review = Review(X, s)
    review.record(rows := review.sample(100), y[rows])
    assert_agrees(run, review.model, later_rows())


@everywhere
@pytest.mark.parametrize("kind", [PULogisticRegression, PUSmoothClassifier])
def test_a_wide_array(kind, run):
    X, s, _ = make_pu_classification(1500, 300, random_state=0)
    names = [f"x{j}" for j in range(300)]
    assert_agrees(run, kind().fit(X, s), pd.DataFrame(X[:20], columns=names))


@everywhere
def test_a_model_that_uses_no_column(run):
    X, s, _ = make_pu_classification(300, 2, random_state=0)
    model = PULogisticRegression(label_frequency=0.5).fit(X, s)
    model.coef_[:] = 0
    assert_agrees(run, model, pd.DataFrame(X, columns=["x0", "x1"]))


@everywhere
def test_what_predict_proba_refuses_has_no_probability(run):
    X, s, y = make_pu_classification(500, 2, random_state=0)
    model, rows = (
        PULogisticRegression().fit(X, s),
        pd.DataFrame({"x0": [np.nan, 1], "x1": 1}),
    )
    for each in model, audit(model, X, s, y):
        assert np.isnan(run(each, rows)).tolist() == [True, False]


@everywhere
def test_a_smooth_model_takes_infinities_and_empty_columns(run):
    X = later_rows().head(4).assign(income=[np.inf, -np.inf, 1e308, 0], region="")
    assert_agrees(run, fitted(PUSmoothClassifier, "plain", True), X)


@pytest.mark.parametrize("run", [in_duckdb, in_sqlite])
def test_a_database_reads_cells_as_pufast_does(run):
    model, X = fitted(PUSmoothClassifier, "plain", False), later_rows()
    zoned = X["joined"].dt.tz_localize("Asia/Tokyo")
    for joined in (
        zoned,
        zoned.map(pd.Timestamp.isoformat, "ignore"),
        X["joined"].dt.date,
    ):
        assert_agrees(run, model, X.assign(joined=joined.where(zoned.notna(), None)))
    texts = X.astype({"age": str, "member": str}).assign(region="\tciTy\u3000\n")
    texts["joined"] = zoned.dt.strftime("%Y-%m-%dT%H:%M:%S%z")
    texts.loc[:2, ["age", "joined"]] = ""
    texts.loc[3, "joined"] = "2021-02-03 04:05:06+02"
    assert_agrees(run, model, texts)


@pytest.mark.parametrize("run", [in_duckdb, in_sqlite])
def test_digits_that_have_become_floats_keep_their_levels(run):
    X, s, _ = table()
    X = pd.DataFrame({"zip": (X["age"] // 10 + 11230).astype(str)})
    assert_agrees(run, PULogisticRegression().fit(X, s), X.astype(float))


def test_text_that_duckdb_takes_for_booleans_is_no_new_level(tmp_path):
    duckdb, (X, s, _) = pytest.importorskip("duckdb"), table()
    X = pd.DataFrame(
        {"old": np.where(X["age"] > 50, "yes", "no"), "income": X["income"]}
    )
    X.to_csv(path := str(tmp_path / "rows.csv"), index=False)
    model = PULogisticRegression().fit(X, s)
    with duckdb.connect() as database:
        with pytest.raises(duckdb.Error, match="'old' held text"):
            database.execute(to_sql(model, path)).fetchall()
        types = ["DOUBLE", "VARCHAR"]
        database.read_csv(path, auto_type_candidates=types).create("rows")
        found = scores(database.execute(to_sql(model, "rows")), X)
    assert_allclose(found, model.predict_proba(X)[:, 1], atol=1e-8)


def test_duckdb_takes_nan_for_missing_in_any_time_zone():
    model, X = fitted(PUSmoothClassifier, "plain", False), later_rows()
    with pytest.importorskip("duckdb").connect() as database:
        database.register("given", X)
        database.execute("""SET TimeZone = 'America/Lima'; CREATE SCHEMA "a.b";
            CREATE TABLE "a.b"."c""; d" AS
            SELECT * REPLACE (COALESCE(income, 'NaN') AS income) FROM given""")
        found = scores(database.execute(to_sql(model, ("a.b", 'c"; d'))), X)
    assert_allclose(found, model.predict_proba(X)[:, 1], atol=1e-8)


def test_durations():
    X, s, _ = table()
    X = pd.DataFrame({"wait": X["joined"] - X["joined"].min() + pd.Timedelta(hours=5)})
    model = PUSmoothClassifier().fit(X, s)
    for run in in_onnx, in_duckdb:
        assert_agrees(run, model, X)
    with pytest.raises(ValueError, match="'wait' of X holds durations"):
        to_sql(model, "rows", "sqlite")


ODD = st.text("'\"`\\;-/*%_:?$[]{}é世 0aA\n", min_size=1, max_size=8)


@everywhere
@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    names=st.lists(ODD, min_size=2, max_size=2, unique_by=str.lower),
    levels=st.lists(ODD.map("<{}>".format), min_size=3, max_size=3, unique=True),
)
def test_names_and_levels_stay_text(run, names, levels):
    X, s, _ = make_pu_classification(400, 2, random_state=0)
    words = np.array([*levels, "<a>", "<A>"], object)[
        np.digitize(X[:, 0], [-1, -0.3, 0.3, 1])
    ]
    X = pd.DataFrame(dict(zip(names, [words, X[:, 1]], strict=True)))
    assert_agrees(run, PULogisticRegression().fit(X, s), X)


@pytest.mark.parametrize("classes", [[0, 1], [-1.0, 1.0], [False, True], ["no", "yes"]])
def test_the_label_is_that_of_predict(classes):
    X, s, _ = make_pu_classification(300, 2, random_state=0)
    X = pd.DataFrame(X, columns=["_1", "_c0"])
    model = PULogisticRegression().fit(X, pd.Series(classes)[s])
    label, probabilities = onnx_outputs(model, X)
    assert_array_equal(label, model.predict(X))
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-12)


def test_a_column_that_sqlite_lacks_is_not_taken_for_a_string():
    with pytest.raises(sqlite3.OperationalError, match=r"no such column.*age"):
        in_sqlite(
            fitted(PULogisticRegression, "plain", False),
            later_rows().drop(columns="age"),
        )


@pytest.mark.parametrize("dialect", ["bigquery", "mysql", "snowflake", "spark"])
def test_other_dialects_parse_but_read_no_dates(dialect):
    X, s, _ = table()
    model = PUSmoothClassifier().fit(X[["age", "region"]], s)
    query = sqlglot.parse_one(to_sql(model, "rows", dialect), dialect)
    assert query.named_selects == ["*", "probability"]
    with pytest.raises(ValueError, match="'joined' of X holds dates"):
        to_sql(fitted(PULogisticRegression, "plain", False), "rows", dialect)


@pytest.mark.parametrize("export", [to_onnx, lambda model: to_sql(model, "rows")])
def test_what_cannot_be_exported_is_named(export):
    X, s, _ = make_pu_classification(400, 2, random_state=0)
    notes = [
        f"{'red' if a > 0 else 'blue'} fish, number {k}" for k, a in enumerate(X[:, 0])
    ]
    frame, wide = pd.DataFrame({"a": X[:, 1], "notes": notes}), sparse.eye(400, 20_000)
    cases = {
        "Free text.*'notes'": PULogisticRegression(text_features=["notes"]).fit(
            frame, s
        ),
        "transformers": make_pipeline(StandardScaler(), PULogisticRegression()).fit(
            X, s
        ),
        "PUCalibratedClassifier cannot": pufast.PUCalibratedClassifier(
            LogisticRegression()
        ).fit(X, s),
        "TIcE cannot": pufast.TIcE().fit(X, s),
        "got LogisticRegression": LogisticRegression().fit(X, s),
        "not fitted": PULogisticRegression(),
        "20,000 columns": PULogisticRegression(1.0).fit(wide.tocsr(), s),
    }
    for message, model in cases.items():
        with pytest.raises((TypeError, ValueError), match=message):
            export(model)


def test_names_that_would_clash_and_bad_arguments():
    X, s, _ = make_pu_classification(400, 2, random_state=0)

    def named(*names):
        return PULogisticRegression().fit(pd.DataFrame(X, columns=names), s)

    with pytest.raises(ValueError, match="'label' cannot name"):
        to_onnx(named("a", "label"))
    for names in ("a", "Probability"), ("a", "A"), ("a", ""):
        with pytest.raises(ValueError, match="cannot name a column"):
            to_sql(named(*names), "rows")
    for rows in "", None, pd.DataFrame(X), ("a", 1):
        with pytest.raises(ValueError, match="table must be a name"):
            to_sql(named("a", "b"), rows)
    with pytest.raises(ValueError, match="Unknown dialect 'sqlight'"):
        to_sql(named("a", "b"), "rows", "sqlight")
