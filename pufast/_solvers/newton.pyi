from pufast._solvers.solver import Solver
from pufast._types import Floats

class Newton(Solver):
    final_hessian: bool
    rough: bool
    def guess_hessian(self, hessian: Floats) -> None: ...
