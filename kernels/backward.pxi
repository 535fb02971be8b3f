# The long-term-memory gradient of one layer as a backward sweep. docs/learners.md has the equations.
#
# It takes spike lists and weights and can recompute the slopes itself, so any engine can do the forward pass.


# The loops read these copies of a sweep's fields. After each store of a vector, they would load the fields again.

# A sample's spikes with their λ, or its terms with their ∂E/∂u.
cdef struct Events:
    const int32_t* step
    const int32_t* neuron
    const float* adjoint
    int count

# A sample's schedule, and the gradients that its arrivals add to. Those by input spike and by row may be NULL.
cdef struct Targets:
    const int32_t* step
    const int32_t* start
    const int32_t* row
    const int32_t* cause
    const float* weights
    Py_ssize_t row_length
    float* weight_gradient
    float* input_gradient
    float* delay_gradient


cdef inline Rows gradient_rows(const Targets* targets, int slot) noexcept nogil:
    cdef int first = targets.start[slot], count = targets.start[slot + 1] - first
    return rows_of(targets.weight_gradient, targets.row_length * sizeof(float), targets.row + first, count)


cdef inline bint wants_times(const Targets* targets) noexcept nogil:
    return targets.input_gradient != NULL or targets.delay_gradient != NULL


cdef inline void add_time_gradients(const Targets* targets, int slot, const float* slope_trace, int width) noexcept nogil:
    """For the rows that arrive in a slot, from the slope trace at its step."""
    cdef int entry, row
    cdef float time_gradient
    for entry in range(targets.start[slot], targets.start[slot + 1]):
        row = targets.row[entry]
        time_gradient = dot16(targets.weights + row * targets.row_length, slope_trace, width)
        if targets.input_gradient != NULL and targets.cause[entry] >= 0:
            targets.input_gradient[targets.cause[entry]] += time_gradient
        if targets.delay_gradient != NULL:
            targets.delay_gradient[row] += time_gradient


cdef class Sweep(Scratch):
    """A subclass has the three passes for its family of kernels."""

    cdef Schedule schedule
    cdef const float[:, ::1] weights
    cdef float[:, ::1] weight_gradient
    cdef const int64_t[::1] offsets, term_offsets
    cdef const int32_t[::1] step, neuron, term_step, term_neuron
    cdef const float[::1] spike_gradient, term_gradient
    cdef float slope_floor
    cdef int width, on_spike, refractory_steps
    # The last step that the sample's loss depends on, and the end in the batch of its spikes up to that step.
    cdef int last_step
    cdef Py_ssize_t end_spike
    # By spike of the sample: u′ and then λ; and whether the end of the refractory time released it.
    cdef float* adjoint
    cdef char* released
    # By neuron. While the gradient is spread, the first trace is Σλ·ε and the slope trace is −Σλ·ε′.
    cdef float* first_trace
    cdef float* second_trace
    cdef float* slope_trace
    cdef float* carried
    cdef int32_t* visited

    def __init__(self, *, Schedule schedule, weights, int size, str on_spike, int refractory_steps, float slope_floor):
        self.schedule, self.weights, self.slope_floor = schedule, weights, slope_floor
        self.width = vectors_for(size, 16) * 16
        self.on_spike, self.refractory_steps = ON_SPIKE[on_spike], refractory_steps
        cdef float* by_neuron = <float*>self.allocate(5 * self.width * sizeof(float))
        self.first_trace, self.second_trace = by_neuron, by_neuron + self.width
        self.slope_trace, self.carried = by_neuron + 2 * self.width, by_neuron + 3 * self.width
        self.visited = <int32_t*>(by_neuron + 4 * self.width)

    def run(
        self, *, tuple outputs, const float[::1] slopes, spike_gradient, tuple terms, term_gradient,
        weight_gradient, float[::1] input_gradient, float[::1] delay_gradient,
    ):
        """Add to ∂E/∂w. Where their arrays are not None, write ∂E/∂t by input spike and add to ∂E/∂t by row.

        The loss enters as ∂E/∂t by output spike, and as ∂E/∂u at the steps and neurons of `terms`.
        `slopes` has u′ by output spike, or is None.
        """
        cdef Py_ssize_t sample, start
        cdef unsigned mode
        cdef bint has_slopes = slopes is not None
        cdef float* adjoints
        cdef float* inputs = NULL
        cdef float* delays = NULL if delay_gradient is None else &delay_gradient[0]
        if input_gradient is not None and input_gradient.shape[0]:
            inputs = &input_gradient[0]
        self.offsets, self.step, self.neuron = outputs
        self.term_offsets, self.term_step, self.term_neuron = terms
        self.spike_gradient, self.term_gradient, self.weight_gradient = spike_gradient, term_gradient, weight_gradient
        adjoints = <float*>self.allocate(self.step.shape[0] * sizeof(float))
        self.released = <char*>self.allocate(longest_sample(self.offsets))
        self.make_room()
        with nogil:
            mode = flush_subnormals()
            if inputs != NULL:
                memset(inputs, 0, input_gradient.shape[0] * sizeof(float))
            for sample in range(self.offsets.shape[0] - 1):
                if self.offsets[sample + 1] > self.offsets[sample]:
                    self.start_sample(sample, adjoints)
                    if has_slopes:
                        self.take_slopes(sample, &slopes[self.offsets[sample]])
                    else:
                        self.fill_schedule(sample)
                        self.find_slopes(sample)
                    if self.refractory_steps > 1:
                        self.find_released(sample)
                    self.find_adjoints(sample)
            # A pass of its own, because the weights and their gradient may not fit the cache together.
            for sample in range(self.offsets.shape[0] - 1):
                self.start_sample(sample, adjoints)
                self.fill_schedule(sample)
                start = self.schedule.offsets[sample]
                self.spread(sample, NULL if inputs == NULL else inputs + start, delays)
            restore_subnormals(mode)

    @cython.final
    cdef void start_sample(self, Py_ssize_t sample, float* adjoints) noexcept nogil:
        """What comes after the last step that the loss depends on has no gradient, and is left out."""
        cdef Py_ssize_t first = self.offsets[sample], end = self.offsets[sample + 1], end_term = self.term_offsets[sample + 1]
        cdef int last_step = self.term_step[end_term - 1] if end_term > self.term_offsets[sample] else -1
        while end > first and self.step[end - 1] > last_step and self.spike_gradient[end - 1] == 0:
            end -= 1
        if end > first:
            last_step = max(last_step, self.step[end - 1])
        self.adjoint, self.end_spike, self.last_step = adjoints + first, end, last_step

    @cython.final
    cdef void fill_schedule(self, Py_ssize_t sample) noexcept nogil:
        """Its end mark is the first step that is left out, which is later than every spike that is kept."""
        self.schedule.fill(sample)
        while self.schedule.slots and self.schedule.step[self.schedule.slots - 1] > self.last_step:
            self.schedule.slots -= 1

    @cython.final
    cdef void take_slopes(self, Py_ssize_t sample, const float* slopes) noexcept nogil:
        cdef Events spikes = self.spikes_of(sample)
        cdef float* adjoint = self.adjoint
        cdef float floor = self.slope_floor
        cdef int spike
        for spike in range(spikes.count):
            adjoint[spike] = max(slopes[spike], floor)

    @cython.final
    cdef void find_released(self, Py_ssize_t sample) noexcept nogil:
        """Those spikes that come in the first step after a refractory time."""
        cdef Events spikes = self.spikes_of(sample)
        cdef int32_t* last_fired = self.visited
        cdef char* released = self.released
        cdef int spike, earlier, refractory_steps = self.refractory_steps
        memset(last_fired, 0xFF, self.width * sizeof(int32_t))
        for spike in range(spikes.count):
            earlier = last_fired[spikes.neuron[spike]]
            released[spike] = (earlier >= 0) & (spikes.step[spike] - earlier == refractory_steps)
            last_fired[spikes.neuron[spike]] = spikes.step[spike]

    cdef make_room(self):
        pass

    cdef void find_slopes(self, Py_ssize_t sample) noexcept nogil:
        pass

    cdef void find_adjoints(self, Py_ssize_t sample) noexcept nogil:
        pass

    cdef void spread(self, Py_ssize_t sample, float* inputs, float* delays) noexcept nogil:
        pass

    @cython.final
    cdef inline void settle(self, Py_ssize_t spike, int j, float time_gradient) noexcept nogil:
        """Turn a spike's u′ into its λ. A released spike is no crossing: it moves with the spike before it."""
        self.carried[j] = time_gradient if self.released[spike] else 0
        self.adjoint[spike] = 0 if self.released[spike] else -time_gradient / self.adjoint[spike]

    @cython.final
    cdef inline Events spikes_of(self, Py_ssize_t sample) noexcept nogil:
        cdef Py_ssize_t first = self.offsets[sample]
        if self.end_spike == first:
            return Events(NULL, NULL, NULL, 0)
        return Events(&self.step[first], &self.neuron[first], self.adjoint, self.end_spike - first)

    @cython.final
    cdef inline Events terms_of(self, Py_ssize_t sample) noexcept nogil:
        cdef Py_ssize_t first = self.term_offsets[sample], end = self.term_offsets[sample + 1]
        if end == first:
            return Events(NULL, NULL, NULL, 0)
        return Events(&self.term_step[first], &self.term_neuron[first], &self.term_gradient[first], end - first)

    @cython.final
    cdef inline Targets targets(self, float* inputs, float* delays) noexcept nogil:
        return Targets(
            step=self.schedule.step, start=self.schedule.start, row=self.schedule.row, cause=self.schedule.cause,
            weights=&self.weights[0, 0], row_length=self.weights.shape[1], weight_gradient=&self.weight_gradient[0, 0],
            input_gradient=inputs, delay_gradient=delays,
        )


@cython.final
cdef class ExponentialSweep(Sweep):
    """Vectors are touched only where something arrives; the time between is bridged from tables of powers."""

    # What each number of elapsed steps does to the neuron's states.
    cdef const float[::1] decay, synapse_decay, coupling, refractory_decay
    cdef float leak_rate, synapse_rate, refractory_rate, gain, drop
    # By neuron.
    cdef float* recovery
    cdef float* pending

    def __init__(
        self, *, decay, synapse_decay, coupling, refractory_decay,
        float leak_rate, float synapse_rate, float refractory_rate, float gain, float drop, **common,
    ):
        super().__init__(**common)
        self.decay, self.synapse_decay = decay, synapse_decay
        self.coupling, self.refractory_decay = coupling, refractory_decay
        self.leak_rate, self.synapse_rate, self.refractory_rate = leak_rate, synapse_rate, refractory_rate
        self.gain, self.drop = gain, drop
        self.recovery = <float*>self.allocate(2 * self.width * sizeof(float))
        self.pending = self.recovery + self.width

    cdef void find_slopes(self, Py_ssize_t sample) noexcept nogil:
        """u′ just before each spike, by replaying the arrivals."""
        cdef float* v = self.first_trace
        cdef float* x = self.second_trace
        cdef Move move
        cdef Rows rows
        cdef Py_ssize_t spike, start = self.offsets[sample]
        cdef int j, step, gap, slot = 0, now = 0, vectors = self.width // LANES32
        cdef float potential, current, r, slope = 0
        memset(v, 0, self.width * sizeof(float))
        memset(x, 0, self.width * sizeof(float))
        memset(self.recovery, 0, self.width * sizeof(float))
        memset(self.visited, 0xFF, self.width * sizeof(int32_t))
        for spike in range(start, self.end_spike):
            step, j = self.step[spike], self.neuron[spike]
            while self.schedule.step[slot] <= step:
                # The kernel starts, at zero, one step before its row first acts: `now` counts from there.
                gap, now = self.schedule.step[slot] - now, self.schedule.step[slot]
                move = Move(<vf*>v, <vf*>x, self.decay[gap], self.coupling[gap], self.synapse_decay[gap])
                rows = self.schedule.arrivals(slot, &self.weights[0, 0], self.weights.strides[0])
                move_traces(move, rows, vectors, <Forward*>NULL)
                slot += 1
            potential = v[j] * self.decay[step + 1 - now] + x[j] * self.coupling[step + 1 - now]
            current = x[j] * self.synapse_decay[step + 1 - now]
            gap = step - self.visited[j]
            r = self.recovery[j] * self.refractory_decay[gap]
            # Several spikes of one neuron in one step are one event, with the slope of the first.
            if gap:
                slope = self.gain * current - self.leak_rate * potential - self.refractory_rate * r
            self.adjoint[spike - start] = max(slope, self.slope_floor)
            self.visited[j] = step
            if self.on_spike == REPLACE:
                self.recovery[j] = -self.drop
            elif self.on_spike == RESET:
                self.recovery[j] = -potential
            else:
                self.recovery[j] = r - self.drop

    cdef inline void go_back(self, int j, int step) noexcept nogil:
        """Make recovery[j] the sum of λ·exp(−Δ/τ_R) over neuron j's events strictly after `step`."""
        cdef int gap = self.visited[j] - step
        if gap:
            self.recovery[j] = (self.recovery[j] + self.pending[j]) * self.refractory_decay[gap]
            self.pending[j] = 0
            self.visited[j] = step

    cdef void find_adjoints(self, Py_ssize_t sample) noexcept nogil:
        """λ of each spike, from a neuron's last to its first."""
        cdef Py_ssize_t spike, start = self.offsets[sample], term = self.term_offsets[sample + 1] - 1
        cdef int j
        cdef float total
        for j in range(self.width):
            self.recovery[j] = self.pending[j] = self.carried[j] = 0
            self.visited[j] = self.schedule.steps
        for spike in range(self.end_spike - 1, start - 1, -1):
            while term >= self.term_offsets[sample] and self.term_step[term] > self.step[spike]:
                self.go_back(self.term_neuron[term], self.term_step[term])
                self.pending[self.term_neuron[term]] += self.term_gradient[term]
                term -= 1
            j = self.neuron[spike]
            self.go_back(j, self.step[spike])
            total = self.spike_gradient[spike] + self.carried[j] - self.recovery[j] * self.drop * self.refractory_rate
            if self.on_spike == REPLACE:
                self.recovery[j] = 0
            self.settle(spike - start, j, total)
            self.pending[j] += self.adjoint[spike - start]

    cdef void spread(self, Py_ssize_t sample, float* inputs, float* delays) noexcept nogil:
        # Most output layers are this narrow. Compiled for their width, the work of a slot has no loop over vectors.
        if self.width == 16:
            spread_exponential(self, sample, self.targets(inputs, delays), 16)
        elif self.width == 32:
            spread_exponential(self, sample, self.targets(inputs, delays), 32)
        else:
            spread_exponential(self, sample, self.targets(inputs, delays), self.width)


cdef inline inlined_void spread_exponential(
    ExponentialSweep sweep, Py_ssize_t sample, Targets targets, int width
) noexcept nogil:
    """Run Σλ·ε and Σλ·exp(−Δ/τ) backward over the arrivals; Σλ·ε′ is a mix of the two."""
    cdef vf* kernel_sum = <vf*>sweep.first_trace
    cdef vf* decay_sum = <vf*>sweep.second_trace
    cdef vf* slope_sum = <vf*>sweep.slope_trace
    cdef const float* decay = &sweep.decay[0]
    cdef const float* synapse_decay = &sweep.synapse_decay[0]
    cdef const float* coupling = &sweep.coupling[0]
    cdef vf gain = vf_all(sweep.gain), synapse_rate = vf_all(sweep.synapse_rate)
    cdef Events spikes = sweep.spikes_of(sample), terms = sweep.terms_of(sample)
    cdef Move move
    cdef int i, slot, step, gap, vectors = width // LANES32
    memset(kernel_sum, 0, width * sizeof(float))
    memset(decay_sum, 0, width * sizeof(float))
    for slot in range(sweep.schedule.slots - 1, -1, -1):
        step = targets.step[slot]
        inject_from(&spikes, step, kernel_sum, coupling, decay_sum, decay)
        inject_from(&terms, step, kernel_sum, coupling, decay_sum, decay)
        if wants_times(&targets):
            for i in range(vectors):
                slope_sum[i] = kernel_sum[i] * synapse_rate - decay_sum[i] * gain
            add_time_gradients(&targets, slot, <const float*>slope_sum, width)
        gap = step - targets.step[slot - 1] if slot else 0
        move = Move(kernel_sum, decay_sum, synapse_decay[gap], coupling[gap], decay[gap])
        move_traces(move, gradient_rows(&targets, slot), vectors, <Backward*>NULL)


cdef inline void inject_from(
    Events* events, int step, vf* kernel_sum, const float* coupling, vf* decay_sum, const float* decay
) noexcept nogil:
    """Take the events at or after the step off the end of the list, and add them to the sums."""
    cdef int last, neuron, age_steps
    cdef float adjoint
    while events.count and events.step[events.count - 1] >= step:
        last = events.count = events.count - 1
        neuron, adjoint, age_steps = events.neuron[last], events.adjoint[last], events.step[last] + 1 - step
        add_to_lane(kernel_sum, neuron, adjoint * coupling[age_steps])
        add_to_lane(decay_sum, neuron, adjoint * decay[age_steps])
