"""The margin's coordinate descent, against SciPy on the same objective."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize

from pufast._solvers.margin import Margin

RNG = np.random.default_rng(0)
DENSE = RNG.normal(size=(60, 13)) * (RNG.random((60, 13)) < 0.5)
DENSE[[3, -1]] = 0
COUNTED, ROWS = np.arange(60) != 1, np.r_[2:24, 59]
SIGN, COST = RNG.choice([-1.0, 1.0], len(ROWS)), RNG.uniform(0.1, 2, len(ROWS))


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_it_reaches_the_minimum(index):
    X = sparse.csr_array(DENSE)
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    others = np.delete(DENSE, [1, *ROWS], axis=0).mean(axis=0)

    def objective(theta):
        coef, intercept = theta[:-1], theta[-1]
        hinge = np.maximum(1 - SIGN * ((DENSE[ROWS] - others) @ coef + intercept), 0)
        return coef @ coef / 2 + COST @ hinge**2 + 1.5 * (1 + intercept) ** 2

    margin, visits = Margin(X, COUNTED), RNG.integers(len(ROWS), size=50_000)
    coef, mean = margin.fit(ROWS, SIGN, COST, 1.5, visits)
    assert_allclose(mean, others, atol=1e-12)
    assert_allclose(coef, minimize(objective, np.zeros(14)).x[:-1], atol=1e-5)


def test_a_matrix_without_entries_gives_zeros():
    margin = Margin(sparse.csr_array((60, 13)), COUNTED)
    coef = margin.fit(ROWS, SIGN, COST, 1.0, np.arange(len(ROWS)))[0]
    assert not coef.any()


def test_nothing_is_read_out_of_bounds():
    margin = Margin(sparse.csr_array(DENSE), COUNTED)
    for rows, visits in (ROWS + 1, ROWS[:1]), (ROWS - 3, ROWS[:1]), (ROWS, ROWS):
        with pytest.raises(IndexError):
            margin.fit(rows, SIGN, COST, 1.0, visits)
    with pytest.raises(ValueError, match="length"):
        margin.fit(ROWS, SIGN[1:], COST, 1.0, ROWS[:1])
