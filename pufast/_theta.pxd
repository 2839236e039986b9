# The layout and the bounds of theta for p features, as `_theta.py` describes them.

cdef inline Py_ssize_t theta_size(Py_ssize_t p) noexcept nogil:
    return p + 2


cdef inline Py_ssize_t intercept_at(Py_ssize_t p) noexcept nogil:
    return p  # as if X had a last column of ones


cdef inline Py_ssize_t log_c_at(Py_ssize_t p) noexcept nogil:
    return p + 1


cdef inline bint is_held_at_bound(double log_c, double slope) noexcept nogil:
    """Whether c is 1, and the objective would fall only beyond that."""
    return log_c >= 0 and slope <= 0


cdef inline double log_c_limit(double log_c) noexcept nogil:
    """The highest log c to try next. The risk can rise steeply just below c = 1, so
    the bound is approached before it is touched."""
    return 0 if log_c > -2e-3 else 0.05 * log_c
