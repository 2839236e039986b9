"""The kernels that answer for each row, and not with a sum."""

import numpy as np

cimport numpy as cnp

from pufast._kernels.arrays cimport doubles
from pufast._kernels.runtime cimport kernels
from pufast._kernels.types cimport Rows

cnp.import_array()


def loss_terms(z, s, double log_c, weight, int count):
    """The first `count` of `RowLoss`'s vectors."""
    cdef const unsigned char[::1] labeled = np.ascontiguousarray(s)
    z = np.require(z, np.float64, "CA")
    cdef Rows rows
    rows.n, rows.labeled = len(labeled), &labeled[0] if len(labeled) else NULL
    rows.variance = NULL
    rows.weight = NULL if weight is None else doubles(weight, rows.n)
    terms = np.empty((count, rows.n))
    cdef const double* at = doubles(z, rows.n)
    cdef double* out = doubles(terms, terms.size)
    with nogil:
        kernels().write_row_terms(&rows, at, log_c, count, out)
    return terms
