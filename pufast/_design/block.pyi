from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from pufast._design.view import Basis, View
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

class Expansion:
    def __init__(self, basis: Basis, n_columns: int) -> None: ...

class Block:
    X: Matrix
    labeled: Flags
    weight: Floats | None
    origin: Floats
    view: View
    threads: int
    n_rows: int
    def __init__(
        self,
        X: Matrix,
        labeled: Flags,
        weight: Floats | None = None,
        origin: Floats | None = None,
        threads: int = 1,
        view: View = ...,
        expansion: Expansion | None = None,
    ) -> None: ...
    def pack(self) -> None: ...
    def packed(self) -> Block: ...
    def subsample(self, size: int, share: float) -> Block: ...
    def map(self, function: Callable[..., _T], *beside: Sequence[Any]) -> list[_T]: ...
    def slices(self) -> Iterator[tuple[slice, Block]]: ...
    def with_cavities(self, variances: Sequence[Floats]) -> Block: ...
    def with_view(self, view: View) -> Block: ...
    def slopes(self, theta: Floats, loss: int = ...) -> Floats: ...
    def predictors(self, theta: Floats) -> Floats: ...
    def columns(self) -> Matrix: ...
    def cavities(self, theta: Floats, lower: Floats) -> Floats: ...
    def cost(self, output: int) -> float: ...
    def sums(
        self,
        output: int,
        loss: int = ...,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats: ...
