/* What this processor and this build can do. */
#ifndef PUFAST_PLATFORM_H
#define PUFAST_PLATFORM_H

#if defined(_WIN32) && (defined(_M_AMD64) || defined(__x86_64__))
#include <intrin.h>
#ifdef __GNUC__
__attribute__((target("xsave")))
#endif
/* Whether there are FMA and these features of CPUID's leaf 7, and whether the system
 * saves these registers. */
static inline int pf_has(int features, unsigned registers) {
    int first[4], seventh[4], fma_and_xsave = 1 << 12 | 1 << 27;
    __cpuid(first, 1);
    __cpuidex(seventh, 7, 0);
    return (first[2] & fma_and_xsave) == fma_and_xsave
        && (seventh[1] & features) == features && (_xgetbv(0) & registers) == registers;
}
#define pf_has_avx2() pf_has(1 << 5, 0x6)
/* MSVC may use all of F, DQ, CD, BW and VL. */
#define pf_has_avx512() pf_has((int)0xd0030000, 0xe6)
#elif defined(__x86_64__)
#define pf_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define pf_has_avx512() \
    (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
#else
#define pf_has_avx2() 0
#define pf_has_avx512() 0
#endif

#ifdef _OPENMP
#include <omp.h>
#define PF_OPENMP 1
#define pf_max_threads() omp_get_max_threads()
#define pf_nanoseconds() (1e9 * omp_get_wtime())
#else
#define PF_OPENMP 0
#define pf_max_threads() 1
#define pf_nanoseconds() 0.0
#endif

#ifndef PUFAST_NO_OPENMP /* which says that the build was asked to have no threads */
#define PUFAST_NO_OPENMP 0
#endif

/* The cores that OpenMP binds its threads to, or 0 if it binds none. */
#if defined(_OPENMP) && _OPENMP >= 201307
#define pf_bound_cores() (omp_get_proc_bind() ? omp_get_num_procs() : 0)
#else
#define pf_bound_cores() 0
#endif

#endif
