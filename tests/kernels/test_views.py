"""The kernels for a basis and for labelling columns, against NumPy and differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit

from pufast._design.block import GRADIENT, GRADIENT_AT, HESSIAN, PRODUCT, RISK, Block
from pufast._design.view import Basis, Labelling, Term, View
from pufast._kernels import runtime
from pufast._solvers.quadratic import inverse_root

RNG = np.random.default_rng(0)
X = RNG.normal(size=(301, 5)) * (RNG.random((301, 5)) < 0.7)
S, W = RNG.random(301) < 0.3, RNG.exponential(size=301)
THETA = np.append(RNG.normal(size=6) / 2, np.log(0.4))
COLUMNS, POINTS, SHARES = (
    np.array([1, 4]),
    RNG.normal(size=(3, 2)),
    np.array([0.2, 0.3, 0.5]),
)


@pytest.fixture(autouse=True, scope="module", params=runtime.AVAILABLE)
def instruction_set(request):
    before = runtime.instruction_set()
    runtime.use_instruction_set(request.param)
    yield
    runtime.use_instruction_set(before)


def loss(theta, pooled):
    """The intercept of the labelling part makes c its mean frequency, or mean odds."""
    coef, slopes, c = theta[:5].copy(), theta[COLUMNS], np.exp(theta[-1])
    coef[COLUMNS] = 0
    link, mean = (np.exp, c / (1 - c)) if pooled else (expit, c)
    level = brentq(
        lambda a: SHARES @ link(a + POINTS @ slopes) - mean, -30, 30, xtol=1e-15
    )
    e, z = link(level + X[:, COLUMNS] @ slopes), X @ coef + theta[5]
    if pooled:
        odds = e * expit(z + np.log1p(-c))
        chance = odds / (1 + odds)
    else:
        chance = e * expit(z)
    return -W @ np.log(np.where(S, chance, 1 - chance))


def differences(function, theta):
    steps = 1e-5 * np.eye(len(theta))
    return np.array([(function(theta + h) - function(theta - h)) / 2e-5 for h in steps])


@pytest.mark.parametrize("pooled", [False, True], ids=["single", "case-control"])
@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csr_array])
def test_labelling(store, pooled):
    view = View(labelling=Labelling(COLUMNS, POINTS, SHARES, pooled))
    block = Block(store(X), S, W, view=view)
    sums = block.sums(HESSIAN, RISK, THETA)
    gradient, hessian = sums[GRADIENT_AT:][:7], sums[GRADIENT_AT + 7 :].reshape(7, 7)
    assert sums[0] == pytest.approx(loss(THETA, pooled), rel=1e-10)
    assert_allclose(gradient, differences(lambda t: loss(t, pooled), THETA), atol=1e-6)

    # The matrix leaves out how the labelling intercept bends with log c.
    exact = np.ones((7, 7), bool)
    exact[6, [*COLUMNS, 6]] = exact[COLUMNS, 6] = False
    found = differences(lambda t: block.sums(GRADIENT, RISK, t)[GRADIENT_AT:], THETA)
    assert_allclose(hessian[exact], found[exact], atol=1e-5)
    direction = np.arange(7.0) - 2
    product = block.sums(PRODUCT, RISK, THETA, direction)[GRADIENT_AT:]
    others = [0, 2, 3, 5, 6]  # a product leaves out the bend in the slopes too
    assert_allclose(product[others], (hessian @ direction)[others])


def test_a_basis():
    codes = np.round(2 * X[:, 1])
    table = np.column_stack([np.where(X[:, 2] > 1, np.nan, X[:, 0]), codes])
    knots, places, fill = (
        np.array([-1, 0.2, 1.5]),
        np.array([0, 0.7, 1]),
        np.full(4, 0.25),
    )
    terms = (
        Term("curve", 0, knots, places, fill),
        Term("gap", 0),
        Term("indicators", 1, np.array([0.0, 2])),
        Term("score", 1, np.array([-1.0, 1]), np.array([2.0, 5])),
        Term("text", 0, np.array([-3.0, 3])),
    )
    factors = np.array([[1, 5, -1], [2, 4, 6]])
    means = np.array([[0.5, 0.2, 9], [0.1, 0.3, 0.4]])
    basis = Basis(terms, factors, means, np.array([2, 3]))

    x, gap = table[:, 0], np.isnan(table[:, 0])
    u = np.interp(x, knots, places)
    curve = np.array(
        [np.interp(x, [-1, 1.5], [0, 1]), u, *np.cos(np.pi * np.outer([2, 3], u))]
    )
    curve[:, gap] = 0.25
    score = 2 * (codes == -1) + 5 * (codes == 1)
    pair = (curve[1] - 0.5) * ((codes == 0) - 0.2)
    triple = (curve[2] - 0.1) * (gap - 0.3) * ((codes == 2) - 0.4)
    others = gap, codes == 0, codes == 2, score, np.nan_to_num(x)
    expected = np.column_stack([*curve, *others, pair, triple, curve[2] + curve[3]])

    block, theta = Block(table, S, W, view=View(basis)), np.linspace(0.5, -0.5, 14)
    assert_allclose(block.columns(), expected, atol=1e-12)
    assert_allclose(
        block.predictors(theta), expected @ theta[:-2] + theta[-2], atol=1e-11
    )
    sums = block.sums(HESSIAN, RISK, theta)
    assert_allclose(sums, Block(expected, S, W).sums(HESSIAN, RISK, theta), atol=1e-9)
    threaded = Block(table, S, W, threads=3, view=View(basis))
    assert_array_equal(threaded.sums(HESSIAN, RISK, theta), sums)

    expected[:, 7:9] = X[:, 3:]
    fitting = View(basis._replace(held_out=True))
    block = Block(np.hstack([table, X[:, 3:]]), S, W, view=fitting)
    assert_allclose(block.columns(), expected, atol=1e-12)


def with_levels(n):
    """Two terms of many levels, one of few and a curve; and the same written out."""
    rng = np.random.default_rng(n)
    table = np.column_stack([rng.integers(-1, [33, 27, 3], (n, 3)), rng.random(n)])
    table[::7, 0] = np.nan
    points = [np.arange(size, dtype=float) for size in (30, 24, 2)]
    terms = [Term("indicators", j, levels) for j, levels in enumerate(points)]
    terms.append(Term("curve", 3, np.array([0.0, 1]), np.array([0.0, 1]), np.zeros(1)))
    factors, means = np.array([[3, 56, -1], [0, 31, 56]]), np.full((2, 3), 0.1)
    own = np.hstack([table[:, [j]] == levels for j, levels in enumerate(points)])
    own = np.column_stack([own, table[:, 3]])
    products = [(own[:, at[at >= 0]] - 0.1).prod(axis=1) for at in factors]
    labels = rng.random(n) < 0.3, rng.exponential(size=n)
    return (
        table,
        Basis((*terms,), factors, means),
        np.column_stack([own, *products]),
        labels,
    )


@pytest.mark.parametrize("labelling", [None, 5, 55])
@pytest.mark.parametrize("rough", [False, True])
@pytest.mark.parametrize("n", [1, 33, 128, 301])
def test_levels_as_indices_give_what_their_columns_give(n, rough, labelling):
    table, basis, columns, labels = with_levels(n)
    if labelling:
        labelling = Labelling(
            np.array([labelling]), np.eye(2, 1), np.full(2, 0.5), False
        )
    block = Block(table, *labels, view=View(basis, labelling, rough))
    plain = Block(columns, *labels, view=View(None, labelling))
    rng = np.random.default_rng(0)
    theta, direction = rng.normal(size=(2, basis.width + 2)) / 3
    theta[-1], tol = -1, 1e-4 if rough else 1e-10
    assert_allclose(block.columns(), columns, atol=1e-12)
    assert_allclose(block.predictors(theta), plain.predictors(theta), atol=1e-12)
    for output, atol in (GRADIENT, 1e-10), (PRODUCT, 1e-10), (HESSIAN, tol):
        found, expected = (
            b.sums(output, RISK, theta, direction) for b in (block, plain)
        )
        assert_allclose(found, expected, atol=atol)
        exact = slice(GRADIENT_AT + len(theta))
        assert_allclose(found[exact], expected[exact], atol=1e-10)
    lower = np.tril(rng.random((basis.width + 1,) * 2)) / 50
    assert_allclose(
        block.cavities(theta, lower), plain.cavities(theta, lower), atol=tol
    )


@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.parametrize("p", [1, 2, 3, 4, 5, 17, 64])
def test_a_rough_matrix_is_good_to_single_precision_on_any_threads(p, pack):
    rng = np.random.default_rng(p)
    rows, theta = rng.normal(size=(5001, p)), np.zeros(p + 2)
    s, weight = rng.random(5001) < 0.3, rng.exponential(size=5001)
    found = []
    for threads in 1, 3:
        block = Block(rows, s, weight, None, threads, View(rough=True))
        if pack:
            block.pack()
        found.append(block.sums(HESSIAN, RISK, theta))
    assert_array_equal(*found)
    matrix = found[0][GRADIENT_AT + p + 2 :].reshape(p + 2, -1)[:p, :p]
    error = np.abs(matrix - (rows.T * weight) @ rows / 4).max() / matrix.max()
    assert 1e-13 < error < 3e-7


@pytest.mark.parametrize("m", [1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 16, 17, 31, 70])
def test_the_root_of_an_inverse(m):
    rng = np.random.default_rng(m)
    factor, free = rng.normal(size=(m, m + 3)), 1.0 * (np.arange(m) % 5 != 3)
    matrix, expected = factor @ factor.T, np.zeros((m, m))
    kept = np.ix_(free > 0, free > 0)
    expected[kept] = np.linalg.inv(matrix[kept])
    root = inverse_root(matrix, free)
    assert_allclose(root @ root.T, expected, atol=1e-9)
