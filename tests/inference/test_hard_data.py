"""Data on which a fit can go wrong without noticing."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from pufast import JointClassifier, PULogisticRegression, UncertainFrequencyWarning

pytestmark = pytest.mark.filterwarnings("error")
COEF = np.array([2.0, 1.5, 1.5])


def draw(n, coef=COEF, intercept=0.0, c=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, len(coef)))
    return X, rng.random(n) < c * expit(X @ coef + intercept)


@pytest.mark.parametrize(
    "model", [PULogisticRegression(), PULogisticRegression(np.inf), JointClassifier()]
)
@pytest.mark.parametrize("sentinel", [1e4, 999_999])
def test_an_outlier_is_named_and_hides_no_feature(model, sentinel):
    X, s = draw(8000)
    X[np.argmax(s), 0] = sentinel
    with pytest.warns(UserWarning, match="Column 0 of X has extreme values"):
        model.fit(X, s)
    assert model.converged_
    assert_allclose(model.coef_[0], COEF, atol=0.5)


def test_rare_indicators_are_not_extreme_values():
    X, s = draw(20_000)
    rare = np.zeros(len(s))
    rare[[0, 200, 12_345]] = 1
    assert PULogisticRegression().fit(np.column_stack([X, rare]), s).converged_


def test_the_default_finds_a_signal_between_nearly_equal_columns():
    X, s = draw(8000)
    begin = 1.7e9 + 1e7 * np.random.default_rng(1).standard_normal(len(s))
    times = np.column_stack([begin, begin + 600 * X[:, 0], X[:, 1:]])
    risks = [PULogisticRegression().fit(data, s).risk_ for data in (times, X)]
    assert risks[0] == pytest.approx(risks[1], abs=1e-3)


@pytest.mark.parametrize(("n", "c"), [(1000, 0.7), (20_000, 0.3), (100_000, 0.1)])
@pytest.mark.parametrize("seed", range(3))
def test_noise_leaves_c_vague(n, c, seed):
    X, s = draw(n, np.zeros(10), c=c, seed=seed)
    with pytest.warns(UncertainFrequencyWarning):
        low, high = PULogisticRegression().fit(X, s).label_frequency_interval()
    assert low < c < high


def test_estimates_lie_inside_their_intervals_when_nearly_all_are_positive():
    X, s = draw(30_000, np.full(10, 0.6), intercept=4.5)
    model = PULogisticRegression().fit(X, s)
    low, high = model.coef_interval().T
    assert ((low < model.coef_) & (model.coef_ < high)).all()
    assert model.class_prior_ > 0.9


def test_the_profile_is_traced_next_to_the_lower_bound_of_c():
    X, s = draw(30_000, np.full(10, 0.6), intercept=5.0)
    model = PULogisticRegression(1.0).fit(X, s)
    best = reference.objective(X, s, reference.parameters(model), 1.0)
    for end in model.label_frequency_interval():
        there = PULogisticRegression(1.0, label_frequency=end).fit(X, s)
        value = reference.objective(X, s, reference.parameters(there), 1.0)
        assert 2 * len(s) * (value - best) == pytest.approx(3.84, abs=0.4)


def test_lbfgs_admits_stopping_short_on_collinear_columns():
    rng = np.random.default_rng(1)
    year = rng.uniform(2000, 2020, 5000)
    s = rng.random(5000) < 0.4 * expit(2 - 2 * ((year - 2010) / 5) ** 2)
    X = np.column_stack([year, year**2])
    with pytest.warns(ConvergenceWarning, match="another solver"):
        model = JointClassifier("lbfgs").fit(X, s)
    assert not model.converged_
    assert model.risk_ > JointClassifier().fit(X, s).risk_ + 0.01


@pytest.mark.parametrize("model", [JointClassifier("mm"), PULogisticRegression(np.inf)])
def test_a_warm_start_that_ran_off_is_dropped(model):
    X, s = draw(1500)
    cold = model.fit(X, s).risk_
    with pytest.warns(ConvergenceWarning, match="run off"):
        model.fit(X, X[:, 0] - X[:, 1] > 0)
    assert model.set_params(warm_start=True).fit(X, s).risk_ == pytest.approx(
        cold, abs=1e-8
    )


def test_a_tolerance_of_zero_stops_when_nothing_moves():
    assert JointClassifier(tol=0).fit(*draw(1000)).n_iter_ < 1000


def test_a_step_that_an_outlier_spoils_gives_no_node_the_whole_posterior():
    """Its promised gain once counted as evidence, for an interval 0.007 wide."""
    rng, n = np.random.default_rng(2), 30_000
    X = rng.normal(size=(n, 50))
    X[:, 25:] = X[:, :25] + 1e-5 * rng.normal(size=(n, 25))
    s = rng.random(n) < 0.4 * expit(X[:, :5].sum(axis=1) - 1)
    for j in range(50):
        X[rng.integers(n, size=5), j] = 1000
    low, high = PULogisticRegression().fit(X, s).label_frequency_interval()
    assert low < 0.4 < high
    assert high - low > 0.025
