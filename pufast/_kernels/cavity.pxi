# Expectation propagation, row by row.
#
# Without a row's own label, its linear predictor would be N(mu, lam): its cavity. The
# label then has probability c E[sigmoid(z)], and to a good approximation
#
#     logit E[sigmoid(z)] = mu - (lam / 2) tanh(rate mu),
#
# which has the exact tails, and with `rate` as below the right slope at 0. So the loss
# of a cavity, L(mu), is the usual one at a flattened predictor. Seeing the label moves
# the mean to m = mu - lam L'(mu). A pass knows m = x . theta, and solves for mu.
#
# The row's site is the function of m whose slope is L'(mu). The sum of the sites and
# the prior is least at the posterior mean, and at lam = 0 a site is the plain loss.

cdef extern from *:
    const double MAX_VARIANCE "50.0"  # beyond this, m no longer rises steadily with mu
    const double MEAN_TOL "1e-4"  # in mu; a last Newton step squares the error
    const double LEAST_RISE "0.05"  # of m with mu, for a safe Newton step

cdef enum:
    MAX_STEPS = 30
    FULL_STEPS = 8  # later ones are halved, in case Newton's method has a cycle

cdef struct Cavities:
    Tile flat  # of unit weights, at the flattened predictor
    double variance[TILE]
    double rate[TILE]
    double pull[TILE]  # (mu - m) / lam, which at the solution is L'(mu)
    double first[TILE]  # the flattened predictor's derivatives in mu
    double second[TILE]


cdef void start_cavities(
    Cavities* rows, const Tile* tile, const double* variance
) noexcept nogil:
    cdef Py_ssize_t i
    rows.flat.count, rows.flat.padded = tile.count, tile.padded
    rows.flat.ahead = Lookahead(NULL, NULL)
    for i in range(tile.padded):
        rows.flat.s[i], rows.flat.w[i] = tile.s[i], 1.
        rows.variance[i] = rows.pull[i] = 0.
    memcpy(rows.variance, variance, tile.count * sizeof(double))
    set_rates(rows)


cdef void set_rates(Cavities* rows) noexcept nogil:
    """The slope at 0 is 1 / sqrt(1 + k lam), with k falling from 1/2 to pi/8."""
    cdef Py_ssize_t i
    cdef double k, root
    for i in range(rows.flat.padded):
        k = M_PI / 8 + (0.5 - M_PI / 8) / (1 + 0.4 * rows.variance[i])
        root = sqrt(1 + k * rows.variance[i])
        rows.rate[i] = 2 * k / (root * (1 + root))


cdef void flatten(Cavities* rows, const double* mean) noexcept nogil:
    cdef vec lam, rate, mu, e, tanh, sech2, zero = splat(0.), cap = splat(SATURATION)
    cdef Py_ssize_t i
    for i from 0 <= i < rows.flat.padded by WIDTH:
        lam, rate = load(rows.variance + i), load(rows.rate + i)
        mu = load(mean + i) + lam * load(rows.pull + i)
        e = 2. * rate * absolute(mu)
        e = vector_exp(-if_less(cap, e, cap, e))
        tanh = if_less(mu, zero, e - 1., 1. - e) / (1. + e)
        sech2 = lam * rate * (1. - tanh * tanh)
        store(rows.flat.z + i, mu - 0.5 * lam * tanh)
        store(rows.first + i, 1. - 0.5 * sech2)
        store(rows.second + i, rate * tanh * sech2)


cdef inline vec cavity_slope(const Cavities* rows, Py_ssize_t i) noexcept nogil:
    return load(rows.flat.slope + i) * load(rows.first + i)


cdef inline vec cavity_curve(
    const Cavities* rows, Py_ssize_t i, Loss loss
) noexcept nogil:
    cdef vec first = load(rows.first + i)
    cdef vec curve = load(rows.flat.curve + i) * first * first
    if loss == FISHER:
        return curve
    return curve + load(rows.flat.slope + i) * load(rows.second + i)


cdef inline vec inverse_rise(vec lam, vec curve) noexcept nogil:
    """d mu / d m."""
    cdef vec rise = 1. - lam * curve, least = splat(LEAST_RISE)
    return splat(1.) / if_less(rise, least, least, rise)


cdef void solve_means(Cavities* rows, const double* mean, double log_c) noexcept nogil:
    """Newton's method. Each row stops on its own, so its neighbours do not matter."""
    cdef vec lam, step, moved, zero = splat(0.), tol = splat(MEAN_TOL)
    cdef Py_ssize_t i, count
    for count in range(MAX_STEPS + 1):
        flatten(rows, mean)
        loss_derivatives(&rows.flat, log_c, RISK)
        if count == MAX_STEPS:
            return
        moved = zero
        for i from 0 <= i < rows.flat.padded by WIDTH:
            lam = load(rows.variance + i)
            step = cavity_slope(rows, i) - load(rows.pull + i)
            step = step * inverse_rise(lam, cavity_curve(rows, i, RISK))
            step = if_less(tol, absolute(lam * step), step, zero)
            moved = moved + absolute(step)
            step = step * (1. if count < FULL_STEPS else 0.5)
            store(rows.pull + i, load(rows.pull + i) + step)
        if not total(moved) > 0:
            return


cdef void site_terms(Tile* tile, double log_c, Loss loss) noexcept nogil:
    """As `loss_derivatives` and `loss_values`, for the sites.

    With the expected curvature, the value also has the site's part of the evidence:
    what Laplace's formula then gives is the evidence of expectation propagation.
    """
    cdef Cavities rows
    cdef vec w, lam, pull, gap, step, curve, cross, gain, value
    cdef Py_ssize_t i
    start_cavities(&rows, tile, tile.variance)
    solve_means(&rows, tile.z, log_c)
    loss_values(&rows.flat, log_c)
    for i from 0 <= i < tile.padded by WIDTH:
        w, lam, pull = load(tile.w + i), load(rows.variance + i), load(rows.pull + i)
        gap = cavity_slope(&rows, i) - pull
        step = gap * inverse_rise(lam, cavity_curve(&rows, i, RISK))
        value = load(rows.flat.value + i) + 0.5 * lam * (gap * step - pull * pull)
        store(tile.value + i, w * value)
        store(tile.slope + i, w * (pull + step))
        store(tile.c_slope + i, w * load(rows.flat.c_slope + i))
    if loss == FISHER:
        loss_derivatives(&rows.flat, log_c, FISHER)
    for i from 0 <= i < tile.padded by WIDTH:
        w, lam = load(tile.w + i), load(rows.variance + i)
        curve = cavity_curve(&rows, i, loss)
        cross = load(rows.flat.cross + i) * load(rows.first + i)
        gain = inverse_rise(lam, curve)
        store(tile.curve + i, w * curve * gain)
        store(tile.cross + i, w * cross * gain)
        cross = load(rows.flat.c_curve + i) + lam * cross * cross * gain
        store(tile.c_curve + i, w * cross)
        if loss == FISHER:
            value = 0.5 * w * vector_log1p(lam * curve * gain)
            store(tile.value + i, load(tile.value + i) - value)


cdef void write_cavities(
    const Tile* tile, double log_c, double* means, double* variances
) noexcept nogil:
    """Given each row's posterior mean in `z` and variance v in `dz`.

    A cavity's variance solves v = lam (1 - lam L''), with the expected curvature.
    """
    cdef Cavities rows
    cdef vec lam, cap = splat(MAX_VARIANCE), zero = splat(0.)
    cdef Py_ssize_t i, count
    start_cavities(&rows, tile, tile.dz)
    for count in range(3):  # the error shrinks about fivefold each time
        for i from 0 <= i < tile.padded by WIDTH:
            lam = load(tile.dz + i)
            if count:
                lam = lam * inverse_rise(
                    load(rows.variance + i), cavity_curve(&rows, i, FISHER)
                )
            lam = if_less(lam, cap, lam, cap)
            store(rows.variance + i, if_less(zero, lam, lam, zero))
        set_rates(&rows)
        solve_means(&rows, tile.z, log_c)
        loss_derivatives(&rows.flat, log_c, FISHER)
    for i in range(tile.count):
        means[i] = tile.z[i] + rows.variance[i] * rows.pull[i]
        variances[i] = rows.variance[i]
