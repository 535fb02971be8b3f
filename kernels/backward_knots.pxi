# The backward sweep for piecewise-linear kernels. ε′ changes only at the knots, and ρ′ is one number.


@cython.final
cdef class KnotSweep(Sweep):
    """`derivative_change` is by knot: the change of ε′, per ms. ρ′ is `recovery_slope` for `recovery_steps`."""

    cdef KnotCursor knots, term_knots
    cdef const float[::1] derivative_change
    cdef float recovery_slope
    cdef int recovery_steps
    # Chains through each neuron's events. The sample's spikes come first in these arrays, and then its terms.
    cdef int32_t* link

    def __init__(self, *, kernel, derivative_change, float recovery_slope, int recovery_steps, **common):
        super().__init__(**common)
        self.knots, self.term_knots = KnotCursor(kernel), KnotCursor(kernel)
        self.derivative_change = derivative_change
        self.recovery_slope, self.recovery_steps = recovery_slope, recovery_steps if recovery_slope else 0

    cdef make_room(self):
        cdef Py_ssize_t events = longest_sample(self.offsets) + longest_sample(self.term_offsets)
        self.link = <int32_t*>self.allocate(events * sizeof(int32_t))

    cdef void find_slopes(self, Py_ssize_t sample) noexcept nogil:
        """The input's part of u′ at step t is Σ over knots of the change of ε′ × all weights that came by t − age."""
        cdef const int32_t* step = &self.step[self.offsets[sample]]
        cdef const int32_t* neuron = &self.neuron[self.offsets[sample]]
        cdef vf* arrived = <vf*>self.first_trace
        cdef Rows rows
        cdef int spikes = self.end_spike - self.offsets[sample], vectors = self.width // LANES32
        cdef int slot, knot, spike, earlier
        memset(arrived, 0, self.width * sizeof(float))
        memset(self.adjoint, 0, spikes * sizeof(float))
        self.knots.skip_past(step, 0)
        for slot in range(self.schedule.slots + 1):
            for knot in range(self.knots.count):
                spike = self.knots.entry[knot]
                while spike < spikes and step[spike] - self.knots.age[knot] < self.schedule.step[slot]:
                    self.adjoint[spike] += self.derivative_change[knot] * self.first_trace[neuron[spike]]
                    spike += 1
                self.knots.entry[knot] = spike
            if slot < self.schedule.slots:
                rows = self.schedule.arrivals(slot, &self.weights[0, 0], self.weights.strides[0])
                add_real_rows(&rows, vectors, arrived)
        memset(self.visited, 0xFF, self.width * sizeof(int32_t))
        for spike in range(spikes):
            earlier = self.link[spike] = self.visited[neuron[spike]]
            self.visited[neuron[spike]] = spike
            while earlier >= 0 and step[spike] - step[earlier] <= self.recovery_steps:
                self.adjoint[spike] += self.recovery_slope
                earlier = -1 if self.on_spike == REPLACE else self.link[earlier]
            self.adjoint[spike] = max(self.adjoint[spike], self.slope_floor)

    cdef inline float later_adjoints(self, Py_ssize_t sample, int spike) noexcept nogil:
        """Σλ over the neuron's later events that this spike's recovery reaches."""
        cdef Py_ssize_t start = self.offsets[sample], spikes = self.end_spike - start
        cdef Py_ssize_t first_term = self.term_offsets[sample] - spikes
        cdef int event = self.visited[self.neuron[start + spike]], last_step = self.step[start + spike] + self.recovery_steps
        cdef float total = 0
        while event >= 0:
            if event >= spikes:
                if self.term_step[first_term + event] > last_step:
                    break
                total += self.term_gradient[first_term + event]
            else:
                if self.step[start + event] > last_step:
                    break
                total += self.adjoint[event]
                if self.on_spike == REPLACE:
                    break
            event = self.link[event]
        return total

    cdef inline void chain(self, int event, int j) noexcept nogil:
        self.link[event] = self.visited[j]
        self.visited[j] = event

    cdef void find_adjoints(self, Py_ssize_t sample) noexcept nogil:
        cdef Py_ssize_t start = self.offsets[sample], term = self.term_offsets[sample + 1] - 1
        cdef int j, spike, spikes = self.end_spike - start
        cdef float total
        memset(self.carried, 0, self.width * sizeof(float))
        memset(self.visited, 0xFF, self.width * sizeof(int32_t))
        for spike in range(spikes - 1, -1, -1):
            while term >= self.term_offsets[sample] and self.term_step[term] > self.step[start + spike]:
                self.chain(spikes + term - self.term_offsets[sample], self.term_neuron[term])
                term -= 1
            j = self.neuron[start + spike]
            total = self.spike_gradient[start + spike] + self.carried[j]
            self.settle(spike, j, total - self.recovery_slope * self.later_adjoints(sample, spike))
            self.chain(spike, j)

    cdef inline void inject(self, KnotCursor knots, int now, Events events) noexcept nogil:
        """Add the events whose knots lie at or after the step `now`. A cursor counts those that are still to add."""
        cdef const int32_t* step = events.step
        cdef const int32_t* neuron = events.neuron
        cdef const float* adjoint = events.adjoint
        cdef int knot, event, reach
        cdef float slope_change, jump, derivative_change
        for knot in range(knots.count):
            slope_change, jump, reach = knots.slope_change[knot], knots.jump[knot], now + knots.age[knot]
            derivative_change, event = self.derivative_change[knot], knots.entry[knot] - 1
            while event >= 0 and step[event] >= reach:
                self.first_trace[neuron[event]] += adjoint[event] * (jump + slope_change * (step[event] + 1 - reach))
                self.second_trace[neuron[event]] += adjoint[event] * slope_change
                self.slope_trace[neuron[event]] -= adjoint[event] * derivative_change
                event -= 1
            knots.entry[knot] = event + 1

    cdef void spread(self, Py_ssize_t sample, Targets targets) noexcept nogil:
        """The two accumulators of the forward pass, run backward over the arrivals."""
        cdef vf* kernel_sum = <vf*>self.first_trace
        cdef vf* slope = <vf*>self.second_trace
        cdef vf gap_steps
        cdef Rows rows
        cdef Events spikes = self.spikes_of(sample), terms = self.terms_of(sample)
        cdef int i, knot, slot, now
        memset(self.first_trace, 0, 3 * self.width * sizeof(float))
        for knot in range(self.knots.count):
            self.knots.entry[knot], self.term_knots.entry[knot] = spikes.count, terms.count
        for slot in range(self.schedule.slots - 1, -1, -1):
            now = self.schedule.step[slot]
            gap_steps = vf_all(self.schedule.step[slot + 1] - now)
            for i in range(self.width // LANES32):
                kernel_sum[i] = kernel_sum[i] + slope[i] * gap_steps
            if spikes.count:
                self.inject(self.knots, now, spikes)
            if terms.count:
                self.inject(self.term_knots, now, terms)
            rows = gradient_rows(&targets, slot)
            add_to_rows(&rows, self.width // LANES32, kernel_sum)
            if wants_times(&targets):
                add_time_gradients(&targets, slot, self.slope_trace, self.width)
