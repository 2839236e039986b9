from pufast._objective import Objective
from pufast._solvers.result import Minimum
from pufast._solvers.solver import Solver
from pufast._types import Floats

class NewtonCG(Solver):
    def follow(self, objective: Objective, start: Floats) -> Minimum: ...
