"""A `Result` as plain numbers, arrays and dicts, which name no private class.

Pickles and JSON files both hold this state, beside the public fitted attributes. Its
keys are a stored format, so none may change its meaning. A key that an earlier release
did not write has a default here, under which the model answers as it did then.
"""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from pufast._data.data import Kept
from pufast._data.features import Schema
from pufast._data.tables import Column
from pufast._data.words import Words
from pufast._design.view import SCORE, Basis, Term
from pufast._inference.clusters import Clusters
from pufast._inference.propensity import Propensity
from pufast._inference.sampling import CaseControl, Sampling
from pufast._inference.sandwich import Survey
from pufast._inference.uncertainty import Uncertainty
from pufast._result.predictors import GAM, Calibrated, Linear, Predictor
from pufast._result.result import (
    UNKNOWN,
    Audit,
    AuditTotal,
    CheckedRows,
    Fingerprint,
    Result,
    SecondStage,
)
from pufast._smooth.effects import Bumps, Covariance, Effects

_EMPTY = np.empty(0)


def to_state(result: Result) -> dict[str, Any]:
    """All that a result holds beyond its public attributes, and beyond an audit."""
    predictor, sampling, schema = result.predictor, result.sampling, result.schema
    # An entry that is None overwrites any that an earlier fit has left on the model.
    state: dict[str, Any] = {
        "_numbered_names": schema.names if schema.is_numbered else None
    }
    if schema.columns:
        state["_columns"] = [*map(_plain, schema.columns)]
        state["_words"] = schema.words and _plain(schema.words)
    if isinstance(predictor, GAM):
        terms, factors, means, *_ = predictor.basis
        basis = {"terms": [*map(_plain, terms)], "factors": factors, "means": means}
        state["_basis"] = basis | _plain(predictor.bumps)
        state["_class_coef"], state["_intercept"] = predictor.coef, predictor.intercept
        state["_effects"] = _plain(predictor.effects)
        state["_posterior"] = _plain(predictor.covariance)
    if sampling is UNKNOWN:
        return state
    if isinstance(predictor, Linear):
        state["_terms"] = [*map(_plain, predictor.terms)] or None
        state["_kept_columns"] = result.kept.columns
        state["_deviations"] = predictor.deviations
    return state | {
        "_shift": sampling.shift or None,
        "_known": sampling.known,
        "_unlabeled_shift": sampling.unlabeled_shift,
        "_total_weight": result.fingerprint.weight,
        "_labeled_share": result.fingerprint.share,
        "_fitted_risk": result.fingerprint.risk,
        "_uncertainty": _plain(result.uncertainty),
        "_labelling": _plain(result.propensity),
        "_survey": _plain(result.survey),
    }


def from_state(model: str, state: Mapping[str, Any]) -> Result:
    """A `Result`, from an estimator's parameters, public attributes and `to_state`.

    The public attributes alone will do, as for a model that a caller made by hand.
    """
    get, predictor = state.get, _predictor(state)
    schema = _schema(model, state)
    sampling = UNKNOWN
    if "label_frequency_" in state:
        sampling = (Sampling if get("_shift") is None else CaseControl)(
            state["label_frequency_"],
            get("class_prior_", math.nan),
            get("unlabeled_prior_", math.nan),
            get("_shift") or 0.0,
            get("_known", "nothing"),
            get("_unlabeled_shift", 0.0),
        )
    undefined = {"kind": "undefined", "reason": f"{model} gives none"}
    fingerprint = Fingerprint(
        get("_total_weight", math.nan),
        get("_labeled_share", sampling.c * sampling.prior),
        get("_fitted_risk", get("risk_", math.nan)),
    )
    return Result(
        schema,
        get("classes_", _EMPTY),
        predictor,
        sampling,
        Uncertainty(**get("_uncertainty", undefined)),
        fingerprint,
        {name: value for name, value in state.items() if name.endswith("_")},
        get("n_threads", 1),
        Kept(get("_kept_columns"), predictor.width),
        Propensity(**state["_labelling"]) if get("_labelling") else None,
        Survey(**state["_survey"]) if get("_survey") else None,
    )


def audit_to_state(audit: Audit | None) -> dict[str, Any]:
    none: Any = None, None, None, {}, _EMPTY, None
    stage, checked, total, new_rows_count, covariance, clusters = audit or none
    return {
        "_second_stage": _plain(stage),
        "_audit": _plain(checked),
        "_estimate": _plain(total),
        "_new_rows_count": dict(new_rows_count),
        "_stage_covariance": covariance,
        "_clusters": clusters and _plain(clusters),
    }


def audit_from_state(state: Mapping[str, Any]) -> Audit | None:
    if not state.get("_audit"):
        return None
    eligible = round(state["_audit"]["expansion"].sum())
    return Audit(
        SecondStage(**state["_second_stage"]),
        CheckedRows(**{"eligible": eligible, "landmarks": _EMPTY, **state["_audit"]}),
        AuditTotal(**state["_estimate"]),
        state.get("_new_rows_count", {}),
        state.get("_stage_covariance", _EMPTY),
        Clusters(**state["_clusters"]) if state.get("_clusters") else None,
    )


def basis_from_state(plain: Mapping[str, Any]) -> Basis:
    terms = [Term(**term) for term in plain["terms"]]
    for k, term in enumerate(terms):  # 0.2.0 kept two more scores a level, for its fit
        if term.kind == SCORE and len(term.values) == 3 * len(term.points):
            terms[k] = term._replace(values=term.values[::3])
    products = {name: plain[name] for name in ("factors", "means") if name in plain}
    return Basis((*terms,), **products)


def _plain(record: Any) -> dict[str, Any]:
    """The fields of a named tuple or a dataclass, without copying them."""
    if is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in fields(record)}
    return {} if record is None else record._asdict()


def _schema(model: str, state: Mapping[str, Any]) -> Schema:
    is_table = "_class_coef" in state or state.get("_terms")
    columns = [Column(**column) for column in state["_columns"]] if is_table else []
    words = Words(**state["_words"]) if is_table and state.get("_words") else None
    names = state.get("feature_names_in_", numbered := state.get("_numbered_names"))
    is_numbered = names is not None and names is numbered
    return Schema(
        model, state.get("n_features_in_"), names, columns, words, is_numbered
    )


def _predictor(state: Mapping[str, Any]) -> Predictor:
    if "_class_coef" in state:
        basis = state["_basis"]
        has_bumps = len(basis.get("centres", ()))
        return GAM(
            basis_from_state(basis),
            state["_class_coef"],
            state["_intercept"],
            Effects(**state["_effects"]),
            Covariance(**state["_posterior"]),
            Bumps(*(basis[name] for name in Bumps._fields)) if has_bumps else None,
        )
    if "knot_scores_" in state:
        return Calibrated(*(state[f"{field.name}_"] for field in fields(Calibrated)))
    if "coef_" in state:
        model = state["coef_"], state.get("intercept_", _EMPTY)
        fit_intercept = bool(state.get("fit_intercept", True))
        terms = tuple(Term(**term) for term in state.get("_terms") or ())
        return Linear(*model, fit_intercept, state.get("_deviations", _EMPTY), terms)
    return Predictor()
