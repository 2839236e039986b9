"""`save` and `load`: a file's version and checksum, and the estimator's parameters."""

import hashlib
import inspect
import json
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeAlias

from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from pufast._estimators.audited import AuditedClassifier
from pufast._estimators.base import open_pipeline, result_of
from pufast._estimators.calibrated import PUCalibratedClassifier
from pufast._estimators.frequency import ElkanNoto, TopBin
from pufast._estimators.joint import JointClassifier
from pufast._estimators.lee_liu import LeeLiuClassifier
from pufast._estimators.logistic import PULogisticRegression
from pufast._estimators.logistic_cv import PULogisticRegressionCV
from pufast._estimators.smooth import PUSmoothClassifier
from pufast._estimators.tice import TIcE
from pufast._estimators.weighted import WeightedLogisticRegression
from pufast._io import schema
from pufast._io.schema import NOT_FINITE, Reader, Sizes, expect, expect_keys
from pufast._version import __version__

Saved: TypeAlias = (
    AuditedClassifier
    | JointClassifier
    | LeeLiuClassifier
    | PULogisticRegression
    | PULogisticRegressionCV
    | PUSmoothClassifier
    | WeightedLogisticRegression
)

_FORMAT, _VERSION = "pufast model", 3
_KEYS = ("format", "format_version", "pufast_version", "estimator", "fitted", "sha256")
# The classes that can be saved, and the entries of their states.
_ENTRIES: dict[type, Mapping[str, Reader]] = {
    PULogisticRegression: schema.LOGISTIC,
    WeightedLogisticRegression: schema.PU_LINEAR,
    PULogisticRegressionCV: schema.CROSS_VALIDATED,
    JointClassifier: schema.JOINT,
    LeeLiuClassifier: schema.LEE_LIU,
    PUSmoothClassifier: schema.SMOOTH,
    AuditedClassifier: schema.AUDITED,
}
# Only these are ever built from a file, the others as unfitted parameters.
_CLASSES = {
    kind.__name__: kind
    for kind in (*_ENTRIES, ElkanNoto, PUCalibratedClassifier, TIcE, TopBin)
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a JSON file, which later releases can load.

    The write is atomic: if it fails, an earlier file at `path` is left as it was.

    Parameters
    ----------
    model : estimator
        A fitted `PUSmoothClassifier`, one of pufast's linear classifiers, or an
        `AuditedClassifier` around either.
    path : str or path-like
        The file to create or replace.

    Raises
    ------
    TypeError
        If the model is of another class.
    ValueError
        If it is not fitted, or a parameter holds an object from outside pufast.

    Examples
    --------
    >>> import pufast
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, _ = make_pu_classification(random_state=0)
    >>> pufast.save(pufast.PULogisticRegression(C=1.0).fit(X, s), "model.json")
    >>> pufast.load("model.json")
    PULogisticRegression(C=1.0)
    """
    if type(model) not in _ENTRIES:
        names = ", ".join(sorted(kind.__name__ for kind in _ENTRIES))
        raise TypeError(
            f"save takes one of {names}, and then a path; got {type(model).__name__}. "
            "Use pickle for other models, subclasses and pipelines."
        )
    check_is_fitted(model)
    document = {
        "format": _FORMAT,
        "format_version": _VERSION,
        "pufast_version": __version__,
        **_write_model(model),
    }
    document["sha256"] = _checksum(document)
    try:
        _read_model(document)
    except ValueError as error:
        raise ValueError(f"This model would not load: {error}. Fit it again.") from None
    _write_atomically(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def load(path: str | os.PathLike[str]) -> Saved:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        A file from this release, or from an earlier one.

    Returns
    -------
    model : estimator
        Fitted, with the predictions and intervals of the model that was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved model, or needs a later release.
    """
    try:
        document = json.loads(
            Path(path).read_bytes(), object_pairs_hook=_object, parse_constant=_constant
        )
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not valid JSON ({error}), so it is damaged or was not written "
            "by pufast.save. Restore it, or save the model again."
        ) from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f"{path} is not a model. Give a file that pufast.save wrote.")
    version = document.get("format_version")
    if type(version) is int and version > _VERSION:
        raise ValueError(
            f"{path} has format version {version}, from pufast "
            f"{document.get('pufast_version')}, and pufast {__version__} reads up to "
            f"version {_VERSION}. Upgrade pufast."
        )
    try:
        return _read_model(document)
    except (ValueError, RecursionError) as error:
        writer = document.get("pufast_version")
        if _release(writer) > _release(__version__) and _is_intact(document):
            raise ValueError(
                f"{path} is from pufast {writer}, and pufast {__version__} cannot read "
                f"it: {error}. Upgrade pufast."
            ) from None
        raise ValueError(
            f"{path} is damaged: {error}. Restore it, or save the model again."
        ) from None


def _read_model(document: dict[str, Any]) -> Any:
    part = "the top level"
    try:
        expect_keys(document, _KEYS)
        part, version = "'format_version'", document["format_version"]
        expect(type(version) is int and version >= 1, "a positive integer", version)
        part = "the content"
        if not _is_intact(document):
            raise ValueError("does not match its checksum")
        part = "'estimator'"
        kind = type(model := _read_estimator(document["estimator"]))
        expect(kind in _ENTRIES, "a class that can be saved", kind.__name__)
        part = "'fitted'"
        _read_fitted(model, document["fitted"], version)
    except ValueError as error:
        raise ValueError(f"{part} {error}") from None
    return model


def _write_model(model: Any) -> dict[str, Any]:
    result_of(model)  # which gives an older pickle the entries that it lacks
    fitted = schema.write_state(model.__getstate__(), _ENTRIES[type(model)])
    if isinstance(model, AuditedClassifier):
        transformers, first = open_pipeline(vars(model)["estimator_"])
        if transformers or type(first) not in _ENTRIES:
            name = "Pipeline" if transformers else type(first).__name__
            raise TypeError(
                "save takes an AuditedClassifier around a model that it takes alone; "
                f"this one is around a {name}. Use pickle."
            )
        fitted["estimator"] = _write_model(first)
    return {"estimator": _write_estimator(model), "fitted": fitted}


def _read_fitted(model: Any, value: Any, version: int) -> None:
    """Check the `fitted` part of a file, and make the model fitted with it."""
    readers = _ENTRIES[type(model)]
    if audited := isinstance(model, AuditedClassifier):
        readers = {"estimator_": partial(_read_first_stage, version), **readers}
    state = schema.read_state(value, readers, version, {})
    if audited:
        parts = "n_audited_", "_second_stage", "_audit", "_estimate"
        if len({bool(state.get(name)) for name in parts}) > 1:
            raise ValueError(f"has only some of {[name.strip('_') for name in parts]}")
        if (rows := state.get("_audit")) and rows["rows"][-1] >= rows["fingerprint"][0]:
            raise ValueError("has an audited row beyond the fitted ones")
        clusters = state.get("_clusters")
        if rows and clusters and len(clusters["codes"]) != rows["fingerprint"][0]:
            raise ValueError("has clusters for another number of rows")
        first = result_of(state["estimator_"])
        state |= first.schema.attributes() | {"classes_": first.classes}
    vars(model).update(state)
    result_of(model)  # which takes the private entries back off the model


def _read_first_stage(version: int, value: Any, sizes: Sizes) -> Any:
    expect_keys(value, ("estimator", "fitted"))
    model = _read_estimator(value["estimator"])
    usable = "risk_" in _ENTRIES.get(type(model), ())
    expect(usable, "a model with a label frequency", type(model).__name__)
    _read_fitted(model, value["fitted"], version)
    is_linear = hasattr(model, "coef_")
    sizes["features"] = model.coef_.size if is_linear else model.n_features_in_
    sizes["scores"] = 1 + bool(result_of(model).propensity)
    return model


def _write_estimator(estimator: Any, prefix: str = "") -> dict[str, Any]:
    """An estimator's class and parameters, but nothing that it has learnt."""
    parameters = {
        name: _write_parameter(value, prefix + name)
        for name, value in estimator.get_params(deep=False).items()
    }
    return {"class": type(estimator).__name__, "parameters": parameters}


def _write_parameter(value: Any, name: str) -> Any:
    if isinstance(value, FrozenEstimator) and name == "estimator":
        value = value.estimator  # its fit is saved as the wrapper's `estimator_`
    if hasattr(value, "tolist"):  # of NumPy, or the columns of a DataFrame
        value = value.tolist()
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        number = schema.write_float(float(value))
        return {"float": number} if isinstance(number, str) else number
    if isinstance(value, list | tuple | range):
        return [_write_parameter(entry, name) for entry in value]
    if isinstance(value, set | frozenset):
        return _write_parameter(sorted(value, key=repr), name)
    if type(value) in _CLASSES.values():
        return _write_estimator(value, name + "__")
    raise ValueError(
        f"The parameter {name} holds a {type(value).__name__}, which cannot be saved: "
        "only numbers, strings, lists and pufast's own estimators can. Replace it "
        f"with set_params({name}=...), which leaves the fit as it is, or use pickle."
    )


def _read_estimator(value: Any) -> Any:
    """An unfitted estimator. A parameter that the file lacks takes its default."""
    expect_keys(value, ("class", "parameters"))
    name, parameters = value["class"], value["parameters"]
    expect(isinstance(name, str) and name in _CLASSES, "a class of pufast's", name)
    known = inspect.signature(_CLASSES[name]).parameters
    required = [key for key, entry in known.items() if entry.default is entry.empty]
    expect_keys(parameters, required, known)
    arguments = {key: _read_parameter(entry) for key, entry in parameters.items()}
    return _CLASSES[name](**arguments)


def _read_parameter(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_read_parameter, value)]
    if not isinstance(value, dict):
        return value
    if value.keys() != {"float"}:
        return _read_estimator(value)
    expect(value["float"] in [*NOT_FINITE], f"one of {[*NOT_FINITE]}", value["float"])
    return NOT_FINITE[value["float"]]


def _write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Write beside the target, then rename. A link is followed, and a mode kept."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(f"{os.fspath(path)} is not a regular file. Give a file's path.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent}. Create it first.")
    temporary = target.with_name(f".pufast-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("x", encoding="utf-8", newline="\n") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _release(version: Any) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", str(version))[:3]]


def _is_intact(document: dict[str, Any]) -> bool:
    return document.get("sha256") in (None, _checksum(document))


def _checksum(document: dict[str, Any]) -> str:
    """SHA-256 of the model's values, whatever the spacing and the order of keys."""
    content = [document.get("estimator"), document.get("fitted")]
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return entries


def _constant(name: str) -> None:
    raise ValueError(f"{name} must be in quotes")
