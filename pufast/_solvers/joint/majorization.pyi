from pufast._objective import Objective
from pufast._solvers.solver import Solver

class Majorization(Solver):
    def __init__(
        self, objective: Objective, tol: float, max_iter: int, accelerate: bool
    ) -> None: ...

class CCCP(Majorization): ...
class MM(Majorization): ...
