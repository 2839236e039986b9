/* What this processor and this build can do. */
#ifndef PUFAST_PLATFORM_H
#define PUFAST_PLATFORM_H

#if defined(__GNUC__) && defined(__x86_64__)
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

/* The cores that OpenMP binds its threads to, or 0 if it binds none. */
#if defined(_OPENMP) && _OPENMP >= 201307
#define pf_bound_cores() (omp_get_proc_bind() ? omp_get_num_procs() : 0)
#else
#define pf_bound_cores() 0
#endif

#endif
