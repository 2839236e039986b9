"""The arguments `label_frequency`, `class_prior` and `sampling`."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from pufast._inference.sampling.base import Sampling
from pufast._inference.sampling.case_control import CaseControl
from pufast._inference.sampling.single import SingleSample
from pufast._selection.routing import route
from pufast._types import Data, Interval
from pufast._validation.parameters import check_choice, check_number
from pufast._validation.problem import Problem
from pufast._warnings import warn

_SCHEMES: dict[str, type[Sampling]] = {
    "single": SingleSample,
    "case-control": CaseControl,
}
_NARROWEST = 1e-9  # a range whose ends are relatively this near is one value


class Knowledge(NamedTuple):
    """What the caller has said about c, directly or not."""

    label_frequency: Any = None
    class_prior: Any = None
    scheme: type[Sampling] = SingleSample

    @property
    def known(self) -> str:
        """One of "nothing", "c", "prior", "range of c" and "range of prior"."""
        if self.class_prior is None and self.label_frequency is None:
            return "nothing"
        name = "c" if self.class_prior is None else "prior"
        return f"range of {name}" if self._range else name

    @property
    def _range(self) -> Interval | None:
        given = self.label_frequency if self.class_prior is None else self.class_prior
        return given if isinstance(given, tuple) else None

    @property
    def is_estimator(self) -> bool:
        return hasattr(self.label_frequency, "fit")

    @property
    def is_pooled(self) -> bool:
        """Whether the rows are case-control samples."""
        return self.scheme is CaseControl

    def frequency(self, X: Data, problem: Problem, share: float) -> float | None:
        """c from a number, a prior or an estimator of c; None if it is to be fitted."""
        given = self.label_frequency
        if self._range:
            return None
        if self.class_prior is not None:
            return self.scheme.frequency(float(self.class_prior), share)
        if given is None:
            return None
        if self.is_estimator:
            keywords = route(given, "fit", problem.keywords)
            fitted = clone(given).fit(X, problem.labeled.astype(np.intp), **keywords)
            name = f"label_frequency_ of the fitted {type(fitted).__name__}"
            return check_number(name, getattr(fitted, "label_frequency_", None), 0, 1)
        if given < share:
            warn(
                f"label_frequency={given:g} is below the share of labeled rows, "
                f"{share:.4g}, which implies that every row is positive. Check its "
                "value."
            )
        return float(given)

    def bounds(self, share: float) -> Interval | None:
        """The range of c, if one of c or of the prior was given."""
        if not self._range:
            return None
        low, high = self._range
        if self.class_prior is not None:
            least = max(low, self.scheme.least_prior(share))
            low, high = (self.scheme.frequency(prior, share) for prior in (high, least))
        if not high > max(low, share) * (1 + _NARROWEST):
            raise ValueError(
                f"The {self.known}, {self._range}, leaves no c above the share of "
                f"labeled rows, {share:.4g}, all of which are positive. Check it."
            )
        return low, high

    def sampling(self, c: float, share: float) -> Sampling:
        return self.scheme.fitted(c, share, None if self._range else self.class_prior)


def check_knowledge(
    label_frequency: Any,
    class_prior: Any = None,
    sampling: str = "single",
    fit_intercept: bool = True,
    *,
    ranges: bool = False,
) -> Knowledge:
    """What can be checked without the data."""
    scheme = _SCHEMES[check_choice("sampling", sampling, _SCHEMES)]
    if label_frequency is not None and class_prior is not None:
        raise ValueError(
            "label_frequency and class_prior determine each other. Give only one."
        )
    if class_prior is not None:
        class_prior = _check_value("class_prior", class_prior, "()", ranges)
    if label_frequency is not None and not hasattr(label_frequency, "fit"):
        label_frequency = _check_value("label_frequency", label_frequency, "(]", ranges)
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
    return Knowledge(label_frequency, class_prior, scheme)


def _check_value(name: str, value: Any, closed: str, ranges: bool) -> float | Interval:
    """A share, or a (low, high) range of shares."""
    if not isinstance(value, tuple | list) and np.ndim(value) != 1:
        return check_number(name, value, 0, 1, closed)
    if not ranges:
        raise ValueError(
            f"{name} must be a number here; got {value!r}. Besides PUSmoothClassifier, "
            'only PULogisticRegression with C="auto" takes a range.'
        )
    ends = [check_number(f"Each end of {name}", end, 0, 1, "[]") for end in value]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"A range for {name} is (low, high); got {value!r}.")
    if ends[1] <= ends[0] * (1 + _NARROWEST):
        return check_number(name, ends[0], 0, 1, closed)
    return ends[0], ends[1]
