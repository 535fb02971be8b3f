/* Vector types and the few operations that C has no operator for.
 *
 * The kernels are compiled once per instruction set, and the flags of that build choose the width here.
 * Every helper but vf_estimate gives the same bits at every width. */
#ifndef NEUROSNN_SIMD_H
#define NEUROSNN_SIMD_H

#include <stddef.h>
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
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEON
#endif

#if VECTOR_BYTES == 64 || defined(NEON)
#define REGISTERS 32
#else
#define REGISTERS 16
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
typedef int16_t vs_aligned __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vs_half VECTOR(int16_t, VECTOR_BYTES / 2);
typedef float vf_quad VECTOR(float, 16);

static inline vd vd_all(double value) { return value - (vd){0}; }
static inline vf vf_all(float value) { return value - (vf){0}; }
static inline vi vi_all(int32_t value) { return value - (vi){0}; }
static inline vs vs_all(int16_t value) { return value - (vs){0}; }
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
#elif defined(NEON)
    const int16x8_t left = (int16x8_t)a, right = (int16x8_t)b;
    return (vi)vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right));
#else
    const vi sign = vi_all(0x8000);
    return (((a & 0xffff) ^ sign) - sign) * (((b & 0xffff) ^ sign) - sign) + (a >> 16) * (b >> 16);
#endif
}

/* total + a * b, where a and b fit int16. `b` comes from `short_factor`. */
static inline vi vi_add_short_product(vi total, vi a, vi b) {
#if defined(__AVX512VNNI__)
    return (vi)_mm512_dpwssd_epi32((__m512i)total, (__m512i)b, (__m512i)a);
#elif defined(__x86_64__)
    return vi_wrapping_add(total, vi_multiply_pairs(a, b));
#else
    return vi_wrapping_add(total, vi_wrapping_multiply(a, b));
#endif
}

static inline vi short_factor(int32_t value) {
#if defined(__x86_64__)
    value &= 0xffff;
#endif
    return vi_all(value);
}

/* The compiler would turn a plain loop into a string instruction, which is slow to start. */
static inline void clear_vectors(void *memory, int vectors) {
    for (int i = 0; i < vectors; i++) ((volatile vi *)memory)[i] = vi_all(0);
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
#elif defined(NEON)
    return (vi)vmovl_s16(vld1_s16(values));
#elif defined(__x86_64__)
    const __m128i half = _mm_loadl_epi64((const __m128i *)values);
    return (vi)_mm_unpacklo_epi16(half, half) >> 16;
#else
    return __builtin_convertvector(*(const vs_half *)values, vi);
#endif
}

static inline vi vi_low_half(vs values) {
#if VECTOR_BYTES == 64
    return (vi)_mm512_cvtepi16_epi32(_mm512_castsi512_si256((__m512i)values));
#elif VECTOR_BYTES == 32
    return (vi)_mm256_cvtepi16_epi32(_mm256_castsi256_si128((__m256i)values));
#else
    return vi_widen((const int16_t *)&values);
#endif
}

static inline vi vi_high_half(vs values) {
#if VECTOR_BYTES == 64
    return (vi)_mm512_cvtepi16_epi32(_mm512_extracti64x4_epi64((__m512i)values, 1));
#elif VECTOR_BYTES == 32
    return (vi)_mm256_cvtepi16_epi32(_mm256_extracti128_si256((__m256i)values, 1));
#elif defined(NEON)
    return (vi)vmovl_high_s16((int16x8_t)values);
#else
    return vi_widen((const int16_t *)&values + LANES32);
#endif
}

/* Rounded to whole numbers in the thread's rounding mode, for sizes below 2^31. */
static inline vf vf_whole(vf value) {
#if VECTOR_BYTES == 64
    return _mm512_roundscale_ps(value, _MM_FROUND_CUR_DIRECTION | _MM_FROUND_NO_EXC);
#elif VECTOR_BYTES == 32
    return _mm256_round_ps(value, _MM_FROUND_CUR_DIRECTION | _MM_FROUND_NO_EXC);
#elif defined(__x86_64__)
    return _mm_cvtepi32_ps(_mm_cvtps_epi32(value));
#elif defined(NEON)
    return (vf)vrndiq_f32((float32x4_t)value);
#else
    for (int lane = 0; lane < LANES32; lane++) value[lane] = __builtin_nearbyintf(value[lane]);
    return value;
#endif
}

/* a * b + c, for whole numbers below 2^53 only: there the fused and the plain form are both exact. */
static inline vd vd_exact_multiply_add(vd a, vd b, vd c) {
#ifdef X86
    return X86(fmadd_pd)(a, b, c);
#elif defined(NEON)
    return (vd)vfmaq_f64((float64x2_t)c, (float64x2_t)a, (float64x2_t)b);
#else
    return a * b + c;
#endif
}

/* a * b + c, fused where the processor can. Only where both forms are exact, or for estimates whose error is bounded. */
static inline vf vf_estimate(vf a, vf b, vf c) {
#ifdef X86
    return X86(fmadd_ps)(a, b, c);
#elif defined(NEON)
    return (vf)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
#else
    return a * b + c;
#endif
}

static inline vf vf_min(vf a, vf b) {
#ifdef X86
    return X86(min_ps)(a, b);
#else
    /* NEON's own minimum differs from this for NaN and for the sign of zero. */
    return (vf)((vi)b ^ (((vi)a ^ (vi)b) & (a < b)));
#endif
}

static inline vf vf_sqrt(vf value) {
#ifdef X86
    return X86(sqrt_ps)(value);
#else
    for (int lane = 0; lane < LANES32; lane++) value[lane] = __builtin_sqrtf(value[lane]);
    return value;
#endif
}

/* The larger size of the two, for finite values. */
static inline vf vf_largest(vf a, vf b) {
#if VECTOR_BYTES == 64
    return _mm512_range_ps(a, b, 0x0b);
#elif VECTOR_BYTES == 32
    return _mm256_max_ps(vf_abs(a), vf_abs(b));
#elif defined(__x86_64__)
    return _mm_max_ps(vf_abs(a), vf_abs(b));
#elif defined(NEON)
    return (vf)vmaxq_f32((float32x4_t)vf_abs(a), (float32x4_t)vf_abs(b));
#else
    return -vf_min(-vf_abs(a), -vf_abs(b));
#endif
}

#ifdef X86
#define X86_INTEGER(name, left, right) (vi) X86(name)((vx)(left), (vx)(right))
typedef long long vx __attribute__((vector_size(VECTOR_BYTES)));
static inline vi vi_max(vi left, vi right) { return X86_INTEGER(max_epi32, left, right); }
static inline vi vi_min(vi left, vi right) { return X86_INTEGER(min_epi32, left, right); }
#elif defined(NEON)
static inline vi vi_max(vi left, vi right) { return (vi)vmaxq_s32((int32x4_t)left, (int32x4_t)right); }
static inline vi vi_min(vi left, vi right) { return (vi)vminq_s32((int32x4_t)left, (int32x4_t)right); }
#else
static inline vi vi_max(vi left, vi right) { return right ^ ((left ^ right) & (left > right)); }
static inline vi vi_min(vi left, vi right) { return left ^ ((left ^ right) & (left > right)); }
#endif

static inline vd vd_max(vd left, vd right) {
#ifdef X86
    return X86(max_pd)(left, right);
#elif defined(__x86_64__)
    return _mm_max_pd(left, right);
#else
    return vd_where_greater(left, right, left, right);
#endif
}

/* 1 in each lane where the two differ. */
static inline vi vi_differs(vi left, vi right) { return (left != right) & 1; }

static inline int64_t vi_total(vi value) {
    int64_t total = 0;
    for (int lane = 0; lane < LANES32; lane++) total += value[lane];
    return total;
}

/* From four vectors to four values for each lane: to[lane * stride + k] = from[k][lane]. */
static inline void vi_transpose_four(const vi *from, int32_t *to, ptrdiff_t stride) {
#ifdef X86
    const vi low01 = X86_INTEGER(unpacklo_epi32, from[0], from[1]), high01 = X86_INTEGER(unpackhi_epi32, from[0], from[1]);
    const vi low23 = X86_INTEGER(unpacklo_epi32, from[2], from[3]), high23 = X86_INTEGER(unpackhi_epi32, from[2], from[3]);
    const vi quads[4] = {X86_INTEGER(unpacklo_epi64, low01, low23), X86_INTEGER(unpackhi_epi64, low01, low23),
                         X86_INTEGER(unpacklo_epi64, high01, high23), X86_INTEGER(unpackhi_epi64, high01, high23)};
    for (int lane = 0; lane < LANES32; lane++) memcpy(to + lane * stride, (const char *)&quads[lane % 4] + lane / 4 * 16, 16);
#elif defined(NEON)
    const int32x4x2_t first = vtrnq_s32((int32x4_t)from[0], (int32x4_t)from[1]);
    const int32x4x2_t second = vtrnq_s32((int32x4_t)from[2], (int32x4_t)from[3]);
    for (int lane = 0; lane < 2; lane++) {
        vst1q_s32(to + lane * stride, vcombine_s32(vget_low_s32(first.val[lane]), vget_low_s32(second.val[lane])));
        vst1q_s32(to + (lane + 2) * stride, vcombine_s32(vget_high_s32(first.val[lane]), vget_high_s32(second.val[lane])));
    }
#else
    for (int lane = 0; lane < LANES32; lane++)
        for (int k = 0; k < 4; k++) to[lane * stride + k] = from[k][lane];
#endif
}

/* Sixteen partial sums in one fixed order, so a dot product rounds alike at every width. */
static inline void add_products16(vf *sums, const float *left, const float *right, long count) {
    vf totals[16 / LANES32];
    for (int part = 0; part < 16 / LANES32; part++) totals[part] = sums[part];
#pragma GCC unroll 4
    for (long at = 0; at < count; at += 16)
        for (int part = 0; part < 16 / LANES32; part++)
            totals[part] += ((const vf *)(left + at))[part] * ((const vf *)(right + at))[part];
    for (int part = 0; part < 16 / LANES32; part++) sums[part] = totals[part];
}

static inline float total16(const vf *sums) {
    const vf_quad *quads = (const vf_quad *)sums;
    vf_quad total = (quads[0] + quads[2]) + (quads[1] + quads[3]);
    return (total[0] + total[2]) + (total[1] + total[3]);
}

/* Four at once, because each alone would wait for its own additions. */
static inline void four_dots16(const float *const *lefts, const float *right, long count, float *results) {
    vf sums[4][16 / LANES32] = {{{0}}};
    for (long at = 0; at < count; at += 16)
        for (int dot = 0; dot < 4; dot++)
            for (int part = 0; part < 16 / LANES32; part++)
                sums[dot][part] += ((const vf *)(lefts[dot] + at))[part] * ((const vf *)(right + at))[part];
    for (int dot = 0; dot < 4; dot++) results[dot] = total16(sums[dot]);
}

static inline float dot16(const float *left, const float *right, long count) {
    vf sums[16 / LANES32] = {{0}};
    add_products16(sums, left, right, count);
    return total16(sums);
}

#endif
