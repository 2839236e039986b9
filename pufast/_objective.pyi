from pufast._design.design import Design
from pufast._penalties import Penalty
from pufast._types import Floats

class Objective:
    design: Design
    size: int
    penalty: Penalty
    linear: Floats
    free: Floats
    free_c: bool
    def __init__(
        self,
        design: Design,
        penalty: Penalty | None = None,
        linear: Floats | None = None,
        free_c: bool = False,
    ) -> None: ...
    def given_c(self) -> Objective: ...
    def value(self, theta: Floats) -> float: ...
    def gradient(self, theta: Floats, loss: int = ...) -> tuple[float, Floats]: ...
    def hessian(
        self, theta: Floats, loss: int = ...
    ) -> tuple[float, Floats, Floats]: ...
    def product(self, theta: Floats, direction: Floats, loss: int = ...) -> Floats: ...
