# The leaky integer engine: a current and a potential that leak each step, by rules that a profile gives.

cdef enum:
    # Every multiplying decay is worked out at this width, where both factors of each product fit 16 bits.
    DECAY_BITS = 15


cdef struct Rounding:
    bint multiplies
    vi offset, negative_offset


# The lean loop is compiled once for each pair of these, without the parts that it does not need.
ctypedef struct Potential:
    char unused
ctypedef struct CurrentAndPotential:
    char unused
ctypedef struct WithExcess:
    char unused
ctypedef fused Registers:
    Potential
    CurrentAndPotential
    WithExcess

ctypedef struct RoundsDown:
    char unused
ctypedef fused LeanRounding:
    RoundsDown
    Rounding


cdef struct LeakyValues:
    # A decay is a shift, or else the share that is lost, negated, in the low 16 bits.
    vi current_decay, potential_decay, fires_above, bias, potential_bias


cdef struct Register:
    bint wraps
    vi lowest, highest, span_mask


cdef inline vi multiplied(vi x, vi lost, vi offset) noexcept nogil:
    """The product needs more than 32 bits, so the high and the low part of x are multiplied apart."""
    cdef vi low = vi_multiply_pairs(x & vi_all((1 << DECAY_BITS) - 1), lost) + offset
    return vi_wrapping_add(vi_wrapping_add(x, vi_multiply_pairs(x >> DECAY_BITS, lost)), low >> DECAY_BITS)


cdef inline vi decayed(vi x, vi setting, const Rounding* rounding) noexcept nogil:
    if rounding.multiplies:
        return multiplied(x, setting, rounding.offset + ((x >> 31) & rounding.negative_offset))
    return x - vi_max(x >> setting, vi_min(x, vi_all(1)))


cdef inline Register make_register(bint wraps, int lowest, int highest) noexcept nogil:
    cdef Register cell
    cell.wraps = wraps
    cell.lowest, cell.highest, cell.span_mask = vi_all(lowest), vi_all(highest), vi_all(highest - lowest)
    return cell


cdef inline vi stored(vi x, const Register* cell, vi* overflows) noexcept nogil:
    cdef vi fitted
    if cell.wraps:
        fitted = (vi_wrapping_add(x, -cell.lowest) & cell.span_mask) + cell.lowest
    else:
        fitted = vi_min(vi_max(x, cell.lowest), cell.highest)
    overflows[0] = overflows[0] + vi_differs(x, fitted)
    return fitted


cdef inline inlined_void add_narrow_rows(Rows rows, int first, const vi* factors, vi* current, Width* width) noexcept nogil:
    """`first` counts vectors of int16. After an odd number of int32 ones, this adds zeros to the next register."""
    cdef vs total[16]
    cdef int i, low
    sum_narrow_rows(&rows, first, total, width)
    for i in range(sizeof(Width)):
        low = 2 * (first + i)
        current[low] = vi_wrapping_add(current[low], vi_multiply_pairs(vi_low_half(total[i]), factors[low]))
        current[low + 1] = vi_wrapping_add(current[low + 1], vi_multiply_pairs(vi_high_half(total[i]), factors[low + 1]))


@cython.final
cdef class LeakyRun(SteppedRun):
    """docs/arithmetic.md gives the order within a step. Potentials are recorded as the chip leaves them.

    Its three registers are the potential, the current and the excess on the threshold. The current has already decayed
    for the coming step. Under "subtract-late", the excess is what that step takes off the potential.

    The lean loop takes it that no register overflows, which holds while every potential stays within `calm_reach`.
    A sample that goes further is run again, by the loop that knows every rule.
    """

    cdef const int16_t[:, ::1] weights
    cdef const int32_t[::1] fires_above, drop, reset_potential
    cdef int32_t[:, :, ::1] currents
    # By column, and for a convolution the weights times those.
    cdef vi* factors
    cdef vi* products
    # By vector of places. They repeat if all positions have the same.
    cdef LeakyValues* values
    cdef int value_vectors, narrow_count, excess_decay, decay_bits
    cdef int current_lowest, current_highest, potential_lowest, potential_highest, offset, negative_offset
    cdef bint current_wraps, potential_wraps, add_first, clamp_increment, has_current, has_excess, with_currents
    cdef bint is_lean, went_too_far
    cdef int calm_reach
    cdef int32_t* state
    cdef int32_t* overflow_counts

    def __init__(
        self, *, weights, int largest_weight, currents, factors, current_decay, potential_decay, fires_above, bias,
        potential_bias, drop, reset_potential, bint positions_differ, int adaptation_decay, int decay_bits,
        str rounding, current_range, bint current_wraps, potential_range, bint potential_wraps, bint add_first,
        bint clamp_increment, bint has_current, int calm_reach, **common,
    ):
        super().__init__(**common)
        self.weights, self.narrow_count = weights, 32767 // largest_weight
        self.currents, self.with_currents = currents, currents is not None
        self.fires_above, self.drop, self.reset_potential = fires_above, drop, reset_potential
        self.decay_bits = decay_bits
        self.excess_decay = self.setting(adaptation_decay)
        self.offset = 1 << DECAY_BITS - 1 if rounding == "nearest" else 0
        self.negative_offset = (1 << DECAY_BITS) - 1 if rounding == "toward-zero" else 0
        (self.current_lowest, self.current_highest), self.current_wraps = current_range, current_wraps
        (self.potential_lowest, self.potential_highest), self.potential_wraps = potential_range, potential_wraps
        self.add_first, self.clamp_increment, self.has_current = add_first, clamp_increment, has_current
        self.has_excess = self.on_spike in (ADD, REPLACE, STOP)
        self.calm_reach = calm_reach
        self.is_lean = decay_bits and calm_reach > 0 and not (
            add_first or self.with_currents or (self.has_excess and not has_current)
        )
        # The fourth part holds the currents to record.
        self.state = <int32_t*>self.allocate(4 * self.plan.places * sizeof(int32_t))
        self.overflow_counts = <int32_t*>self.allocate(sizeof(vi))
        self.lay_out_values((current_decay, potential_decay, fires_above, bias, potential_bias), positions_differ)
        self.lay_out_factors(factors)

    cdef int setting(self, int decay) noexcept:
        return -(decay << DECAY_BITS - self.decay_bits) & 0xFFFF if self.decay_bits else decay

    cdef lay_out_values(self, tuple columns, bint positions_differ):
        cdef const int32_t[::1] by_neuron
        cdef int i, number, place, value
        self.value_vectors = (self.plan.places if positions_differ else self.plan.width) // LANES32
        self.values = <LeakyValues*>self.allocate(self.value_vectors * sizeof(LeakyValues))
        for i in range(self.value_vectors):
            self.values[i].fires_above = vi_all(INT32_MAX)
        for number, by_neuron in enumerate(columns):
            for place in range(self.value_vectors * LANES32):
                if place % self.plan.width < self.plan.columns:
                    value = by_neuron[self.plan.neuron_at(place)]
                    value = self.setting(value) if number < 2 else value
                    (<int32_t*>&self.values[place // LANES32])[number * LANES32 + place % LANES32] = value

    cdef lay_out_factors(self, const int32_t[::1] factors):
        cdef int row, i, vectors = self.plan.width // LANES32
        self.factors = <vi*>self.allocate((vectors + 1) * sizeof(vi))
        memcpy(self.factors, &factors[0], self.plan.columns * sizeof(int32_t))
        if self.plan.convolves:
            self.products = <vi*>self.allocate(self.weights.shape[0] * vectors * sizeof(vi))
            for row in range(self.weights.shape[0]):
                for i in range(vectors):
                    self.products[row * vectors + i] = vi_widen(&self.weights[row, i * LANES32]) * self.factors[i]

    cdef void rest(self) noexcept nogil:
        memset(self.state, 0, 3 * self.plan.places * sizeof(int32_t))

    cdef double register(self, int number, int place) noexcept nogil:
        return self.state[number * self.plan.places + place]

    cdef void set_register(self, int number, int place, double value) noexcept nogil:
        self.state[number * self.plan.places + place] = <int32_t>value

    cdef void add_rows(self, const int32_t* row, int count) noexcept nogil:
        cdef vi* current = <vi*>(self.state + self.plan.places)
        cdef Rows rows = rows_of(&self.weights[0, 0], self.weights.strides[0], row, count)
        cdef int i, vectors = self.plan.width // LANES32, halves = vectors_for(vectors, 2)
        if self.add_first:
            self.add_one_by_one(row, count)
        elif count <= self.narrow_count:
            for i in range(halves // 8):
                add_narrow_rows(rows, 8 * i, self.factors, current, <EightVectors*>NULL)
            if halves & 4:
                add_narrow_rows(rows, halves & ~7, self.factors, current, <FourVectors*>NULL)
            if halves & 2:
                add_narrow_rows(rows, halves & ~3, self.factors, current, <TwoVectors*>NULL)
            if halves & 1:
                add_narrow_rows(rows, halves & ~1, self.factors, current, <OneVector*>NULL)
        else:
            for i in range(vectors):
                current[i] = vi_wrapping_add(current[i], vi_wrapping_multiply(sum_wide_rows(&rows, i), self.factors[i]))

    cdef void add_one_by_one(self, const int32_t* rows, int count) noexcept nogil:
        cdef vi* current = <vi*>(self.state + self.plan.places)
        cdef Register cell = make_register(self.current_wraps, self.current_lowest, self.current_highest)
        cdef vi overflows = (<vi*>self.overflow_counts)[0]
        cdef const int16_t* row
        cdef int i, entry
        for entry in range(count):
            row = &self.weights[rows[entry], 0]
            for i in range(self.plan.width // LANES32):
                current[i] = stored(
                    current[i] + vi_multiply_pairs(vi_widen(row + i * LANES32), self.factors[i]), &cell, &overflows
                )
        (<vi*>self.overflow_counts)[0] = overflows

    cdef void add_ports(self, const int32_t* ports, int count) noexcept nogil:
        cdef vi* currents = <vi*>(self.state + self.plan.places)
        cdef const int32_t* first = &self.plan.link_first[0]
        cdef const int32_t* rows = &self.plan.link_rows[0]
        cdef const int32_t* positions = &self.plan.link_positions[0]
        cdef const vi* products = self.products
        cdef int entry, link, i, vectors = self.plan.width // LANES32
        cdef vi* current
        cdef const vi* row
        for entry in range(count):
            for link in range(first[ports[entry]], first[ports[entry] + 1]):
                current, row = currents + positions[link] * vectors, products + rows[link] * vectors
                for i in range(vectors):
                    current[i] = vi_wrapping_add(current[i], row[i])

    cdef bint run_sample(self) noexcept nogil:
        cdef Rounding rounding
        rounding.multiplies = self.decay_bits != 0
        rounding.offset, rounding.negative_offset = vi_all(self.offset), vi_all(self.negative_offset)
        if self.went_too_far or not (self.is_lean and self.from_rest):
            run_any_rule(self, &rounding)
            self.went_too_far = False
        elif self.offset or self.negative_offset:
            self.went_too_far = not run_lean_with(self, &rounding)
        else:
            self.went_too_far = not run_lean_with(self, <RoundsDown*>NULL)
        return not self.went_too_far

    cdef inline void end_step(self, int step, bint any_flagged) noexcept nogil:
        if any_flagged:
            self.fire_flagged(step)
        if self.recording:
            self.record_registers(step)

    cdef int fire(self, int place, int neuron) noexcept nogil:
        cdef int32_t* v = self.state + place
        cdef int32_t* excess = v + 2 * self.plan.places
        cdef int spikes = 0
        while spikes < self.most_spikes and v[0] - excess[0] > self.fires_above[neuron]:
            spikes += 1
            if self.on_spike == RESET or self.on_spike == CLEAR:
                v[0] = self.reset_potential[neuron]
                if self.on_spike == CLEAR:
                    v[self.plan.places] = 0
            elif self.on_spike == SUBTRACT:
                v[0] -= self.drop[neuron]
            elif self.on_spike == REPLACE:
                excess[0] = self.drop[neuron]
            else:
                excess[0] += self.drop[neuron]
        return spikes

    cdef void record_registers(self, int step) noexcept nogil:
        cdef int i, vectors = self.plan.places // LANES32
        cdef vi* v = <vi*>self.state
        for i in range(vectors):
            vi_store_doubles(v[i] - v[2 * vectors + i] if self.has_excess else v[i], self.now + i * LANES32)
        self.record(step)
        for i in range(self.plan.size if self.with_currents else 0):
            self.currents[self.sample, step, i] = self.state[3 * self.plan.places + self.plan.place_of(i)]


cdef void run_any_rule(LeakyRun run, const Rounding* given) noexcept nogil:
    cdef int step, i, word, base, vectors = run.plan.places // LANES32, words = run.words
    cdef vi* v = <vi*>run.state
    cdef vi* current = v + vectors
    cdef vi* excess = current + vectors
    cdef const LeakyValues* first_values = run.values
    cdef const LeakyValues* last_values = first_values + run.value_vectors - 1
    cdef const LeakyValues* values = first_values
    cdef Register current_cell = make_register(run.current_wraps, run.current_lowest, run.current_highest)
    cdef Register cell = make_register(run.potential_wraps, run.potential_lowest, run.potential_highest)
    cdef Rounding rounding = given[0]
    cdef vi drive, u, excess_decay = vi_all(run.excess_decay), zero = vi_all(0), overflows = zero
    cdef bint add_first = run.add_first, has_current = run.has_current, clamp_increment = run.clamp_increment
    cdef bint has_excess = run.has_excess, is_late = run.on_spike == SUBTRACT_LATE, with_currents = run.with_currents
    cdef uint64_t* flags = run.flags
    cdef uint64_t bits, any_bits
    for step in range(run.steps):
        run.add_arrivals(step)
        any_bits = 0
        for word in range(words):
            bits = 0
            base = word * (WORD // LANES32)
            for i in range(base, min(base + WORD // LANES32, vectors)):
                drive = vi_wrapping_add(current[i], values.bias)
                if add_first:
                    drive = current[i] = decayed(drive, values.current_decay, &rounding)
                elif has_current:
                    drive = stored(drive, &current_cell, &overflows)
                    current[i] = decayed(drive, values.current_decay, &rounding)
                else:
                    current[i] = zero
                if with_currents:
                    excess[vectors + i] = drive
                u = vi_wrapping_add(decayed(v[i], values.potential_decay, &rounding) + values.potential_bias, drive)
                if is_late:
                    u = vi_wrapping_add(u, -excess[i])
                    excess[i] = zero
                if clamp_increment:
                    u = v[i] + stored(u - v[i], &cell, &overflows)
                u = stored(u, &cell, &overflows)
                v[i] = u
                if has_excess:
                    excess[i] = decayed(excess[i], excess_decay, &rounding)
                    u = u - excess[i]
                bits |= vi_greater(u, values.fires_above) << ((i - base) * LANES32)
                values = first_values if values == last_values else values + 1
            flags[word] = bits
            any_bits |= bits
        run.end_step(step, any_bits != 0)
        # Often enough that no 32-bit lane of the count can fill.
        if step % 16 == 15 or step == run.steps - 1:
            run.overflows += vi_total(overflows + (<vi*>run.overflow_counts)[0])
            overflows = (<vi*>run.overflow_counts)[0] = zero
            if run.out.full:
                return


cdef inline vi lean_decayed(vi x, vi lost, const LeanRounding* rounding) noexcept nogil:
    if LeanRounding is RoundsDown:
        return multiplied(x, lost, vi_all(0))
    else:
        return multiplied(x, lost, rounding.offset + ((x >> 31) & rounding.negative_offset))


cdef inline bint run_lean_with(LeakyRun run, LeanRounding* rounding) noexcept nogil:
    if run.has_excess:
        return run_lean(run, rounding, <WithExcess*>NULL)
    if run.has_current:
        return run_lean(run, rounding, <CurrentAndPotential*>NULL)
    return run_lean(run, rounding, <Potential*>NULL)


cdef bint run_lean(LeakyRun run, LeanRounding* rounding, Registers* form) noexcept nogil:
    """Returns False as soon as a potential goes beyond the calm reach."""
    cdef int step, i, word, base, vectors = run.plan.places // LANES32, words = run.words
    cdef vi* v = <vi*>run.state
    cdef vi* current = v + vectors
    cdef vi* excess = current + vectors
    cdef const LeakyValues* first_values = run.values
    cdef const LeakyValues* last_values = first_values + run.value_vectors - 1
    cdef const LeakyValues* values = first_values
    cdef vi drive, u, reach, excess_decay = vi_all(run.excess_decay), zero = vi_all(0), calm = vi_all(run.calm_reach)
    cdef bint is_late = run.on_spike == SUBTRACT_LATE
    cdef uint64_t* flags = run.flags
    cdef uint64_t bits, any_bits
    for step in range(run.steps):
        run.add_arrivals(step)
        any_bits, reach = 0, zero
        for word in range(words):
            bits = 0
            base = word * (WORD // LANES32)
            for i in range(base, min(base + WORD // LANES32, vectors)):
                drive = vi_wrapping_add(current[i], values.bias)
                u = lean_decayed(v[i], values.potential_decay, rounding)
                if Registers is Potential:
                    current[i] = zero
                else:
                    current[i] = lean_decayed(drive, values.current_decay, rounding)
                    drive = vi_wrapping_add(drive, values.potential_bias)
                u = vi_wrapping_add(u, drive)
                if Registers is not WithExcess and is_late:
                    u = vi_wrapping_add(u, -excess[i])
                    excess[i] = zero
                v[i] = u
                reach = vi_max(reach, u ^ (u >> 31))
                if Registers is WithExcess:
                    excess[i] = lean_decayed(excess[i], excess_decay, rounding)
                    u = vi_wrapping_add(u, -excess[i])
                bits |= vi_greater(u, values.fires_above) << ((i - base) * LANES32)
                values = first_values if values == last_values else values + 1
            flags[word] = bits
            any_bits |= bits
        if vi_greater(reach, calm):
            return False
        run.end_step(step, any_bits != 0)
        if run.out.full:
            break
    return True
