"""Sampling weights and clusters."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from studies import insurance

from pufast import (
    AuditedClassifier,
    PUCalibratedClassifier,
    PULogisticRegression,
    PUSmoothClassifier,
    coef_table,
    count_hidden,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

X, S, Y = insurance(2000)
W = np.random.default_rng(1).lognormal(9, 0.8, len(X))
GROUPS = (
    np.argsort(np.argsort(X["age"] + X["fitness"][::-1].to_numpy())).to_numpy() // 25
)
MODELS = {
    "auto": PULogisticRegression(robust=True, label_features=[2]),
    "ridge": PULogisticRegression(1.0, robust=True, label_features=[2]),
    "given": PULogisticRegression(
        label_frequency=0.54, robust=True, label_features=[2]
    ),
    "smooth": PUSmoothClassifier(False, robust=True, label_features=[2]),
}


@pytest.mark.parametrize("weight", [None, W], ids=["equal", "weighted"])
@pytest.mark.parametrize("groups", [None, GROUPS], ids=["rows", "clusters"])
def test_errors_match_statsmodels(weight, groups):
    sm = pytest.importorskip("statsmodels.api")
    options = {"cov_type": "HC0"}
    if groups is not None:
        options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    glm = sm.GLM(S, sm.add_constant(X), sm.families.Binomial(), var_weights=weight)
    with warnings.catch_warnings(action="ignore"):  # that weights are a novelty there
        theirs = glm.fit(**options)
    model = PULogisticRegression(np.inf, label_frequency=1, robust=True, tol=1e-9)
    table = coef_table(model.fit(X, S, weight, groups=groups))
    assert_allclose(table["coef"], theirs.params[1:], rtol=1e-6)
    # Theirs has a further factor of (n - 1) / (n - terms) for clusters.
    assert_allclose(
        table["std_error"], theirs.bse[1:], rtol=1e-5 if groups is None else 1e-3
    )
    assert_allclose(np.log(table["p_value"]), np.log(theirs.pvalues[1:]), rtol=3e-3)


@pytest.mark.parametrize("name", MODELS)
def test_the_scale_of_weights_changes_only_totals(name):
    raw, scaled = (
        clone(MODELS[name]).fit(X, S, w, groups=GROUPS) for w in (W, W / 1e6)
    )
    assert raw.summary() == scaled.summary()
    assert "2,000 rows" in raw.summary()
    tables = [
        count_hidden(raw, X, S, by=X["insured"], sample_weight=w) for w in (W, W / 1e6)
    ]
    for column in "hidden", "low", "high":
        assert_allclose(tables[0][column], 1e6 * tables[1][column], rtol=1e-6)
    hidden = np.bincount(X["insured"] > 0, W * (Y - S))
    assert (tables[0]["low"] < hidden).all()
    assert (hidden < tables[0]["high"]).all()


@pytest.mark.parametrize("C", ["auto", np.inf])
def test_each_case_control_sample_has_its_own_scale(C):
    rows = np.vstack([X[:1000][Y[:1000] == 1], X[1000:]])
    s = np.arange(len(rows)) < Y[:1000].sum()
    model, weight = (
        PULogisticRegression(C, sampling="case-control", robust=True),
        W[: len(s)],
    )
    expected = clone(model).fit(rows, s, weight).summary()
    assert model.fit(rows, s, weight * np.where(s, 1e-4, 1)).summary() == expected


@pytest.mark.parametrize("name", MODELS)
def test_where_the_likelihood_is_right_intervals_stay(name):
    robust, plain = (
        clone(MODELS[name]).set_params(robust=flag) for flag in (True, False)
    )
    widths = (
        np.ptp(model.fit(X, S).class_prior_interval()) for model in (robust, plain)
    )
    assert_allclose(*widths, rtol=0.15)


def test_copies_within_a_cluster_add_no_information():
    model = PULogisticRegression(np.inf, robust=True, label_features=[2])
    once, rows = clone(model).fit(X, S), np.repeat(np.arange(len(X)), 4)
    model.fit(X.iloc[rows], S[rows], groups=[f"person {row}" for row in rows])
    assert_allclose(model.coef_interval(), once.coef_interval(), rtol=1e-3)
    assert_allclose(
        model.class_prior_interval(), once.class_prior_interval(), rtol=0.01
    )


def test_rows_without_weight_are_not_there():
    model, kept = MODELS["auto"], GROUPS % 4 > 0
    expected = clone(model).fit(X[kept], S[kept], W[kept], groups=GROUPS[kept])
    assert (
        clone(model).fit(X, S, W * kept, groups=GROUPS).summary() == expected.summary()
    )


@pytest.mark.parametrize("name", ["auto", "smooth"])
def test_dask_columns(name):
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(X.assign(s=S, w=W, g=GROUPS.astype(str)), 3)
    found = clone(MODELS[name]).fit(
        frame[[*X]], frame["s"], frame["w"], groups=frame["g"]
    )
    expected = clone(MODELS[name]).fit(X, S, W, groups=GROUPS)
    assert_allclose(found.class_prior_interval(), expected.class_prior_interval(), 1e-4)


def test_wrappers_pass_groups_only_where_they_are_used():
    audited = AuditedClassifier(MODELS["auto"]).fit(X, S, W, groups=GROUPS)
    assert "80 clusters" in audited.summary()
    plain = PULogisticRegression(1.0, label_frequency=1)
    calibrated = PUCalibratedClassifier(plain, cv=GroupKFold(2), label_frequency=0.5)
    assert calibrated.fit(X, S, groups=GROUPS).converged_


@pytest.mark.parametrize("kind", [PULogisticRegression, PUSmoothClassifier])
def test_doubtful_groups(kind):
    with pytest.raises(ValueError, match="robust=True"):
        kind().fit(X, S, groups=GROUPS)
    for groups, message in [
        (GROUPS[1:], "one value for each"),
        (np.where(GROUPS, GROUPS, np.nan), "missing"),
        (0 * GROUPS, "one cluster"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind(robust=True).fit(X, S, groups=groups)
    with pytest.warns(UserWarning, match="only 19 clusters"):
        kind(robust=True).fit(X[["age"]], S, groups=GROUPS % 19)


@pytest.mark.parametrize("robust", [False, True])
def test_a_search_routes_clusters_to_a_robust_model(robust):
    model = PULogisticRegression(label_features=[2], robust=robust)
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            model, {"C": [1.0]}, cv=GroupKFold(2), error_score="raise"
        )
        search.fit(X, S, groups=GROUPS)
    assert ("80 clusters" in search.best_estimator_.summary()) == robust
