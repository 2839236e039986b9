from pufast._solvers.quadratic cimport Quadratic
from pufast._solvers.solver cimport SecantSolver


cdef class Newton(SecantSolver):
    cdef Quadratic model
    cdef double* hessian
    cdef double* free
    cdef double* work
    cdef double radius  # of the trust region
    cdef double hessian_price  # in gradients; 0 if it is cheap
    cdef public bint final_hessian, rough
    cdef bint stays  # the last step is not taken, so `here` has the result's sums
    cdef bint has_guess  # `hessian` was given for the next solve
    cdef bint has_start  # and so was `here`
    cdef bint exact  # `hessian` is from here; if not, `here` has the expected curvature
    cdef bint factored  # the factor and the secants since then make `hessian`
    cdef bint clipped  # the bound on c shortened `step`

    cdef void guess(self, const double* hessian, const double* sums) noexcept nogil
    cdef double near(self) noexcept nogil
    cdef bint needs_detour(self) noexcept nogil
    cdef int take_detour(self, double* theta) except -1 with gil
    cdef bint hessian_pays(self, double, double, double, bint) noexcept nogil
    cdef bint judge_step(self, double, double, double) noexcept nogil
    cdef bint update_step(self) noexcept nogil
    cdef bint propose(self, const double* theta) noexcept nogil
    cdef int evaluate(self, const double* theta, bint hessian) except -1 nogil
    cdef void accept(self, bint hessian) noexcept nogil
    cdef int start_at(self, const double* theta, bint hessian) except -1 nogil
    cdef void update_bfgs(self) noexcept nogil
