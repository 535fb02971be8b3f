# What the forms of the table engine share. All give the sum of docs/arithmetic.md exactly.


cdef class TableRun(IntegerRun):
    """`taps[k]` weighs an arrival k steps after it first acts; `refractory[k]` is g·R, k + 1 steps after a spike."""

    cdef const int64_t[::1] taps, refractory
    cdef int64_t threshold, lowest, highest
    cdef bint wraps

    def __init__(self, *, taps, recovery, threshold, int state_bits, bint wraps, **common):
        super().__init__(**common)
        self.taps, self.refractory, self.threshold, self.wraps = taps, recovery, threshold, wraps
        self.highest = (<int64_t>1 << (state_bits - 1)) - 1
        self.lowest = -self.highest - 1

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
