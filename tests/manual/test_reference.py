"""The docstrings, which make the reference, describe every parameter and result."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from fixtures.make import MODELS, fit
from sklearn.base import clone

import pufast
from pufast.datasets import make_pu_table

docscrape = pytest.importorskip("numpydoc.docscrape")

REFERENCE = Path(__file__).parents[2] / "docs/reference"
MODULES = [f"pufast{end}" for end in ("", ".datasets", ".kernels", ".metrics", ".plot")]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(import_module, MODULES)
    for name in module.__all__
    if callable(getattr(module, name))
}
METHODS = {
    method.__qualname__: method
    for kind in filter(inspect.isclass, PUBLIC.values())
    for name, method in inspect.getmembers(kind, inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("pufast.")
}
CALLABLES = PUBLIC | METHODS
del CALLABLES["pufast.UncertainFrequencyWarning"]


def described(thing, section):
    """The entries of a section, each of which must have a type and a description."""
    entries = docscrape.NumpyDocString(inspect.getdoc(thing))[section]
    for name, kind, description in entries:
        assert description, f"{name or kind} has no description"
        assert kind or name.startswith("**"), f"{name} has no type"
    return {name.lstrip("*"): entry for name, *entry in entries}


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_described_in_order_with_its_default(name):
    parameters = dict(inspect.signature(CALLABLES[name]).parameters)
    parameters.pop("self", None)
    entries = described(CALLABLES[name], "Parameters")
    assert [*entries] == [*parameters]
    for key, (kind, _) in entries.items():
        stated = kind.partition("default=")[2]
        default = eval(stated, {"np": np}) if stated else inspect.Parameter.empty
        assert default == parameters[key].default, key


@pytest.mark.parametrize("name", CALLABLES)
def test_every_result_is_described(name):
    thing = CALLABLES[name]
    gives_nothing = inspect.signature(thing).return_annotation is None
    refuses = name == "PULogisticRegressionCV.coef_interval"
    if not (inspect.isclass(thing) or refuses):
        assert bool(described(thing, "Returns")) != gives_nothing


@pytest.mark.parametrize("name", MODELS)
def test_the_fitted_attributes_are_those_described(name):
    model = fit(clone(MODELS[name]), name)
    fitted = {key for key in dir(model) if re.fullmatch("[a-zA-Z].*_", key)}
    assert {*described(type(model), "Attributes")} == fitted


def test_every_column_of_a_table_is_described():
    X, s, y = make_pu_table(1000, random_state=0)
    review = pufast.Review(X, s)
    review.record(rows := review.sample(50), y[rows])
    model, counted = review.model, pufast.count_hidden(review.model, X, s)
    columns = {
        pufast.count_hidden: counted,
        pufast.gains: pufast.gains(model, X, s),
        pufast.precision_recall: pufast.precision_recall(model, X, s),
        pufast.coef_table: pufast.coef_table(pufast.PULogisticRegression().fit(X, s)),
        pufast.PUSmoothClassifier.explain: model.explain(X).keys() - {*X},
        pufast.Review.count: review.count().keys() - counted.keys(),
        pufast.Review.log: review.log(),
        pufast.show_config: pufast.show_config("dicts"),
    }
    for function, names in columns.items():
        ((_, lines),) = described(function, "Returns").values()
        assert {*names} <= {*re.findall(r"`(\w+)`", " ".join(lines))}, function


def test_the_site_shows_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in REFERENCE.glob("*.md"))
    shown = {*re.findall(r"\.\. auto\w+:: (?:pufast\.)?(\w+)", pages)}
    assert shown == {name.split(".")[1] for name in PUBLIC}


@pytest.mark.parametrize("name", CALLABLES)
def test_every_shared_entry_is_filled_in(name):
    assert not re.search(r"(?m)^ *\{\w+\}$", inspect.getdoc(CALLABLES[name]))


def test_a_subclasss_docstring_stays_as_it_is():
    class Own(pufast.TIcE):
        """{priors}"""

    assert Own.__doc__ == "{priors}"


def test_pufast_imports_without_docstrings():
    command = [sys.executable, "-B", "-OO", "-c", "import pufast"]
    subprocess.run(command, cwd=Path(pufast.__file__).parents[1], check=True)
