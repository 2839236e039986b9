"""Counts for a population, against R's survey package and a known truth."""

import pickle

import numpy as np
import pytest
from audits import assert_same_table, audit, uneven_labels
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import expit
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from strategies import examples

from pufast import (
    AuditedClassifier,
    PULogisticRegression,
    Review,
    coef_table,
    count_hidden,
    draw_audit,
    load,
    save,
)
from pufast._inference.clusters import Clusters

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")

# Uneven clusters, whose numbers repeat across the strata. Two strata have only one.
ROW = np.arange(360)
UNIT = np.sqrt(0.8 * ROW).astype(int)
PSU, STRATUM = UNIT % 3, np.where(UNIT == 16, 6, UNIT // 3)
W, BY = 1.0 + 7 * ROW % 11, ROW % 5 // 2
Y = 1 * ((ROW**2 % 7 < 2) | ((UNIT % 4 == 0) & (ROW % 2 == 0)))
S, X = Y * (ROW % 2 == 0), (np.sin(ROW) + 0.5 * Y)[:, None]
DESIGNS = {
    "both": {"groups": PSU, "strata": STRATUM},
    "strata": {"strata": STRATUM},
    "rows": {},
}
# From survey 4.5 with survey.lonely.psu = "adjust" and nest = TRUE: the standard errors
# of svymean(~y), of svyby(~y, ~by), and of the slope in svyglm(y ~ x).
OF_R = {
    "both": [0.04020236265, 0.04332707986, 0.05526179751, 0.0492581643, 0.3559274863],
    "strata": [
        0.02974886645,
        0.04737749161,
        0.04676814852,
        0.06663441221,
        0.1533720489,
    ],
    "rows": [0.02982332504, 0.04709825693, 0.04680104328, 0.06655289485, 0.1533801973],
}


def census(weight=W, **design):
    model = AuditedClassifier(PULogisticRegression(robust=True))
    return model.fit(X, S, weight, audit=Y, **design)


def count(model, weight=W, **options):
    return count_hidden(model, X, S, sample_weight=weight, population=True, **options)


@pytest.mark.parametrize("name", DESIGNS)
def test_a_census_has_the_errors_of_r(name):
    model, review = (
        census(**DESIGNS[name]),
        Review(X, S, sample_weight=W, **DESIGNS[name]),
    )
    review.record(ROW, Y)
    for table in (
        lambda by: count(model, by=by),
        lambda by: review.count(by, population=True),
    ):
        assert table(None)["prevalence"] == pytest.approx(0.4972247919)
        errors = np.append(table(None)["std_error"], table(BY)["std_error"])
        assert_allclose(errors, OF_R[name][:4], rtol=1e-8)
    assert count_hidden(model, X, S, sample_weight=W)["std_error"] == 0


@pytest.mark.parametrize("name", ["both", "strata"])
def test_a_robust_slope_has_the_error_of_r(name):
    model = PULogisticRegression(np.inf, label_frequency=1, robust=True, tol=1e-10)
    table = coef_table(model.fit(X, Y, W, **DESIGNS[name]))
    assert table["std_error"] == pytest.approx(OF_R[name][4], rel=1e-6)


def test_equal_clusters_have_their_number_less_the_strata():
    clusters = Clusters(ROW // 12, np.arange(30) // 3)
    assert clusters.freedom_of(np.ones(360), 0 * ROW, 1) == pytest.approx(20)
    assert clusters.freedom_of(np.ones(360), ROW // 12, 30) == pytest.approx(1)


@examples(30)
@given(st.lists(st.integers(0, 4), min_size=2, max_size=12), st.integers(0, 99))
def test_sparse_and_dense_totals_have_one_variance(strata, seed):
    clusters = Clusters(np.arange(len(strata)), np.array(strata)).among(
        np.ones(len(strata))
    )
    totals = np.random.default_rng(seed).poisson(1, (len(strata), 3)).astype(float)
    dense = clusters.covariance(totals).diagonal()
    assert_allclose(clusters.variances(sparse.csr_array(totals)), dense, atol=1e-12)


def test_the_note_states_the_design_and_the_rule_for_one_cluster():
    note = count(census(**DESIGNS["both"])).note
    assert "17 clusters were drawn in 7 strata" in note
    assert "Strata with only one (2)" in note


def test_few_clusters_get_students_interval():
    table = count(census(None, groups=ROW // 60), None)
    width = table["prevalence_high"] - table["prevalence_low"]
    assert width > 2 * 0.9 * stats.t.ppf(0.975, 5) * table["std_error"]


def test_the_design_is_stored_and_can_be_given_later(tmp_path):
    model = census(**DESIGNS["both"])
    save(model, tmp_path / "model.json")
    expected = count(model, by=BY)
    for stored in load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert_same_table(count(stored, by=BY), expected)
    named = {"groups": [f"p{k}" for k in PSU], "strata": STRATUM.astype(str)}
    assert_same_table(count(census(), by=BY, **named), expected)


def test_weights_have_no_scale_and_rows_without_any_are_not_there():
    expected = count(census(**DESIGNS["both"]))
    small = count(census(W / 1e6, **DESIGNS["both"]), W / 1e6)
    for name in "prevalence", "std_error", "prevalence_low", "prevalence_high":
        assert_allclose(small[name], expected[name])
    kept = UNIT > 1
    design = {name: values[kept] for name, values in DESIGNS["both"].items()}
    model = AuditedClassifier().fit(X[kept], S[kept], W[kept], audit=Y[kept], **design)
    part = count_hidden(model, X[kept], S[kept], sample_weight=W[kept], population=True)
    assert_same_table(count(census(W * kept, **DESIGNS["both"]), W * kept), part)


def test_a_group_without_weight_has_no_count():
    table = count(census(**DESIGNS["both"]), W * (BY != 1), by=BY)
    assert table["high"][1] == 0
    assert np.isnan(table["prevalence_high"]).tolist() == [False, True, False]


def test_a_design_is_never_silently_left_out():
    model = PULogisticRegression(robust=True).fit(X, S, W, **DESIGNS["both"])
    for lacking in model, audit(model, X, S, Y, 50, weight=W):
        with pytest.raises(ValueError, match="needs those of these rows"):
            count(lacking)
    with pytest.raises(ValueError, match="needs those of these rows"):
        count(census(**DESIGNS["both"]), strata=STRATUM)
    with pytest.raises(ValueError, match="does not allow for clusters"):
        count(PULogisticRegression().fit(X, S), groups=UNIT)
    with pytest.warns(UserWarning, match="will not allow for groups"):
        AuditedClassifier().fit(X, S, audit=Y, groups=np.where(UNIT, UNIT, np.nan))
    with config_context(enable_metadata_routing=True):
        audited = make_pipeline(AuditedClassifier().set_fit_request(audit=True))
        audited.fit(X, S, audit=Y, groups=UNIT)
    assert "17 clusters" in count(audited, None).note
    with pytest.raises(ValueError, match="only for population=True"):
        count_hidden(model, X, S, sample_weight=W, groups=PSU)
    with pytest.raises(ValueError, match="strata has missing values"):
        count(model, strata=np.where(STRATUM, STRATUM, np.nan))


@pytest.mark.parametrize("sampling", ["single", "case-control"])
def test_a_populations_interval_holds_that_of_the_rows(sampling):
    X, s, y = uneven_labels()
    model, by = PULogisticRegression(sampling=sampling).fit(X, s), X[:, 1] > 1
    for each in model, audit(model, X, s, y):
        rows, whole = (
            count_hidden(each, X, s, by=by, population=p) for p in (False, True)
        )
        assert_allclose(whole["prevalence"], rows["prevalence"])
        for name in "", "prevalence_":
            assert (whole[f"{name}low"] <= rows[f"{name}low"] + 1e-9).all()
            assert (whole[f"{name}high"] >= rows[f"{name}high"]).all()


def test_both_phases_are_covered():
    """Clusters differ so much that the interval for the rows at hand often misses."""
    found = []
    for seed in range(150):
        rng, cluster = np.random.default_rng(seed), np.arange(1200) // 30
        X = rng.standard_normal((1200, 2))
        y = rng.random(1200) < expit(X[:, 0] + rng.standard_normal(40)[cluster])
        s = y & (rng.random(1200) < 0.3)
        model = PULogisticRegression().fit(X, s)
        drawn = draw_audit(model, X, s, 400)
        model = AuditedClassifier(FrozenEstimator(model)).fit(
            X,
            s,
            audit=np.where(drawn > 0, y, np.nan),
            audit_weight=drawn,
            groups=cluster,
        )
        tables = (count_hidden(model, X, s, population=p) for p in (True, False))
        found.append([t["prevalence_low"] < 0.5 < t["prevalence_high"] for t in tables])
    of_population, of_rows = np.mean(found, axis=0)
    assert of_rows < 0.8 < 0.91 < of_population < 0.99
