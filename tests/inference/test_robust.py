"""Sampling weights and clusters."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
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
    freedom = np.inf if groups is None else model._get_result().uncertainty.freedom[:-1]
    p_values = 2 * stats.t.sf(np.abs(theirs.tvalues[1:]), freedom)
    assert_allclose(np.log(table["p_value"]), np.log(p_values), rtol=3e-3)
    reach = stats.t.ppf(0.975, freedom) * table["std_error"]
    assert_allclose(table["high"] - table["coef"], reach, rtol=1e-6)


@pytest.mark.parametrize("trouble", ["sizes", "column"])
def test_clusters_that_count_for_few_widen_the_interval_and_warn(trouble):
    sizes = 1 / np.arange(1, 31) if trouble == "sizes" else np.ones(40)
    cluster = np.arange(len(sizes)).repeat((2000 * sizes / sizes.sum()).astype(int))
    model, found = PULogisticRegression(np.inf, label_frequency=1, robust=True), []
    cause = "A few large clusters" if trouble == "sizes" else "Column 0 of X varies"
    for seed in range(100):
        rng = np.random.default_rng(seed)
        column, unseen = rng.standard_normal((2, len(sizes)))[:, cluster]
        column = column if trouble == "sizes" else cluster == 0
        s = rng.random(len(cluster)) < expit(0.4 * unseen - 1)
        with pytest.warns(UserWarning, match=cause):
            model.fit(1.0 * column[:, None], s, groups=cluster)
        found.append(coef_table(model)["p_value"] > 0.05)
    assert np.mean(found) >= (0.92 if trouble == "sizes" else 0.85)


def test_strata_go_wherever_groups_do():
    design = {"groups": GROUPS % 2, "strata": GROUPS // 2}
    title = "80 clusters, from 40 strata"
    piped = make_pipeline(FunctionTransformer(), MODELS["auto"])
    assert title in AuditedClassifier(piped).fit(X, S, **design).summary()
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(MODELS["auto"], {"C": [1.0]}, cv=2, error_score="raise")
        assert title in search.fit(X, S, **design).best_estimator_.summary()
    with pytest.raises(ValueError, match=r"strata describe.*robust=True"):
        PULogisticRegression().fit(X, S, strata=GROUPS)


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
