"""Matrices in single precision: where they are used, and that they change nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from pufast import PULogisticRegression, PUSmoothClassifier
from pufast._design.moments import memory_design
from pufast._inference import evidence, precision
from pufast._smooth import fit
from pufast.datasets import make_pu_classification

X, S, _ = make_pu_classification(12_000, 40, random_state=0)


def is_rough(rows, weight=None):
    design = memory_design(rows, S == 1, weight)
    precision.choose_precision(design)
    return design.source.view.rough


def test_few_columns_are_not_worth_it():
    assert is_rough(X)
    assert not is_rough(X[:, 1:])


@pytest.mark.parametrize(
    ("noise", "expected"), [(0.1, True), (0.01, False), (0, False)]
)
def test_columns_that_are_nearly_equal_need_double_precision(noise, expected):
    twin = X[:, 0] + noise * np.random.default_rng(1).normal(size=len(X))
    assert is_rough(np.column_stack([X, twin, np.ones(len(X))])) == expected


@pytest.mark.parametrize("scale", [1e-60, 1e-11, 1e-9, 1e9, 1e11, 1e60])
def test_units_that_floats_cannot_hold(scale):
    rows = X * np.append(scale, np.ones(39))
    assert is_rough(rows) == (1e-10 < scale < 1e10)
    assert is_rough(X, np.full(len(X), scale**2)) == (1e-10 < scale < 1e10)
    found, plain = (PULogisticRegression().fit(x, S) for x in (rows, X))
    assert_allclose(found.predict_proba(rows), plain.predict_proba(X), atol=1e-5)


def shop_frequencies(rng, count, n):
    """A table, and each row's probability of a label."""
    shop, x = rng.integers(count, size=n), rng.normal(size=(n, 3))
    truth = expit(2 * x[:, 0] * (1 + shop % 2) + rng.normal(size=count)[shop])
    table = pd.DataFrame(x).add_prefix("x").assign(shop=[f"s{k}" for k in shop])
    return table, 0.5 * truth


def shops(count, n=12_000):
    table, frequency = shop_frequencies(rng := np.random.default_rng(count), count, n)
    return table, rng.random(n) < frequency


def counted_shops(count, weight, n=6000):
    """True counts of each row's labeled and unlabeled copies. Heavy weights on rows
    with one label each give a posterior with several peaks, and rounding may choose."""
    table, frequency = shop_frequencies(rng := np.random.default_rng(count), count, n)
    labeled = rng.binomial(2 * weight, frequency)
    counts = np.append(labeled, 2 * weight - labeled)
    return pd.concat([table, table]), np.arange(2 * n) < n, counts


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (PULogisticRegression, (X, S)),
        (PUSmoothClassifier, shops(40)),
        *((PUSmoothClassifier, counted_shops(40, weight)) for weight in (15, 10**6)),
    ],
)
def test_a_fit_is_that_of_double_precision(model, rows, monkeypatch):
    found, threaded = (model(n_threads=k).fit(*rows) for k in (1, 3))
    for module in evidence, fit:
        monkeypatch.setattr(module, "choose_precision", lambda design: None)
    exact = model().fit(*rows)
    probability = found.predict_proba(rows[0])
    assert_array_equal(probability, threaded.predict_proba(rows[0]))
    assert_allclose(probability, exact.predict_proba(rows[0]), atol=2e-3)
    ends = found.label_frequency_interval()
    assert_allclose(ends, exact.label_frequency_interval(), atol=1e-3)


@pytest.mark.parametrize("count", [23, 24])
def test_levels_as_indices_give_the_fit_that_columns_give(count, monkeypatch):
    table, s = shops(count)
    found = PUSmoothClassifier().fit(table, s)
    monkeypatch.setattr("pufast._design.view._MANY_LEVELS", 2 if count < 24 else 99)
    other = PUSmoothClassifier().fit(table, s)
    assert_allclose(found.predict_proba(table), other.predict_proba(table), atol=2e-3)
    assert_allclose(
        found.explain(table)["shop"], other.explain(table)["shop"], atol=0.02
    )
