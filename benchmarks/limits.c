/* Prints what one core can do in a nanosecond: vector additions, and bytes read from the second-level cache and from
 * memory. Then the bytes in a vector. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#ifdef __x86_64__
#define KEEP(value) __asm__ volatile("" : "+x"(value))
#else
#define KEEP(value) __asm__ volatile("" : "+w"(value))
#endif

typedef unsigned vector __attribute__((vector_size(VECTOR_BYTES)));

static double now_ns(void) { return 1e9 * (double)clock() / CLOCKS_PER_SEC; }

static double additions_per_ns(void) {
    const long rounds = 20000000;
    vector totals[12] = {{0}}, step = {1};
    const double start_ns = now_ns();
    for (long round = 0; round < rounds; round++)
        for (int i = 0; i < 12; i++) {
            totals[i] += step;
            KEEP(totals[i]);
        }
    return 12.0 * rounds / (now_ns() - start_ns);
}

static double bytes_per_ns(size_t bytes, int passes) {
    vector *memory = aligned_alloc(64, bytes), totals[4] = {{0}};
    if (!memory) exit(1);
    memset(memory, 1, bytes);
    const double start_ns = now_ns();
    for (int pass = 0; pass < passes; pass++)
        for (size_t at = 0; at < bytes / sizeof(vector); at += 4)
            for (int i = 0; i < 4; i++) {
                totals[i] += ((volatile vector *)memory)[at + i];
                KEEP(totals[i]);
            }
    const double elapsed_ns = now_ns() - start_ns;
    free(memory);
    return (double)bytes * passes / elapsed_ns;
}

int main(void) {
    printf("%f %f %f %d\n", additions_per_ns(), bytes_per_ns(1 << 18, 20000), bytes_per_ns(1 << 28, 4), VECTOR_BYTES);
    return 0;
}
