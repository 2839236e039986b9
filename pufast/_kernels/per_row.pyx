"""The kernels that answer for each row, and not with a sum."""

import numpy as np

cimport numpy as cnp
from cython.parallel cimport prange
from libc.string cimport memcpy, memset

from pufast._kernels.reduction cimport Schedule, sum_rows
from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    DENSE, PREDICTORS, RISK, TILE, VALUE_AT, Query, Rows, sums_size,
)
from pufast._theta cimport intercept_at, theta_size

cnp.import_array()

cdef Py_ssize_t THREADED_ROWS = 20_000  # fewer do not pay for waking a thread


def loss_terms(z, s, double log_c, weight, int count):
    """The first `count` of `RowLoss`'s vectors."""
    cdef const unsigned char[::1] labeled = np.ascontiguousarray(s)
    z = np.require(z, np.float64, ["C", "A"])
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


def dense_predictors(cnp.ndarray X, coef, double intercept, int threads):
    """X coef + intercept, and whether all of that is finite, as X then is.

    X is an aligned float32 or float64 array. This has as little overhead as a single
    row needs.
    """
    if cnp.PyArray_TYPE(X) not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE) or not (
        cnp.PyArray_NDIM(X) == 2 and cnp.PyArray_ISBEHAVED_RO(X)
    ):
        raise ValueError("Expected an aligned float64 or float32 array.")
    cdef Py_ssize_t n = X.shape[0], p = X.shape[1], m = theta_size(p)
    cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(X)
    coef = cnp.PyArray_FROM_OTF(coef, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    if coef.size != p:
        raise ValueError(f"X has {p} columns, but coef_ has {coef.size} entries.")
    cdef Py_ssize_t size = m + p + sums_size(PREDICTORS, p)
    z, work, labeled = np.empty(n), np.zeros(size), np.zeros(n, np.uint8)
    cdef double* theta = doubles(work, size)
    memcpy(theta, doubles(coef, p), p * sizeof(double))
    theta[intercept_at(p)] = intercept

    cdef Rows rows
    cdef Schedule schedule
    memset(&rows, 0, sizeof(Rows))
    memset(&schedule, 0, sizeof(Schedule))
    rows.storage, rows.n, rows.p, rows.origin = DENSE, n, p, theta + m
    rows.data, rows.single = cnp.PyArray_DATA(X), itemsize == 4
    rows.row_stride = X.strides[0] // itemsize
    rows.column_stride = X.strides[1] // itemsize
    rows.labeled = <const unsigned char*> cnp.PyArray_DATA(labeled)
    cdef Query query = Query(PREDICTORS, RISK, theta, NULL, doubles(z, n))
    cdef double* sums = theta + m + p
    with nogil:
        sum_rows(&rows, &query, threads, sums, &schedule)
    return z, sums[VALUE_AT] == 0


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
