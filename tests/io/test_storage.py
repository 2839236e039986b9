"""`save` and `load`: round trips, refusals, damaged files and failed writes."""

import copy
import json
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import pufast
from pufast import (
    ElkanNoto,
    JointClassifier,
    LeeLiuClassifier,
    PULogisticRegression,
    PULogisticRegressionCV,
    WeightedLogisticRegression,
)
from pufast.datasets import make_pu_classification

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, S, _ = make_pu_classification(600, 2, random_state=0)
FRAME = pd.DataFrame(X, columns=["age", "przychód"])
MODELS = {
    "auto": PULogisticRegression(),
    "profile": PULogisticRegression(np.inf),
    "known c": PULogisticRegression(np.float32(2), label_frequency=0.5),
    "known prior": PULogisticRegression(class_prior=0.5),
    "case-control": PULogisticRegression(sampling="case-control"),
    "lasso": PULogisticRegression(0.5, 1.0, fit_intercept=False),
    "nested": PULogisticRegression(label_frequency=ElkanNoto(LeeLiuClassifier(1.0))),
    "labelling": PULogisticRegression(label_features=[1], robust=True),
    "smooth": pufast.PUSmoothClassifier(),
    "additive": pufast.PUSmoothClassifier(False, 0.5, label_features=(1,)),
    "cv": PULogisticRegressionCV(3, cv=2),
    "joint": JointClassifier(),
    "weighted": WeightedLogisticRegression(0.5),
    "lee-liu": LeeLiuClassifier([0.1, np.inf], cv=0.3),
    "lee-liu, one C": LeeLiuClassifier(1.0),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def round_trip(model, path):
    pufast.save(model, path)
    json.loads(path.read_text("ascii"), parse_constant=pytest.fail)
    return pufast.load(path)


def saved(model, path):
    """The file's content, with the checksum turned off so that it can be edited."""
    pufast.save(model, path)
    return json.loads(path.read_text()) | {"sha256": None}


def load_edited(document, path):
    path.write_text(json.dumps(document))
    return pufast.load(path)


def learnt(model):
    """Every attribute that is not a parameter, the private ones too."""
    state = model.__getstate__()
    return {k: v for k, v in state.items() if k not in model.get_params()}


@pytest.fixture
def model():
    return PULogisticRegression(1.0).fit(X, S)


def test_every_model_is_tried():
    public = [getattr(pufast, name) for name in pufast.__all__]
    classifiers = {k for k in public if hasattr(k, "predict_proba")}
    tried = {type(model) for model in MODELS.values()}
    wrappers = {pufast.AuditedClassifier, pufast.PUCalibratedClassifier}
    assert classifiers - tried == wrappers


@pytest.mark.parametrize("rows", [X, FRAME], ids=["array", "frame"])
@pytest.mark.parametrize("name", MODELS)
def test_nothing_is_lost(name, rows, path):
    model = clone(MODELS[name]).fit(rows, S)
    loaded = round_trip(model, path)
    assert type(loaded) is type(model)
    assert_equal(learnt(loaded), learnt(model))
    assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    assert loaded.score(rows, S) == model.score(rows, S)
    if hasattr(model, "summary"):
        assert loaded.summary(0.8) == model.summary(0.8)
    again = clone(loaded).fit(rows, S)
    assert_array_equal(again.predict_proba(rows), model.predict_proba(rows))


def test_a_sparse_path_stays_sparse(path):
    model = clone(MODELS["cv"]).fit(sparse.csr_array(X), S)
    found = round_trip(model, path).coef_path_
    assert found.format == "csr"
    assert_array_equal(found.toarray(), model.coef_path_.toarray())


def test_feature_names_are_still_enforced(path):
    loaded = round_trip(JointClassifier().fit(FRAME, S), path)
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(FRAME.iloc[:, ::-1])


LABELS = [
    np.array([False, True]),
    np.array([-1, 1], np.int8),
    np.array([2**64 - 2, 2**64 - 1], np.uint64),
    np.array([0.1, 0.7], np.float32),
    np.array(["0", "NaN"]),
    np.array(["nie", "żółw"], object),
    np.array([np.int64(0), 1.5], object),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
def test_labels_keep_their_type(labels, path):
    model = PULogisticRegression(1.0).fit(X, labels[S])
    predicted = round_trip(model, path).predict(X)
    assert predicted.dtype == labels.dtype
    assert_array_equal(predicted, model.predict(X))


def test_other_labels_are_refused(path):
    model = PULogisticRegression(1.0).fit(X, np.array([b"a", b"b"])[S])
    with pytest.raises(ValueError, match=r"Labels of type .*S1 cannot be saved"):
        pufast.save(model, path)


def test_explicit_splits_are_kept_as_lists(path):
    model = LeeLiuClassifier(np.array([1, 2]), cv=[(np.arange(400), range(400, 600))])
    loaded = round_trip(model.fit(X, S), path)
    assert loaded.cv == [[[*range(400)], [*range(400, 600)]]]
    assert_array_equal(clone(loaded).fit(X, S).scores_, model.scores_)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LeeLiuClassifier(2, cv=KFold(2)), "cv"),
        (LeeLiuClassifier(2, random_state=np.random.default_rng(0)), "random_state"),
        (
            JointClassifier(label_frequency=ElkanNoto(LogisticRegression())),
            "label_frequency__estimator",
        ),
    ],
)
def test_a_foreign_parameter_is_refused_with_a_remedy_that_works(model, name, path):
    model.fit(X, S)
    with pytest.raises(ValueError, match=rf"cannot be saved.*set_params\({name}="):
        pufast.save(model, path)
    assert not path.exists()
    loaded = round_trip(model.set_params(**{name: None}), path)
    assert_array_equal(loaded.coef_, model.coef_)


def test_only_fitted_linear_models_are_saved(model, path):
    class Subclass(PULogisticRegression):
        pass

    for other in make_pipeline(model), Subclass(1.0).fit(X, S), ElkanNoto().fit(X, S):
        with pytest.raises(TypeError, match="Use pickle"):
            pufast.save(other, path)
    with pytest.raises(NotFittedError):
        pufast.save(clone(model), path)
    model.coef_[0, 0] = np.nan
    with pytest.raises(ValueError, match=r"would not load.*'coef'.*finite"):
        pufast.save(model, path)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_write_leaves_the_old_file_and_no_other(
    model, path, monkeypatch, step
):
    def fail(*_):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(OSError, match="No space"):
        pufast.save(model, path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_link_and_a_private_mode_survive(model, path):
    path.touch(0o600)
    link = path.with_name("latest.json")
    link.symlink_to(path)
    pufast.save(model, str(link))
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert pufast.load(path).converged_


def test_a_path_that_cannot_be_a_file(model, tmp_path):
    with pytest.raises(OSError, match="not a regular file"):
        pufast.save(model, tmp_path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        pufast.save(model, tmp_path / "absent" / "model.json")


def test_a_later_releases_parameter_asks_for_an_upgrade(path, sample):
    pufast.save(pufast.PULogisticRegression(1.0).fit(*sample[:2]), path)
    document = json.loads(path.read_text()) | {"pufast_version": "0.10.0"}
    assert load_edited(document, path).C == 1
    document["estimator"]["parameters"]["novelty"] = 1
    with pytest.raises(ValueError, match=r"from pufast 0\.10\.0.*novelty.*Upgrade"):
        load_edited(document | {"sha256": None}, path)
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"damaged.*checksum"):
        pufast.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    newer = {"format": "pufast model", "format_version": 99, "pufast_version": "9.0"}
    with pytest.raises(ValueError, match=r"version 99, from pufast 9\.0.*Upgrade"):
        load_edited(newer, path)


@pytest.mark.parametrize(
    "content",
    [b"", b"\x80\x04\x95", b"[]", b"{}", b"NaN", b'{"a": 1, "a": 1}', b"[" * 10**5],
    ids=range(7),
)
def test_other_files_are_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"model\.json is not .*pufast\.save"):
        pufast.load(path)


def test_a_cut_or_a_flipped_bit_is_noticed_or_changes_nothing(path):
    model = PULogisticRegression(1.0, label_frequency=0.5).fit(FRAME, S)
    pufast.save(model, path)
    content = path.read_bytes()
    for at in range(0, len(content), 2):
        flipped = bytearray(content)
        flipped[at] ^= 1 << at % 3
        for damaged in content[:at], flipped:
            path.write_bytes(damaged)
            try:
                loaded = pufast.load(path)
            except ValueError:
                continue
            assert_equal(loaded.__getstate__(), model.__getstate__())


def test_spacing_and_order_do_not_affect_the_checksum(model, path):
    pufast.save(model, path)
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True))
    assert pufast.load(path).converged_


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("sha256", "0", "checksum"),
        ("format_version", "1", "positive integer"),
        ("estimator class", "os.system", "a class of pufast's"),
        ("estimator parameters C", {"class": "Path", "parameters": {}}, "a class of"),
        ("estimator parameters penalty", "l2", "unknown entry 'penalty'"),
        ("estimator", {"class": "TIcE", "parameters": {}}, "a class that can be saved"),
        ("fitted predict", 1, "unknown entry 'predict'"),
        ("fitted coef", [[1.0]], "'coef' that has 1 entries where 2"),
        ("fitted coef", [1.0, 2.0], "'coef'"),
        ("fitted coef", [[1.0, "NaN"]], "finite"),
        ("fitted intercept", [True], "a number"),
        ("fitted intercept", [10**400], "a number"),
        ("fitted label_frequency", 0, "between"),
        ("fitted feature_names_in", ["x"], "1 entries where 2"),
        ("fitted classes values", [1, 0], "rising order"),
        ("fitted classes values", [0, 2**70], "range of int64"),
        ("fitted classes dtype", "V8", "known type"),
        ("fitted uncertainty variance", [[1, 1, -1]], "between"),
        ("fitted uncertainty nodes", [0, 0], "rising order"),
        ("fitted uncertainty kind", "posterior", "'mean'"),
    ],
)
def test_a_wrong_entry_is_named(model, path, place, value, message):
    entry = document = saved(model, path)
    *parents, last = place.split()
    for key in parents:
        entry = entry[key]
    entry[last] = value
    with pytest.raises(ValueError, match=f"damaged.*{message}.*Restore"):
        load_edited(document, path)


def variants(value):
    """Copies of a JSON value with one part removed, or given another type."""
    yield from (None, True, -1, 0.5, "x", [], {}, [[]])
    if isinstance(value, dict | list):
        keys = value if isinstance(value, dict) else range(len(value))[-1:]
        for key in keys:
            changed = copy.copy(value)
            for part in variants(value[key]):
                changed[key] = part
                yield changed
            del changed[key]
            yield changed


@pytest.mark.parametrize("name", ["profile", "cv"])
def test_an_edited_file_is_refused_or_usable(name, path):
    model = clone(MODELS[name]).fit(sparse.csr_array(X), S)
    for document in variants(saved(model, path)):
        try:
            loaded = load_edited(document, path)
        except ValueError:
            continue
        assert np.isfinite(loaded.predict_label_proba(X[:5])).all()
        with warnings.catch_warnings(action="ignore"):
            assert loaded.summary()
