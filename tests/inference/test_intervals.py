"""Intervals against SciPy, closed forms and repeated sampling, and the summary."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binomtest, chi2, norm
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from pufast import ElkanNoto, PULogisticRegression, PUSmoothClassifier
from pufast._design.moments import memory_design
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._solvers.minimize import null_model
from pufast._solvers.newton import Newton
from pufast._solvers.result import Status
from pufast.datasets import make_pu_classification, make_pu_table

pytestmark = pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")

COEF = np.array([2.0, -1.0, 0.0])
both_kinds = pytest.mark.parametrize("C", ["auto", np.inf])


def simulate(n, c=0.5, seed=0):
    return make_pu_classification(n, 3, label_frequency=c, coef=COEF, random_state=seed)


@pytest.mark.parametrize(("n", "C"), [(800, np.inf), (800, 3.0), (30_000, np.inf)])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.99])
def test_the_interval_of_c_is_the_likelihood_ratio_set(n, C, level):
    X, s, _ = simulate(n)
    model = PULogisticRegression(C).fit(X, s)
    best = reference.tight_minimum(X, s, C).fun
    for end in model.label_frequency_interval(level):
        deviance = 2 * n * (reference.tight_minimum(X, s, C, c=end).fun - best)
        assert np.sqrt(deviance) == pytest.approx(np.sqrt(chi2.ppf(level, 1)), abs=0.06)


@pytest.mark.parametrize(("n", "p"), [(800, 3), (40_000, 40)])
def test_coefficient_intervals_come_from_the_joint_hessian(n, p):
    X, s, _ = make_pu_classification(n, p, random_state=0)
    X = 3 * X + 2
    model = PULogisticRegression(np.inf).fit(X, s)
    hessian = reference.derivatives(X, s, reference.parameters(model))[1]
    half = norm.ppf(0.95) * np.sqrt(np.diag(np.linalg.inv(n * hessian)))[:p]
    low, high = model.coef_interval(0.9).T
    assert_allclose((high - low) / 2, half, rtol=0.02)
    assert_allclose((high + low) / 2, model.coef_[0], atol=1e-9)


@both_kinds
def test_intervals_cover_in_repeated_samples(C):
    hits = []
    for seed in range(400):
        X, s, _ = simulate(2000, 0.4, seed)
        model = PULogisticRegression(C).fit(X, s)
        ends = np.vstack(
            [
                model.coef_interval(0.8),
                model.label_frequency_interval(0.8),
                model.class_prior_interval(0.8),
            ]
        )
        truth = [*COEF, 0.4, 0.5]
        hits.append((ends[:, 0] <= truth) & (truth <= ends[:, 1]))
    assert_allclose(np.mean(hits, axis=0), 0.8, atol=0.065)


def test_the_prior_is_as_sure_as_a_proportion_when_classes_separate():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 1)) + rng.choice([-3, 3], (20_000, 1))
    y = rng.random(20_000) < expit(6 * X[:, 0])
    model = PULogisticRegression().fit(X, y & (rng.random(20_000) < 0.3))
    low, high = model.class_prior_interval()
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(0.25 / 20_000), rel=0.25)


@both_kinds
def test_known_quantities_have_no_spread(C):
    X, s, _ = simulate(1000)
    wilson = np.array(binomtest(int(s.sum()), 1000).proportion_ci(method="wilson"))
    model = PULogisticRegression(C, label_frequency=0.5).fit(X, s)
    assert model.label_frequency_interval() == (0.5, 0.5)
    assert_allclose(model.class_prior_interval(), wilson / 0.5)
    model = PULogisticRegression(C, class_prior=0.5).fit(X, s)
    assert_allclose(model.class_prior_interval(), 0.5)
    assert_allclose(model.label_frequency_interval(), wilson / 0.5)


def test_c_on_its_bound_has_a_one_sided_interval():
    X, _, y = simulate(1000, seed=1)
    with pytest.warns(ConvergenceWarning, match="bound"):
        model = PULogisticRegression(0.01).fit(X, y)
    low, high = model.label_frequency_interval()
    assert 0.8 < low < high == 1


@both_kinds
def test_intervals_nest_and_survive_pickling(C):
    model = pickle.loads(pickle.dumps(PULogisticRegression(C).fit(*simulate(500)[:2])))
    for method in ("label_frequency_interval", "class_prior_interval", "coef_interval"):
        widths = [
            np.diff(getattr(model, method)(level)) for level in (0.01, 0.9, 0.9999)
        ]
        assert (np.diff(widths, axis=0) > 0).all()
        with pytest.raises(ValueError, match="level"):
            getattr(model, method)(95)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("options", "p", "reason"),
    [
        ({"C": 1.0, "max_iter": 1}, 3, "did not converge"),
        ({"C": 1.0, "label_frequency": 0.5}, 1001, "1,000 features"),
        ({"label_frequency": ElkanNoto()}, 3, "another estimator"),
    ],
)
def test_undefined_intervals_say_why(options, p, reason):
    X, s, _ = make_pu_classification(200, p, random_state=0)
    model = PULogisticRegression(**options).fit(X, s)
    for method in (model.label_frequency_interval, model.coef_interval):
        with pytest.raises(ValueError, match=reason):
            method()
    assert reason in " ".join(model.summary().split())


def test_unfitted_models_have_no_intervals():
    with pytest.raises(NotFittedError):
        PULogisticRegression().summary()


@both_kinds
def test_summary_reports_the_fit(C):
    X, s, y = simulate(3000)
    model = PULogisticRegression(C).fit(pd.DataFrame(X, columns=["age", "b", "c"]), s)
    lines = model.summary(0.9).replace(",", "").splitlines()

    def numbers(name):
        (line,) = (line for line in lines if line.startswith(name))
        return [float(cell) for cell in line.removeprefix(name).split()]

    estimate, error, *ends = numbers("age")
    assert_allclose(
        [estimate, *ends], [model.coef_[0, 0], *model.coef_interval(0.9)[0]], 1e-3
    )
    assert error == pytest.approx((ends[1] - ends[0]) / (2 * 1.645), rel=0.03)
    assert_allclose(
        numbers("label frequency c")[1:], model.label_frequency_interval(0.9), 1e-3
    )
    hidden, low, high = numbers("hidden positives")
    assert hidden == pytest.approx(model.unlabeled_prior_ * (s == 0).sum(), abs=1)
    assert low < (y - s).sum() < high
    assert repr(model.summary()) == model.summary()


def test_a_profile_node_renews_its_hessian_before_its_few_steps_run_out():
    """With 500 features a Hessian is worth 26 steps, and a node has only 20."""
    X, s, _ = make_pu_classification(5000, 500, correlation=0.95, random_state=0)
    design = memory_design(X, s == 1)
    solver = Newton(Objective(design, elastic_net(design, 1)), 1e-3, 20)
    solver.guess_hessian(np.eye(502))
    assert solver.solve(null_model(design, 1)).status == Status.CONVERGED


@pytest.mark.parametrize("seed", [0, 11])
def test_a_peak_between_two_nodes_gets_one_of_its_own(seed):
    """Without it the spline is cut off, and the interval is a third too wide."""
    X, s, _ = make_pu_table(10_000, random_state=seed)
    low, high = PUSmoothClassifier().fit(X, s).label_frequency_interval()
    assert 0.06 < high - low < 0.08
