"""Each figure draws the numbers that the model reports."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import trapezoid

from pufast import JointClassifier, PULogisticRegression, plot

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
    assert_allclose(bars, model.coef_interval()[shown])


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
