# What the integer engines share: the sum of the weight rows that arrive in each slot.

cdef enum:
    # Slots summed at a time, ahead of the steps that use them.
    CHUNK = 16
    # The most arrivals in a slot that are summed in int16, which also bounds the scratch for a chunk.
    MOST_NARROW = 255
    # An odd number of vectors, or all neurons' sums of one slot would compete for a few cache sets.
    SUM_STRIDE = 17


cdef class IntegerRun(LayerRun):
    """`sums` holds one chunk, by (vector of neurons, slot, lane)."""

    cdef const int16_t[:, ::1] weights
    cdef vi* sums
    cdef int16_t* totals
    cdef int narrow_count

    cdef set_weights(self, weights, int largest_weight):
        self.weights, self.narrow_count = weights, min(<int>MOST_NARROW, 32767 // largest_weight)
        self.sums = <vi*>self.allocate(BLOCK * SUM_STRIDE * sizeof(int32_t))
        self.totals = <int16_t*>self.allocate((CHUNK * MOST_NARROW + 1) * LANES16 * sizeof(int16_t))

    @cython.final
    cdef void sum_chunk(self, int slot, int first, int count) noexcept nogil:
        """Fill `sums` for CHUNK slots from `slot`, a multiple of CHUNK."""
        cdef const int32_t* start = self.schedule.start + slot
        cdef const int32_t* row = self.schedule.row + start[0]
        cdef const int16_t* weights = &self.weights[0, first]
        cdef Py_ssize_t stride = self.weights.shape[1], entry
        cdef int i, k, busiest = 0, slots = min(<int>CHUNK, self.schedule.slots - slot), arrivals = start[slots] - start[0]
        cdef vi* sums = self.sums
        cdef vs* totals = <vs*>self.totals
        cdef vs running, difference
        cdef vi total
        for k in range(slots):
            busiest = max(busiest, start[k + 1] - start[k])
        if busiest > self.narrow_count:
            for k in range(slots):
                for i in range(vectors_for(count, LANES32)):
                    total = vi_all(0)
                    for entry in range(start[k] - start[0], start[k + 1] - start[0]):
                        total = total + vi_widen(weights + row[entry] * stride + i * LANES32)
                    sums[i * SUM_STRIDE + k] = total
            return
        # A running total over the whole chunk, wrapping in int16, whose differences are the slots' sums. No branch
        # then depends on how many spikes a slot has, which a processor cannot predict.
        for i in range(vectors_for(count, LANES16)):
            running = totals[0]
            for entry in range(arrivals):
                running = vs_wrapping_add(running, (<const vs*>(weights + row[entry] * stride))[i])
                totals[entry + 1] = running
            for k in range(slots):
                difference = vs_wrapping_subtract(totals[start[k + 1] - start[0]], totals[start[k] - start[0]])
                sums[2 * i * SUM_STRIDE + k] = vi_widen(<const int16_t*>&difference)
                sums[(2 * i + 1) * SUM_STRIDE + k] = vi_widen(<const int16_t*>&difference + LANES32)
