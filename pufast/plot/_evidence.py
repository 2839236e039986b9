"""The figure of what the data say about the label frequency or the class prior."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.uncertainty import Uncertainty
from pufast._types import Floats
from pufast._validation.models import check_model
from pufast.plot._canvas import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def evidence(model: Any, *, level: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """What the data say about c, with the estimate and its interval.

    The curve is the posterior density under `C="auto"`, and otherwise the profile
    likelihood. `model` is a `PULogisticRegression` or `PUSmoothClassifier` that
    estimated c. After a case-control fit, all three are of the class prior.
    """
    kind = "PULogisticRegression or PUSmoothClassifier"
    model = check_model(model, "_defined_uncertainty", kind).final
    uncertainty = model._defined_uncertainty(level)
    if uncertainty.kind == "given":
        raise ValueError("c or the prior was given, so there is no evidence to draw.")
    if isinstance(model._sampling, CaseControl):
        estimand, estimate = "class prior", model.class_prior_
        low, high = model.class_prior_interval(level)
        values, height = _evidence_for_prior(uncertainty)
    else:
        estimand, estimate = "label frequency c", model.label_frequency_
        low, high = model.label_frequency_interval(level)
        values, height = uncertainty.evidence()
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
        xlabel=estimand,
        ylabel="posterior density" if is_density else "relative likelihood",
        ylim=(0, 1.3 * height.max()),
    )
    ax.legend(loc="upper right")
    return ax


def _evidence_for_prior(uncertainty: Uncertainty) -> tuple[Floats, Floats]:
    """The pooled rows' evidence for c, over the case-control prior that c implies."""
    c, height = uncertainty.evidence()
    odds = uncertainty.share / (1 - uncertainty.share)
    prior = odds * (1 - c) / c
    if uncertainty.kind == "posterior":
        height = height * c**2 / odds  # |dc / dprior|
    rising = np.flatnonzero(prior <= 1)[::-1]
    return prior[rising], height[rising]
