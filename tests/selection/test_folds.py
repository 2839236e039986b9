import numpy as np
import pytest
from sklearn.model_selection import KFold, StratifiedKFold

from pufast._data.arguments import check_random_state
from pufast._data.data import Data
from pufast._selection.folds import check_cv, make_folds

LABELED = np.arange(600) < 5
X = np.zeros((600, 1))


def make_splits(cv, X, labeled, weight, random_state):
    check_cv(cv)
    data = Data(X, labeled, weight, np.arange(2))
    folds = make_folds(data, cv, check_random_state(random_state))
    return [(fold.train, fold.test) for fold in folds]


def held_out(cv=5, random_state=None):
    splits = make_splits(cv, X, LABELED, None, random_state)
    return [test.tolist() for _, test in splits]


@pytest.mark.parametrize("cv", [2, 5, 10, 0.001, 0.3, 0.999, StratifiedKFold(3)])
@pytest.mark.parametrize("seed", [None, 1, 2])
def test_every_part_holds_both_kinds(cv, seed):
    for train, test in make_splits(cv, X, LABELED, None, seed):
        assert sorted([*train, *test]) == list(range(600))
        assert set(LABELED[train]) == set(LABELED[test]) == {False, True}


def test_folds_hold_each_row_out_once():
    folds = held_out(10)
    assert len(folds) == 5
    assert sorted(np.concatenate(folds)) == list(range(600))


def test_seeds():
    assert held_out() == held_out() != held_out(random_state=1)
    for kind in (np.random.RandomState, np.random.default_rng):
        assert held_out(random_state=kind(3)) == held_out(random_state=kind(3))
    with pytest.raises(ValueError, match="random_state must be"):
        held_out(random_state="a")


@pytest.mark.parametrize("cv", [3, 0.3])
def test_zero_weight_is_like_no_row(cv):
    kept = np.flatnonzero(np.arange(600) % 3)
    weight = np.arange(600) % 3 * 1.0
    weighted = make_splits(cv, X, LABELED, weight, None)
    dropped = make_splits(cv, X[kept], LABELED[kept], None, None)
    for one, other in zip(weighted, dropped, strict=True):
        for part, rows in zip(one, other, strict=True):
            np.testing.assert_array_equal(part, kept[rows])


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2"),
        (True, "at least 2"),
        (1.0, r"in \(0, 1\)"),
        (None, "number of folds"),
        ("five", "number of folds"),
        ([], "no splits"),
        ([1, 2], "pairs of indices"),
        ([([0, 600], [1, 9])], "pairs of indices"),
        (KFold(3), "training part of cv has no labeled row"),
        ([([0, 9], [1])], "held-out data of cv has no unlabeled row"),
    ],
)
def test_bad_cv(cv, message):
    with pytest.raises(ValueError, match=message):
        held_out(cv)


def test_one_labeled_row():
    with pytest.raises(ValueError, match="at least 2 labeled rows"):
        make_splits(5, X, np.arange(600) == 0, None, None)
