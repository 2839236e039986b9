"""TIcE's hot loops: rows binned by the quarter of each column's range."""

import numpy as np

from libc.string cimport memset

from pufast._kernels.runtime cimport poll_signals

cdef double ENTRY_COST = 7  # in nanoseconds, if it misses the cache
cdef double EMPTY = 1e-9  # a child with this share of its parent's weight is rounding


cdef struct Counts:
    double total[4]
    double labeled[4]


def _cuts(X, present):
    """The three inner quarter points of each column, over the rows present."""
    if isinstance(X, np.ndarray):
        where = True if present.all() else present[:, None]
        low = X.min(axis=0, where=where, initial=np.inf)
        high = X.max(axis=0, where=where, initial=-np.inf)
    else:
        columns = (X if present.all() else X[np.flatnonzero(present)]).tocsc()
        low, high = columns.min(axis=0).toarray(), columns.max(axis=0).toarray()
    low, high = low.ravel().astype(np.float64), high.ravel().astype(np.float64)
    return low + np.array([[0.25], [0.5], [0.75]]) * (high - low)


cdef class BinnedRows:
    """One byte for each stored entry of validated rows, dense or sparse.

    The methods take a subset as row indices, and a weight for every row of X.
    """

    cdef const unsigned char[::1] codes, zero_code, labeled
    cdef const Py_ssize_t[::1] indices, indptr
    cdef Py_ssize_t p
    cdef bint sparse
    cdef double[:, ::1] counts  # a `Counts` for each column; zeros between calls
    cdef Py_ssize_t[::1] columns  # those that a subset has entries in
    cdef unsigned char[::1] seen

    def __init__(self, X, labeled, present):
        self.p = X.shape[1]
        self.sparse = not isinstance(X, np.ndarray)
        cuts = _cuts(X, present)
        codes = np.zeros(X.data.shape if self.sparse else X.shape, dtype=np.uint8)
        for cut in cuts:
            codes += X.data > cut[X.indices] if self.sparse else X > cut
        self.codes = codes.ravel()
        self.zero_code = (cuts < 0).sum(axis=0, dtype=np.uint8)
        self.labeled = labeled.astype(np.uint8)
        if self.sparse:
            self.indices = X.indices.astype(np.intp, copy=False)
            self.indptr = X.indptr.astype(np.intp, copy=False)
        self.counts = np.zeros((self.p, 8))
        self.columns = np.arange(self.p, dtype=np.intp)
        self.seen = np.zeros(self.p, dtype=np.uint8)

    def best_column(
        self, const Py_ssize_t[::1] rows, const double[::1] weight, double shrink
    ):
        """The column with the highest labeled / (total + shrink) in some quarter.

        Only columns that divide the rows compete, and the first wins a tie. Returns
        -1 if there is none.
        """
        cdef Counts* counts = <Counts*> &self.counts[0, 0]
        cdef Py_ssize_t i, j, best = -1, used
        cdef double total = 0, labeled = 0, score, highest = 0
        with nogil:
            for i in range(rows.shape[0]):
                total += weight[rows[i]]
                labeled += weight[rows[i]] * self.labeled[rows[i]]
            used = self.count_entries(rows, weight, counts)
            for i in range(used):
                j = self.columns[i]
                score = rate(counts + j, self.zero_code[j], total, labeled, shrink)
                if score > highest or (score == highest and j < best):
                    best, highest = j, score
                memset(counts + j, 0, sizeof(Counts))
                self.seen[j] = False
        return best

    def split(
        self, const Py_ssize_t[::1] rows, const double[::1] weight, Py_ssize_t column
    ):
        """For each quarter of a column: its rows, their weight, and that labeled."""
        cdef Py_ssize_t i, k, n = rows.shape[0]
        cdef double unpolled = 0
        cdef unsigned char[::1] quarter = np.empty(n, dtype=np.uint8)
        ordered = np.empty(n, dtype=np.intp)
        cdef Py_ssize_t[::1] out = ordered
        cdef Py_ssize_t[4] size = [0, 0, 0, 0]
        cdef Py_ssize_t[4] end = [0, 0, 0, 0]
        cdef Counts counts
        memset(&counts, 0, sizeof(Counts))
        with nogil:
            for i in range(n):
                k = quarter[i] = self.code(rows[i], column)
                size[k] += 1
                counts.total[k] += weight[rows[i]]
                counts.labeled[k] += weight[rows[i]] * self.labeled[rows[i]]
                poll_signals(4 * ENTRY_COST, &unpolled)
            for k in range(1, 4):
                end[k] = end[k - 1] + size[k - 1]
            for i in range(n):
                out[end[quarter[i]]] = rows[i]
                end[quarter[i]] += 1
        return [
            (ordered[end[k] - size[k] : end[k]], counts.total[k], counts.labeled[k])
            for k in range(4)
        ]

    cdef Py_ssize_t count_entries(
        self, const Py_ssize_t[::1] rows, const double[::1] weight, Counts* counts
    ) except -1 nogil:
        """Add up the stored entries, and return how many `columns` have any."""
        cdef Py_ssize_t i, j, at, first, last, row
        cdef Py_ssize_t used = 0 if self.sparse else self.p
        cdef double w, labeled, unpolled = 0
        for i in range(rows.shape[0]):
            row = rows[i]
            w, labeled = weight[row], weight[row] * self.labeled[row]
            first = self.indptr[row] if self.sparse else row * self.p
            last = self.indptr[row + 1] if self.sparse else first + self.p
            for at in range(first, last):
                j = self.indices[at] if self.sparse else at - first
                if self.sparse and not self.seen[j]:
                    self.seen[j] = True
                    self.columns[used] = j
                    used += 1
                counts[j].total[self.codes[at]] += w
                counts[j].labeled[self.codes[at]] += labeled
            poll_signals((1 + last - first) * ENTRY_COST, &unpolled)
        return used

    cdef inline unsigned char code(
        self, Py_ssize_t row, Py_ssize_t column
    ) noexcept nogil:
        if not self.sparse:
            return self.codes[row * self.p + column]
        cdef Py_ssize_t middle, low = self.indptr[row], high = self.indptr[row + 1]
        while low < high:
            middle = (low + high) // 2
            if self.indices[middle] == column:
                return self.codes[middle]
            if self.indices[middle] < column:
                low = middle + 1
            else:
                high = middle
        return self.zero_code[column]


cdef inline double rate(
    Counts* counts, int zero_code, double total, double labeled, double shrink
) noexcept nogil:
    """A column's score, or 0 if one quarter holds all the rows.

    The quarter that holds zero gets what the others leave. Dense rows are treated
    likewise, so that they round as sparse ones do.
    """
    cdef int k, filled = 0
    cdef double score = 0
    counts.total[zero_code], counts.labeled[zero_code] = total, labeled
    for k in range(4):
        if k != zero_code:
            counts.total[zero_code] -= counts.total[k]
            counts.labeled[zero_code] -= counts.labeled[k]
    for k in range(4):
        if counts.total[k] > EMPTY * total:
            filled += 1
            score = max(score, counts.labeled[k] / (counts.total[k] + shrink))
    return score if filled > 1 else 0
