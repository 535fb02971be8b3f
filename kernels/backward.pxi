# The long-term-memory gradient of one layer as a backward sweep. docs/learners.md has the equations.
#
# It takes spike lists and weights and can recompute the slopes itself, so any engine can do the forward pass.


# The loops read `Events` and `Targets`, which copy a sweep's fields. The fields would be loaded again after every store.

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


# Consecutive samples, and the gradients that they add to.
cdef struct Shard:
    Py_ssize_t samples
    float* weight_gradient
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
        list shards, float[::1] input_gradient,
    ):
        """Add to each shard's gradients, and write ∂E/∂t by input spike unless `input_gradient` is None.

        A shard is (its number of samples, ∂E/∂w, ∂E/∂t by row or None).
        The loss enters as ∂E/∂t by output spike, and as ∂E/∂u at the steps and neurons of `terms`.
        `slopes` has u′ by output spike, or is None.
        """
        cdef Py_ssize_t sample, start, shard, shard_count = len(shards), end = 0
        cdef unsigned mode
        cdef bint has_slopes = slopes is not None
        cdef float* adjoints
        cdef float* inputs = NULL
        cdef Shard* parts = self.point_at(shards)
        if input_gradient is not None and input_gradient.shape[0]:
            inputs = &input_gradient[0]
        self.offsets, self.step, self.neuron = outputs
        self.term_offsets, self.term_step, self.term_neuron = terms
        self.spike_gradient, self.term_gradient = spike_gradient, term_gradient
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
            for shard in range(shard_count):
                start, end = end, end + parts[shard].samples
                for sample in range(start, end):
                    self.start_sample(sample, adjoints)
                    self.fill_schedule(sample)
                    self.spread(sample, self.targets(sample, parts[shard], inputs))
            restore_subnormals(mode)

    cdef Shard* point_at(self, list shards) except NULL:
        """The caller keeps the arrays alive."""
        cdef Shard* parts = <Shard*>self.allocate(len(shards) * sizeof(Shard))
        cdef float[:, ::1] weights
        cdef float[::1] delays
        cdef Py_ssize_t number, samples
        for number, (samples, weights, delays) in enumerate(shards):
            parts[number] = Shard(samples, &weights[0, 0], NULL)
            if delays is not None:
                parts[number].delay_gradient = &delays[0]
        return parts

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

    cdef void spread(self, Py_ssize_t sample, Targets targets) noexcept nogil:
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
    cdef inline Targets targets(self, Py_ssize_t sample, Shard shard, float* inputs) noexcept nogil:
        if inputs != NULL:
            inputs += self.schedule.offsets[sample]
        return Targets(
            step=self.schedule.step, start=self.schedule.start, row=self.schedule.row, cause=self.schedule.cause,
            weights=&self.weights[0, 0], row_length=self.weights.shape[1], weight_gradient=shard.weight_gradient,
            input_gradient=inputs, delay_gradient=shard.delay_gradient,
        )
