# Elementary functions on vectors, good to a few units in the last place.

cdef inline vec vector_exp(vec x) noexcept nogil:
    """exp(x) for -700 < x <= 0: 2^k times the Taylor series of the remainder."""
    cdef vec shifted = x * 1.4426950408889634 + ROUND
    cdef vec k = shifted - ROUND
    cdef vec r = x - k * 6.93147180369123816490e-01 - k * 1.90821492927058770002e-10
    cdef vec r2 = r * r
    cdef vec r4 = r2 * r2
    cdef vec low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120))
    cdef vec middle = (
        (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880))
    )
    cdef vec high = 1. / 3628800 + r * (1. / 39916800) + r2 * (1. / 479001600)
    return (1. + (r + r2 * (low + r4 * (middle + r4 * high)))) * power_of_two(shifted)


cdef inline vec vector_log1p(vec x) noexcept nogil:
    """log(1 + x) for x >= 0, by 1 + x = 2^k (1 + f) and the series of artanh."""
    cdef vec k = exponent((1. + x) * 1.4142135623730951) - ROUND
    cdef vec shrink = power_of_two(ROUND - k)
    cdef vec f = x * shrink + (shrink - 1.)
    cdef vec t = f / (2. + f)
    cdef vec u = t * t + 1e-30  # keeps the powers below from going subnormal
    cdef vec u2 = u * u
    cdef vec u4 = u2 * u2
    cdef vec low = (2. / 3 + u * (2. / 5)) + u2 * (2. / 7 + u * (2. / 9))
    cdef vec high = (2. / 11 + u * (2. / 13)) + u2 * (2. / 15 + u * (2. / 17))
    return k * 0.6931471805599453 + t * (
        2. + u * (low + u4 * (high + u4 * (2. / 19)))
    )


cdef inline vec vector_cos_pi(vec x) noexcept nogil:
    """cos(pi x) for 0 <= x <= 1, by the Taylor series of sin(pi (1/2 - x))."""
    cdef vec r = M_PI * (0.5 - x)
    cdef vec square = r * r, series = splat(1.)
    cdef int k
    for k in range(20, 0, -2):
        series = 1. - series * square * (1. / (k * (k + 1)))
    return r * series


cdef void write_sigmoids(const double* z, Py_ssize_t n, double* out) noexcept nogil:
    """Pairs of those of -z and of z, for at most a tile of rows."""
    cdef double[TILE] odds
    cdef double larger
    cdef Py_ssize_t i
    memcpy(odds, z, n * sizeof(double))
    memset(odds + n, 0, (TILE - n) * sizeof(double))
    for i from 0 <= i < n by WIDTH:
        store(odds + i, vector_exp(-absolute(load(odds + i))))
    for i in range(n):
        if fabs(z[i]) >= 700:  # beyond `vector_exp`
            odds[i] = exp(-fabs(z[i]))
    for i in range(n):
        larger = 1 / (1 + odds[i])
        out[2 * i] = larger * (odds[i] if z[i] > 0 else 1.)
        out[2 * i + 1] = larger * (1. if z[i] > 0 else odds[i])
