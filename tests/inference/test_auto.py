"""C="auto" against a brute-force version of its own definition, and its promises."""

import numpy as np
import pytest
import reference_auto
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.interpolate import CubicSpline
from sklearn.preprocessing import scale

from pufast import PULogisticRegression, UncertainFrequencyWarning
from pufast._design.moments import measure_spread, memory_design
from pufast._inference.density import TAIL_POINTS, interpolate
from pufast._inference.evidence import prior_shares
from pufast._inference.laplace import Laplace
from pufast._inference.propagation import Propagation
from pufast._solvers.minimize import null_model
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")


def simulate(n, c=0.5, seed=0, p=3):
    return make_pu_classification(
        n, p, label_frequency=c, correlation=0.3, random_state=seed
    )[:2]


@pytest.mark.parametrize(
    ("n", "c", "grid"),
    [(200, 0.4, (0.23, 1)), (500, 0.95, (0.65, 1)), (2500, 0.4, (0.3, 0.55))],
)
def test_the_fit_matches_importance_sampling(n, c, grid):
    X, s = simulate(n, c, p=2)
    model = PULogisticRegression().fit(X, s)
    low, median, high = reference_auto.frequency(X, s, *grid)
    width = high - low
    assert model.label_frequency_ == pytest.approx(median, abs=0.04 * width)
    assert_allclose(model.label_frequency_interval(), [low, high], atol=0.06 * width)
    expected = reference_auto.probabilities(X, s, model.label_frequency_)
    assert_allclose(model.predict_proba(X)[:, 1], expected, atol=0.025)


@pytest.mark.parametrize("c", [0.3, 0.6])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_evidence_is_that_of_plain_expectation_propagation(c, storage):
    X, s = simulate(600, 0.4, p=40)
    X = X * (np.abs(X) > np.linspace(0, 2, 40))
    design = memory_design(storage(X), s == 1)
    shares = prior_shares(measure_spread(design), design)
    laplace = Laplace(design, reference_auto.plain_ridge(shares), 100)
    mode = laplace.mode(null_model(design, c), 1.0, 1e-3).theta
    node = Propagation(laplace).node(mode, 1.0, laplace.node_at(mode, 1.0))
    evidence, mean = reference_auto.expectation_propagation(
        scale(X), s, c, node.log_tau
    )
    assert node.log_evidence == pytest.approx(evidence, abs=0.3)
    assert np.linalg.norm(node.theta[:-1] - mean) < 0.06 * np.linalg.norm(mean)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(n=st.integers(2, 12))
def test_the_density_is_scipys_spline(n):
    rng = np.random.default_rng(n)
    nodes, heights = np.cumsum(rng.uniform(0.5, 2, n)), -rng.random(n)
    v, found = (part[TAIL_POINTS:-TAIL_POINTS] for part in interpolate(nodes, heights))
    assert_allclose(found, np.minimum(CubicSpline(nodes, heights)(v), 2), atol=1e-12)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), c=st.floats(0.2, 1), power=st.integers(-30, 30))
def test_shifting_and_scaling_columns_changes_nothing(seed, c, power):
    X, s = simulate(300, c, seed)
    moved = (X + np.array([0, 1e4, -3])) * [-1, 1, 10.0**power]
    model, other = (
        PULogisticRegression().fit(X, s),
        PULogisticRegression().fit(moved, s),
    )
    assert_allclose(other.predict_proba(moved), model.predict_proba(X), atol=1e-8)
    assert_allclose(
        other.class_prior_interval(), model.class_prior_interval(), atol=1e-8
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), c=st.floats(0.2, 1))
def test_integer_weights_are_repeated_rows(seed, c):
    X, s = simulate(200, c, seed)
    counts = np.random.default_rng(seed).integers(0, 4, len(s))
    weighted = PULogisticRegression().fit(X, s, sample_weight=counts)
    repeated = PULogisticRegression().fit(X.repeat(counts, 0), s.repeat(counts))
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-8)
    assert_allclose(weighted.coef_interval(), repeated.coef_interval(), atol=1e-7)


def test_large_fits_agree_across_storage_and_threads():
    X, s = simulate(40_000, 0.3, p=25)
    model = PULogisticRegression(n_threads=1).fit(X, s)
    assert_array_equal(PULogisticRegression(n_threads=2).fit(X, s).coef_, model.coef_)
    other = PULogisticRegression().fit(sparse.csr_array(X), s)
    assert_allclose(other.coef_, model.coef_, atol=1e-3)


@pytest.mark.parametrize("c", [0.3, 1.0])
def test_separable_data_give_a_finite_fit(c):
    X, _ = simulate(400)
    y = X[:, 0] > 0
    s = y & (np.random.default_rng(1).random(400) < c)
    model = PULogisticRegression().fit(X, s)
    assert model.converged_
    assert np.abs(model.coef_).max() < 100
    assert (model.predict(X) == y).mean() > 0.93
    assert model.label_frequency_ == pytest.approx(c, abs=0.07)


def test_it_tends_to_maximum_likelihood():
    gaps = []
    for n in (2_000, 200_000):
        X, s = simulate(n)
        auto, likeliest = (PULogisticRegression(C).fit(X, s) for C in ("auto", np.inf))
        gaps.append(np.abs(auto.coef_ - likeliest.coef_).max())
    assert gaps[1] < min(gaps[0] / 20, 2e-3)
    assert_allclose(auto.coef_interval(), likeliest.coef_interval(), atol=3e-3)
    assert_allclose(
        auto.label_frequency_interval(), likeliest.label_frequency_interval(), atol=3e-4
    )


def test_a_known_c_or_prior_is_kept():
    X, s = simulate(500)
    given_c = PULogisticRegression(label_frequency=0.45).fit(X, s)
    assert given_c.label_frequency_ == 0.45
    expected = reference_auto.probabilities(X, s, 0.45)
    assert_allclose(given_c.predict_proba(X)[:, 1], expected, atol=0.025)
    given_prior = PULogisticRegression(class_prior=s.mean() / 0.45).fit(X, s)
    assert given_prior.class_prior_ == pytest.approx(s.mean() / 0.45)
    assert_allclose(given_prior.coef_, given_c.coef_, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_a_warning_comes_only_when_c_is_vague():
    X, s = simulate(2000, 0.3)
    PULogisticRegression().fit(X, s)
    noise = np.random.default_rng(5).standard_normal(X.shape)
    with pytest.warns(
        UncertainFrequencyWarning, match="label_frequency or class_prior"
    ):
        PULogisticRegression().fit(noise, s)
    PULogisticRegression(label_frequency=0.3).fit(noise, s)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    n=st.integers(2, 60),
    p=st.integers(1, 30),
    labeled=st.floats(0, 1),
    weight=st.sampled_from([1e-6, 1, 1e3, 1e7]),
    fit_intercept=st.booleans(),
    constant=st.booleans(),
)
def test_any_small_problem_gives_a_coherent_answer(
    n, p, labeled, weight, fit_intercept, constant
):
    X = np.random.default_rng(n * p).standard_cauchy((n, p)) * (not constant)
    s = np.arange(n) <= int(labeled * (n - 2))
    model = PULogisticRegression(fit_intercept=fit_intercept)
    model.fit(X, s, sample_weight=np.full(n, weight))
    low, high = model.label_frequency_interval()
    assert s.mean() - 1e-15 <= low <= model.label_frequency_ <= high <= 1
    assert (np.isnan if constant else np.isfinite)(model.coef_interval()).all()
    assert np.isfinite(model.predict_proba(X)).all()
