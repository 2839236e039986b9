"""Counts from an audit, against survey formulas and simulations' known truth."""

import numpy as np
import pytest
from audits import audit, covers, uneven_labels
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from strategies import examples, samples, to_dense

from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    count_hidden,
    gains,
    load,
    save,
)
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

X, S, Y = uneven_labels()
MODEL = PULogisticRegression().fit(X, S)
AUDITED = audit(MODEL, X, S, Y)


@pytest.mark.parametrize(("n", "spread"), [(150, 0), (30, 0), (150, 1)])
def test_intervals_cover_where_the_model_is_wrong(n, spread):
    """One group, which is not a feature, is all positive."""
    weight = np.random.default_rng(0).lognormal(0, spread, len(X))
    by = np.arange(len(X)) % 4
    y = np.maximum(Y, by == 0)
    truth = np.bincount(by, weight * (y - S))
    assert not covers(count_hidden(MODEL, X, S, sample_weight=weight), truth.sum())
    totals, groups, errors = [], [], []
    for seed in range(40):
        model = audit(MODEL, X, S, y, n, seed, weight)
        total = count_hidden(model, X, S, sample_weight=weight)
        table = count_hidden(model, X, S, sample_weight=weight, by=by)
        assert table["hidden"].sum() == pytest.approx(total["hidden"][0])
        totals.append(covers(total, truth.sum()))
        groups.append(covers(table, truth))
        errors.append(total["hidden"][0] - truth.sum())
    assert np.mean(totals) >= 0.87
    assert np.mean(groups) >= 0.88
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(len(errors))


@pytest.mark.parametrize("positives", [0, 12, 60])
def test_without_features_it_is_wilsons_interval_for_the_share(positives):
    s = np.arange(21_000) >= 20_000
    rows, truth = np.zeros((len(s), 1)), np.full(len(s), np.nan)
    truth[:60] = np.arange(60) < positives
    model = AuditedClassifier(PULogisticRegression(1.0, label_frequency=0.5))
    table = count_hidden(model.fit(rows, s, audit=truth), rows, s, level=0.9)
    expected = binomtest(positives, 60).proportion_ci(0.9, "wilson")
    found = np.ravel([table[name] for name in ("hidden", "low", "high")]) / 20_000
    assert_allclose(found, [positives / 60, *expected], atol=0.006)
    assert positives or table["low"][0] == table["hidden"][0] == 0
    assert 0 < model.predict_unlabeled_proba(rows[:1])[0, 1] < 1


def test_a_good_ranking_narrows_the_interval():
    X, s, y = make_pu_classification(3000, 1, coef=[6], random_state=0)
    table = count_hidden(audit(PULogisticRegression().fit(X, s), X, s, y, 200), X, s)
    share = y[s == 0].mean()
    plain = 2 * 1.96 * np.sqrt(share * (1 - share) / 200) * (s == 0).sum()
    assert table["high"] - table["low"] < 0.6 * plain


def test_a_census_is_exact():
    by, weight = X[:, 1] > 0, 1 + np.arange(len(X)) % 3
    model = AuditedClassifier(MODEL).fit(X, S, audit=Y)
    table = count_hidden(model, X, S, by=by, sample_weight=weight)
    for name in "low", "hidden", "high":
        assert_allclose(table[name], np.bincount(by, weight * (Y - S)))


def test_there_is_one_count():
    table, unlabeled = count_hidden(AUDITED, X, S), (S == 0).sum()
    hidden, ends = table["hidden"][0], np.append(table["low"], table["high"])
    assert AUDITED.predict_unlabeled_proba(X[S == 0])[:, 1].sum() == pytest.approx(
        hidden
    )
    assert gains(AUDITED, X, S)["found"][-1] == pytest.approx(hidden)
    assert AUDITED.unlabeled_prior_ == pytest.approx(hidden / unlabeled)
    assert AUDITED.class_prior_ == pytest.approx(table["prevalence"][0])
    assert_allclose(AUDITED.class_prior_interval(), (ends + S.sum()) / len(X))
    assert_allclose(
        AUDITED.label_frequency_interval(), S.sum() / (S.sum() + ends[::-1])
    )
    assert f"{hidden:,.0f}" in AUDITED.summary()


def test_the_scale_of_the_weights_does_not_matter():
    by = np.arange(len(X)) % 30
    plain = count_hidden(AUDITED, X, S, by=by)
    scaled = count_hidden(AUDITED, X, S, by=by, sample_weight=1e4)
    for name in "hidden", "low", "high":
        assert_allclose(scaled[name], 1e4 * plain[name])


def test_a_group_with_no_audited_row_leans_on_the_model_and_says_so():
    drawn = np.isin(np.arange(len(X)), AUDITED.__getstate__()["_audit"]["rows"])
    by = np.where(S == 1, "labeled", np.where(drawn | (X[:, 1] < 1), "seen", "unseen"))
    table = count_hidden(AUDITED, X, S, by=by, level=0.99)
    assert covers(
        table, [0, *((Y - S)[by == k].sum() for k in ("seen", "unseen"))]
    ).all()
    assert table["high"][0] == 0
    assert table["high"][2] < 0.95 * table["rows"][2]
    assert "lean on the model: unseen." in " ".join(repr(table).split())
    missing = count_hidden(AUDITED, X, S, by=np.where(by == "unseen", None, by))
    assert missing.note.endswith("lean on the model: (missing).")


SWAP = np.arange(len(X))
SWAP[np.flatnonzero(S == 0)[[0, 1]]] = np.flatnonzero(S == 0)[[1, 0]]
OTHERS = {
    "reversed": (X[::-1], S[::-1], "other labels, or another order"),
    "relabeled": (X, Y, "other labels"),
    "two swapped": (X[SWAP], S, "other values, or another order"),
    "moved": (X + 0.1, S, "other values"),
}


@pytest.mark.parametrize(("rows", "s", "message"), OTHERS.values(), ids=OTHERS)
def test_other_rows_are_refused(rows, s, message):
    with pytest.raises(ValueError, match=f"fitted to.*{message}"):
        count_hidden(AUDITED, rows, s)


def test_the_same_rows_in_another_type_are_not():
    found = count_hidden(AUDITED, X.astype(np.float32), S == 1)
    assert_allclose(found["hidden"], count_hidden(AUDITED, X, S)["hidden"], rtol=1e-6)


@examples(25)
@given(
    samples(least=2), st.floats(0, 1), st.sampled_from([0, 0.3, 1]), st.integers(1, 40)
)
def test_any_audit_gives_ordered_counts_that_add_up(data, size, share, n_groups):
    rng, before = np.random.default_rng(0), to_dense(data.X)
    s, weight = data.s, np.ones(len(data.s)) if data.weight is None else data.weight
    y, by = s | (rng.random(len(s)) < share), rng.integers(n_groups, size=len(s))
    n = max(round(size**2 * np.count_nonzero(weight[~s])), 1)
    first = PULogisticRegression(1.0, label_frequency=0.7 if share else 1.0).fit(
        data.X, s, data.weight
    )
    for model in first, audit(first, data.X, s, y, n, weight=data.weight):
        total = count_hidden(model, data.X, s, sample_weight=data.weight)
        table = count_hidden(model, data.X, s, sample_weight=data.weight, by=by)
        assert table["hidden"].sum() == pytest.approx(total["hidden"][0])
        for part in total, table:
            steps = [0 * part["low"], part["low"], part["hidden"], part["high"]]
            gaps = np.diff([*steps, part["rows"] - part["labeled"]], axis=0)
            assert not (gaps < -1e-9 * weight.sum()).any()
    assert np.isfinite([table["low"], table["high"]]).all()
    assert_allclose(model.predict_proba(data.X).sum(axis=1), 1)
    assert np.array_equal(to_dense(data.X), before)


@pytest.mark.parametrize("options", [{}, {"C": 1.0, "l1_ratio": 1.0}])
def test_a_model_frozen_elsewhere_is_judged_by_its_count_of_these_rows(
    options, tmp_path
):
    X, s, y = make_pu_classification(3000, 3, random_state=0)
    model = PULogisticRegression(**options).fit(X, s)
    likely = model.decision_function(X) > 0
    X, s, y = X[likely], s[likely], y[likely]
    audited, own = audit(model, X, s, y), count_hidden(model, X, s)
    cells = [f"{own[name][0]:,.0f}" for name in ("hidden", "low", "high")]
    line = " ".join(["alone", *(cell for cell in cells if cell != "nan"), "label"])
    assert line in " ".join(audited.summary().split())
    assert options or "agrees" in audited.summary()
    save(audited, tmp_path / "model.json")
    assert load(tmp_path / "model.json").summary(0.9) == audited.summary(0.9)


def test_a_frozen_model_still_needs_labeled_rows():
    truth = np.where(np.arange(len(X)) < 30, 0, np.nan)
    with pytest.raises(ValueError, match="no row as labeled"):
        AuditedClassifier(FrozenEstimator(MODEL)).fit(X, 0 * S, audit=truth)


def test_rows_that_had_no_chance_of_a_check_are_not_counted():
    weight = 1.0 * (X[:, 1] > 0)
    audited = audit(MODEL, X, S, Y, weight=weight)
    count_hidden(audited, X, S, sample_weight=5 * weight)
    with pytest.raises(ValueError, match="had no chance"):
        count_hidden(audited, X, S)


def test_a_cross_fitted_step_before_the_audit_is_explained():
    codes, truth = X.round(), np.where(np.arange(len(X)) < 60, Y, np.nan)
    model = make_pipeline(TargetEncoder(), AuditedClassifier())
    model.fit(codes, S, auditedclassifier__audit=truth)
    with pytest.raises(ValueError, match="put the Pipeline inside"):
        count_hidden(model, codes, S)
    inside = AuditedClassifier(make_pipeline(TargetEncoder(), PULogisticRegression()))
    count_hidden(inside.fit(codes, S, audit=truth), codes, S)
