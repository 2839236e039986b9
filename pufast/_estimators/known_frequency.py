"""The label frequency that a caller supplies, directly or not."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from pufast._inference.sampling.case_control import pooled_frequency
from pufast._types import Data
from pufast._validation.parameters import check_choice, check_number
from pufast._validation.problem import Problem


def check_frequency(label_frequency: Any, class_prior: Any = None) -> None:
    """What can be checked without the data."""
    if label_frequency is not None and class_prior is not None:
        raise ValueError(
            "label_frequency and class_prior determine each other. Give only one."
        )
    if class_prior is not None:
        check_number("class_prior", class_prior, 0, 1, "()")
    if label_frequency is not None and not hasattr(label_frequency, "fit"):
        check_number("label_frequency", label_frequency, 0, 1)


def is_case_control(estimator: Any) -> bool:
    return getattr(estimator, "sampling", None) == "case-control"


def check_sampling(estimator: Any) -> None:
    """`check_frequency`, for an estimator with `sampling` and `class_prior`."""
    check_choice("sampling", estimator.sampling, ("single", "case-control"))
    frequency = estimator.label_frequency
    check_frequency(frequency, estimator.class_prior)
    if not is_case_control(estimator):
        return
    if frequency is not None and not hasattr(frequency, "fit"):
        raise ValueError(
            'With sampling="case-control", label_frequency follows from the sizes of '
            "the two samples, so it cannot be given as a number. Give class_prior, or "
            "neither."
        )
    if not getattr(estimator, "fit_intercept", True):
        raise ValueError(
            'sampling="case-control" needs an intercept, which absorbs the sizes of '
            "the two samples. Set fit_intercept=True."
        )


def known_frequency(
    label_frequency: Any,
    class_prior: Any,
    X: Data,
    problem: Problem,
    share: float,
    sampling: str = "single",
) -> float | None:
    """c from a number, a prior or an estimator of c; None if it is to be fitted."""
    if class_prior is not None and sampling == "case-control":
        return pooled_frequency(float(class_prior), share)
    if class_prior is not None:
        if class_prior < share * (1 - 1e-12):
            raise ValueError(
                f"class_prior={class_prior:g} is below the share of labeled rows, "
                f"{share:.4g}, all of which are positive. Check the prior, or set "
                'sampling="case-control" if the labeled rows were drawn separately.'
            )
        return min(share / float(class_prior), 1.0)
    if label_frequency is None:
        return None
    if hasattr(label_frequency, "fit"):
        weights = {} if problem.weight is None else {"sample_weight": problem.weight}
        fitted = clone(label_frequency).fit(
            X, problem.labeled.astype(np.intp), **weights
        )
        estimate = getattr(fitted, "label_frequency_", None)
        name = f"label_frequency_ of the fitted {type(fitted).__name__}"
        return check_number(name, estimate, 0, 1)
    if label_frequency < share:
        warnings.warn(
            f"label_frequency={label_frequency:g} is below the share of labeled rows, "
            f"{share:.4g}, which implies that every row is positive. Check its value.",
            UserWarning,
            stacklevel=3,
        )
    return float(label_frequency)


def implied_priors(c: float, share: float) -> tuple[float, float]:
    """The positive share of all rows, and of the unlabeled ones."""
    prior = min(share / c, 1.0)
    return prior, (prior - share) / (1 - share)
