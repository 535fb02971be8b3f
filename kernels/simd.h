/* Vector types and the few operations that C has no operator for.
 *
 * The kernels are compiled once per instruction set, and the flags of that build choose the width here.
 * Every helper gives the same bits at every width. */
#ifndef NEUROSNN_SIMD_H
#define NEUROSNN_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
#else
#define VECTOR_BYTES 16
#endif

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define LANES64 (VECTOR_BYTES / 8)
#define LANES32 (VECTOR_BYTES / 4)
#define LANES16 (VECTOR_BYTES / 2)

/* Element alignment and may_alias let any pointer into an array be read as a vector. */
#define VECTOR(type, bytes) __attribute__((vector_size(bytes), aligned(sizeof(type)), may_alias))
typedef double vd VECTOR(double, VECTOR_BYTES);
typedef float vf VECTOR(float, VECTOR_BYTES);
typedef int64_t vl VECTOR(int64_t, VECTOR_BYTES);
typedef int32_t vi VECTOR(int32_t, VECTOR_BYTES);
typedef int16_t vs VECTOR(int16_t, VECTOR_BYTES);
typedef int16_t vs_half VECTOR(int16_t, VECTOR_BYTES / 2);
typedef float vf_quad VECTOR(float, 16);

static inline vd vd_all(double value) { return value - (vd){0}; }
static inline vf vf_all(float value) { return value - (vf){0}; }
static inline vi vi_all(int32_t value) { return value - (vi){0}; }
static inline vf vf_from(vi value) { return __builtin_convertvector(value, vf); }
static inline vf vf_abs(vf value) { return (vf)((vi)value & INT32_MAX); }

static inline vd vd_where_greater(vd left, vd right, vd then, vd otherwise) {
    vl chosen = (vl)(left > right);
    return (vd)((chosen & (vl)then) | (~chosen & (vl)otherwise));
}

/* LANES32 int16 values, sign-extended. */
static inline vi vi_widen(const int16_t *values) {
#if VECTOR_BYTES == 64
    return (vi)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)values));
#elif VECTOR_BYTES == 32
    return (vi)_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)values));
#else
    return __builtin_convertvector(*(const vs_half *)values, vi);
#endif
}

/* a * b + c, for whole numbers below 2^53 only: there the fused and the plain form are both exact. */
static inline vd vd_exact_multiply_add(vd a, vd b, vd c) {
#ifdef X86
    return X86(fmadd_pd)(a, b, c);
#else
    return a * b + c;
#endif
}

/* Bit i of the result says whether lane i of left >= lane i of right. */
static inline uint64_t vd_at_least(vd left, vd right) {
#if VECTOR_BYTES == 64
    return _mm512_cmp_pd_mask(left, right, _CMP_GE_OQ);
#elif VECTOR_BYTES == 32
    return (uint64_t)_mm256_movemask_pd((__m256d)(left >= right));
#else
    vl bits = (vl)(left >= right) & (vl){1, 2};
    return (uint64_t)(bits[0] | bits[1]);
#endif
}

static inline uint64_t vf_at_least(vf left, vf right) {
#if VECTOR_BYTES == 64
    return _mm512_cmp_ps_mask(left, right, _CMP_GE_OQ);
#elif VECTOR_BYTES == 32
    return (uint64_t)_mm256_movemask_ps((__m256)(left >= right));
#else
    vi bits = (vi)(left >= right) & (vi){1, 2, 4, 8};
    return (uint64_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

static inline uint64_t vi_greater(vi left, vi right) {
#if VECTOR_BYTES == 64
    return _mm512_cmpgt_epi32_mask((__m512i)left, (__m512i)right);
#elif VECTOR_BYTES == 32
    return (uint64_t)_mm256_movemask_ps((__m256)(left > right));
#else
    vi bits = (left > right) & (vi){1, 2, 4, 8};
    return (uint64_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

#ifdef X86
#define X86_INTEGER(name, left, right) (vi) X86(name)((vx)(left), (vx)(right))
typedef long long vx __attribute__((vector_size(VECTOR_BYTES)));
static inline vi vi_max(vi left, vi right) { return X86_INTEGER(max_epi32, left, right); }
static inline vi vi_min(vi left, vi right) { return X86_INTEGER(min_epi32, left, right); }
#else
static inline vi vi_max(vi left, vi right) { return right ^ ((left ^ right) & (left > right)); }
static inline vi vi_min(vi left, vi right) { return left ^ ((left ^ right) & (left > right)); }
#endif

/* 1 in each lane where the two differ. */
static inline vi vi_differs(vi left, vi right) { return (left != right) & 1; }

static inline int64_t vi_total(vi value) {
    int64_t total = 0;
    for (int lane = 0; lane < LANES32; lane++) total += value[lane];
    return total;
}

/* Sixteen partial sums in one fixed order, so a dot product rounds alike at every width. */
static inline float dot16(const float *left, const float *right, long count) {
    vf sums[16 / LANES32] = {{0}};
    for (long at = 0; at < count; at += 16)
        for (int part = 0; part < 16 / LANES32; part++)
            sums[part] += ((const vf *)(left + at))[part] * ((const vf *)(right + at))[part];
    const vf_quad *quads = (const vf_quad *)sums;
    vf_quad total = (quads[0] + quads[2]) + (quads[1] + quads[3]);
    return (total[0] + total[2]) + (total[1] + total[3]);
}

static inline int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

/* Decaying states end up subnormal, which many x86 processors handle a hundred times slower. */
#if defined(__x86_64__)
static inline unsigned flush_subnormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
static inline void restore_subnormals(unsigned mode) { _mm_setcsr(mode); }
static inline int has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}
static inline int has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#else
static inline unsigned flush_subnormals(void) { return 0; }
static inline void restore_subnormals(unsigned mode) { (void)mode; }
static inline int has_avx2(void) { return 0; }
static inline int has_avx512(void) { return 0; }
#endif

#endif
