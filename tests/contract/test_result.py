"""A fit gives one immutable result, and nothing else reaches into an estimator."""

import ast
import dataclasses
import inspect
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from audits import assert_same_table, audit
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import LinearSVC

import pufast
from pufast import PULogisticRegression, count_hidden, gains
from pufast._estimators.base import result_of
from pufast.datasets import make_pu_classification

PACKAGE = Path(pufast.__file__).parent
BASE = PACKAGE / "_estimators" / "base.py"
CLASSES = [k for k in map(vars(pufast).get, pufast.__all__) if isinstance(k, type)]


def private_reads(source):
    """The private attributes that are read of anything but the object itself."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            owner, name = ast.unparse(node.value), node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("attr"):
            owner, name = ast.unparse(node.args[0]), getattr(node.args[1], "value", "")
        elif isinstance(node, ast.Subscript) and "vars(" in ast.unparse(node.value):
            owner, name = "", getattr(node.slice, "value", "")
        else:
            continue
        is_private = str(name).startswith("_") and not name.endswith("__")
        if is_private and owner not in ("self", "cls", "super()"):
            yield name


def test_every_way_of_reading_is_seen():
    source = "a._x; getattr(b, '_y', 0); vars(c)['_z']; self._own; d.e; f.__dict__"
    assert sorted(private_reads(source)) == ["_x", "_y", "_z"]


def test_only_their_base_class_reads_the_estimators_private_attributes(sample):
    stored = vars(pufast.PUSmoothClassifier().fit(*sample[:2]))
    private = {*stored, *(name for kind in CLASSES for name in dir(kind))}
    assert {"_pufast_result", "_get_result", "_traits"} < private
    found = {
        f"{path.relative_to(PACKAGE)} reads {name}"
        for path in PACKAGE.rglob("*.py")
        for name in private_reads(path.read_text(encoding="utf-8"))
        if name in private and path != BASE
    }
    assert found == set()


def test_the_result_is_all_that_an_estimator_keeps_to_itself(classifier, sample):
    model = classifier.fit(*sample[:2])
    assert [name for name in vars(model) if name.startswith("_")] == ["_pufast_result"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        result_of(model).sampling = None


def test_an_audit_gives_another_result_and_leaves_the_first(sample):
    X, s, y = sample
    model = PULogisticRegression().fit(X, s)
    first, before = result_of(model), pickle.dumps(model)
    second = result_of(audit(model, X, s, y))
    assert first.audit is None
    assert second.audit is not None
    assert result_of(model) is first
    assert pickle.dumps(model) == before


def test_a_small_default_fit_visits_few_files():
    X, s, _ = make_pu_classification(500, 5, random_state=0)
    visited, earlier = set(), sys.getprofile()
    sys.setprofile(lambda frame, *_: visited.add(frame.f_code.co_filename))
    try:
        PULogisticRegression().fit(X, s)
    finally:
        sys.setprofile(earlier)
    assert 5 < sum(PACKAGE in Path(name).parents for name in visited) <= 20


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_a_public_class_shows_its_source(kind):
    assert inspect.getsource(kind).startswith(f"class {kind.__name__}")


def test_coefficients_that_a_caller_changes_are_used(sample):
    X, s, _ = sample
    model = PULogisticRegression().fit(X, s)
    model.coef_[0, 0] = 0
    model.intercept_ = np.array([1.0])
    model.label_frequency_ = 0.25
    p = expit(X[:, 1:] @ model.coef_[0, 1:] + 1)
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(each.predict_proba(X)[:, 1], p)
        assert_allclose(each.predict_label_proba(X)[:, 1], p / 4)


def test_a_model_made_by_hand_predicts(sample):
    model = PULogisticRegression()
    model.coef_, model.intercept_ = np.array([[1.0, 0, -1]]), np.zeros(1)
    model.classes_, model.n_features_in_ = np.array([0, 1]), 3
    X = sample[0]
    assert_array_equal(model.predict(X), X[:, 0] > X[:, 2])


def test_a_subclass_that_scores_rows_its_own_way_is_followed(sample):
    class Reversed(PULogisticRegression):
        def decision_function(self, X):
            return -super().decision_function(X)

    X, s, _ = sample
    model, plain = Reversed().fit(X, s), PULogisticRegression().fit(X, s)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X)[:, ::-1])
    assert_array_equal(gains(model, X, s)["row"], gains(plain, X, s)["row"][::-1])
    hidden = model.predict_unlabeled_proba(X)[s == 0, 1].sum()
    assert_allclose(count_hidden(model, X, s)["hidden"], hidden)


def test_a_subclasss_own_probabilities_are_counted(sample):
    class Halved(PULogisticRegression):
        def predict_unlabeled_proba(self, X):
            return super().predict_unlabeled_proba(X) / 2 + [0.5, 0]

    X, s, _ = sample
    model, plain = Halved().fit(X, s), PULogisticRegression().fit(X, s)
    hidden = count_hidden(plain, X, s)["hidden"]
    assert_allclose(count_hidden(model, X, s)["hidden"], hidden / 2)
    assert_allclose(gains(model, X, s)["found"][-1], hidden / 2)


class Extended(pufast.JointClassifier):
    """Its own names are ones that mean something to pufast's other classes."""

    label_frequency = property(lambda self: 0.9, lambda self, value: None)

    def __init__(self, class_prior=0.8, sampling="under"):
        super().__init__(C=1.0)
        self.class_prior, self.sampling = class_prior, sampling
        self._fitted, self._result, self._columns, self._kept = False, 1, [2], 3


def test_a_subclass_keeps_its_own_parameters_and_attributes(sample):
    X, s, _ = sample
    expected = pufast.JointClassifier(C=1.0, label_frequency=0.9).fit(X, s)
    model = Extended().fit(X, s).set_params(sampling="over")
    model.note_ = "checked"
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert (model._fitted, model._result, model._columns) == (False, 1, [2])


def test_a_wrapper_that_delegates_is_as_good_as_its_model(sample):
    X, s, _ = sample
    model = PULogisticRegression().fit(X, s)

    class Wrapper:
        def __getattr__(self, name):
            return getattr(model, name)

    assert_same_table(count_hidden(Wrapper(), X, s), count_hidden(model, X, s))


@pytest.mark.parametrize("model", [LinearSVC(fit_intercept=False), RidgeClassifier()])
def test_any_linear_model_has_a_table_of_coefficients(model, sample):
    table = pufast.coef_table(model.fit(*sample[:2]))
    assert table["feature"].tolist() == ["x0", "x1", "x2"]
    assert_array_equal(table["coef"], model.coef_.ravel())


def test_an_audited_model_is_stored_as_it_predicts(sample):
    X, s, y = sample
    audited = audit(first := PULogisticRegression().fit(X, s), X, s, y)
    before = audited.predict_proba(X)
    first.fit(-X, s).owner = audited  # which also makes a cycle
    stored = pickle.loads(pickle.dumps(first)).owner
    assert_array_equal(stored.predict_proba(X), audited.predict_proba(X))
    assert not np.allclose(audited.predict_proba(X), before)
