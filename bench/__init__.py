"""Benchmarks and reproductions; run them from the root of the checkout."""

import os

# These would hold OpenBLAS, and so the peers, to another processor's kernels. It reads
# them as NumPy loads, which is after this.
for _name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
    os.environ.pop(_name, None)
