"""The loop of a review: what it offers, takes and learns, and its model."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import pufast
from pufast import (
    PULogisticRegression,
    PUSmoothClassifier,
    Review,
    count_hidden,
    gains,
)
from pufast._review import learners
from tests.reviews import S, X, Y, documents, measure, work

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TEXTS, KNOWN, RELEVANT = documents()
TFIDF = TfidfVectorizer().fit_transform(TEXTS)
RNG = np.random.default_rng(1)
PAPERS = pd.DataFrame(
    {
        "title": [text[:40] for text in TEXTS],
        "abstract": [text[40:] if k % 9 else None for k, text in enumerate(TEXTS)],
        "year": RNG.integers(1990, 2020, len(TEXTS)),
        "journal": RNG.choice(["a", "b", None], len(TEXTS)),
    }
)
TABLE = pd.DataFrame(X, columns=[*"abc"]).assign(d=RNG.choice(["u", "v", None], len(X)))
WIDE = np.c_[TFIDF.toarray(), RNG.normal(5000, 1, len(TEXTS))].astype(np.float32)
MARGIN, SMOOTH, LINEAR = "margin", "PUSmoothClassifier", "PULogisticRegression"
PILES = {
    "array": (X, S, Y, SMOOTH),
    "one known": (X, Y * (Y.cumsum() == 1), Y, SMOOTH),
    "pandas": (TABLE.set_axis(TABLE.index[::-1]), S, Y, SMOOTH),
    "polars": (pl.DataFrame(X), S, Y, SMOOTH),
    "narrow sparse": (sparse.coo_array(X), S, Y, LINEAR),
    "documents": (TEXTS, KNOWN, RELEVANT, MARGIN),
    "one known document": (TEXTS, KNOWN * (KNOWN.cumsum() == 1), RELEVANT, MARGIN),
    "series": (pd.Series([None, "", *TEXTS[2:]]), KNOWN, RELEVANT, MARGIN),
    "papers": (PAPERS, KNOWN, RELEVANT, MARGIN),
    "wide sparse": (TFIDF, KNOWN, RELEVANT, MARGIN),
    "wide dense": (WIDE, KNOWN, RELEVANT, MARGIN),
}


@pytest.mark.parametrize("name", PILES)
def test_a_review_finds_the_positives_and_gives_a_model(name, tmp_path):
    rows, s, y, learner = PILES[name]
    with warnings.catch_warnings(action="error"):
        review = Review(rows, s)
        assert learner in review.summary()
        assert review.model.n_audited_ == 0
        work(review, y, 10, len(y) // 40)
        assert review.count()["found"][0] > 0.7 * (y - s).sum()
        measure(review, y, 30)
        model, table = review.model, review.count()
        assert roc_auc_score(y, model.decision_function(rows)) > 0.9
        total = table["found"] + table["hidden"]
        assert_allclose(count_hidden(model, rows, s)["hidden"], total, rtol=1e-5)
        assert_allclose(gains(model, rows, s)["found"][-1], total, rtol=1e-5)
        pufast.save(model, tmp_path / "model.json")
        for stored in (
            pufast.load(tmp_path / "model.json"),
            pickle.loads(pickle.dumps(model)),
        ):
            assert_array_equal(stored.predict_proba(rows), model.predict_proba(rows))
            assert stored.summary() == model.summary()


@pytest.mark.parametrize(("known", "learner"), [(99, MARGIN), (100, SMOOTH)])
def test_a_table_with_notes_is_smooth_if_it_has_enough_labels(known, learner):
    texts, s, y = documents(600, 200, known)
    table = pd.DataFrame(RNG.normal(y, 1, (3, 600)).T).assign(notes=texts)
    assert learner in Review(table, s).summary()
    assert MARGIN in Review(table[[0, "notes"]], s).summary()


def test_columns_count_beside_words_that_say_nothing():
    texts = documents(len(X), 0)[0]
    review = Review(TABLE.assign(notes=texts), S)
    work(review, Y, 10, 20)
    assert MARGIN in review.summary()
    assert review.count()["found"][0] > 0.8 * (Y - S).sum()


@pytest.mark.parametrize(("width", "learner"), [(500, LINEAR), (501, MARGIN)])
def test_the_width_chooses_the_learner(width, learner):
    assert (
        learner in Review(TFIDF[:, :width], RELEVANT * (np.arange(500) % 2)).summary()
    )


def test_answers_mend_a_ranking_that_the_labels_mislead():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 3))
    y = 1 * (rows[:, 0] + 0.3 * rng.normal(size=4000) > 1)
    s = y * (rows[:, 1] > 1)
    review = Review(rows, s, PULogisticRegression())
    fixed = y[review.next(400)].sum()
    work(review, y, 20, 20)
    assert review.count()["found"][0] > 1.2 * fixed


def test_before_any_answer_the_ranking_is_the_models():
    model = PULogisticRegression().fit(X, S)
    review = Review(X, S, FrozenEstimator(model))
    assert_array_equal(review.next(10**6), gains(model, X, S)["row"])
    assert_allclose(review.model.predict_proba(X), model.predict_proba(X))


def test_a_pipeline_reads_its_own_documents():
    pipeline = make_pipeline(TfidfVectorizer(), PULogisticRegression(C=10.0))
    review = Review(TEXTS, RELEVANT * (np.arange(500) % 2), pipeline)
    work(review, RELEVANT, 20, 2)
    assert roc_auc_score(RELEVANT, review.model.decision_function(TEXTS)) > 0.9
    assert not hasattr(pipeline[-1], "coef_")


@pytest.mark.parametrize("answer", [0, 1])
def test_a_single_answer_keeps_the_ranking(answer):
    review = Review(X, S)
    before = review.next(50)
    review.record(before[0], answer)
    assert len({*before} & {*review.next(49)}) > 40


def test_next_changes_nothing():
    asked, other = Review(X, S), Review(X, S)
    for _ in range(3):
        asked.next(500)[:] = 0
        assert_array_equal(rows := asked.next(20), asked.next(30)[:20])
        for review in asked, other:
            review.record(rows, Y[rows])
    assert_array_equal(asked.sample(10), other.sample(10))
    assert repr(asked.log()) == repr(other.log())


def test_every_row_is_offered_once_and_only_if_it_has_weight():
    weight = np.arange(len(X)) % 3
    review, offered = Review(X, S, sample_weight=weight), []
    offered += [*measure(review, Y, 100)]
    while len(rows := work(review, Y, 150)):
        offered += [*rows]
    assert sorted(offered) == [*np.flatnonzero((S == 0) & (weight > 0))]
    assert len(review.sample(5)) == 0
    assert review.reached(1.0)
    table = review.count()
    assert table["found"][0] == weight @ (Y - S)
    assert table["hidden"][0] == table["high"][0] == 0
    assert review.model.class_prior_ == pytest.approx(np.average(Y, weights=weight))


def test_the_scale_of_the_weights_does_not_change_the_ranking():
    weight = RNG.uniform(1, 3, len(X))
    small, large = (Review(X, S, sample_weight=k * weight) for k in (1, 1e4))
    assert_array_equal(work(small, Y, 20, 3), work(large, Y, 20, 3))


def test_ties_do_not_follow_the_order_of_the_rows():
    def first(seed):
        return Review(["the same text"] * 500, KNOWN, random_state=seed).next(100)

    assert_array_equal(first(None), first(0))
    assert 150 < first(1).mean() < 350
    assert {*first(1)} != {*first(np.random.default_rng(5))}


@pytest.mark.parametrize("pile", ["array", "documents"])
def test_a_later_answer_corrects_an_earlier_one(pile):
    rows, s, y, _ = PILES[pile]
    right, corrected = Review(rows, s), Review(rows, s)
    batch = work(right, y, 30)
    work(corrected, 1 - y, 30)
    assert corrected.next(99).tolist() != right.next(99).tolist()
    corrected.record(np.tile(batch, 2), np.r_[1 - y[batch], y[batch]])
    assert_array_equal(corrected.next(20), right.next(20))
    assert repr(corrected.count()) == repr(right.count())


def test_a_row_that_could_not_be_checked_is_neither_offered_nor_counted():
    review = Review(X, S)
    rows = review.next(4)
    review.record(pd.Series(rows), pd.Series([True, None, pd.NA, np.nan]))
    assert not {*rows} & {*review.next(len(X))}
    assert review.count()["checked"][0] == review.count()["found"][0] == 1
    assert "could not be checked" in review.summary()


def test_refits_grow_with_the_logarithm_of_the_answers(monkeypatch):
    rng, sizes, fit = np.random.default_rng(0), [], learners.fit_correction
    monkeypatch.setattr(
        learners, "fit_correction", lambda *a: sizes.append(len(a[0])) or fit(*a)
    )
    y = 1 * (rng.random(30_000) < 0.5)
    review = Review(rng.normal(y, 1)[:, None], y * (rng.random(30_000) < 0.2))
    work(review, y, 20_000)
    work(review, y, 2, 300)
    assert 2 < len(sizes) < 15
    assert sizes[-1] > 0.99 * 20_600


def test_the_callers_data_may_change_afterwards():
    table, s, weight = TABLE.copy(), S.copy(), np.ones(len(X))
    review, twin = (Review(table, s, sample_weight=weight) for _ in range(2))
    assert table.equals(TABLE)
    expected = work(twin, Y, 20, 2), twin.count(by="d")
    table["d"], table["answer"], s[:], weight[:] = "w", 1, 0, 0
    review = pickle.loads(pickle.dumps(review))
    assert_array_equal(work(review, Y, 20, 2), expected[0])
    assert repr(review.count(by="d")) == repr(expected[1])


@pytest.mark.parametrize(
    ("rows", "answers", "message"),
    [
        ([0, 1000], [1, 0], "1000, which is no position"),
        ([-1], [1], "no position"),
        ([0.5], [1], "no position"),
        ([np.nan], [1], "no position"),
        (["a"], [1], "list of positions"),
        (S == 0, Y, "flatnonzero"),
        ([0, 1], [1], r"expected \(2,\)"),
        ([0, 1], [1, 2], "holds 2 in row 1"),
        ([0, 1], [1, -1], "holds -1"),
        ([0, 1], ["yes", "no"], "holds 'yes'"),
        ([0, S.argmax()], [1, 0], "known positive"),
    ],
)
def test_a_bad_batch_is_refused_whole(rows, answers, message):
    review = Review(X, S, PULogisticRegression())
    with pytest.raises(ValueError, match=message):
        review.record(rows, answers)
    assert len(review.log()["step"]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.next(0), "n must be"),
        (lambda r: r.sample(2.5), "n must be"),
        (lambda r: r.reached(95), "recall must be"),
        (lambda r: r.reached(0.9, 1), "level must be"),
        (lambda r: r.count(by=[1, 2]), "inconsistent"),
        (lambda r: Review(X, 0 * S), "no labeled row"),
        (lambda r: Review(X, S[1:]), "inconsistent"),
        (lambda r: Review(X, S, LogisticRegression()), "PUCalibratedClassifier"),
        (lambda r: Review("one text", [1]), "one entry a row"),
        (lambda r: Review(TFIDF * np.inf, KNOWN), "infinity"),
        (lambda r: Review(PAPERS.assign(year=np.inf), KNOWN), "infinity"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Review(X, S, PUSmoothClassifier()))


def test_texts_without_a_common_word_give_a_warning():
    with pytest.warns(UserWarning, match="words that recur"):
        review = Review(["one", "two", "three"], [1, 0, 0])
    assert sorted(work(review, np.ones(3), 5)) == [1, 2]
    assert review.reached(1.0)


def test_text_without_spaces_is_learnt_from():
    texts = ["".join(chr(0x4E00 + int(w[:-1])) for w in text.split()) for text in TEXTS]
    work(review := Review(texts, KNOWN), RELEVANT, 10, 12)
    assert review.count()["found"][0] > 0.7 * (RELEVANT - KNOWN).sum()
    assert review.model.predict_proba([None]).shape == (1, 2)


def test_ties_are_not_broken_by_the_stream_that_simulated_the_classes():
    y = 1 * (np.random.default_rng(0).random(500) < 0.1)
    assert (
        y[Review(["the same text"] * 500, y * (y.cumsum() == 1)).next(50)].mean() < 0.3
    )


def test_the_model_is_the_callers_own():
    work(review := Review(X, S, given := PULogisticRegression()), Y, 20)
    expected = review.model.predict_proba(X)
    review.model.estimator_.coef_[:] = 0
    assert review.model.fit(X, S).estimator is not given
    assert_array_equal(review.model.predict_proba(X), expected)


def test_blanks_that_erase_or_retire_rows_give_a_warning():
    rows = work(review := Review(X, S), Y, 20)
    with pytest.warns(UserWarning, match="replaced earlier answers, for 5"):
        review.record(rows[:5], [None] * 5)
    with warnings.catch_warnings(action="error"):
        review.record(np.flatnonzero(S == 0)[-3:], [None] * 3)
        review.record(rows := review.next(600), [None] * 600)
    with pytest.warns(UserWarning, match="never offered"):
        Review(X, S).record(np.arange(len(X)), np.where(Y == 1, 1, np.nan))


def test_a_series_of_answers_in_another_order_gives_a_warning():
    table = TABLE.set_axis([f"id{k}" for k in range(len(X))])
    rows = (review := Review(table, S)).next(20)
    for index in rows, table.index[rows]:
        answers = pd.Series(Y[rows], index)
        with pytest.warns(UserWarning, match="another order"):
            review.record(rows, answers.sort_index())
        with warnings.catch_warnings(action="error"):
            review.record(rows, answers)
            review.record(pd.Series(rows, index).sort_index(), answers.sort_index())


def test_the_ranking_learns_a_level_that_the_labels_hid():
    """Shop 3 has many positives, but no more labels than the others."""
    rng = np.random.default_rng(0)
    shop, x = rng.integers(8, size=4000), rng.normal(size=4000)
    s = rng.random(4000) < 0.1 / (1 + np.exp(-x - shop % 3))
    y = s | (rng.random(4000) < np.where(shop == 3, 0.7, 0.05))
    review = Review(pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": x}), s)
    first = review.sample(150)
    review.record(first, y[first])
    assert np.mean(shop[review.next(300)] == 3) > 0.95
