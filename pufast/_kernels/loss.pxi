# The loss of a row and its derivatives, given the linear predictor z.
#
# With sigma = sigmoid(z), rest = 1 - sigma, odds = c sigma / (1 - c sigma) and
# q = P(y=1 | x, s=0), the risk and its derivatives in z and u = log c are
#
#               labeled              unlabeled                       expected
#     value     softplus(-z) - u     log1p(odds)
#     d/du      -1                   odds
#     d/dz      -rest                odds rest
#     d2/dz2    sigma rest           sigma rest - q (1 - q)          odds rest^2
#     d2/dzdu   0                    odds (1 + odds) rest            odds rest
#     d2/du2    0                    odds (1 + odds)                 odds

cdef extern from *:
    # Beyond this |z| only the value changes. The cap keeps odds^2 finite at c = 1.
    const double SATURATION "300.0"

cdef enum:
    GROUP = 32  # tiles are padded to a multiple of this, with rows of weight 0

cdef struct Tile:
    double z[TILE]
    double dz[TILE]  # z's change along the query's direction
    double s[TILE]
    double w[TILE]
    double value[TILE]  # the loss, without w
    double slope[TILE]  # w d/dz
    double curve[TILE]  # w d2/dz2
    double cross[TILE]  # w d2/dzdu
    double c_slope[TILE]  # w d/du
    double c_curve[TILE]  # w d2/du2
    Py_ssize_t count, padded
    Lookahead ahead


cdef inline Py_ssize_t padded_count(Py_ssize_t count) noexcept nogil:
    return (count + GROUP - 1) // GROUP * GROUP


cdef void start_tile(
    Tile* tile, const Rows* rows, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Fill in the labels and weights of `count` rows."""
    cdef Py_ssize_t i
    cdef unsigned char[TILE] labeled  # a local copy cannot alias the tile
    tile.ahead = Lookahead(NULL, NULL)
    tile.count = count
    tile.padded = padded_count(count)
    memcpy(labeled, rows.labeled + start, count)
    for i in range(count):
        tile.s[i] = <int> labeled[i]
    if rows.weight != NULL:
        memcpy(tile.w, rows.weight + start, count * sizeof(double))
    else:
        for i in range(count):
            tile.w[i] = 1.
    for i in range(count, tile.padded):
        tile.z[i] = tile.dz[i] = tile.s[i] = tile.w[i] = 0.


cdef void risk_terms(
    Tile* tile, const Query* query, Py_ssize_t p, double* sums
) noexcept nogil:
    # Three short loops overlap better in the processor than one long one.
    cdef double log_c = query.theta[log_c_at(p)]
    cdef double c = exp(log_c), hidden = -expm1(log_c)
    cdef double overflows = 1. if hidden == 0 else 0.
    cdef double[TILE] small
    cdef vec zero = splat(0.), one = splat(1.), cap = splat(SATURATION)
    cdef vec value = zero, first = zero, second = zero, curvature = zero
    cdef vec z, s, w, e, up, down, unlabeled, shared, sigma, rest, odds, q
    cdef vec du, du2, curve, linear
    cdef Loss loss = query.loss
    cdef Lookahead ahead = tile.ahead
    cdef Py_ssize_t i, n = tile.padded, u = log_c_at(p)

    for i from 0 <= i < n by WIDTH:
        look_ahead(&ahead, 8 * WIDTH)
        z = absolute(load(tile.z + i))
        store(small + i, vector_exp(-if_less(cap, z, cap, z)))

    for i from 0 <= i < n by WIDTH:
        z = load(tile.z + i)
        look_ahead(&ahead, 8 * WIDTH)
        s = load(tile.s + i)
        look_ahead(&ahead, 8 * WIDTH)
        w = load(tile.w + i)
        e = load(small + i)
        up = if_less(z, zero, e, one)  # sigma = up / (1 + e)
        down = if_less(z, zero, one, e)
        unlabeled = down + hidden * up  # 1 - c sigma = unlabeled / (1 + e)
        shared = one / (unlabeled * (1. + e))  # one division gives both reciprocals
        sigma = up * (shared * unlabeled)
        rest = down * (shared * unlabeled)
        shared = shared * (1. + e)
        odds = c * up * shared
        q = if_less(zero, s, zero, hidden * up * shared)
        du = w * if_less(zero, s, -one, odds)
        if loss == FISHER:
            du2 = w * odds
            curve = du2 * rest * rest
        else:
            du2 = w * if_less(zero, s, zero, odds * (1. + odds))
            curve = w * (sigma * rest - q * (down * shared))
        if loss == CONCAVE:
            store(tile.slope + i, w * q)
        else:
            store(tile.slope + i, du * rest)
        store(tile.curve + i, curve)
        store(tile.cross + i, du2 * rest)
        store(tile.c_slope + i, du)
        store(tile.c_curve + i, du2)
        store(small + i, if_less(zero, s, e, odds))
        first = first + du
        second = second + du2
        curvature = curvature + curve

    sums[CURVATURE_AT] += total(curvature)
    sums[LOG_C_CURVATURE_AT] += total(second)
    if query.output == PRODUCT:
        sums[GRADIENT_AT + u] += total(second) * query.direction[u]
        return
    sums[GRADIENT_AT + u] += total(first)

    for i from 0 <= i < n by WIDTH:
        z = load(tile.z + i)
        look_ahead(&ahead, 8 * WIDTH)
        linear = if_less(
            zero, load(tile.s + i),
            if_less(z, zero, -z, zero) - log_c,
            if_less(cap, z, overflows * (z - cap), zero),
        )
        store(tile.value + i, vector_log1p(load(small + i)) + linear)
        value = value + load(tile.w + i) * load(tile.value + i)
    sums[VALUE_AT] += total(value)
    tile.ahead = ahead


cdef void query_terms(
    Tile* tile, const Query* query, Py_ssize_t p, double* sums
) noexcept nogil:
    """Add the sums that need no features, and leave the factors of those that do."""
    cdef Py_ssize_t i
    cdef vec dz, cross, mixed = splat(0.)
    if query.loss == SQUARES:
        for i in range(tile.padded):
            tile.slope[i] = tile.w[i] * tile.s[i]
            tile.curve[i] = tile.w[i]
            tile.cross[i] = 0.
    else:
        risk_terms(tile, query, p, sums)
    if query.output == PRODUCT:
        for i from 0 <= i < tile.padded by WIDTH:
            dz = load(tile.dz + i)
            cross = load(tile.cross + i)
            mixed = mixed + cross * dz
            store(
                tile.slope + i,
                load(tile.curve + i) * dz + cross * query.direction[log_c_at(p)],
            )
        sums[GRADIENT_AT + log_c_at(p)] += total(mixed)


cdef void write_row_terms(
    const Rows* rows, const double* z, double log_c, Loss loss, double* out
) noexcept nogil:
    """Each row's weighted terms, one vector after another, as `RowLoss` lists them."""
    cdef Tile tile
    cdef double[2] theta = [0., log_c]
    cdef double[GRADIENT_AT + 2] sums = [0., 0., 0., 0., 0.]
    cdef Query query = Query(VALUE, loss, &theta[0], NULL)
    cdef (double*)[5] terms = [
        &tile.slope[0], &tile.c_slope[0], &tile.curve[0], &tile.cross[0],
        &tile.c_curve[0],
    ]
    cdef Py_ssize_t i, k, first, n = rows.n
    for first from 0 <= first < n by TILE:
        start_tile(&tile, rows, first, min(<Py_ssize_t> TILE, n - first))
        for i in range(tile.count):
            tile.z[i] = min(z[first + i], 1e300)  # infinity would meet a factor of 0
        risk_terms(&tile, &query, 0, sums)
        for i in range(tile.count):
            out[first + i] = tile.w[i] * tile.value[i]
        for k in range(5):
            memcpy(out + (k + 1) * n + first, terms[k], tile.count * sizeof(double))


cdef void add_weight_totals(
    const Tile* tile, Py_ssize_t p, double* sums
) noexcept nogil:
    """The moments of the two columns after X's: all ones, and s."""
    cdef vec weight = splat(0.), labeled = splat(0.)
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        weight = weight + load(tile.w + i)
        labeled = labeled + load(tile.w + i) * load(tile.s + i)
    sums[GRADIENT_AT + p] += total(weight)
    sums[GRADIENT_AT + p + 1] += total(labeled)
