from pufast._types import Flags, Floats, Indices, Matrix

class Margin:
    def __init__(self, X: Matrix, counted: Flags) -> None: ...
    def fit(
        self, rows: Indices, sign: Floats, cost: Floats, anchor: float, visits: Indices
    ) -> tuple[Floats, Floats]: ...
