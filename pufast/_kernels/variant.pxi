# The body of each instruction set's module: the kernels, and a table of them.

from cpython.pycapsule cimport PyCapsule_New
from cython cimport floating
from libc.math cimport M_PI, exp, expm1, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from pufast._kernels.simd cimport *
from pufast._kernels.sparse_row cimport index, scatter, sparse_dot
from pufast._kernels.types cimport *
from pufast._theta cimport log_c_at, theta_size

include "elementary.pxi"
include "lookahead.pxi"
include "loss.pxi"
include "cavity.pxi"
include "labelling.pxi"
include "terms.pxi"
include "levels.pxi"
include "matrix.pxi"
include "basis.pxi"
include "dense.pxi"
include "sparse.pxi"
include "algebra.pxi"
include "rows.pxi"


cdef void add_rows(
    const Rows* rows, const Query* query, Py_ssize_t start, Py_ssize_t stop,
    double* sums, double* scratch,
) noexcept nogil:
    """Add rows start to stop into `sums`. `start` is a multiple of TILE."""
    cdef Tile tile
    cdef Frequencies own
    cdef Py_ssize_t first, at
    own.model, own.columns = rows.labelling, scratch
    own.gathered = rows.storage == SPARSE
    for first from start <= first < stop by TILE:
        start_tile(&tile, rows, first, min(<Py_ssize_t> TILE, stop - first))
        if rows.labelling != NULL:
            tile.own = &own
        if query.output == MOMENTS or query.output == SPREAD:
            add_weight_totals(&tile, rows.p, sums)
        if rows.storage == DENSE:
            aim_past(&tile.ahead, rows, first)
        if is_read_in_place(rows, query.output):
            at = first * rows.row_stride
            if rows.single:
                add_row_tile(<const float*> rows.data + at, rows, query, &tile, sums)
            else:
                add_row_tile(<const double*> rows.data + at, rows, query, &tile, sums)
        elif rows.storage != SPARSE:
            add_dense_tile(rows, query, first, &tile, sums, scratch)
        elif rows.single:
            add_sparse_tile(
                <const float*> rows.data, rows, query, first, &tile, sums, scratch
            )
        else:
            add_sparse_tile(
                <const double*> rows.data, rows, query, first, &tile, sums, scratch
            )
        write_rows(&tile, rows, query, first, sums)


cdef Kernels kernels = Kernels(
    add_rows, write_row_terms, write_sigmoids, pack, cholesky, invert, square, dot,
    add_scaled,
)
table = PyCapsule_New(&kernels, "pufast.kernels", NULL)
width = WIDTH
