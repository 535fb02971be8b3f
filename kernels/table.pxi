# What the forms of the table engine share. All give the sum of docs/arithmetic.md exactly.


cdef class TableRun(IntegerRun):
    """`taps[k]` weighs an arrival k steps after it first acts; `refractory[k]` is g·R, k + 1 steps after a spike."""

    cdef const int64_t[::1] taps, refractory
    cdef int64_t threshold, lowest, highest
    cdef bint wraps
    # By neuron, the summed input of the latest `ring` slots.
    cdef int32_t* history
    cdef Py_ssize_t ring, history_stride

    def __init__(
        self, *, weights, int largest_weight, taps, recovery, threshold, int state_bits, bint wraps, **common,
    ):
        super().__init__(**common)
        self.taps, self.refractory, self.threshold, self.wraps = taps, recovery, threshold, wraps
        self.highest = (<int64_t>1 << (state_bits - 1)) - 1
        self.lowest = -self.highest - 1
        self.set_weights(weights, largest_weight)

    cdef make_history(self, bint keeps_every_slot):
        self.ring = CHUNK
        while self.ring < self.schedule.most_slots and (keeps_every_slot or self.ring < self.taps.shape[0] + CHUNK):
            self.ring *= 2
        self.history_stride = self.ring + CHUNK
        self.history = <int32_t*>self.allocate(
            vectors_for(min(self.size, <int>BLOCK), LANES32) * LANES32 * self.history_stride * sizeof(int32_t)
        )

    @cython.final
    cdef void keep_chunk(self, int slot, int first, int count) noexcept nogil:
        """Sum a chunk, and file it by neuron: an exact sum then reads a few cache lines, and not one for each term."""
        cdef int i, k
        cdef int32_t* history = self.history + (slot & (self.ring - 1))
        self.sum_chunk(slot, first, count)
        for i in range(vectors_for(count, LANES32)):
            for k in range(CHUNK // 4):
                vi_transpose_four(
                    self.sums + i * SUM_STRIDE + 4 * k, history + i * LANES32 * self.history_stride + 4 * k, self.history_stride
                )

    @cython.final
    cdef inline int64_t fitted(self, int64_t total) noexcept nogil:
        if self.wraps:
            return ((total - self.lowest) & (self.highest - self.lowest)) + self.lowest
        return max(self.lowest, min(total, self.highest))

    @cython.final
    cdef inline int64_t narrow(self, int64_t total) noexcept nogil:
        if self.lowest <= total <= self.highest:
            return total
        self.overflows += 1
        return self.fitted(total)
