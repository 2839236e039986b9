"""The ranking of the unlabeled rows, and what its first rows hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pufast import PULogisticRegression, gains
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_the_expected_gains_are_met():
    X, s, y = make_pu_classification(20_000, 3, random_state=0)
    model = PULogisticRegression().fit(X, s)
    table = gains(model, X, s)
    assert list(table) == ["row", "probability", "found", "precision", "recall"]
    assert_array_equal(np.sort(table["row"]), np.flatnonzero(s == 0))
    assert (np.diff(table["probability"]) <= 0).all()
    expected = model.predict_unlabeled_proba(X[table["row"]])[:, 1]
    assert_allclose(table["probability"], expected)
    found = np.cumsum(y[table["row"]])
    assert_allclose(table["recall"], found / found[-1], atol=0.03)
    assert_allclose(
        table["precision"][500:], (found / (1 + np.arange(len(found))))[500:], atol=0.06
    )
    needed = np.argmax(table["recall"] >= 0.8) + 1
    assert f"80% in the first {needed:,}" in " ".join(repr(table).split())


def test_rows_are_ranked_even_if_none_is_expected_to_be_positive(sample):
    X, s, _ = sample
    model = PULogisticRegression(label_frequency=1.0).fit(X, s)
    table = gains(model, X, s)
    assert (np.diff(model.decision_function(X[table["row"]])) <= 0).all()
    assert np.isnan(table["recall"]).all()
    assert "expect" not in repr(table)
    assert len(gains(model, X[s == 1], s[s == 1])["row"]) == 0
    assert repr(gains(model, X[s == 1], s[s == 1])).startswith("row")
