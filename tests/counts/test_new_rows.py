"""What an audit says beyond the total: new rows, precision and recall."""

import numpy as np
import pytest
from audits import assert_same_table, audit, covers, uneven_labels
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score

from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    PUSmoothClassifier,
    count_hidden,
    load,
    precision_recall,
    save,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

X, S, Y = uneven_labels(3000)
NEW, NEW_S, NEW_Y = uneven_labels(3000, seed=1)
MODEL = PULogisticRegression().fit(X, S)


@pytest.mark.parametrize("kind", [PULogisticRegression, PUSmoothClassifier])
def test_new_rows_add_up_their_probabilities(kind, tmp_path):
    model, by = audit(kind().fit(X, S), X, S, Y), NEW[:, 1] > 0
    table = count_hidden(model, NEW, NEW_S, by=by)
    hidden = model.predict_unlabeled_proba(NEW)[:, 1] * (1 - NEW_S)
    assert table["hidden"] == pytest.approx(np.bincount(by, hidden))
    assert "not the audited rows" in table.note
    save(model, tmp_path / "model.json")
    stored = count_hidden(load(tmp_path / "model.json"), NEW, NEW_S, by=by)
    assert_same_table(stored, table)


def test_new_rows_are_covered_even_if_they_lie_elsewhere():
    found = []
    for seed in range(80):
        X, s, y = uneven_labels(4000, seed)
        old = X[:2000], s[:2000], y[:2000]
        model = audit(PULogisticRegression().fit(*old[:2]), *old, 150, seed)
        new = np.arange(4000) >= 2000
        found.append(
            [
                covers(count_hidden(model, X[rows], s[rows]), (y - s)[rows].sum())
                for rows in (new, new & (X[:, 1] > 1))
            ]
        )
    assert (np.mean(found, axis=0) >= 0.88).all()


@pytest.mark.parametrize("kind", [PULogisticRegression, PUSmoothClassifier])
def test_a_part_of_the_audited_rows_is_recognised(kind, tmp_path):
    save(audit(kind().fit(X, S), X, S, Y), tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    for part in np.flatnonzero(Y), np.arange(200)[::-1], np.arange(1, len(X), 2):
        with pytest.warns(UserWarning, match="seem to be among"):
            count_hidden(model, X[part], S[part])


@pytest.mark.filterwarnings("error:Most of these rows")
@pytest.mark.parametrize("digits", [0, 1, 2, 15])
def test_new_rows_that_tie_with_old_ones_are_no_part_of_them(digits):
    old, new = X.round(digits), NEW.round(digits)
    model = audit(PULogisticRegression().fit(old, S), old, S, Y)
    for n in 50, 500, 2999:
        assert "not the audited rows" in count_hidden(model, new[:n], NEW_S[:n]).note


def test_many_features_store_no_large_matrix():
    wide = sparse.hstack([X, sparse.random(3000, 300, 0.02, random_state=0)], "csr")
    model = audit(PULogisticRegression(1.0).fit(wide, S), wide, S, Y)
    assert model._get_result().audit.covariance.shape == (2, 2)
    table = count_hidden(model, wide[:1000], S[:1000])
    assert table["low"] < table["hidden"] < table["high"]


def test_a_census_gives_scikit_learns_precision_and_recall():
    model, flags = AuditedClassifier(MODEL).fit(X, S, audit=Y), X[:, 1] > 0.3
    table = precision_recall(model, X, S, 0.3, scores=X[:, 1])
    for name, score in ("precision", precision_score), ("recall", recall_score):
        expected = [score(Y[rows], flags[rows]) for rows in (S >= 0, S == 0)]
        for end in "", "_low", "_high":
            assert table[name + end] == pytest.approx(expected)
    assert table["flagged"].tolist() == [flags.sum(), flags[S == 0].sum()]


def test_a_models_own_answers_do_not_flatter_its_precision():
    """Idle columns let the second stage follow single answers."""
    rng, errors, found = np.random.default_rng(0), [], []
    wide = np.column_stack([X, rng.standard_normal((len(X), 60))])
    first, y = PULogisticRegression().fit(wide, S), S | (rng.random(len(X)) < 0.4)
    for seed in range(40):
        model = audit(first, wide, S, y, 150, seed)
        score = model.predict_proba(wide)[:, 1]
        table = precision_recall(model, wide, S, cut := np.median(score))
        truth = y[(score >= cut) & (S == 0)].mean()
        errors.append(table["precision"][1] - truth)
        found.append(table["precision_low"][1] < truth < table["precision_high"][1])
    assert np.mean(errors) < 0.03
    assert np.mean(found) >= 0.85


def test_thresholds_beyond_all_scores():
    model = audit(MODEL, X, S, Y)
    none, every = (precision_recall(model, X, S, cut) for cut in (2, 0))
    assert np.isnan(none["precision"]).all()
    assert none["recall"].tolist() == [0, 0]
    assert every["recall_low"].tolist() == [1, 1]
    assert every["precision"][0] == pytest.approx(model.class_prior_)


def test_precision_needs_an_audit_and_whole_scores():
    with pytest.raises(ValueError, match="needs an AuditedClassifier"):
        precision_recall(MODEL, X, S)
    for scores in np.ones(5), np.full(len(X), np.nan):
        with pytest.raises(ValueError, match="scores has"):
            precision_recall(audit(MODEL, X, S, Y), X, S, scores=scores)


def test_other_scores_are_judged_by_the_answers_alone():
    """This rule knows what X does not, so the model can say nothing of its rows."""
    rule = np.random.default_rng(5).random(len(Y)) < np.where(Y, 0.1, 0.003)
    models = [audit(MODEL, X, S, Y, 200, seed) for seed in range(40)]
    tables = [precision_recall(model, X, S, scores=rule) for model in models]
    truth = Y[rule & (S == 0)].mean()
    assert np.mean([table["precision"][1] for table in tables]) > truth - 0.1
    assert np.mean([table["precision_high"][1] >= truth for table in tables]) > 0.9
    with pytest.raises(ValueError, match="these are new rows"):
        precision_recall(models[0], NEW, NEW_S, scores=rule)


def test_new_rows_allow_for_the_audits_clusters():
    found, cluster = [], np.arange(len(X)) // 100
    for seed in range(80):
        rng = np.random.default_rng(seed)
        chance = expit(X[:, 0] + rng.standard_normal((2, 30))[:, cluster])
        y, new_y = rng.random(chance.shape) < chance
        s, new_s = (y, new_y) & (rng.random(chance.shape) < 0.2)
        answers = np.where(rng.random(len(X)) < 0.4, y, np.nan)
        model = AuditedClassifier().fit(X, s, audit=answers, groups=cluster)
        table = count_hidden(model, X[1:], new_s[1:])
        found.append(covers(table, (new_y & ~new_s)[1:].sum()))
    assert np.mean(found) >= 0.88
