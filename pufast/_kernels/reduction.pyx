"""One pass over all rows, on several threads.

The rows are cut into chunks that depend on the data's shape alone, and the chunks'
sums are added in order. So the bits do not depend on the number of threads.
"""

from cython.parallel cimport prange, threadid

from libc.stdlib cimport free, malloc
from libc.string cimport memset

from pufast._kernels.runtime cimport kernels, poll_signals
from pufast._kernels.types cimport (
    CAVITIES, DENSE, GRADIENT_AT, HESSIAN, LOG_C_CURVATURE_AT, PACKED, SPARSE, TILE,
    labelling_size, sums_size, tile_size,
)
from pufast._theta cimport theta_size


cdef extern from "platform.h" nogil:
    double pf_nanoseconds()


cdef enum:  # costs are rough nanoseconds
    MIN_CHUNK_COST = 25_000  # less does not pay for waking a thread
    MAX_CHUNK_COST = 4_000_000
    TIME_SLICE = 1_500_000
    PAGE = 520  # doubles: a page, and a line so that buffers use different cache sets
    USUAL_CHUNKS = 128
    CHUNKS_PER_THREAD = 16  # between two looks for Ctrl-C
    SUMS_PER_THREAD = 250_000  # doubles of partial sums held, if chunks are small


cdef double pass_cost(const Rows* rows, Output output) noexcept nogil:
    """Roughly how many nanoseconds a pass takes on one thread."""
    cdef double entries = rows.p, cost
    if rows.storage == SPARSE:
        entries = rows.entries / <double> max(rows.n, 1)
        cost = 12 + 1.2 * entries
        if output == HESSIAN or output == CAVITIES:
            cost += entries * (2 + 0.5 * entries)
    else:
        if rows.basis != NULL and rows.storage == DENSE:
            entries -= rows.basis.indexed
        cost = 3 + entries * (0.2 if rows.storage == PACKED else 0.5)
        if output == HESSIAN or output == CAVITIES:
            cost += entries * (0.2 + 0.025 * entries)
    if rows.variance != NULL or output == CAVITIES:
        cost += 30
    if rows.basis != NULL and rows.storage == DENSE:
        cost += 0.5 * entries
    if rows.labelling != NULL:
        cost += 5 + rows.labelling.size * (1 + 0.2 * entries * (output == HESSIAN))
    return cost * rows.n


cdef Py_ssize_t chunk_rows(Py_ssize_t n, double cost, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t chunks = 1, tiles = (n + TILE - 1) // TILE
    # Every chunk clears and adds `size` sums, which must stay a small part of it.
    cdef double least = max(<double> MIN_CHUNK_COST, 10. * size)
    while cost >= 2 * chunks * least and (
        chunks < USUAL_CHUNKS or cost > <double> chunks * MAX_CHUNK_COST
    ):
        chunks *= 2
    return max((tiles + chunks - 1) // chunks, 1) * TILE


cdef inline Py_ssize_t all_sums(const Rows* rows, Output output) noexcept nogil:
    return sums_size(output, rows.p) + labelling_size(rows, output)


cdef Py_ssize_t scratch_size(const Rows* rows) noexcept nogil:
    if rows.storage == SPARSE and rows.labelling != NULL:
        return tile_size(rows.labelling.size)
    if rows.rough:
        return 2 * tile_size(rows.p)
    return tile_size(rows.p) if rows.storage == DENSE else 0


cdef void sum_chunk(
    const Rows* rows, const Query* query, Py_ssize_t start, Py_ssize_t length,
    double* sums, double* scratch,
) noexcept nogil:
    memset(sums, 0, all_sums(rows, query.output) * sizeof(double))
    kernels().add_rows(rows, query, start, min(start + length, rows.n), sums, scratch)


cdef void mirror(double* sums, Py_ssize_t m) noexcept nogil:
    cdef double* matrix = sums + GRADIENT_AT + m
    cdef Py_ssize_t i, j
    matrix[m * m - 1] = sums[LOG_C_CURVATURE_AT]
    for i in range(m):
        for j in range(i):
            matrix[j * m + i] = matrix[i * m + j]


cdef int sum_rows(
    const Rows* rows, const Query* query, int threads, double* sums, Schedule* schedule
) except -1 nogil:
    """Write the weighted sums that `query` asks for; a matrix comes out symmetric."""
    cdef Py_ssize_t size = all_sums(rows, query.output)
    cdef double cost = pass_cost(rows, query.output)
    cdef Py_ssize_t length = chunk_rows(rows.n, cost, size)
    cdef Py_ssize_t chunks = max((rows.n + length - 1) // length, 1)
    cdef Py_ssize_t wave = 1, done = 0, count, k
    cdef double began = 0, lost
    threads = <int> min(<Py_ssize_t> threads, chunks)
    if schedule.serial > 0:
        threads = 1
        schedule.serial -= cost
    if threads > 1:
        wave = max(1, min(<Py_ssize_t> CHUNKS_PER_THREAD, SUMS_PER_THREAD // size))
        wave = min(chunks, threads * wave)
        began = pf_nanoseconds()

    # Each thread's tile and each chunk's sums lie a page from the next. Any nearer,
    # and one core's prefetcher keeps taking the lines that another is writing.
    cdef Py_ssize_t gap = PAGE if threads > 1 else 0
    cdef Py_ssize_t tile = scratch_size(rows) + gap if scratch_size(rows) else 0
    cdef Py_ssize_t slot = (size + 7) // 8 * 8 + gap if chunks > 1 else 0
    cdef void* memory = malloc((threads * tile + wave * slot + 8) * sizeof(double))
    if memory == NULL:
        with gil:
            raise MemoryError("No memory for the partial sums; try fewer threads.")
    cdef double* scratch = <double*> ((<size_t> memory + 63) // 64 * 64)
    cdef double* partial = scratch + threads * tile

    try:
        while done < chunks:
            count = min(wave, chunks - done)
            # The first chunk goes straight into `sums`.
            if threads == 1:
                sum_chunk(
                    rows, query, done * length, length, partial if done else sums,
                    scratch,
                )
            else:
                for k in prange(count, schedule="dynamic", num_threads=threads):
                    sum_chunk(
                        rows, query, (done + k) * length, length,
                        partial + k * slot if done + k else sums,
                        scratch + threadid() * tile,
                    )
            for k in range(done == 0, count):
                kernels().add_scaled(sums, 1., partial + k * slot, size)
            done += count
            poll_signals(cost * count / chunks, &schedule.unpolled)
    finally:
        free(memory)
    # Waiting for a thread that has lost its core dwarfs a short pass.
    if threads > 1 and cost < TIME_SLICE:
        lost = pf_nanoseconds() - began - 3 * cost
        if lost > TIME_SLICE:
            schedule.serial = 3 * lost
    if query.output == HESSIAN:
        mirror(sums, theta_size(rows.p))
    return 0
