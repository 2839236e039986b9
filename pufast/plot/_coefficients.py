"""Figures of a linear model's coefficients."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from pufast._validation.models import check_model
from pufast._validation.parameters import check_count, check_flag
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
    steps = check_model(model, "coef_interval", "PULogisticRegression")
    model = steps.final
    scaled = check_flag("scaled", scaled) and len(model._deviations) > 0
    ends = model.coef_interval(level).T
    coef, low, high = np.vstack([model.coef_, ends]) * (
        model._deviations if scaled else 1
    )
    clarity = np.nan_to_num(np.abs(coef) / np.maximum(high - low, 1e-300), nan=-1)
    order = np.argsort(-clarity, kind="stable")
    order = order[~np.isin(order, model._labelling.get("columns", []))]
    shown = order[: check_count("top", top)]
    shown = shown[np.argsort(coef[shown], kind="stable")]
    rows, names = np.arange(len(shown)), steps.feature_names()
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
    ax.set_title("; ".join(notes), fontsize="medium")
    return ax


def path(model: Any, *, top: int = 10, ax: "Axes | None" = None) -> "Axes":
    """The coefficients of a `PULogisticRegressionCV` against C, and the C chosen.

    The `top` features that are largest at that C are coloured and named; of the rest,
    the next 200 are grey. The mean held-out score is on a second axis, at the right.
    """
    steps = check_model(model, "coef_path_", "PULogisticRegressionCV")
    model = steps.final
    top, Cs = check_count("top", top), model.Cs_
    coefs = sparse.csc_array(model.coef_path_)
    sizes = abs(coefs).max(axis=0).toarray().ravel()
    order = np.lexsort((-sizes, -np.abs(model.coef_[0])))
    order = order[sizes[order] > 0][: top + _MOST_GREY_LINES]
    lines, names = coefs[:, order].toarray(), steps.feature_names()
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
