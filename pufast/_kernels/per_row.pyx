"""The kernels that answer for each row, and not with a sum."""

import numpy as np

cimport numpy as cnp
from cython.parallel cimport prange

from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport TILE, Rows

cnp.import_array()

cdef Py_ssize_t THREADED_ROWS = 20_000  # fewer do not pay for waking a thread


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


def both_probabilities(z, int threads=1):
    """Shape (n, 2): the sigmoids of -z and of z, each to full relative precision."""
    z = cnp.PyArray_FROM_OTF(z, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef Py_ssize_t k, n = len(z), tiles = (n + TILE - 1) // TILE
    result = np.empty((n, 2))
    cdef const double* at = doubles(z, n)
    cdef double* out = doubles(result, 2 * n)
    with nogil:
        if n < THREADED_ROWS or threads == 1:
            for k in range(tiles):
                write_tile(at, k * TILE, n, out)
        else:
            for k in prange(tiles, schedule="guided", num_threads=threads):
                write_tile(at, k * TILE, n, out)
    return result


cdef inline void write_tile(
    const double* z, Py_ssize_t first, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t count = min(<Py_ssize_t> TILE, n - first)
    kernels().write_sigmoids(z + first, count, out + 2 * first)
