"""Figures of a model's scores on rows whose labels are known."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pufast._counts import gains as _gains
from pufast._inference.sampling.base import share_interval
from pufast._types import Data
from pufast._validation.labels import match_labels
from pufast._validation.lazy import refuse_dask
from pufast._validation.models import check_model
from pufast._validation.parameters import check_count
from pufast.plot._canvas import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 2000  # of a smooth curve: more than a figure has pixels across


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
    ax = axes(ax)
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
