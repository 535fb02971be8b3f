# The surrogate gradient of one layer. docs/learners.md has the equations.
#
# A neuron whose potential is near its threshold counts as firing by a share that grows with the potential. Such a
# step of such a neuron is a *near miss*, whether it fired or not. Weights are touched only at spikes and near misses.
# Like the exact sweep, it takes spike lists and recomputes the potentials, so any engine can do the forward pass.


cdef void index_by_step(const int32_t* step, Py_ssize_t count, int steps, int32_t* first) noexcept nogil:
    """Step n then owns entries `first[n]:first[n + 1]` of a list that is sorted by step."""
    cdef Py_ssize_t entry = 0
    cdef int now
    for now in range(steps + 1):
        while entry < count and step[entry] < now:
            entry += 1
        first[now] = entry


cdef void index_slots(Schedule schedule, int32_t* first) noexcept nogil:
    """The same for a schedule's arrivals."""
    cdef int now, slot = 0
    for now in range(schedule.steps + 1):
        slot += schedule.step[slot] < now
        first[now] = schedule.start[slot]


@cython.final
cdef class StepList(Scratch):
    """A batch's (step, neuron) entries, one sample at a time."""

    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] all_steps, all_neurons
    cdef const int32_t* neuron
    cdef int32_t* first
    cdef Py_ssize_t start
    cdef int steps

    def __init__(self, tuple arrays, int steps):
        (self.offsets, self.all_steps, self.all_neurons), self.steps = arrays, steps
        self.first = <int32_t*>self.allocate((steps + 1) * sizeof(int32_t))

    cdef void choose(self, Py_ssize_t sample) noexcept nogil:
        self.start = self.offsets[sample]
        cdef Py_ssize_t count = self.offsets[sample + 1] - self.start
        self.neuron = &self.all_neurons[self.start] if count else NULL
        index_by_step(&self.all_steps[self.start] if count else NULL, count, self.steps, self.first)


cdef class SurrogateSweep(Scratch):
    """A subclass steps the potentials forward, and the gradient back, for its family of kernels.

    `drive` is ∂E/∂w for a weight that first acts in the present step. Its past values lie in a ring.
    """

    cdef Schedule schedule
    cdef Plan plan
    cdef StepList spikes, misses, terms
    cdef const float[:, ::1] weights
    cdef float[:, ::1] weight_gradient
    cdef const float[::1] term_gradient
    cdef int steps, on_spike, refractory_steps, vectors
    cdef Py_ssize_t ring_steps
    cdef bint bursts
    cdef int32_t* first_arrival
    # By place.
    cdef float* threshold
    cdef float* reach
    cdef float* potential
    cdef float* drives
    cdef float* drive
    cdef int32_t* ready
    # By near miss of the sample: ∂E/∂u.
    cdef float* adjoint

    def __init__(
        self, *, Schedule schedule, Plan plan, weights, tuple outputs, threshold, float width, str on_spike,
        int refractory_steps, bint bursts,
    ):
        self.schedule, self.plan, self.weights, self.steps = schedule, plan, weights, schedule.steps
        self.spikes = StepList(outputs, self.steps)
        self.on_spike, self.refractory_steps, self.bursts = ON_SPIKE[on_spike], refractory_steps, bursts
        self.vectors = plan.places // LANES32
        self.first_arrival = <int32_t*>self.allocate((self.steps + 1) * sizeof(int32_t))
        self.threshold = self.by_place(threshold)
        self.reach = self.by_place(width * threshold)
        self.potential = self.new_places()
        self.ready = <int32_t*>self.new_places()
        self.ring_steps = ring_holding(min(plan.distinct_lags[0], self.steps) + 1) if plan.recurrent else 1
        self.drives = <float*>self.allocate(self.ring_steps * plan.places * sizeof(float))

    cdef float* new_places(self) except NULL:
        return <float*>self.allocate(self.plan.places * sizeof(float))

    cdef float* by_place(self, const double[::1] by_neuron) except NULL:
        cdef float* values = self.new_places()
        cdef int neuron
        for neuron in range(self.plan.size):
            values[self.plan.place_of(neuron)] = <float>by_neuron[neuron]
        return values

    cdef void clear(self, float* values) noexcept nogil:
        memset(values, 0, self.plan.places * sizeof(float))

    cdef void start_forward(self) noexcept nogil:
        pass

    cdef void step_forward(self, int step) noexcept nogil:
        """Set `potential` to what the threshold sees in this step, and then let the step's spikes act."""

    cdef void start_back(self) noexcept nogil:
        pass

    cdef void step_back(self, int step) noexcept nogil:
        """Set `drive` from the near misses and the terms of this step and the later ones."""

    cdef float through_recovery(self, int place) noexcept nogil:
        """∂E/∂spike through the neuron's own later potentials, between `step_back` of the next step and of this."""
        return 0

    @cython.final
    cdef inline Rows arrivals(self, int step, const float* matrix, Py_ssize_t row_bytes) noexcept nogil:
        cdef int first = self.first_arrival[step]
        return rows_of(matrix, row_bytes, self.schedule.row + first, self.first_arrival[step + 1] - first)

    @cython.final
    cdef void add_arrivals(self, float* to, int step, float factor) noexcept nogil:
        """The weights of the input spikes that first act in that step."""
        cdef int entry, port, link
        cdef Rows rows = self.arrivals(step, &self.weights[0, 0], self.weights.strides[0])
        if factor == 1 and not self.plan.convolves:
            if rows.count:
                add_real_rows(&rows, self.vectors, <vf*>to)
            return
        for entry in range(self.first_arrival[step], self.first_arrival[step + 1]):
            port = self.schedule.row[entry]
            if not self.plan.convolves:
                add_scaled(to, &self.weights[port, 0], factor, self.plan.width)
                continue
            for link in range(self.plan.link_first[port], self.plan.link_first[port + 1]):
                add_scaled(
                    to + self.plan.link_positions[link] * self.plan.width, &self.weights[self.plan.link_rows[link], 0],
                    factor, self.plan.width,
                )

    @cython.final
    cdef void add_own_arrivals(self, float* to, int step) noexcept nogil:
        cdef int which, lag, entry, neuron
        for which in range(self.plan.distinct_lags.shape[0]):
            lag = self.plan.distinct_lags[which]
            if lag > step:
                continue
            for entry in range(self.spikes.first[step - lag], self.spikes.first[step - lag + 1]):
                neuron = self.spikes.neuron[entry]
                if self.plan.own_lags[neuron] == lag:
                    add_scaled(to, &self.weights[self.plan.first_own_row + neuron, 0], 1, self.plan.width)

    @cython.final
    cdef void choose(self, Py_ssize_t sample) noexcept nogil:
        self.schedule.fill(sample)
        index_slots(self.schedule, self.first_arrival)
        self.spikes.choose(sample)

    def near_misses(self, *, int stride, float feedback):
        """Returns them as spikes, in order of step alone, and ∂spike/∂u at each.

        One step in every `stride` stands for them all. `feedback` is how far a spike lowers its neuron's later
        potentials in this gradient, in thresholds.
        """
        cdef SpikeBuffer out = SpikeBuffer(self.schedule.offsets.shape[0] - 1, self.steps)
        cdef Column slopes = Column(NULL, 0)
        cdef Py_ssize_t sample, count = 0
        cdef float[::1] result
        cdef int step
        cdef unsigned mode
        with nogil:
            mode = flush_subnormals()
            for sample in range(self.schedule.offsets.shape[0] - 1):
                self.choose(sample)
                memset(self.ready, 0, self.plan.places * sizeof(int32_t))
                self.start_forward()
                for step in range(self.steps):
                    self.step_forward(step)
                    if not reserve(&slopes, count + self.plan.places):
                        out.full = True
                        break
                    # The choice is scrambled, so that it falls in with no rhythm of the input.
                    if step % stride == ((<uint32_t>(step // stride) * <uint32_t>2654435761) >> 16) % stride:
                        count += self.list_misses(step, stride, feedback, out, <float*>slopes.values + count)
                    self.block_fired(step)
                out.end_sample()
            restore_subnormals(mode)
        try:
            result = np.empty(count, np.float32)
            if count:
                memcpy(&result[0], slopes.values, count * sizeof(float))
        finally:
            free(slopes.values)
        return out.arrays(), result.base

    @cython.final
    cdef int list_misses(self, int step, int stride, float feedback, SpikeBuffer out, float* slopes) noexcept nogil:
        """The slope is a triangle of area 1 around the threshold. Above it, a neuron that bursts counts on evenly."""
        cdef vf distance, zero = vf_all(0)
        cdef uint64_t bits
        cdef int i, place, count = 0
        cdef float above, slope, lowering
        for i in range(self.vectors):
            distance = (<vf*>self.potential)[i] - (<vf*>self.threshold)[i]
            distance = vf_abs(vf_min(distance, zero) if self.bursts else distance)
            bits = vf_at_least(distance, (<vf*>self.reach)[i]) ^ ((<uint64_t>1 << LANES32) - 1)
            while bits:
                place = i * LANES32 + lowest_bit(bits)
                bits &= bits - 1
                if step < self.ready[place] or not self.reach[place]:
                    continue
                above = self.potential[place] - self.threshold[place]
                slope = (1 - fabsf(above) / self.reach[place]) / self.reach[place]
                if self.bursts and above > 0:
                    slope = 1 / self.threshold[place]
                # The share of a spike must not take back more than the rise that made it, or the gradient would swing
                # ever wider. Each skipped step would have met a potential that the earlier ones had lowered.
                lowering = slope * feedback * self.threshold[place]
                slopes[count] = stride * slope / max(<float>1 + (stride - 1) * lowering, stride * lowering)
                out.add(step, self.plan.neuron_at(place))
                count += 1
        return count

    @cython.final
    cdef inline void block_fired(self, int step) noexcept nogil:
        cdef int entry, place
        for entry in range(self.spikes.first[step], self.spikes.first[step + 1]):
            place = self.plan.place_of(self.spikes.neuron[entry])
            self.ready[place] = NEVER if self.on_spike == STOP else step + self.refractory_steps

    @cython.final
    cdef inline float* drive_at(self, int step) noexcept nogil:
        return self.drives + (step & (self.ring_steps - 1)) * self.plan.places

    @cython.final
    cdef void find_adjoints(self, int step, const float* slope, const float* gradient, float own_share) noexcept nogil:
        cdef int entry, first = self.misses.first[step], end = self.misses.first[step + 1]
        for entry in range(first, end):
            self.adjoint[entry] = gradient[entry] + self.through_recovery(self.plan.place_of(self.misses.neuron[entry]))
        if self.plan.recurrent:
            self.add_through_own_rows(step, first, end, own_share)
        for entry in range(first, end):
            self.adjoint[entry] *= slope[entry]

    @cython.final
    cdef inline void add_through_own_rows(self, int step, int first, int end, float own_share) noexcept nogil:
        cdef const float* rows[4]
        cdef float worths[4]
        cdef int k, entry, neuron, later = step + self.plan.distinct_lags[0]
        while self.plan.distinct_lags.shape[0] == 1 and later < self.steps and first + 4 <= end:
            for k in range(4):
                rows[k] = &self.weights[self.plan.first_own_row + self.misses.neuron[first + k], 0]
            four_dots16(rows, self.drive_at(later), self.plan.width, worths)
            for k in range(4):
                self.adjoint[first + k] += own_share * worths[k]
            first += 4
        for entry in range(first, end):
            neuron = self.misses.neuron[entry]
            later = step + self.plan.own_lags[neuron]
            if later < self.steps:
                self.adjoint[entry] += own_share * dot16(
                    &self.weights[self.plan.first_own_row + neuron, 0], self.drive_at(later), self.plan.width
                )

    @cython.final
    cdef void add_adjoints(self, float* to, int step, float factor) noexcept nogil:
        """∂E/∂u at that step's near misses and terms."""
        cdef int entry
        for entry in range(self.misses.first[step], self.misses.first[step + 1]):
            to[self.plan.place_of(self.misses.neuron[entry])] += factor * self.adjoint[entry]
        for entry in range(self.terms.first[step], self.terms.first[step + 1]):
            to[self.plan.place_of(self.terms.neuron[entry])] += factor * self.term_gradient[self.terms.start + entry]

    @cython.final
    cdef void add_weight_gradients(self, int step) noexcept nogil:
        cdef int entry, port, link, neuron, later, width = self.plan.width
        cdef Rows rows = self.arrivals(step, &self.weight_gradient[0, 0], self.weight_gradient.strides[0])
        if rows.count and not self.plan.convolves:
            add_to_rows(&rows, self.vectors, <const vf*>self.drive)
        for entry in range(rows.count if self.plan.convolves else 0):
            port = rows.row[entry]
            for link in range(self.plan.link_first[port], self.plan.link_first[port + 1]):
                add_scaled(
                    &self.weight_gradient[self.plan.link_rows[link], 0],
                    self.drive + self.plan.link_positions[link] * width, 1, width,
                )
        for entry in range(self.spikes.first[step], self.spikes.first[step + 1] if self.plan.recurrent else 0):
            neuron = self.spikes.neuron[entry]
            later = step + self.plan.own_lags[neuron]
            if later < self.steps:
                add_scaled(&self.weight_gradient[self.plan.first_own_row + neuron, 0], self.drive_at(later), 1, width)

    @cython.final
    cdef float worth_of(self, int port) noexcept nogil:
        """∂E/∂spike for one that reaches this port in the present step."""
        cdef vf sums[4]
        cdef int link, width = self.plan.width
        if not self.plan.convolves:
            return dot16(&self.weights[port, 0], self.drive, width)
        memset(sums, 0, 16 * sizeof(float))
        for link in range(self.plan.link_first[port], self.plan.link_first[port + 1]):
            add_products16(
                sums, &self.weights[self.plan.link_rows[link], 0],
                self.drive + self.plan.link_positions[link] * width, width,
            )
        return total16(sums)

    def run(
        self, *, tuple misses, const float[::1] slope, const float[::1] miss_gradient, tuple terms, term_gradient,
        weight_gradient, Schedule input_misses, float[::1] input_gradient, float own_share,
    ):
        """Add to ∂E/∂w and, with `input_misses`, to ∂E/∂spike at each near miss of the layer before.

        The loss enters as ∂E/∂spike at this layer's near misses, and as ∂E/∂u at the steps and neurons of `terms`.
        """
        self.misses, self.terms = StepList(misses, self.steps), StepList(terms, self.steps)
        self.term_gradient, self.weight_gradient = term_gradient, weight_gradient
        self.adjoint = <float*>self.allocate(longest_sample(self.misses.offsets) * sizeof(float))
        cdef int32_t* first_miss = <int32_t*>self.allocate((self.steps + 1) * sizeof(int32_t))
        cdef bint to_inputs = input_misses is not None
        cdef Py_ssize_t sample, start
        cdef int step, entry, cause
        cdef unsigned mode
        with nogil:
            mode = flush_subnormals()
            for sample in range(self.schedule.offsets.shape[0] - 1):
                self.choose(sample)
                self.misses.choose(sample)
                self.terms.choose(sample)
                if to_inputs:
                    input_misses.fill(sample)
                    index_slots(input_misses, first_miss)
                self.start_back()
                start = self.misses.start
                for step in range(self.steps - 1, -1, -1):
                    if self.misses.first[step] < self.misses.first[step + 1]:
                        self.find_adjoints(step, &slope[start], &miss_gradient[start], own_share)
                    self.drive = self.drive_at(step)
                    self.step_back(step)
                    self.add_weight_gradients(step)
                    for entry in range(first_miss[step], first_miss[step + 1]):
                        cause = input_misses.cause[entry]
                        if cause >= 0:
                            input_gradient[input_misses.offsets[sample] + cause] += self.worth_of(input_misses.row[entry])
            restore_subnormals(mode)


cdef inline void add_scaled(float* to, const float* values, float factor, int count) noexcept nogil:
    cdef int i
    cdef vf scale = vf_all(factor)
    for i in range(count // LANES32):
        (<vf*>to)[i] = (<vf*>to)[i] + (<const vf*>values)[i] * scale
