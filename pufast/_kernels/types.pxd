# What a pass reads, what it is asked, and how its sums are laid out.
# m is the size of theta.

from pufast._theta cimport theta_size


cdef enum:
    TILE = 128  # rows handled at once
    PITCH = 136  # distance between a tile's columns; not 2^k, to spare the cache

cdef enum Storage:
    DENSE  # any strides
    PACKED  # tiles made beforehand by `pack`
    SPARSE  # CSR without duplicates

cdef enum TermKind:  # how one column of the data becomes columns of a basis
    CURVE  # the value, its position between the knots, and cosines of that
    MISSING  # 1 where the value is NaN
    INDICATORS  # one for each of some levels
    SCORE  # a number for each of many levels
    READY  # the value itself, which is a score already

cdef struct Term:
    TermKind kind
    Py_ssize_t column, width, size
    const double* points  # `size` rising knots or levels
    const double* values  # a position for each knot, or a score for each level
    const double* fill  # CURVE: the `width` numbers that stand for NaN

cdef enum:
    FACTORS = 3  # of a product, at most
    MOST_INDEXED = 16  # terms

cdef struct Basis:  # the terms' columns, the products, and a sum; see `basis.pxi`
    const Term* terms
    Py_ssize_t n_terms, n_products, n_shared
    Py_ssize_t indexed  # the first columns, of terms with many levels; see `levels.pxi`
    const unsigned char* is_factor  # for each of the terms' columns
    const Py_ssize_t* factors  # n_products x FACTORS of the terms' columns, or -1
    const double* means  # of those factors
    const Py_ssize_t* shared  # the terms' columns that the sum holds, if there is one

cdef struct Labelling:  # the second linear predictor; see `labelling.pxi`
    Py_ssize_t size
    const Py_ssize_t* columns  # rising; the query's own vectors are 0 there
    const double* slopes
    const double* direction
    const double* centre
    double offset  # the predictor at the centre
    double drift  # the offset's derivative in log c
    bint pooled  # the rows are case-control samples

cdef struct Rows:
    Storage storage
    Py_ssize_t n, p
    const void* data
    bint single  # data are float32
    Py_ssize_t row_stride, column_stride  # DENSE, in elements
    const double* origin  # DENSE: subtracted from every row
    const void* indices  # SPARSE
    const void* indptr
    bint long_indices
    Py_ssize_t entries
    const unsigned char* labeled
    const double* weight  # NULL for equal weights
    const double* variance  # of each row's cavity, or NULL; see `cavity.pxi`
    const Basis* basis  # or NULL. DENSE data are expanded in it, and p is its width
    const Labelling* labelling  # or NULL
    bint rough  # DENSE and PACKED: a matrix is in single precision; see `matrix.pxi`

cdef enum Output:
    VALUE  # the three scalars, and the gradient's entry for log c
    GRADIENT  # the scalars and the gradient
    HESSIAN  # those and the lower triangle of the m x m matrix
    PRODUCT  # the matrix times `direction`, in the gradient's place
    MOMENTS  # from GRADIENT_AT, m sums each of w x, w x^2 and w |x|
    SPREAD  # likewise of w, w d, w d^2 and w |d|, for d = x - theta within `direction`
    #         and if SPARSE a fifth m: the weight of the entries that are stored
    # The rest write vectors of n numbers to `out`.
    CAVITIES  # the three of `write_cavities`
    SLOPES  # the loss's, in the predictor, log c, and the labelling predictor
    PREDICTORS  # the linear predictor; the value is NaN unless all are finite
    COLUMNS  # DENSE and PACKED: the p columns

cdef enum Loss:
    RISK  # the PU risk; at c = 1 it is the logistic loss
    FISHER  # the same, with the expected Hessian
    CONCAVE  # its gradient is CCCP's linear term, X'W(1 - s)q
    SQUARES  # its gradient is X'Ws and its matrix X'WX

cdef struct Query:
    Output output
    Loss loss
    const double* theta
    const double* direction  # CAVITIES: as `write_quadratic` has it; floats if rough
    double* out

cdef enum:
    VALUE_AT = 0
    CURVATURE_AT = 1  # second derivative in the intercept
    LOG_C_CURVATURE_AT = 2
    GRADIENT_AT = 3  # the matrix follows the gradient

cdef struct Kernels:
    void (*add_rows)(
        const Rows*, const Query*, Py_ssize_t start, Py_ssize_t stop, double* sums,
        double* scratch) noexcept nogil
    void (*write_row_terms)(
        const Rows*, const double* z, double log_c, int count, double* out
    ) noexcept nogil
    void (*write_sigmoids)(const double* z, Py_ssize_t n, double* out) noexcept nogil
    void (*pack)(const Rows*, double* tiles) noexcept nogil
    bint (*cholesky)(double* matrix, Py_ssize_t m) noexcept nogil
    void (*invert)(const double* factor, double* root, Py_ssize_t m) noexcept nogil
    void (*square)(const double* root, double* out, Py_ssize_t m) noexcept nogil
    double (*dot)(const double*, const double*, Py_ssize_t) noexcept nogil
    void (*add_scaled)(double*, double, const double*, Py_ssize_t) noexcept nogil


cdef inline Py_ssize_t sums_size(Output output, Py_ssize_t p) noexcept nogil:
    cdef Py_ssize_t m = theta_size(p)
    if output == HESSIAN:
        return GRADIENT_AT + m * (m + 1)
    return GRADIENT_AT + m * (5 if output == SPREAD else 3 if output == MOMENTS else 1)


cdef inline Py_ssize_t labelling_size(
    const Rows* rows, Output output
) noexcept nogil:
    """The sums that follow the others, for k labelling columns: k of the gradient,
    then k rows of the matrix, then the k x k block where those meet."""
    cdef Py_ssize_t k = 0 if rows.labelling == NULL else rows.labelling.size
    return k * (1 + theta_size(rows.p) + k) if output == HESSIAN else k


cdef inline Py_ssize_t tile_size(Py_ssize_t p) noexcept nogil:
    return (p + 1) * PITCH  # the last column holds ones
