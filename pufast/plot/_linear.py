"""Figures of a linear model's coefficients, and of its solvers' progress."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from pufast._data.arguments import check_count, check_flag
from pufast._estimators.base import check_model, first_estimator
from pufast._reports.coefficients import coefficient_intervals, label_sources
from pufast.plot._canvas import axes, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_GREY_LINES = 200
_SHORT_NAME = 14  # characters, of which four columns fit across a legend


def coefficients(
    model: Any,
    *,
    level: float = 0.95,
    top: int = 25,
    scaled: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """The coefficients of a `PULogisticRegression`, with their intervals.

    Each is for one standard deviation of its feature, so that they can be compared;
    or with `scaled=False`, and for a model that 0.1.0 fitted, for one unit.

    Of many features, the `top` that lie furthest from zero, relative to the width of
    their intervals, are drawn, and the title says so. A constant column has no
    interval, and comes last. The `label_features` have no coefficients to draw.
    """
    result = check_model(model, "coef_interval", "PULogisticRegression")
    linear = result.predictor
    scaled = check_flag("scaled", scaled) and len(linear.deviations) > 0
    units = result.kept.widen(linear.deviations) if scaled else 1
    coef, low, high = (
        np.vstack([linear.coef, coefficient_intervals(result, level).T]) * units
    )
    clarity = np.nan_to_num(np.abs(coef) / np.maximum(high - low, 1e-300), nan=-1)
    order = np.argsort(-clarity, kind="stable")
    order = order[~np.isin(order, label_sources(result))]
    shown = order[: check_count("top", top)]
    shown = shown[np.argsort(coef[shown], kind="stable")]
    rows, names = np.arange(len(shown)), result.feature_names()
    ax = axes(ax)
    ax.axvline(0, color="grey", linewidth=1)
    (points,) = ax.plot(coef[shown], rows, "o")
    ax.hlines(rows, low[shown], high[shown], color=points.get_color())
    ax.set_yticks(rows, [names[j] for j in shown])
    literal(*ax.get_yticklabels())
    unit = "standard deviation" if scaled else "unit"
    ax.set_xlabel(f"log-odds per {unit}, with {100 * level:g}% interval")
    notes = []
    if len(shown) < len(order):
        notes.append(f"the {len(shown):,} clearest of {len(order):,} features")
    if len(order) < len(coef):
        notes.append("label_features are left out")
    notes += ["before the audit"] * bool(result.audit)
    ax.set_title("; ".join(notes), fontsize="medium")
    return ax


def path(model: Any, *, top: int = 10, ax: "Axes | None" = None) -> "Axes":
    """The coefficients of a `PULogisticRegressionCV` against C, and the C chosen.

    The `top` features that are largest at that C are coloured and named; of the rest,
    the next 200 are grey. The mean held-out score is on a second axis, at the right.
    """
    result = check_model(model, "coef_path_", "PULogisticRegressionCV")
    model = first_estimator(model)
    top, Cs = check_count("top", top), model.Cs_
    coefs = sparse.csc_array(model.coef_path_)
    sizes = abs(coefs).max(axis=0).toarray().ravel()
    order = np.lexsort((-sizes, -np.abs(model.coef_[0])))
    order = order[sizes[order] > 0][: top + _MOST_GREY_LINES]
    lines, names = coefs[:, order].toarray(), result.feature_names()
    ax, named = axes(ax), []
    marker = "o" if len(Cs) == 1 else ""
    for line, j in zip(lines.T[:top], order, strict=False):
        named += ax.plot(Cs, line, marker=marker, label=names[j])
    ax.plot(Cs, lines[:, top:], color="lightgrey", linewidth=0.5, zorder=1)
    label = f"C = {model.C_:.3g}"
    named.append(ax.axvline(model.C_, color="black", linewidth=1, label=label))
    ax.set(xscale="log", xlabel="C (the penalty weakens →)", ylabel="coefficient")
    right = ax.twinx()
    right.plot(Cs, model.scores_.mean(axis=1), "k:", marker=marker)
    right.set_ylabel("mean held-out score (dotted)")
    columns = (
        4 if max(len(str(line.get_label())) for line in named) <= _SHORT_NAME else 2
    )
    legend(
        ax,
        named,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        fontsize="small",
    )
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
        check_model(model, "risk_history_", "JointClassifier")
    named = [(str(name), first_estimator(model)) for name, model in named]
    lowest = min(model.risk_history_.min() for _, model in named)
    ax, lines = axes(ax), []
    for name, model in named:
        plain = not model.accelerate and model.solver != "lbfgs"
        lines += ax.semilogy(
            np.maximum(model.risk_history_ - lowest, 1e-14),
            marker=".",
            label=name or model.solver.upper() + ", plain" * plain,
        )
    ax.set(xlabel="step", ylabel="risk above the lowest found")
    ax.locator_params(axis="x", integer=True)
    legend(ax, lines)
    return ax
