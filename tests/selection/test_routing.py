"""With scikit-learn's metadata routing on, each object gets what it asks for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_cross_fitting import GROUPS, S, X, result, with_cv

from pufast import (
    AuditedClassifier,
    ElkanNoto,
    LeeLiuClassifier,
    PUCalibratedClassifier,
    PULogisticRegression,
    PULogisticRegressionCV,
    TopBin,
)
from pufast.metrics import make_pu_scorer

pytestmark = pytest.mark.filterwarnings(
    "ignore:The (estimate of the label frequency|loss of Weighted)"
)
WEIGHT = 1.0 + 2 * S


@pytest.fixture(autouse=True)
def _routing():
    with config_context(enable_metadata_routing=True):
        yield


@with_cv
def test_groups_pass_through_a_pipeline_to_the_splitter(model):
    listed = clone(model).set_params(cv=[*GroupKFold(3).split(X, S, GROUPS)]).fit(X, S)
    aliased = GroupKFold(3).set_split_request(groups="site")
    for cv, name in (GroupKFold(3), "groups"), (aliased, "site"):
        pipeline = make_pipeline(clone(model).set_params(cv=cv))
        pipeline.fit(X, S, **{name: GROUPS})
        assert_array_equal(result(pipeline[-1]), result(listed))


@pytest.mark.parametrize("asked", [None, True])
def test_a_numeric_cv_takes_an_outer_splitters_groups_on_request(asked):
    model = PULogisticRegressionCV([1.0], label_frequency=0.5)
    if asked:
        model.set_fit_request(groups=True)
    found = cross_validate(
        model, X, S, cv=GroupKFold(4), params={"groups": GROUPS}, return_estimator=True
    )
    assert found["estimator"][0].scores_.shape == (1, 3 if asked else 5)


@pytest.mark.parametrize("wrap", [PUCalibratedClassifier, AuditedClassifier])
@pytest.mark.parametrize(
    ("asked", "weight"),
    [(True, WEIGHT), (None, WEIGHT), (False, None), ("w", 1 + GROUPS)],
)
def test_a_wrapped_classifier_gets_the_weights_that_it_asks_for(wrap, asked, weight):
    base = PULogisticRegression(1.0, label_frequency=0.9)
    expected = clone(base).fit(X, S, weight).coef_
    params = {"w": weight} if asked == "w" else {}
    model = wrap(base.set_fit_request(sample_weight=asked)).fit(X, S, WEIGHT, **params)
    assert_allclose(model.estimator_.coef_, expected)


@pytest.mark.parametrize("asked", [True, None, False])
def test_so_does_an_estimator_of_c(asked):
    expected = ElkanNoto().fit(X, S, None if asked is False else WEIGHT)
    source = ElkanNoto().set_fit_request(sample_weight=asked)
    model = PULogisticRegression(1.0, label_frequency=source).fit(X, S, WEIGHT)
    assert model.label_frequency_ == expected.label_frequency_


@pytest.mark.parametrize("c", [None, 0.5])
def test_so_does_a_scorer(c):
    def scores(asked):
        scorer = make_pu_scorer("f1", label_frequency=c)
        model = PULogisticRegressionCV([1.0], label_frequency=0.5, cv=cv)
        model.set_params(scoring=scorer.set_score_request(sample_weight=asked))
        return model.fit(X, S, weight).scores_[0, 0]

    weight, cv = 1.0 + GROUPS, [(np.arange(200), np.arange(200, 400))]
    fitted = PULogisticRegression(1.0, 1.0, label_frequency=0.5)
    fitted.fit(X[:200], S[:200], weight[:200])
    f1 = make_pu_scorer("f1", label_frequency=0.5)
    assert scores(False) == f1(fitted, X[200:], S[200:])
    assert scores(True) == f1(fitted, X[200:], S[200:], sample_weight=weight[200:])


def test_each_step_of_a_pipeline_decides_for_itself():
    base = make_pipeline(
        StandardScaler().set_fit_request(sample_weight=True),
        GaussianNB().set_fit_request(sample_weight=False),
    )
    scaler, bayes = PUCalibratedClassifier(base).fit(X, S, WEIGHT).estimator_
    assert_allclose(scaler.mean_, np.average(X, axis=0, weights=WEIGHT))
    assert bayes.class_count_.sum() == len(X)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("asks", [False, True])
def test_a_wrapper_that_declines_weights_passes_none_on(asks, nested):
    inner = GaussianNB().set_fit_request(sample_weight=True) if asks else GaussianNB()
    model = PUCalibratedClassifier(make_pipeline(inner) if nested else inner)
    model.set_fit_request(sample_weight=False)
    scale = StandardScaler().set_fit_request(sample_weight=True)
    pipeline = make_pipeline(scale, model).fit(X, S, sample_weight=WEIGHT)
    inner = pipeline[-1].estimator_
    assert (inner[-1] if nested else inner).class_count_.sum() == len(X)


def test_the_default_for_wide_sparse_rows_is_weighted():
    wide = sparse.hstack(
        [sparse.csr_array(X), sparse.random(400, 1000, 0.05, random_state=0)]
    )
    with config_context(enable_metadata_routing=False):
        expected = TopBin().fit(wide, S, WEIGHT).label_frequency_
    assert TopBin().fit(wide, S, WEIGHT).label_frequency_ == expected


def test_a_classifier_without_routing_can_still_be_wrapped():
    model = PUCalibratedClassifier(AdaBoostClassifier(n_estimators=2), cv=2)
    found = cross_validate(model, X, S, cv=GroupKFold(2), params={"groups": GROUPS})
    assert np.isfinite(found["test_score"]).all()


@pytest.mark.parametrize("routing", [False, True])
def test_a_misspelt_argument_is_refused(routing):
    for model in LeeLiuClassifier(), TopBin(LogisticRegression()), AuditedClassifier():
        with (
            config_context(enable_metadata_routing=routing),
            pytest.raises(TypeError, match=r"unexpected.*'group'"),
        ):
            model.fit(X, S, group=GROUPS)
