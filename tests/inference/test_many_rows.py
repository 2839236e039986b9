"""What a sample of the rows stands in for, against NumPy on all of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import with_ones
from reference_auto import plain_ridge
from scipy import sparse
from scipy.special import expit
from scipy.stats import variation
from sklearn.preprocessing import scale

from pufast import PULogisticRegression, PUSmoothClassifier
from pufast._design.block import Block
from pufast._design.moments import measure, measure_spread, memory_design, merge
from pufast._inference.evidence import Grid, fit_by_evidence
from pufast._inference.node import Anchors
from pufast._objective import Objective
from pufast._solvers.quadratic import relative_size
from pufast._solvers.result import Limits
from pufast.datasets import make_pu_classification

N, P = 30_000, 30


def simulate(trouble="none", n=N):
    X, s, _ = make_pu_classification(
        n, P, label_frequency=0.3, correlation=0.5, random_state=0
    )
    rng, weight = np.random.default_rng(0), np.ones(n)
    if trouble == "sorted":
        order = np.lexsort([X[:, 0], s])
        X, s = X[order], s[order]
    if trouble == "rare columns":
        X[:, -4:] = rng.random((n, 4)) < 3e-4
    if trouble == "heavy tails":
        X[:, -4:] = rng.standard_t(2.5, (n, 4))
    if trouble == "weights":
        weight = rng.lognormal(-0.5, 1, n)
    return X, s, weight


def derivatives(A, s, weight, theta):
    """The log-likelihood, its gradient and the Fisher matrix, in theta with log c."""
    sigma = expit(A @ theta[:-1])
    m = np.exp(theta[-1]) * sigma
    J = np.column_stack([A * (1 - sigma)[:, None], np.ones(len(A))])
    value = weight @ np.log(np.where(s, m, 1 - m))
    return value, (weight * (s - m) / (1 - m)) @ J, (J.T * (weight * m / (1 - m))) @ J


def laplace(A, s, weight, shares, theta, log_tau):
    """The log evidence, the mean and the covariance, given theta's c and tau."""
    variance = np.append(shares, 1) * np.exp(2 * log_tau) + 3 * np.eye(P + 1)[-1]
    theta = theta.copy()
    for _ in range(3):
        value, gradient, fisher = derivatives(A, s, weight, theta)
        covariance = np.linalg.inv(fisher[:-1, :-1] + np.diag(1 / variance))
        value -= theta[:-1] ** 2 @ (1 / variance) / 2
        theta[:-1] += covariance @ (gradient[:-1] - theta[:-1] / variance)
    volume = np.linalg.slogdet(covariance / variance)[1] / 2
    return value + volume, theta, covariance


@pytest.mark.parametrize(
    "trouble", ["sorted", "rare columns", "heavy tails", "weights"]
)
def test_each_node_has_the_evidence_of_all_rows(trouble, monkeypatch):
    X, s, weight = simulate(trouble)
    design, nodes = memory_design(X, s == 1, weight), []
    assert design.sample is not None
    monkeypatch.setattr(
        "pufast._inference.evidence._widened", lambda node: nodes.append(node) or node
    )
    monkeypatch.setattr("pufast._inference.evidence.Relevance", plain_ridge)
    fit_by_evidence(design, None, Limits(1e-6, 100))
    Z = (X - design.center) * design.inverse_scale
    shares = np.average(np.abs(Z), axis=0, weights=weight)
    for node in nodes[1:]:
        assert node.cavities is None
        evidence, theta, covariance = laplace(
            with_ones(Z), s, weight, shares / shares.sum(), node.theta, node.log_tau
        )
        errors = np.sqrt(covariance.diagonal())
        assert node.log_evidence == pytest.approx(evidence, abs=0.3)
        assert np.abs((node.theta - theta)[:-1] / errors).max() < 0.15
        found = np.sqrt(node.covariance.diagonal())
        assert_allclose(found[:-5], errors[:-5], rtol=0.04)


@pytest.mark.parametrize("c", [0.95, 1.0])
def test_inferred_nodes_give_the_interval_that_fitted_ones_do(c, monkeypatch):
    X, s, _ = make_pu_classification(
        N, P, label_frequency=c, coef=np.full(P, 0.1), random_state=0
    )
    found, infer = [], Grid._infer
    monkeypatch.setattr(Grid, "_infer", lambda *a: found.append(infer(*a)) or found[-1])
    quick = PULogisticRegression().fit(X, s)
    assert any(found)
    monkeypatch.setattr(Grid, "_infer", lambda *_: None)
    full = PULogisticRegression().fit(X, s)
    low, high = full.label_frequency_interval()
    near = (high - low) / 20
    assert quick.label_frequency_ == pytest.approx(full.label_frequency_, abs=near)
    assert quick.label_frequency_interval() == pytest.approx((low, high), abs=near)


def test_one_full_matrix_serves_all_nodes(monkeypatch):
    added, add = [], Anchors.add
    monkeypatch.setattr(Anchors, "add", lambda *given: added.append(add(*given)))
    PULogisticRegression().fit(*simulate(n=60_000)[:2])
    assert len(added) == 1


@pytest.mark.parametrize("trouble", ["none", "rare columns"])
def test_a_matrix_is_carried_only_by_a_faithful_sample(trouble):
    X, s, weight = simulate(trouble)
    anchors = Anchors(Objective(memory_design(X, s == 1).sample))
    start = np.append(np.full(P, 0.1), [0, np.log(0.3)])
    end = start + np.append(np.full(P, -0.003), [-0.05, 0.04])
    before, after = (
        derivatives(with_ones(scale(X)), s, weight / N, at)[2] for at in (start, end)
    )
    anchors.add(start, before, np.full(P + 2, 1 / N))
    found = anchors.carry(end, after[P, P])
    assert anchors.carry(end + 1, after[P, P]) is None
    if trouble == "rare columns":
        assert found is None
    else:
        assert np.linalg.norm(found - after) < 0.3 * np.linalg.norm(before - after)


def test_the_relative_size_is_numpys():
    rng = np.random.default_rng(0)
    matrix, root = rng.standard_normal((2, 9, 9))
    matrix, hessian = matrix + matrix.T, root @ root.T + np.eye(9)
    free = np.arange(9) % 4 > 0
    ratio = np.linalg.solve(hessian[free][:, free], matrix[free][:, free])
    found = relative_size(matrix, hessian, free.astype(float))
    assert found == pytest.approx(np.sqrt(np.trace(ratio @ ratio)))


@pytest.mark.parametrize("outlier", [0, 1e5])
def test_a_sample_hides_no_outlier(outlier):
    X, s, _ = simulate()
    X[12_345, 3] += outlier
    spread = measure_spread(memory_design(X, s == 1))
    assert_array_equal(np.flatnonzero(spread.excess > 1), [3] if outlier else [])
    assert_allclose(spread.evenness, 2 / np.pi, rtol=0.05)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("known", [None, 0.3, (0.35, 0.6)])
def test_threads_and_storage_change_nothing(known):
    X, s, weight = simulate("weights")
    one, two, other = (
        PULogisticRegression(label_frequency=known, n_threads=threads).fit(
            rows, s, weight
        )
        for threads, rows in ((1, X), (2, X), (2, sparse.csr_array(X)))
    )
    assert_array_equal(one.coef_interval(), two.coef_interval())
    assert_allclose(one.coef_interval(), other.coef_interval(), atol=1e-7)


def test_the_smooth_model_finds_a_line_on_many_rows():
    X, s, _ = make_pu_classification(
        50_000, 10, label_frequency=0.3, correlation=0.7, random_state=0
    )
    model = PUSmoothClassifier(False, 0.3).fit(X, s)
    linear = PULogisticRegression(label_frequency=0.3).fit(X, s)
    assert np.abs(model.predict_proba(X) - linear.predict_proba(X)).mean() < 0.015


def steep_or_scarce(seed, n, signal, c):
    rng = np.random.default_rng(seed)
    X, slopes = rng.normal(size=(n, 20)), rng.normal(size=20) * signal / 20**0.5
    y = rng.random(n) < expit(X @ slopes - 0.5)
    return X, y & (rng.random(n) < c), slopes


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_intervals_cover_where_classes_nearly_separate(seed):
    """The posterior looks narrow until tau has grown."""
    X, s, slopes = steep_or_scarce(seed, 24_000, 75, 0.4)
    low, high = PULogisticRegression().fit(X, s).coef_interval().T
    assert np.mean((low < slopes) & (slopes < high)) > 0.8


def test_the_order_of_the_rows_does_not_choose_the_method():
    X, s, _ = steep_or_scarce(1, 60_000, 2.5, 0.02)
    order = np.random.default_rng(2).permutation(len(s))
    first, second = (PULogisticRegression().fit(X[i], s[i]) for i in (..., order))
    assert_allclose(first.coef_, second.coef_, atol=0.02)


@pytest.mark.parametrize(("sigma", "size"), [(0, 3000), (0.8, 6000), (1.5, None)])
def test_uneven_weights_call_for_a_larger_sample(sigma, size):
    X, s, _ = simulate()
    weight = np.random.default_rng(1).lognormal(5.0 * s, sigma)
    design = memory_design(X, s == 1, weight)
    kish = max(1 + variation(weight[s == label]) ** 2 for label in (0, 1))
    assert_allclose(design.moments.design_effect, kish)
    halves = (Block(X[k::2], s[k::2] == 1, weight[k::2].copy()) for k in (0, 1))
    assert_allclose(merge([*map(measure, halves)]).finish().design_effect, kish)
    if size is None:
        assert design.sample is None
    else:
        assert_allclose(design.sample.source.n_rows, size, rtol=0.03)


def test_no_sample_is_better_than_one_that_memory_cuts_short(monkeypatch):
    monkeypatch.setattr("pufast._design.design._SAMPLE_ENTRIES", 60 * P * P)
    X, s, weight = simulate("weights")
    assert memory_design(X, s == 1).sample is not None
    assert memory_design(X, s == 1, weight).sample is None


@pytest.mark.parametrize("c", [0.4, None])
def test_a_few_heavy_rows_do_not_lead_the_fit_astray(c):
    rng, n, p = np.random.default_rng(1), 12_000, 120
    X, coef = rng.random((n, p)) < np.geomspace(0.003, 0.1, p), rng.normal(size=p)
    reads = np.minimum(rng.pareto(0.5, n) + 1, 1e6).astype(int)
    labeled = rng.binomial(reads, 0.4 * expit(X @ coef))
    model = PULogisticRegression(np.inf, label_frequency=c).fit(
        sparse.csr_array(np.vstack([X, X]), dtype=float),
        np.repeat([1, 0], n),
        np.append(labeled, reads - labeled),
    )
    assert model.converged_
    assert_allclose(model.coef_[0], coef, atol=0.3)
