cdef struct Slope:  # what one round knows of a slope, in units of tau
    double mean, variance  # its posterior
    double signal, freedom  # its terms in MacKay's equation for tau
    double precision, tilt  # its next site
    double step  # of its mean under that site, in standard errors


cdef class Relevance:
    cdef readonly object shares
    cdef readonly bint adapts  # unless it is one ridge
    cdef double[::1] narrow, broad  # the rows of `shares`
    cdef double[::1] tilt
    cdef double credit  # the mixture's log evidence, less that of the sites
    cdef double doubt  # the effective coefficients that the sites are too narrow for
    cdef const double[::1] base
    cdef const Py_ssize_t[::1] members, ends  # of the blocks, one after another
    cdef double[:, ::1] inclusion
    cdef Slope[::1] slopes
    cdef double stride  # the part of the way to the next sites that is gone
    cdef double along, before  # new steps . last steps, and last steps . last steps

    cdef void centre(self, const double* theta, double tau) noexcept nogil
    cdef double weigh(self, bint afresh) noexcept nogil
    cdef double weigh_block(self, Py_ssize_t block) noexcept nogil
    cdef double match(
        self, Py_ssize_t j, const double* posterior, Py_ssize_t count
    ) noexcept nogil
    cdef void move(self, double growth) noexcept nogil
