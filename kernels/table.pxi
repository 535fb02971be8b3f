# What the two lookup-table engines share. Both give the sum of docs/arithmetic.md exactly.

cdef enum:
    # One line more than a block, so that a column of summed inputs spreads over the cache's sets.
    SUM_STRIDE = BLOCK + 16


cdef class TableRun(LayerRun):
    """`taps[k]` weighs an arrival k steps after it first acts; `refractory[k]` is g·R, k + 1 steps after a spike."""

    cdef const int16_t[:, ::1] weights
    cdef const int64_t[::1] taps, refractory
    cdef int64_t threshold, lowest, highest
    cdef int narrow_count
    cdef bint wraps

    def __init__(self, common, arithmetic):
        cdef int state_bits, largest_weight
        super().__init__(*common)
        self.weights, largest_weight, self.taps, self.refractory, self.threshold, state_bits, self.wraps = arithmetic
        self.highest = (<int64_t>1 << (state_bits - 1)) - 1
        self.lowest = -self.highest - 1
        self.narrow_count = 32767 // max(largest_weight, 1)

    @cython.final
    cdef inline void sum_slot(self, int32_t* sums, int slot, int first, int count) noexcept nogil:
        cdef const int32_t* start = self.schedule.start
        sum_rows(
            sums, &self.weights[0, first], self.weights.shape[1], self.schedule.row + start[slot],
            start[slot + 1] - start[slot], count, self.narrow_count,
        )

    @cython.final
    cdef inline int64_t narrow(self, int64_t total) noexcept nogil:
        if self.lowest <= total <= self.highest:
            return total
        self.overflows += 1
        if self.wraps:
            return ((total - self.lowest) & (self.highest - self.lowest)) + self.lowest
        return self.highest if total > self.highest else self.lowest
