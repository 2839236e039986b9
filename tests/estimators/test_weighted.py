"""WeightedLogisticRegression, against SciPy and scikit-learn."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from pufast import ElkanNoto, WeightedLogisticRegression
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("error")


def reference(X, s, c, C, weight):
    """The method as it is usually stated: labeled rows twice, with two weights."""

    def objective(b):
        z = X @ b[:-1] + b[-1]
        positive, negative = weight * s / c, weight * (1 - s / c)
        loss = positive @ np.logaddexp(0, -z) + negative @ np.logaddexp(0, z)
        slope = negative * expit(z) - positive * expit(-z)
        gradient = np.append(X.T @ slope + b[:-1] / C, slope.sum())
        return loss + b[:-1] @ b[:-1] / (2 * C), gradient

    start = np.zeros(X.shape[1] + 1)
    options = {"ftol": 0, "gtol": 1e-9}
    return optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options=options
    ).x


def is_unbounded(X, s, c):
    """Whether mean(max(z, 0) - z s / c) < 0 for some z = Xb + b0: a linear program."""
    A = np.column_stack([X, np.ones(len(X))])
    found = optimize.linprog(
        np.append(-(s / c) @ A, np.ones(len(X))),
        A_ub=sparse.hstack([A, -sparse.eye(len(X))]),
        b_ub=np.zeros(len(X)),
        bounds=[(-1, 1)] * A.shape[1] + [(0, None)] * len(X),
    )
    return found.fun < -1e-7


@pytest.fixture
def data():
    return make_pu_classification(1000, 3, label_frequency=0.5, random_state=0)[:2]


@parametrize_with_checks([WeightedLogisticRegression()])
def test_estimator_checks(estimator, check):
    warnings.resetwarnings()  # some checks provoke warnings on purpose
    check(estimator)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("C", [0.05, np.inf])
def test_the_minimum_is_scipys(data, C, layout):
    X, s = data[0] * [1, 3, 0.5] + 1, data[1]
    weight = np.arange(len(s)) % 3 / 2
    model = WeightedLogisticRegression(0.6, C=C).fit(layout(X), s, weight)
    found = np.append(model.coef_, model.intercept_)
    assert_allclose(found, reference(X, s, 0.6, C, weight), atol=1e-5)
    assert model.converged_
    assert model.risk_ == pytest.approx(-model.score(X, s, weight))


def test_wide_sparse_data():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(1.0 * (rng.random((500, 2000)) < 0.01))
    s = rng.random(500) < 0.2
    model = WeightedLogisticRegression(0.6, C=0.1, tol=1e-7).fit(X, s)
    found = np.append(model.coef_, model.intercept_)
    assert_allclose(found, reference(X, s, 0.6, 0.1, np.ones(500)), atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_with_every_positive_labeled_it_is_logistic_regression(data, fit_intercept):
    model = WeightedLogisticRegression(1.0, fit_intercept=fit_intercept).fit(*data)
    plain = LogisticRegression(tol=1e-10, fit_intercept=fit_intercept).fit(*data)
    assert_allclose(
        model.predict_proba(data[0]), plain.predict_proba(data[0]), atol=1e-6
    )


def test_the_default_frequency_is_elkan_and_notos(data):
    expected = ElkanNoto().fit(*data).label_frequency_
    with pytest.warns(UserWarning, match="Only the penalty"):
        assert WeightedLogisticRegression().fit(*data).label_frequency_ == expected


def test_it_warns_exactly_when_the_objective_is_unbounded(data):
    X, s = data
    outcomes = set()
    for c in np.linspace(s.mean() + 0.01, 0.8, 15):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = WeightedLogisticRegression(c, C=np.inf).fit(X, s)
        unbounded = is_unbounded(X, s, c)
        assert ["unbounded" in str(w.message) for w in caught] == [True] * int(
            unbounded
        )
        assert model.converged_ != unbounded
        assert np.isfinite(model.predict_proba(X)).all()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The loss of Weighted")
            assert WeightedLogisticRegression(c, C=1.0).fit(X, s).converged_
        outcomes.add(unbounded)
    assert outcomes == {True, False}


@pytest.mark.parametrize("factor", [0.5, 1])
def test_no_penalty_holds_the_intercept(data, factor):
    X, s = data
    warnings.filterwarnings("ignore", "label_frequency=.* is below")
    with pytest.warns(ConvergenceWarning, match="intercept runs off"):
        model = WeightedLogisticRegression(factor * s.mean()).fit(X, s)
    assert not model.converged_
    assert model.predict(X).all()


def test_separable_labels_run_off(data):
    X = data[0]
    with pytest.warns(ConvergenceWarning, match="no finite minimum"):
        assert (
            not WeightedLogisticRegression(1, C=np.inf).fit(X, X[:, 0] > 0).converged_
        )


def test_it_warns_when_only_the_penalty_holds_the_coefficients():
    X, s, _ = make_pu_classification(3000, 3, label_frequency=0.3, random_state=0)
    with pytest.warns(UserWarning, match="Only the penalty holds"):
        model = WeightedLogisticRegression().fit(X, s)
    assert np.abs(model.coef_).min() > 20
