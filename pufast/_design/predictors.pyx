"""Linear predictors of dense rows, with as little overhead as a single row needs."""

import numpy as np

cimport numpy as cnp
from libc.string cimport memcpy, memset

from pufast._kernels.reduction cimport Schedule, sum_rows
from pufast._kernels.runtime cimport doubles
from pufast._kernels.types cimport (
    DENSE, PREDICTORS, RISK, VALUE_AT, Query, Rows, sums_size,
)
from pufast._theta cimport intercept_at, theta_size

cnp.import_array()


def dense_predictors(cnp.ndarray X, coef, double intercept, int threads):
    """X coef + intercept, and whether all of that is finite, as X then is.

    X is an aligned float32 or float64 array.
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
