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

cdef struct Frequencies:  # where each row has a c of its own; see `labelling.pxi`
    const Labelling* model
    const double* columns  # the labelling columns, PITCH apart, or among all columns
    bint gathered  # the former
    double c[TILE]
    double hidden[TILE]  # 1 - c
    double log_c[TILE]
    double response[TILE]  # d log(own c) / d log(common c)
    double slope[TILE]  # w d/dt
    double cross[TILE]  # w d2/dzdt
    double curve[TILE]  # w d2/dt2
    double c_cross[TILE]  # w d2/dtdu

cdef struct Tile:
    double z[TILE]
    double dz[TILE]  # z's change along the query's direction
    double s[TILE]
    double w[TILE]
    double value[TILE]  # w times the loss
    double slope[TILE]  # w d/dz
    double curve[TILE]  # w d2/dz2
    double cross[TILE]  # w d2/dzdu
    double c_slope[TILE]  # w d/du
    double c_curve[TILE]  # w d2/du2
    const double* variance  # of the rows' cavities, or NULL
    Frequencies* own  # or NULL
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
    tile.variance = rows.variance
    tile.own = NULL
    if rows.variance != NULL:
        tile.variance += start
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


cdef void loss_derivatives(Tile* tile, double log_c, Loss loss) noexcept nogil:
    """Also leaves in `value` what `loss_values` needs."""
    # Short loops overlap better in the processor than one long one.
    cdef vec c = splat(exp(log_c)), hidden = splat(-expm1(log_c))
    cdef const Frequencies* own = tile.own
    cdef double* small = tile.value
    cdef vec zero = splat(0.), one = splat(1.), cap = splat(SATURATION)
    cdef vec z, s, w, e, up, down, unlabeled, shared, sigma, rest, odds, q
    cdef vec du, du2, curve
    cdef Lookahead ahead = tile.ahead
    cdef Py_ssize_t i, n = tile.padded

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
        if own != NULL:
            c, hidden = load(own.c + i), load(own.hidden + i)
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
    tile.ahead = ahead


cdef void loss_values(Tile* tile, double log_c) noexcept nogil:
    cdef double overflows = 1. if log_c == 0 else 0.
    cdef vec z, linear, u = splat(log_c), zero = splat(0.), cap = splat(SATURATION)
    cdef const Frequencies* own = tile.own
    cdef Lookahead ahead = tile.ahead
    cdef Py_ssize_t i
    for i from 0 <= i < tile.padded by WIDTH:
        z = load(tile.z + i)
        look_ahead(&ahead, 8 * WIDTH)
        if own != NULL:
            u = load(own.log_c + i)
        linear = if_less(
            zero, load(tile.s + i),
            if_less(z, zero, -z, zero) - u,
            if_less(cap, z, overflows * (z - cap), zero),
        )
        linear = linear + vector_log1p(load(tile.value + i))
        store(tile.value + i, load(tile.w + i) * linear)
    tile.ahead = ahead


cdef void write_row_terms(
    const Rows* rows, const double* z, double log_c, int count, double* out
) noexcept nogil:
    """The first `count` of the vectors that `RowLoss` lists, one after another."""
    cdef Tile tile
    cdef (double*)[6] terms = [
        &tile.value[0], &tile.slope[0], &tile.c_slope[0], &tile.curve[0],
        &tile.cross[0], &tile.c_curve[0],
    ]
    cdef Py_ssize_t i, k, first, n = rows.n
    for first from 0 <= first < n by TILE:
        start_tile(&tile, rows, first, min(<Py_ssize_t> TILE, n - first))
        for i in range(tile.count):
            tile.z[i] = min(z[first + i], 1e300)  # infinity would meet a factor of 0
        loss_derivatives(&tile, log_c, RISK)
        loss_values(&tile, log_c)
        for k in range(count):
            memcpy(out + k * n + first, terms[k], tile.count * sizeof(double))
