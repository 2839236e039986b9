"""Wrappers, metrics and plots refuse Dask input without computing it."""

import pytest
from sklearn.linear_model import LogisticRegression

import pufast
from pufast import metrics, plot
from pufast.datasets import hide_labels, make_pu_classification

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X, S, Y = make_pu_classification(2000, random_state=0)
lazy = da.from_array


def calibrated():
    return pufast.PUCalibratedClassifier(LogisticRegression())


@pytest.mark.parametrize(
    "call",
    [
        lambda: calibrated().fit(lazy(X), S),
        lambda: calibrated().fit(X, S).predict(lazy(X)),
        lambda: pufast.TopBin(LogisticRegression()).fit(lazy(X), S),
        lambda: pufast.PULogisticRegressionCV().fit(lazy(X), S),
        lambda: metrics.lee_liu_score(S, lazy(Y)),
        lambda: metrics.estimated_roc_auc(S, lazy(X[:, 0]), label_frequency=0.5),
        lambda: metrics.approximation_error(lazy(Y), Y),
        lambda: plot.labeled_share(pufast.JointClassifier().fit(X, S), lazy(X), S),
        lambda: hide_labels(lazy(Y), 0.5),
    ],
)
def test_refused_by_name(call):
    def compute(*args, **kwargs):
        raise AssertionError("Dask input was computed")

    with (
        dask.config.set(scheduler=compute),
        pytest.raises(TypeError, match="is a Dask"),
    ):
        call()
