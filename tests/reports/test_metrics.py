import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn import config_context
from sklearn import metrics as supervised
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import (
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pufast import PULogisticRegression
from pufast.datasets import make_pu_classification
from pufast.metrics import (
    approximation_error,
    estimated_f1,
    estimated_precision,
    estimated_recall,
    estimated_roc_auc,
    label_frequency_error,
    lee_liu_score,
    make_pu_scorer,
    weighted_error,
)

SCORERS = ["lee_liu", "neg_weighted_error", "recall", "precision", "f1", "roc_auc"]


def sample(n, c=0.4, intercept=-1.0):
    X, s, y = make_pu_classification(
        n, 2, label_frequency=c, coef=[2, 1], intercept=intercept, random_state=0
    )
    return X, s, y, 2 * X[:, 0] + intercept


def every_score(s, predicted, score, c, **weights):
    return {
        "lee_liu": lee_liu_score(s, predicted, **weights),
        "neg_weighted_error": -weighted_error(s, predicted, **weights),
        "recall": estimated_recall(s, predicted, **weights),
        "precision": estimated_precision(s, predicted, label_frequency=c, **weights),
        "f1": estimated_f1(s, predicted, label_frequency=c, **weights),
        "roc_auc": estimated_roc_auc(s, score, label_frequency=c, **weights),
    }


def true_scores(s, y, predicted, score, weight=None):
    weights = {"sample_weight": weight}
    precision = supervised.precision_score(y, predicted, **weights)
    recall = supervised.recall_score(y, predicted, **weights)
    error = 1 - supervised.balanced_accuracy_score(y, predicted, **weights)
    hidden = np.average(y, weights=(1 - s) * (1 if weight is None else weight))
    return {
        "lee_liu": precision * recall / np.average(y, weights=weight),
        "neg_weighted_error": -(hidden / 2 + (1 - hidden) * error),
        "recall": recall,
        "precision": precision,
        "f1": supervised.f1_score(y, predicted, **weights),
        "roc_auc": supervised.roc_auc_score(y, score, **weights),
    }


@pytest.mark.parametrize("c", [0.2, 0.7, 1.0])
@pytest.mark.parametrize("intercept", [-2.0, 0.5])
def test_estimates_are_near_their_values_on_the_true_labels(c, intercept):
    _, s, y, z = sample(100_000, c, intercept)
    expected = true_scores(s, y, z > 0, z)
    close = 1e-12 if c == 1 else 0.03
    assert every_score(s, z > 0, z, c) == pytest.approx(expected, rel=close)


def test_estimates_are_exact_when_labeling_has_no_noise():
    # Each row appears twice; a positive's first copy is labeled and has weight c.
    _, _, y, z = sample(300)
    s, weight = np.r_[y, 0 * y], np.repeat([0.3, 0.7], 300)
    y, z = np.tile(y, 2), np.tile(z.round(), 2)
    found = every_score(s, z > 0, z, 0.3, sample_weight=weight)
    assert found == pytest.approx(true_scores(s, y, z > 0, z, weight), rel=1e-12)


def test_integer_weights_repeat_rows():
    _, s, _, z = sample(300)
    weight = np.arange(300) % 4
    repeated = every_score(*(a.repeat(weight) for a in (s, z > 0, z)), 0.4)
    found = every_score(s, z > 0, z, 0.4, sample_weight=weight)
    assert found == pytest.approx(repeated)


@pytest.mark.parametrize(
    "coding", [(0, 1), (-1, 1), (1, 2), (False, True), (0.0, 1.0), ("no", "yes")]
)
def test_any_label_coding(coding):
    _, s, _, z = sample(300)
    code = np.array(coding)
    expected = every_score(s, z > 0, z, 0.4)
    assert every_score(code[s].tolist(), code[1 * (z > 0)], z, 0.4) == expected
    assert every_score(code[s], z > 0, expit(np.c_[-z, z]), 0.4) == expected


def test_constant_predictions():
    _, s, _, z = sample(300)
    nothing = every_score(s, 0 * s, 0 * z, 0.4)
    assert list(nothing.values()) == [0, -0.5, 0, 0, 0, 0.5]
    everything = every_score(s, 0 * s + 1, z + np.inf, 0.4)
    assert everything["lee_liu"] == everything["recall"] == 1
    assert everything["precision"] == pytest.approx(s.mean() / 0.4)


def test_estimates_stay_in_range_when_c_is_too_low():
    _, s, _, _ = sample(300)
    found = every_score(s, s, s, 0.25)
    assert found["precision"] == found["f1"] == found["roc_auc"] == 1
    assert estimated_roc_auc(s, -s, label_frequency=0.25) == 0


def test_errors_against_an_oracle():
    assert approximation_error([0.2, 0.9], [[0.5, 0.5], [0.2, 0.8]]) == pytest.approx(
        0.2
    )
    assert approximation_error([0, 1], [1, 1], sample_weight=[1, 3]) == 0.25
    assert label_frequency_error(0.5, 0.25) == 0.25
    assert label_frequency_error([0.5, 1.0], [0.75, 0.25]) == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: approximation_error([0.5], [2.0]), "must hold probabilities"),
        (lambda: approximation_error([0.5], [0.5, 0.5]), "has 2 rows; expected 1"),
        (lambda: approximation_error([], []), "empty"),
        (lambda: approximation_error([1], [1], sample_weight=[0]), "is zero"),
        (lambda: label_frequency_error(0.5, np.nan), "NaN"),
        (lambda: label_frequency_error([0.5, 0.2], [0.5]), "one for each"),
        (lambda: lee_liu_score([0, 0], [0, 1]), "no labeled row"),
        (lambda: lee_liu_score([0, 1], [0.2, 0.7]), "not scores"),
        (lambda: lee_liu_score([0, 1], [1]), "has 1 rows; expected 2"),
        (lambda: lee_liu_score([0, 1], [0, 1], sample_weight=[1, 0]), "No labeled"),
        (lambda: estimated_f1([0, 1], [0, 1], label_frequency=0), "label_frequency"),
        (lambda: estimated_roc_auc([0, 1], [0, 1], label_frequency=0.5), "negatives"),
        (lambda: make_pu_scorer("accuracy"), "must be one of"),
        (lambda: make_pu_scorer("f1", label_frequency=2), "label_frequency"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", SCORERS)
@pytest.mark.parametrize("c", [0.4, None])
def test_scorers_pickle_and_see_through_a_pipeline(name, c):
    X, s, _, _ = sample(1000)
    s, weight = np.array(["no", "yes"])[s], np.arange(1000) % 3
    model = make_pipeline(StandardScaler(), PULogisticRegression(C=10.0)).fit(X, s)
    scorer = pickle.loads(pickle.dumps(make_pu_scorer(name, label_frequency=c)))
    expected = every_score(
        s,
        model.predict(X),
        model.decision_function(X),
        c or model[-1].label_frequency_,
        sample_weight=weight,
    )
    assert scorer(model, X, s, sample_weight=weight) == expected[name]


@pytest.mark.parametrize("c", [0.4, None])
@pytest.mark.parametrize("weighted", [False, True])
def test_grid_search_rejects_a_penalty_that_predicts_nothing(c, weighted):
    X, s, _, _ = sample(1000)
    search = GridSearchCV(
        PULogisticRegression(label_frequency=0.4),
        {"C": [1e-6, 1.0]},
        scoring={name: make_pu_scorer(name, label_frequency=c) for name in SCORERS},
        refit="f1",
        cv=2,
        error_score="raise",
    ).fit(X, s, **({"sample_weight": np.arange(1000) % 3} if weighted else {}))
    assert search.best_params_ == {"C": 1.0}
    assert search.cv_results_["mean_test_f1"][0] == 0
    assert make_pu_scorer("f1")(search, X, s) > 0.6


def test_scorers_take_any_classifier():
    X, s, _, _ = sample(1000)
    scorer = make_pu_scorer("roc_auc", label_frequency=0.4)
    assert cross_val_score(GaussianNB(), X, s, scoring=scorer).mean() > 0.8
    with pytest.raises(ValueError, match="has no label_frequency_"):
        make_pu_scorer("f1")(DummyClassifier().fit(X, s), X, s)


@pytest.mark.parametrize("name", ["f1", "precision"])
@pytest.mark.parametrize("routing", [False, True])
def test_a_threshold_is_tuned_with_the_models_own_c(name, routing):
    X, s, _, _ = sample(1000)
    model = make_pipeline(StandardScaler(), PULogisticRegression(C=10.0)).fit(X, s)

    def tune(c):
        scorer, params = make_pu_scorer(name, label_frequency=c), {}
        if routing:
            scorer.set_score_request(sample_weight="w")
            params = {"w": 1 + np.arange(1000) % 3}
        options = {"cv": "prefit", "refit": False, "thresholds": 20}
        tuned = TunedThresholdClassifierCV(model, scoring=scorer, **options)
        return tuned.fit(X, s, **params)

    with config_context(enable_metadata_routing=routing):
        own, given = tune(None), tune(model[-1].label_frequency_)
    assert own.best_threshold_ == given.best_threshold_
    assert own.best_score_ == given.best_score_
    assert own.scoring(own, X, s) == given.scoring(given, X, s)
    assert b"pufast._" not in pickle.dumps(own)
    assert b"_OwnFrequency" not in pickle.dumps(own)


def test_a_threshold_is_tuned_on_folds():
    X, s, y, _ = sample(2000)
    model = PULogisticRegression(C=10.0)
    tuned = TunedThresholdClassifierCV(model, scoring=make_pu_scorer("f1"), cv=2)
    true = f1_score(y, tuned.fit(X, s).predict(X))
    assert tuned.best_score_ == pytest.approx(true, abs=0.06)
    with pytest.raises(ValueError, match="GaussianNB has no label_frequency_"):
        tuned.set_params(estimator=GaussianNB()).fit(X, s)
