"""A basis, in the form that the kernels read."""

import numpy as np

from pufast._design.view import KINDS

cimport numpy as cnp

from pufast._kernels.types cimport CURVE, GAP, SCORE, Term

cnp.import_array()


cdef class Expansion:
    """Checks all that the kernels trust, since a basis may come from a file."""

    def __init__(self, basis, Py_ssize_t n_columns):
        cdef Py_ssize_t count = len(basis.terms), size = count * sizeof(Term), j
        self.arrays = []
        cdef Term* terms = <Term*> self.keep(np.empty(size, np.uint8), np.uint8, size)
        cdef Term* out
        for j, term in enumerate(basis.terms):
            out = terms + j
            out.kind, out.column = KINDS.index(term.kind), term.column
            out.width, out.size = term.width, len(term.points)
            least = 2 if out.kind == CURVE else out.kind != GAP
            if not (0 <= out.column < n_columns and out.size >= least and out.width):
                raise ValueError(f"Term {j} of the basis is malformed.")
            size = out.size * (3 if out.kind == SCORE else out.kind == CURVE)
            out.points = <const double*> self.keep(term.points, np.float64, out.size)
            out.values = <const double*> self.keep(term.values, np.float64, size)
            out.fill = <const double*> self.keep(term.fill, np.float64, len(term.fill))

        bumps, axes = len(basis.centres), len(basis.axes)
        if not all(0 <= axis < basis.width - bumps for axis in basis.axes):
            raise ValueError("An axis of the basis is not one of its terms' columns.")
        self.basis = Basis(
            terms, count, axes, bumps,
            <const Py_ssize_t*> self.keep(basis.axes, np.intp, axes),
            <const double*> self.keep(basis.scales, np.float64, axes),
            <const double*> self.keep(basis.centres, np.float64, bumps * axes),
            basis.leave_out,
        )

    cdef const void* keep(self, values, dtype, Py_ssize_t size) except NULL:
        array = np.require(values, dtype, "CA")
        if array.size != size:
            raise ValueError(f"The basis has {array.size} numbers where {size} belong.")
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)
