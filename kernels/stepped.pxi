# A whole layer, one step at a time: what recurrence, convolution and values by neuron need.


@cython.final
cdef class Plan:
    """Where a layer's neurons lie in the kernels' memory, and what each arrival reaches.

    A *place* is position·width + column, with the columns padded to whole vectors. Port p of a convolution adds the
    rows `link_rows[link_first[p]:link_first[p + 1]]`, each at its position. In any other layer a port is a row.
    Neuron j of a recurrent layer feeds row `first_own_row + j`, which acts `own_lags[j]` steps later.
    """

    cdef int columns, positions, width, places, size, first_own_row
    cdef bint convolves, recurrent
    cdef const int32_t[::1] link_first, link_rows, link_positions, own_lags, distinct_lags

    def __init__(self, *, int columns, int positions, tuple links, int first_own_row, own_lags, int multiple=LANES32):
        self.columns, self.positions, self.size = columns, positions, columns * positions
        self.width = vectors_for(columns, multiple) * multiple
        self.places = self.width * positions
        self.convolves = links is not None
        if self.convolves:
            self.link_first, self.link_rows, self.link_positions = links
        self.first_own_row, self.own_lags, self.recurrent = first_own_row, own_lags, len(own_lags) > 0
        # The oldest spikes act first.
        self.distinct_lags = np.unique(own_lags)[::-1].copy()

    cdef inline int place_of(self, int neuron) noexcept nogil:
        return neuron if self.positions == 1 else neuron % self.positions * self.width + neuron // self.positions

    cdef inline int neuron_at(self, int place) noexcept nogil:
        return place if self.positions == 1 else place % self.width * self.positions + place // self.width


cdef class SteppedRun(Scratch):
    """One layer on one batch. A subclass has three registers for each place, and does the arithmetic."""

    cdef Schedule schedule
    cdef Plan plan
    cdef SpikeBuffer out
    cdef int steps, on_spike, refractory_steps, most_spikes, words, slot
    cdef bint spiking, recording, from_rest
    cdef int64_t overflows
    cdef Py_ssize_t sample
    # By place: the first step at which it may fire, and a bit that says whether it has reached its threshold.
    cdef int32_t* ready
    cdef uint64_t* flags
    # A convolution finds its spikes by place, and files them by neuron.
    cdef uint64_t* fired_bits
    cdef int32_t* fired_counts
    # A recurrent layer's spikes in this sample and before it, with a cursor for each distinct lag.
    cdef Column own_step, own_neuron
    cdef Py_ssize_t own_count
    cdef Py_ssize_t* cursors
    cdef int32_t* own_rows
    cdef const int64_t[::1] past_offsets
    cdef const int32_t[::1] past_step, past_neuron
    cdef bint has_past
    # By place, while recording.
    cdef double* now
    cdef double* peak
    cdef double* peak_step
    cdef double* potentials

    def __init__(
        self, *, Schedule schedule, Plan plan, int size, bint spiking, str on_spike, int refractory_steps,
        int most_spikes, tuple past,
    ):
        self.schedule, self.plan, self.steps = schedule, plan, schedule.steps
        self.out = SpikeBuffer(schedule.offsets.shape[0] - 1, schedule.steps)
        self.spiking, self.on_spike = spiking, ON_SPIKE[on_spike]
        self.refractory_steps, self.most_spikes = refractory_steps, most_spikes
        self.has_past = past is not None
        if self.has_past:
            self.past_offsets, self.past_step, self.past_neuron = past
        cdef Py_ssize_t places = plan.places
        self.words = vectors_for(places, WORD)
        self.ready = <int32_t*>self.allocate(places * sizeof(int32_t))
        self.flags = <uint64_t*>self.allocate(self.words * sizeof(uint64_t))
        self.fired_bits = <uint64_t*>self.allocate(self.words * sizeof(uint64_t))
        self.fired_counts = <int32_t*>self.allocate(size * sizeof(int32_t))
        self.cursors = <Py_ssize_t*>self.allocate(plan.distinct_lags.shape[0] * sizeof(Py_ssize_t))
        self.own_rows = <int32_t*>self.allocate(<Py_ssize_t>plan.own_lags.shape[0] * most_spikes * sizeof(int32_t))
        self.now = <double*>self.allocate(3 * places * sizeof(double))
        self.peak, self.peak_step = self.now + places, self.now + 2 * places

    def __dealloc__(self):
        free(self.own_step.values)
        free(self.own_neuron.values)

    cdef void rest(self) noexcept nogil:
        pass

    cdef double register(self, int number, int place) noexcept nogil:
        return 0

    cdef void set_register(self, int number, int place, double value) noexcept nogil:
        pass

    cdef void add_rows(self, const int32_t* rows, int count) noexcept nogil:
        pass

    cdef void add_ports(self, const int32_t* ports, int count) noexcept nogil:
        pass

    cdef bint run_sample(self) noexcept nogil:
        """In each step: `add_arrivals`, move every neuron on, and `fire_flagged` and `record` as needed.

        Returns False to have the sample started again.
        """
        return True

    cdef int fire(self, int place, int neuron) noexcept nogil:
        """Reset a neuron that has reached its threshold. Returns how many spikes it gives."""
        return 0

    @cython.final
    cdef inline void keep_own(self, int step, int neuron) noexcept nogil:
        cdef Py_ssize_t needed = self.own_count + 1
        if needed > self.own_neuron.capacity and not (
            reserve(&self.own_step, needed) and reserve(&self.own_neuron, needed)
        ):
            self.out.full = True
            return
        self.own_step.values[self.own_count], self.own_neuron.values[self.own_count] = step, neuron
        self.own_count = needed

    @cython.final
    cdef void fire_flagged(self, int step) noexcept nogil:
        cdef int word, entry, place, neuron, spikes
        cdef uint64_t bits
        for word in range(self.words):
            bits = self.flags[word]
            while bits:
                place = word * WORD + lowest_bit(bits)
                bits &= bits - 1
                if step < self.ready[place]:
                    continue
                self.ready[place] = NEVER if self.on_spike == STOP else step + self.refractory_steps
                neuron = self.plan.neuron_at(place)
                spikes = self.fire(place, neuron)
                if self.plan.convolves:
                    self.fired_bits[neuron // WORD] |= <uint64_t>1 << neuron % WORD
                    self.fired_counts[neuron] = spikes
                    continue
                for entry in range(spikes):
                    self.out.add(step, neuron)
                    if self.plan.recurrent:
                        self.keep_own(step, neuron)
        if self.plan.convolves:
            self.file_by_neuron(step)

    @cython.final
    cdef void file_by_neuron(self, int step) noexcept nogil:
        cdef int word, entry, neuron
        cdef uint64_t bits
        for word in range(self.words):
            bits, self.fired_bits[word] = self.fired_bits[word], 0
            while bits:
                neuron = word * WORD + lowest_bit(bits)
                bits &= bits - 1
                for entry in range(self.fired_counts[neuron]):
                    self.out.add(step, neuron)

    @cython.final
    cdef void add_own_rows(self, int step) noexcept nogil:
        cdef int which, lag, neuron, count = 0
        cdef Py_ssize_t entry
        for which in range(self.plan.distinct_lags.shape[0]):
            lag, entry = self.plan.distinct_lags[which], self.cursors[which]
            while entry < self.own_count and self.own_step.values[entry] + lag <= step:
                neuron = self.own_neuron.values[entry]
                if self.own_step.values[entry] + lag == step and self.plan.own_lags[neuron] == lag:
                    self.own_rows[count] = self.plan.first_own_row + neuron
                    count += 1
                entry += 1
            self.cursors[which] = entry
        if count:
            self.add_rows(self.own_rows, count)

    @cython.final
    cdef void record(self, int step) noexcept nogil:
        """From `now`."""
        cdef vd* now = <vd*>self.now
        cdef vd* peak = <vd*>self.peak
        cdef vd* peak_step = <vd*>self.peak_step
        cdef int i
        if self.potentials != NULL:
            for i in range(self.plan.size):
                self.potentials[<Py_ssize_t>step * self.plan.size + i] = self.now[self.plan.place_of(i)]
        for i in range(self.plan.places // LANES64):
            if step == 0:
                peak[i] = now[i]
                peak_step[i] = vd_all(0)
            peak_step[i] = vd_where_greater(now[i], peak[i], vd_all(step), peak_step[i])
            peak[i] = vd_where_greater(now[i], peak[i], now[i], peak[i])

    @cython.final
    cdef void start_sample(self, const double* registers, const int32_t* blocked_steps) noexcept nogil:
        cdef int neuron, number, size = self.plan.size
        cdef Py_ssize_t entry
        self.schedule.fill(self.sample)
        self.rest()
        memset(self.ready, 0, self.plan.places * sizeof(int32_t))
        memset(self.cursors, 0, self.plan.distinct_lags.shape[0] * sizeof(Py_ssize_t))
        self.own_count = self.slot = self.out.count = 0
        if registers == NULL:
            return
        for neuron in range(size):
            self.ready[self.plan.place_of(neuron)] = blocked_steps[neuron]
            for number in range(3):
                self.set_register(number, self.plan.place_of(neuron), registers[number * size + neuron])
        if self.has_past:
            for entry in range(self.past_offsets[self.sample], self.past_offsets[self.sample + 1]):
                self.keep_own(self.past_step[entry], self.past_neuron[entry])

    @cython.final
    cdef void leave_state(self, double* registers, int32_t* blocked_steps) noexcept nogil:
        cdef int neuron, number, place
        for neuron in range(self.plan.size):
            place = self.plan.place_of(neuron)
            blocked_steps[neuron] = NEVER if self.ready[place] == NEVER else max(self.ready[place] - self.steps, 0)
            for number in range(3):
                registers[number * self.plan.size + neuron] = self.register(number, place)

    @cython.final
    cdef inline void add_arrivals(self, int step) noexcept nogil:
        cdef const int32_t* start = self.schedule.start + self.slot
        if step == self.schedule.step[self.slot]:
            if self.plan.convolves:
                self.add_ports(self.schedule.row + start[0], start[1] - start[0])
            else:
                self.add_rows(self.schedule.row + start[0], start[1] - start[0])
            self.slot += 1
        if self.plan.recurrent:
            self.add_own_rows(step)

    def run(
        self, *, double[:, :, ::1] potentials, double[:, ::1] peaks, int32_t[:, ::1] peak_steps,
        double[:, :, ::1] registers, int32_t[:, ::1] blocked_steps,
    ):
        """As `LayerRun.run`."""
        cdef Py_ssize_t sample
        cdef int neuron
        cdef bint with_potentials = potentials is not None, with_peaks = peaks is not None
        cdef bint with_state = blocked_steps is not None
        cdef unsigned mode
        self.recording, self.from_rest = with_potentials or with_peaks, not with_state
        with nogil:
            mode = flush_subnormals()
            for sample in range(self.schedule.offsets.shape[0] - 1):
                self.sample = sample
                self.potentials = &potentials[sample, 0, 0] if with_potentials else NULL
                while True:
                    if with_state:
                        self.start_sample(&registers[sample, 0, 0], &blocked_steps[sample, 0])
                    else:
                        self.start_sample(NULL, NULL)
                    if self.run_sample():
                        break
                if with_state:
                    self.leave_state(&registers[sample, 0, 0], &blocked_steps[sample, 0])
                for neuron in range(self.plan.size if with_peaks else 0):
                    peaks[sample, neuron] = self.peak[self.plan.place_of(neuron)]
                    peak_steps[sample, neuron] = <int32_t>self.peak_step[self.plan.place_of(neuron)]
                self.out.end_sample()
                if self.out.full:
                    break
            restore_subnormals(mode)
        return self.out.arrays(), self.overflows
