"""Each figure draws the numbers that the model reports."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from pufast import (
    AuditedClassifier,
    JointClassifier,
    PULogisticRegression,
    PULogisticRegressionCV,
    Review,
    count_hidden,
    gains,
    plot,
)
from pufast.datasets import make_pu_classification
from tests import reviews

figure = pytest.importorskip("matplotlib.figure")


@pytest.fixture
def ax():
    return figure.Figure().subplots()


@pytest.mark.parametrize("C", ["auto", np.inf])
def test_evidence(sample, ax, C):
    model = PULogisticRegression(C).fit(*sample[:2])
    assert plot.evidence(model, ax=ax) is ax
    c, height = ax.lines[0].get_data()
    assert (trapezoid(height, c) if C == "auto" else height.max()) == pytest.approx(
        1, 0.01
    )
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert_allclose([shaded.min(), shaded.max()], model.label_frequency_interval())


@pytest.mark.parametrize("C", ["auto", np.inf])
def test_the_evidence_of_a_case_control_fit_is_for_the_prior(sample, ax, C):
    X, _, y = sample
    positives, population = X[::2][y[::2] == 1], X[1::2]
    s = np.repeat([1, 0], [len(positives), len(population)])
    model = PULogisticRegression(C, sampling="case-control")
    plot.evidence(model.fit(np.vstack([positives, population]), s), ax=ax)
    prior, height = ax.lines[0].get_data()
    size = trapezoid(height, prior) if C == "auto" else height.max()
    assert size == pytest.approx(1, 0.01)
    assert prior[height.argmax()] == pytest.approx(model.class_prior_, abs=0.05)
    assert ax.get_xlabel() == "class prior"
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert_allclose([shaded.min(), shaded.max()], model.class_prior_interval())


def test_convergence(sample, ax):
    models = [JointClassifier(accelerate=on).fit(*sample[:2]) for on in (True, False)]
    plot.convergence(models, ax=ax)
    assert [line.get_label() for line in ax.lines] == ["CCCP", "CCCP, plain"]
    assert ax.lines[0].get_ydata()[0] == pytest.approx(np.ptp(models[0].risk_history_))


def test_coefficients(sample, ax):
    model = PULogisticRegression().fit(*sample[:2])
    plot.coefficients(model, top=2, ax=ax)
    shown = [int(label.get_text()[1:]) for label in ax.get_yticklabels()]
    bars = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert len(shown) == 2
    assert_allclose(bars, (model.coef_interval().T * sample[0].std(axis=0)).T[shown])
    assert ax.get_title() == "the 2 clearest of 3 features"


def test_coefficients_by_the_unit_and_without_labelling_columns(sample, ax):
    model = PULogisticRegression(label_features=[0]).fit(*sample[:2])
    plot.coefficients(model, scaled=False, ax=ax)
    assert_allclose(ax.lines[1].get_xdata(), np.sort(model.coef_[0, 1:]))
    assert "label_features" in ax.get_title()


def test_labeled_share(sample, ax):
    X, s, _ = sample
    plot.labeled_share(PULogisticRegression().fit(X, s), X, s, bins=4, ax=ax)
    fitted, observed = (line.get_ydata() for line in ax.lines[:2])
    assert np.mean(observed) == pytest.approx(s.mean())
    assert_allclose(fitted, observed, atol=0.06)


def test_the_wrong_model_is_named(sample, ax):
    model = PULogisticRegression(label_frequency=0.5).fit(*sample[:2])
    with pytest.raises(ValueError, match="was given"):
        plot.evidence(model, ax=ax)
    with pytest.raises(TypeError, match="JointClassifier"):
        plot.convergence(model, ax=ax)


def test_gains(sample, ax):
    X, s, _ = sample
    model = PULogisticRegression().fit(X, s)
    table = gains(model, X, s)
    assert plot.gains(model, X, s, ax=ax) is ax
    assert_allclose(ax.lines[0].get_ydata()[1:], table["recall"])
    assert_allclose(ax.lines[1].get_ydata(), table["precision"])
    assert ax.lines[-1].get_xdata() == np.argmax(table["recall"] >= 0.8) + 1
    with pytest.raises(ValueError, match="no hidden positive"):
        plot.gains(model, X[s == 1], s[s == 1], ax=ax)


NAMES = ["_cost", r"$\oops$", "age", "constant"]


@pytest.mark.parametrize(
    ("model", "draw", "texts"),
    [
        (PULogisticRegression(), plot.coefficients, lambda ax: ax.get_yticklabels()),
        (PULogisticRegressionCV(3, cv=2), plot.path, lambda ax: ax.get_legend().texts),
    ],
)
def test_a_pipelines_names_are_drawn_as_they_are(sample, ax, model, draw, texts):
    X, s, _ = sample
    frame = pd.DataFrame(np.column_stack([X, np.ones(len(X))]), columns=NAMES)
    draw(make_pipeline(StandardScaler(), model).fit(frame, s), top=3, ax=ax)
    assert {text.get_text() for text in texts(ax)[:3]} == set(NAMES[:3])
    ax.figure.draw_without_rendering()


def test_every_figure_takes_a_pipeline(sample, ax):
    X, s, _ = sample
    nameless = FunctionTransformer(lambda X: np.column_stack([X, np.ones(len(X))]))
    model = make_pipeline(nameless, PULogisticRegression()).fit(X, s)
    plot.coefficients(model, ax=ax)
    assert sorted(text.get_text() for text in ax.get_yticklabels()) == [
        "x0",
        "x1",
        "x2",
        "x3",
    ]
    plot.evidence(model, ax=ax)
    plot.labeled_share(model, X, s, ax=ax)
    plot.gains(model, X, s, ax=ax)
    plot.convergence(make_pipeline(nameless, JointClassifier()).fit(X, s), ax=ax)
    plot.evidence(AuditedClassifier(model).fit(X, s), ax=ax)
    search = GridSearchCV(PULogisticRegression(), {"C": [1.0]}, cv=2).fit(X, s)
    with pytest.raises(TypeError, match="Pass its best_estimator_"):
        plot.evidence(search, ax=ax)


@pytest.mark.parametrize("sampling", ["single", "case-control"])
def test_counts(ax, sampling):
    X, s, _ = make_pu_classification(1000, 3, random_state=0)
    by = np.resize(np.array(["$a$", "b\n", None, "_c"], object), 1000)
    table = count_hidden(PULogisticRegression(sampling=sampling).fit(X, s), X, s, by=by)
    plot.counts(pd.DataFrame(table), ax=ax).figure.canvas.draw()
    known, hidden = ([bar.get_width() for bar in bars] for bars in ax.containers)
    assert_allclose(np.add(known, hidden), table["prevalence"])
    assert_allclose(known, (sampling == "single") * table["labeled"] / 250, atol=1e-12)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0].T
    assert_allclose(ends, [table["prevalence_low"], table["prevalence_high"]])
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert names == ["$a$", "_c", "b\\n", "(missing)"]
    assert len(plot.counts(table, top=2).containers[0]) == 2
    with pytest.raises(TypeError, match="no column 'group'"):
        plot.counts(X)


def test_review(ax):
    review = Review(reviews.X, reviews.S)
    assert "Without a random round" in plot.review(review, ax=ax).get_title()
    reviews.work(review, reviews.Y, 60)
    reviews.measure(review, reviews.Y, 40)
    ax.clear()
    plot.review(review, level=0.8, ax=ax)
    table, (total, _, ranked, drawn) = review.count(level=0.8), ax.lines
    assert_allclose(total.get_ydata(), (table["found"] + table["hidden"])[0])
    assert f"{(table['found'] + table['high'])[0]:.0f})" in total.get_label()
    assert (ranked.get_xdata().max(), drawn.get_xdata().max()) == (60, 100)
    assert np.nanmax(drawn.get_ydata()) == table["found"][0]
    with pytest.raises(TypeError, match="must be a Review"):
        plot.review(review.model, ax=ax)
