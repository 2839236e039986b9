from collections.abc import Callable, Sequence
from typing import TypeVar

from pufast._types import Flags, Floats, Matrix

_T = TypeVar("_T")

VALUE: int
GRADIENT: int
HESSIAN: int
PRODUCT: int
MOMENTS: int
SPREAD: int
RISK: int
FISHER: int
CONCAVE: int
SQUARES: int
GRADIENT_AT: int

class Block:
    X: Matrix
    labeled: Flags
    weight: Floats | None
    origin: Floats
    threads: int
    n_rows: int
    def __init__(
        self,
        X: Matrix,
        labeled: Flags,
        weight: Floats | None = None,
        origin: Floats | None = None,
        threads: int = 1,
    ) -> None: ...
    def pack(self) -> None: ...
    def subsample(self, size: int, share: float) -> Block: ...
    def map(self, function: Callable[[Block], _T]) -> list[_T]: ...
    def with_cavities(self, variances: Sequence[Floats]) -> Block: ...
    def cavities(self, theta: Floats, lower: Floats) -> Floats: ...
    def cost(self, output: int) -> float: ...
    def sums(
        self,
        output: int,
        loss: int = ...,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats: ...
