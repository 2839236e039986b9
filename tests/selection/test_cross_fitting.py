"""Every estimator with folds takes any splitter, groups, and any scale of score."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from pufast import (
    AuditedClassifier,
    ElkanNoto,
    JointClassifier,
    LeeLiuClassifier,
    PUCalibratedClassifier,
    PULogisticRegressionCV,
    TIcE,
    TopBin,
    WeightedLogisticRegression,
)
from pufast._data.data import Data
from pufast._selection.folds import make_folds
from pufast._selection.scores import choose_anchors, match_scale

pytestmark = pytest.mark.filterwarnings(
    "ignore:The (estimate of the label frequency|loss of Weighted)"
)

WITH_CV = [
    PULogisticRegressionCV([0.1, 1.0], label_frequency=0.5),
    LeeLiuClassifier([0.01, 1.0]),
    PUCalibratedClassifier(GaussianNB()),
    TopBin(GaussianNB()),
    ElkanNoto(cv=5),
]
with_cv = pytest.mark.parametrize("model", WITH_CV, ids=lambda m: type(m).__name__)


def draw(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    p = expit(X @ [3, -2, 1] - 0.5)
    return X, (rng.random(n) < p / 2).astype(int), p


X, S, _ = draw(400)
GROUPS = np.arange(400) % 4


def result(model):
    names = "scores_", "knot_log_odds_", "label_frequency_"
    return next(getattr(model, name) for name in names if hasattr(model, name))


class Fickle(ClassifierMixin, BaseEstimator):
    """Every fit ranks rows rightly, on a scale that depends on the number of rows."""

    def fit(self, X, y):
        self.size_ = len(X)
        return self

    def decision_function(self, X):
        z = X @ [3, -2, 1]
        return [z, np.exp(z / 3), 1e-6 * z - 5, 100 * np.arcsinh(z)][self.size_ % 4]


@pytest.mark.parametrize(
    ("base", "cv"),
    [
        (LeeLiuClassifier(), 5),
        (LeeLiuClassifier(1e-3), TimeSeriesSplit(4)),
        (LogisticRegression(C=1e-3), ShuffleSplit(3, train_size=0.1, random_state=0)),
        (Fickle(), [(np.arange(k, 2000), np.arange(2000, 3000)) for k in (1, 2, 3)]),
    ],
    ids=["penalty", "growing", "small", "curved"],
)
def test_probabilities_do_not_depend_on_each_fits_scale(base, cv):
    model = PUCalibratedClassifier(base, label_frequency=0.5, cv=cv)
    new, _, p = draw(2000, seed=1)
    found = model.fit(*draw(3000)[:2]).predict_proba(new)[:, 1]
    assert np.abs(found - p).mean() < 0.04
    scores = model.estimator_.decision_function(new)
    assert_allclose(
        expit(np.interp(scores, model.knot_scores_, model.knot_log_odds_)), found
    )


def test_c_does_not_depend_on_each_fits_scale():
    X, s, _ = draw(3000)
    parts = np.split(np.arange(3000), [700, 1401, 2103])
    cv = [(np.setdiff1d(np.arange(3000), test), test) for test in parts]
    found = TopBin(Fickle(), cv=cv).fit(X, s).label_frequency_
    assert found == pytest.approx(0.5, abs=0.04)


def test_matching_undoes_a_rising_map_and_goes_on_beyond_the_anchors():
    z, weight = np.array([3.0, 0, 1, 1, 2]), np.array([1, 2, 0.5, 1, 7])
    assert_allclose(match_scale(np.exp(z), np.exp(z), z, weight), z)
    assert_allclose(match_scale(np.array([-2, 9]), z, 2 * z + 1, weight), [-3, 19])
    assert_allclose(match_scale(z, 0 * z, 0 * z + 4, weight), 4)


def test_rare_labeled_rows_are_all_anchors():
    labeled = np.arange(100_000) % 9973 == 5
    anchors = choose_anchors(np.arange(100_000), labeled)
    assert labeled[anchors].sum() == labeled.sum() < len(anchors) < 3000


@with_cv
@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (GroupKFold(3), GROUPS),
        (LeaveOneGroupOut(), [*"abcd"] * 100),
        (GroupShuffleSplit(2, random_state=0), pd.Series(GROUPS, np.arange(400)[::-1])),
        (RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0), None),
        (TimeSeriesSplit(2), None),
    ],
    ids=["groups", "one-out", "shuffle", "repeated", "time"],
)
def test_a_splitter_gives_the_result_of_its_splits(model, cv, groups):
    found = clone(model).set_params(cv=cv).fit(X, S, groups=groups)
    listed = clone(model).set_params(cv=[*cv.split(X, S, groups)]).fit(X, S)
    assert_array_equal(result(found), result(listed))


@pytest.mark.parametrize("cv", [2, 5, 50, 0.01, 0.3, 0.99])
@pytest.mark.parametrize("n_labeled", [12, 200])
def test_a_numeric_cv_keeps_groups_whole_and_both_kinds_in_each_part(cv, n_labeled):
    groups, labeled = np.arange(400) // 5, np.arange(400) < n_labeled
    weight = 1.0 * (groups != 7)
    data = Data(X, labeled, weight, np.arange(2), metadata={"groups": groups})
    for _, train, test, _ in make_folds(data, cv, np.random.default_rng(0)):
        assert sorted([*train, *test]) == np.flatnonzero(weight).tolist()
        assert not set(groups[train]) & set(groups[test])
        assert set(labeled[train]) == set(labeled[test]) == {False, True}


def test_groups_stop_copies_from_giving_each_other_away():
    rows = np.arange(400).repeat(5)
    for model in (
        TopBin(KNeighborsClassifier(3)),
        ElkanNoto(KNeighborsClassifier(3), cv=5),
    ):
        assert model.fit(X[rows], S[rows]).label_frequency_ > 0.9
        assert model.fit(X[rows], S[rows], groups=rows).label_frequency_ < 0.6


def test_tice_grows_each_tree_on_whole_groups():
    """With a fold for each group, no randomness is left."""
    first, second = (TIcE(random_state=k).fit(X, S, groups=GROUPS) for k in (0, 1))
    assert first.label_frequency_ == pytest.approx(second.label_frequency_)
    with pytest.raises(ValueError, match="in one of the groups"):
        TIcE().fit(X, S, groups=S)


def test_groups_reach_the_estimators_inside():
    source = TopBin(GaussianNB(), cv=GroupKFold(3))
    c = clone(source).fit(X, S, groups=GROUPS).label_frequency_
    for model in (
        JointClassifier(C=1.0, label_frequency=source),
        WeightedLogisticRegression(source),
        PULogisticRegressionCV([1.0], label_frequency=source),
        AuditedClassifier(make_pipeline(WeightedLogisticRegression(source))),
    ):
        assert model.fit(X, S, groups=GROUPS).label_frequency_ == c

    search = GridSearchCV(LogisticRegression(), {"C": [0.1]}, cv=LeaveOneGroupOut())
    model = PUCalibratedClassifier(search, cv=2).fit(X, S, groups=GROUPS)
    assert model.estimator_.n_splits_ == 4


@with_cv
@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (3, GROUPS[1:], "groups must hold one value for each of the 400"),
        (3, np.where(GROUPS, GROUPS, np.nan), "groups has missing"),
        (3, S, "labeled rows are in one of the groups"),
        (GroupKFold(2), None, "'groups' parameter should not be None"),
        (LeaveOneGroupOut(), S * 9 + (1 - S) * GROUPS, "fold 5 of 5, the training"),
    ],
    ids=["length", "missing", "one", "none", "fold"],
)
def test_errors_name_the_groups_or_the_fold(model, cv, groups, message):
    with pytest.raises(ValueError, match=message):
        clone(model).set_params(cv=cv).fit(X, S, groups=groups)


def test_an_error_inside_a_fold_names_it():
    with pytest.raises(ValueError, match=r"In fold 1 of 3: .*n_neighbors"):
        TopBin(KNeighborsClassifier(150), cv=TimeSeriesSplit(3)).fit(X, S)
    groups = np.where(np.arange(400) == np.argmin(S), 9, GROUPS)
    model = PULogisticRegressionCV(3, cv=LeaveOneGroupOut(), scoring="f1")
    with pytest.raises(ValueError, match="In fold 5 of 5"):
        model.fit(X, S, groups=groups)


def test_folds_count_by_their_weight():
    rng = np.random.default_rng(0)
    X, s, p = draw(1200)
    X = np.hstack([X, rng.normal(size=(1200, 40))])
    groups = np.arange(1200) % 3
    groups[np.argsort(p)[:12]] = 3 + np.arange(12) // 3  # these ask for no penalty
    model = PULogisticRegressionCV(np.geomspace(0.01, 100, 9), label_frequency=0.5)
    model.set_params(cv=LeaveOneGroupOut()).fit(X, s, groups=groups)
    pooled = np.average(model.scores_, axis=1, weights=np.bincount(groups))
    assert model.Cs_[pooled.argmax()] == model.C_
    assert model.Cs_[model.scores_.mean(axis=1).argmax()] > model.C_


@pytest.mark.parametrize("wrap", [TopBin, ElkanNoto, PUCalibratedClassifier])
@pytest.mark.parametrize("store", [np.asarray, pd.DataFrame, np.ndarray.tolist])
def test_distances_give_the_result_of_the_features(wrap, store):
    distances = np.linalg.norm(X[:150, None] - X[:150], axis=2)
    base, s = KNeighborsClassifier(15), S[:150]
    expected = wrap(base, cv=3).fit(X[:150], s)
    model = wrap(clone(base).set_params(metric="precomputed"), cv=3)
    assert_allclose(result(model.fit(store(distances), s)), result(expected))
    with pytest.raises(ValueError, match="must be square"):
        model.fit(store(distances[:, 1:]), s)


def test_an_audited_model_on_distances_can_be_cross_validated():
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    found, expected = (
        cross_val_predict(
            AuditedClassifier(PUCalibratedClassifier(base, cv=2)), rows, S, cv=2
        )
        for base, rows in [
            (KNeighborsClassifier(15, metric="precomputed"), distances),
            (KNeighborsClassifier(15), X),
        ]
    )
    assert_array_equal(found, expected)


@pytest.mark.parametrize("wrap", [TopBin, ElkanNoto, PUCalibratedClassifier])
def test_an_arrow_table_gives_the_result_of_the_array(wrap):
    pa = pytest.importorskip("pyarrow")
    table = pa.table(dict(zip("abc", X.T, strict=True)))
    found = wrap(GaussianNB(), cv=2).fit(table, S, groups=pa.array(GROUPS))
    expected = wrap(GaussianNB(), cv=2).fit(X, S, groups=GROUPS)
    assert_allclose(result(found), result(expected))
