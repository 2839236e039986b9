"""A range for c or for the prior, known from elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pufast
from pufast import JointClassifier, PULogisticRegression, PULogisticRegressionCV
from pufast.datasets import make_pu_classification as make

pytestmark = pytest.mark.filterwarnings("error")
X, S, Y = make(4000, 3, label_frequency=0.4, random_state=0)
NOISE = np.random.default_rng(1).normal(size=X.shape)


def test_a_range_that_holds_the_posterior_changes_little():
    free = PULogisticRegression().fit(X, S)
    model = PULogisticRegression(label_frequency=(0.25, 0.8)).fit(X, S)
    assert model.label_frequency_ == pytest.approx(free.label_frequency_, abs=0.003)
    assert_allclose(
        model.label_frequency_interval(), free.label_frequency_interval(), atol=0.004
    )


@pytest.mark.parametrize("rows", [NOISE, np.tile(NOISE, 340)], ids=["narrow", "wide"])
def test_without_signal_the_interval_is_the_range(rows):
    model = PULogisticRegression(label_frequency=(0.3, 0.5)).fit(rows, S)
    assert 0.3 < model.label_frequency_ < 0.5
    assert_allclose(model.label_frequency_interval(), (0.3, 0.5))
    assert "A range was given for c" in model.summary()


@pytest.mark.parametrize("sampling", ["single", "case-control"])
def test_a_range_of_the_prior(sampling, tmp_path):
    model = PULogisticRegression(class_prior=(0.35, 0.6), sampling=sampling)
    pufast.save(model.fit(NOISE, S), tmp_path / "model.json")
    loaded = pufast.load(tmp_path / "model.json")
    assert 0.35 < model.class_prior_ < 0.6
    assert_allclose(model.class_prior_interval(), (0.35, 0.6), atol=0.01)
    assert loaded.summary() == model.summary()
    assert loaded.fit(NOISE, S).class_prior_ == model.class_prior_


@pytest.mark.parametrize(("ends", "edge"), [((0.6, 0.9), 0.6), ((0, 0.3), 0.3)])
def test_a_range_that_the_data_contradict_is_kept_and_warned_of(ends, edge):
    with pytest.warns(UserWarning, match="contradict label_frequency"):
        model = PULogisticRegression(label_frequency=ends).fit(X, S)
    low, high = model.label_frequency_interval()
    assert ends[0] <= low <= model.label_frequency_ <= high <= ends[1]
    assert model.label_frequency_ == pytest.approx(edge, abs=0.015)


def test_a_range_of_one_value_is_that_value():
    model = PULogisticRegression(label_frequency=(0.4, 0.4)).fit(X, S)
    assert_allclose(
        model.coef_, PULogisticRegression(label_frequency=0.4).fit(X, S).coef_
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PULogisticRegression(label_frequency=(0.5, 0.3)), r"\(low, high\)"),
        (PULogisticRegression(label_frequency=(0.1, 0.2, 0.3)), r"\(low, high\)"),
        (PULogisticRegression(class_prior=(0.3, 1.5)), "Each end of class_prior"),
        (PULogisticRegression(label_frequency=(0.3, None)), "Each end of label"),
        (PULogisticRegression(label_frequency=(0.01, 0.1)), "share of labeled rows"),
        (PULogisticRegression(class_prior=(0.01, 0.1)), "share of labeled rows"),
        (
            PULogisticRegression(1.0, label_frequency=(0.3, 0.5)),
            'C="auto" takes a range',
        ),
        (PULogisticRegressionCV(class_prior=(0.3, 0.5)), 'C="auto" takes a range'),
        (JointClassifier(label_frequency=[0.3, 0.5]), 'C="auto" takes a range'),
    ],
)
def test_bad_ranges_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, S)


@pytest.mark.parametrize(
    ("given", "sampling"),
    [
        ({"class_prior": (0.3, 0.5)}, "case-control"),
        ({"class_prior": (0.3, 0.5)}, "single"),
        ({"label_frequency": (0.39, 0.41)}, "single"),
    ],
)
def test_a_range_keeps_the_coverage_of_the_prior(given, sampling):
    hits = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        y = rng.random(500) < 0.32
        s = y & (rng.random(500) < 0.4)
        if sampling == "case-control":
            s = np.arange(500) < 100
        rows = rng.normal(size=(500, 2)) + (y | s)[:, None]
        model = PULogisticRegression(sampling=sampling, **given).fit(rows, s)
        low, high = model.class_prior_interval()
        hits += low < 0.32 < high
    assert hits >= 26
