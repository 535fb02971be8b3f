# Adding up the weight rows that arrive in one step, for both integer engines.


cdef inline void sum_rows(
    int32_t* sums, const int16_t* weights, Py_ssize_t stride, const int32_t* row, int count, int neurons,
    int narrow_count,
) noexcept nogil:
    """sums = the total of `count` rows. Up to `narrow_count` rows are known to add up within int16."""
    cdef int16_t narrow[BLOCK]
    cdef vs* partial = <vs*>narrow
    cdef vi* total = <vi*>sums
    cdef const int16_t* a = weights + row[0] * stride
    cdef const vs* b
    cdef const vs* c
    cdef int i, entry = 1, shorts = vectors_for(neurons, LANES16), vectors = vectors_for(neurons, LANES32)
    if 1 < count <= narrow_count:
        while entry + 1 < count:
            b, c = <const vs*>(weights + row[entry] * stride), <const vs*>(weights + row[entry + 1] * stride)
            for i in range(shorts):
                partial[i] = (<const vs*>a)[i] + b[i] + c[i]
            a = narrow
            entry += 2
    if entry < count:
        for i in range(vectors):
            total[i] = vi_widen(a + i * LANES32) + vi_widen(weights + row[entry] * stride + i * LANES32)
    else:
        for i in range(vectors):
            total[i] = vi_widen(a + i * LANES32)
    for entry in range(entry + 1, count):
        a = weights + row[entry] * stride
        for i in range(vectors):
            total[i] = total[i] + vi_widen(a + i * LANES32)
