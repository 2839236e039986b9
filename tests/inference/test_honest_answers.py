"""Shapes of data on which the default must be right, or say that it cannot be."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import default_rng
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from scipy.stats import binomtest

from pufast import PULogisticRegression, UncertainFrequencyWarning
from pufast.datasets import make_pu_classification as make

pytestmark = pytest.mark.filterwarnings("error")
vague = pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")


def hidden(model):
    """The summary's count and its interval."""
    (line,) = (row for row in model.summary().splitlines() if row.startswith("hidden"))
    return [float(cell.replace(",", "")) for cell in line.split()[2:]]


def hidden_by_rows(model, X, s):
    return model.predict_unlabeled_proba(X[s == 0])[:, 1].sum()


@pytest.mark.parametrize(("p", "seed"), [(200, 0), (200, 1), (300, 0)])
def test_many_features_do_not_inflate_c(p, seed):
    X, s, y = make(5000, p, label_frequency=0.3, random_state=seed)
    model = PULogisticRegression().fit(X, s)
    count, fewest, most = hidden(model)
    assert model.label_frequency_ == pytest.approx(0.3, abs=0.04)
    assert fewest < (y - s).sum() < most
    assert hidden_by_rows(model, X, s) == pytest.approx(count, rel=0.03)


def test_a_factor_of_noise_does_not_inflate_c():
    X, s, _ = make(5000, 3, label_frequency=0.3, random_state=0)
    levels = default_rng(1).integers(0, 300, 5000)
    X = sparse.hstack([X, sparse.identity(300, format="csr")[levels]], format="csr")
    low, high = PULogisticRegression().fit(X, s).label_frequency_interval()
    assert low < 0.3 < high < 0.5


def test_a_rare_class_has_one_count_and_the_right_total():
    coef, totals = np.full(100, 0.15), []
    new = default_rng(9).normal(size=(10_000, 100))
    for seed in range(5):
        X, s, _ = make(
            5000, 100, coef=coef, intercept=-4, label_frequency=0.4, random_state=seed
        )
        model = PULogisticRegression(label_frequency=0.4).fit(X, s)
        assert hidden_by_rows(model, X, s) == pytest.approx(hidden(model)[0], rel=0.03)
        totals.append(model.predict_proba(new)[:, 1].mean())
    assert np.mean(totals) == pytest.approx(expit(new @ coef - 4).mean(), rel=0.1)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    p=st.sampled_from([2, 20, 80]),
    c=st.floats(0.2, 0.9),
    intercept=st.floats(-2, 2),
    known=st.booleans(),
    sampling=st.sampled_from(["single", "case-control"]),
)
def test_there_is_one_count(p, c, intercept, known, sampling):
    X, s, y = make(300, p, label_frequency=c, intercept=intercept, random_state=p)
    model = PULogisticRegression(class_prior=y.mean() if known else None)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The data (contradict|say little)")
        model.set_params(sampling=sampling).fit(X, s)
    count = model.unlabeled_prior_ * (s == 0).sum()
    assert hidden_by_rows(model, X, s) == pytest.approx(count, rel=0.03)


@pytest.mark.parametrize("share", [0.01, 0.2, 0.75])
def test_noise_rules_out_no_c(share):
    whole = []
    for seed in range(20):
        rng = default_rng(seed)
        X, s = rng.normal(size=(5000, 3)), rng.random(5000) < share
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            low, high = PULogisticRegression().fit(X, s).label_frequency_interval()
        warned = [found.category for found in caught] == [UncertainFrequencyWarning]
        whole.append(warned and low < 1.1 * s.mean() and high == 1)
    assert sum(whole) >= 18


def test_more_noise_columns_than_rows_give_flat_probabilities():
    rng = default_rng(2)
    X, s = rng.normal(size=(100, 300)), rng.random(100) < 0.3
    with pytest.warns(UncertainFrequencyWarning):
        model = PULogisticRegression().fit(X, s)
    proba = model.predict_proba(rng.normal(size=(1000, 300)))[:, 1]
    assert 0.05 < proba.min() < proba.max() < 0.95
    assert proba.std() < 0.15


@vague
@pytest.mark.parametrize(("p", "total"), [(5, 60), (5, 1001), (40, 50_000)])
def test_empty_columns_change_nothing(p, total):
    X, s, _ = make(1500, p, label_frequency=0.3, random_state=0)
    padded = sparse.hstack([sparse.csr_array((1500, total - p)), X], format="csr")
    model, other = (PULogisticRegression().fit(rows, s) for rows in (X, padded))
    assert_allclose(other.predict_proba(padded), model.predict_proba(X), atol=1e-4)
    assert_allclose(hidden(other), hidden(model), atol=1)


@pytest.mark.parametrize("C", ["auto", 1.0, np.inf])
@pytest.mark.parametrize("values", [(7.3, 7.3), (0.3, 0.1 + 0.2)])
def test_a_constant_column_says_nothing(C, values):
    X, s, _ = make(2000, 3, random_state=0)
    wider = np.column_stack([X, default_rng(0).choice(values, 2000)])
    model, plain = (PULogisticRegression(C).fit(rows, s) for rows in (wider, X))
    assert model.coef_[0, -1] == 0
    assert np.isnan(model.coef_interval()[-1]).all()
    assert_allclose(model.coef_interval()[:-1], plain.coef_interval(), atol=1e-4)


def test_a_full_set_of_dummies_has_no_intervals_without_a_penalty():
    X, s, _ = make(3000, 3, random_state=0)
    dummies = np.eye(3)[default_rng(1).integers(0, 3, 3000)]
    full, reduced = (
        PULogisticRegression(np.inf).fit(np.column_stack([X, columns]), s)
        for columns in (dummies, dummies[:, 1:])
    )
    assert np.isnan(full.coef_interval()[3:]).all()
    assert_allclose(full.coef_interval()[:3], reduced.coef_interval()[:3], atol=1e-3)


@pytest.mark.parametrize("C", ["auto", 1.0, np.inf])
def test_a_given_value_that_the_data_contradict_is_warned_of(C):
    X, s, y = make(20_000, label_frequency=0.6, random_state=0)
    with pytest.warns(UserWarning, match=r"contradict label_frequency=0\.35.*higher"):
        PULogisticRegression(C, label_frequency=0.35).fit(X, s)
    with pytest.warns(UserWarning, match=r"contradict class_prior=0\.35.*higher"):
        PULogisticRegression(C, class_prior=0.35).fit(X, s)
    PULogisticRegression(C, label_frequency=0.6).fit(X, s)
    PULogisticRegression(C, class_prior=y.mean()).fit(X, s)


def test_a_c_that_leaves_no_negatives_still_has_one_count():
    X, s, _ = make(20_000, label_frequency=0.6, random_state=0)
    with pytest.warns(UserWarning, match="contradict"):
        model = PULogisticRegression(label_frequency=0.32).fit(X, s)
    assert hidden_by_rows(model, X, s) == pytest.approx(hidden(model)[0], rel=0.03)


@pytest.mark.parametrize("C", [0.001, 0.01, 0.03])
def test_a_strong_penalty_makes_no_narrow_interval(C):
    X, s, y = make(3000, 10, label_frequency=0.3, intercept=-2, random_state=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = PULogisticRegression(C).fit(X, s)
    assert model.label_frequency_ > 0.4
    assert hidden(model)[1] < (y - s).sum() < hidden(model)[2]
    assert len(caught) == 1
    assert 'C="auto"' in str(caught[0].message)


@pytest.mark.parametrize("weight", [1e3, 1e4])
def test_heavy_weights_on_separable_classes(weight):
    for seed in range(12):
        rng = default_rng(seed)
        X = rng.normal(size=(200, 2))
        y = X @ [1, 2] > 0
        s = y & (rng.random(200) < 0.5)
        model = PULogisticRegression().fit(X, s, np.full(200, weight))
        assert (model.predict(X) == y).mean() > 0.9


def test_a_signal_among_the_small_values_of_a_skewed_column():
    rng = default_rng(0)
    X = np.exp(3 * rng.normal(size=(400, 1)))
    y = X[:, 0] < 0.3
    with pytest.warns(UserWarning, match="extreme values"):
        model = PULogisticRegression().fit(X, y & (rng.random(400) < 0.5))
    assert (model.predict(X) == y).mean() > 0.93


def test_a_strong_penalty_keeps_the_intercept_in_its_interval():
    X, s, _ = make(500, 3, label_frequency=0.4, random_state=0)
    with pytest.warns(UserWarning, match="prior"):
        model = PULogisticRegression(0.01, sampling="case-control").fit(X, s)
    (line,) = (row for row in model.summary().splitlines() if row.startswith("inter"))
    estimate, _, low, high = map(float, line.split()[1:])
    assert np.isnan(low) or low < estimate < high


def test_a_prior_may_be_as_low_as_the_labeled_share_allows():
    X, s = default_rng(0).normal(size=(200, 3)), np.arange(200) < 6
    with pytest.warns(UncertainFrequencyWarning):
        low, _ = PULogisticRegression().fit(X, s).class_prior_interval()
    assert low == pytest.approx(binomtest(6, 200).proportion_ci(method="wilson").low)


@pytest.mark.parametrize("seed", range(4))
def test_a_vague_count_lies_well_inside_its_interval(seed):
    rng = default_rng(seed)
    X = rng.standard_normal((100_000, 5))
    y = rng.random(100_000) < expit(X[:, 0] + X[:, 1] - 7)
    s = y & (rng.random(100_000) < 0.5)
    with pytest.warns(UncertainFrequencyWarning):
        model = PULogisticRegression().fit(X, s)
    low, high = model.label_frequency_interval(0.75)
    assert low < model.label_frequency_ < high
    count, fewest, most = hidden(model)
    assert fewest < (y & ~s).sum() < most
    assert count < 0.6 * most


@pytest.mark.parametrize("seed", range(4))
def test_many_levels_do_not_contradict_the_true_c(seed):
    rng = default_rng(seed)
    level = rng.integers(60, size=30_000)
    s = rng.random(30_000) < 0.5 * expit(rng.normal(-1, 1, 60))[level]
    X = sparse.csr_array((np.ones(30_000), (np.arange(30_000), level)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        PULogisticRegression(label_frequency=0.5).fit(X, s)
    assert not caught
