"""Type aliases shared by all layers."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Interval: TypeAlias = tuple[float, float]
Scheme: TypeAlias = Literal["single", "case-control"]  # of sampling
Matrix: TypeAlias = Any  # validated rows: a float array, or canonical CSR
Input: TypeAlias = Any  # what a caller passes: an array, a DataFrame, a list, ...
