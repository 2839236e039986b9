"""The prior that learns which columns matter, against a sum over all their subsets."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax
from sklearn.preprocessing import scale

from bench.accuracy import shapes
from bench.accuracy.prior import simulate
from pufast import PULogisticRegression
from pufast._design.moments import memory_design
from pufast._inference.laplace import Laplace
from pufast._inference.relevance import Relevance
from pufast._solvers.minimize import null_model
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")


def every_subset(A, s, c, theta, tau):
    """The log evidence and the mean, on the likelihood's quadratic model at theta."""
    p, sigma = A.shape[1] - 1, expit(A @ theta)
    m, J = c * sigma, A * (1 - sigma)[:, None]
    fisher, gradient = (J.T * (m / (1 - m))) @ J, ((s - m) / (1 - m)) @ J
    pull = gradient + fisher @ theta
    at_zero = np.log(np.where(s, m, 1 - m)).sum() - theta @ (pull + gradient) / 2
    logs, means = [], []
    subsets = [(1 / 3, np.array(wide)) for wide in product([0, 1], repeat=p)]
    for fraction, wide in [(1, np.ones(p)), *subsets]:
        variance = np.append((0.05 + 0.95 * wide / fraction) * tau**2 / p, 3 + tau**2)
        precision = fisher + np.diag(1 / variance)
        means.append(np.linalg.solve(precision, pull))
        chance = np.where(wide, fraction, 1 - fraction).prod() / 2
        volume = np.linalg.slogdet(precision * variance)[1]
        logs.append(np.log(chance) + (pull @ means[-1] - volume) / 2)
    return at_zero + logsumexp(logs), softmax(logs) @ means


@pytest.mark.parametrize("correlation", [0, 0.6])
@pytest.mark.parametrize("real", [1, 3, 10])
def test_the_evidence_is_that_of_every_subset(real, correlation):
    coef = 2 * (np.arange(10) < real) / np.sqrt(real)
    X, s, _ = make_pu_classification(
        3000, 10, coef=coef, correlation=correlation, random_state=0
    )
    design = memory_design(X, s == 1)
    laplace = Laplace(design, Relevance(np.full(10, 0.1)), 100)
    node = laplace.node(null_model(design, 0.5), 1.0)
    A, theta = np.column_stack([scale(X), np.ones(3000)]), node.theta[:-1]
    evidence, mean = every_subset(A, s, 0.5, theta, np.exp(node.log_tau))
    assert node.log_evidence == pytest.approx(evidence, abs=0.3)
    assert np.abs((theta - mean) / np.sqrt(node.covariance.diagonal())).max() < 0.3


def error(X, s, truth, **options):
    model = PULogisticRegression(**options).fit(X[: len(s)], s)
    return np.mean((model.predict_proba(X[len(s) :])[:, 1] - truth) ** 2)


@pytest.mark.parametrize("p", [8, 9, 26, 27, 200])
def test_idle_columns_cost_little(p):
    X, s, truth = simulate(2000, p, 3, 0)
    assert error(X, s, truth) < error(X[:, :3], s, truth) + 0.005


def test_one_more_column_makes_no_step():
    X, s, truth = simulate(1500, 1001, 3, 0)
    below, above = (
        error(X[:, :p], s, truth, label_frequency=0.4) for p in (1000, 1001)
    )
    assert max(below, above) < 0.02


@pytest.mark.parametrize("noise", [0, 0.1])
def test_copies_of_a_column_share_its_slope(noise):
    X, s, truth = simulate(3000, 100, 3, 0)
    copies = np.hstack([X[:, :50], X[:, :1] + noise * X[:, 50:]])
    assert error(copies, s, truth) < error(X[:, :3], s, truth) + 0.01
    if not noise:
        coef = PULogisticRegression().fit(copies[:3000], s).coef_[0]
        assert_allclose(coef[50:], coef[0], rtol=0.02)


def test_one_large_coefficient_among_null_ones_is_covered():
    samples = (simulate(1000, 50, 1, seed) for seed in range(30))
    fits = (PULogisticRegression().fit(X[:1000], s) for X, s, _ in samples)
    low, high = np.transpose([fit.coef_interval()[0] for fit in fits])
    assert np.sum((low < 2.5) & (high > 2.5)) >= 26


@pytest.mark.parametrize(
    ("n", "prior", "c"), [(200, 0.4, 0.3), (1000, 0.1, 0.6), (5000, 0.02, 0.1)]
)
def test_single_labels_in_rare_levels_say_nothing_of_c(n, prior, c):
    shape = shapes.Shape(n, 300, prior, c, 1.0, "one-hot")
    for seed in range(2):
        outcome = shapes.measure(shape, seed)
        assert outcome.covers_c
        assert outcome.warns


@pytest.mark.parametrize("labels", [1.5, 2.3, 3.5, 5.5])
def test_flags_that_saturate_their_rows_feign_no_small_frequency(labels):
    """That many labels are expected in each flag's rows."""
    for seed in (0, 5, 8, 10):
        rng, n = np.random.default_rng(seed), round(labels * 30 / 0.08)
        X = rng.random((n, 150)) < 1 / 30
        s = rng.random(n) < 0.4 * expit(X[:, :3] @ [4, -4, 4] - 1.6)
        low, high = PULogisticRegression().fit(X, s).label_frequency_interval()
        assert low < 0.4 < high
