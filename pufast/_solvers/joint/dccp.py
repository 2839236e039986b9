"""Algorithm 3: disciplined convex-concave programming, through CVXPY."""

import math
import os
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from pufast._objective import Objective
from pufast._solvers.result import Minimum, Status
from pufast._solvers.stopping import stops_short
from pufast._theta import LINEAR, LOG_C
from pufast._types import Floats
from pufast._warnings import import_extra

MAX_ROWS, MAX_ENTRIES = 30_000, 500_000  # the most that CVXPY is given

# How the dccp package weighs the slack of a linearised constraint: a first weight
# and its growth. Any weight below 1 makes this problem unbounded.
_SLACK_WEIGHTS = {"inequality": (2.0, 1.0), "equality": (1.0, 1.2)}
_LOCKS: dict[int, threading.Lock] = {}  # by process: a fork may copy one that is held


@contextmanager
def _own_warning_filters() -> Iterator[None]:
    """Catch warnings under a lock, since their filters are the whole process's."""
    with _LOCKS.setdefault(os.getpid(), threading.Lock()), warnings.catch_warnings():
        yield


def _interruptible_clarabel() -> Any:
    """Clarabel, solving on a thread that can be abandoned, as it ignores Ctrl-C."""
    solvers = import_module("cvxpy.reductions.solvers.conic_solvers.clarabel_conif")
    base: Any = solvers.CLARABEL

    class Clarabel(base):
        def name(self) -> str:
            return "INTERRUPTIBLE_CLARABEL"

        def solve_via_data(self, *args: Any, **kwargs: Any) -> Any:
            outcome: Future[Any] = Future()

            def run() -> None:
                try:
                    outcome.set_result(base.solve_via_data(self, *args, **kwargs))
                except BaseException as error:
                    outcome.set_exception(error)

            threading.Thread(target=run, daemon=True).start()
            while not outcome.done():
                wait([outcome], timeout=0.1)
            return outcome.result()

    return Clarabel()


class DCCP:
    """Minimise f(b) - t subject to t <= g(b), or to the paper's t == g(b)."""

    def __init__(self, objective: Objective, tol: float, max_iter: int, form: str):
        user = 'Unlike solver="cccp", solver="dccp"'
        with _own_warning_filters():
            self._cp = import_extra("cvxpy", user, "dccp")
            import_extra("dccp", user, "dccp")  # registers the method with CVXPY
        self._clarabel = _interruptible_clarabel()
        self._objective, self._form = objective, form
        self.tol, self._max_iter = tol, max_iter
        design, rows = objective.design, objective.design.block
        assert rows is not None
        self._free = np.flatnonzero(objective.free[LINEAR])
        standard = (rows.X - design.center) * design.inverse_scale
        self._X = np.column_stack([standard, np.ones(len(standard))])[:, self._free]
        self._s = rows.labeled
        self._w = np.ones(len(standard)) if rows.weight is None else rows.weight
        self._w = self._w / design.weight

    def solve(self, start: Floats) -> Minimum:
        cp, X, s, w = self._cp, self._X, self._s, self._w
        theta, status = start.copy(), Status.CONVERGED
        if len(self._free):
            b = cp.Variable(len(self._free))
            b.value = start[self._free]
            f = w @ cp.logistic(X @ b) - (w * s) @ X @ b
            ridge = self._objective.penalty.ridge[self._free]
            if ridge.any():
                f += cp.sum_squares(cp.multiply(np.sqrt(ridge / 2), b))
            status = self._minimize(f, b, hidden=-math.expm1(start[LOG_C]))
            theta[self._free] = start[self._free] if b.value is None else b.value
        value, gradient = self._objective.gradient(theta)
        if status == Status.CONVERGED and not self._has_arrived(theta, gradient):
            status = Status.STALLED
        return Minimum(theta, value, 1, status)

    def _has_arrived(self, theta: Floats, gradient: Floats) -> bool:
        slope = np.abs(gradient * self._objective.free).max()
        if self._form == "equality":  # which is meant to stop short of the minimum
            return math.isfinite(slope)
        tol = max(self.tol, 1e-4)
        return slope <= math.sqrt(tol) and not stops_short(self._objective, theta, tol)

    def _minimize(self, f: Any, b: Any, hidden: float) -> Status:
        cp, unlabeled = self._cp, ~self._s
        options: dict[str, Any] = {}
        if hidden == 0:  # g vanishes, and dccp refuses a convex problem
            problem = cp.Problem(cp.Minimize(f))
        else:
            z = self._X[unlabeled] @ b
            g = self._w[unlabeled] @ cp.logistic(z + math.log(hidden))
            t = cp.Variable()
            t.value = g.value
            bound = t == g if self._form == "equality" else t <= g
            problem = cp.Problem(cp.Minimize(f - t), [bound])
            tau, growth = _SLACK_WEIGHTS[self._form]
            options = {
                "method": "dccp",
                "tau_ini": tau,
                "mu": growth,
                "ep": max(self.tol / 100, 1e-8),  # Clarabel's own accuracy
                "max_iter": self._max_iter,
            }
        with _own_warning_filters():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            try:
                problem.solve(solver=self._clarabel, **options)
            except cp.SolverError:  # as on heavy-tailed features
                return Status.STALLED
        solved = problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
        return Status.CONVERGED if solved else Status.MAX_ITER
