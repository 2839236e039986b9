"""Whether a table is the one that a model was fitted to, and how much that matters."""

import pickle
import re

import numpy as np
import pytest
from audits import audit
from numpy.testing import assert_allclose
from sklearn.base import clone

import pufast
from pufast import PULogisticRegression, PUSmoothClassifier, count_hidden
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("ignore:The data say little")
MODELS = {
    "default": PULogisticRegression(),
    "ridge": PULogisticRegression(1.0),
    "robust": PULogisticRegression(robust=True),
    "case-control": PULogisticRegression(sampling="case-control"),
    "smooth": PUSmoothClassifier(),
}
X, S, Y = make_pu_classification(1000, 3, random_state=0)


def counted(model, rows, labels):
    table = count_hidden(model, rows, labels)
    return np.concatenate([table[name] for name in ("hidden", "low", "high")])


def by_the_model_alone(audited):
    line = re.search("by the model alone(.*)", audited.summary())[1]
    return [float(number.replace(",", "")) for number in line.split()]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_the_interval_moves_steadily_as_rows_are_left_out(model):
    model = clone(model).fit(X, S)
    counts = np.array([counted(model, X[:n], S[:n]) for n in range(1000, 850, -1)])
    width = counts[0, 2] - counts[0, 1]
    assert np.abs(np.diff(counts, axis=0)).max() < 0.03 * width


@pytest.mark.parametrize("model", [*MODELS.values(), pufast.JointClassifier(C=1.0)])
def test_another_table_with_the_same_labels_is_not_the_fitted_one(model, tmp_path):
    pufast.save(clone(model).fit(X, S), tmp_path / "model.json")
    model = pufast.load(tmp_path / "model.json")
    other = X + np.outer(S == 0, [1, -1, 1])  # more of the unlabeled rows are positive
    expected = counted(model, other, S)
    assert expected[0] > 1.3 * counted(model, X, S)[0]
    found = by_the_model_alone(audit(model, other, S, Y))
    assert_allclose(found, expected[: len(found)], atol=1)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_the_fitted_rows_are_known_in_another_order_and_precision(model):
    model = pickle.loads(pickle.dumps(clone(model).fit(X, S)))
    rows = X[::-1].astype(np.float32)
    found = by_the_model_alone(audit(model, rows, S[::-1], Y[::-1]))
    line = re.search("hidden positives(.*)", model.summary())[1]
    assert_allclose(found, [float(number) for number in line.split()], atol=0.5)


def test_one_of_few_labels_hardly_moves_the_interval():
    X, s, _ = make_pu_classification(1000, 3, label_frequency=0.05, random_state=0)
    model, others = PULogisticRegression().fit(X, s), np.arange(1000) != s.argmax()
    expected = counted(model, X, s)
    assert_allclose(
        counted(model, X[others], s[others]), expected, atol=expected[2] / 30
    )


def test_a_robust_model_takes_no_small_batch_for_its_own_rows():
    X, s, y = make_pu_classification(60_000, 3, random_state=1)
    model = PULogisticRegression(robust=True).fit(X[:20_000], s[:20_000])
    batches = np.arange(20_000, 60_000).reshape(-1, 200)
    _, low, high = np.transpose([counted(model, X[at], s[at]) for at in batches])
    hidden = (y - s)[batches].sum(axis=1)
    assert np.mean((low <= hidden) & (hidden <= high)) > 0.91
