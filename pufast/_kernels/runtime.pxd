from cpython.exc cimport PyErr_CheckSignals

from pufast._kernels.types cimport Kernels


cdef const Kernels* kernels() noexcept nogil
cdef double* doubles(array, Py_ssize_t size) except NULL


cdef inline int poll_signals(double cost, double* unpolled) except -1 nogil:
    """Let Ctrl-C through, once enough work has been done to hide taking the GIL."""
    unpolled[0] += cost
    if unpolled[0] > 30e6:  # costs are rough nanoseconds
        unpolled[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0
