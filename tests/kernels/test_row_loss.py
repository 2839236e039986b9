"""The loss of each row, against plain NumPy and finite differences."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from pufast._loss import label_log_odds, row_loss, unlabeled_log_odds


@settings(max_examples=40, deadline=None, derandomize=True)
@given(n=st.integers(1, 300), c=st.floats(0.01, 0.99), weighted=st.booleans())
def test_values_and_derivatives(n, c, weighted):
    rng = np.random.default_rng(n)
    z, s, u, h = 3 * rng.normal(size=n), rng.random(n) < 0.4, np.log(c), 1e-6
    weight = rng.random(n) if weighted else None
    found = row_loss(z, s, u, weight)
    rate = c * expit(z)
    plain = -np.log(np.where(s, rate, 1 - rate)) * (weight if weighted else 1)
    assert_allclose(found.value, plain, rtol=1e-9, atol=1e-15)
    for (dz, du), names in {(h, 0): "dz dz2 dzdu", (0, h): "du dzdu du2"}.items():
        up, down = (row_loss(z + k * dz, s, u + k * du, weight) for k in (1, -1))
        for k, name in enumerate(names.split()):
            slope = (up[k] - down[k]) / (2 * h)
            assert_allclose(getattr(found, name), slope, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("c", [0.3, 1.0])
def test_extreme_predictors(c):
    z = np.array([-800, 800, -800, 800.0])
    s = np.array([True, True, False, False])
    expected = [
        reference.risk([[x]], [k], [1, 0, c]) for x, k in zip(z, s, strict=True)
    ]
    assert_allclose(row_loss(z, s, np.log(c)).value, expected, atol=1e-12)
    assert row_loss(np.array([np.inf]), s[:1], np.log(c)).value == pytest.approx(
        -np.log(c)
    )


def test_log_odds_follow_bayes_rule():
    z = np.linspace(-5, 5, 11)
    p = expit(z)
    assert_allclose(expit(label_log_odds(0.3, z)), 0.3 * p)
    assert_allclose(expit(unlabeled_log_odds(0.3, z)), 0.7 * p / (1 - 0.3 * p))
