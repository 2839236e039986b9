"""Every answer is known to an audit, and its reports agree with each other."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss

from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    count_hidden,
    draw_audit,
    gains,
)
from tests.audits import audit, covers, uneven_labels

X, S, Y = uneven_labels()
MODEL = PULogisticRegression().fit(X, S)
WEIGHT = np.random.default_rng(0).uniform(5, 15, len(X))


def with_others(others, seed=0, n=60):
    drawn = draw_audit(MODEL, X, S, n, random_state=seed)
    truth = np.where((drawn > 0) | others, Y, np.nan)
    model = AuditedClassifier(FrozenEstimator(MODEL))
    with warnings.catch_warnings(action="error"):
        return model.fit(X, S, audit=truth, audit_weight=drawn)


def test_answers_outside_the_draw_are_learnt_from():
    others = np.arange(len(X)) % 2 == 0
    unseen = (S == 0) & ~others
    with_more, alone = (
        log_loss(Y[unseen], model.predict_unlabeled_proba(X[unseen]))
        for model in (with_others(others, n=15), with_others(False, n=15))
    )
    assert with_more < alone


def test_answers_outside_the_draw_do_not_bias_the_count():
    top = np.isin(np.arange(len(X)), gains(MODEL, X, S)["row"][:300])
    tables = [count_hidden(with_others(top, seed), X, S) for seed in range(40)]
    hidden = [table["hidden"][0] for table in tables]
    assert abs(np.mean(hidden) - (Y - S).sum()) < 3 * np.std(hidden) / np.sqrt(40)
    assert np.mean([covers(table, (Y - S).sum()) for table in tables]) >= 0.9


def test_the_count_is_never_below_the_positives_that_were_found():
    model = with_others(Y == 1, n=10)
    assert count_hidden(model, X, S)["low"][0] >= (Y - S).sum() - 1e-6
    assert model.class_prior_interval()[0] >= Y.mean() - 1e-9
    groups = count_hidden(model, X, S, by=X[:, 1] > 0)
    assert (groups["low"] >= np.bincount(X[:, 1] > 0, Y - S) - 1e-6).all()


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_gains_know_the_answers_and_end_at_the_count(weight):
    model = audit(MODEL, X, S, Y, weight=weight)
    drawn = draw_audit(MODEL, X, S, 100, sample_weight=weight) > 0
    table = gains(model, X, S, sample_weight=weight)
    known = drawn[table["row"]]
    assert_array_equal(table["probability"][known], Y[table["row"][known]])
    assert (np.diff(table["probability"]) <= 0).all()
    total = count_hidden(model, X, S, sample_weight=weight)
    assert_allclose(table["found"][-1], total["hidden"])
    assert_allclose(
        table["precision"][-1], total["hidden"] / (total["rows"] - total["labeled"])
    )
    new = gains(model, X[1:], S[1:])
    assert_allclose(
        new["probability"], model.predict_unlabeled_proba(X[1:][new["row"]])[:, 1]
    )


@pytest.mark.parametrize("function", [count_hidden, gains])
def test_forgotten_sampling_weights_give_a_warning(function):
    model = PULogisticRegression(robust=True).fit(X, S, WEIGHT)
    for each in model, audit(model, X, S, Y, weight=WEIGHT):
        with pytest.warns(UserWarning, match="fitted with sampling weights"):
            function(each, X, S)
        with warnings.catch_warnings(action="error"):
            function(each, X, S, sample_weight=1)
    with warnings.catch_warnings(action="error"):
        function(PULogisticRegression(robust=True).fit(X, S), X, S)


@pytest.mark.filterwarnings("ignore::pufast.UncertainFrequencyWarning")
def test_an_audit_does_not_agree_with_a_model_that_could_not_tell():
    rng = np.random.default_rng(0)
    noise, s = rng.normal(size=(3000, 3)), 1 * (rng.random(3000) < 0.2)
    summary = audit(PULogisticRegression().fit(noise, s), noise, s, s, 300).summary()
    assert "could not tell" in summary
    assert "agrees" not in summary
