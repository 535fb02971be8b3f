# The table engine for any table: a convolution with vectors along time, so a narrow layer fills them too.
# Sums are whole numbers below 2^53 held in doubles, where multiplying and adding are exact. Where they provably
# fit int32, two slots are multiplied at once in int16, which is four times as fast.

cdef enum:
    # The neurons that are convolved together.
    BUNDLE = 4
    TILE = 2 * LANES64
    PAIR_TILE = 2 * LANES32


@cython.final
cdef class DirectTableRun(TableRun):
    # The block's summed inputs, by (neuron, slot).
    cdef int32_t* history
    cdef Py_ssize_t history_stride
    # A bundle's summed inputs, by (neuron, pair of slots).
    cdef int32_t* pairs
    cdef double* traces
    cdef double* recovery
    # The taps with zeros on both sides: as doubles, and in the low and the high half of an int32.
    cdef double* padded_taps
    cdef int32_t* low_taps
    cdef int32_t* high_taps
    cdef Py_ssize_t trace_stride
    cdef int largest_paired_sum
    # In a run that goes on from an earlier one: the negative steps at which each (sample, neuron) has fired.
    cdef const int64_t[::1] past_offsets
    cdef const int32_t[::1] past_steps
    cdef bint has_past

    def __init__(self, *, weights, int largest_weight, past_offsets=None, past_steps=None, **arithmetic):
        cdef Py_ssize_t k, padded
        cdef int64_t area = 1
        super().__init__(**arithmetic)
        self.prepare(weights, largest_weight, 0, 0)
        # An odd number of cache lines, or all neurons' sums of one slot would compete for a few cache sets.
        self.history_stride = vectors_for(self.schedule.most_slots, BATCH) * BATCH + CACHE_LINE // sizeof(int32_t)
        self.history = <int32_t*>self.allocate(
            vectors_for(min(self.size, self.block_size), LANES32) * LANES32 * self.history_stride * sizeof(int32_t)
        )
        self.past_offsets, self.past_steps, self.has_past = past_offsets, past_steps, past_offsets is not None
        padded = self.taps.shape[0] + 2 * PAIR_TILE
        self.pairs = <int32_t*>self.allocate(self.history_stride * BUNDLE * sizeof(int32_t))
        self.trace_stride = (vectors_for(self.steps, PAIR_TILE) + 1) * PAIR_TILE
        self.traces = <double*>self.allocate(BUNDLE * self.trace_stride * sizeof(double))
        self.padded_taps = <double*>self.allocate(padded * sizeof(double)) + PAIR_TILE
        self.low_taps = <int32_t*>self.allocate(padded * sizeof(int32_t)) + PAIR_TILE
        self.high_taps = <int32_t*>self.allocate(padded * sizeof(int32_t)) + PAIR_TILE
        self.recovery = <double*>self.allocate(self.refractory.shape[0] * sizeof(double))
        for k in range(self.taps.shape[0]):
            self.padded_taps[k] = self.taps[k]
            self.low_taps[k], self.high_taps[k] = pair_of(self.taps[k], 0), pair_of(0, self.taps[k])
            area += max(self.taps[k], -self.taps[k])
        self.largest_paired_sum = min(32767, 2147483647 // area)
        for k in range(self.refractory.shape[0]):
            self.recovery[k] = self.refractory[k]

    cdef void keep_slots(self, int slot, int first, int count) noexcept nogil:
        """Sum BATCH slots from `slot`, a multiple of that, and file them by neuron."""
        cdef int i, k, quad, end = min(slot + BATCH, self.schedule.slots)
        cdef vi four[4]
        self.sum_batch(slot, first, count)
        for i in range(vectors_for(count, LANES32)):
            for quad in range(vectors_for(end - slot, 4)):
                for k in range(4):
                    four[k] = self.sums_of(i)[(slot & (self.ring - 1)) + 4 * quad + k]
                vi_transpose_four(
                    four, self.history + i * LANES32 * self.history_stride + slot + 4 * quad, self.history_stride
                )

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef const int32_t* sums
        cdef Py_ssize_t slot, slots = self.schedule.slots, stride = self.history_stride
        cdef int bundle, lane, largest
        for slot in range(vectors_for(slots, BATCH)):
            self.keep_slots(slot * BATCH, first, count)
        for bundle in range(vectors_for(count, BUNDLE)):
            sums, largest = self.history + bundle * BUNDLE * stride, 0
            for lane in range(BUNDLE):
                for slot in range(slots):
                    largest = max(largest, sums[lane * stride + slot], -sums[lane * stride + slot])
            if largest <= self.largest_paired_sum:
                for lane in range(BUNDLE):
                    for slot in range(vectors_for(slots, 2)):
                        self.pairs[lane * stride + slot] = pair_of(sums[lane * stride + 2 * slot], sums[lane * stride + 2 * slot + 1])
                self.convolve_pairs()
            else:
                self.convolve(sums)
            for lane in range(bundle * BUNDLE, min(count, (bundle + 1) * BUNDLE)):
                self.scan(self.traces + lane % BUNDLE * self.trace_stride, first, lane)
                self.record(self.traces + lane % BUNDLE * self.trace_stride, lane)

    cdef void convolve_pairs(self) noexcept nogil:
        """As `convolve`. The half of a pair that lies outside the table is aimed at its padding of zeros."""
        cdef vi total[2 * BUNDLE]
        cdef vi early, late, drive
        cdef const int32_t* due = self.schedule.step
        cdef const vi* low
        cdef const vi* high
        cdef int tile, step, pair, lane, k, oldest = 0, newest = 0, length = self.taps.shape[0]
        cdef int slots = self.schedule.slots
        for tile in range(vectors_for(self.steps, PAIR_TILE)):
            step = tile * PAIR_TILE
            while newest < slots and due[newest] < step + PAIR_TILE:
                newest += 1
            while oldest < newest and step - due[oldest] >= length:
                oldest += 1
            for lane in range(2 * BUNDLE):
                total[lane] = vi_all(0)
            for pair in range(oldest // 2, (newest + 1) // 2):
                low = <const vi*>(self.low_taps + max(min(step - due[2 * pair], length), -<int>PAIR_TILE))
                k = step - due[2 * pair + 1] if 2 * pair + 1 < newest else length
                high = <const vi*>(self.high_taps + min(k, length))
                early, late = low[0] | high[0], low[1] | high[1]
                for lane in range(BUNDLE):
                    drive = vi_all(self.pairs[lane * self.history_stride + pair])
                    total[2 * lane] = total[2 * lane] + vi_multiply_pairs(early, drive)
                    total[2 * lane + 1] = total[2 * lane + 1] + vi_multiply_pairs(late, drive)
            for lane in range(BUNDLE):
                vi_store_doubles(total[2 * lane], self.traces + lane * self.trace_stride + step)
                vi_store_doubles(total[2 * lane + 1], self.traces + lane * self.trace_stride + step + LANES32)

    cdef void convolve(self, const int32_t* sums) noexcept nogil:
        """The input part of BUNDLE neurons' potentials, TILE steps at a time with the sums in registers."""
        cdef vd total[2 * BUNDLE]
        cdef vd early, late, drive
        cdef const int32_t* due = self.schedule.step
        cdef const vd* taps
        cdef int tile, step, slot, lane, oldest = 0, newest = 0
        for tile in range(vectors_for(self.steps, TILE)):
            step = tile * TILE
            while newest < self.schedule.slots and due[newest] < step + TILE:
                newest += 1
            while oldest < newest and step - due[oldest] >= self.taps.shape[0]:
                oldest += 1
            for lane in range(2 * BUNDLE):
                total[lane] = vd_all(0)
            for slot in range(oldest, newest):
                taps = <const vd*>(self.padded_taps + (step - due[slot]))
                early, late = taps[0], taps[1]
                for lane in range(BUNDLE):
                    drive = vd_all(sums[lane * self.history_stride + slot])
                    total[2 * lane] = vd_exact_multiply_add(early, drive, total[2 * lane])
                    total[2 * lane + 1] = vd_exact_multiply_add(late, drive, total[2 * lane + 1])
            for lane in range(BUNDLE):
                (<vd*>(self.traces + lane * self.trace_stride + step))[0] = total[2 * lane]
                (<vd*>(self.traces + lane * self.trace_stride + step))[1] = total[2 * lane + 1]

    cdef void scan(self, double* trace, int first, int lane) noexcept nogil:
        """Walk one neuron through time: narrow what overflows, fire, and add each spike's recovery."""
        cdef vd high = vd_all(min(self.threshold, self.highest + 1) if self.spiking else self.highest + 1)
        cdef vd low = vd_all(self.lowest - 1)
        cdef vd u
        cdef uint64_t bits
        cdef int64_t potential
        cdef int step = 0, latest = self.add_past_recovery(trace, first + lane) if self.has_past else NEVER
        while step < self.steps:
            u = (<vd*>(trace + step))[0]
            bits = vd_at_least(u, high) | vd_at_least(low, u)
            if not bits:
                step += LANES64
                continue
            step += lowest_bit(bits)
            if step >= self.steps:
                break
            potential = self.narrow(<int64_t>trace[step])
            trace[step] = potential
            if potential >= self.threshold and step >= self.ready[lane]:
                self.fire(step, first, lane)
                if self.on_spike == REPLACE and latest != NEVER:
                    self.add_recovery(trace, latest, step, -1)
                self.add_recovery(trace, step, step, 1)
                latest = step
            step += 1

    cdef int add_past_recovery(self, double* trace, int neuron) noexcept nogil:
        """Returns the step of the neuron's latest spike before this run, or NEVER."""
        cdef Py_ssize_t train = self.sample * self.size + neuron
        cdef Py_ssize_t spike, start = self.past_offsets[train], end = self.past_offsets[train + 1]
        if start == end:
            return NEVER
        for spike in range(end - 1 if self.on_spike == REPLACE else start, end):
            self.add_recovery(trace, self.past_steps[spike], -1, 1)
        return self.past_steps[end - 1]

    cdef inline void add_recovery(self, double* trace, int spike, int now, double sign) noexcept nogil:
        """The recovery from a spike at the step `spike`, to the steps after `now`."""
        cdef const double* recovery = self.recovery
        cdef Py_ssize_t k
        for k in range(now - spike, min(self.refractory.shape[0], self.steps - spike - 1)):
            trace[spike + 1 + k] += sign * recovery[k]

    cdef void record(self, const double* trace, int lane) noexcept nogil:
        cdef Py_ssize_t step, best = 0
        cdef double peak = trace[0]
        if self.potentials != NULL:
            for step in range(self.steps):
                self.potentials[step * self.size + lane] = trace[step]
        if self.peaks != NULL:
            for step in range(1, self.steps):
                if trace[step] > peak:
                    peak, best = trace[step], step
            self.peaks[lane], self.peak_steps[lane] = peak, best
