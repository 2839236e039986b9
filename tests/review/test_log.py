"""A log resumes its review, after any ordinary journey, and no other."""

import csv
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from pufast import PULogisticRegression, Review
from pufast._review.learners import StageLearner
from tests.reviews import S, X, Y, documents, measure, work

FIRST = FrozenEstimator(PULogisticRegression().fit(X, S))
ANSWERS = np.where(np.arange(len(X)) % 11, Y, np.nan)


def resume(log, rows=X, s=S, **options):
    return Review(rows, s, FIRST, log=log, **options)


def busy_review():
    review = resume(None)
    review.record(np.flatnonzero(Y == 0)[:5], [0] * 5)
    work(review, ANSWERS, 20, 2)
    measure(review, ANSWERS, 30)
    review.record(work(review, ANSWERS, 20)[0], 0)
    rows = review.sample(20)[::2]
    review.record(rows, Y[rows])
    return review


LOG = pd.DataFrame(busy_review().log())
TEXT = LOG.to_csv(index=False)


def assert_same_review(found, expected, y=Y):
    assert pd.DataFrame(found.log()).equals(pd.DataFrame(expected.log()))
    assert found.summary() == expected.summary()
    assert_array_equal(work(found, y, 15, 2), work(expected, y, 15, 2))
    assert_array_equal(measure(found, y, 10), measure(expected, y, 10))
    assert repr(found.count()) == repr(expected.count())


JOURNEYS = {
    "none": lambda: busy_review().log(),
    "pandas": lambda: pd.read_csv(io.StringIO(LOG.to_csv())),
    "nullable": lambda: LOG.convert_dtypes(),
    "text": lambda: pd.read_csv(io.StringIO(TEXT), dtype=str, keep_default_na=False),
    "polars": lambda: pl.read_csv(io.StringIO(TEXT)),
    "csv": lambda: [*csv.DictReader(io.StringIO(TEXT))],
    "sorted": lambda: LOG.sort_values("row").iloc[:, ::-1].assign(who="=A1"),
    "blank lines": lambda: pd.read_csv(io.StringIO(TEXT + ",,,,,,,\n" * 2)),
    "blank zeros": lambda: LOG.assign(**LOG[["round", "turn"]].replace(0, np.nan)),
    "words": lambda: LOG.assign(answer=LOG["answer"].map({1: "TRUE", 0: "FALSE"})),
    "booleans": lambda: LOG.assign(answer=LOG["answer"].astype("boolean")),
}


@pytest.mark.parametrize("journey", JOURNEYS)
def test_a_log_resumes_the_review(journey):
    assert_same_review(resume(JOURNEYS[journey]()), busy_review())


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("nsdo"), st.integers(1, 400)), max_size=6))
def test_any_history_is_resumed(steps):
    review = resume(None)
    for kind, n in steps:
        if kind == "d":
            review.sample(n)
        elif kind == "o":
            review.record(rows := np.arange(n) * 7 % len(X), ANSWERS[rows])
        else:
            (work if kind == "n" else measure)(review, ANSWERS, n)
    assert_same_review(resume(review.log()), review)


def test_documents_are_resumed_and_pickled():
    texts, s, y = documents()
    review = Review(texts, s, random_state=np.random.default_rng(3))
    work(review, y, 10, 5)
    stored = pickle.dumps(review)
    assert b"pufast._" not in stored
    resumed = Review(pd.DataFrame({"text": texts}), s, log=review.log())
    assert_array_equal(resumed.next(20), review.next(20))
    assert_same_review(pickle.loads(stored), review, y)


def test_a_batch_that_was_offered_before_a_restart_is_evidence():
    review = busy_review()
    rows, resumed = review.next(200), resume(LOG)
    for each in review, resumed:
        each.record(rows[::-1], Y[rows[::-1]])
    assert_same_review(resumed, review)


def test_answers_may_be_typed_into_the_lines_of_a_draw():
    review = resume(None)
    rows = review.sample(30)
    resumed = resume({**review.log(), "answer": Y[rows]})
    review.record(rows, Y[rows])
    assert_same_review(resumed, review)


def test_an_interrupted_fit_loses_no_answer(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    review = resume(LOG)
    monkeypatch.setattr(StageLearner, "rank", interrupt)
    with pytest.raises(KeyboardInterrupt):
        review.record([998, 999], [1, 1])
    assert review.log()["row"][-2:].tolist() == [998, 999]


def test_the_same_rows_may_come_in_another_form():
    again = pd.read_csv(io.StringIO(pd.DataFrame(X).to_csv(index=False))).to_numpy()
    for rows in again, X.astype(np.float32), X.tolist(), np.asfortranarray(X):
        assert len(resume(LOG, rows).log()["step"]) == len(LOG)
    log = resume(None, sparse.csr_array(X))
    work(log, Y, 5)
    assert len(resume(log.log(), sparse.coo_matrix(X)).log()["step"]) == 5


SWAPPED = np.arange(len(X))
SWAPPED[np.flatnonzero(S == 0)[:2]] = np.flatnonzero(S == 0)[1::-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": X[1:], "s": S[1:]}, "of 1000 rows, and X has 999"),
        ({"s": Y}, "y marks other rows"),
        ({"sample_weight": np.arange(len(X))}, "weight of 0"),
        ({"rows": X[SWAPPED]}, "another order"),
    ],
)
def test_a_log_of_other_rows_is_refused(arguments, message):
    with pytest.raises(ValueError, match=f"other rows: .*{message}"):
        resume(LOG, **arguments)


@pytest.mark.parametrize(
    "given",
    [
        {"sample_weight": 1 + np.arange(len(X)) % 3},
        {"groups": np.arange(len(X)) % 50, "strata": np.arange(len(X)) % 5},
        {"sensitivity": 0.9, "specificity": 0.95},
    ],
    ids=", ".join,
)
@pytest.mark.filterwarnings("error:The log is of a review")
def test_resuming_without_what_the_count_needs_warns(given):
    review = Review(X, S, FIRST, log=LOG, **given)  # adding them is no fault
    log = pd.read_csv(io.StringIO(pd.DataFrame(review.log()).to_csv(index=False)))
    assert log["fingerprint"][0] == "+".join([LOG["fingerprint"][0], *given])
    resumed = Review(X, S, FIRST, log=log, **given)
    assert resumed.count()["hidden"] == review.count()["hidden"]
    with pytest.warns(UserWarning, match=f"was given {', '.join(given)}. A log"):
        Review(X, S, FIRST, log=log)


def test_the_message_says_how_to_go_on_with_other_columns():
    with pytest.raises(ValueError, match="set the log's fingerprint") as error:
        Review(X[:, :2], S, log=LOG)
    log = LOG.assign(fingerprint=str(error.value).split("'")[-2])
    assert len(Review(X[:, :2], S, log=log).log()["step"]) == len(LOG)


def edited(column, value, step=1):
    return LOG.assign(
        **{column: LOG[column].astype(object).mask(LOG.step == step, value)}
    )


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (LOG.drop(index=6), "step 7 is missing"),
        (pd.concat([LOG, LOG]), "repeated"),
        (LOG[:50], "round 1 is no draw"),
        (LOG.drop(columns="turn"), "no column 'turn'"),
        (edited("step", None), "a line has no step"),
        (edited("row", 1000), "of step 1 is wrong"),
        (edited("row", None), "of step 1 is wrong"),
        (edited("row", 1.5), "'row' holds 1.5"),
        (edited("row", LOG["row"][0], 50), "round 1 is no draw"),
        (edited("event", "skipped"), "of step 1 is wrong"),
        (edited("answer", "maybe"), "'answer' must hold numbers.*maybe"),
        (edited("answer", 2), "holds 2"),
        (edited("weight", 500, 50), "round 1 is no draw"),
        (edited("fingerprint", "r1-y2-x3"), "one fingerprint"),
        (LOG.assign(fingerprint=None), "one fingerprint"),
    ],
)
def test_a_damaged_log_is_refused(log, message):
    with pytest.raises(ValueError, match=message):
        resume(log)


def test_dates_and_booleans_may_come_back_from_a_file_as_text():
    days = pd.date_range("2020-01-01", periods=len(X), freq="7h", tz="Europe/Paris")
    flag = pd.array(np.where(ANSWERS >= 0, X[:, 1] > 0, None), "boolean")
    table = pd.DataFrame({"x": X[:, 0], "day": days.date, "time": days, "flag": flag})
    work(review := Review(table, S), Y, 5)
    again = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    assert len(Review(again, S, log=review.log()).log()["step"]) == 5


def test_a_path_is_no_log():
    with pytest.raises(TypeError, match="read_csv"):
        resume("log.csv")


def test_the_stored_format_does_not_drift():
    """The fingerprint and the lines are written out, as a user's file has them."""
    table = pd.DataFrame(
        {
            "x": [3.5, 0.25, None, 1, 2, 0],
            "kind": ["a", "b", "a", None, "b", "é"],
            "day": pd.date_range("2020-01-01", periods=6),
        }
    )
    lines = """step,event,row,answer,round,weight,turn,fingerprint
1,answered,4,1.0,0,0,1,MARK
2,drawn,2,,1,3,0,MARK
3,drawn,1,,1,1,0,MARK
4,answered,2,0.0,0,0,2,MARK
5,answered,5,,0,0,0,MARK
""".replace("MARK", "r6-y7f057dda-x6bb1ebec")
    review = Review(table, [1, 0, 0, 0, 0, 0], log=pd.read_csv(io.StringIO(lines)))
    assert pd.DataFrame(review.log()).to_csv(index=False, lineterminator="\n") == lines
    assert sorted(review.next(9)) == [1, 3]
