"""The smooth model on tables as people have them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pufast
from pufast import AuditedClassifier, PUSmoothClassifier, plot

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",
    "error::RuntimeWarning",
    "ignore:Column 'id' of X gets no effect",
    "ignore:The data say little",
)


def people(n=2500, seed=0):
    """(table, s, P(y=1|x)). A gap in the income says something; the ID does not."""
    rng = np.random.default_rng(seed)
    days, plan = rng.integers(1000, size=n), rng.choice(["$a$", "b", "_c", None], n)
    income, member = rng.lognormal(10, 1, n), rng.random(n) < 0.3
    gap = rng.random(n) < 0.15
    z = np.where(gap, 2, 1.5 * np.log(income) - 15) + 3 * (plan == "b") + days / 250 - 3
    chance = expit(z - 2 * member)
    table = {
        "id": [f"row {seed}-{k}" for k in range(n)],
        "income": np.where(gap, np.nan, income),
        "plan": plan,
        "member": member,
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "empty": np.nan,
    }
    return pd.DataFrame(table), 1 * (rng.random(n) < chance / 2), chance


TABLE, S, _ = people()
NEW, _, CHANCE = people(seed=1)


@pytest.fixture(scope="module")
def model():
    return PUSmoothClassifier().fit(TABLE, S)


def test_new_rows_are_predicted_and_the_table_is_left_alone(model):
    assert np.abs(model.predict_proba(NEW)[:, 1] - CHANCE).mean() < 0.07
    assert model.label_frequency_ == pytest.approx(0.5, abs=0.06)
    assert not model.explain(NEW)["id"].any()
    pd.testing.assert_frame_equal(TABLE, people()[0])


def polars(table):
    pl = pytest.importorskip("polars")
    columns = {name: [None if pd.isna(v) else v for v in table[name]] for name in table}
    return pl.DataFrame(columns).with_columns(pl.col("joined").cast(pl.Date))


FORMS = {
    "polars": polars,
    "nullable": lambda t: t.convert_dtypes(),
    "objects": lambda t: t.astype(object),
    "categories": lambda t: t.astype(
        {"plan": pd.CategoricalDtype(["z", "b", "_c", "$a$"])}
    ),
    "as in a CSV file": lambda t: t.assign(
        joined=t["joined"].dt.strftime("%Y-%m-%d"), plan=" " + t["plan"].fillna("")
    ),
    "zoned": lambda t: t.assign(
        joined=t["joined"].dt.tz_localize("UTC").dt.tz_convert("Etc/GMT+5")
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answers(model, form):
    expected = model.decision_function(NEW)
    assert_allclose(model.decision_function(FORMS[form](NEW)), expected, atol=1e-9)
    found = PUSmoothClassifier().fit(FORMS[form](TABLE), S)
    assert_allclose(found.decision_function(NEW), expected, atol=1e-5)


def test_one_row_with_gaps_and_new_levels(model):
    rows = pd.DataFrame([dict.fromkeys(TABLE), {**NEW.iloc[0], "plan": "unheard of"}])
    for k in range(2):
        assert 0.01 < model.predict_proba(rows[k : k + 1])[0, 1] < 0.99
    known = model.explain(TABLE)["plan"]
    assert known.min() < model.explain(rows)["plan"][1] < known.max()


@pytest.mark.parametrize("signal", [0, 2])
def test_thousands_of_levels(signal):
    """A level's own labels must not vouch for it, or idle levels would inflate c."""
    rng = np.random.default_rng(0)
    parts, codes = rng.normal(size=(20_000, 3)), rng.integers(2000, size=20_000)
    x = parts.sum(axis=1) / np.sqrt(3)  # one column's curve could suit any c
    effect = signal * rng.normal(size=2000)[codes]
    y = rng.random(len(x)) < expit(2 * x + effect)
    s, X = y & (rng.random(len(x)) < 0.5), np.column_stack([parts, 7 * codes])
    found = PUSmoothClassifier(False, categorical_features=[3]).fit(
        X[:12_000], s[:12_000]
    )
    assert found.label_frequency_ == pytest.approx(0.5, abs=0.07)
    gain = roc_auc_score(y[12_000:], found.decision_function(X[12_000:]))
    gain -= roc_auc_score(y[12_000:], x[12_000:])
    assert gain > (0.02 if signal else -0.003)


def test_what_is_doubtful_is_named(model):
    spoiled = TABLE.astype({"income": object})
    spoiled.loc[3, "income"] = "unknown"
    with pytest.warns(UserWarning, match="'income'") as caught:
        PUSmoothClassifier(False, 0.5).fit(spoiled, S)
    assert "'unknown' reads as neither" in str(caught[0].message)
    with pytest.raises(ValueError, match=r"'income'.*'unknown'"):
        model.predict(spoiled)
    with pytest.raises(ValueError, match="'joined' of X held dates"):
        model.predict(TABLE.assign(joined=1.5))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(TABLE.iloc[:, ::-1])
    with pytest.raises(TypeError, match="'plan'"):
        PUSmoothClassifier().fit(TABLE.assign(plan=[[1]] * len(TABLE)), S)


def test_an_audited_table_is_saved(tmp_path):
    audit = np.where(
        np.arange(len(S)) < 200, np.maximum(S, TABLE["plan"] == "b"), np.nan
    )
    audited = AuditedClassifier(PUSmoothClassifier(False)).fit(TABLE, S, audit=audit)
    chance = audited.predict_unlabeled_proba(NEW)[:, 1]
    assert roc_auc_score(NEW["plan"] == "b", chance) > 0.95
    pufast.save(audited, tmp_path / "model.json")
    loaded = pufast.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(NEW), audited.predict_proba(NEW))
    assert loaded.summary() == audited.summary()


def test_the_figure_of_effects(model):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    income, plan, joined, _ = panels = plot.effects(
        model, ["income", "plan", "joined", "id"]
    )
    panels[0].figure.canvas.draw()
    x, effect = income.lines[1].get_data()
    assert_allclose(model.explain(NEW[: len(x)].assign(income=x))["income"], effect)
    band = income.collections[0].get_paths()[0].vertices[:, 1]
    assert band.min() < effect.min() < effect.max() < band.max()
    labels = plan.get_xticklabels()
    assert [label.get_text() for label in labels] == ["$a$", "_c", "b", "missing"]
    assert not any(label.get_parse_math() for label in labels)
    assert joined.lines[1].get_xdata()[0].astype("datetime64[Y]") == np.datetime64(
        "2020"
    )
    assert "2 largest of 6" in plot.effects(model, top=2)[0].figure.get_suptitle()
    assert plot.evidence(model).get_xlabel() == "label frequency c"
    pyplot.close("all")


def test_a_wide_band_does_not_flatten_the_figure(model, monkeypatch):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    before = np.ptp(plot.effects(model)[0].get_ylim())
    curve = plot._curve

    def with_one_wide_band(result, column):
        found = curve(result, column)
        return found._replace(error=np.append(50.0, found.error)[:-1])

    monkeypatch.setattr(plot, "_curve", with_one_wide_band)
    assert np.ptp(plot.effects(model)[0].get_ylim()) < 1.5 * before
    pyplot.close("all")


def plain(n=1200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    y = rng.random(n) < expit(table @ [2.5, 1.5]).to_numpy()
    return table, y & (rng.random(n) < 0.5)


AB, LABELS = plain()
DATES = pd.Timestamp("2020") + pd.to_timedelta((AB["a"] * 300).round(), "D")
STEPS = np.digitize(AB["a"], [-1, 0, 1])


def effect_of_a(fitted, new=None, **options):
    model = PUSmoothClassifier(False, 0.5, **options).fit(AB.assign(a=fitted), LABELS)
    return model.explain(AB.assign(a=fitted if new is None else new))["a"]


@pytest.mark.parametrize(
    "rows",
    [np.r_[0:600, 0:40], np.r_[0:600, 0:600], np.arange(300).repeat(4)],
    ids=["a few", "twice", "four times"],
)
def test_a_repeated_id_gives_no_label_away(rows):
    table, s = AB.assign(id=AB.index.astype(str)).iloc[rows], LABELS[rows]
    found, expected = (
        PUSmoothClassifier(False).fit(t, s) for t in (table, table[[*AB]])
    )
    assert found.label_frequency_ == pytest.approx(expected.label_frequency_, abs=1e-3)


def test_common_levels_among_ids_still_count():
    names = np.where(AB["a"] > 0.5, "common", "no. " + AB.index.astype(str))
    with pytest.warns(UserWarning, match="'a' of X gets little or no effect.*'no. "):
        assert np.ptp(effect_of_a(names)) > 2


@pytest.mark.parametrize(
    "cells",
    [
        DATES.dt.tz_localize("UTC").astype(str),
        DATES.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        DATES.dt.to_period("D"),
        (
            pd.Timestamp("2020-01-01 12:00") + (DATES - pd.Timestamp("2020")) / 2880
        ).dt.time,
    ],
    ids=["offset", "Z", "period", "time of day"],
)
def test_other_kinds_of_time(cells):
    assert_allclose(effect_of_a(cells), effect_of_a(DATES), atol=1e-3)


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%d-%b-%Y", "%B %d, %Y"])
def test_dates_that_stay_text_are_named(form):
    with pytest.warns(UserWarning, match="'a' of X gets no effect.*convert.*dates"):
        effect_of_a(DATES.dt.strftime(form))


def test_codes_keep_their_identity():
    expected = effect_of_a(pd.Categorical(STEPS))
    assert_allclose(effect_of_a([f"{k:03}" for k in STEPS], STEPS), expected, atol=1e-6)
    for long in pd.Categorical(2**60 + STEPS), 2**60 + STEPS:
        assert_allclose(
            effect_of_a(long, categorical_features="a"), expected, atol=1e-6
        )
    with pytest.warns(UserWarning, match="'250.1' and '250.10'|'250.10' and '250.1'"):
        effect_of_a(np.array(["250.1", "250.10", "250.2", "401.9"])[STEPS])


def test_a_dask_column_of_categories():
    dd = pytest.importorskip("dask.dataframe")
    table, model = (
        AB.assign(a=pd.Categorical(STEPS * 7 % 4)),
        PUSmoothClassifier(False, 0.5),
    )
    expected = model.fit(table, LABELS).decision_function(table)
    model.fit(dd.from_pandas(table, 2), LABELS)
    assert_allclose(model.decision_function(table), expected, atol=1e-4)


def test_odd_columns(model):
    assert_array_equal(
        model.predict_proba(NEW.assign(empty="x")), model.predict_proba(NEW)
    )
    assert np.ptp(effect_of_a(pd.Series([10**400, *AB["a"][1:]], dtype=object))) > 5
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"a": AB["a"].to_numpy(), "pair": AB.to_numpy()})
    for table, message in (frame, "'pair'"), (frame.lazy(), "collect"):
        with pytest.raises(TypeError, match=message):
            PUSmoothClassifier().fit(table, LABELS)


def test_doubtful_arguments_are_named():
    model = PUSmoothClassifier(False, 0.5)
    with pytest.warns(UserWarning, match="robust=True"):
        model.fit(AB, LABELS, np.full(len(AB), 3))
    model.fit(AB.round(), LABELS, np.full(len(AB), 2.1))  # these may be counts
    with pytest.warns(UserWarning, match="'site' of label_features is ignored"):
        model.set_params(label_features=["site"]).fit(AB.assign(site="one"), LABELS)
    with pytest.raises(ValueError, match="as its name"):
        model.set_params(label_features=[1]).fit(AB.set_axis([1, 2], axis=1), LABELS)


def test_odd_columns_can_be_drawn():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    some = AB.index % 20 == 0
    table = pd.DataFrame(
        {
            "ratio": AB["b"].mask(some, np.inf),
            "until": np.where(
                some, np.datetime64("9999-12-31"), DATES.to_numpy("M8[D]")
            ),
            "band": pd.cut(20 * AB["a"] + 40, [-99, 5, 40, 200]),
        }
    )
    ratio, _, band = plot.effects(
        PUSmoothClassifier(False, 0.5).fit(table, LABELS), [0, 1, 2]
    )
    ratio.figure.canvas.draw()
    assert ratio.get_xlim()[1] < 10
    assert [text.get_text() for text in band.get_xticklabels()][:2] == [
        "(5, 40]",
        "(40, 200]",
    ]
    pyplot.close("all")
