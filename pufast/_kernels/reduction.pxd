from pufast._kernels.types cimport Output, Query, Rows


cdef struct Schedule:  # what a run of passes remembers, in rough nanoseconds of work
    double unpolled  # done since the last look for Ctrl-C
    double serial  # to do on one thread, because the other cores seem busy


cdef double pass_cost(const Rows* rows, Output output) noexcept nogil
cdef int sum_rows(
    const Rows* rows, const Query* query, int threads, double* sums, Schedule* schedule
) except -1 nogil
