"""Models stored by this and earlier releases open, and answer as they did."""

import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fixtures.make import MODELS, answers, can_be_saved, fit
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import BaseEstimator, clone

import pufast

FOLDER = Path(__file__).parents[1] / "fixtures"
STORED = sorted(
    path
    for suffix in ("json", "pickle")
    for path in FOLDER.glob(f"*/*.{suffix}")
    if path.name != "expected.json"
)

REVIEWS = sorted(FOLDER.glob("*/reviews/*.pickle"))


class PublicUnpickler(pickle.Unpickler):
    """Fails on any class but NumPy's and those of pufast's top level."""

    def find_class(self, module, name):
        ours = module == "pufast" and name in [*pufast.__all__, "_new"]
        assert ours or module.partition(".")[0] == "numpy", f"{module}.{name}"
        return super().find_class(module, name)


def unpickle(content):
    return PublicUnpickler(io.BytesIO(content)).load()


def restore(path):
    return pufast.load(path) if path.suffix == ".json" else unpickle(path.read_bytes())


@pytest.mark.parametrize("path", STORED, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_a_stored_model_answers_as_it_did(path):
    model = restore(path)
    found = answers(model)
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    for name, value in expected.items():
        if np.asarray(value).dtype.kind == "U":
            assert found[name] == value
        else:
            assert_allclose(found[name], value, rtol=1e-6, atol=1e-9, err_msg=name)
    fit(clone(model))  # no parameter is missing


@pytest.mark.parametrize("path", REVIEWS, ids=lambda p: f"{p.parts[-3]}/{p.stem}")
def test_a_stored_review_goes_on_where_it_was(path):
    X = pd.read_csv(path.with_name(f"{path.stem}-rows.csv"))
    s, log = X.pop("s"), pd.read_csv(path.with_name(f"{path.stem}-log.csv"))
    answered = log[log["event"] == "answered"]
    for review in pufast.Review(X, s, log=log), unpickle(path.read_bytes()):
        assert_equal(dict(review.log()), {name: log[name].to_numpy() for name in log})
        count = review.count()
        assert count["checked"] == answered["answer"].count()
        assert count["found"] == answered["answer"].sum()
        assert "rests on 20 rows that were drawn at random" in count.note
        assert re.search(r"from the ranking +20 ", review.summary())
        assert not answered["row"].isin(review.next(len(X))).any()


def test_this_release_has_fixtures():
    assert {path.parent.name for path in STORED} >= {pufast.__version__}
    assert {path.parts[-3] for path in REVIEWS} >= {pufast.__version__}


def test_every_public_estimator_has_fixtures():
    public = [getattr(pufast, name) for name in pufast.__all__]
    classes = {
        k for k in public if isinstance(k, type) and issubclass(k, BaseEstimator)
    }
    pickled = [restore(path) for path in STORED if path.suffix == ".pickle"]
    assert {type(model) for model in pickled} == classes
    saved = {type(model) for model in pickled if can_be_saved(model)}
    assert {type(restore(path)) for path in STORED if path.suffix == ".json"} == saved


@pytest.mark.parametrize("name", MODELS)
def test_a_new_pickle_names_no_private_path(name):
    model = fit(clone(MODELS[name]), name)
    assert_equal(answers(unpickle(pickle.dumps(model))), answers(model))


def test_a_pickled_scorer_names_no_private_path():
    scorer = pufast.metrics.make_pu_scorer("f1")
    assert b"_Own" not in pickle.dumps(scorer)
    assert pickle.loads(pickle.dumps(scorer)) == scorer


def test_a_plot_that_0_2_0_pickled_by_reference_is_found():
    found = pickle.loads(b"cpufast.plot._effects\neffects\n.")
    assert found is pufast.plot.effects


@pytest.mark.parametrize("path", STORED, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_a_stored_model_can_be_saved_anew(path, tmp_path):
    if not can_be_saved(model := restore(path)):
        pytest.skip("Only pickle takes this model.")
    pufast.save(model, tmp_path / "model.json")
    assert_equal(answers(pufast.load(tmp_path / "model.json")), answers(restore(path)))
