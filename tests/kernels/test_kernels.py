"""The kernels against NumPy, finite differences and SciPy, on every instruction set."""

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pufast import kernels, show_config
from pufast._design.block import FISHER, SQUARES
from pufast._design.moments import memory_design
from pufast._kernels import runtime
from pufast._objective import Objective
from pufast._solvers.quadratic import is_positive_definite


@pytest.fixture(autouse=True, scope="module", params=runtime.AVAILABLE)
def instruction_set(request):
    before = runtime.instruction_set()
    runtime.use_instruction_set(request.param)
    yield request.param
    runtime.use_instruction_set(before)


def draw(n, p, seed=0, c=0.6):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    theta = np.append(rng.standard_normal(p + 1) / np.sqrt(p), c)
    s = rng.random(n) < c * expit(reference.with_ones(X) @ theta[:-1])
    return X, s, theta, rng.random(n) + 0.1


def split(theta):
    return theta[:-2], theta[-2], theta[-1]


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "column slice": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "csr": sparse.csr_array,
    "csr int64": long_indices,
}


def test_config_names_the_kernels_in_use(instruction_set, capsys):
    assert "baseline" in runtime.AVAILABLE
    show_config()
    assert f"instruction set: {instruction_set}" in capsys.readouterr().out


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    n=st.integers(1, 400),
    p=st.integers(1, 23) | st.integers(19, 33),  # from 20, rows are read in place
    c=st.sampled_from([1e-3, 0.3, 0.999, 1.0]),
    layout=st.sampled_from(sorted(LAYOUTS)),
    dtype=st.sampled_from([np.float64, np.float32]),
    weighted=st.booleans(),
)
def test_sums_match_numpy(n, p, c, layout, dtype, weighted):
    X, s, theta, weight = draw(n, p, seed=n + p, c=c)
    X = (X * (np.abs(X) > 0.3)).astype(dtype)
    weight = weight if weighted else None
    arguments = (LAYOUTS[layout](X), s, *split(theta))
    gradient, hessian = reference.derivatives(X, s, theta, weight)
    value = reference.risk(X, s, theta, weight)

    found = kernels.risk_gradient_hessian(*arguments, sample_weight=weight)
    assert_allclose(found[0], value, rtol=1e-11)
    assert_allclose(found[1], gradient, rtol=1e-10, atol=1e-12)
    assert_allclose(found[2], hessian, rtol=1e-9, atol=1e-11)
    assert kernels.risk(*arguments, sample_weight=weight) == pytest.approx(value, 1e-11)
    found = kernels.risk_gradient(*arguments, sample_weight=weight)
    assert_allclose(found[1], gradient, rtol=1e-10, atol=1e-12)

    A = reference.with_ones(X)
    sigma = expit(A @ theta[:-1])
    hidden = ~s * (1 - c) * sigma / (1 - c * sigma)
    assert_allclose(
        kernels.cccp_linear_term(*arguments, sample_weight=weight),
        np.average(hidden[:, None] * A, axis=0, weights=weight),
        rtol=1e-9,
        atol=1e-13,
    )


def test_derivatives_match_finite_differences():
    X, s, theta, _ = draw(300, 4)
    _, gradient, hessian = kernels.risk_gradient_hessian(X, s, *split(theta))
    for j, step in enumerate(1e-6 * np.eye(len(theta))):
        above = kernels.risk_gradient(X, s, *split(theta + step))
        below = kernels.risk_gradient(X, s, *split(theta - step))
        assert (above[0] - below[0]) / 2e-6 == pytest.approx(gradient[j], abs=1e-8)
        assert_allclose((above[1] - below[1]) / 2e-6, hessian[j], atol=1e-8)


@pytest.mark.parametrize("c", [1e-6, 0.5, 1 - 1e-12, 1.0])
@pytest.mark.parametrize("labeled", [0, 1])
def test_extreme_scores_are_finite_and_accurate(c, labeled):
    sizes = [0, 1e-9, 0.3, 5, 36, 40, 299, 301, 700, 750, 1e4]
    for z in [sign * size for size in sizes for sign in (-1, 1)]:
        value, gradient, hessian = kernels.risk_gradient_hessian(
            [[z]], [labeled], [1.0], 0.0, c
        )
        assert np.isfinite(gradient).all()
        assert np.isfinite(hessian).all()
        if labeled:
            exact, slope = np.logaddexp(0, -z) - np.log(c), -expit(-z)
        elif c == 1:
            exact, slope = np.logaddexp(0, z), expit(z)
        else:
            odds = c * expit(z) / (expit(-z) + (1 - c) * expit(z))
            exact, slope = np.log1p(odds), odds * expit(-z)
        assert value == pytest.approx(exact, rel=1e-12, abs=1e-100)
        assert gradient[1] == pytest.approx(slope, rel=1e-12, abs=1e-100)


@pytest.mark.parametrize("layout", ["C", "Fortran", "csr"])
@pytest.mark.parametrize("shape", [(60_001, 7), (3000, 150)])
def test_same_bits_on_any_number_of_threads(layout, shape):
    X, s, theta, weight = draw(*shape)
    results = [
        kernels.risk_gradient_hessian(
            LAYOUTS[layout](X), s, *split(theta), sample_weight=weight, n_threads=k
        )
        for k in (1, 2, 3)
    ]
    assert_allclose(
        results[0][2], reference.derivatives(X, s, theta, weight)[1], 0, 1e-12
    )
    for result in results[1:]:
        for found, expected in zip(result, results[0], strict=True):
            assert_array_equal(found, expected)


@pytest.mark.parametrize("layout", ["C", "csr"])
def test_objective_works_in_standardised_coordinates(layout):
    X, s, theta, weight = draw(333, 6)
    X = X * [1, 10, 0.1, 1, 1, 1e3] + [0, 5, 0, 1, 0, 1e9]
    mean = np.average(X, axis=0, weights=weight)
    Z = (X - mean) / np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weight))
    objective = Objective(memory_design(LAYOUTS[layout](X), s, weight))
    at = np.append(theta[:-1], np.log(theta[-1]))

    value, _, hessian = objective.hessian(at)
    assert value == pytest.approx(reference.risk(Z, s, theta, weight))
    expected = reference.derivatives(Z, s, theta, weight)[1]
    assert_allclose(hessian[:-1, :-1], expected[:-1, :-1], atol=1e-9)

    A, sigma = reference.with_ones(Z), expit(reference.with_ones(Z) @ theta[:-1])
    w = weight / weight.sum()
    scores = np.column_stack([(1 - sigma)[:, None] * A, np.ones(len(A))])
    odds = theta[-1] * sigma / (1 - theta[-1] * sigma)
    fisher = scores.T @ ((w * odds)[:, None] * scores)
    assert_allclose(objective.hessian(at, FISHER)[2], fisher, atol=1e-9)
    squares = objective.hessian(at, SQUARES)[2]
    assert_allclose(squares[:-1, :-1], A.T @ (w[:, None] * A), atol=1e-9)
    direction = np.arange(8.0)
    assert_allclose(objective.product(at, direction), hessian @ direction, atol=1e-12)


@pytest.mark.parametrize("m", [1, 2, 5, 8, 9, 17, 43])
def test_cholesky_finds_the_edge_of_definiteness(m):
    A = np.random.default_rng(m).standard_normal((m, m + 2))
    least = np.linalg.eigvalsh(A @ A.T)[0]
    assert is_positive_definite(A @ A.T - 0.999 * least * np.eye(m))
    assert not is_positive_definite(A @ A.T - 1.001 * least * np.eye(m))


@pytest.mark.parametrize("start", [1e-4, 0.5, 1.0])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, -3), (40, 0), (1, 9)])
def test_optimal_label_frequency_matches_scipy(start, scale, shift):
    X, s, theta, _ = draw(500, 3)
    b = theta[:-1] * scale + [0, 0, 0, shift]
    expected = minimize_scalar(
        lambda c: reference.risk(X, s, np.append(b, c)),
        bounds=(1e-6, 1),
        options={"xatol": 1e-10},
    ).x
    found = kernels.optimal_label_frequency(X, s, b[:-1], b[-1], start)
    assert found == pytest.approx(expected, abs=1e-6)


def test_one_step_in_c_is_newtons():
    X, s, theta, _ = draw(500, 3)
    gradient, hessian = reference.derivatives(X, s, theta)
    found = kernels.optimal_label_frequency(X, s, *split(theta), max_iter=1)
    assert found == pytest.approx(theta[-1] - gradient[-1] / hessian[-1, -1])


def test_irls_is_logistic_regression():
    X, s, _, weight = draw(400, 5)
    peer = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12)
    peer.fit(X + 3, s, sample_weight=weight)
    coef, intercept, converged = kernels.irls(X + 3, s, C=0.1, sample_weight=weight)
    assert converged
    assert_allclose(coef, peer.coef_[0], atol=1e-8)
    assert intercept == pytest.approx(peer.intercept_[0], abs=1e-8)
    assert not kernels.irls(X, X[:, 0] > 0)[2]


def test_kernels_compose_into_cccp():
    X, s, _, _ = draw(800, 3)
    X = X + 1
    coef, intercept = np.zeros(3), 0.0
    for _ in range(100):
        term = kernels.cccp_linear_term(X, s, coef, intercept, 0.6)
        coef, intercept, _ = kernels.irls(X, s, term, coef=coef, intercept=intercept)
    expected = reference.tight_minimum(X, s, c=0.6).x
    assert_allclose([*coef, intercept], expected[:-1], atol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        kernels.risk,
        kernels.risk_gradient,
        kernels.risk_gradient_hessian,
        kernels.cccp_linear_term,
        kernels.optimal_label_frequency,
    ],
)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1.0, np.nan], [0, 1]]}, "Column 1 of X contains NaN"),
        ({"X": [[1.0, 0], [-np.inf, 1]]}, "Column 0 of X contains infinity"),
        ({"X": [1.0, 2.0]}, "2D array"),
        ({"s": [0, 2]}, "s must hold 1"),
        ({"s": [0, 1, 1]}, "inconsistent numbers"),
        ({"coef": [1.0]}, "coef has shape"),
        ({"intercept": np.nan}, "intercept contains NaN"),
        ({"c": 0.0}, "c must be"),
        ({"c": 1.5}, "c must be"),
        ({"sample_weight": [1, -1]}, "negative"),
        ({"sample_weight": [0, 0]}, "zero"),
        ({"n_threads": 0}, "n_threads"),
    ],
)
def test_bad_arguments_are_named(function, change, message):
    good = {"X": np.eye(2), "s": [1, 0], "coef": [1, 1], "intercept": 0, "c": 0.5}
    with pytest.raises(ValueError, match=message):
        function(**good | change)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("row", [0, 1])
def test_the_risk_refuses_an_entry_whose_loss_would_be_finite(form, value, row):
    X = np.eye(2)
    X[row, 1] = value
    with pytest.raises(ValueError, match="Column 1 of X contains"):
        kernels.risk(form(X), [1, 0], [1, 1], 0, 0.5)
