# The backward sweep for kernels made of exponentials, whose sums follow recursions.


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

    cdef void spread(self, Py_ssize_t sample, Targets targets) noexcept nogil:
        # Most output layers are this narrow. Compiled for their width, the work of a slot has no loop over vectors.
        if self.width == 16:
            spread_exponential(self, sample, targets, 16)
        elif self.width == 32:
            spread_exponential(self, sample, targets, 32)
        else:
            spread_exponential(self, sample, targets, self.width)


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
