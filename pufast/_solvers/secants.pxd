cdef enum:
    MAX_SECANTS = 12


cdef class Secants:
    cdef object owned
    cdef double* memory
    cdef Py_ssize_t m, parts, capacity, count, first
    cdef double[MAX_SECANTS + 1] curvatures
    cdef double[MAX_SECANTS] weights

    cdef Py_ssize_t slot(self, Py_ssize_t k) noexcept nogil
    cdef double* record(self, Py_ssize_t k) noexcept nogil
    cdef bint keep(self) noexcept nogil
    cdef add_diagonal(self, change)
    cdef void remove_seen(self, double* gradient) noexcept nogil
    cdef void correct(self, double* step) noexcept nogil
