"""What a storage must provide for its rows to be fitted."""

from typing import Protocol

from pufast._types import Floats


class RowSource(Protocol):
    """Rows, labels and weights, wherever they lie. A `Design` adds their `Moments`."""

    n_rows: int
    threads: int  # that a pass may use
    origin: Floats  # the sums are those of the caller's rows less this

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
