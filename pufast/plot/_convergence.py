"""The figure of the joint solvers' progress."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pufast._validation.models import check_model
from pufast.plot._canvas import axes, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
