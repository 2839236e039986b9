"""A solver that says it converged is at the minimum that SciPy finds."""

import warnings

import numpy as np
import pytest
import reference
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from pufast import JointClassifier, PULogisticRegression
from pufast._data.data import read
from pufast._design.block import HESSIAN, RISK
from pufast._design.design import Design
from pufast._objective import Objective
from pufast._penalties import elastic_net
from pufast._solvers.joint.dccp import DCCP
from pufast._solvers.joint.descent import coordinate_descent, lbfgs
from pufast._solvers.joint.steps import CCCP, MM, StepInC
from pufast._solvers.newton_cg import NewtonCG
from pufast._solvers.result import Limits, Minimum, Status
from pufast._theta import make_theta
from pufast.datasets import make_pu_classification


def simulate(n=600, p=4, c=0.4, seed=3):
    return make_pu_classification(n, p, label_frequency=c, random_state=seed)[:2]


def fit(model, X, s):
    """Fit, and check that a warning comes exactly when `converged_` is False."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, s)
    warned = any(w.category is ConvergenceWarning for w in caught)
    assert warned != model.converged_
    return model


@pytest.fixture
def widen(monkeypatch):
    """Empty columns change no minimum, but if kept call for the matrix-free solvers."""
    monkeypatch.setattr("pufast._plan._FEW_COLUMNS", 10**6)
    return lambda X: sparse.hstack([X, sparse.csr_array((len(X), 1000))]).tocsr()


def with_near_copy(X, s, gap, c):
    """X with a column `gap` from its first, and the least risk on those columns.

    SciPy is given the difference instead, which spans the same models.
    """
    noise = np.random.default_rng(5).normal(size=len(X))
    best = reference.tight_minimum(np.column_stack([X, noise]), s, c=c).fun
    return np.column_stack([X, X[:, 0] + gap * noise]), best


def risk_of(model, X, s):
    theta = reference.parameters(model)
    return reference.risk(X, s, np.append(theta[: X.shape[1]], theta[-2:]))


class Watched:
    """A source of rows that counts its passes, and lets `spoil` change their sums."""

    def __init__(self, source, spoil):
        self.source, self.spoil, self.passes = source, spoil, 0

    def __getattr__(self, name):
        return getattr(self.source, name)

    def sums(self, output, loss, *args):
        self.passes += 1
        return self.source.sums(output, loss, *args) * self.spoil(output, loss)


def design_of(X, s):
    return read(X, s, None).design(True, 1)


def watched(X, s, spoil=lambda output, loss: 1.0):
    design = design_of(X, s)
    return Design(Watched(design.source, spoil), design.moments, True)


START = make_theta(4, log_c=np.log(0.4))


@pytest.mark.parametrize("solver", ["cccp", "mm"])
@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize("limit", [1, 2, 3, 5, 8, 1000])
def test_inner_solves_cut_short_are_not_taken_for_convergence(solver, restart, limit):
    X, s = simulate(2000, c=0.3, seed=0)
    model = fit(JointClassifier(solver, restart=restart, max_inner_iter=limit), X, s)
    assert model.converged_ or limit < 1000
    assert (np.diff(model.risk_history_) <= 1e-12).all()
    if model.converged_:
        assert risk_of(model, X, s) < reference.tight_minimum(X, s).fun + 1e-8


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize("status", [Status.MAX_ITER, Status.STALLED])
def test_descent_keeps_the_status_of_a_step_that_it_rejects(restart, status):
    class Failing:
        tol = 1e-6

        def solve(self, start):
            return Minimum(start, 10.0, 1, status)

    result = coordinate_descent(
        Objective(design_of(*simulate()), free_c=True),
        START,
        Failing(),
        Limits(1e-6, 20),
        accelerate=True,
        restart=restart,
    )
    assert result.status == status


@pytest.mark.parametrize("accelerate", [True, False])
@pytest.mark.parametrize(
    ("method", "spoil"),
    [
        (CCCP, lambda output, loss: np.nan if output == HESSIAN else 1.0),
        (MM, lambda output, loss: np.nan if output == HESSIAN else 1.0),
    ],
    ids=["IRLS stalls", "NaN bound"],
)
def test_a_failed_bound_is_not_taken_for_convergence(method, spoil, accelerate):
    X, s = simulate()
    objective = Objective(watched(X, s, spoil))
    result = method(objective, 1e-6, 100, accelerate).solve(START)
    assert result.value > reference.tight_minimum(X, s, c=0.4).fun + 1e-3
    assert result.status != Status.CONVERGED


def test_cccp_makes_no_pass_for_its_tangent():
    X, s = simulate()
    design = watched(X, s, lambda output, loss: 1.0 if loss == RISK else np.nan)
    result = CCCP(Objective(design), 1e-6, 100, True).solve(START)
    assert result.status == Status.CONVERGED
    assert result.value < reference.tight_minimum(X, s, c=0.4).fun + 1e-9


@pytest.mark.parametrize(
    "solve",
    [
        lambda objective: CCCP(objective, 1e-6, 100, True).solve(START),
        lambda objective: MM(objective, 1e-6, 100, True).solve(START),
        lambda objective: StepInC(objective, 1e-5, 100).solve(START),
        lambda objective: NewtonCG(objective, 1e-6, 100).solve(START),
        lambda objective: lbfgs(objective, START, Limits(1e-6, 100)),
    ],
    ids=["cccp", "mm", "step in c", "newton-cg", "lbfgs"],
)
def test_nan_is_not_taken_for_convergence(solve):
    design = watched(*simulate(), lambda output, loss: np.nan)
    assert solve(Objective(design)).status == Status.STALLED


def test_dccp_does_not_take_cvxpys_word_for_a_minimum(monkeypatch):
    pytest.importorskip("dccp")
    X, s = simulate()
    near, best = with_near_copy(X, s, 1e-4, 0.4)
    design, short = design_of(near, s), reference.tight_minimum(X, s, c=0.4).x
    start = design.from_model(np.append(short[:4], 0), short[4], np.log(0.4))
    monkeypatch.setattr(DCCP, "_minimize", lambda *_, **__: Status.CONVERGED)
    result = DCCP(Objective(design), 1e-6, 100, "inequality").solve(start)
    assert result.value > best + 1e-3
    assert result.status == Status.STALLED


@pytest.mark.parametrize("solver", ["cccp", "lbfgs"])
@pytest.mark.parametrize("c", [None, 0.4])
@pytest.mark.parametrize("gap", [1, 1e-5, 1e-6])
def test_wide_joint_fits_admit_stopping_short(widen, solver, c, gap):
    X, s = simulate()
    X, best = with_near_copy(X, s, gap, c)
    model = fit(JointClassifier(solver, label_frequency=c), widen(X), s)
    assert model.converged_ or gap < 1
    assert model.converged_ == (risk_of(model, X, s) < best + 1e-6)


@pytest.mark.parametrize("p", [4, 30])
@pytest.mark.parametrize("c", [None, 0.4])
@pytest.mark.parametrize("gap", [1e-3, 1e-4, 1e-5, 1e-6])
def test_newton_cg_reaches_the_minimum_between_nearly_equal_columns(widen, p, c, gap):
    X, s = simulate(2000, p)
    X, best = with_near_copy(X, s, gap, c)
    model = fit(PULogisticRegression(np.inf, label_frequency=c), widen(X), s)
    assert model.converged_
    assert risk_of(model, X, s) == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("tol", [1e-6, 0])
def test_newton_cg_converges_on_columns_that_are_exactly_dependent(widen, tol):
    X, s = simulate()
    X = np.column_stack([X, np.eye(3)[np.arange(len(X)) % 3]])
    best = reference.tight_minimum(X[:, :-1], s).fun
    X = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2]])
    model = fit(PULogisticRegression(np.inf, tol=tol), widen(X), s)
    assert model.converged_
    assert risk_of(model, X, s) == pytest.approx(best, abs=1e-9)


def test_confirming_a_penalised_sparse_fit_takes_few_passes():
    rng = np.random.default_rng(0)
    X = sparse.random(1000, 2000, density=0.01, format="csr", random_state=0)
    design = watched(X, X @ rng.normal(size=2000) + rng.logistic(size=1000) > 2)
    objective = Objective(design, elastic_net(design, 1.0))
    result = NewtonCG(objective, 1e-6, 100).solve(make_theta(2000))
    assert result.status == Status.CONVERGED
    assert design.source.passes <= 23
