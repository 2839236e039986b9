"""An audited model is a model: whatever takes its first stage takes it."""

import numpy as np
import pytest
from audits import assert_same_table, audit, uneven_labels
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pufast
from pufast import AuditedClassifier, PULogisticRegression, PUSmoothClassifier, plot

X, S, Y = uneven_labels()
pytestmark = pytest.mark.filterwarnings("ignore:The data say little")


@pytest.fixture
def pyplot():
    pytest.importorskip("matplotlib")
    yield (pyplot := pytest.importorskip("matplotlib.pyplot"))
    pyplot.close("all")


@pytest.mark.parametrize(
    "model",
    [
        PULogisticRegression(),
        PULogisticRegression(label_features=[0]),
        PUSmoothClassifier(),
        pufast.PUCalibratedClassifier(LogisticRegression()),
        make_pipeline(StandardScaler(), PULogisticRegression()),
    ],
)
def test_a_further_audit_can_be_drawn(model):
    audited = audit(model.fit(X, S), X, S, Y)
    weights = np.array(
        [pufast.draw_audit(audited, X, S, 150, random_state=k) for k in range(20)]
    )
    assert (np.count_nonzero(weights, axis=1) == 150).all()
    assert not weights[:, S == 1].any()
    assert (weights.sum(axis=1) == np.count_nonzero(S == 0)).all()
    assert (weights @ Y).mean() == pytest.approx((Y - S).sum(), rel=0.05)


@pytest.mark.parametrize(
    "model",
    [
        PUSmoothClassifier(),
        PUSmoothClassifier(False, label_features=[0]),
        PUSmoothClassifier(sampling="case-control"),
        make_pipeline(StandardScaler(), PUSmoothClassifier(False)),
    ],
)
def test_explanations_add_up_to_the_audited_log_odds(model):
    audited = audit(model.fit(X, S), X, S, Y, 300)
    table = audited.explain(X)
    assert_allclose(sum(table.values()), audited.decision_function(X), atol=1e-9)
    assert table["interactions"].std() < 0.3 * audited.decision_function(X).std()


def test_effects_show_what_the_audit_corrected(pyplot):
    """Only rows with a high first column get labels, which passes for an effect."""
    model = PUSmoothClassifier(False).fit(X, S)
    audited, rows = audit(model, X, S, Y, 400), np.zeros((2, 3))
    rows[:, 0] = -1, 1
    before, after = (np.diff(m.explain(rows)["x0"]) for m in (model, audited))
    truth = 2 * 2.5 / np.sqrt(3)
    assert abs(after - truth) < abs(before - truth) / 2
    (panel,) = plot.effects(audited, [0])
    drawn = np.interp([-1, 1], *panel.lines[1].get_data())
    assert_allclose(drawn, audited.explain(rows)["x0"], atol=0.1)


def test_without_an_audit_the_explanation_is_the_first_stages():
    audited = AuditedClassifier(PUSmoothClassifier(False)).fit(X, S)
    assert_same_table(audited.explain(X), audited.estimator_.explain(X))
    assert not hasattr(AuditedClassifier(), "explain")


def test_coefficients_are_the_first_stages_and_say_so():
    model = PULogisticRegression().fit(X, S)
    table = pufast.coef_table(audit(model, X, S, Y))
    assert_allclose(table["low"], model.coef_interval()[:, 0])
    assert "first stage" in " ".join(repr(table).split())


@pytest.mark.parametrize(
    ("draw", "model"),
    [
        (plot.coefficients, PULogisticRegression()),
        (plot.evidence, PULogisticRegression()),
        (plot.path, pufast.PULogisticRegressionCV(4, cv=2)),
        (plot.convergence, pufast.JointClassifier(C=1.0)),
    ],
)
@pytest.mark.usefixtures("pyplot")
def test_figures_of_a_fit_are_the_first_stages(draw, model):
    audited = audit(model.fit(X, S), X, S, Y)
    for found, expected in zip(draw(audited).lines, draw(model).lines, strict=True):
        assert_allclose(found.get_xydata(), expected.get_xydata())
