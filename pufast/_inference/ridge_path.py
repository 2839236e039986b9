"""Logistic regressions along a sequence of ridge penalties."""

from collections.abc import Iterable, Iterator

from pufast._design.design import Design
from pufast._objective import Objective
from pufast._solvers.minimize import find_minimum
from pufast._solvers.result import Result, Status


def ridge_path(
    design: Design, Cs: Iterable[float], *, tol: float, max_iter: int
) -> Iterator[Result]:
    """The fit to the labels at each C, begun from the last; give the smallest first."""
    start = None
    for C in Cs:
        objective = Objective.penalised(design, C)
        result = find_minimum(objective, 1.0, tol=tol, max_iter=max_iter, start=start)
        start = None if result.status == Status.RAN_OFF else result.theta
        yield result
