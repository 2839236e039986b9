"""The fitted attributes of an `AuditedClassifier`, among which is another model."""

from typing import Any

import numpy as np

from pufast._io.fields import (
    Count,
    Field,
    Numbers,
    Plain,
    Record,
    Sizes,
    Whole,
    expect,
    expect_keys,
    read_fields,
)
from pufast._io.parameters import read_estimator, write_estimator
from pufast._io.schema import PRIOR, SCHEMAS, read_attributes, write_attributes
from pufast._validation.models import split_steps

_FIRST_VERSION = 2  # of the format, that holds this class
_OPTIONAL = "new_rows_count"  # left out where it is empty
_INHERITED = "classes_", "n_features_in_", "feature_names_in_"


class _FirstStage:
    """A fitted model, in the form that it has in a file of its own."""

    def __init__(self, version: int) -> None:
        self.version = version

    def write(self, value: Any) -> dict[str, Any]:
        transformers, model = split_steps(value)
        if transformers or type(model) not in SCHEMAS:
            kind = "Pipeline" if transformers else type(model).__name__
            raise TypeError(
                "save takes an AuditedClassifier around a model that it takes alone; "
                f"this one is around a {kind}. Use pickle."
            )
        return {"estimator": write_estimator(model), "fitted": write_attributes(model)}

    def read(self, value: Any, sizes: Sizes) -> Any:
        expect_keys(value, ("estimator", "fitted"))
        model = read_estimator(value["estimator"])
        usable = type(model) in SCHEMAS and hasattr(model, "predict_unlabeled_proba")
        expect(usable, "a model with a label frequency", type(model).__name__)
        read_attributes(model, value["fitted"], self.version)
        sizes["features"], sizes["scores"] = (
            model.n_features_in_,
            1 + bool(model._labelling),
        )
        return model


def _schema(version: int) -> dict[str, Field]:
    count, total = Numbers(low=0), Numbers(low=np.finfo(float).smallest_subnormal)
    end = Numbers(low=0, finite=False)  # NaN if the first stage has no intervals
    return {
        "estimator_": _FirstStage(version),
        "label_frequency_": PRIOR,
        "class_prior_": PRIOR,
        "unlabeled_prior_": PRIOR,
        "n_audited_": Count("audited"),
        "converged_": Plain(bool),
        "_second_stage": Record(
            {
                "score_coef": Numbers(("scores",)),
                "coef": Numbers(("features",)),
                "intercept": Numbers(),
            }
        ),
        "_audit": Record(
            {
                "rows": Whole(Numbers(("audited",), 0, 2**53, rising=True), np.intp),
                "positive": Whole(Numbers(("audited",), 0, 1), np.bool_),
                "residual": Numbers(("audited",), -2, 2),
                "expansion": Numbers(("audited",), low=1),
                "fingerprint": Numbers((5,)),
            }
        ),
        "_estimate": Record(
            {
                "labeled": total,
                "unlabeled": total,
                "found": count,
                "rest": count,
                "share": Numbers(low=0, high=1),
                "variance": count,
            }
        ),
        "_new_rows_count": Record({"hidden": count, "low": end, "high": end}),
    }


def write_audited(model: Any) -> dict[str, Any]:
    fitted = {
        name.strip("_"): field.write(getattr(model, name))
        for name, field in _schema(_FIRST_VERSION).items()
    }
    if fitted[_OPTIONAL] is None:
        del fitted[_OPTIONAL]
    return fitted


def read_audited(model: Any, value: Any, version: int) -> None:
    """Check what `write_audited` gave, and set it on the model."""
    expect(version >= _FIRST_VERSION, f"of format {_FIRST_VERSION} or later", version)
    schema = _schema(version)
    if isinstance(value, dict):
        value = {_OPTIONAL: None} | value
    found = read_fields({name.strip("_"): schema[name] for name in schema}, value, {})
    parts = "n_audited", "second_stage", "audit", "estimate"
    if len({bool(found[name]) for name in parts}) > 1:
        raise ValueError(f"has only some of {parts}")
    if (
        found["audit"]
        and found["audit"]["rows"][-1] >= found["audit"]["fingerprint"][0]
    ):
        raise ValueError("has an audited row beyond the fitted ones")
    for name in schema:
        setattr(model, name, found[name.strip("_")])
    for name in _INHERITED:
        if hasattr(model.estimator_, name):
            setattr(model, name, getattr(model.estimator_, name))
