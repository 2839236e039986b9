"""Checks with a sensitivity and a specificity below 1."""

import numpy as np
import pytest
from audits import assert_same_table, covers, uneven_labels
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.frozen import FrozenEstimator

from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    Review,
    count_hidden,
    draw_audit,
    gains,
    load,
    save,
)
from pufast._audit.second_stage import fit_correction
from pufast._inference.checks import Check

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X, S, Y = uneven_labels(4000, intercept=-3)
MODEL = FrozenEstimator(PULogisticRegression(label_frequency=0.4).fit(X, S))
RATES = {"sensitivity": 0.9, "specificity": 0.95}


def answer(seed):
    return 1 * (np.random.default_rng(seed).random(len(Y)) < np.where(Y, 0.9, 0.05))


def audited(seed, n=400, **rates):
    drawn = draw_audit(MODEL.estimator, X, S, n, random_state=seed)
    answers = np.where(drawn > 0, answer(seed), np.nan)
    return AuditedClassifier(MODEL, **rates).fit(
        X, S, audit=answers, audit_weight=drawn
    )


def test_a_census_gives_rogan_and_gladens_estimate():
    """Labeled rows are answered too, and some of them wrongly."""
    answers, n = answer(0), (S == 0).sum()
    table = count_hidden(
        AuditedClassifier(MODEL, **RATES).fit(X, S, audit=answers), X, S
    )
    share = (answers[S == 0].mean() - 0.05) / 0.85
    assert table["hidden"] == pytest.approx(n * share)
    variance = n * (share * 0.9 * 0.1 + (1 - share) * 0.95 * 0.05) / 0.85**2
    assert table["std_error"] == pytest.approx(variance**0.5 / len(S))
    assert table["high"] - table["low"] == pytest.approx(3.92 * variance**0.5, 1e-4)


def test_the_rates_mend_the_count():
    known, naive = (
        [count_hidden(audited(seed, **rates), X, S) for seed in range(60)]
        for rates in (RATES, {})
    )
    truth = (Y - S).sum()
    assert np.mean([covers(table, truth) for table in known]) >= 0.9
    assert np.mean([table["hidden"] for table in known]) == pytest.approx(truth, 0.06)
    assert np.mean([covers(table, truth) for table in naive]) < 0.4


def test_all_answers_agree(tmp_path):
    model = audited(0, **RATES)
    total, groups = (count_hidden(model, X, S, by=by) for by in (None, X[:, 0] // 1))
    hidden = total["hidden"][0]
    assert groups["hidden"].sum() == pytest.approx(hidden)
    assert gains(model, X, S)["found"][-1] == pytest.approx(hidden)
    assert model.predict_unlabeled_proba(X[S == 0])[:, 1].sum() == pytest.approx(hidden)
    ends = total["prevalence_low"][0], total["prevalence_high"][0]
    assert model.class_prior_interval() == pytest.approx(ends)
    assert "sensitivity of 0.9" in " ".join(model.summary().split())
    save(model, tmp_path / "model.json")
    assert_same_table(count_hidden(load(tmp_path / "model.json"), X, S), total)


def test_the_second_stage_is_at_the_mode_of_the_answers_likelihood():
    score, said = X[:, 0], answer(0) == 1

    def loss(theta):
        yes = 0.05 + 0.85 * expit(theta[0] * (score - score.mean()) + theta[1])
        prior = ((theta[0] - 0.6) / 0.4) ** 2 + (theta[1] / 3) ** 2
        return prior / 2 - np.log(np.where(said, yes, 1 - yes)).sum()

    none = np.empty((len(X), 0)), np.empty(0)
    stage = fit_correction(score[:, None], *none, said, Check(0.9, 0.95)).stage
    found = stage.score_coef[0], stage.intercept + stage.score_coef[0] * score.mean()
    assert_allclose(found, minimize(loss, [1, -2]).x, rtol=0.01)


def test_too_few_positive_answers_leave_an_interval_and_a_warning():
    model = AuditedClassifier(MODEL, **RATES).fit(X, S, audit=S)
    with pytest.warns(UserWarning, match="specificity of 0.95"):
        table = count_hidden(model, X, S)
    assert table["low"] == table["hidden"] == 0 < table["high"]


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        ({"sensitivity": 90}, "sensitivity must be a number"),
        ({"specificity": 0}, "specificity must be a number"),
        ({"sensitivity": 0.3, "specificity": 0.7}, "add up to more than 1"),
    ],
)
def test_rates_that_say_nothing_are_refused(rates, message):
    with pytest.raises(ValueError, match=message):
        AuditedClassifier(MODEL, **rates).fit(X, S, audit=Y)
    with pytest.raises(ValueError, match=message):
        Review(X, S, MODEL, **rates)


def test_a_review_counts_and_stops_by_the_true_positives():
    review, said = Review(X, S, MODEL, **RATES), answer(1)
    with pytest.raises(ValueError, match="lower recall"):
        review.reached(0.9)
    review.record(rows := review.sample(500), said[rows])
    table = review.count()
    assert table["prevalence_low"] < Y.mean() < table["prevalence_high"]
    assert table["found"] < said[rows].sum()
    while not review.reached(0.6):
        review.record(more := review.next(100), said[more])
        rows = np.append(rows, more)
    assert len(rows) < 3000
    assert (Y * said)[rows].sum() >= 0.6 * (Y - S).sum()
    assert review.model.get_params()["specificity"] == 0.95
