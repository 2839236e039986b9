import numpy as np

from pufast._types import Flags, Floats, Matrix

class BinnedRows:
    def __init__(self, X: Matrix, labeled: Flags, present: Flags) -> None: ...
    def best_column(self, rows: np.ndarray, weight: Floats, shrink: float) -> int: ...
    def split(
        self, rows: np.ndarray, weight: Floats, column: int
    ) -> list[tuple[np.ndarray, float, float]]: ...
