"""The fitted attributes that each model keeps in a file.

A change here that an earlier release could not read needs a new format version, and
files of every earlier version must still load.
"""

import sys
from collections.abc import Container
from dataclasses import asdict
from typing import Any

from pufast._estimators.linear.joint import JointClassifier
from pufast._estimators.linear.lee_liu import LeeLiuClassifier
from pufast._estimators.linear.logistic import PULogisticRegression
from pufast._estimators.linear.logistic_cv import PULogisticRegressionCV
from pufast._estimators.linear.weighted import WeightedLogisticRegression
from pufast._estimators.smooth import PUSmoothClassifier
from pufast._inference.uncertainty import Uncertainty
from pufast._io.fields import (
    Count,
    Field,
    Labels,
    MaybeEmpty,
    Names,
    Nullable,
    Numbers,
    Plain,
    Record,
    Sizes,
    Table,
    expect,
    read_fields,
)
from pufast._io.smooth import SMOOTH, indices

_TINY = sys.float_info.min * sys.float_info.epsilon
_POSITIVE = Numbers(low=_TINY)
_SHARE = Numbers(low=_TINY, high=1 - sys.float_info.epsilon / 2)
PRIOR = Numbers(low=-1e-9, high=1 + 1e-9)  # with room for rounding
_OPTIONAL = "bounds", "covariance", "reason"


class UncertaintyField:
    """The fields of an `Uncertainty` that its kind uses."""

    def write(self, value: dict[str, Any]) -> dict[str, Any]:
        present = [name for name in _OPTIONAL if len(value.get(name, ()))]
        fields = self._fields(value["kind"], present)
        return {name: field.write(value[name]) for name, field in fields.items()}

    def read(self, value: Any, sizes: Sizes) -> dict[str, Any]:
        expect(isinstance(value, dict), "an object", value)
        sizes["terms"] = sizes.setdefault("fitted", sizes["features"]) + 1
        found = read_fields(self._fields(value.get("kind"), value), value, sizes)
        expect(sizes.get("nodes", 2) >= 2, "on two nodes or more", value.get("nodes"))
        sizes["rows"] = sizes["nodes"] if found["kind"] == "posterior" else 1
        return asdict(Uncertainty(**found))

    def _fields(self, kind: Any, present: Container[str]) -> dict[str, Field]:
        kinds = ("posterior", "profile", "given", "undefined")
        fields: dict[str, Field] = {"kind": Plain(str, kinds)}
        expect(kind in kinds, f"of a kind in {kinds}", kind)
        if kind == "undefined":
            return fields | {"reason": Plain(str)}
        fields |= {"share": _SHARE, "weight": _POSITIVE}
        if kind != "given":
            fields["nodes"] = Numbers(("nodes",), rising=True)
            fields["heights"] = Numbers(("nodes",))
        if "bounds" in present:
            fields["bounds"] = Numbers((2,), low=0, high=1, rising=True)
        if "reason" in present:
            return fields | {"reason": Plain(str)}
        shape = ("nodes" if kind == "posterior" else 1, "terms")
        fields["mean"] = Numbers(shape)
        fields["variance"] = Numbers(shape, low=0, finite=False)
        if "covariance" in present:
            fields["covariance"] = Numbers(("terms", "terms"))
        return fields


_SEEN: dict[str, Field] = {
    "n_features_in_": Count("features"),
    "feature_names_in_": Nullable(Names()),
    "classes_": Labels(),
}
_STATUS: dict[str, Field] = {"n_iter_": Count(), "converged_": Plain(bool)}
_LINEAR: dict[str, Field] = {
    **_SEEN,
    "coef_": Numbers((1, "features")),
    "intercept_": Numbers((1,)),
    **_STATUS,
}
_FREQUENCY: dict[str, Field] = {
    "label_frequency_": Numbers(low=_TINY, high=1),
    "class_prior_": PRIOR,
    "unlabeled_prior_": PRIOR,
    "risk_": Numbers(finite=False),
    "_shift": Nullable(Numbers(low=0)),
}
_INTERVALS: dict[str, Field] = _FREQUENCY | {
    "_labeled_share": _SHARE,
    "_total_weight": _POSITIVE,
    "_known": Plain(str, ("c", "prior", "nothing", "range of c", "range of prior")),
    "_uncertainty": UncertaintyField(),
}
_LABELLING = Record(
    {
        "columns": indices("labelling"),
        "slopes": Numbers(("labelling",)),
        "offset": Numbers(finite=False),
        "centre": Numbers(("labelling",)),
        "coef": Numbers(("labelling",)),
        "intercept": Numbers(finite=False),
        "mean": MaybeEmpty(Numbers(("rows", "labelling"))),
        "variance": MaybeEmpty(Numbers(("rows", "labelling"), low=0, finite=False)),
        "statistic": Numbers(),
        "freedom": Count(),
    }
)
_SURVEY = Record(
    {
        "rows": Count(),
        "labeled": Count(),
        "clusters": Count(),
        "weighted": Plain(bool),
        "design_effect": Numbers(low=0),
    }
)
_LIKELIHOOD: dict[str, Field] = {
    "_unlabeled_shift": Numbers(),
    "_labelling": _LABELLING,
    "_survey": _SURVEY,
}
_DEVIATIONS: dict[str, Field] = {
    "_deviations": MaybeEmpty(Numbers(("features",), low=0))
}
_SINCE_VERSION_2 = {*_LIKELIHOOD, *_DEVIATIONS}

SCHEMAS: dict[type, dict[str, Field]] = {
    PULogisticRegression: _LINEAR | _INTERVALS | _LIKELIHOOD | _DEVIATIONS,
    PUSmoothClassifier: _SEEN | _STATUS | SMOOTH | _INTERVALS | _LIKELIHOOD,
    PULogisticRegressionCV: _LINEAR
    | _INTERVALS
    | _DEVIATIONS
    | {
        "C_": _POSITIVE,
        "Cs_": Numbers(("Cs",), low=0, rising=True),
        "scores_": Numbers(("Cs", "folds"), finite=False),
        "coef_path_": Table(("Cs", "features")),
        "intercept_path_": Numbers(("Cs",)),
    },
    WeightedLogisticRegression: _LINEAR | _FREQUENCY,
    JointClassifier: _LINEAR
    | _FREQUENCY
    | {
        "risk_history_": Numbers(("steps",), finite=False),
        "label_frequency_history_": Numbers(("steps",), low=0, high=1),
    },
    LeeLiuClassifier: _LINEAR
    | {
        "C_": Numbers(low=0, finite=False),
        "Cs_": Numbers(("Cs",), low=0, finite=False, rising=True),
        "scores_": Numbers(("Cs",), finite=False),
        "weighted_errors_": Numbers(("Cs",), finite=False),
    },
}


def write_attributes(model: Any) -> dict[str, Any]:
    """A file names the attributes without their outer underscores."""
    return {
        name.strip("_"): field.write(getattr(model, name, None))
        for name, field in SCHEMAS[type(model)].items()
    }


def read_attributes(model: Any, value: Any, version: int) -> None:
    """Check what `write_attributes` gave, and set it on the model."""
    schema = SCHEMAS[type(model)]
    if version == 1:  # a later attribute has its class's default
        schema = {name: schema[name] for name in schema if name not in _SINCE_VERSION_2}
    sizes: Sizes = {}
    found = read_fields(
        {name.strip("_"): schema[name] for name in schema}, value, sizes
    )
    if labelling := found.get("labelling"):
        columns, width = labelling["columns"], sizes.get("additive", sizes["fitted"])
        expect(columns.max() < width, f"labelled by columns below {width}", columns)
    if (
        found.get("known", "c") not in ("c", "prior")
        and found["uncertainty"]["kind"] == "given"
    ):
        raise ValueError("has intervals for a known c, but says that c was estimated")
    for name in schema:
        setattr(model, name, found[name.strip("_")])
    if model.feature_names_in_ is None:
        del model.feature_names_in_
