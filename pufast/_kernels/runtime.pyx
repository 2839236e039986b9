"""What compiled code needs to run: kernels, threads, and pointers to arrays."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from joblib import cpu_count

from pufast._threads import HOME

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer

cnp.import_array()


cdef extern from "platform.h":
    bint pf_has_avx2()
    bint pf_has_avx512()
    int pf_max_threads()
    int pf_bound_cores()
    bint PF_OPENMP, PUFAST_NO_OPENMP

OPENMP, WANTS_OPENMP = PF_OPENMP, not PUFAST_NO_OPENMP

AVAILABLE = tuple(
    name
    for name, runs in [
        ("avx512", pf_has_avx512()), ("avx2", pf_has_avx2()), ("baseline", True)
    ]
    if runs and find_spec(f"pufast._kernels.{name}")
)

cdef const Kernels* _table
cdef str _name
cdef object _cpu_count = cache(cpu_count)  # respects container limits, but reads files


cdef const Kernels* kernels() noexcept nogil:
    return _table


cdef double* doubles(array, Py_ssize_t size) except NULL:
    """The one place where a NumPy vector becomes a pointer."""
    if not (
        cnp.PyArray_Check(array)
        and cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISCARRAY_RO(array)
        and cnp.PyArray_SIZE(array) == size
    ):
        raise ValueError(f"Expected a contiguous float64 array of {size} entries.")
    return <double*> cnp.PyArray_DATA(array)


def instruction_set():
    """The name of the kernels in use."""
    return _name


def vector_width():
    """How many doubles those kernels take at once."""
    return import_module(f"pufast._kernels.{_name}").width


def use_instruction_set(str name):
    """Switch kernels. Not safe while another thread is fitting."""
    global _table, _name
    if name not in AVAILABLE:
        raise ValueError(
            f"The instruction set {name!r} is not available here. Set "
            f"PUFAST_INSTRUCTION_SET to one of {', '.join(AVAILABLE)}, or unset it."
        )
    capsule = import_module(f"pufast._kernels.{name}").table
    _table = <const Kernels*> PyCapsule_GetPointer(capsule, "pufast.kernels")
    _name = name


cdef int _cores() except -1:
    """OMP_PROC_BIND pins this thread to one core, and Python sees no other."""
    return pf_bound_cores() or _cpu_count()


def thread_count(requested=None):
    """Threads to use: OpenMP's current limit, unless a number is requested."""
    if not PF_OPENMP or os.getpid() != HOME:
        return 1
    if requested is not None and requested > 0:
        return min(requested, 4 * _cores())
    if "OMP_NUM_THREADS" in os.environ:
        return pf_max_threads()
    return min(pf_max_threads(), _cores())


use_instruction_set(os.environ.get("PUFAST_INSTRUCTION_SET") or AVAILABLE[0])
