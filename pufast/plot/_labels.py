"""Figures of what a model makes of the labels: the evidence for c, and its ranking."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from pufast import _queries
from pufast._data.arguments import check_count, refuse_dask
from pufast._data.labels import match_labels
from pufast._estimators.base import check_model, open_pipeline
from pufast._inference.sampling import wilson_ends
from pufast._types import Input
from pufast.plot._canvas import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
_MOST_POINTS = 2000  # of a smooth curve: more than a figure has pixels across


def evidence(model: Any, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """What the data say about c, with the estimate and its interval.

    The curve is the posterior density under `C="auto"`, and otherwise the profile
    likelihood. `model` is a `PULogisticRegression` or `PUSmoothClassifier` that
    estimated c. After a case-control fit, all three are of the class prior. Of an
    `AuditedClassifier`, they are the first stage's.
    """
    kind = "PULogisticRegression or PUSmoothClassifier"
    result = replace(check_model(model, "summary", kind), audit=None)
    sampling, uncertainty = result.sampling, result.defined_uncertainty()
    if uncertainty.kind == "given":
        raise ValueError("c or the prior was given, so there is no evidence to draw.")
    lines = zip((sampling.c, sampling.prior), result.intervals(level), strict=True)
    estimate, (low, high) = next(iter(sampling.estimates(*lines).values()))
    values, height = sampling.evidence(uncertainty)
    ax = axes(ax)
    (line,) = ax.plot(values, height)
    inside = np.linspace(low, high, 200)
    ax.fill_between(
        inside,
        np.interp(inside, values, height),
        color=line.get_color(),
        alpha=0.25,
        linewidth=0,
        label=f"{100 * level:g}% interval, {low:.3g} to {high:.3g}",
    )
    ax.axvline(estimate, color="black", linewidth=1, label=f"estimate, {estimate:.3g}")
    is_density = uncertainty.kind == "posterior"
    ax.set(
        xlabel=sampling.estimand,
        ylabel="posterior density" if is_density else "relative likelihood",
        ylim=(0, 1.3 * height.max()),
    )
    ax.legend(loc="upper right")
    return ax


def labeled_share(
    model: Any, X: Input, y: Input, *, bins: int = 10, ax: "Axes | None" = None
) -> "Axes":
    """The fitted against the observed share of labeled rows, by score.

    Rows are sorted by score into `bins` groups of equal size. If the model is right,
    the observed shares follow the fitted ones and level off at c. Bars are 95%
    intervals. `model` is any pufast classifier with a label frequency.
    """
    result = check_model(
        model, "predict_label_proba", "classifier with a label frequency"
    )
    refuse_dask("X", X)
    fitted = expit(result.label_log_odds(result.scores(X)))
    labeled = match_labels(y, len(fitted), result.classes)
    order = np.argsort(result.log_odds(X), kind="stable")
    groups = np.array_split(order, min(check_count("bins", bins), len(order)))
    middle = 100 * (np.arange(len(groups)) + 0.5) / len(groups)
    observed = np.array([labeled[group].mean() for group in groups])
    low, high = wilson_ends(observed, [1 / len(group) for group in groups], 0.95)
    ax = axes(ax)
    ax.plot(middle, [fitted[group].mean() for group in groups], label="fitted")
    (points,) = ax.plot(middle, observed, "o", label="observed")
    ax.vlines(middle, low, high, color=points.get_color())
    c = open_pipeline(model)[1].label_frequency_
    ax.axhline(c, color="grey", linestyle="--", linewidth=1, label=f"c = {c:.3g}")
    ax.set(xlabel="percentile of the score", ylabel="share of rows labeled")
    ax.legend()
    return ax


def gains(model: Any, X: Input, y: Input, *, ax: "Axes | None" = None) -> "Axes":
    """The share of the hidden positives found, against the unlabeled rows contacted.

    It draws the `recall` and `precision` of `pufast.gains`, and marks how many rows it
    takes to find 50% and 80%.
    """
    table = _queries.gains(model, X, y)
    n, marks = len(table["row"]), _queries.milestones(table["recall"])
    if not marks:
        raise ValueError(
            "The model expects no hidden positive in these rows, so there are no gains "
            "to draw."
        )
    shown = np.unique(np.linspace(0, n - 1, _MOST_POINTS).round().astype(np.intp))
    ax = axes(ax)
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
