"""Simulated data follow the model that the docstrings state."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from pufast.datasets import hide_labels, make_pu_classification, make_pu_table


def supervised_fit(X, y):
    return LogisticRegression(C=1e6, solver="newton-cholesky").fit(X, y)


def test_shapes_and_types():
    X, s, y = make_pu_classification(7, 3, random_state=0)
    assert (X.shape, s.shape, y.shape) == ((7, 3), (7,), (7,))
    assert (X.dtype, s.dtype, y.dtype) == (np.float64, np.int64, np.int64)
    assert X.flags.c_contiguous


def test_classes_follow_the_given_logistic_model():
    coef = [1.5, 0.0, -0.5]
    X, _, y = make_pu_classification(
        50_000, 3, coef=coef, intercept=-1, correlation=0.4, random_state=0
    )
    model = supervised_fit(X, y)
    assert_allclose(model.coef_[0], coef, atol=0.05)
    assert_allclose(model.intercept_, -1, atol=0.05)


def test_positives_are_labeled_completely_at_random():
    X, s, y = make_pu_classification(50_000, label_frequency=0.3, random_state=0)
    assert not s[y == 0].any()
    assert s[y == 1].mean() == pytest.approx(0.3, abs=0.01)
    assert_allclose(supervised_fit(X[y == 1], s[y == 1]).coef_, 0, atol=0.05)


@pytest.mark.parametrize("correlation", [0.0, 0.7, -0.5])
def test_covariance_is_autoregressive(correlation):
    X, _, _ = make_pu_classification(50_000, 4, correlation=correlation, random_state=0)
    lags = np.abs(np.subtract.outer(range(4), range(4)))
    assert_allclose(np.cov(X.T), correlation**lags, atol=0.02)


@pytest.mark.parametrize(
    ("n_features", "correlation"), [(1, 0.0), (4, 0.7), (4, -0.7), (25, 0.7)]
)
def test_default_signal_has_the_documented_strength(n_features, correlation):
    X, _, y = make_pu_classification(
        30_000, n_features, correlation=correlation, random_state=0
    )
    model = supervised_fit(X, y)
    assert_array_equal(np.sign(model.coef_[0]), (-1) ** np.arange(n_features))
    assert model.decision_function(X).std() == pytest.approx(2.5, abs=0.1)
    assert model.score(X, y) == pytest.approx(0.81, abs=0.01)


@pytest.mark.parametrize("seed", [int, np.random.default_rng, np.random.RandomState])
def test_the_seed_decides_the_data(seed):
    first, again, other = (
        make_pu_classification(random_state=seed(number)) for number in (1, 1, 2)
    )
    for one, same, different in zip(first, again, other, strict=True):
        assert_array_equal(one, same)
        assert not np.array_equal(one, different)


def test_label_frequency_changes_only_the_labels():
    X, few, y = make_pu_classification(label_frequency=0.2, random_state=0)
    same_X, every, same_y = make_pu_classification(label_frequency=1, random_state=0)
    assert_array_equal(X, same_X)
    assert_array_equal(y, same_y)
    assert_array_equal(every, y)
    assert few.sum() < every.sum()


def test_no_second_copy_of_the_features_is_made():
    tracemalloc.start()
    try:
        X, _, _ = make_pu_classification(100_000, 20, correlation=0.7, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.2 * X.nbytes


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_samples", 0),
        ("n_samples", 1e3),
        ("n_features", True),
        ("label_frequency", 0),
        ("label_frequency", 30),
        ("label_frequency", np.nan),
        ("label_frequency", "half"),
        ("coef", [1, 2]),
        ("coef", [1, 2, 3, 4, np.inf]),
        ("coef", "strong"),
        ("intercept", np.nan),
        ("correlation", 1),
        ("random_state", -1),
        ("random_state", "seed"),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        make_pu_classification(**{name: value})


def test_hide_labels_keeps_a_share_of_the_positives():
    y = np.arange(40_000) % 2
    few, more = (hide_labels(y, c, random_state=0) for c in (0.2, 0.6))
    assert few[y == 1].mean() == pytest.approx(0.2, abs=0.01)
    assert more[y == 1].mean() == pytest.approx(0.6, abs=0.01)
    assert np.all((few <= more) & (more <= y))
    assert_array_equal(y, np.arange(40_000) % 2)


@pytest.mark.parametrize(
    "y",
    [
        [1, 0, 1],
        [1, -1, 1],
        [1.0, 0.0, 1.0],
        [True, False, True],
        pd.Series([True, False, True], dtype="boolean"),
    ],
)
def test_hide_labels_takes_the_usual_codings(y):
    assert hide_labels(y, 1).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "y",
    [
        ["ham", "spam"],
        [1, 2],
        [-1, 0, 1],
        [1, np.nan],
        pd.Series([True, None], dtype="boolean"),
    ],
)
def test_hide_labels_does_not_guess_the_positive_class(y):
    with pytest.raises(ValueError, match="which class is positive"):
        hide_labels(y, 0.5)


def test_hide_labels_refuses_a_matrix_or_a_bad_frequency():
    with pytest.raises(ValueError, match="one-dimensional"):
        hide_labels([[0, 1]], 0.5)
    with pytest.raises(ValueError, match="label_frequency"):
        hide_labels([0, 1], 1.5)


def test_hiding_is_independent_of_classes_drawn_from_the_same_seed():
    y = np.random.default_rng(0).random(10_000) < 0.3
    assert hide_labels(y, 0.4, random_state=0)[y].mean() == pytest.approx(0.4, abs=0.03)


def test_a_table_has_every_kind_of_column_and_random_labels():
    X, s, y = make_pu_table(20_000, label_frequency=0.3, random_state=0)
    assert "".join(X.drop(columns="region").dtypes.map(lambda t: t.kind)) == "ifbM"
    assert X.isna().any().tolist() == [False, True, True, False, False]
    assert s[y == 1].mean() == pytest.approx(0.3, abs=0.02)
    assert not s[y == 0].any()


def test_booleans_count_as_numbers_as_in_earlier_releases():
    options = {"label_frequency": True, "intercept": False, "correlation": False}
    _, s, y = make_pu_classification(50, random_state=0, **options)
    assert_array_equal(s, y)
    assert_array_equal(hide_labels(y, True), y)
