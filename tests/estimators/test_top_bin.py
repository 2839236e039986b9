"""TopBin, against SciPy's exact intervals and simulations with a known c."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import binomtest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from bench.accuracy import top_bin as benchmark
from pufast import PULogisticRegression, TopBin
from pufast._selection.scores import tabulate, top_bin
from pufast.datasets import hide_labels, make_pu_classification


def best_shares(scores, s):
    """The labeled shares above the cuts with the best lower bound."""
    bins = [s[scores >= cut] for cut in np.unique(scores)]
    tests = [binomtest(b.sum(), len(b), alternative="greater") for b in bins]
    bounds = np.array([test.proportion_ci(0.9999).low for test in tests])
    return [bins[i].mean() for i in np.flatnonzero(bounds > bounds.max() - 1e-9)]


def ring(n, c):
    X = np.random.default_rng(0).normal(size=(n, 3))
    return X, hide_labels(np.hypot(X[:, 0], X[:, 1]) > 1.3, c, random_state=1)


@parametrize_with_checks([TopBin(cv=2), TopBin(LogisticRegression())])
def test_estimator_checks(estimator, check):
    check(estimator)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans(), st.integers(1, 30))))
def test_the_bin_with_ties_and_weights(rows):
    scores, s, weight = map(np.array, zip((0, True, 1), *rows, strict=True))
    found = top_bin(tabulate(1.0 * scores, s, 1.0 * weight))
    assert found in best_shares(scores.repeat(weight), s.repeat(weight))


def test_the_scores_are_out_of_fold():
    X, s, _ = make_pu_classification(200, random_state=0)
    # Every fit scores its own rows 0 and 1, so the folds' scales need no matching.
    base, cv = KNeighborsClassifier(20, weights="distance"), StratifiedKFold(3)
    scores = cross_val_predict(base, X, s, cv=cv, method="predict_proba")[:, 1]
    assert [TopBin(base, cv=cv).fit(X, s).label_frequency_] == best_shares(scores, s)


def test_a_lucky_top_row_is_not_trusted():
    s = np.arange(5000) % 100 == 0
    assert top_bin(tabulate(-np.arange(5000.0), s, np.ones(5000))) < 0.02


@pytest.mark.parametrize("c", [0.2, 0.8])
def test_c_is_found_where_the_classes_are_not_linear(c):
    X, s = ring(5000, c)
    model = TopBin().fit(X, s)
    assert model.label_frequency_ == pytest.approx(c, abs=0.05)
    assert model.class_prior_ == pytest.approx(s.mean() / model.label_frequency_)


def test_wide_sparse_rows():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.4
    words = rng.integers(5000, size=(4000, 12))
    words[:, :4] = rng.integers(20, size=(4000, 4)) + 20 * y[:, np.newaxis]
    at = np.arange(4000).repeat(12), words.ravel()
    X = sparse.csr_array((np.ones(words.size), at))
    model = TopBin().fit(X, hide_labels(y, 0.3, random_state=rng))
    assert model.label_frequency_ == pytest.approx(0.3, abs=0.04)


def test_a_given_classifier_may_take_gaps():
    X, s = ring(3000, 0.5)
    X[::7, 2] = np.nan
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="'c' of X contains NaN"):
        TopBin().fit(frame, s)
    model = TopBin(HistGradientBoostingClassifier(max_iter=20)).fit(frame, s)
    assert model.label_frequency_ == pytest.approx(0.5, abs=0.04)
    assert model.feature_names_in_.tolist() == list("abc")


def test_five_labeled_rows_sorted_first():
    X, s = ring(600, 0.5)[0], np.arange(600) < 5
    assert s.mean() <= TopBin().fit(X, s).label_frequency_ < 0.2


def test_it_serves_as_a_label_frequency():
    X, s, _ = make_pu_classification(random_state=0)
    source, weight = TopBin(LogisticRegression()), 1 + np.arange(len(s)) % 3
    model = PULogisticRegression(label_frequency=source).fit(X, s, weight)
    assert model.label_frequency_ == source.fit(X, s, weight).label_frequency_


def test_the_benchmark_averages_errors_not_estimates():
    found = np.reshape(benchmark.FREQUENCIES, (3, 1, 1)) + np.zeros((4, 3, 2, 2))
    found[..., 0] += [0.01, -0.03]
    lines = benchmark.format_table(found).splitlines()
    assert lines[2] == "| phoneme | 0.2 | 0.190 | 0.020 | 0.200 | 0.000 |"
    assert lines[-1] == "| Mean |  |  | 0.020 ± 0.010 |  | 0.000 ± 0.000 |"


def test_the_benchmark_names_missing_data(tmp_path, capsys):
    with pytest.raises(SystemExit):
        benchmark.main(["--data", str(tmp_path)])
    assert "phoneme.csv.gz is missing" in capsys.readouterr().err
