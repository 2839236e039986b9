"""Columns and labels that could be misread get a message that names them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pufast import JointClassifier, PULogisticRegression, TIcE, count_hidden, metrics
from pufast.datasets import hide_labels, make_pu_classification

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, S, _ = make_pu_classification(300, 2, random_state=0)
FRAME = pd.DataFrame(X, columns=["a", "b"])
CODES = np.resize([11, 42, 90], 300)
DAYS = pd.date_range("2020", periods=300)
MASK = np.arange(300) < 5


def fit(*data):
    return PULogisticRegression(1.0, label_frequency=0.5).fit(*data)


def fit_numbers(*data):
    """A model that takes no raw table."""
    return JointClassifier(C=1.0, label_frequency=0.5).fit(*data)


def in_dask(value):
    return pytest.importorskip("dask.dataframe").from_pandas(value, 2)


def in_arrow(frame):
    return pytest.importorskip("pyarrow").Table.from_pandas(frame)


def in_polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


@pytest.mark.parametrize("table", [pd.DataFrame, in_dask, in_arrow])
def test_categories_fitted_as_numbers_are_named(table):
    rows = table(FRAME.assign(shop=pd.Categorical(CODES)))
    with pytest.warns(UserWarning, match="'shop' of X is categorical"):
        model = fit_numbers(rows, S)
    assert model.coef_ == pytest.approx(fit_numbers(FRAME.assign(shop=CODES), S).coef_)
    model.predict(rows)


def test_an_estimator_of_c_names_categories_too():
    with pytest.warns(UserWarning, match="'shop' of X is categorical"):
        TIcE().fit(FRAME.assign(shop=pd.Categorical(CODES)), S)


@pytest.mark.parametrize("days", [DAYS, DAYS - DAYS[0], DAYS.date, DAYS.to_period()])
def test_dates_are_to_be_made_numbers(days):
    with pytest.raises(ValueError, match=r"'joined' of X .* days since"):
        fit_numbers(FRAME.assign(joined=days), S)


def test_dates_in_other_tables():
    with pytest.raises(ValueError, match=r"'joined' of X .* days since"):
        fit_numbers(in_polars(FRAME.assign(joined=DAYS)), S)
    with pytest.warns(UserWarning, match=r"'joined' of X .* days since"):
        fit_numbers(in_arrow(FRAME.assign(joined=DAYS)), S)


@pytest.mark.parametrize("table", [lambda value: value, in_dask])
@pytest.mark.parametrize(
    ("low", "high"), [("control", "case"), ("well", "ill"), (2, 1)]
)
def test_ordered_labels_that_sort_the_other_way_are_named(low, high, table):
    y = pd.Series(pd.Categorical.from_codes(1 - S, [low, high], ordered=True))
    message = f"{low!r} sorts last.*categories.*pass y == {high!r}"
    with pytest.warns(UserWarning, match=message):
        assert fit(table(FRAME), table(y)).classes_[1] == low


def test_labels_in_their_sorted_order_pass_quietly():
    fit(X, pd.Categorical.from_codes(S, ["no", "yes"], ordered=True))
    with pytest.warns(UserWarning, match="'control' sorts last"):
        metrics.lee_liu_score(np.where(S, "case", "control"), S == 1)


def test_numpy_booleans_as_objects_are_labels():
    assert_array_equal(fit(X, np.array([*(S == 1)], object)).coef_, fit(X, S).coef_)


@pytest.mark.parametrize(
    "call",
    [
        lambda weight: fit(X, S, weight),
        lambda weight: fit(X, S).score(X, S, weight),
        lambda weight: count_hidden(fit(X, S), X, S, sample_weight=weight),
        lambda weight: metrics.lee_liu_score(S, S, sample_weight=weight),
        lambda weight: fit(
            in_dask(FRAME), S, pytest.importorskip("dask.array").from_array(weight)
        ),
    ],
)
def test_masked_weights_are_refused(call):
    with pytest.raises(ValueError, match="sample_weight has masked entries"):
        call(np.ma.array(np.ones(300), mask=MASK))
    call(np.ma.array(np.ones(300)))


def test_masked_classes_are_refused():
    with pytest.raises(ValueError, match="class is missing"):
        hide_labels(np.ma.array(S, mask=MASK), 0.5)


def test_a_summary_spells_out_a_line_break_in_a_name():
    model = fit(FRAME.set_axis(["two\nlines", "$b_$"], axis=1), S)
    assert "\ntwo\\nlines " in model.summary()
    assert "\n$b_$ " in model.summary()
