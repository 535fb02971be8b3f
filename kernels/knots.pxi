# Piecewise-linear kernels, summed by two accumulators: what floats and integers share, and the float engine.
#
# When an arrival or an own spike reaches the age of a knot, the neuron's slope changes and its potential jumps. In
# every step the slope is then added to the potential.

# The integers wrap. Only a whole sum has to fit, and the runner has checked that it does.
ctypedef fused accumulator:
    double
    uint32_t


@cython.final
cdef class KnotCursor(Scratch):
    """A kernel's knots, each with the next entry that it has to act on in a list that is in order of step."""

    cdef const int32_t[::1] age
    cdef const double[::1] slope_change, jump
    cdef int count, last_age
    cdef int32_t* entry

    def __init__(self, knots):
        self.age = knots.age_steps
        self.slope_change, self.jump = knots.slope_change.astype(np.float64), knots.jump.astype(np.float64)
        self.count, self.last_age = len(knots), knots.last_age_steps
        self.entry = <int32_t*>self.allocate(self.count * sizeof(int32_t))

    cdef inline void skip_past(self, const int32_t* step, int entries) noexcept nogil:
        """Start from the entries that reach each knot at step 0 or later."""
        cdef int knot
        for knot in range(self.count):
            self.entry[knot] = 0
            while self.entry[knot] < entries and step[self.entry[knot]] + self.age[knot] < 0:
                self.entry[knot] += 1


@cython.final
cdef class OwnSpikes:
    """A block's spikes in order of time. Each has the step after it, in which its recovery first acts."""

    cdef KnotCursor knots
    cdef Column step, lane
    cdef int count, lasts_steps
    cdef bint latest_only, full
    cdef int32_t latest[BLOCK]

    def __init__(self, recovery, int lasts_steps, bint latest_only):
        """After `lasts_steps`, all that a spike has added sums to nothing."""
        self.knots, self.lasts_steps, self.latest_only = KnotCursor(recovery), lasts_steps, latest_only

    def __dealloc__(self):
        free(self.step.values)
        free(self.lane.values)

    cdef inline void forget(self) noexcept nogil:
        self.count = 0
        memset(self.latest, 0xFF, BLOCK * sizeof(int32_t))
        self.knots.skip_past(self.step.values, 0)

    cdef inline void add(self, int step, int lane) noexcept nogil:
        if not (reserve(&self.step, self.count + 1) and reserve(&self.lane, self.count + 1)):
            self.full = True
            return
        self.step.values[self.count], self.lane.values[self.count] = step + 1, lane
        self.latest[lane] = self.count
        self.count += 1


cdef inline void add_to(accumulator* total, double change) noexcept nogil:
    if accumulator is double:
        total[0] += change
    else:
        total[0] += <uint32_t><int64_t>change


cdef inline void recover(OwnSpikes own, int step, accumulator* potential, accumulator* slope) noexcept nogil:
    """Act on the own spikes that reach a knot of the refractory kernel in this step."""
    cdef int knot, spike, lane
    for knot in range(own.knots.count):
        spike = own.knots.entry[knot]
        while spike < own.count and own.step.values[spike] + own.knots.age[knot] == step:
            lane = own.lane.values[spike]
            if not own.latest_only or own.latest[lane] == spike:
                add_to(slope + lane, own.knots.slope_change[knot])
                add_to(potential + lane, own.knots.jump[knot])
            spike += 1
        own.knots.entry[knot] = spike


cdef inline void remember(OwnSpikes own, int step, int lane, accumulator* potential, accumulator* slope) noexcept nogil:
    """Take a new spike. Where only the latest counts, what the one before it has added so far is taken back."""
    cdef int knot, since_steps
    cdef double slope_change
    if own.latest_only and own.latest[lane] >= 0:
        since_steps = step + 1 - own.step.values[own.latest[lane]]
        for knot in range(own.knots.count if since_steps <= own.lasts_steps else 0):
            if since_steps > own.knots.age[knot]:
                slope_change = own.knots.slope_change[knot]
                add_to(slope + lane, -slope_change)
                add_to(potential + lane, -own.knots.jump[knot] - slope_change * (since_steps - own.knots.age[knot]))
    own.add(step, lane)


@cython.final
cdef class FloatKnotRun(LayerRun):
    """Its two registers are the potential and the slope. `past` holds the layer's spikes before this run."""

    cdef const double[:, ::1] weights
    cdef double threshold
    cdef KnotCursor knots
    cdef OwnSpikes own
    cdef const int64_t[::1] past_offsets
    cdef const int32_t[::1] past_step, past_neuron
    cdef bint has_past
    cdef double* state
    # The summed rows of the latest `ring` slots.
    cdef double* sums
    cdef Py_ssize_t ring, stride

    def __init__(self, *, weights, kernel, recovery, double threshold, tuple past, **common):
        super().__init__(**common)
        self.weights, self.threshold = weights, threshold if self.spiking else np.inf
        self.knots = KnotCursor(kernel)
        self.own = OwnSpikes(recovery, recovery.last_age_steps, self.on_spike == REPLACE)
        self.has_past = past is not None
        if self.has_past:
            self.past_offsets, self.past_step, self.past_neuron = past
        self.state = <double*>self.allocate(2 * BLOCK * sizeof(double))
        self.ring = ring_holding(min(self.knots.last_age + 1, self.schedule.most_slots))
        self.stride = vectors_for(min(self.size, <int>BLOCK), 4 * LANES64) * 4 * LANES64
        self.sums = <double*>self.allocate(self.ring * self.stride * sizeof(double))

    cdef void start_block(self, int first, int count) noexcept nogil:
        cdef Py_ssize_t spike
        cdef int i
        memset(self.state, 0, 2 * BLOCK * sizeof(double))
        if self.registers != NULL:
            for i in range(2):
                memcpy(self.state + i * BLOCK, self.registers + i * self.size, count * sizeof(double))
        self.own.forget()
        if self.has_past:
            for spike in range(self.past_offsets[self.sample], self.past_offsets[self.sample + 1]):
                if first <= self.past_neuron[spike] < first + count:
                    self.own.add(self.past_step[spike], self.past_neuron[spike] - first)
        self.own.knots.skip_past(self.own.step.values, self.own.count)
        self.knots.skip_past(self.schedule.step, self.schedule.slots)

    cdef inline void sum_slot(self, int slot, int first, int vectors) noexcept nogil:
        cdef Rows rows = self.schedule.arrivals(slot, &self.weights[0, first], self.weights.strides[0])
        cdef double* sums = self.sums + (slot & (self.ring - 1)) * self.stride
        memset(sums, 0, self.stride * sizeof(double))
        add_real_rows(&rows, vectors, <vd*>sums)

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef vd* u = <vd*>self.state
        cdef vd* slope = <vd*>(self.state + BLOCK)
        cdef const vd* sums
        cdef vd slope_change, jump, threshold = vd_all(self.threshold)
        cdef const int32_t* due = self.schedule.step
        cdef int step, knot, i, lane, slot, summed = 0, vectors = vectors_for(count, LANES64)
        cdef uint64_t flags[WORDS]
        self.start_block(first, count)
        for step in range(self.steps):
            while due[summed] <= step:
                self.sum_slot(summed, first, vectors)
                summed += 1
            for knot in range(self.knots.count):
                slot = self.knots.entry[knot]
                if due[slot] + self.knots.age[knot] == step:
                    sums = <const vd*>(self.sums + (slot & (self.ring - 1)) * self.stride)
                    slope_change, jump = vd_all(self.knots.slope_change[knot]), vd_all(self.knots.jump[knot])
                    for i in range(vectors):
                        slope[i] = slope[i] + sums[i] * slope_change
                        u[i] = u[i] + sums[i] * jump
                    self.knots.entry[knot] = slot + 1
            recover(self.own, step, self.state, self.state + BLOCK)
            memset(flags, 0, sizeof(flags))
            for i in range(vectors):
                u[i] = u[i] + slope[i]
                flags[i * LANES64 // WORD] |= vd_at_least(u[i], threshold) << (i * LANES64 % WORD)
            self.record(step, count)
            if flags[0] | flags[1] | flags[2] | flags[3]:
                for i in range(self.list_flagged(flags, vectors_for(count, WORD))):
                    lane = self.flagged[i]
                    if step >= self.ready[lane]:
                        self.fire(step, first, lane)
                        remember(self.own, step, lane, self.state, self.state + BLOCK)
        self.out.full |= self.own.full
        if self.registers != NULL:
            for i in range(2):
                memcpy(self.registers + i * self.size, self.state + i * BLOCK, count * sizeof(double))

    cdef inline void record(self, int step, int count) noexcept nogil:
        cdef int lane
        if self.potentials != NULL:
            memcpy(self.potentials + <Py_ssize_t>step * self.size, self.state, count * sizeof(double))
        if self.peaks != NULL:
            for lane in range(count):
                self.keep_peak(step, lane, self.state[lane])
