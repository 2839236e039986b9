from pufast._types import Floats, Indices, Matrix

def fit_margin(
    X: Matrix,
    total: Floats,
    n_rows: int,
    rows: Indices,
    sign: Floats,
    cost: Floats,
    anchor: float,
    tol: float,
    most_sweeps: int,
) -> tuple[Floats, Floats]: ...
