"""Free text in both models."""

import pickle
import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import both_models, hidden_area, strict
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer

import pufast
from bench.accuracy.columns import shops
from pufast import AuditedClassifier, PULogisticRegression, PUSmoothClassifier, plot
from pufast._data.words import Words, make_vectorizer

pytestmark = strict
LATIN = np.array([f"word{k}" for k in range(1500)], object)
# Consonants and vowel signs, none of which Python's \\w would join into a word.
_SYLLABLES = [chr(c) + chr(v) for c in range(0x915, 0x929) for v in (0x93E, 0x93F)]
HINDI = np.array([a + b for a in _SYLLABLES for b in _SYLLABLES][:1500], object)


def notes(n=2000, seed=0, signal=0.1, words=LATIN):
    """A positive takes a share `signal` of its words from the first 50."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    y = rng.random(n) < expit(1.5 * x.sum(axis=1) - 0.5)
    places = rng.integers(len(words), size=(n, 25))
    places = np.where(y[:, None] & (rng.random((n, 25)) < signal), places % 50, places)
    table = pd.DataFrame(x, columns=["a", "b"]).assign(
        title=[" ".join(row) for row in words[places[:, :5]]],
        body=[" ".join(row) + "." for row in words[places[:, 5:]]],
    )
    return table, y & (rng.random(n) < 0.5), y


TABLE, S, Y = notes()
TEXT = ["title", "body"]


@pytest.fixture(scope="module", params=[PULogisticRegression, PUSmoothClassifier])
def model(request):
    return request.param().fit(TABLE, S)


@both_models
@pytest.mark.parametrize("words", [LATIN, HINDI], ids=["latin", "hindi"])
def test_text_ranks_as_a_hand_built_pipeline_does(kind, words):
    table = notes(words=words)[0][TEXT]
    built = TfidfVectorizer().fit_transform(TABLE["title"] + " " + TABLE["body"])
    expected = hidden_area(PULogisticRegression().fit(built, S), built, S, Y)
    assert hidden_area(kind().fit(table, S), table, S, Y) > expected - 0.01


def test_text_and_numbers_beat_either(model):
    for part in TEXT, ["a", "b"]:
        alone = hidden_area(type(model)().fit(TABLE[part], S), TABLE[part], S, Y)
        assert hidden_area(model, TABLE, S, Y) > alone + 0.02
    assert model.label_frequency_ == pytest.approx(0.5, abs=0.06)
    total = pufast.count_hidden(model, TABLE, S)
    assert total["low"][0] < (Y & ~S).sum() < total["high"][0]
    assert "title  free text, 1,500 words" in model.summary()


@both_models
@pytest.mark.parametrize("copies", [1, 3])
def test_idle_words_do_not_raise_c(kind, copies):
    """Nor does a note that stands in several rows of one person, all labeled."""
    warnings.filterwarnings("ignore", ".*gets no effect")
    table, s, _ = notes(signal=0)
    rows = np.argsort(s, kind="stable")
    table.loc[rows, TEXT] = table.loc[
        rows[np.arange(len(s)) // copies], TEXT
    ].to_numpy()
    found, expected = (kind().fit(t, s) for t in (table, table[["a", "b"]]))
    assert found.label_frequency_ == pytest.approx(expected.label_frequency_, abs=0.04)


def test_the_score_is_that_of_scikit_learn():
    texts = [TABLE[name][:50].tolist() for name in TEXT]
    theirs = TfidfVectorizer(sublinear_tf=True)
    features = theirs.fit_transform(map(" ".join, zip(*texts, strict=True)))
    coef = np.random.default_rng(0).normal(size=features.shape[1])
    words = Words(theirs.get_feature_names_out().tolist(), theirs.idf_, coef)
    parts = words.parts([*map(words.count, texts)])
    assert_allclose(parts.sum(axis=1), features @ coef, atol=1e-12)


def test_words_are_the_same_however_they_are_written():
    split = make_vectorizer(phrases=False).build_analyzer()
    assert split(unicodedata.normalize("NFD", "CAFÉ, Straße!")) == ["café", "strasse"]
    assert split("हिन्दी भाषा। 책 읽기") == ["हिन्दी", "भाषा", "책", "읽기"]


@both_models
def test_weights_are_repeated_rows(kind):
    weight = np.arange(len(S)) % 3
    rows = np.arange(len(S)).repeat(weight)
    found, expected = (
        kind().fit(TABLE, S, weight),
        kind().fit(TABLE.iloc[rows], S[rows]),
    )
    assert_allclose(
        found.predict_proba(TABLE), expected.predict_proba(TABLE), atol=0.02
    )


def test_a_model_is_stored_whole(model, tmp_path):
    new = notes(200, seed=1)[0]
    new.loc[:20, "body"] = None
    pufast.save(model, tmp_path / "model.json")
    for loaded in (
        pufast.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
        assert loaded.summary() == model.summary()
    assert b"sklearn.feature_extraction" not in pickle.dumps(model)
    one = [model.decision_function(new[k : k + 1])[0] for k in (0, 100)]
    assert_allclose(one, model.decision_function(new)[[0, 100]])


def test_an_audit_corrects_a_model_of_text(model, tmp_path):
    weight = pufast.draw_audit(model, TABLE, S, 200)
    truth = np.where(weight > 0, Y, np.nan)
    audited = AuditedClassifier(model).fit(TABLE, S, audit=truth, audit_weight=weight)
    low, high = audited.class_prior_interval(0.99)
    assert low < Y.mean() < high < low + 0.1
    pufast.save(audited, tmp_path / "model.json")
    loaded = pufast.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(TABLE), audited.predict_proba(TABLE))


def test_each_column_of_text_is_one_entry():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    model = PUSmoothClassifier().fit(TABLE, S)
    reasons = pd.DataFrame(model.explain(TABLE))
    assert [*reasons] == [*TABLE, "baseline", "interactions"]
    assert_allclose(reasons.sum(axis=1), model.decision_function(TABLE))
    assert reasons["body"].std() > reasons["title"].std() > 0
    assert_allclose(reasons[TEXT].mean(), 0, atol=1e-6)
    (panel,) = plot.effects(model, ["body"])
    assert "score of its words" in panel.get_xlabel()
    x, band = panel.collections[0].get_paths()[0].vertices.T
    assert band[x == x.max()].min() > 0.6 * band.max()
    pyplot.close("all")
    table = pufast.coef_table(PULogisticRegression().fit(TABLE, S))
    assert table["feature"].tolist() == ["a", "b", "title + body"]


@both_models
def test_text_features_decide(kind):
    short = TABLE[["a"]].assign(pair=TABLE["body"].str.split().str[:2].str.join(" "))
    with pytest.warns(UserWarning, match="'pair' of X gets no effect.*text_features"):
        kind().fit(short, S)
    assert "pair  free text" in kind(text_features="pair").fit(short, S).summary()
    with pytest.warns(UserWarning, match="'body' of X gets no effect"):
        kind(text_features=["title"]).fit(TABLE, S)
    for other in "categorical_features", "label_features":
        with pytest.raises(ValueError, match=f"'body' of X is in both.*{other}"):
            kind(text_features=["body"], **{other: ["body"]}).fit(TABLE, S)
    with pytest.raises(TypeError, match="sparse"):
        kind(text_features=[0]).fit(sparse.csr_array(TABLE[["a", "b"]]), S)


@both_models
def test_a_few_long_levels_are_categories(kind):
    jobs = np.array(["works in a shop", "does not work at all", "is still at school"])
    table = TABLE[["a", "b"]].assign(job=jobs[np.arange(len(S)) % 3])
    assert "job  category, 3 levels" in kind().fit(table, S).summary()


@both_models
@pytest.mark.parametrize("cells", ["?!", "nothing recurs", "one label"])
def test_text_that_says_nothing_is_named(kind, cells):
    rows = np.arange(len(S))
    texts = {
        "?!": ["?" * (k % 500 + 1) for k in rows],
        "nothing recurs": [f"a{k} b{k} c{k}" for k in rows],
        "one label": np.where(S, "always the same words", TABLE["body"]),
    }
    table = TABLE[["a", "b"]].assign(note=texts[cells])
    with pytest.warns(UserWarning, match="'note' of X gets no effect.*free text"):
        model = kind(text_features=["note"]).fit(table, S)
    assert hidden_area(model, table, S, Y) > 0.8


def test_text_in_another_language_is_named(model):
    with pytest.warns(UserWarning, match="Most cells of column 'body'"):
        model.predict(TABLE.assign(body=notes(words=HINDI)[0]["body"]))


@both_models
def test_many_long_levels_that_recur_are_categories(kind):
    table, y = shops(400, 8000)
    features = table.assign(
        shop="General Store of " + table.pop("shop").str.replace(" ", "")
    )
    s = features.pop("s").to_numpy()
    model = kind(label_frequency=0.4).fit(features, s)
    assert hidden_area(model, features, s, y) > 0.75


def visits():
    """Three rows for each person, whose notes begin with the same few words."""
    table, s, y = notes(700, signal=0)
    person = np.arange(700).repeat(3)
    table = table.iloc[person].reset_index(drop=True)
    table["title"] += [f" visit note{k}" for k in range(len(table))]
    return table.drop(columns="body"), s[person], y[person], person


def matched_notes():
    """Matched sets, each with one labeled row and some words of its own."""
    sets = np.where(S, S.cumsum(), (~S).cumsum()) % S.sum()
    ends = np.random.default_rng(0).integers(50, size=len(S))
    texts = [f"see x{k} y{k} end{end}" for k, end in zip(sets, ends, strict=True)]
    return TABLE[["a", "b"]].assign(note=texts)


@both_models
def test_notes_that_only_say_who_is_who_are_named(kind):
    table = matched_notes()
    with pytest.warns(UserWarning, match="'note' of X gets no effect.*same person"):
        assert hidden_area(kind().fit(table, S), table, S, Y) > 0.85


@both_models
def test_the_notes_of_a_cluster_stay_in_one_fold(kind):
    table, s, _, person = visits()
    model = kind(robust=True).fit(table, s, groups=person)
    assert model.label_frequency_ == pytest.approx(0.5, abs=0.15)


def test_text_beside_rare_levels_ignores_order_and_weights():
    shop = np.argsort(np.argsort(TABLE["a"])) // 4
    table, weight = (
        TABLE[TEXT].assign(shop="s" + shop.astype(str)),
        np.arange(len(S)) % 3,
    )
    rows = np.random.default_rng(0).permutation(np.arange(len(S)).repeat(weight))
    warnings.simplefilter("ignore", UserWarning)  # its levels are rare
    found = PULogisticRegression().fit(table, S, weight)
    expected = PULogisticRegression().fit(table.iloc[rows], S[rows])
    assert "shop, rare levels" in pufast.coef_table(found)["feature"]
    assert_allclose(
        found.predict_proba(table), expected.predict_proba(table), atol=1e-6
    )


@both_models
def test_a_refit_keeps_nothing_of_the_earlier_table(kind, tmp_path):
    model, numbers = (
        kind().fit(TABLE.set_axis([4, 3, 2, 1], axis=1), S),
        TABLE[["a", "b"]].to_numpy(),
    )
    model.set_params(n_threads=1).fit(numbers, S)
    pufast.save(model, tmp_path / "model.json")
    for loaded in (
        pufast.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(loaded.predict_proba(numbers), model.predict_proba(numbers))


@both_models
@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series])
def test_a_list_of_texts_is_not_two_columns(kind, form):
    model = kind(label_frequency=0.5).fit(TABLE[TEXT][:500], S[:500])
    with pytest.raises(ValueError, match=r"one column.* 2 columns.*'title' and 'body'"):
        model.predict(form(TABLE["body"][:2].tolist()))
