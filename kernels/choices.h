/* A choice of lanes, and operations on the chosen ones: how a kernel fires some neurons without a branch. */
#ifndef NEUROSNN_CHOICES_H
#define NEUROSNN_CHOICES_H

#include "simd.h"

#if VECTOR_BYTES == 64

typedef __mmask16 Choice;
#define ALL_LANES ((Choice)0xffff)

/* Those of the lanes `among` in which the comparison holds. */
static inline Choice choose_greater(Choice among, vi left, vi right) {
    return _mm512_mask_cmpgt_epi32_mask(among, (__m512i)left, (__m512i)right);
}
static inline Choice choose_at_least(Choice among, vf left, vf right) {
    return _mm512_mask_cmp_ps_mask(among, left, right, _CMP_GE_OQ);
}

/* Bit i says whether lane i is chosen. */
static inline uint64_t bits_of(Choice chosen) { return chosen; }

/* The other way round, for one of the vectors that a word of bits covers. */
static inline Choice choice_in(const uint64_t *bits, int vector) {
    Choice chosen;
    memcpy(&chosen, (const char *)bits + vector * sizeof chosen, sizeof chosen);
    return chosen;
}

static inline Choice both(Choice a, Choice b) { return _kand_mask16(a, b); }
static inline Choice either(Choice a, Choice b) { return _kor_mask16(a, b); }

static inline vi vi_where(Choice chosen, vi then, vi otherwise) {
    return (vi)_mm512_mask_mov_epi32((__m512i)otherwise, chosen, (__m512i)then);
}
static inline vi vi_add_where(Choice chosen, vi value, vi change) {
    return (vi)_mm512_mask_add_epi32((__m512i)value, chosen, (__m512i)value, (__m512i)change);
}
static inline vf vf_where(Choice chosen, vf then, vf otherwise) { return _mm512_mask_mov_ps(otherwise, chosen, then); }
static inline vf vf_add_where(Choice chosen, vf value, vf change) { return _mm512_mask_add_ps(value, chosen, value, change); }

#else

/* A chosen lane has all its bits set. */
typedef vi Choice;
#define ALL_LANES vi_all(-1)

static inline Choice choose_greater(Choice among, vi left, vi right) { return among & (left > right); }
static inline Choice choose_at_least(Choice among, vf left, vf right) { return among & (vi)(left >= right); }

static inline uint64_t bits_of(Choice chosen) {
#if VECTOR_BYTES == 32
    return (uint64_t)_mm256_movemask_ps((__m256)chosen);
#elif defined(__x86_64__)
    return (uint64_t)_mm_movemask_ps((__m128)chosen);
#else
    const vi bits = chosen & (vi){1, 2, 4, 8};
#ifdef NEON
    return vaddvq_u32((uint32x4_t)bits);
#else
    return (uint64_t)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
#endif
}

static inline Choice choice_in(const uint64_t *bits, int vector) {
#if VECTOR_BYTES == 32
    const vi lanes = {1, 2, 4, 8, 16, 32, 64, 128};
#else
    const vi lanes = {1, 2, 4, 8};
#endif
    return (vi_all((int32_t)(*bits >> vector * LANES32)) & lanes) == lanes;
}

static inline Choice both(Choice a, Choice b) { return a & b; }
static inline Choice either(Choice a, Choice b) { return a | b; }

static inline vi vi_where(Choice chosen, vi then, vi otherwise) {
#if VECTOR_BYTES == 32
    return (vi)_mm256_blendv_ps((__m256)otherwise, (__m256)then, (__m256)chosen);
#elif defined(NEON)
    return (vi)vbslq_s32((uint32x4_t)chosen, (int32x4_t)then, (int32x4_t)otherwise);
#else
    return (chosen & then) | (~chosen & otherwise);
#endif
}
static inline vi vi_add_where(Choice chosen, vi value, vi change) { return vi_wrapping_add(value, chosen & change); }
static inline vf vf_where(Choice chosen, vf then, vf otherwise) { return (vf)vi_where(chosen, (vi)then, (vi)otherwise); }
static inline vf vf_add_where(Choice chosen, vf value, vf change) { return value + (vf)(chosen & (vi)change); }

#endif

/* The same for 64-bit lanes: those in which left >= right. */
#if VECTOR_BYTES == 64

typedef __mmask8 WideChoice;
static inline WideChoice choose_wide(vd left, vd right) { return _mm512_cmp_pd_mask(left, right, _CMP_GE_OQ); }
static inline WideChoice both_wide(WideChoice a, WideChoice b) { return _kand_mask8(a, b); }
static inline uint64_t bits_of_wide(WideChoice chosen) { return chosen; }
static inline vd vd_where(WideChoice chosen, vd then, vd otherwise) { return _mm512_mask_mov_pd(otherwise, chosen, then); }

#else

typedef vl WideChoice;
static inline WideChoice choose_wide(vd left, vd right) { return (vl)(left >= right); }
static inline WideChoice both_wide(WideChoice a, WideChoice b) { return a & b; }
static inline vd vd_where(WideChoice chosen, vd then, vd otherwise) { return (vd)vi_where((vi)chosen, (vi)then, (vi)otherwise); }

static inline uint64_t bits_of_wide(WideChoice chosen) {
#if VECTOR_BYTES == 32
    return (uint64_t)_mm256_movemask_pd((__m256d)chosen);
#elif defined(__x86_64__)
    return (uint64_t)_mm_movemask_pd((__m128d)chosen);
#else
    const vl bits = chosen & (vl){1, 2};
#ifdef NEON
    return vaddvq_u64((uint64x2_t)bits);
#else
    return (uint64_t)(bits[0] | bits[1]);
#endif
#endif
}

#endif

/* Comparisons that give their choice as bits. */
static inline uint64_t vi_greater(vi left, vi right) { return bits_of(choose_greater(ALL_LANES, left, right)); }
static inline uint64_t vf_at_least(vf left, vf right) { return bits_of(choose_at_least(ALL_LANES, left, right)); }
static inline uint64_t vd_at_least(vd left, vd right) { return bits_of_wide(choose_wide(left, right)); }

/* Bit i of the result is that bit of words[i], for a vector of words. */
static inline uint64_t words_with_bit(const uint64_t *words, int bit) {
#if VECTOR_BYTES == 64
    return _mm512_test_epi64_mask(_mm512_loadu_si512(words), _mm512_set1_epi64((long long)(UINT64_C(1) << bit)));
#else
    return bits_of_wide(-(*(const vl *)words >> bit & 1));
#endif
}

static inline int count_bits(uint64_t bits) { return __builtin_popcountll(bits); }
static inline int highest_bit(uint64_t bits) { return 63 - __builtin_clzll(bits); }
static inline int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

/* The most entries that `list_bits` writes beyond those that count. */
#define LIST_SPARE 16

/* Lists the set bits' positions, plus `base`, and returns their count. It always writes several entries, because a
 * loop over just the few that are set would end on a mispredicted branch. */
static inline int list_bits(uint64_t bits, int base, int32_t *list) {
    const int count = count_bits(bits);
#if VECTOR_BYTES == 64
    const __m512i positions = _mm512_set_epi64(0x3f3e3d3c3b3a3938, 0x3736353433323130, 0x2f2e2d2c2b2a2928, 0x2726252423222120,
                                               0x1f1e1d1c1b1a1918, 0x1716151413121110, 0x0f0e0d0c0b0a0908, 0x0706050403020100);
    if (count <= LANES32) {
        *(vi *)list = (vi)_mm512_cvtepu8_epi32(_mm512_castsi512_si128(_mm512_maskz_compress_epi8(bits, positions))) + base;
        return count;
    }
#endif
    /* Without `volatile`, GCC gathers the four into a vector, which is slower. */
    volatile int32_t *next = list;
    do {
        for (int entry = 0; entry < 4; entry++, bits &= bits - 1) *next++ = base + lowest_bit(bits | UINT64_C(1) << 63);
    } while (bits);
    return count;
}

#endif
