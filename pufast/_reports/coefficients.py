"""A linear model's coefficients, as a table that can be published."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pufast._inference.uncertainty import Uncertainty
from pufast._reports.table import Table
from pufast._types import Floats
from pufast._validation.models import Steps, check_model
from pufast._validation.parameters import check_flag, check_number


def coef_table(
    model: object, level: float = 0.95, *, labelling: bool = False
) -> dict[str, np.ndarray]:
    """Each feature's coefficient, with its interval, odds ratio and p-value.

    Parameters
    ----------
    model : fitted linear model, or a Pipeline that ends in one
    level : float, default=0.95
        Of the intervals.
    labelling : bool, default=False
        Give the effects of the `label_features` on the chance of a label instead. A
        `PUSmoothClassifier` has those too.

    Returns
    -------
    table : dict of arrays
        It prints as a table, and `pandas.DataFrame(table)` converts it. There is a row
        for each feature, and none for the intercept. What a model cannot give is NaN.

        - `feature`: its name.
        - `coef`, `std_error`: the change in the log-odds of being positive for one
          unit of the feature, and its standard error.
        - `low`, `high`: the interval for `coef`. Take `exp` for that of the odds ratio.
        - `odds_ratio`: exp(`coef`).
        - `p_value`: two-sided, against a coefficient of 0. It is below 1 - `level` just
          when the interval leaves out 0.

    Examples
    --------
    >>> from pufast import PULogisticRegression, coef_table
    >>> from pufast.datasets import make_pu_classification
    >>> X, s, _ = make_pu_classification(5000, 3, random_state=0)
    >>> table = coef_table(PULogisticRegression().fit(X, s))
    >>> table["feature"].tolist()
    ['x0', 'x1', 'x2']
    """
    level = check_number("level", level, 0, 1, "()")
    if check_flag("labelling", labelling):
        steps = check_model(model, "label_coef_", "model with label_features")
        return _labelling_table(steps, level)
    steps = check_model(model, "coef_", "linear model")
    final, note = steps.final, "Effects are on the odds of being positive."
    if getattr(final, "_labelling", None):
        note += " Those of label_features are fixed at none; see labelling=True."
    uncertainty = stored_uncertainty(final, level)
    return _table(steps.feature_names(), final.coef_[0], uncertainty, level, note)


def stored_uncertainty(model: Any, level: float) -> Uncertainty:
    """That of any fitted model, even one that keeps none."""
    if hasattr(model, "_stored_uncertainty"):
        return model._stored_uncertainty(level)
    return Uncertainty.undefined(f"{type(model).__name__} gives none")


def _labelling_table(steps: Steps, level: float) -> Table:
    model = steps.final
    if not model._labelling:
        raise ValueError(
            "The model has no labelling effects. List label_features that vary."
        )
    names = model._label_names(steps.feature_names())
    note = "Effects are on the odds that a positive gets its label."
    uncertainty = model._label_uncertainty(level)
    return _table(names, model.label_coef_[0], uncertainty, level, note)


def _table(
    names: Sequence[str],
    coef: Floats,
    uncertainty: Uncertainty,
    level: float,
    note: str,
) -> Table:
    error, low, high, p = np.full((4, len(coef)), np.nan)
    if uncertainty.reason:
        note += f" There are no intervals: {uncertainty.reason}."
    else:
        error, p = uncertainty.standard_errors(), uncertainty.p_values()
        low, high = uncertainty.model_intervals(level).T
        note += f" low to high is a {100 * level:g}% interval for coef."
    with np.errstate(over="ignore"):
        numbers = {"coef": coef.copy(), "std_error": error, "low": low, "high": high}
        numbers |= {"odds_ratio": np.exp(coef), "p_value": p}
    columns = {name: values[: len(coef)] for name, values in numbers.items()}
    formats = dict.fromkeys(numbers, ".4g") | {"p_value": ".2g"}
    return Table({"feature": np.array(names, object), **columns}, formats, note)
