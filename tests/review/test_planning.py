"""How many rows to draw, and from which groups."""

import numpy as np
import pytest
from audits import uneven_labels
from scipy.special import expit
from sklearn.frozen import FrozenEstimator

from pufast import PULogisticRegression, Review, draw_audit

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

X, S, Y = uneven_labels(6000)
MODEL = PULogisticRegression().fit(X, S)
BY = np.digitize(X[:, 1], [-2.8, -1.5, 1])


def piloted(seed=0, **options):
    review = Review(X, S, FrozenEstimator(MODEL), random_state=seed, **options)
    review.record(rows := review.sample(150), Y[rows])
    return review


@pytest.mark.parametrize("population", [False, True])
def test_the_checks_that_are_needed_give_the_margin(population):
    margins = []
    for seed in range(9):
        review = piloted(seed)
        rows = review.sample(review.needed(0.025, population=population))
        review.record(rows, Y[rows])
        table = review.count(population=population)
        margins.append((table["prevalence_high"] - table["prevalence_low"]) / 2)
    assert np.median(margins) == pytest.approx(0.025, rel=0.1)


def test_a_margin_that_is_met_or_out_of_reach():
    review = piloted()
    assert review.needed(0.2) == 0
    assert review.needed(1e-9) == (S == 0).sum() - 150
    with pytest.raises(ValueError, match=r"survey's own error would leave about 0\.01"):
        review.needed(0.005, population=True)
    with pytest.raises(ValueError, match="wrong answers would leave"):
        piloted(specificity=0.9).needed(0.002)
    with pytest.raises(ValueError, match="margin must be a number"):
        review.needed(2)


def test_before_a_round_it_is_a_guess():
    with pytest.warns(UserWarning, match="model's guess"):
        assert Review(X, S, FrozenEstimator(MODEL)).needed(0.03) > 0


def test_groups_get_an_equal_share_as_far_as_their_rows_go():
    sizes, review = np.bincount(BY[S == 0]), Review(X, S, FrozenEstimator(MODEL))
    n, expected = sizes[0] + 300, [sizes[0], 100, 100, 100]
    assert np.bincount(BY[review.sample(n, by=BY)]).tolist() == expected
    assert len(Review(X, S, FrozenEstimator(MODEL), log=review.log()).log()["row"]) == n
    weight = draw_audit(MODEL, X, S, n, by=BY)
    assert np.bincount(BY[weight > 0]).tolist() == expected
    assert np.bincount(BY, weight).tolist() == sizes.tolist()
    with pytest.raises(ValueError, match="3 groups with rows to draw"):
        review.sample(2, by=BY)


def test_clusters_that_x_does_not_show_set_the_floor():
    rng, cluster = np.random.default_rng(0), np.arange(len(X)) // 150
    y = rng.random(len(X)) < expit(X[:, 0] - 1 + rng.standard_normal(40)[cluster])
    review = Review(X, y & (rng.random(len(X)) < 0.4), groups=cluster)
    review.record(rows := review.sample(100), y[rows])
    with pytest.raises(ValueError, match="survey's own error"):
        review.needed(0.03, population=True)
    for _ in range(6):
        if n := review.needed(0.07, population=True):
            review.record(rows := review.sample(n), y[rows])
    table = review.count(population=True)
    assert table["prevalence_high"] - table["prevalence_low"] < 2 * 0.07 * 1.02


def test_a_pilots_noise_is_not_taken_for_the_surveys_error():
    cluster = np.arange(len(X)) // 200
    census = piloted(groups=cluster)
    census.record(np.arange(len(X)), Y)
    table = census.count(population=True)
    margin = 1.25 * (table["prevalence_high"] - table["prevalence_low"])[0] / 2
    asked = [
        piloted(k, groups=cluster).needed(margin, population=True) for k in range(20)
    ]
    assert max(asked) < 1.5 * np.median(asked)


def test_a_pilot_without_a_positive_does_not_ask_for_every_row():
    review = Review(X, S, FrozenEstimator(MODEL))
    review.record(review.sample(100), np.zeros(100))
    assert 100 < review.needed(0.004) < 3000


def rounds_until(review, answers, margin, population=False):
    """The margin after each round that `needed` asks for, and any refusal."""
    margins, n = [], 200
    while n:
        review.record(rows := review.sample(n), answers[rows])
        table = review.count(population=population)
        margins.append((table["prevalence_high"] - table["prevalence_low"])[0] / 2)
        try:
            n = review.needed(margin, population=population)
        except ValueError as error:
            return margins, str(error)
    return margins, ""


@pytest.mark.parametrize("seed", range(6))
def test_asking_again_soon_ends(seed):
    review = Review(X, S, FrozenEstimator(MODEL), random_state=seed)
    margins, refusal = rounds_until(review, Y, 0.012)
    assert not refusal
    assert margins[-1] <= 0.012
    assert len(margins) <= 5


def test_answers_that_cluster_unlike_the_labels_end_in_a_refusal():
    rng, cluster = np.random.default_rng(0), np.arange(len(X)) // 150
    y = rng.random(len(X)) < expit(X[:, 0] - 1 + rng.normal(0, 1.2, 40)[cluster])
    s = y & (rng.random(len(X)) < 10 / np.bincount(cluster, y)[cluster])
    margins, refusal = rounds_until(Review(X, s, groups=cluster), y, 0.03, True)
    assert "survey's own error" in refusal
    assert len(margins) <= 5


def test_uncheckable_rows_set_a_floor_and_late_rounds_do_not_widen_it():
    answers = np.where(np.random.default_rng(1).random(len(X)) < 0.2, np.nan, Y)
    review = Review(X, S, FrozenEstimator(MODEL))
    assert "cannot be checked" in rounds_until(review, answers, 0.002)[1]
    errors = []
    for n in 4000, (S == 0).sum() - 4250, 50:
        review.record(rows := review.sample(n), answers[rows])
        errors.append(review.count()["std_error"][0])
    assert errors[-1] < 1.1 * errors[0]


def test_rows_that_ranked_work_could_not_check_stay_in_the_interval():
    found = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((2000, 2))
        y = rng.random(len(X)) < expit(3 * X.sum(axis=1) - 3)
        s, is_lost = y & (rng.random(len(X)) < 0.4), rng.random(len(X)) < 0.2
        review = Review(X, s, PULogisticRegression())
        for ask, n in (review.next, 400), (review.sample, 1500):
            review.record(rows := ask(n), np.where(is_lost, np.nan, y)[rows])
        table = review.count()
        found.append(table["low"] <= (y & ~s & is_lost).sum() <= table["high"])
    assert np.mean(found) >= 0.9
