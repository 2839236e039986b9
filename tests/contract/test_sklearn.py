"""The classifiers keep scikit-learn's contract, and work inside its tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from classifiers import CLASSIFIERS, with_params
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from pufast.datasets import make_pu_classification

# scikit-learn's checks hide no labels, so c is rightly found on its bound.
pytestmark = pytest.mark.filterwarnings("ignore:The estimate of the label frequency")


@parametrize_with_checks(list(CLASSIFIERS.values()))
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names_check(classifier):
    check_dataframe_column_names_consistency(type(classifier).__name__, classifier)


def test_a_pipeline_passes_weights_through(classifier, sample):
    X, s, _ = sample
    weight = 1 + np.arange(len(X)) % 3
    pipeline = Pipeline([("scale", StandardScaler()), ("model", clone(classifier))])
    pipeline.fit(X, s, model__sample_weight=weight)
    classifier.fit(scale(X), s, sample_weight=weight)
    assert_allclose(
        pipeline.predict_proba(X), classifier.predict_proba(scale(X)), atol=1e-6
    )


@pytest.mark.parametrize("sparse_threshold", [0, 1], ids=["dense", "sparse"])
def test_a_parallel_search_over_one_hot_columns(classifier, sparse_threshold):
    X, s, _ = make_pu_classification(3000, 3, label_frequency=0.4, random_state=0)
    bands = np.array(["low", "middle", "high"])[np.digitize(X[:, 2], [-0.5, 0.5])]
    frame = pd.DataFrame({"age": X[:, 0], "income": X[:, 1], "band": bands})
    encode = make_column_transformer(
        (OneHotEncoder(), ["band"]),
        remainder=StandardScaler(),
        sparse_threshold=sparse_threshold,
    )
    search = GridSearchCV(
        Pipeline([("encode", encode), ("model", classifier)]),
        {"model__label_frequency": [1.0, 0.7, 0.4, 0.25]},
        cv=3,
        n_jobs=2,
        error_score="raise",
    )
    with_params(classifier, label_frequency=None)
    assert search.fit(frame, s).best_params_ == {"model__label_frequency": 0.4}


def test_a_search_on_a_read_only_map_rejects_a_crushing_penalty(
    classifier, sample, tmp_path
):
    X, s, _ = sample
    np.save(tmp_path / "X.npy", X)
    search = GridSearchCV(
        with_params(classifier, C=1.0), {"C": [1e-4, 1]}, n_jobs=2, error_score="raise"
    )
    search.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), s)
    assert search.best_params_ == {"C": 1}


def test_a_clone_has_the_parameters_but_not_the_fit(classifier, sample):
    X, s, _ = sample
    copy = clone(classifier.fit(X, s))
    assert repr(copy) == repr(classifier)
    with pytest.raises(NotFittedError):
        copy.predict(X)


def test_a_pickle_predicts_alike_and_names_no_private_module(classifier, sample):
    X, s, _ = sample
    pipeline = make_pipeline(StandardScaler(), classifier).fit(X, s)
    stored = pickle.dumps(pipeline)
    assert_array_equal(pickle.loads(stored).predict_proba(X), pipeline.predict_proba(X))
    assert b"pufast._" not in stored
    assert len(stored) < X.nbytes / 2, "the model holds on to its training data"
