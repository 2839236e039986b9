/* For simd.h: AVX vectors, with the operators that GNU's extensions would give them. */

#define PF_VECTOR(type, native)                   \
    struct type {                                 \
        native lanes;                             \
        type() = default;                         \
        type(native v) : lanes(v) {}              \
        operator native() const { return lanes; } \
    };
#if PF_WIDTH == 8
PF_VECTOR(pf_vec, __m512d) PF_VECTOR(pf_floats, __m512) PF_VECTOR(pf_bits, __m512i)
static inline pf_bits pf_to_bits(pf_vec v) { return _mm512_castpd_si512(v); }
static inline pf_vec pf_from_bits(pf_bits b) { return _mm512_castsi512_pd(b); }
#define pf_splat_bits _mm512_set1_epi64
#else
PF_VECTOR(pf_vec, __m256d) PF_VECTOR(pf_floats, __m256) PF_VECTOR(pf_bits, __m256i)
static inline pf_bits pf_to_bits(pf_vec v) { return _mm256_castpd_si256(v); }
static inline pf_vec pf_from_bits(pf_bits b) { return _mm256_castsi256_pd(b); }
#define pf_splat_bits _mm256_set1_epi64x
#endif
static inline pf_vec pf_splat(double x) { return PF_MM(set1_pd)(x); }
static inline pf_floats pf_no_floats(void) { return PF_MM(setzero_ps)(); }
static inline pf_vec pf_load(const double *x) { return PF_MM(loadu_pd)(x); }
static inline void pf_store(double *x, pf_vec v) { PF_MM(storeu_pd)(x, v); }

#define PF_OPERATOR(type, number, sign, name, splat)                                   \
    static inline type operator sign(type a, type b) { return PF_MM(name)(a, b); }     \
    static inline type operator sign(type a, number b) { return a sign type(splat(b)); } \
    static inline type operator sign(number a, type b) { return type(splat(a)) sign b; }
PF_OPERATOR(pf_vec, double, +, add_pd, PF_MM(set1_pd))
PF_OPERATOR(pf_vec, double, -, sub_pd, PF_MM(set1_pd))
PF_OPERATOR(pf_vec, double, *, mul_pd, PF_MM(set1_pd))
PF_OPERATOR(pf_vec, double, /, div_pd, PF_MM(set1_pd))
PF_OPERATOR(pf_floats, float, +, add_ps, PF_MM(set1_ps))
PF_OPERATOR(pf_floats, float, *, mul_ps, PF_MM(set1_ps))
PF_OPERATOR(pf_bits, uint64_t, +, add_epi64, pf_splat_bits)
static inline pf_vec operator-(pf_vec v) { return PF_MM(xor_pd)(v, PF_MM(set1_pd)(-0.)); }
static inline pf_bits operator<<(pf_bits b, int n) { return PF_MM(slli_epi64)(b, n); }
static inline pf_bits operator>>(pf_bits b, int n) { return PF_MM(srli_epi64)(b, n); }
