"""Counts from the model alone, and the groups that any count is split into."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from audits import assert_same_table, covers
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from pufast import JointClassifier, LeeLiuClassifier, PULogisticRegression, count_hidden
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

X, S, Y = make_pu_classification(1200, 3, random_state=0)
BY = np.digitize(X[:, 0], [-1, 0, 1])
MODEL = PULogisticRegression().fit(X, S)
SETTINGS = {
    "default": {},
    "profile": {"C": np.inf},
    "c": {"label_frequency": 0.5},
    "range": {"label_frequency": (0.4, 0.6)},
    "prior": {"class_prior": 0.5},
    "case-control": {"sampling": "case-control"},
    "case-control, prior": {"sampling": "case-control", "class_prior": 0.3},
}


def test_the_columns_are_sums_over_each_group():
    table = count_hidden(MODEL, X, S, by=BY)
    assert " ".join(table) == (
        "group rows labeled hidden low high "
        "prevalence std_error prevalence_low prevalence_high"
    )
    hidden = MODEL.predict_unlabeled_proba(X)[:, 1] * (1 - S)
    rows = pd.DataFrame({"rows": 1, "labeled": S, "hidden": hidden}).groupby(BY).sum()
    found = pd.DataFrame(table).set_index("group")
    assert_allclose(found[rows.columns], rows)
    assert_allclose(
        found["prevalence"], (rows["labeled"] + rows["hidden"]) / rows["rows"]
    )


@pytest.mark.parametrize("options", SETTINGS.values(), ids=SETTINGS)
def test_the_total_is_the_summarys(options):
    model = PULogisticRegression(**options).fit(X, S)
    table = count_hidden(model, X, S, level=0.9)
    line = next(x for x in model.summary(0.9).splitlines() if x.startswith("hidden"))
    hidden, *ends = (float(word.replace(",", "")) for word in line.split()[2:])
    assert_allclose(np.append(table["low"], table["high"]), ends, atol=0.6)
    slack = 0.02  # the fit leaves a smaller gap between its rows and its count alone
    assert table["hidden"][0] == pytest.approx(hidden, rel=slack)
    assert table["prevalence"][0] == pytest.approx(model.class_prior_, rel=slack)


@pytest.mark.parametrize("name", ["default", "c"])
def test_groups_are_covered_on_fitted_and_on_new_rows(name):
    covered, errors = [], []
    for seed in range(40):
        X, s, y = make_pu_classification(4000, 3, random_state=seed)
        model = PULogisticRegression(**SETTINGS[name]).fit(X[:1500], s[:1500])
        for rows in slice(1500), slice(1500, None):
            by = np.digitize(X[rows, 0], [-1, 0, 1])
            table = count_hidden(model, X[rows], s[rows], by=by)
            truth = np.bincount(by, (y - s)[rows])
            covered.append(covers(table, truth))
            errors.append((table["hidden"] - truth) / (table["high"] - table["low"]))
    assert np.mean(covered) > 0.92
    assert 3.92 * np.std(errors) > 0.6, "the intervals are far wider than the errors"


def test_a_model_without_a_covariance_has_wider_intervals():
    """As one that release 0.1.0 stored."""
    model = PULogisticRegression(label_frequency=0.5).fit(X, S)
    full = count_hidden(model, X[:600], S[:600], by=BY[:600])
    state = model.__getstate__()
    del state["_uncertainty"]["covariance"]
    model = type(model)()
    vars(model).update(state)
    rough = count_hidden(model, X[:600], S[:600], by=BY[:600])
    ratio = (rough["high"] - rough["low"]) / (full["high"] - full["low"])
    assert ((ratio > 0.9) & (ratio < 2)).all()


def test_a_model_without_intervals_says_why():
    table = count_hidden(JointClassifier().fit(X, S), X, S)
    assert np.isnan([table["low"], table["high"]]).all()
    assert table["hidden"][0] == pytest.approx((Y - S).sum(), rel=0.3)
    assert "JointClassifier gives none" in " ".join(repr(table).split())


def test_a_weight_counts_as_that_many_rows():
    weight = np.arange(len(X)) % 3
    rows = np.repeat(np.arange(len(X)), weight)
    expected = count_hidden(MODEL, X[rows], S[rows])
    assert_same_table(count_hidden(MODEL, X, S, sample_weight=weight), expected)


def test_every_storage_gives_the_same_table(monkeypatch):
    expected = count_hidden(MODEL, X, S, by=BY)
    for convert in sparse.coo_array, pd.DataFrame, np.ndarray.tolist:
        assert_same_table(count_hidden(MODEL, convert(X), S, by=BY), expected)
    monkeypatch.setattr("pufast._data.data._BATCH_ENTRIES", 1000)
    assert_same_table(count_hidden(MODEL, X, S, by=BY), expected)


LEVELS = ["low", "high"]
GROUPS = {
    "floats": (np.array([2.0, np.nan, 1, np.nan]), ["1.0", "2.0", "nan"], [1, 1, 2]),
    "mixed": (["b", 10, 9, None], ["9", "10", "b", "None"], [1, 1, 1, 1]),
    "every gap": ([np.nan, "a", pd.NA, pd.NaT], ["a", "None"], [1, 3]),
    "pandas": (
        pd.Series(["b", None, "a", "b"], dtype="string"),
        ["a", "b", "None"],
        [1, 2, 1],
    ),
    "Int64": (pd.Series([2, None, 1, 2], dtype="Int64"), ["1", "2", "None"], [1, 2, 1]),
    "polars": (pl.Series(["b", None, "a", "b"]), ["a", "b", "None"], [1, 2, 1]),
    "ordered": (
        pd.Categorical(["high", "low", "low", None], LEVELS, True),
        [*LEVELS, "None"],
        [2, 1, 1],
    ),
    "enum": (
        pl.Series(["high", "low", "low", "low"], dtype=pl.Enum(LEVELS)),
        LEVELS,
        [3, 1],
    ),
    "masked": (np.ma.masked_equal([3, 0, 3, 1], 0), ["1", "3", "None"], [1, 2, 1]),
    "pairs": (
        list(zip("abab", [1, 1, 1, 0], strict=True)),
        ["('a', 1)", "('b', 0)", "('b', 1)"],
        [2, 1, 1],
    ),
    "dates": (
        np.array(["2020", "NaT", "2019", "2020"], "M8[Y]"),
        ["2019", "2020", "NaT"],
        [1, 2, 1],
    ),
    "one column": (pd.DataFrame({"a": [1, 0, 0, 0]}), ["0", "1"], [3, 1]),
}


@pytest.mark.parametrize(("by", "groups", "rows"), GROUPS.values(), ids=GROUPS)
def test_groups_are_sorted_with_the_missing_last(by, groups, rows):
    table = count_hidden(MODEL, X[:4], S[:4], by=by)
    assert list(map(str, table["group"])) == groups
    assert_array_equal(table["rows"], rows)
    assert groups[0] in repr(table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": BY[1:]}, "1200 and 1199"),
        ({"by": "region"}, "'region', but X has no column names"),
        ({"by": X}, "zip"),
        ({"by": X.tolist()}, "plain value"),
        ({"level": 95}, "level"),
        ({"sample_weight": -S}, "negative"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        count_hidden(MODEL, X, S, **options)


def test_bad_models_and_labels():
    with pytest.raises(NotFittedError):
        count_hidden(PULogisticRegression(), X, S)
    for model in LogisticRegression().fit(X, S), LeeLiuClassifier(1.0).fit(X, S), X:
        with pytest.raises(TypeError, match="with a label frequency"):
            count_hidden(model, X, S)
    with pytest.raises(ValueError, match="not one of the labels"):
        count_hidden(MODEL, X, 2 * S)
