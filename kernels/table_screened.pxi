# The table engine for tables that follow their neuron's kernels.
#
# A float32 recursion estimates every potential, within a margin that is worked out once for each stretch. The exact
# sum is taken only where the threshold lies within the margin, so the result is that of the direct engine. Even there
# the estimate is nearly always right. So a group takes the whole stretch on trust, the close calls are checked
# afterwards, and only a neuron with a wrong one takes the stretch again.
# neurosnn.backends.table.screen derives the margin.


# Of one vector of neurons. The potential is coupling·v + r, plus any ripple. Its margin includes that of the inputs' part.
cdef struct Estimate:
    vf x, v, r, margin, input_margin
    vi ready


# A step in which some of a group's neurons were close to the threshold.
cdef struct CloseCall:
    vf v[VECTORS]
    uint64_t lanes
    int k
    # To whole cache lines.
    char padding[CACHE_LINE - 12]


# The loop is compiled apart for a ripple, as it has no register to spare.
ctypedef struct Smooth:
    char unused
ctypedef struct Rippled:
    char unused
ctypedef fused Recovery:
    Smooth
    Rippled


@cython.final
cdef class ScreenedTableRun(TableRun):
    """It gives up when a sum may have gone beyond `safe_size`, where it would overflow."""

    cdef float decay, synapse_decay, coupling, refractory_decay, drop, least_margin, safe_size, safe_margin
    cdef ErrorWindow input_errors, spike_errors
    cdef float fresh_error
    cdef int largest_weight
    cdef bint has_few_terms
    # The ripple of a held refractory table, by (step of a hold, vector of the block), as it was before the stretch.
    cdef vf* ripple
    cdef const float[:, ::1] spike_ripples
    cdef float stretch_decay
    cdef int hold_steps
    # By vector of the block, and for one group as they were before the stretch.
    cdef Estimate* estimates
    cdef Estimate* before
    cdef CloseCall* close_calls
    cdef SpikeHistory history
    cdef float* spikes_in_last_stretch
    # The taps by falling age, with zeros on both sides, and the first slot that they reach in this stretch.
    cdef int64_t* reversed_taps
    cdef int oldest_slot

    def __init__(
        self, *, weights, int largest_weight, decay, synapse_decay, coupling, refractory_decay, drop, input_bound,
        spike_bound, fresh_error, ripples, least_margin, safe_size, safe_margin, int stretch_steps, **arithmetic,
    ):
        cdef Py_ssize_t age, ages
        super().__init__(**arithmetic)
        ages = self.taps.shape[0]
        self.prepare(weights, largest_weight, ages, 0, stretch_steps)
        self.decay, self.synapse_decay, self.coupling = decay, synapse_decay, coupling
        self.refractory_decay, self.drop = refractory_decay, drop
        self.stretch_decay = refractory_decay**stretch_steps
        self.input_errors, self.spike_errors = ErrorWindow(input_bound), ErrorWindow(spike_bound)
        self.largest_weight, self.fresh_error = largest_weight, fresh_error
        self.history = SpikeHistory(self.out, self.refractory, self.on_spike == REPLACE)
        self.spike_ripples, self.hold_steps = ripples, ripples.shape[1]
        self.ripple = <vf*>self.allocate(self.hold_steps * BLOCK_VECTORS * sizeof(vf))
        self.least_margin, self.safe_size, self.safe_margin = least_margin, safe_size, safe_margin
        self.estimates = <Estimate*>self.allocate(BLOCK_VECTORS * sizeof(Estimate))
        self.before = <Estimate*>self.allocate(VECTORS * sizeof(Estimate))
        self.close_calls = <CloseCall*>self.allocate(STRETCH * sizeof(CloseCall))
        self.spikes_in_last_stretch = <float*>self.allocate(BLOCK * sizeof(float))
        self.reversed_taps = <int64_t*>self.allocate((ages + 2 * STRETCH) * sizeof(int64_t)) + ages + STRETCH - 1
        for age in range(ages):
            self.reversed_taps[-age] = self.taps[age]

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef Py_ssize_t first_spike
        cdef int number, slots = self.schedule.slots
        cdef Group group
        memset(self.estimates, 0, BLOCK_VECTORS * sizeof(Estimate))
        memset(self.spikes_in_last_stretch, 0, BLOCK * sizeof(float))
        clear_vectors(self.ripple, self.hold_steps * BLOCK_VECTORS)
        self.history.clear(count)
        self.input_errors.clear()
        self.spike_errors.clear()
        self.oldest_slot = 0
        self.has_few_terms = 3 * slots < self.steps and self.schedule.start[slots] < (1 << 24) // self.largest_weight
        self.rewind(count)
        for number in range(BLOCK_VECTORS):
            self.estimates[number].ready = (<vi*>self.ready)[number]
        while self.next_stretch():
            self.sum_stretch(first)
            self.oldest_slot += count_below(self.schedule.step + self.oldest_slot, self.start - self.taps.shape[0] + 1)
            self.input_errors.move_on()
            self.spike_errors.move_on()
            for number in range(self.groups):
                group = self.group(number)
                if group.count > 2 * LANES32:
                    screen_stretch(self, &group, <FourVectors*>NULL)
                elif group.count > LANES32:
                    screen_stretch(self, &group, <TwoVectors*>NULL)
                else:
                    screen_stretch(self, &group, <OneVector*>NULL)
            first_spike = self.out.count
            self.list_fired(first)
            self.remember_spikes(first_spike, first)
            if self.hold_steps > 1:
                self.move_ripple_on(first_spike, first, count)

    cdef inline void remember_spikes(self, Py_ssize_t first_spike, int first) noexcept nogil:
        cdef Py_ssize_t spike
        cdef int lane
        if not self.history.make_room():
            return
        for spike in range(first_spike, self.out.count):
            lane = self.out.neuron.values[spike] - first
            self.history.add(spike, lane)
            self.spikes_in_last_stretch[lane] += 1

    cdef void move_ripple_on(self, Py_ssize_t first_spike, int first, int count) noexcept nogil:
        """To the end of the stretch, with its spikes."""
        cdef const float* added
        cdef float* of_neuron
        cdef Py_ssize_t spike
        cdef vf* of_phase
        cdef int phase, vector
        for phase in range(self.hold_steps):
            of_phase = self.ripple + phase * BLOCK_VECTORS
            for vector in range(vectors_for(count, LANES32)):
                of_phase[vector] = of_phase[vector] * vf_all(self.stretch_decay)
        for spike in range(first_spike, self.out.count):
            added = &self.spike_ripples[self.out.step.values[spike] - self.start, 0]
            of_neuron = <float*>self.ripple + (self.out.neuron.values[spike] - first)
            for phase in range(self.hold_steps):
                of_neuron[phase * BLOCK_VECTORS * LANES32] += added[phase]

    cdef inline const vf* ripple_of(self, const Group* group) noexcept nogil:
        return self.ripple + group.number * VECTORS

    cdef void check_close_calls(self, const Group* group, int count) noexcept nogil:
        cdef const CloseCall* call
        cdef uint64_t lanes, settled = 0
        cdef int number, lane
        for number in range(count):
            call = self.close_calls + number
            lanes = call.lanes & ~settled
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                if self.reaches(group, call.k, lane, (<const float*>call.v)[lane]) != (group.fired[call.k] >> lane & 1):
                    self.step_again(group, lane)
                    settled |= <uint64_t>1 << lane

    cdef void step_again(self, const Group* group, int lane) noexcept nogil:
        """One neuron through the stretch, with each close call checked at once."""
        cdef const Estimate* before = self.before + lane // LANES32
        cdef Estimate* after = self.estimates + group.number * VECTORS + lane // LANES32
        cdef const int32_t* sums = <const int32_t*>self.sums_of(group.number * VECTORS + lane // LANES32) + lane % LANES32
        cdef const int32_t* place = self.places + group.start
        cdef float x = lane_of(&before.x, lane)[0], v = lane_of(&before.v, lane)[0], r = lane_of(&before.r, lane)[0]
        cdef const float* ripple = <const float*>self.ripple_of(group) + lane
        cdef float u, fading = 1, size = 0, threshold = self.threshold, margin = lane_of(&before.margin, lane)[0]
        cdef int k, ready = (<const int32_t*>&before.ready)[lane % LANES32]
        cdef uint64_t bit = <uint64_t>1 << lane
        for k in range(STRETCH):
            group.fired[k] &= ~bit
        for k in range(group.length):
            x = x * self.synapse_decay + sums[place[k] // sizeof(int32_t)]
            v, r, fading = v * self.decay + x, r * self.refractory_decay, fading * self.refractory_decay
            u = v * self.coupling + r + ripple[(k & (self.hold_steps - 1)) * BLOCK_VECTORS * LANES32] * fading
            size = max(size, fabsf(u))
            if u - threshold < -margin or group.start + k < ready:
                continue
            if u - threshold > margin or self.reaches(group, k, lane, v):
                group.fired[k] |= bit
                self.busy_steps |= <uint64_t>1 << k
                r = -self.drop if self.on_spike == REPLACE else r - self.drop
                margin, ready = margin + self.fresh_error, group.ready_from + k * group.ready_rise
        self.gave_up |= size + margin >= self.safe_size
        lane_of(&after.r, lane)[0], (<int32_t*>&after.ready)[lane % LANES32] = r, ready

    cdef inline bint reaches(self, const Group* group, int k, int lane, float v) noexcept nogil:
        """Whether the exact sum does. With the recovery summed exactly, the inputs' estimate is often close enough."""
        cdef int64_t needed = self.threshold - self.recovery_sum(group, k, lane)
        cdef double excess = <double>v * self.coupling - needed
        if fabs(excess) > lane_of(&self.before[lane // LANES32].input_margin, lane)[0]:
            return excess > 0
        return self.input_sum(group, k, lane) >= needed

    cdef inline int64_t input_sum(self, const Group* group, int k, int lane) noexcept nogil:
        """Over the same slots in every step of a stretch, which makes the loop's end predictable."""
        cdef const int32_t* sums = <const int32_t*>self.sums_of(group.number * VECTORS + lane // LANES32) + lane % LANES32
        cdef const int32_t* due = self.schedule.step + self.oldest_slot
        cdef const int64_t* taps = self.reversed_taps - (group.start + k)
        cdef Py_ssize_t slots = self.end_slot - self.oldest_slot, place = self.oldest_slot & (self.ring - 1)
        cdef Py_ssize_t before_wrap = min(slots, self.ring - place)
        return (
            weighted_sum(sums + place * LANES32, taps, due, before_wrap)
            + weighted_sum(sums, taps, due + before_wrap, slots - before_wrap)
        )

    cdef inline int64_t recovery_sum(self, const Group* group, int k, int lane) noexcept nogil:
        cdef uint64_t in_stretch = 0
        cdef int64_t total = 0
        cdef int i
        for i in range(STRETCH // LANES64):
            in_stretch |= words_with_bit(group.fired + i * LANES64, lane) << (i * LANES64)
        in_stretch &= (<uint64_t>1 << k) - 1
        while in_stretch:
            total += self.history.recovery_at(k - 1 - highest_bit(in_stretch))
            if self.on_spike == REPLACE:
                return total
            in_stretch ^= <uint64_t>1 << highest_bit(in_stretch)
        return total + self.history.recovery_sum(group.number * GROUP + lane, group.start + k)


cdef inline float* lane_of(const vf* vector, int lane_of_group) noexcept nogil:
    return <float*>vector + lane_of_group % LANES32


cdef inline int64_t weighted_sum(
    const volatile int32_t* sums, const int64_t* taps, const int32_t* due, Py_ssize_t count
) noexcept nogil:
    """Without `volatile`, GCC gathers the terms into vectors, which takes three times as long."""
    cdef Py_ssize_t slot
    cdef int64_t total = 0
    for slot in range(count):
        total += sums[slot * LANES32] * taps[due[slot]]
    return total


cdef inline void screen_stretch(ScreenedTableRun run, const Group* group, GroupWidth* width) noexcept nogil:
    cdef bint may_overflow = find_margins(run, group, width)
    if run.hold_steps > 1:
        run.check_close_calls(group, estimate_stretch(run, group.number, may_overflow, <Rippled*>NULL, width))
    else:
        run.check_close_calls(group, estimate_stretch(run, group.number, may_overflow, <Smooth*>NULL, width))


cdef inline bint find_margins(ScreenedTableRun run, const Group* group, GroupWidth* width) noexcept nogil:
    """Fills `before`. Returns False if the terms are too small for any sum to overflow."""
    cdef Arrivals arrivals = run.arrivals_of(group)
    cdef vf* spikes = <vf*>run.spikes_in_last_stretch + group.number * VECTORS
    cdef vf sizes[VECTORS]
    cdef vf squares[VECTORS]
    cdef vf term, margin, widest = vf_all(0)
    cdef Estimate* before
    cdef Py_ssize_t slot, last_of_ring = run.ring - 1
    cdef int i, vector
    cdef bint has_few_terms = run.has_few_terms
    for i in range(sizeof(GroupWidth)):
        sizes[i] = squares[i] = vf_all(0)
    for slot in range(run.slot, run.end_slot):
        for i in range(sizeof(GroupWidth)):
            term = vf_from(sum_at(&arrivals, i, (slot & last_of_ring) * sizeof(vi)))
            sizes[i] = sizes[i] + vf_abs(term)
            if not has_few_terms:
                squares[i] = vf_estimate(term, term, squares[i])
    for i in range(sizeof(GroupWidth)):
        vector, before = group.number * VECTORS + i, run.before + i
        before[0] = run.estimates[vector]
        if has_few_terms:
            margin = run.input_errors.take_few(vector, sizes[i])
        else:
            margin = run.input_errors.take_many(vector, sizes[i], squares[i])
        before.input_margin = margin + vf_all(run.least_margin)
        before.margin = before.input_margin + run.spike_errors.take_few(vector, spikes[i])
        spikes[i], widest = vf_all(0), vf_largest(widest, before.margin)
    return vf_at_least(widest + vf_all(STRETCH * run.spike_errors.error), vf_all(run.safe_margin)) != 0


cdef int estimate_stretch(
    ScreenedTableRun run, int number, bint may_overflow, Recovery* shape, GroupWidth* width
) noexcept nogil:
    """From `before` to `estimates`. Returns the number of close calls.

    In between, potentials are in units of the coupling, which spares each step a product.
    """
    cdef Group group = run.group(number)
    cdef const Estimate* before = run.before
    cdef Estimate* after = run.estimates + group.number * VECTORS
    cdef Arrivals arrivals = run.arrivals_of(&group)
    cdef CloseCall* call = run.close_calls
    cdef vf x[VECTORS]
    cdef vf v[VECTORS]
    cdef vf r[VECTORS]
    cdef vf u[VECTORS]
    cdef vf floor[VECTORS]
    cdef vi ready[VECTORS]
    cdef Choice near[VECTORS]
    cdef vf decay = vf_all(run.decay), synapse_decay = vf_all(run.synapse_decay), size = vf_all(0)
    cdef vf refractory_decay = vf_all(run.refractory_decay), kept = vf_all(run.on_spike != REPLACE)
    cdef vf unit = vf_all(run.coupling), per_unit = vf_all(1 / run.coupling), threshold = per_unit * vf_all(run.threshold)
    cdef vf recovery = per_unit * vf_all(-run.drop), lowering = per_unit * vf_all(-run.fresh_error)
    cdef const vf* ripple = run.ripple_of(&group)
    cdef Py_ssize_t last_of_hold = run.hold_steps - 1
    cdef vf fading = per_unit
    cdef Choice fires
    cdef Py_ssize_t k, place
    cdef uint64_t bits, close, busy_steps = 0
    cdef int i
    # Looking for close calls makes each step of a spell dearer than in the other engines.
    group.spell_steps //= 2
    for i in range(sizeof(GroupWidth)):
        x[i], v[i], r[i], ready[i] = before[i].x, before[i].v, per_unit * before[i].r, before[i].ready
        floor[i] = threshold - per_unit * before[i].margin
    for k in range(group.length):
        place = arrivals.place[k]
        for i in range(sizeof(GroupWidth)):
            x[i] = vf_estimate(x[i], synapse_decay, vf_from(sum_at(&arrivals, i, place)))
            v[i] = vf_estimate(v[i], decay, x[i])
            r[i] = r[i] * refractory_decay
            u[i] = v[i] + r[i]
        if Recovery is Rippled:
            fading = fading * refractory_decay
            for i in range(sizeof(GroupWidth)):
                u[i] = vf_estimate(ripple[(k & last_of_hold) * BLOCK_VECTORS + i], fading, u[i])
        for i in range(sizeof(GroupWidth)):
            near[i] = choose_at_least(ALL_LANES, u[i], floor[i])
        if may_overflow:
            size = vf_largest(size, largest_of(u, width))
        if k >= group.quiet_from and not any_of(near, width):
            continue
        bits = close = 0
        for i in range(sizeof(GroupWidth)):
            fires = choose_ready(&group, k, ready[i])
            close |= bits_of(choose_at_least(both(near[i], fires), threshold + threshold, u[i] + floor[i])) << (i * LANES32)
            call.v[i] = v[i]
            fires = both(fires, choose_at_least(ALL_LANES, u[i], threshold))
            r[i] = vf_where(fires, vf_estimate(r[i], kept, recovery), r[i])
            floor[i] = vf_add_where(fires, floor[i], lowering)
            ready[i] = vi_where(fires, ready_after(&group, k), ready[i])
            bits |= bits_of(fires) << (i * LANES32)
        call.k, call.lanes = k, close
        call += close != 0
        leave_fired(&group, k, bits, &busy_steps)
    for i in range(sizeof(GroupWidth)):
        after[i].x, after[i].v, after[i].r, after[i].ready = x[i], v[i], unit * r[i], ready[i]
        run.gave_up |= vf_at_least(unit * (size + (threshold - floor[i])), vf_all(run.safe_size)) != 0
    run.busy_steps |= busy_steps
    return call - run.close_calls
