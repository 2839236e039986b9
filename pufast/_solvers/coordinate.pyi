from pufast._design.design import Design
from pufast._types import Floats, Matrix

class Curvature: ...

class MatrixCurvature(Curvature):
    def __init__(self, matrix: Floats) -> None: ...

class ColumnCurvature(Curvature):
    def __init__(
        self,
        design: Design,
        columns: Matrix,
        inverse_scale: Floats,
        shift: Floats,
        theta: Floats,
    ) -> None: ...

def distances(
    theta: Floats, gradient: Floats, lasso: Floats, free: Floats
) -> Floats: ...

class CoordinateDescent:
    shortfall: float
    def __init__(
        self,
        curvature: Curvature,
        start: Floats,
        gradient: Floats,
        lasso: Floats,
        ridge: Floats,
        free: Floats,
    ) -> None: ...
    def solve(
        self, tol: float, most_gain: float, max_passes: int
    ) -> tuple[Floats, bool]: ...
