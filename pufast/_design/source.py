"""What a storage must provide for its rows to be fitted."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from pufast._design.view import View
from pufast._types import Floats

T = TypeVar("T")


class RowSource(Protocol):
    """Rows, labels and weights, wherever they lie. A `Design` adds their `Moments`."""

    n_rows: int
    threads: int  # that a pass may use
    origin: Floats  # the sums are those of the caller's rows less this
    view: View

    def sums(
        self,
        output: int,
        loss: int = ...,
        theta: Floats | None = None,
        direction: Floats | None = None,
    ) -> Floats:
        """One pass, laid out as `_kernels/types.pxd` describes."""

    def cost(self, output: int) -> float:
        """Roughly how many nanoseconds such a pass takes on one thread."""

    def subsample(self, size: int, share: float) -> "RowSource":
        """The rows of `sample_rows`, with weights that add up to 1, `share` labeled."""

    def map(self, function: Callable[..., T], *beside: Sequence[Any]) -> list[T]:
        """function(block, ...) for each block of rows, in an order that never varies.

        Each of `beside` has a further argument for each block.
        """

    def with_cavities(self, variances: Sequence[Floats]) -> "RowSource":
        """The same rows, whose loss is their sites'; an array for each block."""

    def with_view(self, view: View) -> "RowSource":
        """The same rows, read in another way. A basis cannot be taken off again."""
