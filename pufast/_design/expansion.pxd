from pufast._kernels.types cimport Basis


cdef class Expansion:
    cdef Basis basis
    cdef list arrays

    cdef const void* keep(self, values, dtype, Py_ssize_t size) except NULL
