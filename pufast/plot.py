"""Figures of fitted models. They need matplotlib, from the `plot` extra.

Each function draws on `ax`, or on a new figure if that is None, and returns the axes.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from pufast._inference.sampling.base import share_interval
from pufast._types import Data
from pufast._validation.labels import match_labels
from pufast._validation.lazy import refuse_dask
from pufast._validation.parameters import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["coefficients", "convergence", "evidence", "labeled_share", "path"]

_MOST_GREY_LINES = 200


def __dir__() -> list[str]:
    return __all__


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        pyplot = import_module("matplotlib.pyplot")
    except ImportError as error:
        raise ImportError(
            "pufast.plot needs matplotlib. Install the plot extra with "
            '`pip install ".[plot]"` in a clone of pufast.'
        ) from error
    return pyplot.subplots(layout="constrained")[1]


def _require(model: Any, attribute: str, kind: str) -> None:
    check_is_fitted(model)
    if not hasattr(model, attribute):
        raise TypeError(
            f"This figure needs a fitted {kind}; got {type(model).__name__}. From a "
            "Pipeline, pass its last step."
        )


def evidence(model: Any, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """What the data say about c, with the estimate and its interval.

    The curve is the posterior density under `C="auto"`, and otherwise the profile
    likelihood. `model` is a `PULogisticRegression` that estimated c.
    """
    _require(model, "label_frequency_interval", "PULogisticRegression")
    uncertainty = model._defined_uncertainty(level)
    if uncertainty.kind == "given":
        raise ValueError("c or the prior was given, so there is no evidence to draw.")
    low, high = model.label_frequency_interval(level)
    c, height = uncertainty.evidence()
    ax = _axes(ax)
    (line,) = ax.plot(c, height)
    inside = np.linspace(low, high, 200)
    ax.fill_between(
        inside,
        np.interp(inside, c, height),
        color=line.get_color(),
        alpha=0.25,
        linewidth=0,
        label=f"{100 * level:g}% interval, {low:.3g} to {high:.3g}",
    )
    estimate = model.label_frequency_
    ax.axvline(estimate, color="black", linewidth=1, label=f"estimate, {estimate:.3g}")
    name = (
        "posterior density"
        if uncertainty.kind == "posterior"
        else "relative likelihood"
    )
    ax.set(xlabel="label frequency c", ylabel=name)
    ax.set_ylim(0, 1.3 * height.max())
    ax.legend(loc="upper right")
    return ax


def convergence(
    models: Any | Sequence[Any] | Mapping[str, Any], *, ax: "Axes | None" = None
) -> "Axes":
    """Each solver's risk above the lowest that any reached, step by step.

    `models` is a `JointClassifier`, or a list or a dict (by name) of them, fitted to
    the same data with the same `C`.
    """
    if not isinstance(models, Mapping | Sequence):
        models = [models]
    named = (
        [*models.items()] if isinstance(models, Mapping) else [("", m) for m in models]
    )
    if not named:
        raise ValueError("models is empty. Pass at least one JointClassifier.")
    for _, model in named:
        _require(model, "risk_history_", "JointClassifier")
    lowest = min(model.risk_history_.min() for _, model in named)
    ax = _axes(ax)
    for name, model in named:
        plain = not model.accelerate and model.solver != "lbfgs"
        ax.semilogy(
            np.maximum(model.risk_history_ - lowest, 1e-14),
            marker=".",
            label=name or model.solver.upper() + ", plain" * plain,
        )
    ax.set(xlabel="step", ylabel="risk above the lowest found")
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax


def coefficients(
    model: Any, *, level: float = 0.95, top: int = 25, ax: "Axes | None" = None
) -> "Axes":
    """The coefficients of a `PULogisticRegression`, with their intervals.

    Of many features, the `top` that lie furthest from zero, relative to the width of
    their intervals, are drawn.
    """
    _require(model, "coef_interval", "PULogisticRegression")
    coef, (low, high) = model.coef_[0], model.coef_interval(level).T
    clarity = np.abs(coef) / np.maximum(high - low, 1e-300)
    shown = np.argsort(-clarity, kind="stable")[: check_count("top", top)]
    shown = shown[np.argsort(coef[shown], kind="stable")]
    rows, names = np.arange(len(shown)), model._feature_names()
    ax = _axes(ax)
    ax.axvline(0, color="grey", linewidth=1)
    (points,) = ax.plot(coef[shown], rows, "o")
    ax.hlines(rows, low[shown], high[shown], color=points.get_color())
    ax.set_yticks(rows, [names[j] for j in shown])
    ax.set_xlabel(f"coefficient (log-odds per unit), with {100 * level:g}% interval")
    return ax


def labeled_share(
    model: Any, X: Data, y: Data, *, bins: int = 10, ax: "Axes | None" = None
) -> "Axes":
    """The fitted against the observed share of labeled rows, by score.

    Rows are sorted by score into `bins` groups of equal size. If the model is right,
    the observed shares follow the fitted ones and level off at c. Bars are 95%
    intervals. `model` is any pufast classifier with a label frequency.
    """
    _require(model, "predict_label_proba", "classifier with a label frequency")
    refuse_dask("X", X)
    fitted = np.asarray(model.predict_label_proba(X))[:, 1]
    labeled = match_labels(y, len(fitted), model.classes_)
    order = np.argsort(np.asarray(model.decision_function(X)), kind="stable")
    groups = np.array_split(order, min(check_count("bins", bins), len(order)))
    middle = 100 * (np.arange(len(groups)) + 0.5) / len(groups)
    observed = [labeled[group].mean() for group in groups]
    low, high = np.transpose(
        [share_interval(o, len(g), 0.95) for o, g in zip(observed, groups, strict=True)]
    )
    ax = _axes(ax)
    ax.plot(middle, [fitted[group].mean() for group in groups], label="fitted")
    (points,) = ax.plot(middle, observed, "o", label="observed")
    ax.vlines(middle, low, high, color=points.get_color())
    c = model.label_frequency_
    ax.axhline(c, color="grey", linestyle="--", linewidth=1, label=f"c = {c:.3g}")
    ax.set(xlabel="percentile of the score", ylabel="share of rows labeled")
    ax.legend()
    return ax


def path(model: Any, *, top: int = 10, ax: "Axes | None" = None) -> "Axes":
    """The coefficients of a `PULogisticRegressionCV` against C, and the C chosen.

    The `top` features that are largest at that C are coloured and named; of the rest,
    the next 200 are grey. The mean held-out score is on a second axis, at the right.
    """
    _require(model, "coef_path_", "PULogisticRegressionCV")
    top, Cs = check_count("top", top), model.Cs_
    coefs = sparse.csc_array(model.coef_path_)
    sizes = abs(coefs).max(axis=0).toarray().ravel()
    order = np.lexsort((-sizes, -np.abs(model.coef_[0])))
    order = order[sizes[order] > 0][: top + _MOST_GREY_LINES]
    lines, names = coefs[:, order].toarray(), model._feature_names()
    ax = _axes(ax)
    marker = "o" if len(Cs) == 1 else ""
    for line, j in zip(lines.T[:top], order, strict=False):
        ax.plot(Cs, line, marker=marker, label=names[j])
    ax.plot(Cs, lines[:, top:], color="lightgrey", linewidth=0.5, zorder=1)
    ax.axvline(model.C_, color="black", linewidth=1, label=f"C = {model.C_:.3g}")
    ax.set(xscale="log", xlabel="C (the penalty weakens →)", ylabel="coefficient")
    right = ax.twinx()
    right.plot(Cs, model.scores_.mean(axis=1), "k:", marker=marker)
    right.set_ylabel("mean held-out score (dotted)")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, fontsize="small")
    return ax
