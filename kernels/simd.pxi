# The vector types are declared as scalars so that Cython passes +, - and * through to C unchanged.

cdef extern from "simd.h" nogil:
    enum:
        LANES64
        LANES32
        LANES16
        REGISTERS
    ctypedef double vd
    ctypedef float vf
    ctypedef int vi
    ctypedef short vs
    ctypedef short vs_aligned
    vd vd_all(double value)
    vf vf_all(float value)
    vi vi_all(int32_t value)
    vs vs_all(int16_t value)
    vf vf_from(vi value)
    vf vf_estimate(vf a, vf b, vf c)
    vf vf_min(vf a, vf b)
    vf vf_largest(vf a, vf b)
    vf vf_whole(vf value)
    vf vf_sqrt(vf value)
    vf vf_abs(vf value)
    vd vd_where_greater(vd left, vd right, vd then, vd otherwise)
    vs vs_wrapping_add(vs a, vs b)
    vs vs_wrapping_subtract(vs a, vs b)
    vi vi_wrapping_add(vi a, vi b)
    vi vi_wrapping_multiply(vi a, vi b)
    vi vi_multiply_pairs(vi a, vi b)
    vi vi_add_short_product(vi total, vi a, vi b)
    vi short_factor(int32_t value)
    void clear_vectors(void* memory, int vectors)
    vi vi_low_half(vs values)
    vi vi_high_half(vs values)
    void vi_store_doubles(vi value, double* to)
    int32_t pair_of(int32_t low, int32_t high)
    vi vi_widen(const int16_t* values)
    vd vd_exact_multiply_add(vd a, vd b, vd c)
    vi vi_max(vi left, vi right)
    vi vi_min(vi left, vi right)
    vd vd_max(vd left, vd right)
    vi vi_differs(vi left, vi right)
    int64_t vi_total(vi value)
    void vi_transpose_four(const vi* source, int32_t* to, Py_ssize_t stride)
    void add_products16(vf* sums, const float* left, const float* right, long count)
    float total16(const vf* sums)
    void four_dots16(const float** lefts, const float* right, long count, float* results)
    float dot16(const float* left, const float* right, long count)


cdef extern from "choices.h" nogil:
    enum:
        LIST_SPARE
    ctypedef int Choice
    Choice ALL_LANES
    Choice choose_greater(Choice among, vi left, vi right)
    Choice choose_at_least(Choice among, vf left, vf right)
    uint64_t bits_of(Choice chosen)
    Choice choice_in(const uint64_t* bits, int vector)
    Choice both(Choice a, Choice b)
    Choice either(Choice a, Choice b)
    vi vi_where(Choice chosen, vi then, vi otherwise)
    vi vi_add_where(Choice chosen, vi value, vi change)
    vf vf_where(Choice chosen, vf then, vf otherwise)
    vf vf_add_where(Choice chosen, vf value, vf change)
    ctypedef int WideChoice
    WideChoice choose_wide(vd left, vd right)
    WideChoice both_wide(WideChoice a, WideChoice b)
    uint64_t bits_of_wide(WideChoice chosen)
    vd vd_where(WideChoice chosen, vd then, vd otherwise)
    uint64_t vi_greater(vi left, vi right)
    uint64_t vf_at_least(vf left, vf right)
    uint64_t vd_at_least(vd left, vd right)
    int count_bits(uint64_t bits)
    uint64_t words_with_bit(const uint64_t* words, int bit)
    int highest_bit(uint64_t bits)
    int lowest_bit(uint64_t bits)
    int list_bits(uint64_t bits, int base, int32_t* list)


cdef extern from "processor.h" nogil:
    void prefetch(const void* address)
    unsigned flush_subnormals()
    void restore_subnormals(unsigned mode)
    bint has_avx2()
    bint has_avx512()


cdef inline int vectors_for(int count, int lanes) noexcept nogil:
    return (count + lanes - 1) // lanes


cdef inline Py_ssize_t ring_holding(Py_ssize_t entries) noexcept nogil:
    """The size of a ring buffer: a power of two, so that a mask finds an entry's place."""
    cdef Py_ssize_t ring = 1
    while ring < entries:
        ring *= 2
    return ring


def processor_supports():
    """Whether this processor runs each build, fastest first."""
    return {"avx512": has_avx512(), "avx2": has_avx2(), "portable": True}
