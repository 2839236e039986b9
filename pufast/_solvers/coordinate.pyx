"""Coordinate descent on a quadratic plus an L1 term: one proximal Newton step.

Sweeps find which coordinates are zero and the signs of the rest. Between sweeps,
conjugate gradients minimise over that face, which sweeps alone do slowly when
columns are correlated.
"""

import numpy as np

from pufast._loss import row_loss
from pufast._theta import LOG_C

from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memset

from pufast._kernels.runtime cimport doubles, kernels, poll_signals
from pufast._theta cimport is_held_at_bound, log_c_limit


cdef class Curvature:
    """The Hessian H for `size` coordinates, which end with the intercept and log c.

    A step d is kept as its image: `image_size` numbers, all 0 for no step. Touching
    every coordinate once takes about `cost` nanoseconds.
    """

    cdef Py_ssize_t size, image_size
    cdef object diagonal
    cdef double cost

    cdef void add(self, double* image, Py_ssize_t j, double amount) noexcept nogil:
        """d[j] += amount."""

    cdef double read(self, const double* image, Py_ssize_t j) noexcept nogil:
        """Entry j of H d."""
        return 0


cdef class MatrixCurvature(Curvature):
    """H itself, for few columns. The image is H d."""

    cdef object matrix
    cdef const double* entries

    def __init__(self, matrix):
        self.size = self.image_size = len(matrix)
        self.matrix, self.diagonal = matrix, matrix.diagonal().copy()
        self.entries = doubles(matrix, self.size * self.size)
        self.cost = 0.3 * matrix.size

    cdef void add(self, double* image, Py_ssize_t j, double amount) noexcept nogil:
        kernels().add_scaled(image, amount, self.entries + j * self.size, self.size)

    cdef double read(self, const double* image, Py_ssize_t j) noexcept nogil:
        return image[j]


cdef enum:  # what follows the rows in a column image
    INTERCEPT_STEP  # on the uncentred columns
    LOG_C_STEP
    INTERCEPT_PRODUCT
    LOG_C_PRODUCT
    SCALARS


cdef class ColumnCurvature(Curvature):
    """H as the columns themselves: a Fortran-ordered array, or CSC, of float64.

    A column is standardised implicitly, as (column - shift) * inverse_scale. The
    image holds each row's curvature times its change, less the part all rows share,
    so a coordinate costs as much as its column has non-zeros.
    """

    cdef object owned
    cdef Py_ssize_t n
    cdef const double* data
    cdef const Py_ssize_t* starts
    cdef const Py_ssize_t* rows  # NULL if dense
    cdef const double* inverse
    cdef const double* shift
    cdef const double* curve
    cdef double* with_intercept  # H's last two rows, for the uncentred columns
    cdef double* with_log_c

    def __init__(self, design, columns, inverse_scale, shift, theta):
        cdef Py_ssize_t j, n = columns.shape[0], k = columns.shape[1]
        cdef const Py_ssize_t[::1] starts, rows = None
        if isinstance(columns, np.ndarray):
            data, starts = columns.ravel("F"), np.arange(k + 1, dtype=np.intp) * n
        else:
            data, starts = columns.data, np.asarray(columns.indptr, dtype=np.intp)
            rows = np.asarray(columns.indices, dtype=np.intp)
            self.rows = &rows[0]
        self.n, self.size, self.image_size = n, k + 2, n + SCALARS
        self.data, self.starts = doubles(data, starts[k]), &starts[0]
        self.inverse, self.shift = doubles(inverse_scale, k), doubles(shift, k)
        self.cost = 2. * starts[k] + 10 * k

        z, block = self.predictor(theta), design.block
        loss = row_loss(z, block.labeled, theta[LOG_C], block.weight)
        curve, cross = loss.dz2 / design.weight, loss.dzdu / design.weight
        borders, self.diagonal = np.empty((2, k + 2)), np.empty(k + 2)
        borders[:, k:] = [
            [curve.sum(), cross.sum()], [cross.sum(), loss.du2.sum() / design.weight]
        ]
        self.owned = data, starts, rows, inverse_scale, shift, curve, borders
        self.curve = doubles(curve, n)
        self.with_intercept = doubles(borders, 2 * (k + 2))
        self.with_log_c = self.with_intercept + k + 2

        cdef double* diagonal = doubles(self.diagonal, k + 2)
        cdef const double* mixed = doubles(cross, n)
        with nogil:
            for j in range(k):
                diagonal[j] = self.measure(j, mixed)
        diagonal[k], diagonal[k + 1] = self.with_intercept[k], self.with_log_c[k + 1]

    cdef predictor(self, theta):
        cdef Py_ssize_t j, k = self.size - 2
        cdef const double* b = doubles(theta, k + 2)
        cdef double intercept = b[k]
        for j in range(k):
            intercept -= b[j] * self.inverse[j] * self.shift[j]
        result, ones = np.full(self.n, intercept), np.ones(self.n)
        cdef double* z = doubles(result, self.n)
        cdef const double* factors = doubles(ones, self.n)
        with nogil:
            for j in range(k):
                if b[j] != 0:
                    self.add_column(j, b[j] * self.inverse[j], factors, z)
        return result

    cdef double measure(self, Py_ssize_t j, const double* cross) noexcept nogil:
        """Set column j's borders, and return its diagonal entry."""
        cdef Py_ssize_t at, i, first = self.starts[j]
        cdef double x, plain = 0, mixed = 0, square = 0, shift = self.shift[j]
        for at in range(first, self.starts[j + 1]):
            i = at - first if self.rows == NULL else self.rows[at]
            x = self.data[at]
            plain += self.curve[i] * x
            square += self.curve[i] * x * x
            mixed += cross[i] * x
        self.with_intercept[j], self.with_log_c[j] = plain, mixed
        square += shift * (shift * self.with_intercept[self.size - 2] - 2 * plain)
        return square * self.inverse[j] * self.inverse[j]

    cdef void add_column(
        self, Py_ssize_t j, double amount, const double* factors, double* out
    ) noexcept nogil:
        """out += amount * factors * column j."""
        cdef const double* x = self.data + self.starts[j]
        cdef const Py_ssize_t* rows
        cdef Py_ssize_t at, count = self.starts[j + 1] - self.starts[j]
        if self.rows == NULL:
            for at in range(count):
                out[at] += amount * x[at] * factors[at]
        else:
            rows = self.rows + self.starts[j]
            for at in range(count):
                out[rows[at]] += amount * x[at] * factors[rows[at]]

    cdef double gather(self, Py_ssize_t j, const double* values) noexcept nogil:
        """Column j . values."""
        cdef const double* x = self.data + self.starts[j]
        cdef Py_ssize_t at, count = self.starts[j + 1] - self.starts[j]
        if self.rows == NULL:
            return kernels().dot(x, values, count)
        cdef const Py_ssize_t* rows = self.rows + self.starts[j]
        cdef double even = 0, odd = 0
        for at in range(1, count, 2):
            even += x[at - 1] * values[rows[at - 1]]
            odd += x[at] * values[rows[at]]
        if count % 2:
            even += x[count - 1] * values[rows[count - 1]]
        return even + odd

    cdef void add(self, double* image, Py_ssize_t j, double amount) noexcept nogil:
        cdef Py_ssize_t k = self.size - 2
        cdef double* scalars = image + self.n
        if j < k:
            amount *= self.inverse[j]
            self.add_column(j, amount, self.curve, image)
            self.add(image, k, -amount * self.shift[j])
        else:
            scalars[INTERCEPT_STEP + j - k] += amount
        scalars[<int> INTERCEPT_PRODUCT] += amount * self.with_intercept[j]
        scalars[<int> LOG_C_PRODUCT] += amount * self.with_log_c[j]

    cdef double read(self, const double* image, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t k = self.size - 2
        cdef const double* scalars = image + self.n
        if j >= k:
            return scalars[INTERCEPT_PRODUCT + j - k]
        return self.inverse[j] * (
            self.gather(j, image)
            + self.with_intercept[j] * scalars[<int> INTERCEPT_STEP]
            + self.with_log_c[j] * scalars[<int> LOG_C_STEP]
            - self.shift[j] * scalars[<int> INTERCEPT_PRODUCT]
        )


cdef inline double distance(double x, double slope, double lasso) noexcept nogil:
    """From 0 to the subdifferential in one coordinate."""
    return max(fabs(slope) - lasso, 0.) if x == 0 else fabs(slope + copysign(lasso, x))


def distances(theta, gradient, lasso, free):
    """Each free coordinate's distance to the subdifferential, given c <= 1."""
    cdef Py_ssize_t j, m = len(theta)
    result = np.empty(m)
    cdef double* out = doubles(result, m)
    cdef const double* x = doubles(theta, m)
    cdef const double* slope = doubles(gradient, m)
    cdef const double* l1 = doubles(lasso, m)
    cdef const double* moves = doubles(free, m)
    for j in range(m):
        out[j] = distance(x[j], slope[j], l1[j]) if moves[j] else 0.
    if is_held_at_bound(x[m - 1], slope[m - 1]):
        out[m - 1] = 0
    return result


cdef class CoordinateDescent:
    """Minimise gradient . d + d' (H + ridge) d / 2 + lasso . |x|, for x = start + d.

    The last coordinate is log c, which has a ceiling.
    """

    cdef Curvature curvature
    cdef object owned, point
    cdef Py_ssize_t m, passes, max_passes
    cdef const double* start
    cdef const double* gradient
    cdef const double* lasso
    cdef const double* ridge
    cdef const double* free
    cdef const double* diagonal
    cdef double* x
    cdef double* image  # of x - start
    cdef double* probe  # the image of `direction`
    cdef double* scale  # the preconditioner; 0 off the face
    cdef double* residual
    cdef double* direction
    cdef double* product
    cdef double* before
    cdef double ceiling, gain, most_gain, unpolled
    cdef bint convex
    cdef readonly double shortfall

    def __init__(self, Curvature curvature, start, gradient, lasso, ridge, free):
        cdef Py_ssize_t m = curvature.size
        self.curvature, self.m, self.point = curvature, m, start.copy()
        work = np.zeros(5 * m + 2 * curvature.image_size)
        self.owned = start, gradient, lasso, ridge, free, work
        self.start, self.gradient = doubles(start, m), doubles(gradient, m)
        self.lasso, self.ridge = doubles(lasso, m), doubles(ridge, m)
        self.free, self.diagonal = doubles(free, m), doubles(curvature.diagonal, m)
        self.x, self.scale = doubles(self.point, m), doubles(work, work.size)
        self.residual, self.direction = self.scale + m, self.scale + 2 * m
        self.product, self.before = self.scale + 3 * m, self.scale + 4 * m
        self.image = self.scale + 5 * m
        self.probe = self.image + curvature.image_size
        self.ceiling = log_c_limit(self.start[m - 1])

    def solve(self, double tol, double most_gain, Py_ssize_t max_passes):
        """The point reached, and whether the quadratic seemed convex on the way.

        Stops within `tol` of the subdifferential, or after `max_passes` sweeps and
        products. A fall of more than `most_gain` is taken as a sign that there is no
        minimum. `shortfall` is then a lower bound on the ridge that is missing.
        """
        self.convex, self.most_gain, self.max_passes = True, most_gain, max_passes
        with nogil:
            while self.sweep() > tol and self.may_go_on():
                self.search_face(tol)
                if not self.may_go_on():
                    break
        return self.point, self.convex and self.gain <= most_gain

    cdef bint may_go_on(self) noexcept nogil:
        return (
            self.convex and self.gain <= self.most_gain
            and self.passes < self.max_passes
        )

    cdef int count_pass(self) except -1 nogil:
        self.passes += 1
        return poll_signals(self.curvature.cost, &self.unpolled)

    cdef inline double slope(self, Py_ssize_t j) noexcept nogil:
        return (
            self.gradient[j] + self.ridge[j] * (self.x[j] - self.start[j])
            + self.curvature.read(self.image, j)
        )

    cdef double sweep(self) except -1 nogil:
        """Minimise in each coordinate in turn; returns the largest distance met."""
        cdef Py_ssize_t j, u = self.m - 1
        cdef double x, slope, gap, curve, pull, new, worst = 0
        self.count_pass()
        for j in range(self.m):
            if not self.free[j]:
                continue
            x, slope = self.x[j], self.slope(j)
            gap = distance(x, slope, self.lasso[j])
            if gap == 0 or (j == u and x >= self.ceiling and slope < 0):
                continue
            curve = self.diagonal[j] + self.ridge[j]
            if not curve > 0:
                self.convex, self.shortfall = False, max(self.shortfall, -curve)
                continue
            pull = x - slope / curve
            new = copysign(max(fabs(pull) - self.lasso[j] / curve, 0.), pull) + 0.
            if j == u:
                new = min(new, self.ceiling)
            self.curvature.add(self.image, j, new - x)
            self.x[j] = new
            self.gain -= (new - x) * (slope + curve * (new - x) / 2)
            self.gain -= self.lasso[j] * (fabs(new) - fabs(x))
            worst = max(worst, gap)
        return worst

    cdef int search_face(self, double tol) except -1 nogil:
        """Conjugate gradients with the signs fixed, as far as the face's edge."""
        cdef Py_ssize_t j, edge, m = self.m
        cdef double size, earlier = INFINITY, worst, curve, length, room
        self.enter_face()
        while self.may_go_on():
            size = worst = 0
            for j in range(m):
                size += self.scale[j] * self.residual[j] * self.residual[j]
                worst = max(worst, fabs(self.residual[j]))
            if not (worst > tol / 2 and size > 0):
                break
            for j in range(m):
                self.direction[j] *= size / earlier
                self.direction[j] -= self.scale[j] * self.residual[j]
            earlier, curve = size, self.multiply()
            if not curve > 0:
                length = kernels().dot(self.direction, self.direction, m)
                self.convex, self.shortfall = False, -curve / length
                break
            room = self.room(&edge)
            length = min(size / curve, room)
            self.gain += length * (size - length * curve / 2)
            for j in range(m):
                self.x[j] += length * self.direction[j]
                self.residual[j] += length * self.product[j]
            if length == room:
                self.x[edge] = self.ceiling if edge == m - 1 else 0.
                break
        for j in range(m):
            if self.x[j] != self.before[j]:
                self.curvature.add(self.image, j, self.x[j] - self.before[j])
        return 0

    cdef void enter_face(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef bint held
        for j in range(self.m):
            self.before[j] = self.x[j]
            self.scale[j] = self.residual[j] = self.direction[j] = self.product[j] = 0
            if j == self.m - 1:
                held = self.x[j] >= self.ceiling
            else:
                held = self.x[j] == 0 and self.lasso[j] > 0
            if self.free[j] and not held and self.diagonal[j] + self.ridge[j] > 0:
                self.scale[j] = 1 / (self.diagonal[j] + self.ridge[j])
                self.residual[j] = self.slope(j) + copysign(self.lasso[j], self.x[j])

    cdef double multiply(self) except? -1 nogil:
        """Set `product` on the face, and return the curvature along `direction`."""
        cdef Py_ssize_t j
        cdef double curve = 0
        self.count_pass()
        memset(self.probe, 0, self.curvature.image_size * sizeof(double))
        for j in range(self.m):
            if self.scale[j]:
                self.curvature.add(self.probe, j, self.direction[j])
        for j in range(self.m):
            if self.scale[j]:
                self.product[j] = self.curvature.read(self.probe, j)
                self.product[j] += self.ridge[j] * self.direction[j]
                curve += self.direction[j] * self.product[j]
        return curve

    cdef double room(self, Py_ssize_t* edge) noexcept nogil:
        """How far `direction` stays on the face, and the coordinate that ends it."""
        cdef Py_ssize_t j, u = self.m - 1
        cdef double room = INFINITY
        edge[0] = u
        if self.direction[u] > 0:
            room = (self.ceiling - self.x[u]) / self.direction[u]
        for j in range(u):
            if self.lasso[j] > 0 and self.x[j] * self.direction[j] < 0:
                if -self.x[j] / self.direction[j] < room:
                    room, edge[0] = -self.x[j] / self.direction[j], j
        return room
