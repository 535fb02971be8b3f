# The vector types are declared as scalars so that Cython passes +, - and * through to C unchanged.

cdef extern from "simd.h" nogil:
    enum:
        LANES64
        LANES32
        LANES16
    ctypedef double vd
    ctypedef float vf
    ctypedef int vi
    ctypedef short vs
    vd vd_all(double value)
    vf vf_all(float value)
    vi vi_all(int32_t value)
    vf vf_from(vi value)
    vf vf_estimate(vf a, vf b, vf c)
    vf vf_min(vf a, vf b)
    vf vf_abs(vf value)
    vd vd_where_greater(vd left, vd right, vd then, vd otherwise)
    vs vs_wrapping_add(vs a, vs b)
    vs vs_wrapping_subtract(vs a, vs b)
    vi vi_wrapping_add(vi a, vi b)
    vi vi_wrapping_multiply(vi a, vi b)
    vi vi_multiply_pairs(vi a, vi b)
    void vi_store_doubles(vi value, double* to)
    int32_t pair_of(int32_t low, int32_t high)
    int list_bits(uint64_t bits, int base, int32_t* list)
    vi vi_widen(const int16_t* values)
    vd vd_exact_multiply_add(vd a, vd b, vd c)
    uint64_t vd_at_least(vd left, vd right)
    uint64_t vf_at_least(vf left, vf right)
    uint64_t vi_greater(vi left, vi right)
    vi vi_max(vi left, vi right)
    vi vi_min(vi left, vi right)
    vi vi_differs(vi left, vi right)
    int64_t vi_total(vi value)
    void vi_transpose_four(const vi* source, int32_t* to, long stride)
    void add_products16(vf* sums, const float* left, const float* right, long count)
    float total16(const vf* sums)
    float dot16(const float* left, const float* right, long count)
    int lowest_bit(uint64_t bits)
    unsigned flush_subnormals()
    void restore_subnormals(unsigned mode)
    bint has_avx2()
    bint has_avx512()


cdef inline int vectors_for(int count, int lanes) noexcept nogil:
    return (count + lanes - 1) // lanes


def processor_supports():
    """Whether this processor runs each build, fastest first."""
    return {"avx512": has_avx512(), "avx2": has_avx2(), "portable": True}
