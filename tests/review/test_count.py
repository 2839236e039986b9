"""A review's count, from ranked work and random rounds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom
from sklearn.frozen import FrozenEstimator

from pufast import AuditedClassifier, PULogisticRegression, Review, count_hidden
from pufast._audit.counts import modified_wilson_ends
from tests.audits import covers, uneven_labels
from tests.reviews import measure, work

X, S, Y = uneven_labels(2000)
FIRST = FrozenEstimator(PULogisticRegression().fit(X, S))
GROUP = np.digitize(X[:, 1], [-0.5, 0.5])
WEIGHT = np.random.default_rng(0).lognormal(0, 0.5, len(X))


def note(table):
    return " ".join(repr(table).split())


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "plan",
    [
        [measure, measure],
        [work, measure],
        [measure, work, work, work],
        [measure, work, work, measure, work],
    ],
    ids=lambda plan: "-".join(step.__name__ for step in plan),
)
def test_the_count_is_unbiased_and_covered(plan, weight):
    hidden = (Y - S) * (1 if weight is None else weight)
    errors, covered = [], []
    for seed in range(40):
        review = Review(X, S, FIRST, sample_weight=weight, random_state=seed)
        for step in plan:
            step(review, Y, 80)
        total, groups = review.count(), review.count(by=GROUP)
        left = np.bincount(GROUP, hidden) - groups["found"]
        errors.append(total["hidden"][0] - left.sum())
        covered.append([*covers(total, left.sum()), *covers(groups, left)])
        assert groups["hidden"].sum() == pytest.approx(total["hidden"][0])
        assert covers(groups, groups["hidden"]).all()
    assert abs(np.mean(errors)) < 3.5 * np.std(errors) / np.sqrt(40)
    assert np.mean(covered) > 0.9


def test_one_round_is_an_audit():
    review = Review(X, S, FIRST)
    rows, weight = measure(review, Y, 150), np.zeros(len(X))
    weight[rows] = review.log()["weight"][:150]
    truth = np.where(weight > 0, Y, np.nan)
    audited = AuditedClassifier(FIRST).fit(X, S, audit=truth, audit_weight=weight)
    expected, found = count_hidden(audited, X, S), review.count()
    assert [name for name in found if name not in ("checked", "found")] == [*expected]
    for name in "hidden", "low", "high":
        assert_allclose(found["found"] + found[name], expected[name], atol=1)
    assert_allclose(found["prevalence"], expected["prevalence"])
    assert_allclose(review.model.predict_proba(X), audited.predict_proba(X))


def test_two_rounds_are_as_narrow_as_one_of_both_sizes():
    def width(seed, *sizes):
        review = Review(X, S, FIRST, random_state=seed)
        drawn = np.concatenate([measure(review, Y, n) for n in sizes])
        assert len({*drawn}) == 200
        return review.count()["high"][0] - review.count()["low"][0]

    two, one = np.mean([(width(k, 100, 100), width(k, 200)) for k in range(20)], axis=0)
    assert 0.8 * one < two < 1.05 * one


def test_without_a_round_the_interval_is_wide_and_says_why():
    review = Review(X, S, FIRST)
    for _ in range(8):
        table, groups = review.count(), review.count(by=GROUP)
        assert table["low"][0] == 0
        assert covers(table, (Y - S).sum() - table["found"]).all()
        assert covers(table, table["hidden"]).all()
        assert groups["hidden"].sum() == pytest.approx(table["hidden"][0])
        assert "no random round" in note(table)
        work(review, Y, 200)
    assert "No row was drawn at random" in review.model.summary()


def test_checking_the_top_does_not_lose_the_hidden_positives():
    review = Review(X, S, FIRST)
    work(review, Y, 300)
    table = review.count()
    assert table["hidden"][0] > ((Y - S).sum() - table["found"][0]) / 3


def test_answering_only_the_easy_rows_of_a_round_does_not_bias_it():
    review = Review(X, S, FIRST)
    rows = review.sample(200)
    review.record(rows[Y[rows] == 0], np.zeros(np.sum(Y[rows] == 0)))
    assert covers(review.count(), (Y - S).sum()).all()
    assert f"without an answer: {Y[rows].sum()}." in note(review.count())
    assert not {*rows} & {*review.sample(500)}
    review.record(rows[:100], Y[rows[:100]])
    assert review.count()["low"][0] > 0.5 * (Y - S).sum()


def test_drawn_rows_that_could_not_be_checked_are_left_out():
    covered = []
    for seed in range(40):
        review = Review(X, S, FIRST, random_state=seed)
        measure(review, np.where(np.arange(len(X)) % 4, Y, np.nan), 300)
        table = review.count()
        covered.append(covers(table, (Y - S).sum() - table["found"]))
    assert np.mean(covered) >= 0.9
    assert f"rests on {table['checked'][0]} rows" in note(table)
    assert "are like those that could" in note(table)


def test_the_count_never_contradicts_the_answers():
    review = Review(X, S, FIRST)
    measure(review, Y, 20)
    work(review, Y, (S == 0).sum() - 25)
    table = review.count()
    assert 0 <= table["low"][0] <= table["hidden"][0] <= table["high"][0] <= 5
    low, high = review.model.class_prior_interval()
    known = S.sum() + table["found"][0]
    assert known - 1e-6 <= low * len(X) <= high * len(X) <= known + 5 + 1e-6


@pytest.mark.parametrize("n", [30, 100, 1000])
def test_the_interval_covers_a_rare_class(n):
    hits, shares = np.arange(n + 1), np.geomspace(0.01, 8, 200)[:, None] / n
    low, high = modified_wilson_ends(hits / n, np.full(n + 1, 1 / n), 0.95)
    assert_allclose(low, 1 - high[::-1], atol=1e-12)
    inside = (low <= shares) & (shares <= high)
    assert (binom.pmf(hits, n, shares) * inside).sum(axis=1).min() > 0.925


@pytest.mark.parametrize("known", [0, 1])
def test_known_rows_of_one_class_do_not_move_the_guess(known):
    review, rows = Review(X, S, FIRST), np.flatnonzero((known == Y) & (S == 0))[::2]
    others = np.setdiff1d(np.flatnonzero(S == 0), rows)
    review.record(rows, Y[rows])
    expected = FIRST.predict_unlabeled_proba(X[others])[:, 1].sum()
    assert review.count()["hidden"][0] == pytest.approx(expected)
    measure(review, Y, 150)
    table = review.count()
    assert covers(table, (Y - S).sum() - table["found"]).all()


@pytest.mark.parametrize(("answered", "is_used"), [(9, False), (10, True)])
def test_a_round_that_was_hardly_begun_is_not_used(answered, is_used):
    rows = (review := Review(X, S, FIRST)).sample(200)
    review.record(rows[:answered], Y[rows[:answered]])
    assert ("rests on 10 rows" in note(review.count())) == is_used
    assert f"answer row {rows[answered]} next" in note(review.count())
