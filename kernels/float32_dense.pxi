# A layer's forward pass for training: the float engine's equations in float32, from rest.
#
# Its rows are half as long, and it leaves u′ at each spike, which spares the sweep a second pass over them. Products
# and sums stay apart, so that every instruction set gives the same bits.


# Of one vector of neurons.
cdef struct Float32State:
    vf x, v, r, peak
    vi ready, peak_step


@cython.final
cdef class Float32Run(StretchRun):
    """With one spike at most in a step. It records only peaks.

    It takes a reset as `ExponentialSweep` does, as a recovery that starts at −v.
    """

    cdef const float[:, ::1] weights
    cdef float decay, synapse_decay, coupling, refractory_decay, threshold, drop
    cdef float leak_rate, refractory_rate, gain
    # By vector of the block.
    cdef Float32State* state
    # By (step of the stretch, vector of the block): the sum of what arrives. Where a neuron fires, u′ then takes its place.
    cdef vf* by_step
    cdef Py_ssize_t vectors_per_step

    def __init__(
        self, *, weights, float decay, float synapse_decay, float coupling, float refractory_decay, float threshold,
        float drop, float leak_rate, float refractory_rate, float gain, **common,
    ):
        super().__init__(**common)
        self.prepare_stretches(FLOAT_STRETCH, 0)
        self.weights, self.block_size = weights, cached_block_size(len(weights) * sizeof(float), self.block_size)
        self.threshold, self.drop = threshold, drop
        self.decay, self.synapse_decay = decay, synapse_decay
        self.coupling, self.refractory_decay = coupling, refractory_decay
        self.leak_rate, self.refractory_rate, self.gain = leak_rate, refractory_rate, gain
        self.state = <Float32State*>self.allocate(BLOCK_VECTORS * sizeof(Float32State))
        self.by_step = <vf*>self.allocate(FLOAT_STRETCH * BLOCK_VECTORS * sizeof(vf))
        self.out.has_slopes = True

    def slopes(self):
        """After the run: u′ just before each spike."""
        return self.out.slope_array()

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef Py_ssize_t first_spike
        cdef int i, lane
        self.rewind(count)
        self.vectors_per_step = vectors_for(count, LANES32)
        # A group of three vectors is stepped as four.
        if self.vectors_per_step % VECTORS == 3:
            self.vectors_per_step += 1
        for i in range(self.groups * VECTORS):
            self.state[i].x = self.state[i].v = self.state[i].r = vf_all(0)
            self.state[i].ready = (<vi*>self.ready)[i]
            self.state[i].peak, self.state[i].peak_step = vf_all(-INFINITY), vi_all(0)
        while self.next_stretch():
            self.sum_stretch(first)
            if self.peaks != NULL:
                step_float32_groups(self, <WithPeaks*>NULL)
            else:
                step_float32_groups(self, <NoPeaks*>NULL)
            first_spike = self.out.count
            self.list_fired(first)
            self.list_slopes(first_spike, first)
        for lane in range(count if self.peaks != NULL else 0):
            self.peaks[lane] = (<float*>&self.state[lane // LANES32].peak)[lane % LANES32]
            self.peak_steps[lane] = (<int32_t*>&self.state[lane // LANES32].peak_step)[lane % LANES32]

    cdef inline void sum_stretch(self, int first) noexcept nogil:
        cdef int vectors = vectors_for(self.neurons, LANES32)
        clear_vectors(self.by_step, self.length * self.vectors_per_step)
        # Most output layers are this narrow. Compiled for their width, a slot need not choose among widths.
        if vectors == 1:
            sum_float32_slots(self, first, 1)
        elif vectors == 2:
            sum_float32_slots(self, first, 2)
        else:
            sum_float32_slots(self, first, vectors)

    cdef inline void list_slopes(self, Py_ssize_t first_spike, int first) noexcept nogil:
        cdef const float* of_step
        cdef Py_ssize_t spike
        if not self.out.make_room_for_slopes():
            return
        for spike in range(first_spike, self.out.count):
            of_step = <const float*>(self.by_step + (self.out.step.values[spike] - self.start) * self.vectors_per_step)
            (<float*>self.out.slope.values)[spike] = of_step[self.out.neuron.values[spike] - first]


cdef inline inlined_void sum_float32_slots(Float32Run run, int first, int vectors) noexcept nogil:
    cdef const int32_t* step = run.schedule.step
    cdef const int32_t* start = run.schedule.start
    cdef const int32_t* row = run.schedule.row
    cdef const float* weights = &run.weights[0, first]
    cdef Py_ssize_t row_bytes = run.weights.strides[0], vectors_per_step = run.vectors_per_step
    cdef vf* by_step = run.by_step
    cdef int slot, first_step = run.start
    cdef Rows rows
    for slot in range(run.slot, run.end_slot):
        rows = rows_of(weights, row_bytes, row + start[slot], start[slot + 1] - start[slot])
        add_real_rows(&rows, vectors, by_step + (step[slot] - first_step) * vectors_per_step)


cdef inline void step_float32_groups(Float32Run run, Recording* recording) noexcept nogil:
    cdef int number
    for number in range(run.groups):
        if run.neurons_in(number) > 2 * LANES32:
            step_float32(run, number, recording, <FourVectors*>NULL)
        elif run.neurons_in(number) > LANES32:
            step_float32(run, number, recording, <TwoVectors*>NULL)
        else:
            step_float32(run, number, recording, <OneVector*>NULL)


cdef void step_float32(Float32Run run, int number, Recording* recording, GroupWidth* width) noexcept nogil:
    cdef Group group = run.group(number)
    cdef Float32State* state = run.state + number * VECTORS
    cdef vf* of_step
    cdef vf x[VECTORS]
    cdef vf v[VECTORS]
    cdef vf r[VECTORS]
    cdef vf peak[VECTORS]
    cdef vi peak_step[VECTORS]
    cdef vi ready[VECTORS]
    cdef Choice reached[VECTORS]
    cdef vf decay = vf_all(run.decay), synapse_decay = vf_all(run.synapse_decay), coupling = vf_all(run.coupling)
    cdef vf refractory_decay = vf_all(run.refractory_decay), threshold = vf_all(run.threshold), drop = vf_all(run.drop)
    cdef vf gain = vf_all(run.gain), leak_rate = vf_all(run.leak_rate), refractory_rate = vf_all(run.refractory_rate)
    cdef vf recovery, zero = vf_all(0)
    cdef bint resets = run.on_spike == RESET, replaces = run.on_spike == REPLACE
    cdef Choice fires, peak_stays
    cdef uint64_t bits, busy_steps = 0
    cdef Py_ssize_t k, vectors_per_step = run.vectors_per_step
    cdef int i
    for i in range(sizeof(GroupWidth)):
        x[i], v[i], r[i], ready[i] = state[i].x, state[i].v, state[i].r, state[i].ready
        peak[i], peak_step[i] = state[i].peak, state[i].peak_step
    for k in range(group.length):
        of_step = run.by_step + k * vectors_per_step + number * VECTORS
        for i in range(sizeof(GroupWidth)):
            x[i] = x[i] + of_step[i]
            v[i] = v[i] * decay + x[i] * coupling
            x[i], r[i] = x[i] * synapse_decay, r[i] * refractory_decay
            reached[i] = choose_at_least(ALL_LANES, v[i] + r[i], threshold)
            if Recording is WithPeaks:
                peak_stays = choose_at_least(ALL_LANES, peak[i], v[i] + r[i])
                peak[i] = vf_where(peak_stays, peak[i], v[i] + r[i])
                peak_step[i] = vi_where(peak_stays, peak_step[i], vi_all(group.start + k))
        if k >= group.quiet_from and not any_of(reached, width):
            continue
        bits = 0
        for i in range(sizeof(GroupWidth)):
            of_step[i] = x[i] * gain - v[i] * leak_rate - r[i] * refractory_rate
            fires = both(reached[i], choose_ready(&group, k, ready[i]))
            recovery = -v[i] if resets else (zero if replaces else r[i]) - drop
            r[i] = vf_where(fires, recovery, r[i])
            ready[i] = vi_where(fires, ready_after(&group, k), ready[i])
            bits |= bits_of(fires) << (i * LANES32)
        leave_fired(&group, k, bits, &busy_steps)
    for i in range(sizeof(GroupWidth)):
        state[i].x, state[i].v, state[i].r, state[i].ready = x[i], v[i], r[i], ready[i]
        if Recording is WithPeaks:
            state[i].peak, state[i].peak_step = peak[i], peak_step[i]
    run.busy_steps |= busy_steps
