"""The columns of the tables. A new row of `METHODS` is a new column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import pufast


@dataclass(frozen=True)
class Method:
    """A linear PU classifier; a `budgeted` one is too slow to run on every task."""

    key: str
    title: str
    make: Callable[[], Any]
    budgeted: bool = False


def _weighted(frequency: Any) -> Any:
    return pufast.WeightedLogisticRegression(frequency, C=float("inf"))


def _algorithm_1(solver: Literal["cccp", "mm", "dccp"], **options: Any) -> Any:
    return pufast.JointClassifier(solver, accelerate=False, max_iter=40, **options)


METHODS = (
    Method("en", "Weighted (EN)", lambda: _weighted(pufast.ElkanNoto())),
    Method("tice", "Weighted (TIcE)", lambda: _weighted(pufast.TIcE())),
    Method("joint", "JOINT", lambda: pufast.JointClassifier("lbfgs")),
    Method("mm", "MM", lambda: _algorithm_1("mm", restart=True, tol=1e-4)),
    Method("cccp", "CCCP", lambda: _algorithm_1("cccp", restart=True, tol=1e-4)),
    Method(
        "dccp",
        "DCCP",
        lambda: _algorithm_1("dccp", dccp_form="equality", tol=1e-3),
        budgeted=True,
    ),
)
