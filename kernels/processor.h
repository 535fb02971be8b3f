/* What the processor can run, and how it treats subnormal numbers. */
#ifndef NEUROSNN_PROCESSOR_H
#define NEUROSNN_PROCESSOR_H

#include <stdint.h>

static inline void prefetch(const void *address) { __builtin_prefetch(address, 0, 2); }

/* Decaying states end up subnormal, which many x86 processors handle a hundred times slower. So the kernels take
 * subnormal operands and results as zero. Arm does not need the speed, but must give the same numbers. */

#if defined(__x86_64__)

#include <cpuid.h>
#include <immintrin.h>

static inline unsigned flush_subnormals(void) {
    const unsigned flush_results = 1u << 15, flush_operands = 1u << 6, mode = _mm_getcsr();
    _mm_setcsr(mode | flush_results | flush_operands);
    return mode;
}

static inline void restore_subnormals(unsigned mode) { _mm_setcsr(mode); }

/* __builtin_cpu_supports would do this, but needs a runtime library that clang-cl does not link by default. */
static inline int has_features(unsigned features_b, unsigned features_c, unsigned saved_registers) {
    const unsigned basic_features = bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT;
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic_features) != basic_features) return 0;
    /* The operating system has to save the wide registers too. */
    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & saved_registers) != saved_registers) return 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & features_b) == features_b && (c & features_c) == features_c;
}

static inline int has_avx2(void) { return has_features(bit_AVX2 | bit_BMI | bit_BMI2, 0, 0x06); }

static inline int has_avx512(void) {
    return has_avx2() && has_features(bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL, bit_AVX512VNNI | bit_AVX512VBMI2, 0xe6);
}

#else

#if defined(__aarch64__)
static inline void restore_subnormals(unsigned mode) { __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory"); }

static inline unsigned flush_subnormals(void) {
    const unsigned flush_operands_and_results = 1u << 24;
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    restore_subnormals((unsigned)mode | flush_operands_and_results);
    return (unsigned)mode;
}
#else
static inline unsigned flush_subnormals(void) { return 0; }
static inline void restore_subnormals(unsigned mode) { (void)mode; }
#endif

static inline int has_avx2(void) { return 0; }
static inline int has_avx512(void) { return 0; }

#endif
#endif
