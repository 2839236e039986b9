"""The kernels that answer for each row, and not with a sum."""

import numpy as np

cimport numpy as cnp

from pufast._kernels.arrays cimport doubles
from pufast._kernels.runtime cimport kernels
from pufast._kernels.types cimport RISK, Rows

cnp.import_array()


def loss_terms(z, const unsigned char[::1] labeled, double log_c, weight):
    cdef Rows rows
    rows.n, rows.labeled = len(labeled), &labeled[0] if len(labeled) else NULL
    rows.weight = NULL if weight is None else doubles(weight, rows.n)
    terms = np.empty((6, rows.n))
    cdef const double* at = doubles(z, rows.n)
    cdef double* out = doubles(terms, terms.size)
    with nogil:
        kernels().write_row_terms(&rows, at, log_c, RISK, out)
    return terms
