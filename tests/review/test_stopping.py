"""The test that bounds the positives left, and `reached`, which rests on it."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom
from sklearn.frozen import FrozenEstimator

from pufast import PULogisticRegression, Review
from pufast._review.stopping import HELD, most_left, rejects
from tests.reviews import S, X, Y, documents, work


@pytest.mark.parametrize(
    ("hidden", "recall", "level"),
    [
        (19, 0.95, 0.95),
        (39, 0.95, 0.95),
        (159, 0.95, 0.95),
        (39, 0.95, 0.99),
        (39, 0.95, 0.8),
        (60, 0.8, 0.95),
        (60, 0.5, 0.95),
    ],
)
def test_the_error_is_within_the_level_in_a_random_order(hidden, recall, level):
    """In an endless pile, asking at every moment. The likeliest moment to stop is just
    before a positive."""
    runs, rng = 10_000, np.random.default_rng(hidden)
    unread = np.c_[np.ones(runs), -np.sort(-rng.random((runs, hidden)))]
    wrong = np.zeros(runs, bool)
    for found in range(max(hidden - 60, 0), int(np.ceil(recall * hidden))):
        held = np.minimum(HELD, found)
        escape = unread[:, [found + 1]] / unread[:, found - held]
        wrong |= rejects(escape, held, level, int(found / recall + 1e-9) + 1 - found)
    allowed = 1 - level
    assert allowed / 4 < wrong.mean() < allowed + 2 * np.sqrt(allowed / runs)


@settings(deadline=None, derandomize=True)
@given(st.lists(st.booleans(), max_size=30), st.integers(0, 300), st.integers(1, 200))
def test_the_bound_is_no_lower_than_a_single_exact_tests(start, negatives, unchecked):
    positive = np.array(start + [False] * negatives, bool)
    most = most_left(positive, np.ones(len(positive), bool), unchecked, 0.95)
    assert 0 <= most <= unchecked
    if most < unchecked:
        lengths = np.arange(1, len(positive) + 1)
        held = np.cumsum(positive[::-1])
        p = hypergeom.cdf(held, unchecked + lengths, most + 1 + held, lengths)
        assert p.min() < 0.05


def test_rows_out_of_turn_are_no_evidence():
    negatives = np.zeros(990, bool)
    assert most_left(negatives, ~negatives, 10, 0.95) == 0
    assert most_left(negatives, negatives, 10, 0.95) == 10


@pytest.mark.parametrize("recall", [0.5, 0.9, 1.0])
def test_a_review_stops_early_and_has_the_recall(recall):
    review = Review(X, S)
    while not review.reached(recall):
        work(review, Y, 10)
    table = review.count()
    assert table["found"][0] >= recall * (Y - S).sum()
    assert table["checked"][0] < (0.4 + 0.59 * recall) * (S == 0).sum()


def test_known_negatives_do_not_end_a_review():
    review = Review(X, S)
    work(review, Y, 30)
    review.record(rows := np.flatnonzero(Y == 0), Y[rows])
    assert not review.reached(0.5)
    assert review.count()["high"][0] == (Y - S).sum() - review.count()["found"][0]


def test_putting_off_the_positives_does_not_end_a_review():
    review = Review(X, S)
    work(review, Y, 30)
    for _ in range(10):
        rows = review.next(300)
        review.record(rows[Y[rows] == 0], Y[rows[Y[rows] == 0]])
        assert not review.reached(0.5)


def test_the_order_of_recording_a_batch_does_not_matter():
    bounds = []
    for way in "as offered", "positives first", "one at a time":
        review = Review(X, S)
        rows = review.next(500)
        rows = rows if way == "as offered" else rows[np.argsort(-Y[rows])]
        for part in rows[::-1] if way == "one at a time" else [rows]:
            review.record(part, Y[part])
        bounds.append(review.count()["high"][0])
    assert bounds[0] == bounds[1] == bounds[2] < 100


def test_a_random_round_overrules_a_ranking_that_buries_positives():
    review = Review(X, S)
    y = Y.copy()
    y[review.next(len(X))[-150:]] = 1
    review.record(rows := review.next(600), y[rows])
    assert review.reached(0.7)
    review.record(rows := review.sample(30), y[rows])
    assert not review.reached(0.7)


def test_a_heavy_row_that_is_unchecked_keeps_a_weighted_recall_open():
    plain, weight = Review(X, S), np.ones(len(X))
    weight[plain.next(len(X))[-1]] = 1000
    review = Review(X, S, plain.model.estimator, sample_weight=weight)
    for each in plain, review:
        each.record(rows := each.next(600), Y[rows])
    assert plain.reached(0.7)
    assert not review.reached(0.7)


def test_rows_that_could_not_be_checked_count_against_the_recall():
    review = Review(X, S)
    answers = np.where(np.arange(len(X)) % 4, Y, np.nan)

    def loop():
        while not review.reached(0.95):
            work(review, answers, 100)

    with (
        pytest.warns(UserWarning, match="could not be checked may hold"),
        pytest.raises(ValueError, match="No row is left"),
    ):
        loop()
    with warnings.catch_warnings(action="error"):
        assert review.reached(0.6)
    found, unknown = review.count()["found"][0], np.sum(np.isnan(answers) & (S == 0))
    worst = f"it is at least {np.floor(1000 * found / (found + unknown)) / 10}%"
    assert worst in " ".join(review.summary().split())
    review.record(np.arange(len(X)), Y)
    assert review.reached(1.0)


def test_a_pile_without_positives_is_reached_near_its_end():
    review = Review(X, S)
    while not review.reached(0.95):
        work(review, 0 * Y, 10)
    assert review.count()["checked"][0] > 0.95 * (S == 0).sum()


def test_what_is_left_of_a_top_that_was_relabeled_is_no_evidence():
    first = FrozenEstimator(PULogisticRegression().fit(X, S))
    top, s = Review(X, S, first).next(120), S.copy()
    s[top], negatives = Y[top], top[Y[top] == 0]
    review = Review(X, s, first)
    review.record(negatives, Y[negatives])
    assert review.count()["high"][0] == (s == 0).sum() - len(negatives)


def test_an_offer_outlasts_later_ones_and_a_pickle():
    rows = (review := Review(X, S)).next(100)
    review.record(rows[1:50], Y[rows[1:50]])
    assert "below an unanswered row" in " ".join(review.summary().split())
    review.next(5)
    review = pickle.loads(pickle.dumps(review))
    for part in rows[50:], rows[:1]:
        review.record(part, Y[part])
    assert review.log()["turn"].all()


def test_uncheckable_rows_count_even_if_the_model_expects_no_positive():
    review = Review(X, S, PULogisticRegression(label_frequency=1.0))
    work(review, np.full(len(X), np.nan), len(X))
    with pytest.warns(UserWarning, match="could not be checked"):
        assert not review.reached(0.5)
    assert review.count()["high"][0] >= (Y - S).sum()


def test_documents_without_text_count_though_they_rank_last():
    texts, s, y = documents()
    is_empty = (np.arange(len(y)) % 3 == 0) & (s == 0)
    review = Review(np.where(is_empty, "", texts).tolist(), s)
    while len(rows := review.next(10)):
        assert not review.reached(0.9)
        review.record(rows, np.where(is_empty, np.nan, y)[rows])
