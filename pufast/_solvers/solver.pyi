from pufast._objective import Objective
from pufast._solvers.result import Minimum, Monitor
from pufast._types import Floats

class Solver:
    objective: Objective
    tol: float
    max_iter: int
    monitor: Monitor | None
    def __init__(
        self,
        objective: Objective,
        tol: float,
        max_iter: int,
        monitor: Monitor | None = None,
    ) -> None: ...
    def solve(self, start: Floats) -> Minimum: ...
