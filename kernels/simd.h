/* Vector types and the few operations that C has no operator for.
 *
 * The kernels are compiled once per instruction set, and the flags of that build choose the width here.
 * Every helper but vf_estimate gives the same bits at every width. */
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

typedef uint16_t vs_unsigned VECTOR(uint16_t, VECTOR_BYTES);
static inline vs vs_wrapping_add(vs a, vs b) { return (vs)((vs_unsigned)a + (vs_unsigned)b); }
static inline vs vs_wrapping_subtract(vs a, vs b) { return (vs)((vs_unsigned)a - (vs_unsigned)b); }

typedef uint32_t vi_unsigned VECTOR(uint32_t, VECTOR_BYTES);
static inline vi vi_wrapping_add(vi a, vi b) { return (vi)((vi_unsigned)a + (vi_unsigned)b); }
static inline vi vi_wrapping_multiply(vi a, vi b) { return (vi)((vi_unsigned)a * (vi_unsigned)b); }

/* Each lane holds two int16 values: low * low + high * high. */
static inline vi vi_multiply_pairs(vi a, vi b) {
#if VECTOR_BYTES == 64
    return (vi)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 32
    return (vi)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
    return (vi)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    const vi sign = vi_all(0x8000);
    return (((a & 0xffff) ^ sign) - sign) * (((b & 0xffff) ^ sign) - sign) + (a >> 16) * (b >> 16);
#endif
}

static inline void vi_store_doubles(vi value, double *to) {
    for (int lane = 0; lane < LANES32; lane++) to[lane] = value[lane];
}

static inline int32_t pair_of(int32_t low, int32_t high) { return (int32_t)((uint16_t)low | (uint32_t)high << 16); }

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

/* a * b + c, fused where the processor can. Only for estimates whose error is bounded, never for a result. */
static inline vf vf_estimate(vf a, vf b, vf c) {
#ifdef X86
    return X86(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
}

static inline vf vf_min(vf a, vf b) {
#ifdef X86
    return X86(min_ps)(a, b);
#else
    return (vf)((vi)b ^ (((vi)a ^ (vi)b) & (a < b)));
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

/* From four vectors to four values for each lane: to[lane * stride + k] = from[k][lane]. */
static inline void vi_transpose_four(const vi *from, int32_t *to, long stride) {
#ifdef X86
    const vi low01 = X86_INTEGER(unpacklo_epi32, from[0], from[1]), high01 = X86_INTEGER(unpackhi_epi32, from[0], from[1]);
    const vi low23 = X86_INTEGER(unpacklo_epi32, from[2], from[3]), high23 = X86_INTEGER(unpackhi_epi32, from[2], from[3]);
    const vi quads[4] = {X86_INTEGER(unpacklo_epi64, low01, low23), X86_INTEGER(unpackhi_epi64, low01, low23),
                         X86_INTEGER(unpacklo_epi64, high01, high23), X86_INTEGER(unpackhi_epi64, high01, high23)};
    for (int lane = 0; lane < LANES32; lane++) memcpy(to + lane * stride, (const char *)&quads[lane % 4] + lane / 4 * 16, 16);
#else
    for (int lane = 0; lane < LANES32; lane++)
        for (int k = 0; k < 4; k++) to[lane * stride + k] = from[k][lane];
#endif
}

/* Sixteen partial sums in one fixed order, so a dot product rounds alike at every width. */
static inline void add_products16(vf *sums, const float *left, const float *right, long count) {
    for (long at = 0; at < count; at += 16)
        for (int part = 0; part < 16 / LANES32; part++)
            sums[part] += ((const vf *)(left + at))[part] * ((const vf *)(right + at))[part];
}

static inline float total16(const vf *sums) {
    const vf_quad *quads = (const vf_quad *)sums;
    vf_quad total = (quads[0] + quads[2]) + (quads[1] + quads[3]);
    return (total[0] + total[2]) + (total[1] + total[3]);
}

static inline float dot16(const float *left, const float *right, long count) {
    vf sums[16 / LANES32] = {{0}};
    add_products16(sums, left, right, count);
    return total16(sums);
}

static inline int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

/* Lists the set bits' positions, plus `base`, and returns their count. It always writes four entries, because a
 * loop over just the few that are set would end on a mispredicted branch. */
static inline int list_bits(uint64_t bits, int base, int32_t *list) {
    const int count = __builtin_popcountll(bits);
    int done = 0;
    do {
        for (int entry = 0; entry < 4; entry++, bits &= bits - 1)
            list[done++] = base + __builtin_ctzll(bits | UINT64_C(1) << 63);
    } while (bits);
    return count;
}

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
