"""C="auto" above 1,000 features, against the known truth of simulations."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score

import pufast
from pufast import PULogisticRegression, UncertainFrequencyWarning
from pufast._design.moments import column_density

vague = pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")


def documents(n=6000, c=0.4, seed=0, p=2000):
    """Which words each document holds, its label, and its exact P(y=1|x)."""
    usual = 0.3 * np.arange(1, p + 1) ** -0.5
    change = 0.55 * np.random.default_rng(0).normal(size=p)
    topical = expit(np.log(usual / (1 - usual)) + change)
    rng = np.random.default_rng(seed + 1)
    y = rng.random(n) < 0.25
    X = sparse.csr_array(rng.random((n, p)) < np.where(y[:, None], topical, usual))
    z = X @ change + np.log((1 - topical) / (1 - usual)).sum() - np.log(3)
    return X.astype(float), y & (rng.random(n) < c), expit(z)


@pytest.fixture(scope="module")
def data():
    return documents()


@pytest.fixture(scope="module")
def unseen():
    X, _, truth = documents(4000, seed=9)
    return X, truth


def assert_calibrated(model, X, truth):
    proba = model.predict_proba(X)[:, 1]
    assert np.abs(proba - truth).mean() < 0.15
    for group in np.array_split(np.argsort(proba), 5):
        assert proba[group].mean() == pytest.approx(truth[group].mean(), abs=0.08)


@pytest.mark.parametrize("c", [0.3, 0.7])
def test_c_and_probabilities_are_recovered(c, unseen):
    X, s, _ = documents(c=c)
    model = PULogisticRegression().fit(X, s)
    assert model.converged_
    assert model.label_frequency_ == pytest.approx(c, abs=0.05)
    assert model.risk_ == pytest.approx(-model.score(X, s))
    assert_calibrated(pickle.loads(pickle.dumps(model)), *unseen)


@pytest.mark.parametrize("known", [{"label_frequency": 0.4}, {"class_prior": 0.25}])
def test_what_is_known_is_used(data, unseen, known):
    model = PULogisticRegression(**known).fit(*data[:2])
    ((name, value),) = known.items()
    assert getattr(model, f"{name}_") == pytest.approx(value)
    assert_calibrated(model, *unseen)


@pytest.mark.parametrize("prior", [None, 0.25])
def test_case_control_samples_sorted_by_label(data, unseen, prior):
    others, known, _ = documents(seed=1, c=0.6)
    X = sparse.vstack([others[known], data[0]])
    s = np.arange(X.shape[0]) < known.sum()
    model = PULogisticRegression(sampling="case-control", class_prior=prior).fit(X, s)
    assert model.class_prior_ == pytest.approx(0.25, abs=0.04)
    assert_calibrated(model, *unseen)


def test_weights_count_rows(data):
    """Doubling the labeled rows turns c = 0.4 into 0.8 / 1.4."""
    X, s, _ = data
    model = PULogisticRegression().fit(X, s, 1.0 + s)
    assert model.label_frequency_ == pytest.approx(0.8 / 1.4, abs=0.05)


def test_heavy_weights_do_not_weaken_the_ridge(data, unseen):
    assert_calibrated(PULogisticRegression().fit(*data[:2], 1e4), *unseen)


def test_rows_of_weight_zero_play_no_part(data):
    X, s, _ = data
    keep = np.arange(len(s)) % 3 > 0
    weighted = PULogisticRegression().fit(X, s, 1.0 * keep)
    dropped = PULogisticRegression().fit(X[keep], s[keep])
    assert_allclose(weighted.predict_proba(X), dropped.predict_proba(X), atol=1e-4)


def test_storage_threads_and_earlier_fits_change_nothing(data):
    X, s = data[0][:2500], data[1][:2500]
    model = PULogisticRegression(n_threads=1, warm_start=True).fit(X, s)
    coef, proba = model.coef_, model.predict_proba(X)
    assert_array_equal(model.set_params(n_threads=2).fit(X, s).coef_, coef)
    dense = X.toarray().astype(np.float32)
    assert_allclose(model.fit(dense, s).predict_proba(dense), proba, atol=1e-4)


def test_dense_columns_beside_sparse_ones_count_whatever_their_units(data):
    rng = np.random.default_rng(0)
    full = rng.normal(size=(6000, 3))
    truth = expit(full @ [3, -2, 2])
    s = rng.random(6000) < 0.4 * truth
    answers = []
    for columns in full, full * [1e4, 1e-6, 60] + [0, 0, 1.7e9]:
        X = sparse.hstack([data[0], columns], format="csr")
        answers.append(PULogisticRegression().fit(X, s).predict_proba(X)[:, 1])
    assert_allclose(*answers, atol=1e-3)
    assert np.abs(answers[0] - truth).mean() < 0.1


def test_a_few_signals_among_dense_noise():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((4000, 1200), dtype=np.float32)
    truth = expit(X[:, :4] @ [3, -3, 2, 2])
    s = rng.random(4000) < 0.5 * truth
    model = PULogisticRegression().fit(X[:3000], s[:3000])
    assert model.label_frequency_ == pytest.approx(0.5, abs=0.06)
    assert_calibrated(model, X[3000:], truth[3000:])


@vague
@pytest.mark.parametrize("count", [2, 5, 20])
@pytest.mark.parametrize("first", [0, 30, 60])
def test_few_labeled_rows_still_rank(data, unseen, count, first):
    X, s, _ = data
    rows = np.r_[np.flatnonzero(s)[first : first + count], np.flatnonzero(~s)[:600]]
    model = PULogisticRegression().fit(X[rows], s[rows])
    assert roc_auc_score(unseen[1] > 0.5, model.decision_function(unseen[0])) > 0.5


def test_no_signal_is_warned_of(data):
    s = np.random.default_rng(0).random(2000) < 0.05
    with pytest.warns(UncertainFrequencyWarning):
        PULogisticRegression().fit(data[0][:2000], s)


@vague
def test_no_stored_entry():
    X, s = sparse.csr_array((103, 1200)), np.arange(103) % 4 == 0
    model = PULogisticRegression().fit(X, s)
    assert not model.coef_.any()
    assert_allclose(model.predict_label_proba(X)[:, 1], 0.25, atol=0.05)


def test_the_limit_of_iterations_is_reported(data):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not PULogisticRegression(max_iter=1).fit(*data[:2]).converged_


def test_what_cannot_be_calibrated_is_refused(data):
    X, s, _ = data
    with pytest.raises(ValueError, match="fit_intercept=True"):
        PULogisticRegression(fit_intercept=False).fit(X, s)
    with pytest.raises(ValueError, match="at least 2 labeled rows"):
        PULogisticRegression().fit(X, np.arange(len(s)) == 0)


def test_intervals_exist_and_there_is_one_count(data, tmp_path):
    X, s, truth = data
    model = PULogisticRegression().fit(X, s)
    low, high = model.label_frequency_interval()
    assert 0.3 < low < 0.4 < high < 0.55
    low, high = model.class_prior_interval()
    assert low < truth.mean() < high
    rows = model.predict_unlabeled_proba(X[~s])[:, 1]
    assert rows.mean() == pytest.approx(model.unlabeled_prior_, rel=0.03)
    with pytest.raises(ValueError, match="more than 1,000 features"):
        model.coef_interval()
    pufast.save(model, tmp_path / "model.json")
    loaded = pufast.load(tmp_path / "model.json")
    assert loaded.summary() == model.summary()
    assert_array_equal(loaded.predict_unlabeled_proba(X[~s])[:, 1], rows)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_copies_of_rows_act_as_weights(data, bootstrap):
    X, s = data[0][:3000], data[1][:3000]
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 3000, 3000) if bootstrap else np.tile(np.arange(3000), 2)
    copied = PULogisticRegression().fit(X[rows], s[rows])
    weighted = PULogisticRegression().fit(X, s, np.bincount(rows, minlength=3000))
    assert_allclose(copied.predict_proba(X), weighted.predict_proba(X), atol=1e-4)
    low, high = copied.label_frequency_interval()
    assert low < 0.4 < high < 0.8


def test_replicates_are_shared_among_the_folds():
    """One factor: a level that is held out whole could not be predicted at all."""
    rng = np.random.default_rng(0)
    truth, level = expit(3 * rng.normal(size=1100)), rng.integers(0, 1100, 60_000)
    s, X = rng.random(60_000) < 0.5 * truth[level], sparse.identity(1100, format="csr")
    model = PULogisticRegression().fit(X[level], s)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.1
    counts = np.bincount(level + 1100 * s, minlength=2200)
    table = PULogisticRegression().fit(
        sparse.vstack([X, X]), np.arange(2200) >= 1100, counts
    )
    assert_allclose(table.predict_proba(X), model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(("conflicts", "weight"), [(3, 1.9), (20, 3.0)])
def test_a_few_conflicts_do_not_make_heavy_rows_replicates(data, conflicts, weight):
    X, s = data[0][:3000], data[1][:3000]
    X = sparse.vstack([X, X[np.flatnonzero(s)[:conflicts]]])
    model = PULogisticRegression().fit(X, np.append(s, [False] * conflicts), weight)
    assert model.label_frequency_ == pytest.approx(0.4, abs=0.12)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 30), st.integers(1, 8), st.integers(0, 1000))
def test_density_ignores_stored_zeros(n, p, seed):
    rng = np.random.default_rng(seed)
    X, weight = rng.integers(-1, 2, (n, p)).astype(float), rng.random(n) + 0.1
    stored = sparse.csr_array(np.ones((n, p)))
    stored.data[:] = X.ravel()
    for form in X, stored:
        assert_allclose(column_density(form, weight), np.average(X != 0, 0, weight))


@vague
def test_effects_near_the_noise_show_once_the_others_are_fitted():
    """Each of 30 has a z-score of about 3 alone. Columns kept by that give 0.64."""
    fits, truth = [], np.arange(1001) < 30
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((3000, len(truth)))
        s = rng.random(len(X)) < 0.4 * expit(X @ truth * 2.5 / np.sqrt(30))
        fits.append(PULogisticRegression().fit(X, s).coef_[0])
    cosines = [b @ truth / np.linalg.norm(b) / np.sqrt(30) for b in fits]
    assert np.mean(np.square(cosines)) > 0.67
