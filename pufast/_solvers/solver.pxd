from libc.math cimport fabs

from pufast._objective cimport Objective


cdef enum Stop:
    CONVERGED
    MAX_ITER
    STALLED
    RAN_OFF


cdef enum:
    RUN_OFF_SIZE = 100_000_000  # a standardised coefficient that is as good as infinite
    MAX_SECANTS = 12


cdef class Solver:
    cdef readonly Objective objective
    cdef public double tol
    cdef public Py_ssize_t max_iter
    cdef public object monitor
    cdef Py_ssize_t m, u  # the size of theta, and where it has log c
    cdef Py_ssize_t n_iter
    cdef double value
    cdef list owned
    cdef double* here  # the sums at theta
    cdef double* there  # and at `trial`
    cdef double* step
    cdef double* trial

    cdef double* allocate(self, Py_ssize_t size) except NULL
    cdef int report(self, const double* theta) except -1 nogil
    cdef int minimize(self, double* theta) except -1 nogil


cdef class SecantSolver(Solver):
    cdef double* records
    cdef Py_ssize_t parts, capacity, n_secants, first
    cdef double[MAX_SECANTS + 1] curvatures
    cdef double[MAX_SECANTS] weights

    cdef reserve(self, Py_ssize_t capacity, Py_ssize_t parts)
    cdef Py_ssize_t slot(self, Py_ssize_t k) noexcept nogil
    cdef double* record(self, Py_ssize_t k) noexcept nogil
    cdef bint keep_secant(self) noexcept nogil
    cdef void remove_seen(self, double* gradient) noexcept nogil
    cdef void correct_step(self) noexcept nogil
    cdef double decrement(self) noexcept nogil
    cdef double backtrack(self, const double*, double, Py_ssize_t) except -1 nogil
    cdef double* move(self, double* theta) noexcept nogil


cdef inline double largest(const double* x, Py_ssize_t n) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t j
    for j in range(n):
        if fabs(x[j]) > result:
            result = fabs(x[j])
    return result


cdef inline double resolution(double value) noexcept nogil:
    """Changes of the objective below this are lost in rounding."""
    return 4e-15 * max(value, -value)
