"""Refuse work that cannot fit in memory, before it starts.

Linux grants more memory than it has and later kills the process, so a failed
allocation cannot be relied on. Every estimate here is a lower bound.
"""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from pufast._types import Input, Matrix

_VARIABLE = "PUFAST_MEMORY_LIMIT"
# Where Linux shows a container its limit, in versions 2 and 1 of control groups.
_CONTAINER = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"
_TILE_BYTES = 1088  # of each dense column, in a pass
# Floats held for each column: by Newton-CG or L-BFGS-B, by any fit, and by a kernel.
RIDGE_VECTORS, FIT_VECTORS, KERNEL_VECTORS = 32, 12, 3


def require_memory(size: float, work: str, remedy: str) -> None:
    """Raise MemoryError if `size` bytes are more than this process can ever have."""
    limit = _chosen_limit() or _machine_limit()
    if size > limit:
        raise MemoryError(
            f"{work} needs at least {_amount(size)} of memory, and this process can "
            f"have {_amount(limit)}. {remedy}, or set {_VARIABLE} to the number of "
            "bytes that it may use."
        )


def check_conversion(X: Input) -> None:
    """Refuse an X, not yet validated, whose float array or CSR would not fit."""
    shape = getattr(X, "shape", ())
    if not (isinstance(shape, tuple) and [*map(type, shape)] == [int, int]):
        return
    if sparse.issparse(X):
        size = 0 if X.format == "csr" else 4 * shape[0]
        remedy = "Drop its empty rows"
    else:
        size = _copied_bytes(X) * shape[0] * shape[1]
        remedy = "Pass fewer rows, or a float32 or float64 array or memory map"
    require_memory(size, f"Converting X of shape {shape}", remedy)


def check_floats(shape: tuple[int, int]) -> tuple[int, int]:
    """The shape of a float64 copy of X, if there is room for one."""
    work = f"Converting X of shape {shape}"
    require_memory(8 * math.prod(shape), work, "Pass fewer rows")
    return shape


def check_workspace(X: Matrix, vectors: int) -> None:
    """Require room for a fit's or kernel's row flags and `vectors` floats a column."""
    n, p = X.shape
    require_memory(2 * n, f"Flagging {n:,} rows", "Pass fewer rows")
    check_coefficients(p, 8 * vectors + (0 if sparse.issparse(X) else _TILE_BYTES))


def check_predictions(n_rows: int) -> None:
    require_memory(8 * n_rows, f"Predicting for {n_rows:,} rows", "Predict in batches")


def check_coefficients(n_features: int, bytes_each: int = 8) -> None:
    require_memory(
        n_features * bytes_each,
        f"Working on {n_features:,} features",
        "Drop empty columns, or hash the features into fewer",
    )


def check_row_copy(X: Input, n_rows: int) -> None:
    """Require room to copy `n_rows` rows of an array, which may be a memory map."""
    if isinstance(X, np.ndarray):
        work = f"Copying {n_rows:,} rows of X"
        require_memory(n_rows * X[:1].nbytes, work, "Fit to a sample of the rows")


def _copied_bytes(X: Input) -> int:
    """The least bytes copied for each entry. A DataFrame may be float32, or sparse."""
    if not isinstance(X, np.ndarray):
        return 0 if hasattr(X, "sparse") else 4
    if X.dtype not in (np.float64, np.float32):
        return 8
    return 0 if X.flags.aligned else X.itemsize


def _amount(size: float) -> str:
    for unit, scale in ("TB", 10**12), ("GB", 10**9), ("MB", 10**6):
        if size >= scale:
            return f"{min(size, 10**300) / scale:,.1f} {unit}"
    return f"{size:,.0f} bytes"


def _chosen_limit() -> float | None:
    if not (text := os.environ.get(_VARIABLE)):
        return None
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(
        f"{_VARIABLE} must be a number of bytes, such as 16e9, or unset; got {text!r}."
    )


@cache
def _machine_limit() -> float:
    if sys.platform == "win32":  # which refuses an allocation that it cannot honour
        return math.inf
    import resource

    limits = [resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER:
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_text()))
    return min((limit for limit in limits if limit > 0), default=math.inf)
