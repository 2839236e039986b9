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
#
# Beyond some variance the approximation's m no longer rises steadily with mu. But the
# sigmoid is then as good as a step, which has no scale, so the row is shrunk to it.

cdef extern from *:
    const double MAX_VARIANCE "40.0"
    const double MEAN_TOL "3e-3"  # in mu; a last Newton step squares the error
    const double LEAST_RISE "0.05"  # of m with mu, for a safe Newton step

cdef enum:
    MAX_STEPS = 30
    FULL_STEPS = 8  # later ones are halved, in case Newton's method has a cycle

cdef struct Cavities:
    Tile flat  # of unit weights, at the flattened predictor
    double shrink[TILE]  # what follows is for the predictor times this
    double mean[TILE]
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
    rows.flat.ahead, rows.flat.own = Lookahead(NULL, NULL), tile.own
    for i in range(tile.padded):
        rows.flat.s[i], rows.flat.w[i] = tile.s[i], 1.
        rows.variance[i] = variance[i] if i < tile.count else 0.
        rows.pull[i] = 0.
    set_variances(rows, tile.z)


cdef void set_variances(Cavities* rows, const double* mean) noexcept nogil:
    """Shrink the variances just written, and set what follows from them.

    The slope at 0 is 1 / sqrt(1 + k lam), with k falling from 1/2 to pi/8.
    """
    cdef Py_ssize_t i
    cdef double lam, k, root
    cdef bint large = False
    for i in range(rows.flat.padded):
        large |= rows.variance[i] > MAX_VARIANCE
        rows.shrink[i] = 1.
    for i in range(rows.flat.padded if large else 0):
        rows.shrink[i] = sqrt(MAX_VARIANCE / max(rows.variance[i], MAX_VARIANCE))
    for i in range(rows.flat.padded):
        lam = min(max(rows.variance[i], 0.), MAX_VARIANCE)
        k = M_PI / 8 + (0.5 - M_PI / 8) / (1 + 0.4 * lam)
        root = sqrt(1 + k * lam)
        rows.rate[i] = 2 * k / (root * (1 + root))
        rows.mean[i], rows.variance[i] = mean[i] * rows.shrink[i], lam


cdef void flatten(Cavities* rows) noexcept nogil:
    cdef vec lam, rate, mu, e, tanh, sech2, zero = splat(0.), cap = splat(SATURATION)
    cdef Py_ssize_t i
    for i from 0 <= i < rows.flat.padded by WIDTH:
        lam, rate = load(rows.variance + i), load(rows.rate + i)
        mu = load(rows.mean + i) + lam * load(rows.pull + i)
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


cdef void solve_means(Cavities* rows, double log_c) noexcept nogil:
    """Newton's method. Each row stops on its own, so its neighbours do not matter."""
    cdef vec lam, step, moved, zero = splat(0.), tol = splat(MEAN_TOL)
    cdef Py_ssize_t i, count
    for count in range(MAX_STEPS + 1):
        flatten(rows)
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


cdef void site_terms(
    Tile* tile, double log_c, Loss loss, Output output
) noexcept nogil:
    """As `loss_derivatives` and `loss_values`, for the sites.

    With the Fisher matrix, the value also has the site's part of the evidence:
    what Laplace's formula then gives is the evidence of expectation propagation.
    """
    cdef Cavities rows
    cdef vec w, lam, pull, gap, step, curve, cross, gain, value, shrink
    cdef Py_ssize_t i
    start_cavities(&rows, tile, tile.variance)
    solve_means(&rows, log_c)
    loss_values(&rows.flat, log_c)
    for i from 0 <= i < tile.padded by WIDTH:
        w, lam, pull = load(tile.w + i), load(rows.variance + i), load(rows.pull + i)
        gap = cavity_slope(&rows, i) - pull
        step = gap * inverse_rise(lam, cavity_curve(&rows, i, RISK))
        value = load(rows.flat.value + i) + 0.5 * lam * (gap * step - pull * pull)
        store(tile.value + i, w * value)
        store(tile.slope + i, w * (pull + step) * load(rows.shrink + i))
        store(tile.c_slope + i, w * load(rows.flat.c_slope + i))
    if loss == FISHER:
        loss_derivatives(&rows.flat, log_c, FISHER)
    for i from 0 <= i < tile.padded by WIDTH:
        w, lam = load(tile.w + i), load(rows.variance + i)
        curve = cavity_curve(&rows, i, loss)
        cross = load(rows.flat.cross + i) * load(rows.first + i)
        gain = inverse_rise(lam, curve)
        shrink = load(rows.shrink + i)
        store(tile.curve + i, w * curve * gain * shrink * shrink)
        store(tile.cross + i, w * cross * gain * shrink)
        cross = load(rows.flat.c_curve + i) + lam * cross * cross * gain
        store(tile.c_curve + i, w * cross)
        if loss == FISHER and output == HESSIAN:
            value = 0.5 * w * vector_log1p(lam * curve * gain)
            store(tile.value + i, load(tile.value + i) - value)


cdef void write_cavities(
    const Tile* tile, double log_c, double* out, Py_ssize_t n
) noexcept nogil:
    """The means, variances and flattened predictors, n apart in `out`.

    `z` has each row's posterior mean, and `dz` its variance v.
    A cavity's variance solves v = lam (1 - lam L''), with the expected curvature.
    """
    cdef Cavities rows
    cdef vec lam
    cdef Py_ssize_t i, count
    start_cavities(&rows, tile, tile.dz)
    flatten(&rows)
    for count in range(2):  # the error shrinks about fivefold each time
        loss_derivatives(&rows.flat, log_c, FISHER)
        for i from 0 <= i < tile.padded by WIDTH:
            lam = load(tile.dz + i) * inverse_rise(
                load(rows.variance + i), cavity_curve(&rows, i, FISHER)
            )
            store(rows.variance + i, lam)
        set_variances(&rows, tile.z)
        solve_means(&rows, log_c)
    for i in range(tile.count):
        out[i] = tile.z[i] + rows.variance[i] * rows.pull[i] / rows.shrink[i]
        out[n + i] = rows.variance[i] / rows.shrink[i]**2
        out[2 * n + i] = rows.flat.z[i]
