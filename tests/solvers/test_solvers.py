"""Every solver reaches the minimum that SciPy finds, by the path the paper gives."""

from pathlib import Path

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from pufast import JointClassifier, PULogisticRegression
from pufast._design.moments import memory_design
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._solvers.newton import Scoring
from pufast.datasets import hide_labels, make_pu_classification

DIABETES = Path(__file__).parents[3] / "shared/data/uci/diabetes.csv.gz"
SOLVERS = {
    "newton": lambda **k: PULogisticRegression(**{"C": np.inf} | k),
    "cccp": lambda **k: JointClassifier("cccp", **k),
    "mm": lambda **k: JointClassifier("mm", **k),
    "lbfgs": lambda **k: JointClassifier("lbfgs", **k),
    "plain cccp": lambda **k: JointClassifier("cccp", accelerate=False, **k),
    "plain mm": lambda **k: JointClassifier("mm", accelerate=False, **k),
}
every_solver = pytest.mark.parametrize("make", SOLVERS.values(), ids=SOLVERS)


def simulate(n=1500, p=4, c=0.5, seed=0):
    coef = np.resize([2.0, -1.5, 1.0], p) * np.sqrt(4 / p)
    return make_pu_classification(
        n, p, label_frequency=c, coef=coef, correlation=0.3, random_state=seed
    )[:2]


@pytest.fixture(scope="module", params=["simulated", "diabetes"])
def data(request):
    if request.param == "simulated":
        return simulate(600)
    if not DIABETES.exists():
        pytest.skip("the diabetes data is not beside the checkout")
    table = np.loadtxt(DIABETES, delimiter=",", skiprows=1)
    return scale(table[:, :-1]), hide_labels(table[:, -1], 0.5, random_state=0)


@every_solver
@pytest.mark.parametrize("C", [np.inf, 1.0])
@pytest.mark.parametrize("c", [None, 0.5])
def test_minimum_is_scipys(make, data, C, c):
    model = make(C=C, label_frequency=c).fit(*data)
    theta = reference.parameters(model)
    assert model.converged_
    assert model.risk_ == pytest.approx(reference.risk(*data, theta), abs=1e-10)
    best = reference.tight_minimum(*data, C, c).fun
    assert reference.objective(*data, theta, C) == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize(("c", "C"), [(0.5, np.inf), (0.7, 0.1), (1.0, np.inf)])
def test_dccp_reaches_the_minimum_at_fixed_c(data, c, C):
    pytest.importorskip("dccp")
    model = JointClassifier("dccp", C=C, label_frequency=c).fit(*data)
    found = reference.objective(*data, reference.parameters(model), C)
    assert model.converged_
    assert found == pytest.approx(reference.tight_minimum(*data, C, c).fun, abs=1e-6)


def test_dccp_estimates_c():
    pytest.importorskip("dccp")
    X, s = simulate(200, 2, c=0.7)
    model = JointClassifier("dccp", C=5.0, tol=1e-4).fit(X, s)
    found = reference.objective(X, s, reference.parameters(model), 5.0)
    assert found == pytest.approx(reference.tight_minimum(X, s, 5.0).fun, abs=1e-4)
    assert (np.diff(model.risk_history_) <= 1e-12).all()


def test_dccp_equality_form_stops_short_towards_its_start():
    pytest.importorskip("dccp")
    X, s = simulate(200, 2, c=0.3)
    short = JointClassifier("dccp", label_frequency=0.3, dccp_form="equality").fit(X, s)
    full = JointClassifier(label_frequency=0.3).fit(X, s)
    assert full.risk_ + 1e-5 < short.risk_ < short.risk_history_[0]
    assert np.linalg.norm(short.coef_) < np.linalg.norm(full.coef_)


@pytest.mark.parametrize("solver", ["cccp", "mm"])
def test_plain_iterations_are_the_papers(solver):
    X, s = simulate(400)
    A = reference.with_ones(X)
    b, frequencies = np.zeros(5), [(s.mean() + 1) / 2]
    for _ in range(3):
        c = minimize_scalar(
            lambda c, b=b: reference.risk(X, s, np.append(b, c)),
            bounds=(1e-3, 1),
            options={"xatol": 1e-10},
        ).x
        frequencies.append(c)
        for _ in range(2):
            target = s + (1 - s) * expit(A @ b + np.log(1 - c))
            if solver == "mm":
                b = b - np.linalg.solve(A.T @ A / 4, A.T @ (expit(A @ b) - target))
            else:
                b = minimize(
                    lambda b, t=target: np.mean(np.logaddexp(0, A @ b) - t * (A @ b)),
                    b,
                    jac=lambda b, t=target: A.T @ (expit(A @ b) - t) / len(A),
                    tol=1e-11,
                ).x
    model = JointClassifier(solver, accelerate=False, max_iter=3, max_inner_iter=2)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(X, s)
    assert_allclose(model.label_frequency_history_, frequencies, atol=1e-6)
    assert_allclose(reference.parameters(model)[:-1], b, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    solver=st.sampled_from(["cccp", "mm", "lbfgs"]),
    restart=st.booleans(),
    C=st.sampled_from([np.inf, 1.0]),
    c=st.floats(0.15, 1),
    seed=st.integers(0, 10_000),
)
def test_risk_never_rises(solver, restart, C, c, seed):
    X, s = simulate(200, 3, c, seed)
    model = JointClassifier(solver, C=C, restart=restart).fit(X, s)
    assert (np.diff(model.risk_history_) <= 1e-12).all()
    assert len(model.risk_history_) == model.n_iter_ + 1
    final = reference.objective(X, s, reference.parameters(model), C)
    assert model.risk_history_[-1] == pytest.approx(final, abs=1e-9)


@every_solver
def test_known_parameters_are_recovered(make):
    coef = [2.0, -1.0, 0.5]
    X, s, y = make_pu_classification(
        60_000, 3, label_frequency=0.4, coef=coef, intercept=-0.5, random_state=1
    )
    model = make().fit(X, s)
    assert_allclose(reference.parameters(model)[:-1], [*coef, -0.5], atol=0.12)
    assert model.label_frequency_ == pytest.approx(0.4, abs=0.02)
    assert model.class_prior_ == pytest.approx(y.mean(), abs=0.02)
    assert model.unlabeled_prior_ == pytest.approx(y[s == 0].mean(), abs=0.02)


@every_solver
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_c_of_one_is_logistic_regression(make, fit_intercept):
    X, s = simulate()
    options = {"C": 0.05, "fit_intercept": fit_intercept}
    model = make(label_frequency=1.0, **options).fit(X + 1, s)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)
    peer.fit(X + 1, s)
    assert_allclose(model.coef_, peer.coef_, atol=5e-5)
    assert_allclose(model.intercept_, peer.intercept_, atol=5e-5)


@every_solver
def test_constant_and_duplicated_columns_change_nothing(make):
    X, s = simulate()
    padded = np.column_stack([X, np.full(len(X), 0.1), X[:, 0], np.zeros(len(X))])
    model = make().fit(padded, s)
    assert model.converged_
    assert_allclose(
        model.predict_proba(padded), make().fit(X, s).predict_proba(X), 0, 1e-4
    )


@every_solver
def test_a_feature_seen_only_in_unlabeled_rows_runs_off(make):
    X, s = simulate()
    rare = np.zeros(len(X))
    rare[np.flatnonzero(s == 0)[:30]] = 1
    with pytest.warns(ConvergenceWarning, match="C"):
        assert not make().fit(np.column_stack([X, rare]), s).converged_


def test_a_labeled_third_does_not_stop_the_descent_at_once():
    # From b = 0 the first step gives c = 2/3, which is also the starting value.
    X, s = simulate(c=0.7)
    keep = np.concatenate([np.flatnonzero(s)[:300], np.flatnonzero(s == 0)[:600]])
    best = reference.tight_minimum(X[keep], s[keep]).fun
    assert JointClassifier().fit(X[keep], s[keep]).risk_ == pytest.approx(
        best, abs=1e-8
    )


def test_warm_start_resumes():
    X, s = simulate()
    model = PULogisticRegression(C=1.0, warm_start=True).fit(X, s)
    before = model.coef_
    assert model.fit(X, s).n_iter_ == 1
    assert_allclose(model.coef_, before, atol=1e-7)
    assert model.fit(X[:, :2], s).coef_.shape == (1, 2)


@pytest.mark.parametrize("trouble", ["none", "sorted", "rare labels", "rare features"])
@pytest.mark.parametrize("C", [1.0, np.inf])
def test_large_fits_reach_the_minimum_from_a_subsample(trouble, C):
    X, s = simulate(60_000, 30, c=0.015 if trouble == "rare labels" else 0.3)
    if trouble == "sorted":
        order = np.lexsort([X[:, 0], s])
        X, s = X[order], s[order]
    if trouble == "rare features":
        X[:, -5:] *= np.random.default_rng(0).random((len(X), 5)) < 1e-3
    model = PULogisticRegression(C=C, n_threads=2).fit(X, s)
    theta = reference.parameters(model)
    gradient, hessian = reference.derivatives(X, s, theta)
    gradient[:-2] += theta[:-2] / (C * len(X))
    hessian[:-2, :-2] += np.eye(30) / (C * len(X))
    assert model.converged_
    assert np.linalg.eigvalsh(hessian)[0] > 0
    assert gradient @ np.linalg.solve(hessian, gradient) / 2 < 1e-9
    assert_array_equal(
        PULogisticRegression(C=C, n_threads=1).fit(X, s).coef_, model.coef_
    )


def test_many_features_cross_a_region_that_is_not_convex():
    X, s = simulate(1200, 140, c=0.3)
    model = PULogisticRegression(C=1).fit(X, s)
    gradient, hessian = reference.derivatives(
        X, s, theta := reference.parameters(model)
    )
    gradient[:-2] += theta[:-2] / len(X)
    hessian[:-2, :-2] += np.eye(140) / len(X)
    assert model.converged_
    assert np.linalg.eigvalsh(hessian)[0] > 0
    assert gradient @ np.linalg.solve(hessian, gradient) / 2 < 1e-9


@pytest.mark.parametrize("c", [None, 0.4])
def test_scoring_finds_scipys_minimum(c):
    X, s = simulate(2000, 12, c=0.4)
    design = memory_design(X, s == 1)
    objective = Objective(design, elastic_net(design, 1.0, 0.0), free_c=c is None)
    start = design.from_model(np.full(12, 0.1), 0.0, np.log(c or 0.6))
    found = Scoring(objective, 1e-7, 3).solve(start)
    assert found.value == pytest.approx(
        reference.tight_minimum(X, s, 1, c).fun, abs=1e-9
    )


def test_standard_errors_come_from_a_hessian_at_the_minimum():
    X, s = simulate(9000, 40, c=0.3)
    model = PULogisticRegression(C=1).fit(X, s)
    hessian = len(X) * reference.derivatives(X, s, reference.parameters(model))[1]
    hessian[:-2, :-2] += np.eye(40)
    errors = np.sqrt(np.linalg.inv(hessian).diagonal()[:-2])
    assert_allclose(np.ptp(model.coef_interval(), axis=1) / 3.92, errors, rtol=0.02)
