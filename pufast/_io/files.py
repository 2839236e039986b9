"""`save` and `load`: the envelope of a file, its version and its checksum."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any, TypeAlias

from sklearn.utils.validation import check_is_fitted

from pufast._estimators.audited import AuditedClassifier
from pufast._estimators.linear.joint import JointClassifier
from pufast._estimators.linear.lee_liu import LeeLiuClassifier
from pufast._estimators.linear.logistic import PULogisticRegression
from pufast._estimators.linear.logistic_cv import PULogisticRegressionCV
from pufast._estimators.linear.weighted import WeightedLogisticRegression
from pufast._estimators.smooth import PUSmoothClassifier
from pufast._io.atomic import write_atomically
from pufast._io.audited import read_audited, write_audited
from pufast._io.fields import expect, expect_keys
from pufast._io.parameters import read_estimator, write_estimator
from pufast._io.schema import SCHEMAS, read_attributes, write_attributes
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

_FORMAT, _VERSION = "pufast model", 2
_KEYS = ("format", "format_version", "pufast_version", "estimator", "fitted", "sha256")
# How each class's fitted attributes are written and read.
_CODECS = dict.fromkeys(SCHEMAS, (write_attributes, read_attributes))
_CODECS[AuditedClassifier] = write_audited, read_audited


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
    if type(model) not in _CODECS:
        names = ", ".join(sorted(kind.__name__ for kind in _CODECS))
        raise TypeError(
            f"save takes one of {names}, and then a path; got {type(model).__name__}. "
            "Use pickle for other models, subclasses and pipelines."
        )
    check_is_fitted(model)
    fitted = _CODECS[type(model)][0](model)
    document = {
        "format": _FORMAT,
        "format_version": _VERSION,
        "pufast_version": __version__,
        "estimator": write_estimator(model),
        "fitted": fitted,
    }
    document["sha256"] = _checksum(document)
    try:
        _read_model(document)
    except ValueError as error:
        raise ValueError(f"This model would not load: {error}. Fit it again.") from None
    write_atomically(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


def load(path: str | os.PathLike[str]) -> Saved:
    """Read a model that `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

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
        model = read_estimator(document["estimator"])
        expect(
            type(model) in _CODECS, "a class that can be saved", type(model).__name__
        )
        part = "'fitted'"
        _CODECS[type(model)][1](model, document["fitted"], version)
    except ValueError as error:
        raise ValueError(f"{part} {error}") from None
    return model


def _release(version: Any) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", str(version))[:3]]


def _is_intact(document: dict[str, Any]) -> bool:
    return document.get("sha256") in (None, _checksum(document))


def _checksum(document: dict[str, Any]) -> str:
    """Of the model's values, so that spacing and the order of keys do not count."""
    content = [document.get("estimator"), document.get("fitted")]
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) != len(pairs):
        raise ValueError("a key is repeated")
    return entries


def _constant(name: str) -> None:
    raise ValueError(f"{name} must be in quotes")
