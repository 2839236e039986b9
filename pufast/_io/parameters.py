"""Constructor parameters as JSON. Only the classes listed here are ever built."""

import inspect
from numbers import Integral, Real
from typing import Any

from sklearn.frozen import FrozenEstimator

from pufast._estimators.audited import AuditedClassifier
from pufast._estimators.calibrated import PUCalibratedClassifier
from pufast._estimators.label_frequency.elkan_noto import ElkanNoto
from pufast._estimators.label_frequency.tice import TIcE
from pufast._estimators.label_frequency.top_bin import TopBin
from pufast._io.fields import NOT_FINITE, expect, expect_keys, write_float
from pufast._io.schema import SCHEMAS

_CLASSES = {
    kind.__name__: kind
    for kind in (
        *SCHEMAS,
        AuditedClassifier,
        ElkanNoto,
        PUCalibratedClassifier,
        TIcE,
        TopBin,
    )
}


def write_estimator(estimator: Any, prefix: str = "") -> dict[str, Any]:
    """Its class and its parameters, but nothing that it has learnt."""
    parameters = {
        name: _write(value, prefix + name)
        for name, value in estimator.get_params(deep=False).items()
    }
    return {"class": type(estimator).__name__, "parameters": parameters}


def _write(value: Any, name: str) -> Any:
    if isinstance(value, FrozenEstimator) and name == "estimator":
        value = value.estimator  # its fit is saved as the wrapper's `estimator_`
    if hasattr(value, "tolist"):  # of NumPy, or the columns of a DataFrame
        value = value.tolist()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        number = write_float(float(value))
        return {"float": number} if isinstance(number, str) else number
    if isinstance(value, list | tuple | range):
        return [_write(entry, name) for entry in value]
    if isinstance(value, set | frozenset):
        return _write(sorted(value, key=repr), name)
    if type(value) in _CLASSES.values():
        return write_estimator(value, name + "__")
    raise ValueError(
        f"The parameter {name} holds a {type(value).__name__}, which cannot be saved: "
        "only numbers, strings, lists and pufast's own estimators can. Replace it "
        f"with set_params({name}=...), which leaves the fit as it is, or use pickle."
    )


def read_estimator(value: Any) -> Any:
    """An unfitted estimator. A parameter that the file lacks takes its default."""
    expect_keys(value, ("class", "parameters"))
    name, parameters = value["class"], value["parameters"]
    expect(isinstance(name, str) and name in _CLASSES, "a class of pufast's", name)
    known = inspect.signature(_CLASSES[name]).parameters
    required = [key for key, entry in known.items() if entry.default is entry.empty]
    expect_keys(parameters, required, known)
    return _CLASSES[name](**{key: _read(entry) for key, entry in parameters.items()})


def _read(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_read, value)]
    if not isinstance(value, dict):
        return value
    if value.keys() != {"float"}:
        return read_estimator(value)
    expect(value["float"] in [*NOT_FINITE], f"one of {[*NOT_FINITE]}", value["float"])
    return NOT_FINITE[value["float"]]
