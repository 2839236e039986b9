from pufast._kernels.reduction cimport Schedule
from pufast._kernels.types cimport Labelling, Query, Rows


cdef class LabellingPass:
    cdef const Py_ssize_t[::1] columns
    cdef const double[:, ::1] points
    cdef const double[::1] shares
    cdef bint pooled

    cdef int add_up(
        self, Rows rows, Query query, int threads, double* sums, Schedule* schedule
    ) except -1 nogil
    cdef void place(self, Labelling* model, double log_c, double* work) noexcept nogil
    cdef void take(self, double* vector, double* taken) noexcept nogil
    cdef void merge(self, double* sums, Query query, Py_ssize_t p) noexcept nogil
    cdef void add_bend(
        self, double* sums, const Labelling* model, double log_c, Py_ssize_t p
    ) noexcept nogil
