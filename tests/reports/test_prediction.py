"""The quick ways to a prediction give the slow ways' answers, and their refusals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from strategies import DENSE, examples, samples, to_dense

from pufast import PULogisticRegression
from pufast._data.features import linear_predictor
from pufast._kernels.per_row import both_probabilities
from pufast.datasets import make_pu_classification

X, S, _ = make_pu_classification(25_000, 3, random_state=0)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 0, "c": (9 * X[:, 2]).astype(int)})


@examples(60)
@given(samples(layouts=DENSE), st.integers(1, 3))
def test_predictors_match_numpy(data, threads):
    found = linear_predictor(data.X, data.coef, 0.5, threads)
    assert_allclose(found, to_dense(data.X) @ data.coef + 0.5, atol=1e-12)


def test_probabilities_are_exact_in_both_tails():
    z = np.array([-np.inf, -700, -40, -1e-300, 0, 3, 40, 700, np.inf, np.nan])
    z = np.append(z, np.linspace(-705, 705, 30_001))
    assert_allclose(both_probabilities(z, 2), expit(np.outer(z, [-1, 1])), rtol=1e-15)


def test_a_row_has_the_same_bits_alone_in_a_batch_and_on_threads():
    model = PULogisticRegression(1.0, n_threads=1).fit(FRAME, S)
    expected = model.predict_proba(FRAME)
    assert_array_equal(model.set_params(n_threads=3).predict_proba(FRAME), expected)
    for size in 1, 100, 101:
        assert_array_equal(model.predict_proba(FRAME[-size:]), expected[-size:])


@pytest.mark.parametrize("size", [1, 101])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.assign(a=np.nan), "NaN"),
        (lambda t: t.assign(c=-np.inf), "infinity"),
        (lambda t: t.assign(a=pd.array([None] * len(t), "Float64")), "NaN"),
        (lambda t: t.assign(a="many"), "'a' of X is not numeric"),
        (lambda t: t.assign(a=pd.Timestamp(0)), "'a' of X is not numeric"),
        (lambda t: t[["b", "a", "c"]], "feature names should match"),
    ],
)
def test_refusals(size, spoil, message):
    model = PULogisticRegression(1.0).fit(FRAME[:500], S[:500])
    model.coef_[0, 2] = 0  # which must not hide that column's values
    with pytest.raises(ValueError, match=message):
        model.predict_proba(spoil(FRAME[:size]))


def test_replaced_coefficients_must_suit_the_columns():
    model = PULogisticRegression(1.0).fit(FRAME[:500], S[:500])
    model.coef_ = np.ones((1, 2))
    with pytest.raises(ValueError, match="coef_ has 2 entries"):
        model.predict(FRAME[:5])
