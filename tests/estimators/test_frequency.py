"""ElkanNoto and TIcE, against scikit-learn and a plain NumPy tree."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from pufast import (
    ElkanNoto,
    JointClassifier,
    PULogisticRegression,
    TIcE,
    WeightedLogisticRegression,
)

ESTIMATORS = {
    "in-sample": ElkanNoto(),
    "cross-fitted": ElkanNoto(cv=3),
    "tice": TIcE(),
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return clone(ESTIMATORS[request.param])


def clusters(n=600, gap=2.0, c=0.4, seed=0):
    """Two shifted classes, with zeros in every quarter of some column's range."""
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.4
    X = rng.normal(gap * y[:, None], size=(n, 5)) + np.array([4, 0, -1, -2, -6])
    X[:, 1:] *= rng.random((n, 4)) < 0.7
    return X, (y & (rng.random(n) < c)).astype(int)


def estimate(estimator, X, s, weight=None):
    return clone(estimator).fit(X, s, sample_weight=weight).label_frequency_


def plain_tice(X, s, n_folds=5, max_splits=500, seed=0):
    """The definition, on boolean masks."""
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    quarter = np.digitize(scaled, [0.25, 0.5, 0.75], right=True)
    order = np.random.default_rng(seed).permutation(len(s))
    fold = np.empty(len(s), dtype=int)
    fold[order[np.argsort(-s[order], kind="stable")]] = np.arange(len(s)) % n_folds

    def best_bound(own, c):
        delta = max(0.025, 1 / (1 + 0.004 * (~own).sum()))

        def bound(rows):
            margin = np.sqrt(c * (1 - c) * (1 - delta) / (delta * rows.sum()))
            return s[rows].mean() - margin

        def score(rows, column):
            children = [rows & (quarter[:, column] == k) for k in range(4)]
            if sum(child.any() for child in children) < 2:
                return 0
            return max(s[child].sum() / (child.sum() + 5) for child in children)

        nodes = [np.ones(len(s), dtype=bool)]
        leaves, splits = nodes.copy(), 0
        while leaves and splits < max_splits:
            node = leaves.pop(np.argmax([bound(leaf & own) for leaf in leaves]))
            scores = [score(node & own, column) for column in range(X.shape[1])]
            if max(scores) > 0:
                splits += 1
                for k in range(4):
                    child = node & (quarter[:, np.argmax(scores)] == k)
                    if (child & ~own).sum() >= 10:
                        nodes.append(child)
                        if len(set(s[child & own])) == 2:
                            leaves.append(child)
        return max(0, *(bound(node & ~own) for node in nodes))

    c = 0.5
    for _ in range(2):
        c = np.mean([best_bound(fold == k, c) for k in range(n_folds)])
    return c


@pytest.mark.filterwarnings("ignore:TIcE needs")
@parametrize_with_checks([*ESTIMATORS.values(), ElkanNoto(LogisticRegression())])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names_check(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    ("seed", "n_folds", "max_splits"), [(0, 5, 500), (1, 5, 1), (2, 3, 4), (3, 2, 500)]
)
def test_tice_follows_its_definition(seed, n_folds, max_splits):
    X, s = clusters(1500, seed=seed)
    model = TIcE(n_folds=n_folds, max_splits=max_splits, random_state=seed)
    expected = plain_tice(X, s, n_folds, max_splits, seed)
    assert expected > s.mean()
    assert estimate(model, X, s) == pytest.approx(expected, abs=1e-12)


def test_tice_takes_a_table_of_counts():
    X = np.repeat([[0.0], [1.0]], 2, axis=0)
    s, counts = np.array([0, 1, 0, 1]), np.array([9000, 300, 7000, 3000])
    repeated = estimate(TIcE(), X.repeat(counts, axis=0), s.repeat(counts))
    assert estimate(TIcE(), X, s, counts) == pytest.approx(repeated, abs=0.002)
    assert repeated == pytest.approx(0.3, abs=0.04)


def test_tice_warns_of_weights_that_sum_to_one():
    X, s = clusters()
    with pytest.warns(UserWarning, match="Weights count as rows"):
        c = estimate(TIcE(), X, s, np.full(len(s), 1 / len(s)))
    assert c == pytest.approx(s.mean())


def test_elkan_noto_matches_scikit_learn():
    X, s = clusters()
    reference = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
    expected = reference.fit(X, s).predict_proba(X[s == 1])[:, 1].mean()
    assert estimate(ElkanNoto(), X, s) == pytest.approx(expected, abs=1e-6)
    assert estimate(ElkanNoto(reference), X, s) == pytest.approx(expected)

    cv = StratifiedKFold(4)
    held_out = cross_val_predict(reference, X, s, cv=cv, method="predict_proba")
    expected = held_out[s == 1, 1].mean()
    assert estimate(ElkanNoto(cv=cv), X, s) == pytest.approx(expected, abs=1e-6)
    assert estimate(ElkanNoto(reference, cv=cv), X, s) == pytest.approx(expected)


@pytest.mark.parametrize("base", [None, LogisticRegression(tol=1e-10, max_iter=1000)])
def test_elkan_noto_counts_weights_as_rows(base):
    X, s = clusters()
    weight = np.arange(len(s)) % 3
    fold = np.arange(len(s)) % 2

    def halves(fold):
        return [(fold != k, fold == k) for k in (0, 1)]

    rows = X.repeat(weight, axis=0), s.repeat(weight)
    for cv, repeated in (None, None), (halves(fold), halves(fold.repeat(weight))):
        assert estimate(ElkanNoto(base, cv=cv), X, s, weight) == pytest.approx(
            estimate(ElkanNoto(base, cv=repeated), *rows), abs=1e-6
        )


def test_cross_fitting_undoes_overfitting():
    X, s = clusters(2000, gap=10)
    tree = DecisionTreeClassifier(random_state=0)
    assert estimate(ElkanNoto(tree), X, s) == 1
    assert estimate(ElkanNoto(tree, cv=5), X, s) == pytest.approx(0.4, abs=0.08)


def test_a_pu_classifier_is_asked_for_the_label_not_the_class():
    X, s = clusters(2000, gap=10)
    base = PULogisticRegression(C=1.0)
    assert estimate(ElkanNoto(base), X, s) == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_base_pipeline_sees_column_names(frame):
    X, s = clusters()
    pick = make_column_transformer((StandardScaler(), ["a", "c"]))
    model = ElkanNoto(make_pipeline(pick, LogisticRegression(tol=1e-10)), cv=3)
    c = estimate(model, frame(dict(zip("abcde", X.T, strict=True))), s)
    assert c == pytest.approx(estimate(ElkanNoto(cv=3), X[:, [0, 2]], s), abs=1e-6)


def test_c_is_found_where_the_classes_are_apart(estimator):
    X, s = clusters(20_000, gap=20)
    estimator.fit(X, s)
    margin = 0.04 if isinstance(estimator, TIcE) else 0  # its bound's, at 6,400 rows
    assert estimator.label_frequency_ == pytest.approx(0.4 - margin, abs=0.02)
    assert estimator.class_prior_ * estimator.label_frequency_ == pytest.approx(
        s.mean()
    )


@pytest.mark.filterwarnings("error")
def test_separable_labels(estimator):
    X, s = clusters(gap=20, c=1)
    assert 0.9 < estimate(estimator, X, s) <= 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("model", [ElkanNoto(cv=5), ElkanNoto(cv=10), TIcE()], ids=repr)
def test_five_labeled_rows_sorted_first(model, seed):
    X, s = clusters(seed=seed)[0], np.arange(600) < 5
    assert s.mean() <= estimate(clone(model).set_params(random_state=seed), X, s) < 1


def test_origin_and_units_do_not_matter(estimator):
    X, s = clusters()
    moved = X * [1e6, 1e-6, 3, 1, 1] + [1.7e9, 0, -5, 0, 0]
    for layout in np.asarray, sparse.csr_array:
        c = estimate(estimator, layout(moved), s)
        assert c == pytest.approx(estimate(estimator, X, s), abs=1e-7)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: X.repeat(2, axis=1)[:, ::2],
    ],
)
def test_storage_does_not_matter(estimator, layout, weighted):
    X, s = clusters(1500)
    X = np.column_stack([np.round(4 * X), np.zeros(len(X)), np.ones(len(X))])
    X[:20, :-1] = 0
    weight = np.random.default_rng(0).exponential(size=len(s)) if weighted else None
    c = estimate(estimator, layout(X), s, weight)
    assert c == pytest.approx(estimate(estimator, X, s, weight), abs=1e-7)


def test_wide_sparse_input_stays_sparse(estimator):
    rng = np.random.default_rng(0)
    rows, columns = np.arange(1000).repeat(10), rng.integers(50_000, size=10_000)
    X = sparse.csr_array((np.ones(10_000), (rows, columns)), shape=(1000, 50_000))
    tracemalloc.start()
    try:
        estimator.fit(X, rng.random(1000) < 0.2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1000 * 50_000 / 2


def test_rows_of_zero_weight_are_as_if_absent(estimator):
    X, s = clusters()
    keep = np.arange(len(s)) % 4 > 0
    X[~keep] *= 100
    for layout in np.asarray, sparse.csr_array:
        c = estimate(estimator, layout(X), s, keep)
        assert c == pytest.approx(estimate(estimator, X[keep], s[keep]), abs=1e-7)


def test_fits_repeat_and_leave_the_arguments_alone(estimator):
    X, s = clusters()
    arguments = X, s, np.linspace(0, 2, len(s))
    copies = [array.copy() for array in arguments]
    first = estimate(estimator, *copies)
    for array, copy in zip(arguments, copies, strict=True):
        assert_array_equal(array, copy)
        array.flags.writeable = False
    assert estimate(estimator, *arguments) == first
    assert estimate(estimator, X, np.array(["no", "yes"])[s], arguments[2]) == first
    assert b"pufast._" not in pickle.dumps(estimator.fit(X, s))


@pytest.mark.parametrize(
    "model", [PULogisticRegression, JointClassifier, WeightedLogisticRegression]
)
def test_it_serves_as_a_label_frequency(estimator, model):
    X, s = clusters()
    weight = 1 + np.arange(len(s)) % 3
    fitted = model(C=1.0, label_frequency=estimator).fit(X, s, weight)
    assert fitted.label_frequency_ == estimate(estimator, X, s, weight)
    assert not hasattr(estimator, "label_frequency_")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TIcE(n_folds=1), "n_folds must be"),
        (TIcE(max_splits=0), "max_splits must be"),
        (TIcE(random_state="a"), "random_state must be"),
        (ElkanNoto(cv=1), "cv must be"),
        (ElkanNoto(cv=KFold(2)), "no labeled row"),
        (ElkanNoto(LinearSVC()), "predict_proba"),
        (ElkanNoto(KNeighborsClassifier()), "takes no sample_weight"),
    ],
)
def test_errors_name_their_cause(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(clusters()[0], np.arange(600) < 5, np.ones(600))


def test_a_column_with_nan_is_named(estimator):
    X, s = clusters()
    X[7, 2] = np.nan
    with pytest.raises(ValueError, match="'c' of X contains NaN"):
        estimator.fit(pd.DataFrame(X, columns=list("abcde")), s)


def test_elkan_noto_brings_weights_through_a_pipeline(sample):
    X, s, _ = sample
    weight = np.random.default_rng(0).integers(1, 4, len(s))
    alone, piped = (
        ElkanNoto(estimator=base).fit(X, s, sample_weight=weight).label_frequency_
        for base in (LogisticRegression(), make_pipeline(LogisticRegression()))
    )
    assert piped == pytest.approx(alone)
