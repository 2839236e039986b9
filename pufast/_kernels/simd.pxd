# Cython sees `vec` as a double, so arithmetic on it reads as usual; the C compiler
# sees a vector. Make one from a number with `splat`, never by assignment.

cdef extern from "simd.h" nogil:
    ctypedef double vec "pf_vec"
    ctypedef float floats "pf_floats"  # as many as fill a `vec`

    enum:
        WIDTH "PF_WIDTH"
        BLOCK "PF_BLOCK"
    const double ROUND "PF_ROUND"

    vec splat "pf_splat"(double x)
    floats no_floats "pf_no_floats"()
    vec load "pf_load"(const double* x)
    vec load_floats "pf_load_floats"(const float* x)
    void store "pf_store"(double* x, vec v)
    vec if_less "pf_if_less"(vec a, vec b, vec yes, vec no)
    vec clip "pf_clip"(vec x, vec low, vec high)
    vec absolute "pf_abs"(vec v)
    vec power_of_two "pf_power_of_two"(vec shifted)
    vec exponent "pf_exponent"(vec v)
    double total "pf_total"(vec v)
    void add_totals "pf_add_totals"(double* out, vec a, vec b, vec c, vec d)
    void add_float_totals "pf_add_float_totals"(
        double* out, floats a, floats b, floats c, floats d)
    void prefetch "pf_prefetch"(const void* address)
    void transpose_doubles "pf_transpose_doubles"(
        const double* x, Py_ssize_t stride, const double* origin, double* out,
        Py_ssize_t pitch)
    void transpose_floats "pf_transpose_floats"(
        const float* x, Py_ssize_t stride, const double* origin, double* out,
        Py_ssize_t pitch)
