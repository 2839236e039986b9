from pufast._design.design import Design
from pufast._types import Floats, Matrix

class Curvature:
    size: int
    diagonal: Floats
    explicit: bool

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
