# The leaky integer engine: a current and a potential that leak each step, by rules that a profile gives.

cdef struct Decay:
    # Either x − max(x >> shift, min(x, 1)), or (x·keep + offset) >> shift.
    bint multiplies, fits
    int shift
    vi keep, amount, low_mask, offset, negative_offset


cdef struct Register:
    bint wraps
    vi lowest, highest, span_mask


cdef inline Decay make_decay(int bits, int amount, int offset, int negative_offset, int64_t largest) noexcept nogil:
    cdef Decay rule
    rule.multiplies = bits > 0
    rule.fits, rule.amount = (largest + 1) * amount + (1 << bits) < 2147483647, vi_all(amount)
    rule.shift = bits if bits else amount
    rule.keep, rule.low_mask = vi_all((1 << bits) - amount), vi_all((1 << bits) - 1)
    rule.offset, rule.negative_offset = vi_all(offset), vi_all(negative_offset)
    return rule


cdef inline vi decayed(vi x, const Decay* rule) noexcept nogil:
    if not rule.multiplies:
        return x - vi_max(x >> rule.shift, vi_min(x, vi_all(1)))
    if rule.fits:
        return x + ((rule.offset + ((x >> 31) & rule.negative_offset) - x * rule.amount) >> rule.shift)
    # The product needs more than 32 bits, so the high and the low part of x are multiplied apart.
    return (x >> rule.shift) * rule.keep + (
        ((x & rule.low_mask) * rule.keep + rule.offset + ((x >> 31) & rule.negative_offset)) >> rule.shift
    )


cdef inline Register make_register(bint wraps, int lowest, int highest) noexcept nogil:
    cdef Register cell
    cell.wraps = wraps
    cell.lowest, cell.highest, cell.span_mask = vi_all(lowest), vi_all(highest), vi_all(highest - lowest)
    return cell


cdef inline vi stored(vi x, const Register* cell, vi* overflows) noexcept nogil:
    cdef vi fitted
    if cell.wraps:
        fitted = ((x - cell.lowest) & cell.span_mask) + cell.lowest
    else:
        fitted = vi_min(vi_max(x, cell.lowest), cell.highest)
    overflows[0] = overflows[0] + vi_differs(x, fitted)
    return fitted


@cython.final
cdef class LeakyRun(IntegerRun):
    """docs/arithmetic.md gives the order within a step. Potentials are recorded as the chip leaves them.

    Its three registers are the potential, the current and the excess on the threshold.
    """

    cdef int32_t[:, :, ::1] currents
    cdef int weight_shift, most_spikes, threshold, fires_above
    cdef int decay_bits, offset, negative_offset, current_decay, potential_decay, adaptation_decay, adaptation_step
    cdef int current_lowest, current_highest, potential_lowest, potential_highest
    cdef bint current_wraps, potential_wraps, add_first, clamp_increment, with_currents
    cdef int32_t* state

    def __init__(
        self, *, weights, int largest_weight, currents, weight_shift, most_spikes, threshold, strict,
        decay_bits, offset, negative_offset, current_decay, potential_decay, adaptation_decay, adaptation_step,
        current_lowest, current_highest, current_wraps, potential_lowest, potential_highest, potential_wraps,
        add_first, clamp_increment, **common,
    ):
        super().__init__(**common)
        self.set_weights(weights, largest_weight)
        self.weight_shift = weight_shift
        self.currents, self.with_currents = currents, currents is not None
        self.most_spikes, self.threshold, self.fires_above = most_spikes, threshold, threshold - (not strict)
        self.decay_bits, self.offset, self.negative_offset = decay_bits, offset, negative_offset
        self.current_decay, self.potential_decay = current_decay, potential_decay
        self.adaptation_decay, self.adaptation_step = adaptation_decay, adaptation_step
        self.current_lowest, self.current_highest, self.current_wraps = current_lowest, current_highest, current_wraps
        self.potential_lowest, self.potential_highest = potential_lowest, potential_highest
        self.potential_wraps, self.add_first, self.clamp_increment = potential_wraps, add_first, clamp_increment
        self.state = <int32_t*>self.allocate(3 * BLOCK * sizeof(int32_t))

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef vi* v = <vi*>self.state
        cdef vi* current = <vi*>(self.state + BLOCK)
        cdef vi* adaptation = <vi*>(self.state + 2 * BLOCK)
        cdef const vi* arriving = NULL
        cdef int64_t largest_current = max(self.current_highest, -self.current_lowest)
        cdef int64_t largest = max(self.potential_highest, -self.potential_lowest)
        cdef int bits_lost = self.decay_bits, offset = self.offset, negative_offset = self.negative_offset
        cdef Decay current_decay = make_decay(bits_lost, self.current_decay, offset, negative_offset, largest_current)
        cdef Decay decay = make_decay(bits_lost, self.potential_decay, offset, negative_offset, largest)
        # A neuron fires only while its excess is a threshold below its potential, so that has the same bound.
        cdef Decay recovery = make_decay(bits_lost, self.adaptation_decay, offset, negative_offset, largest)
        cdef Register current_register = make_register(self.current_wraps, self.current_lowest, self.current_highest)
        cdef Register cell = make_register(self.potential_wraps, self.potential_lowest, self.potential_highest)
        cdef vi fires_above = vi_all(self.fires_above), overflows = vi_all(0)
        cdef vi i_now, u
        cdef const int32_t* due = self.schedule.step
        cdef const int32_t* start = self.schedule.start
        cdef const int16_t* row
        cdef int vectors = vectors_for(count, LANES32), words = vectors_for(count, WORD), shift = self.weight_shift
        cdef int step, i, entry, word, base, slot = 0
        cdef bint adds, adapts = self.adaptation_step != 0, clamp_increment = self.clamp_increment
        cdef bint recording = self.potentials != NULL or self.peaks != NULL or self.with_currents
        cdef uint64_t flags[WORDS]
        cdef uint64_t bits, any_bits
        for i in range(vectors):
            v[i] = current[i] = adaptation[i] = vi_all(0)
        if self.registers != NULL:
            for i in range(3):
                for entry in range(count):
                    self.state[i * BLOCK + entry] = <int32_t>self.registers[i * self.size + entry]
        for step in range(self.steps):
            adds = False
            if step == due[slot]:
                if self.add_first:
                    for entry in range(start[slot], start[slot + 1]):
                        row = &self.weights[self.schedule.row[entry], first]
                        for i in range(vectors):
                            current[i] = stored(
                                current[i] + (vi_widen(row + i * LANES32) << shift), &current_register, &overflows
                            )
                else:
                    if slot % CHUNK == 0:
                        self.sum_chunk(slot, first, count)
                    adds, arriving = True, self.sums + slot % CHUNK
                slot += 1
            any_bits = 0
            for word in range(words):
                bits = 0
                base = word * (WORD // LANES32)
                for i in range(base, min(base + WORD // LANES32, vectors)):
                    i_now = decayed(current[i], &current_decay)
                    if adds:
                        i_now = stored(i_now + (arriving[i * SUM_STRIDE] << shift), &current_register, &overflows)
                    current[i] = i_now
                    u = decayed(v[i], &decay) + i_now
                    if clamp_increment:
                        u = v[i] + stored(u - v[i], &cell, &overflows)
                    u = stored(u, &cell, &overflows)
                    v[i] = u
                    if adapts:
                        adaptation[i] = decayed(adaptation[i], &recovery)
                        u = u - adaptation[i]
                    bits |= vi_greater(u, fires_above) << ((i - base) * LANES32)
                flags[word] = bits
                any_bits |= bits
            if any_bits:
                for i in range(self.list_flagged(flags, words)):
                    self.spike(step, first, self.flagged[i])
            if recording:
                self.record(step, first, count)
            # Often enough that no 32-bit lane of the count can fill.
            if step % 16 == 15 or step == self.steps - 1:
                self.overflows += vi_total(overflows)
                overflows = vi_all(0)
        if self.registers != NULL:
            for i in range(3):
                for entry in range(count):
                    self.registers[i * self.size + entry] = self.state[i * BLOCK + entry]

    cdef inline void spike(self, int step, int first, int lane) noexcept nogil:
        cdef int32_t* v = self.state + lane
        cdef int32_t* adaptation = self.state + 2 * BLOCK + lane
        cdef int fired = 0
        while fired < self.most_spikes and v[0] - adaptation[0] > self.fires_above:
            self.out.add(step, first + lane)
            fired += 1
            if self.adaptation_step:
                adaptation[0] += self.adaptation_step
            else:
                v[0] = 0 if self.on_spike == RESET else v[0] - self.threshold

    cdef void record(self, int step, int first, int count) noexcept nogil:
        cdef int lane
        cdef int32_t u
        for lane in range(count):
            u = self.state[lane] - self.state[2 * BLOCK + lane]
            if self.potentials != NULL:
                self.potentials[<Py_ssize_t>step * self.size + lane] = u
            if self.with_currents:
                self.currents[self.sample, step, first + lane] = self.state[BLOCK + lane]
            if self.peaks != NULL and (step == 0 or u > self.peaks[lane]):
                self.peaks[lane], self.peak_steps[lane] = u, step
