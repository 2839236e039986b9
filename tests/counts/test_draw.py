"""The draw is a probability sample, whose weights undo its chances."""

import numpy as np
import pytest
from audits import uneven_labels
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import examples

from pufast import PULogisticRegression, draw_audit
from pufast._audit.draw import choose_balanced, draw_candidates

X, S, Y = uneven_labels()
MODEL = PULogisticRegression(label_frequency=0.4).fit(X, S)


def test_it_draws_n_unlabeled_rows_that_stand_for_all():
    weight = draw_audit(MODEL, X, S, 70)
    assert np.count_nonzero(weight) == 70
    assert not weight[S == 1].any()
    assert weight.sum() == (S == 0).sum()
    assert_array_equal(draw_audit(MODEL, X, S, 70), weight)
    assert (draw_audit(MODEL, X, S, 70, random_state=1) != weight).any()
    assert_array_equal(draw_audit(MODEL, X, S, int((S == 0).sum())), 1 - S)


def test_each_weight_is_one_over_the_chance_of_the_draw():
    rng = np.random.default_rng(0)
    probability, weight = np.linspace(0, 1, 40), rng.lognormal(0, 1, 40)
    total = np.zeros(40)
    features = rng.exponential(size=(40, 2)) ** 2
    for _ in range(800):
        rows, sizes = draw_candidates(probability, weight, 12, 4, rng)
        chosen = choose_balanced(features[rows], sizes[:, None] * weight[rows], rng)
        total[rows[np.arange(12), chosen]] += sizes
    assert_allclose(total / 800, 1, atol=0.35)


def test_the_drawn_rows_match_the_others_in_their_features():
    draws = np.array([draw_audit(MODEL, X, S, 100, random_state=k) for k in range(20)])
    errors = draws @ X / (S == 0).sum() - X[S == 0].mean(axis=0)
    assert (np.sqrt(np.mean(errors**2, axis=0)) < 0.5 / np.sqrt(100)).all()


def test_doubtful_and_heavy_rows_are_drawn_more_often():
    q = MODEL.predict_unlabeled_proba(X)[:, 1]
    weight = draw_audit(MODEL, X, S, 300)
    assert weight[(weight > 0) & (q < 0.01)].min() > weight[abs(q - 0.5) < 0.1].max()
    assert weight.max() <= 2 * (S == 0).sum() / 300 + 1

    counts = np.resize([0, 1, 5], len(X))
    drawn = draw_audit(MODEL, X, S, 300, sample_weight=counts) > 0
    assert_allclose(np.bincount(counts[drawn])[[0, 1, 5]], [0, 50, 250], rtol=0.15)


@examples(60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1e-300, 0.01, 0.5, 0.9, 1]),
            st.sampled_from([1e-30, 0.1, 1, 7, 1e30]),
        ),
        min_size=1,
        max_size=40,
    ),
    st.data(),
)
def test_any_rows_are_cut_into_n_strata(rows, data):
    n = data.draw(st.integers(1, len(rows)))
    drawn, sizes = draw_candidates(*np.transpose(rows), n, 1, np.random.default_rng(0))
    assert len(set(drawn[:, 0])) == n
    assert sizes.min() >= 1
    assert sizes.sum() == len(rows)


@pytest.mark.parametrize(
    ("n", "message"),
    [(0, "at least 1"), (0.1, "integer"), (1500, "only 1,2.. unlabeled")],
)
def test_a_bad_size(n, message):
    with pytest.raises(ValueError, match=message):
        draw_audit(MODEL, X, S, n)
