"""Figures of fitted models. They need matplotlib, from the `plot` extra.

Each function draws on `ax`, or on a new figure if that is None, and returns the axes.
A model may be the last step of a Pipeline, whose feature names are then used.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from pufast._counts import gains as _gains
from pufast._inference.sampling.base import share_interval
from pufast._types import Data
from pufast._validation.labels import match_labels
from pufast._validation.lazy import refuse_dask
from pufast._validation.models import check_model
from pufast._validation.parameters import check_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["coefficients", "convergence", "evidence", "gains", "labeled_share", "path"]

_MOST_GREY_LINES = 200
_MOST_POINTS = 2000  # of a smooth curve: more than a figure has pixels across
_SHORT_NAME = 14  # characters, of which four columns fit across a legend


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


def _legend(ax: "Axes", handles: Sequence[Any], **options: Any) -> None:
    """Callers' names stay as they are, with any dollar sign or leading underscore."""
    legend = ax.legend(handles, ["?"] * len(handles), **options)
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)


def evidence(model: Any, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """What the data say about c, with the estimate and its interval.

    The curve is the posterior density under `C="auto"`, and otherwise the profile
    likelihood. `model` is a `PULogisticRegression` that estimated c.
    """
    model = check_model(model, "coef_interval", "PULogisticRegression").final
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
    named = [
        (str(name), check_model(model, "risk_history_", "JointClassifier").final)
        for name, model in named
    ]
    lowest = min(model.risk_history_.min() for _, model in named)
    ax, lines = _axes(ax), []
    for name, model in named:
        plain = not model.accelerate and model.solver != "lbfgs"
        lines += ax.semilogy(
            np.maximum(model.risk_history_ - lowest, 1e-14),
            marker=".",
            label=name or model.solver.upper() + ", plain" * plain,
        )
    ax.set(xlabel="step", ylabel="risk above the lowest found")
    ax.locator_params(axis="x", integer=True)
    _legend(ax, lines)
    return ax


def coefficients(
    model: Any, *, level: float = 0.95, top: int = 25, ax: "Axes | None" = None
) -> "Axes":
    """The coefficients of a `PULogisticRegression`, with their intervals.

    Of many features, the `top` that lie furthest from zero, relative to the width of
    their intervals, are drawn. A constant column has no interval, and comes last.
    """
    steps = check_model(model, "coef_interval", "PULogisticRegression")
    model = steps.final
    coef, (low, high) = model.coef_[0], model.coef_interval(level).T
    clarity = np.nan_to_num(np.abs(coef) / np.maximum(high - low, 1e-300), nan=-1)
    shown = np.argsort(-clarity, kind="stable")[: check_count("top", top)]
    shown = shown[np.argsort(coef[shown], kind="stable")]
    rows, names = np.arange(len(shown)), steps.feature_names()
    ax = _axes(ax)
    ax.axvline(0, color="grey", linewidth=1)
    (points,) = ax.plot(coef[shown], rows, "o")
    ax.hlines(rows, low[shown], high[shown], color=points.get_color())
    ax.set_yticks(rows, [names[j] for j in shown], parse_math=False)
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
    steps = check_model(
        model, "predict_label_proba", "classifier with a label frequency"
    )
    refuse_dask("X", X)
    model, X = steps.final, steps.transform(X)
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


def gains(model: Any, X: Data, y: Data, *, ax: "Axes | None" = None) -> "Axes":
    """The share of the hidden positives found, against the unlabeled rows contacted.

    It draws the `recall` and `precision` of `pufast.gains`, and marks how many rows it
    takes to find 50% and 80%.
    """
    table = _gains.gains(model, X, y)
    n, marks = len(table["row"]), _gains.milestones(table["recall"])
    if not marks:
        raise ValueError(
            "The model expects no hidden positive in these rows, so there are no gains "
            "to draw."
        )
    shown = np.unique(np.linspace(0, n - 1, _MOST_POINTS).round().astype(np.intp))
    ax = _axes(ax)
    label = f"recall, of {table['found'][-1]:,.0f} hidden positives"
    (line,) = ax.plot(
        np.append(0, shown + 1), np.append(0, table["recall"][shown]), label=label
    )
    ax.plot(shown + 1, table["precision"][shown], label="precision")
    ax.plot([0, n], [0, 1], ":", color="grey", label="recall in a random order")
    for (share, rows), marker in zip(marks.items(), "os", strict=True):
        label = f"{share:.0%} in the first {rows:,} rows"
        ax.plot(
            rows, table["recall"][rows - 1], marker, color=line.get_color(), label=label
        )
    ax.set(
        xlabel="unlabeled rows, best first",
        ylabel="expected share",
        xlim=(0, n),
        ylim=(0, 1.02),
    )
    ax.legend(loc="best")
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
    ax, named = _axes(ax), []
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
    _legend(
        ax,
        named,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=columns,
        fontsize="small",
    )
    return ax
