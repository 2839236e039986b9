# Labelling that depends on the row.
#
# A second linear predictor t multiplies the odds of the common frequency c, which gives
# the row its own, e. The loss is the usual one at log e, and the chain rule does the
# rest. With u = log c, h = 1 - e and D = 1 / (1 - c + c exp(t)):
#
#               d/dt    d/du       d2/dt2    d2/dtdu    d2/du2
#     log e     h       D          -e h      -e D       D (c D - e)
#     -log D    e       e - c D    e h       e D        -D (c D - e)
#
# Pooled case-control samples hold more positives where more were recorded, so there
# -log D is added to z.

cdef extern from *:
    const double MAX_LOG_RATIO "50.0"  # of the odds; as `_design/labelling.pyx` has it


cdef inline vec labelling_column(
    const Frequencies* own, Py_ssize_t k, Py_ssize_t i
) noexcept nogil:
    cdef Py_ssize_t j = k if own.gathered else own.model.columns[k]
    return load(own.columns + j * PITCH + i) - own.model.centre[k]


cdef inline vec combine_labelling(
    const Frequencies* own, const double* slopes, Py_ssize_t i
) noexcept nogil:
    cdef vec t = splat(0.)
    cdef Py_ssize_t k
    for k in range(own.model.size):
        t = t + slopes[k] * labelling_column(own, k, i)
    return t


cdef void set_frequencies(Tile* tile, double log_c) noexcept nogil:
    cdef Frequencies* own = tile.own
    cdef double c = exp(log_c), hidden = -expm1(log_c)
    cdef vec zero = splat(0.), one = splat(1.), cap = splat(MAX_LOG_RATIO)
    cdef vec t, small, up, down, inverse, lift
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        t = own.model.offset + combine_labelling(own, own.model.slopes, i)
        t = clip(t, -cap, cap)
        small = vector_exp(-absolute(t))
        up, down = if_less(t, zero, small, one), if_less(t, zero, one, small)
        inverse = one / (hidden * down + c * up)
        lift = if_less(t, zero, zero, t) - vector_log1p(inverse - 1.)  # -log D
        store(own.c + i, c * up * inverse)
        store(own.hidden + i, hidden * down * inverse)
        store(own.response + i, down * inverse)
        store(own.log_c + i, log_c + t - lift)
        if own.model.pooled:
            store(tile.z + i, load(tile.z + i) + lift)


cdef void chain_frequencies(Tile* tile, double log_c, Loss loss) noexcept nogil:
    """Turn the derivatives in log e into those in t and u. As u moves, t drifts."""
    cdef Frequencies* own = tile.own
    cdef double c = exp(log_c), pooled = own.model.pooled, drift = own.model.drift
    cdef double observed = loss != FISHER
    cdef vec e, h, D, z_t, z_u, e_u, bend, zz, ze, ee, zt, et, zu, eu
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        e, h, D = load(own.c + i), load(own.hidden + i), load(own.response + i)
        z_t, z_u, e_u = pooled * e, pooled * (e - c * D + drift * e), D + drift * h
        zz, ze, ee = load(tile.curve + i), load(tile.cross + i), load(tile.c_curve + i)
        zt, et = zz * z_t + ze * h, ze * z_t + ee * h
        zu, eu = zz * z_u + ze * e_u, ze * z_u + ee * e_u
        bend = observed * (load(tile.c_slope + i) - pooled * load(tile.slope + i))
        store(own.slope + i, load(tile.slope + i) * z_t + load(tile.c_slope + i) * h)
        store(own.cross + i, zt)
        store(own.curve + i, zt * z_t + et * h - bend * e * h)
        store(own.c_cross + i, zt * z_u + et * e_u - bend * e * e_u)
        store(
            tile.c_slope + i, load(tile.slope + i) * z_u + load(tile.c_slope + i) * e_u
        )
        store(tile.cross + i, zu)
        bend = bend * (D * (c * D - e) - drift * e * (D + e_u))
        store(tile.c_curve + i, zu * z_u + eu * e_u + bend)


cdef double labelling_total(
    const Tile* tile, const double* factors, Py_ssize_t k
) noexcept nogil:
    cdef vec sums = splat(0.)
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        sums = sums + load(factors + i) * labelling_column(tile.own, k, i)
    return total(sums)


cdef void times_labelling(
    const Tile* tile, const double* factors, Py_ssize_t k, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        store(out + i, load(factors + i) * labelling_column(tile.own, k, i))


cdef void add_labelling_product(
    Tile* tile, const Query* query, Py_ssize_t p, double* sums
) noexcept nogil:
    """What t's change along the direction adds, and the factors of its own sums."""
    cdef Frequencies* own = tile.own
    cdef vec dt, mixed = splat(0.)
    cdef Py_ssize_t i, u = log_c_at(p)
    for i from 0 <= i < tile.padded by WIDTH:
        dt = combine_labelling(own, own.model.direction, i)
        mixed = mixed + load(own.c_cross + i) * dt
        store(tile.slope + i, load(tile.slope + i) + load(own.cross + i) * dt)
        store(
            own.slope + i,
            load(own.cross + i) * load(tile.dz + i) + load(own.curve + i) * dt
            + load(own.c_cross + i) * query.direction[u],
        )
    sums[GRADIENT_AT + u] += total(mixed)


cdef void add_labelling_sums(
    const Tile* tile, Output output, Py_ssize_t p, double* sums
) noexcept nogil:
    """Those of `labelling_size` that need no other columns."""
    cdef const Frequencies* own = tile.own
    cdef double[TILE] factors
    cdef Py_ssize_t j, k, size = own.model.size, m = theta_size(p)
    sums += sums_size(output, p)
    for k in range(size):
        sums[k] += labelling_total(tile, own.slope, k)
        if output == HESSIAN:
            sums[size + k * m + log_c_at(p)] += labelling_total(tile, own.c_cross, k)
            times_labelling(tile, own.curve, k, factors)
            for j in range(k + 1):
                sums[size * (1 + m + k) + j] += labelling_total(tile, factors, j)


cdef inline Py_ssize_t labelling_rows(const Tile* tile, Output output) noexcept nogil:
    """How many rows of the matrix a storage must add, as it adds a gradient."""
    return tile.own.model.size if tile.own != NULL and output == HESSIAN else 0


cdef double* start_labelling_row(
    Tile* tile, Py_ssize_t k, Py_ssize_t p, double* sums
) noexcept nogil:
    """Put row k's factors in `slope`, and return where its sums go."""
    times_labelling(tile, tile.own.cross, k, tile.slope)
    return sums + sums_size(HESSIAN, p) + tile.own.model.size + k * theta_size(p)
