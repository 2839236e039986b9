"""Rows in memory, handed to the kernels without a copy."""

from itertools import islice, takewhile
from operator import attrgetter

import numpy as np

from pufast._design.strata import take_sample
from pufast._design.view import KINDS, PLAIN

cimport numpy as cnp

from pufast._kernels cimport types
from pufast._kernels.reduction cimport pass_cost, sum_rows
from pufast._kernels.runtime cimport doubles, kernels
from pufast._kernels.types cimport (
    Basis, Loss, Output, Query, Term, sums_size, tile_size,
)
from pufast._theta cimport theta_size

cnp.import_array()

VALUE, GRADIENT, HESSIAN = types.VALUE, types.GRADIENT, types.HESSIAN
PRODUCT, MOMENTS, SPREAD = types.PRODUCT, types.MOMENTS, types.SPREAD
RISK, FISHER = types.RISK, types.FISHER
CONCAVE, SQUARES = types.CONCAVE, types.SQUARES
GRADIENT_AT = types.GRADIENT_AT
_SLICE_ENTRIES = 1 << 17  # a megabyte, which stays in the cache
_PACKED_WIDTH = 40  # a narrower tile fits the first cache, and is quick to make
_PACKED_ENTRIES = 3_000_000  # beyond the caches, a tile is as quickly made as read


cdef const void* address(cnp.ndarray array, Py_ssize_t size, tuple dtypes) except NULL:
    if array.dtype not in dtypes or array.size < size or not array.flags.c_contiguous:
        raise ValueError(f"Expected {size} contiguous entries of a type in {dtypes}.")
    return cnp.PyArray_DATA(array)


cdef class Expansion:
    """A basis as the kernels read it. It may come from a file, so all is checked."""

    cdef Basis basis
    cdef list arrays
    cdef tuple arguments
    cdef Py_ssize_t n_columns, width  # of X, and of the basis

    def __init__(self, basis, Py_ssize_t n_columns):
        cdef Py_ssize_t count = len(basis.terms), size = count * sizeof(Term), j
        self.arrays, self.n_columns, self.width = [], n_columns, basis.width
        self.arguments = basis, n_columns
        cdef Term* terms = <Term*> self.keep(np.empty(size, np.uint8), np.uint8, size)
        cdef Term* out
        held_out = n_columns - sum(term.is_score for term in basis.terms)
        for j, term in enumerate(basis.terms):
            out = terms + j
            out.kind, out.column = KINDS.index(term.kind), term.column
            out.width, out.size = term.width, len(term.points)
            least = 2 if out.kind == types.CURVE else out.kind != types.MISSING
            if not (0 <= out.column < n_columns and out.size >= least and out.width):
                raise ValueError(f"Term {j} of the basis is malformed.")
            size = out.size * (out.kind in (types.CURVE, types.SCORE))
            out.points = <const double*> self.keep(term.points, np.float64, out.size)
            out.values = <const double*> self.keep(term.values, np.float64, size)
            out.fill = <const double*> self.keep(term.fill, np.float64, len(term.fill))
            if basis.held_out and term.is_score:
                out.kind, out.column, held_out = types.READY, held_out, held_out + 1

        products, shared = len(basis.factors), len(basis.shared)
        size = products * types.FACTORS
        named = np.concatenate([basis.factors[:, :2].ravel(), basis.shared])
        last = max(named.max(initial=-1), basis.factors.max(initial=-1))
        if named.min(initial=0) < 0 or last >= basis.additive_width:
            raise ValueError("A factor of the basis is not one of its terms' columns.")
        first = takewhile(attrgetter("has_many_levels"), basis.terms)
        indexed = sum(term.width for term in islice(first, <int> types.MOST_INDEXED))
        is_factor = np.zeros(basis.additive_width + 1, np.uint8)
        is_factor[basis.factors.clip(-1)] = is_factor[basis.shared] = 1
        self.basis = Basis(
            terms, count, products, shared, indexed,
            <const unsigned char*> self.keep(is_factor, np.uint8, len(is_factor)),
            <const Py_ssize_t*> self.keep(basis.factors, np.intp, size),
            <const double*> self.keep(basis.means, np.float64, size),
            <const Py_ssize_t*> self.keep(basis.shared, np.intp, shared),
        )

    def __reduce__(self):
        return Expansion, self.arguments

    cdef const void* keep(self, values, dtype, Py_ssize_t size) except NULL:
        array = np.array(values, dtype, order="C")
        if array.size != size:
            raise ValueError(f"The basis has {array.size} numbers where {size} belong.")
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)


cdef class Block:
    """A `RowSource` of validated rows: an aligned float array, or canonical CSR.

    The sums are those of the caller's rows less `origin`. The kernels subtract it
    from dense rows; sparse rows come with it subtracted. The columns of a basis
    have an origin of 0. Pass the basis's `expansion`, if known, to save remaking it.
    """

    def __init__(
        self, X, labeled, weight=None, origin=None, int threads=1, view=PLAIN,
        Expansion expansion=None,
    ):
        n, p = X.shape
        if view.basis is not None:
            if not isinstance(X, np.ndarray):
                raise ValueError("Only dense rows can be expanded in a basis.")
            self.expansion = expansion = expansion or Expansion(view.basis, p)
            if expansion.n_columns != p:
                raise ValueError("The basis was made for rows of another width.")
            self.rows.basis, p = &expansion.basis, expansion.width
        floats = (np.float64, np.float32)
        self.X, self.labeled, self.weight = X, labeled, weight
        self.origin = np.zeros(p) if origin is None else origin
        self.threads = threads
        self.label(view)
        self.rows.n, self.rows.p = n, p
        self.rows.single = X.dtype == np.float32
        self.rows.labeled = <const unsigned char*> address(labeled, n, (np.bool_,))
        self.rows.weight = NULL if weight is None else doubles(weight, n)
        self.rows.origin = doubles(self.origin, p)
        if isinstance(X, np.ndarray):
            if X.dtype not in floats or not X.flags.aligned:
                raise ValueError("Expected an aligned float64 or float32 array.")
            self.rows.storage = types.DENSE
            self.rows.data = cnp.PyArray_DATA(X)
            self.rows.row_stride = X.strides[0] // X.itemsize
            self.rows.column_stride = X.strides[1] // X.itemsize
        else:
            self.rows.storage = types.SPARSE
            self.rows.entries = X.nnz
            self.rows.long_indices = X.indices.dtype == np.int64
            self.rows.data = address(X.data, X.nnz, floats)
            self.rows.indices = address(X.indices, X.nnz, (np.int32, np.int64))
            self.rows.indptr = address(X.indptr, n + 1, (X.indices.dtype,))

    def pack(self):
        """Keep a dense block's tiles, so that later passes need not make them. Levels
        that are read as indices are quicker as they are."""
        if self.rows.basis != NULL and self.rows.basis.indexed:
            return
        tiles = (self.rows.n + types.TILE - 1) // types.TILE
        size = tiles * tile_size(self.rows.p) + 8
        self.tiles = np.empty(size)
        cdef size_t aligned = (<size_t> doubles(self.tiles, size) + 63) // 64 * 64
        kernels().pack(&self.rows, <double*> aligned)
        self.rows.data = <const void*> aligned
        self.rows.storage = types.PACKED

    def packed(self):
        """The same rows, after `pack` if that pays and takes little memory."""
        cdef Py_ssize_t n = self.rows.n, p = self.rows.p
        pays = p >= _PACKED_WIDTH and types.TILE <= n <= _PACKED_ENTRIES // p
        if self.rows.storage != types.DENSE or not pays:
            return self
        cdef Block other = self.copy()
        other.pack()
        return other

    @property
    def n_rows(self):
        return self.rows.n

    def subsample(self, size, share):
        rows = take_sample(self.X, self.labeled, self.weight, size, share)
        return Block(*rows, self.origin, self.threads, self.view)

    def map(self, function, *beside):
        return [*map(function, [self], *beside)]

    def slices(self):
        """Yield (rows, block), few enough rows at a time to hold their `columns`."""
        cdef Py_ssize_t n = self.rows.n, step = max(_SLICE_ENTRIES // self.rows.p, 1)
        if self.rows.storage == types.SPARSE or n <= step:
            yield slice(0, n), self
            return
        for start in range(0, n, step):
            rows = slice(start, min(start + step, n))
            weight = None if self.weight is None else self.weight[rows]
            some = self.X[rows], self.labeled[rows], weight, self.origin
            yield rows, Block(*some, self.threads, self.view, self.expansion)

    cdef Block copy(self):
        cdef Block other = Block.__new__(Block)
        other.X, other.labeled, other.weight = self.X, self.labeled, self.weight
        other.origin, other.threads, other.tiles = self.origin, self.threads, self.tiles
        other.rows, other.variance, other.view = self.rows, self.variance, self.view
        other.expansion, other.labelling = self.expansion, self.labelling
        return other

    def with_cavities(self, variances):
        cdef Block other = self.copy()
        (other.variance,) = variances
        other.rows.variance = doubles(other.variance, self.rows.n)
        return other

    def with_view(self, view):
        cdef Block other = self.copy()
        if view.basis is not self.view.basis:
            origin = view.origin(self.origin)
            return Block(self.X, self.labeled, self.weight, origin, self.threads, view)
        other.label(view)
        return other

    cdef label(self, view):
        self.view, self.labelling = view, None
        self.rows.rough = view.rough and isinstance(self.X, np.ndarray)
        if view.labelling is not None:
            origin = self.origin[view.labelling.columns]
            self.labelling = LabellingPass(view.labelling, origin)

    def cavities(self, theta, lower):
        """Shape (4, n_rows): each cavity's mean, variance and log-odds, and weight."""
        # An array that has crossed a network can begin at any byte of a message.
        precision = np.float32 if self.rows.rough else np.float64
        theta, lower = theta.copy(), np.require(lower, precision, ["C", "A"])
        cdef Py_ssize_t p = self.rows.p
        result = np.empty((4, self.rows.n))
        result[3] = 1. if self.weight is None else self.weight
        cdef Query query = Query(
            types.CAVITIES, types.RISK, doubles(theta, theta_size(p)),
            <const double*> address(lower, (p + 1) * (p + 1), (precision,)), NULL,
        )
        return self.write(query, result)

    def slopes(self, theta, int loss=types.RISK):
        """Shape (3, n_rows): the weighted loss's derivatives in the linear predictor,
        in log c, and in the labelling predictor."""
        theta = theta.copy()
        cdef const double* at = doubles(theta, theta_size(self.rows.p))
        cdef Query query = Query(types.SLOPES, <Loss> loss, at, NULL, NULL)
        return self.write(query, np.zeros((3, self.rows.n)))

    def predictors(self, theta):
        """Each row's linear predictor, to which labelling columns add nothing."""
        theta = theta.copy()
        cdef const double* at = doubles(theta, theta_size(self.rows.p))
        cdef Query query = Query(types.PREDICTORS, types.RISK, at, NULL, NULL)
        return self.write(query, np.empty(self.rows.n))

    def columns(self):
        """The rows as the kernels see them, less `origin` and in any basis."""
        if self.rows.storage == types.SPARSE:
            return self.X
        cdef Query query = Query(types.COLUMNS, types.RISK, NULL, NULL, NULL)
        return self.write(query, np.empty((self.rows.p, self.rows.n))).T

    cdef write(self, Query query, out):
        unused = np.empty(sums_size(query.output, self.rows.p))
        cdef double* sums = doubles(unused, unused.size)
        query.out = doubles(out, out.size)
        with nogil:
            self.add_up(&query, sums)
        return out

    def cost(self, int output):
        return pass_cost(&self.rows, <Output> output)

    cdef int add_up(self, const Query* query, double* sums) except -1 nogil:
        cdef bint of_columns = (  # these ask nothing of the likelihood
            query.output in (types.MOMENTS, types.SPREAD, types.COLUMNS)
            or query.loss == types.SQUARES
        )
        if self.labelling is None or of_columns:
            return sum_rows(&self.rows, query, self.threads, sums, &self.schedule)
        return self.labelling.add_up(
            self.rows, query[0], self.threads, sums, &self.schedule
        )

    def sums(self, int output, int loss=types.RISK, theta=None, direction=None):
        cdef Query query = Query(<Output> output, <Loss> loss, NULL, NULL, NULL)
        if output != types.MOMENTS:
            query.theta = doubles(theta, theta_size(self.rows.p))
        if output == types.PRODUCT or output == types.SPREAD:
            query.direction = doubles(direction, theta_size(self.rows.p))
        result = np.empty(sums_size(query.output, self.rows.p))
        cdef double* out = doubles(result, result.size)
        with nogil:
            self.add_up(&query, out)
        return result
