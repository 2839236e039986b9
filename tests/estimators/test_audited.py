"""`AuditedClassifier`: its probabilities, the models it wraps, and its refusals."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from audits import assert_same_table, audit, covers, uneven_labels
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from pufast import (
    AuditedClassifier,
    JointClassifier,
    LeeLiuClassifier,
    PUCalibratedClassifier,
    PULogisticRegression,
    count_hidden,
    draw_audit,
    gains,
)
from pufast._audit import second_stage
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The data ")

X, S, Y = uneven_labels()
MODEL = PULogisticRegression().fit(X, S)
DRAWN = draw_audit(MODEL, X, S, 150)
TRUTH = np.where(DRAWN > 0, Y, np.nan)
AUDITED = AuditedClassifier().fit(X, S, audit=TRUTH, audit_weight=DRAWN)


def test_the_audit_mends_the_probabilities_of_new_rows():
    new, s, y = uneven_labels(5000, seed=1)
    best = log_loss(y, expit(new @ [1, -1, 1] * 2.5 / np.sqrt(3)))
    assert log_loss(y, MODEL.predict_proba(new)) > best + 0.2
    assert log_loss(y, AUDITED.predict_proba(new)) < best + 0.03
    labeled, hidden = (
        MODEL.predict_label_proba(new),
        AUDITED.predict_unlabeled_proba(new),
    )
    assert_allclose(AUDITED.predict_proba(new)[:, 0], labeled[:, 0] * hidden[:, 0])
    assert_array_equal(AUDITED.predict_label_proba(new), labeled)
    assert AUDITED.score(new, s) == MODEL.score(new, s)


def test_the_second_stage_is_the_posterior_mode_and_leaves_each_row_out(monkeypatch):
    monkeypatch.setattr(second_stage, "_TAUS", [0.8])
    score, features, y = X[:80, 0], X[:80, 1:], Y[:80] == 1
    found = second_stage.fit_correction(score[:, None], features, np.array([1, 0.5]), y)
    columns = np.column_stack([X[:80] - X[:80].mean(axis=0), np.ones(80)])
    mean, deviation = np.array([0.6, 0, 0, 0]), np.array([0.4, 0.8, 0.4, 3])

    def mode(rows):
        def loss(b):
            z, prior = columns[rows] @ b, (b - mean) / deviation
            return np.logaddexp(0, z).sum() - z @ y[rows] + prior @ prior / 2

        return minimize(loss, mean).x

    assert_allclose(np.append(*found.stage[:2]), mode(slice(None))[:3], atol=1e-4)
    exact = [columns[i] @ mode(np.arange(80) != i) for i in range(10)]
    assert_allclose(found.held_out[:10], exact, atol=0.02)


def test_the_summary_says_whether_the_audit_contradicts_the_model():
    assert "contradicts the model's own count, which is too low" in AUDITED.summary()
    X, s, y = make_pu_classification(1500, 3, random_state=0)
    right = audit(PULogisticRegression().fit(X, s), X, s, y)
    assert "agrees" in right.summary()
    assert "contradict" not in right.summary()
    given = PULogisticRegression(1.0, 1.0, label_frequency=0.3).fit(X, s)
    assert "too high" in audit(given, X, s, y).summary(0.9)


def test_without_an_audit_the_answers_are_the_estimators():
    model = clone(AUDITED).fit(X, S, audit=TRUTH).fit(X, S)
    for method in "predict_proba", "predict_unlabeled_proba", "decision_function":
        assert_array_equal(getattr(model, method)(X), getattr(MODEL, method)(X))
    assert model.class_prior_interval() == MODEL.class_prior_interval()
    assert_same_table(
        count_hidden(model, X[:99], S[:99]), count_hidden(MODEL, X[:99], S[:99])
    )
    assert model.summary().startswith(MODEL.summary())
    assert "no audit" in model.summary()
    with pytest.raises(ValueError, match="no audit"):
        AuditedClassifier(JointClassifier()).fit(X, S).label_frequency_interval()


CONTAINERS = {
    "list": lambda t: [None if np.isnan(v) else bool(v) for v in t],
    "Int64": lambda t: pd.Series(t).astype("Int64"),
    "boolean": lambda t: pd.Series(t).astype("boolean"),
    "polars": lambda t: pl.Series(t, nan_to_null=True).cast(pl.Boolean),
    "masked": lambda t: np.ma.array(np.nan_to_num(t), mask=np.isnan(t)),
    "labeled rows too": lambda t: np.where(S, 1, t),
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_any_coding_of_the_audit(convert):
    model = AuditedClassifier().fit(X, S, audit=convert(TRUTH), audit_weight=DRAWN)
    assert model.class_prior_ == AUDITED.class_prior_
    assert model.n_audited_ == 150


def test_every_storage_gives_the_same_fit(monkeypatch):
    labels = np.array(["no", "yes"])[S]
    monkeypatch.setattr("pufast._data.data._BATCH_ENTRIES", 1000)
    for rows in X, sparse.csc_array(X), pl.DataFrame(X), pd.DataFrame(X):
        model = AuditedClassifier().fit(rows, labels, audit=TRUTH, audit_weight=DRAWN)
        assert_allclose(model.predict_proba(rows), AUDITED.predict_proba(X), atol=1e-4)
        assert_same_table(
            count_hidden(model, rows, labels), count_hidden(AUDITED, X, S), 1e-4
        )


def test_a_pipeline_inside_or_outside_gives_the_same():
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(
        c=np.where(X[:, 2] > 0, "u", "v")
    )
    encode = make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough")
    weight = 1 + np.arange(len(X)) % 2
    inside = AuditedClassifier(make_pipeline(encode, make_pipeline(MODEL)))
    inside.fit(frame, S, weight, audit=TRUTH, audit_weight=DRAWN)
    given = {"sample_weight": weight, "audit": TRUTH, "audit_weight": DRAWN}
    outside = make_pipeline(encode, AuditedClassifier())
    outside.fit(frame, S, **{f"auditedclassifier__{k}": v for k, v in given.items()})
    assert inside.feature_names_in_.tolist() == ["a", "b", "c"]
    assert_allclose(inside.predict_proba(frame), outside.predict_proba(frame))
    assert_same_table(gains(inside, frame, S), gains(outside, frame, S))
    assert_same_table(
        *(count_hidden(m, frame, S, by=frame["c"]) for m in (inside, outside))
    )
    plain = count_hidden(inside.estimator_[-1], encode.transform(frame), S)
    assert_same_table(count_hidden(inside.estimator_, frame, S), plain)


def test_documents_are_corrected_by_their_score_alone():
    texts = [
        " ".join(f"w{j}_{round(v)}".replace("-", "m") for j, v in enumerate(x))
        for x in X
    ]
    words = make_pipeline(CountVectorizer(), LogisticRegression())
    model = audit(PUCalibratedClassifier(words, cv=2).fit(texts, S), texts, S, Y, 200)
    assert covers(count_hidden(model, texts, S, level=0.99), (Y - S).sum())


def test_wide_sparse_features():
    noise = sparse.csr_array(np.random.default_rng(0).random((len(X), 1200)) < 0.01)
    rows = sparse.hstack([sparse.csr_array(X), noise], "csr")
    first = PULogisticRegression(0.1, label_frequency=0.7).fit(rows, S)
    model = audit(first, rows, S, Y, 150)
    assert covers(count_hidden(model, rows, S, level=0.99), (Y - S).sum())
    assert (
        log_loss(Y, model.predict_proba(rows))
        < log_loss(Y, first.predict_proba(rows)) - 0.1
    )


def test_case_control_estimates_are_the_populations():
    rows, _, y = make_pu_classification(4000, 3, intercept=-1, random_state=0)
    kept = (np.arange(4000) < 2000) | ((y == 1) & (rows[:, 0] > 0))
    rows, s, y = rows[kept], np.arange(4000)[kept] >= 2000, y[kept]
    model = audit(
        PULogisticRegression(sampling="case-control").fit(rows, s), rows, s, y, 300
    )
    low, high = model.class_prior_interval(0.99)
    assert low < y[~s].mean() < high < low + 0.15
    assert count_hidden(model, rows, s)["prevalence"] == pytest.approx(
        model.class_prior_
    )
    assert_array_equal(model.predict_proba(rows), model.predict_unlabeled_proba(rows))
    assert "label frequency" not in model.summary()


def test_a_pickle_names_no_private_module():
    stored = pickle.dumps(AUDITED)
    assert b"pufast._" not in stored
    assert_same_table(
        count_hidden(pickle.loads(stored), X, S), count_hidden(AUDITED, X, S)
    )


FIRST = np.arange(len(X)) == np.argmax(DRAWN > 0)
BAD = {
    "labeled negative": (np.nan_to_num(TRUTH), DRAWN, "marks as labeled.*NaN"),
    "no answer": (
        np.where(FIRST, np.nan, TRUTH),
        DRAWN,
        f"no answer.*position {np.argmax(FIRST)}",
    ),
    "only the drawn rows": (Y[DRAWN > 0], DRAWN, r"shape \(150,\).*each row of X"),
    "minus one": (np.nan_to_num(TRUTH, nan=-1), None, "holds -1"),
    "words": (np.where(Y, "yes", None), None, "holds 'yes'"),
    "nothing checked": (np.where(S, 1, np.nan), None, "no unlabeled row"),
    "nothing drawn": (np.where(S, 1, np.nan), 0 * DRAWN, "no unlabeled row"),
    "gaps in the weights": (TRUTH, DRAWN + 0 * TRUTH, "audit_weight has missing"),
    "negative weights": (TRUTH, -DRAWN, "negative"),
    "weights alone": (None, DRAWN, "without audit"),
}


@pytest.mark.parametrize(("truth", "drawn", "message"), BAD.values(), ids=BAD)
def test_a_bad_audit_is_refused_and_leaves_no_fit(truth, drawn, message):
    model = pickle.loads(pickle.dumps(AUDITED))
    with pytest.raises(ValueError, match=message):
        model.fit(X, S, audit=truth, audit_weight=drawn)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_weights_of_another_scale_are_mended_with_a_warning():
    with pytest.warns(UserWarning, match="rescaled"):
        model = AuditedClassifier().fit(X, S, audit=TRUTH, audit_weight=1e3 * DRAWN)
    assert model.class_prior_ == pytest.approx(AUDITED.class_prior_)


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), LeeLiuClassifier(), PULogisticRegression, AUDITED],
)
def test_an_estimator_without_a_label_frequency_is_refused(estimator):
    with pytest.raises(ValueError, match="PUCalibratedClassifier"):
        AuditedClassifier(estimator).fit(X, S)


def test_answers_may_be_a_nullable_array():
    X, s, y = make_pu_classification(600, 2, random_state=0)
    answers = np.where(np.arange(600) < 80, y, np.nan)
    plain, nullable = (
        AuditedClassifier().fit(X, s, audit=audit)
        for audit in (answers, pd.array(answers, dtype="Int64"))
    )
    assert nullable.class_prior_ == plain.class_prior_
