"""An extension such as a user would write, taking addresses so that it builds fast."""

from cpython.pythread cimport (
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_start_new_thread,
    PyThread_type_lock,
)
from libc.stdint cimport int32_t, int64_t

from pufast cimport cython_kernels as pu


cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int)

STATUSES = {
    pu.OK: "ok",
    pu.BAD_ARGUMENT: "bad argument",
    pu.BAD_STRUCTURE: "bad structure",
    pu.NOT_FINITE: "not finite",
    pu.NO_MEMORY: "no memory",
}

cdef struct Job:
    const pu.Rows* rows
    const double* coef
    int status
    PyThread_type_lock running


cdef void* at(array) except? NULL:
    return NULL if array is None else <void*> <size_t> array.ctypes.data


cdef void work(void* argument) noexcept nogil:
    cdef Job* job = <Job*> argument
    job.status = pu.risk(job.rows, job.coef, 0., 0.5, NULL, NULL, NULL)
    PyThread_release_lock(job.running)


cdef class Rows:
    cdef pu.Rows rows
    cdef object arrays

    def dense(self, X, s, weight=None):
        cdef Py_ssize_t n = X.shape[0], p = X.shape[1]
        cdef Py_ssize_t down = X.strides[0] // X.itemsize
        cdef Py_ssize_t across = X.strides[1] // X.itemsize
        cdef unsigned char* labeled = <unsigned char*> at(s)
        cdef double* w = <double*> at(weight)
        cdef pu.Rows* rows = &self.rows
        self.arrays = X, s, weight
        if X.itemsize == 4:
            code = pu.dense_rows(rows, <float*> at(X), n, p, down, across, labeled, w)
        else:
            code = pu.dense_rows(rows, <double*> at(X), n, p, down, across, labeled, w)
        return STATUSES[code]

    def csr(self, X, s, weight=None):
        """float32 goes with 32-bit indices, and float64 with 64-bit ones."""
        cdef Py_ssize_t n = X.shape[0], p = X.shape[1], entries = len(X.data)
        cdef unsigned char* labeled = <unsigned char*> at(s)
        cdef double* w = <double*> at(weight)
        indices = X.indices.astype(f"i{X.data.itemsize}")
        indptr = X.indptr.astype(f"i{X.data.itemsize}")
        self.arrays = X, indices, indptr, s, weight
        if X.data.itemsize == 4:
            code = pu.csr_rows(
                &self.rows, <float*> at(X.data), <int32_t*> at(indices),
                <int32_t*> at(indptr), n, p, entries, labeled, w,
            )
        else:
            code = pu.csr_rows(
                &self.rows, <double*> at(X.data), <int64_t*> at(indices),
                <int64_t*> at(indptr), n, p, entries, labeled, w,
            )
        return STATUSES[code]

    def risk(self, coef, double intercept, double c, value, gradient, hessian):
        cdef double* b = <double*> at(coef)
        cdef double* v = <double*> at(value)
        cdef double* g = <double*> at(gradient)
        cdef double* h = <double*> at(hessian)
        with nogil:
            code = pu.risk(&self.rows, b, intercept, c, v, g, h)
        return STATUSES[code]

    def cccp_linear_term(self, coef, double intercept, double c, term):
        cdef double* b = <double*> at(coef)
        cdef double* out = <double*> at(term)
        with nogil:
            code = pu.cccp_linear_term(&self.rows, b, intercept, c, out)
        return STATUSES[code]

    def risk_on_a_c_thread(self, coef):
        """Wait for another thread's call, holding the GIL all the while."""
        cdef Job job = Job(&self.rows, <double*> at(coef), -1, PyThread_allocate_lock())
        PyThread_acquire_lock_timed(job.running, 0, 0)
        PyThread_start_new_thread(work, &job)
        if not PyThread_acquire_lock_timed(job.running, 60_000_000, 0):
            raise SystemExit("The kernel is waiting for the GIL.")
        return STATUSES[job.status]
