"""Positives and population rows that were drawn separately."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pufast import ElkanNoto, PULogisticRegression, UncertainFrequencyWarning
from pufast._inference.sampling import CaseControl

COEF, INTERCEPT = np.array([2.0, -1.5, 1.0]), -1.5
both_kinds = pytest.mark.parametrize("C", ["auto", np.inf])


def true_prior(coef=COEF):
    z, weight = np.polynomial.hermite_e.hermegauss(80)
    return weight @ expit(np.linalg.norm(coef) * z + INTERCEPT) / weight.sum()


def simulate(positives=1500, population=2500, seed=0, coef=COEF):
    """Columns of mean 1, so that the intercept depends on the slopes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(10 * positives + population, 3))
    y = rng.random(len(X)) < expit(X @ coef + INTERCEPT)
    X = np.vstack([X[population:][y[population:]][:positives], X[:population]])
    return X + 1, np.repeat([1, 0], [positives, population])


def model(C="auto", **options):
    return PULogisticRegression(C, sampling="case-control", **options)


def label_log_odds(X, s, coef, intercept, prior):
    return np.log(s.sum() / (prior * (1 - s).sum())) + log_expit(X @ coef + intercept)


def risk(X, s, coef, intercept, prior):
    return -log_expit((2 * s - 1) * label_log_odds(X, s, coef, intercept, prior)).mean()


def row(summary, name):
    (line,) = (line for line in summary.splitlines() if line.startswith(name))
    return [float(cell) for cell in line.removeprefix(name).replace(",", "").split()]


@pytest.mark.parametrize("prior", [0.3, 0.01, None])
def test_the_fit_maximises_the_case_control_likelihood(prior):
    X, s = simulate()
    fitted = model(np.inf, class_prior=prior, tol=1e-8).fit(X, s)
    best = minimize(
        lambda t: risk(X, s, t[:3], t[3], prior or expit(t[4])),
        [1, -1, 1, -3, -1],
        jac="3-point",
        tol=1e-10,
    )
    assert_allclose([*fitted.coef_[0], *fitted.intercept_], best.x[:4], atol=1e-4)
    assert fitted.class_prior_ == pytest.approx(prior or expit(best.x[4]), abs=1e-5)
    assert fitted.risk_ == pytest.approx(best.fun)
    assert fitted.score(X, s) == pytest.approx(-best.fun)


@both_kinds
@pytest.mark.parametrize("known", [False, True])
def test_estimates_refer_to_the_population(C, known):
    X, s = simulate(20_000, 10_000)
    prior = true_prior()
    fitted = model(C, class_prior=prior if known else None).fit(X, s)
    fitted = pickle.loads(pickle.dumps(fitted))
    proba = fitted.predict_proba(X)
    assert np.abs(proba[:, 1] - expit((X - 1) @ COEF + INTERCEPT)).mean() < 0.02
    assert fitted.unlabeled_prior_ == fitted.class_prior_
    assert fitted.class_prior_ == pytest.approx(prior, abs=0.02)
    assert fitted.label_frequency_ == pytest.approx(2 / (2 + fitted.class_prior_))
    assert_allclose(fitted.predict_unlabeled_proba(X), proba)
    odds = label_log_odds(X, s, *fitted.coef_, fitted.intercept_, fitted.class_prior_)
    assert_allclose(fitted.predict_label_proba(X)[:, 1], expit(odds))

    summary = fitted.summary()
    intercept, error, low, high = row(summary, "intercept")
    assert intercept == pytest.approx(fitted.intercept_[0], rel=1e-3)
    assert intercept == pytest.approx((low + high) / 2, abs=0.2 * error)
    hidden, low, high = row(summary, "hidden positives")
    assert low < hidden < high
    assert hidden == pytest.approx(10_000 * fitted.class_prior_, abs=1)
    ends = np.array(fitted.class_prior_interval())
    assert_allclose(fitted.label_frequency_interval(), 2 / (2 + ends[::-1]))
    assert (ends[0] == ends[1]) == known


@pytest.mark.parametrize("prior", [1e-12, 1e-20])
def test_a_vanishing_prior_gives_ordinary_logistic_regression(prior):
    X, s = simulate()
    fitted = model(np.inf, class_prior=prior, tol=1e-8).fit(X, s)
    plain = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(X, s)
    assert_allclose(fitted.coef_, plain.coef_, atol=1e-6)
    assert_allclose(fitted.predict_label_proba(X), plain.predict_proba(X), atol=1e-6)
    assert_allclose(fitted.intercept_, plain.intercept_ + np.log(prior * 2500 / 1500))
    assert fitted.class_prior_interval() == (prior, prior)
    auto = model(class_prior=prior).fit(X, s)
    assert_allclose(auto.intercept_, fitted.intercept_, atol=0.05)


@both_kinds
def test_intervals_cover_the_truth(C):
    truth = [true_prior(), INTERCEPT - COEF.sum()]
    covered = []
    for seed in range(150):
        fitted = model(C).fit(*simulate(seed=seed))
        ends = [fitted.class_prior_interval(0.8), row(fitted.summary(0.8), "intercept")]
        covered.append([e[-2] < t < e[-1] for e, t in zip(ends, truth, strict=True)])
    assert_allclose(np.mean(covered, axis=0), 0.8, atol=0.09)


def test_weights_count_rows():
    X, s = simulate()
    weight = np.random.default_rng(0).integers(3 + s)
    weighted = model(1.0, tol=1e-8).fit(X, s, weight)
    repeated = model(1.0, tol=1e-8).fit(X.repeat(weight, axis=0), s.repeat(weight))
    assert_allclose(weighted.intercept_, repeated.intercept_, atol=1e-6)
    assert_allclose(
        weighted.class_prior_interval(), repeated.class_prior_interval(), 1e-3
    )


@pytest.mark.parametrize("prior", [None, 0.3, 1e-20])
def test_a_warm_start_resumes_at_the_minimum(prior):
    X, s = simulate()
    fitted = model(1.0, class_prior=prior, warm_start=True).fit(X, s)
    intercept = fitted.intercept_.copy()
    assert fitted.fit(X, s).n_iter_ == 1
    assert_allclose(fitted.intercept_, intercept, atol=1e-4)
    fitted.set_params(sampling="single", class_prior=None).fit(X, s)
    fresh = PULogisticRegression(1.0).fit(X, s)
    assert_allclose(fitted.score(X, s), fresh.score(X, s))


def test_an_estimator_of_c_gives_the_prior():
    X, s = simulate()
    c = ElkanNoto().fit(X, s).label_frequency_
    fitted = model(label_frequency=ElkanNoto()).fit(X, s)
    assert fitted.class_prior_ == pytest.approx(1500 * (1 - c) / (2500 * c))


def test_a_vague_prior_is_warned_of():
    X, s = simulate(300, 300, coef=COEF / 5)
    with pytest.warns(UncertainFrequencyWarning, match="class prior"):
        model().fit(X, s)


@pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")
def test_a_prior_estimated_at_zero_is_warned_of_and_still_ranks():
    X, s = simulate()
    with pytest.warns(ConvergenceWarning, match="class prior is on its bound, 0"):
        fitted = model(1e-3).fit(X, s)
    assert np.isfinite(fitted.score(X, s))
    assert len(np.unique(fitted.predict_proba(X)[:, 1])) == len(X)
    low, high = fitted.class_prior_interval()
    assert low == 0 < high < 1
    assert np.isfinite(fitted.coef_interval()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling": "case_control"}, "'case-control'"),
        ({"label_frequency": 0.5}, "Give class_prior"),
        ({"label_frequency": ElkanNoto(), "class_prior": 0.2}, "only one"),
        ({"fit_intercept": False}, "fit_intercept=True"),
        ({"class_prior": 0.0}, "class_prior must"),
        ({"sampling": "single", "class_prior": 0.2}, 'sampling="case-control"'),
    ],
)
def test_contradictions_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        model().set_params(**options).fit(*simulate(50, 50))


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-4, 0.999), st.floats(1e-3, 0.999))
def test_the_conversions_agree(prior, share):
    c = CaseControl.frequency(prior, share)
    assert CaseControl.fitted(c, share).prior == pytest.approx(prior)
    given = CaseControl.fitted(c, share, "prior", prior)
    assert given.shift == pytest.approx(-np.log1p(-c))
