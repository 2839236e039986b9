import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import normalize

from pufast import LeeLiuClassifier
from pufast._design.moments import memory_design
from pufast._solvers.minimize import penalty_path
from pufast._solvers.proximal import Columns
from pufast._solvers.result import Limits
from pufast.datasets import make_pu_classification
from pufast.metrics import lee_liu_score, weighted_error

pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:'C' was deprecated"
)  # the peer's


@pytest.fixture
def data():
    X, s, _ = make_pu_classification(
        600, 8, label_frequency=0.4, correlation=0.6, random_state=0
    )
    return X * np.arange(1, 9) + 1, s


def reference(C, **parameters):
    return LogisticRegression(
        C=C, class_weight="balanced", solver="newton-cholesky", tol=1e-10, **parameters
    )


@pytest.mark.parametrize("C", [1e-3, 1.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_one_C_is_balanced_logistic_regression(data, C, fit_intercept):
    model = LeeLiuClassifier(C, fit_intercept=fit_intercept, tol=1e-8).fit(*data)
    expected = reference(C, fit_intercept=fit_intercept).fit(*data)
    assert_allclose(model.coef_, expected.coef_, atol=1e-7)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-7)
    assert model.C_ == C
    assert np.isnan(model.scores_).all()


def test_selection_pools_the_folds_and_then_refits(data):
    X, s = data
    Cs, folds = [1e-5, 1e-3, 0.1], StratifiedKFold(3)
    model = LeeLiuClassifier(Cs[::-1], cv=folds, tol=1e-8).fit(X, s)
    held_out = np.empty((len(Cs), len(s)), dtype=int)
    for predicted, C in zip(held_out, Cs, strict=True):
        for train, test in folds.split(X, s):
            predicted[test] = reference(C).fit(X[train], s[train]).predict(X[test])
    scores = [lee_liu_score(s, predicted) for predicted in held_out]
    assert_array_equal(model.Cs_, Cs)
    assert_allclose(model.scores_, scores)
    assert_allclose(model.weighted_errors_, [weighted_error(s, f) for f in held_out])
    assert Cs[np.argmax(scores)] == model.C_
    assert_allclose(model.coef_, reference(model.C_).fit(X, s).coef_, atol=1e-7)


def test_warm_starts_reach_the_same_minima_in_fewer_steps(data):
    X, s = data
    design, Cs = memory_design(X, s == 1), np.logspace(-4, 4, 17)
    warm = list(penalty_path(Columns(design), Cs, 0, 1, Limits(1e-8, 50)))
    cold = [
        next(penalty_path(Columns(design), [C], 0, 1, Limits(1e-8, 50))) for C in Cs
    ]
    assert_allclose([r.theta for r in warm], [r.theta for r in cold], atol=1e-7)
    assert sum(r.n_iter for r in warm) < sum(r.n_iter for r in cold)


@pytest.mark.parametrize("mislabeled", [0, 0.02, 0.05])
def test_some_labeled_negatives_are_tolerated(mislabeled):
    rng = np.random.default_rng(0)
    y = rng.random(8000) < 0.2
    X = rng.normal(size=(8000, 10)) + 1.5 * y[:, None]
    # At 0.05, two labeled rows in five are negatives.
    s = rng.random(8000) < np.where(y, 0.3, mislabeled)
    model = LeeLiuClassifier().fit(X[:5000], s[:5000])
    naive = LogisticRegression().fit(X[:5000], s[:5000])
    assert f1_score(y[5000:], model.predict(X[5000:])) > 0.85
    assert f1_score(y[5000:], naive.predict(X[5000:])) < 0.2


def test_integer_weights_repeat_rows_given_the_same_split(data):
    X, s = data
    weight, held = np.arange(600) % 4, np.arange(600) % 3 == 0
    weighted = LeeLiuClassifier(cv=[(~held, held)]).fit(X, s, weight)
    X, s, held = (part.repeat(weight, axis=0) for part in (X, s, held))
    repeated = LeeLiuClassifier(cv=[(~held, held)]).fit(X, s)
    assert_allclose(weighted.scores_, repeated.scores_)
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-8)


def test_zero_weight_drops_a_row(data):
    X, s = data
    kept = np.arange(600) % 4 > 0
    weighted = LeeLiuClassifier().fit(X, s, kept)
    assert_allclose(weighted.scores_, LeeLiuClassifier().fit(X[kept], s[kept]).scores_)


@pytest.mark.parametrize("cv", [5, 10, 0.2])
@pytest.mark.parametrize("seed", [None, 1, 2])
def test_five_labeled_rows_sorted_first(cv, seed):
    X = np.random.default_rng(seed or 0).normal(size=(600, 3))
    X[:30] += 3
    model = LeeLiuClassifier(cv=cv, random_state=seed).fit(X, np.arange(600) < 5)
    assert model.converged_
    assert np.mean(model.predict(X) == (np.arange(600) < 30)) > 0.95


def test_one_labeled_row_needs_a_single_C(data):
    X, s = data[0], np.arange(600) == 0
    with pytest.raises(ValueError, match="at least 2 labeled rows"):
        LeeLiuClassifier().fit(X, s)
    assert LeeLiuClassifier([1.0]).fit(X, s).predict(X[:1])


def test_the_default_is_repeatable(data):
    first, second, other = (
        LeeLiuClassifier(random_state=seed).fit(*data) for seed in (None, None, 1)
    )
    assert_array_equal(first.scores_, second.scores_)
    assert_array_equal(first.coef_, second.coef_)
    assert (first.scores_ != other.scores_).any()


def test_score_is_the_criterion(data):
    X, s = data
    s, weight = np.array(["no", "yes"])[s], np.arange(600) % 3
    model = LeeLiuClassifier(1.0).fit(X, s)
    expected = lee_liu_score(s, model.predict(X), sample_weight=weight)
    assert model.score(X, s, weight) == expected
    with pytest.raises(ValueError, match="no labeled row"):
        model.score(X[s == "no"], s[s == "no"])


def test_unfinished_fits_warn_once(data):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        assert not LeeLiuClassifier(max_iter=1).fit(*data).converged_
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "Cs", [1, 0, True, -1.0, np.nan, [], [1, 0], [[1, 2]], "auto", None]
)
def test_bad_Cs(data, Cs):
    with pytest.raises(ValueError, match="Cs"):
        LeeLiuClassifier(Cs).fit(*data)


@pytest.fixture(scope="module")
def text():
    """Word counts, of which a tenth are more common among the positives."""
    rng = np.random.default_rng(0)
    y = rng.random(800) < 0.3
    X = rng.poisson(0.02 + 0.06 * np.outer(y, np.arange(1200) < 120))
    return normalize(sparse.csr_matrix(X)), 1 * (y & (rng.random(800) < 0.6))


def balanced_ridge(C):
    return LogisticRegression(
        C=C, class_weight="balanced", solver="newton-cg", tol=1e-9
    )


@pytest.mark.parametrize("Cs", [9, np.logspace(-4, 4, 9), 2], ids=["9", "list", "2"])
def test_every_wide_candidate_is_scored_and_the_best_is_fitted_exactly(text, Cs):
    X, s = text
    train, test = np.split(np.arange(800), [500])
    model = LeeLiuClassifier(Cs, cv=[(train, test)]).fit(X, s)
    assert_array_equal(model.Cs_, np.logspace(-4, 4, Cs) if np.ndim(Cs) == 0 else Cs)
    fits = [balanced_ridge(C).fit(X[train], s[train]) for C in model.Cs_]
    held_out = [fit.predict(X[test]) for fit in fits]
    errors = [weighted_error(s[test], predicted) for predicted in held_out]
    scores = [lee_liu_score(s[test], predicted) for predicted in held_out]
    slack = 0.0 if np.ndim(Cs) else 0.02
    assert_allclose(model.weighted_errors_, errors, atol=slack)
    assert_allclose(model.scores_, scores, rtol=1e-9 + 5 * slack)
    assert model.converged_
    assert model.Cs_[np.argmax(model.scores_)] == model.C_
    expected = balanced_ridge(model.C_).fit(X, s)
    assert_allclose(
        model.decision_function(X), expected.decision_function(X), atol=1e-3
    )


def test_a_rough_wide_path_stays_near_the_minima(text):
    X, s = text
    design, Cs, tol = memory_design(X, s == 1), np.logspace(-4, 4, 9), 3e-3
    for C, result in zip(
        Cs, penalty_path(Columns(design), Cs, 0, 1, Limits(tol, 50)), strict=True
    ):

        def objective(coef, intercept, C=C):
            z = X @ coef + intercept
            return np.mean(np.logaddexp(0, z) - s * z) + coef @ coef / (2 * C * len(s))

        best = balanced_ridge(C).set_params(class_weight=None).fit(X, s)
        least = objective(best.coef_[0], best.intercept_[0])
        assert objective(*design.to_model(result.theta)) - least < 10 * tol**2
