# The next tile's bytes are fetched while this one is worked on. Requests are spread
# over all of a tile's loops: a burst of them stalls as the loads themselves would.

cdef struct Lookahead:
    const char* at
    const char* end


cdef inline void look_ahead(Lookahead* ahead, Py_ssize_t size) noexcept nogil:
    """Ask for the next `size` bytes, at most a cache line."""
    if ahead.at < ahead.end:
        prefetch(ahead.at)
        ahead.at += size


cdef inline void ask_for_rest(Lookahead* ahead) noexcept nogil:
    """In a pass that lacks the gradient's loop, which would have."""
    while ahead.at < ahead.end:
        look_ahead(ahead, 64)


cdef inline void aim_past(
    Lookahead* ahead, const Rows* rows, Py_ssize_t start
) noexcept nogil:
    """At the tile after this one, if its dense rows follow each other."""
    cdef Py_ssize_t size = rows.row_stride * (8 - 4 * rows.single)
    if rows.column_stride == 1 and 0 < rows.row_stride <= rows.p:
        ahead.at = <const char*> rows.data + min(start + TILE, rows.n) * size
        ahead.end = <const char*> rows.data + min(start + 2 * TILE, rows.n) * size
