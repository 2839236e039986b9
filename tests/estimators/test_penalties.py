"""The lasso and the elastic net, against other solvers and optimality conditions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from processes import output, posix_only, python
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pufast import PULogisticRegression

PULASSO = Path(__file__).parents[3] / "shared/data/real_pu"
STORAGE = {"dense": np.asarray, "sparse": sparse.csr_array}
every_storage = pytest.mark.parametrize("store", STORAGE.values(), ids=STORAGE)


def simulate(n, p, density=1.0, c=0.5, seed=0):
    """Correlated, uncentred columns, of which the first four are full and matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0.3, 1, (n, p)) + 0.5 * rng.normal(size=(n, 1))
    X[:, 4:] *= rng.random((n, p - 4)) < density
    return X, 1 * (rng.random(n) < c * expit(X[:, :4] @ [2, -2, 1.5, -1]))


def violation(model, X, s, weight=None):
    """How far the fit is from the optimality conditions, per unit of weight."""
    w = np.ones(len(s)) if weight is None else weight
    coef, c, ratio = model.coef_[0], model.label_frequency_, model.l1_ratio
    z = X @ coef + model.intercept_[0]
    in_log_c = w * np.where(s, -1, c * expit(z) / (1 - c + c * expit(-z)))
    in_z = in_log_c * expit(-z)
    slope = X.T @ in_z + (1 - ratio) * coef / model.C
    pull = ratio / model.C
    gaps = [*np.where(coef, abs(slope + pull * np.sign(coef)), abs(slope) - pull)]
    if model.fit_intercept:
        gaps.append(abs(in_z.sum()))
    if model.label_frequency is None:
        gaps.append(abs(in_log_c.sum()) if c < 1 else in_log_c.sum())
    return max(gaps) / w.sum()


@every_storage
@pytest.mark.parametrize(("design", "file"), [("dense", ""), ("sparse", "_sparse")])
def test_the_coefficients_that_pulasso_expects(design, file, store):
    if not PULASSO.is_dir():
        pytest.skip("PUlasso's data is not in ../shared/data/real_pu")
    table = pd.read_csv(PULASSO / f"simulPU{file}.csv.gz")
    X = table.iloc[:, :5].to_numpy()
    scale = X.std(axis=0)  # PUlasso penalises standardised coefficients
    expected = pd.read_csv(PULASSO / "simulPU_expected.csv.gz")
    rows = expected[expected["design"] == design].iloc[:, 1:].to_numpy()
    assert len(rows) == 5
    for prior, penalty, *coef in rows:
        model = PULogisticRegression(
            1 / (len(X) * penalty),
            1,
            class_prior=prior,
            sampling="case-control",
            tol=1e-8,
        ).fit(store(X / scale), table["s"])
        found = np.append(model.intercept_, model.coef_[0] / scale)
        assert_allclose(found, coef, atol=1e-5, rtol=0)


@every_storage
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize("shape", [(200, 8), (60, 150)], ids=str)
def test_cvxpy_agrees_at_c_1(shape, l1_ratio, store):
    cp = pytest.importorskip("cvxpy")
    X, s = simulate(*shape, density=0.4, c=1)
    weight, C = np.arange(len(s)) % 4 / 2, 0.7
    coef, intercept = cp.Variable(shape[1]), cp.Variable()
    z = X @ coef + intercept
    loss = weight @ (cp.logistic(z) - cp.multiply(s, z))
    penalty = l1_ratio * cp.norm1(coef) + (1 - l1_ratio) / 2 * cp.sum_squares(coef)
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-11)
    cp.Problem(cp.Minimize(C * loss + penalty)).solve("CLARABEL", **tight)
    model = PULogisticRegression(C, l1_ratio, label_frequency=1.0, tol=1e-8)
    model.fit(store(X), s, weight)
    assert_allclose(model.coef_[0], coef.value, atol=1e-5)
    assert_allclose(model.intercept_, intercept.value, atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_saga_agrees_at_c_1(l1_ratio, fit_intercept):
    X, s = simulate(300, 20, c=1)
    shared = {"C": 0.1, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    saga = LogisticRegression(solver="saga", tol=1e-11, max_iter=10**4, **shared)
    if saga.get_params().get("penalty") == "l2":  # before scikit-learn 1.8
        saga.set_params(penalty="elasticnet")
    saga.set_params(random_state=0).fit(X, s)
    model = PULogisticRegression(label_frequency=1.0, tol=1e-9, **shared).fit(X, s)
    assert_allclose(model.coef_, saga.coef_, atol=1e-6)
    assert_allclose(model.intercept_, saga.intercept_, atol=1e-6)
    assert_array_equal(model.coef_ == 0, saga.coef_ == 0)


@pytest.mark.filterwarnings("ignore:The estimate of the label frequency")
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    shape=st.sampled_from([(40, 6), (400, 30), (500, 120), (80, 300), (150, 900)]),
    density=st.sampled_from([0.03, 1.0]),
    C=st.sampled_from([0.01, 0.3, 3.0, 100.0]),
    l1_ratio=st.sampled_from([0.05, 0.5, 1.0]),
    c=st.sampled_from([None, 0.5, 1.0]),
    fit_intercept=st.booleans(),
    store=st.sampled_from([*STORAGE.values()]),
    seed=st.integers(0, 99),
)
def test_any_fit_meets_the_optimality_conditions(
    shape, density, C, l1_ratio, c, fit_intercept, store, seed
):
    X, s = simulate(*shape, density, seed=seed)
    X[:, -1], X[:, -2] = X[:, 0], 3.0  # a duplicate and a constant
    weight = np.arange(len(s)) % 3.0 if seed % 2 else None
    model = PULogisticRegression(
        C, l1_ratio, label_frequency=c, fit_intercept=fit_intercept, tol=1e-7
    ).fit(store(X), s, weight)
    assert model.converged_
    assert violation(model, X, s, weight) < 1e-6


def test_c_is_found_under_a_light_penalty():
    X, s = simulate(20_000, 10, c=0.4)
    model = PULogisticRegression(1.0, 1.0).fit(X, s)
    assert model.label_frequency_ == pytest.approx(0.4, abs=0.03)
    p = model.predict_label_proba(X)[np.arange(len(s)), s]
    assert model.risk_ == pytest.approx(-np.log(p).mean())


@every_storage
def test_no_tolerance_stops_at_the_rounding_error(store):
    X, s = simulate(100, 200, 0.2)
    model = PULogisticRegression(1.0, 0.5, label_frequency=0.5, tol=0).fit(store(X), s)
    assert model.converged_
    assert violation(model, X, s) < 1e-9


@every_storage
@pytest.mark.parametrize("shape", [(20_000, 30), (3000, 700)], ids=str)
def test_threads_change_no_bit(shape, store):
    X, s = simulate(*shape, density=0.1)
    one, three = (
        PULogisticRegression(0.5, 0.5, label_frequency=0.5, n_threads=n).fit(
            store(X), s
        )
        for n in (1, 3)
    )
    assert_array_equal(one.coef_, three.coef_)


def test_a_warm_start_saves_steps():
    X, s = simulate(500, 40)
    model = PULogisticRegression(0.2, 1.0, label_frequency=0.5, warm_start=True)
    cold = model.fit(X, s).n_iter_
    assert model.set_params(C=0.21).fit(X, s).n_iter_ < cold
    assert violation(model, X, s) < 1e-5


def test_auto_points_to_cross_validation(sample):
    with pytest.raises(ValueError, match="PULogisticRegressionCV"):
        PULogisticRegression(l1_ratio=0.5).fit(*sample[:2])


@pytest.mark.parametrize("l1_ratio", [-0.1, 1.1, np.nan, None, "1"])
def test_a_bad_l1_ratio(sample, l1_ratio):
    with pytest.raises(ValueError, match=r"l1_ratio must be a number in \[0, 1\]"):
        PULogisticRegression(1.0, l1_ratio).fit(*sample[:2])


def test_intervals_are_not_defined(sample):
    model = PULogisticRegression(1.0, 1.0).fit(*sample[:2])
    for interval in model.coef_interval, model.label_frequency_interval:
        with pytest.raises(ValueError, match=r"not defined.*L1"):
            interval()
    assert "No intervals" in model.summary()


def test_dask_is_refused_by_name(sample):
    X = pytest.importorskip("dask.array").from_array(sample[0])
    with pytest.raises(TypeError, match=r"Dask.*l1_ratio"):
        PULogisticRegression(1.0, 1.0).fit(X, sample[1])


@pytest.mark.parametrize(
    ("shared", "mean", "fit_intercept"), [(10.0, 0.0, True), (0.0, 50.0, False)]
)
def test_the_lasso_converges_on_columns_that_are_all_alike(shared, mean, fit_intercept):
    """Sweeps alone would crawl here, without conjugate gradients between them."""
    X, s = simulate(2000, 200 if shared else 20)
    X += mean + shared * np.random.default_rng(1).normal(size=(len(X), 1))
    model = PULogisticRegression(1.0, 1.0, fit_intercept=fit_intercept).fit(X, s)
    assert model.converged_


INTERRUPTED_DESCENT = """
import numpy as np
from pufast._solvers.coordinate import MatrixCurvature
from pufast._solvers.coordinate import CoordinateDescent
signal.signal(signal.SIGINT, signal.default_int_handler)
zeros, ones = np.zeros(300), np.ones(300)
curvature = MatrixCurvature(np.eye(300))
descent = CoordinateDescent(curvature, zeros, ones, zeros, zeros, ones)
try:
    signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGINT))
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    descent.solve(-1, np.inf, 2**62)  # a tolerance that is never met
except KeyboardInterrupt:
    print("interrupted")
"""


@posix_only
def test_ctrl_c_stops_the_compiled_descent():
    with python(INTERRUPTED_DESCENT, None) as process:
        assert output(process) == ["interrupted"]
