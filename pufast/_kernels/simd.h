/* A vector of doubles that Cython code can use with ordinary operators.
 *
 * Its width follows the compiler's flags, so one Cython source serves every
 * instruction set. Only operations that Cython cannot spell live here. MSVC has no
 * operators for vectors, so its AVX kernels are compiled as C++, which can define
 * them. Any other kernels without GNU's vector extensions get plain doubles.
 */
#ifndef PUFAST_SIMD_H
#define PUFAST_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(PUFAST_SCALAR) || !(defined(__GNUC__) || defined(__AVX2__))
#define PF_WIDTH 1
#elif defined(__AVX512F__)
#define PF_WIDTH 8
#elif defined(__AVX2__)
#define PF_WIDTH 4
#else
#define PF_WIDTH 2
#endif

/* Rows of a register block of dot products: as many as the registers hold. */
#define PF_BLOCK (PF_WIDTH == 8 ? 4 : 3)

/* The intrinsic of this name, for the full width. */
#if PF_WIDTH == 8
#define PF_MM(name) _mm512_##name
#elif PF_WIDTH == 4
#define PF_MM(name) _mm256_##name
#endif

#if PF_WIDTH > 1 && !defined(__GNUC__)
#include "operators.h"
#define pf_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T1)
#elif PF_WIDTH > 1
typedef double pf_vec __attribute__((vector_size(8 * PF_WIDTH)));
typedef uint64_t pf_bits __attribute__((vector_size(8 * PF_WIDTH)));
typedef float pf_floats __attribute__((vector_size(8 * PF_WIDTH)));
#define pf_less(a, b) ((pf_bits)((a) < (b)))
#define pf_prefetch(address) __builtin_prefetch(address, 0, 2)
#else
typedef double pf_vec;
typedef uint64_t pf_bits;
typedef float pf_floats;
#define pf_less(a, b) ((pf_bits)0 - ((a) < (b)))
#define pf_prefetch(address) ((void)0)
#endif

#if PF_WIDTH == 1 || defined(__GNUC__)
static inline pf_vec pf_splat(double x) { pf_vec zero = {0}; return x - zero; }
static inline pf_floats pf_no_floats(void) { pf_floats zero = {0}; return zero; }
static inline pf_vec pf_load(const double *x) { pf_vec v; memcpy(&v, x, sizeof v); return v; }
static inline void pf_store(double *x, pf_vec v) { memcpy(x, &v, sizeof v); }
static inline pf_bits pf_to_bits(pf_vec v) { pf_bits b; memcpy(&b, &v, sizeof b); return b; }
static inline pf_vec pf_from_bits(pf_bits b) { pf_vec v; memcpy(&v, &b, sizeof v); return v; }
#endif

static inline pf_vec pf_load_floats(const float *x) {
#if PF_WIDTH == 8
    return _mm512_cvtps_pd(_mm256_loadu_ps(x));
#elif PF_WIDTH == 4
    return _mm256_cvtps_pd(_mm_loadu_ps(x));
#else
    double lanes[PF_WIDTH];
    for (int i = 0; i < PF_WIDTH; i++) lanes[i] = x[i];
    return pf_load(lanes);
#endif
}

/* a < b ? yes : no, lane by lane. */
static inline pf_vec pf_if_less(pf_vec a, pf_vec b, pf_vec yes, pf_vec no) {
#if PF_WIDTH == 8
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), no, yes);
#elif PF_WIDTH == 4
    return _mm256_blendv_pd(no, yes, _mm256_cmp_pd(a, b, _CMP_LT_OQ));
#else
    pf_bits mask = pf_less(a, b);
    return pf_from_bits((mask & pf_to_bits(yes)) | (~mask & pf_to_bits(no)));
#endif
}

/* NaN gives `low`. */
static inline pf_vec pf_clip(pf_vec x, pf_vec low, pf_vec high) {
#if PF_WIDTH >= 4
    return PF_MM(min_pd)(PF_MM(max_pd)(x, low), high);
#else
    return pf_if_less(low, x, pf_if_less(x, high, x, high), low);
#endif
}

static inline pf_vec pf_abs(pf_vec v) { return pf_from_bits(pf_to_bits(v) << 1 >> 1); }

/* Adding PF_ROUND to a small double leaves its nearest integer in the low bits. */
#define PF_ROUND 6755399441055744.0

/* 2^k, given k + PF_ROUND. */
static inline pf_vec pf_power_of_two(pf_vec shifted) {
    return pf_from_bits((pf_to_bits(shifted) + UINT64_C(1023)) << 52);
}

/* floor(log2(v)) + PF_ROUND, for v >= 1. */
static inline pf_vec pf_exponent(pf_vec v) {
    return pf_from_bits((pf_to_bits(v) >> 52) + (UINT64_C(0x4338000000000000) - 1023));
}

static inline double pf_total(pf_vec v) {
    double lanes[PF_WIDTH];
    pf_store(lanes, v);
    for (int half = PF_WIDTH / 2; half; half /= 2)
        for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
    return lanes[0];
}

#if PF_WIDTH >= 4
static inline __m256d pf_narrow(pf_vec v) {
#if PF_WIDTH == 8
    return _mm256_add_pd(_mm512_castpd512_pd256(v), _mm512_extractf64x4_pd(v, 1));
#else
    return v;
#endif
}
#endif

/* out[k] += the total of the k-th vector. */
static inline void pf_add_totals(double *out, pf_vec a, pf_vec b, pf_vec c, pf_vec d) {
#if PF_WIDTH >= 4
    __m256d ab = _mm256_hadd_pd(pf_narrow(a), pf_narrow(b));
    __m256d cd = _mm256_hadd_pd(pf_narrow(c), pf_narrow(d));
    __m256d crossed = _mm256_permute2f128_pd(ab, cd, 0x21);
    __m256d totals = _mm256_add_pd(crossed, _mm256_blend_pd(ab, cd, 12));
    _mm256_storeu_pd(out, _mm256_add_pd(_mm256_loadu_pd(out), totals));
#else
    out[0] += pf_total(a); out[1] += pf_total(b);
    out[2] += pf_total(c); out[3] += pf_total(d);
#endif
}

/* The same for vectors of floats. */
static inline void pf_add_float_totals(double *out, pf_floats a, pf_floats b,
                                       pf_floats c, pf_floats d) {
#if PF_WIDTH >= 4
    pf_floats ab = PF_MM(add_ps)(PF_MM(unpacklo_ps)(a, b), PF_MM(unpackhi_ps)(a, b));
    pf_floats cd = PF_MM(add_ps)(PF_MM(unpacklo_ps)(c, d), PF_MM(unpackhi_ps)(c, d));
    pf_floats fours = PF_MM(shuffle_ps)(ab, cd, 0x44);
    fours = PF_MM(add_ps)(fours, PF_MM(shuffle_ps)(ab, cd, 0xee));
#if PF_WIDTH == 8
    __m256 half = _mm512_extractf32x8_ps(fours, 1);
    half = _mm256_add_ps(_mm512_castps512_ps256(fours), half);
#else
    __m256 half = fours;
#endif
    __m128 sum = _mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps(half, 1));
    _mm256_storeu_pd(out, _mm256_add_pd(_mm256_loadu_pd(out), _mm256_cvtps_pd(sum)));
#else
    pf_floats all[4] = {a, b, c, d};
    for (size_t k = 0; k < 4; k++)
        for (size_t i = 0; i < sizeof a / sizeof(float); i++)
            out[k] += ((float *)(all + k))[i];
#endif
}

/* out[j * pitch + i] = x[i * stride + j] - origin[j], for i and j below 4. */
#if PF_WIDTH >= 4
#define PF_TRANSPOSE(name, type, load)                                            \
    static inline void name(const type *x, ptrdiff_t stride, const double *origin, \
                            double *out, ptrdiff_t pitch) {                       \
        __m256d o = _mm256_loadu_pd(origin);                                      \
        __m256d a = _mm256_sub_pd(load(x), o);                                    \
        __m256d b = _mm256_sub_pd(load(x + stride), o);                           \
        __m256d c = _mm256_sub_pd(load(x + 2 * stride), o);                       \
        __m256d d = _mm256_sub_pd(load(x + 3 * stride), o);                       \
        __m256d e = _mm256_unpacklo_pd(a, b), f = _mm256_unpackhi_pd(a, b);       \
        __m256d g = _mm256_unpacklo_pd(c, d), h = _mm256_unpackhi_pd(c, d);       \
        _mm256_storeu_pd(out, _mm256_permute2f128_pd(e, g, 0x20));                \
        _mm256_storeu_pd(out + pitch, _mm256_permute2f128_pd(f, h, 0x20));        \
        _mm256_storeu_pd(out + 2 * pitch, _mm256_permute2f128_pd(e, g, 0x31));    \
        _mm256_storeu_pd(out + 3 * pitch, _mm256_permute2f128_pd(f, h, 0x31));    \
    }
#else
#define PF_TRANSPOSE(name, type, load)                                            \
    static inline void name(const type *x, ptrdiff_t stride, const double *origin, \
                            double *out, ptrdiff_t pitch) {                       \
        for (int j = 0; j < 4; j++)                                               \
            for (int i = 0; i < 4; i++)                                           \
                out[j * pitch + i] = x[i * stride + j] - origin[j];               \
    }
#endif
#define PF_LOAD_FLOATS(x) _mm256_cvtps_pd(_mm_loadu_ps(x))
PF_TRANSPOSE(pf_transpose_doubles, double, _mm256_loadu_pd)
PF_TRANSPOSE(pf_transpose_floats, float, PF_LOAD_FLOATS)

#endif
