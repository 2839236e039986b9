"""The arguments `label_frequency`, `class_prior` and `sampling`."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from pufast._inference.sampling.base import Sampling
from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.sampling.single import SingleSample
from pufast._types import Data
from pufast._validation.parameters import check_choice, check_number
from pufast._validation.problem import Problem
from pufast._warnings import warn

_SCHEMES: dict[str, type[Sampling]] = {
    "single": SingleSample,
    "case-control": CaseControl,
}


class Knowledge(NamedTuple):
    """What the caller has said about c, directly or not."""

    label_frequency: Any = None
    class_prior: float | None = None
    scheme: type[Sampling] = SingleSample

    @property
    def known(self) -> str:
        if self.class_prior is not None:
            return "prior"
        return "nothing" if self.label_frequency is None else "c"

    @property
    def is_estimator(self) -> bool:
        return hasattr(self.label_frequency, "fit")

    def frequency(self, X: Data, problem: Problem, share: float) -> float | None:
        """c from a number, a prior or an estimator of c; None if it is to be fitted."""
        given = self.label_frequency
        if self.class_prior is not None:
            return self.scheme.frequency(float(self.class_prior), share)
        if given is None:
            return None
        if self.is_estimator:
            weights = (
                {} if problem.weight is None else {"sample_weight": problem.weight}
            )
            fitted = clone(given).fit(X, problem.labeled.astype(np.intp), **weights)
            name = f"label_frequency_ of the fitted {type(fitted).__name__}"
            return check_number(name, getattr(fitted, "label_frequency_", None), 0, 1)
        if given < share:
            warn(
                f"label_frequency={given:g} is below the share of labeled rows, "
                f"{share:.4g}, which implies that every row is positive. Check its "
                "value."
            )
        return float(given)

    def sampling(self, c: float, share: float) -> Sampling:
        return self.scheme.fitted(c, share, self.class_prior)


def check_knowledge(
    label_frequency: Any,
    class_prior: Any = None,
    sampling: str = "single",
    fit_intercept: bool = True,
) -> Knowledge:
    """What can be checked without the data."""
    scheme = _SCHEMES[check_choice("sampling", sampling, _SCHEMES)]
    knowledge = Knowledge(label_frequency, class_prior, scheme)
    if label_frequency is not None and class_prior is not None:
        raise ValueError(
            "label_frequency and class_prior determine each other. Give only one."
        )
    if class_prior is not None:
        check_number("class_prior", class_prior, 0, 1, "()")
    if label_frequency is not None and not knowledge.is_estimator:
        check_number("label_frequency", label_frequency, 0, 1)
        if scheme is CaseControl:
            raise ValueError(
                'With sampling="case-control", label_frequency follows from the sizes '
                "of the two samples, so it cannot be given as a number. Give "
                "class_prior, or neither."
            )
    if scheme is CaseControl and not fit_intercept:
        raise ValueError(
            'sampling="case-control" needs an intercept, which absorbs the sizes of '
            "the two samples. Set fit_intercept=True."
        )
    return knowledge
