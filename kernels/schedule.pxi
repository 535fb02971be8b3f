# From a layer's input spikes to the weight rows that act at each step.

cdef enum:
    END_MARKS = 64
    # The vectors that hold the neurons of all samples that run together.
    SHARED_VECTORS = 16 // LANES32

# What a pass over the arrivals does with each.
cdef enum Pass:
    COUNT
    COUNT_AND_SUM
    PLACE


@cython.final
cdef class Wiring:
    """Which rows each source feeds, and how many steps pass before a row first acts.

    Source s feeds `rows[first[s]:first[s + 1]]`. The source after the last is the bias, which fires once,
    at step 0. `lag` is by row: its delay plus the neuron's input latency.
    """

    cdef const int32_t[::1] first, rows, lag
    cdef int sources, fan_out, common_lag
    cdef bint plain

    def __init__(self, *, const int32_t[::1] first, const int32_t[::1] rows, const int32_t[::1] lag):
        cdef int source
        self.first, self.rows, self.lag = first, rows, lag
        self.sources = first.shape[0] - 2
        self.common_lag = lag[0]
        self.plain = True
        for source in range(self.sources):
            self.fan_out = max(self.fan_out, first[source + 1] - first[source])
            if first[source + 1] != source + 1 or rows[source] != source or lag[source] != self.common_lag:
                self.plain = False


@cython.final
cdef class Schedule(Scratch):
    """One sample's arrivals, grouped into slots: one slot for each step at which something arrives.

    Slot k acts from `step[k]` and holds entries `start[k]:start[k + 1]` of `row`, in order of source with
    the bias last. `cause` gives each entry's spike, counted within the sample, or -1 for the bias.
    From `step[slots]` on, END_MARKS entries hold the length of the run, so a loop over steps needs no other end.

    A run that goes on from an earlier one counts that one's steps as negative. Its bias fired at `bias_step`, and
    arrivals before the step `earliest` are left out, as the engine no longer needs them.

    A layer too narrow to fill a vector may take several samples `together`, as one layer with that many copies of its
    rows and its neurons. The k-th sample then feeds the k-th copy of the rows.
    """

    cdef Wiring wiring
    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] spike_step, spike_neuron
    cdef int32_t* step
    cdef int32_t* start
    cdef const int32_t* row
    cdef const int32_t* cause
    # Where `row` and `cause` point once entries have been sorted. Otherwise entry k is spike k.
    cdef int32_t* sorted_rows
    cdef int32_t* sorted_causes
    cdef int32_t* counting
    cdef int32_t* places
    # See `sum_in_place_of_sorting`. The sums are by (step, vector).
    cdef const int16_t* weights
    cdef Py_ssize_t row_length
    cdef vi* step_sums
    cdef Py_ssize_t next_spike
    cdef int slots, most_slots, steps, earliest, bias_step, together

    def __init__(self, *, Wiring wiring, tuple spikes, int steps, int earliest=0, int bias_step=0, int together=1):
        self.wiring, self.steps, self.earliest, self.bias_step = wiring, steps, earliest, bias_step
        self.offsets, self.spike_step, self.spike_neuron = spikes
        self.together = together
        cdef Py_ssize_t biases = wiring.first[wiring.sources + 1] - wiring.first[wiring.sources]
        cdef Py_ssize_t entry, most = together * (longest_sample(self.offsets) * wiring.fan_out + biases)
        self.most_slots = min(most, steps - earliest)
        self.step = <int32_t*>self.allocate((self.most_slots + END_MARKS) * sizeof(int32_t))
        self.start = <int32_t*>self.allocate((self.most_slots + LIST_SPARE + 1) * sizeof(int32_t))
        self.sorted_rows = <int32_t*>self.allocate(most * sizeof(int32_t))
        self.sorted_causes = <int32_t*>self.allocate(most * sizeof(int32_t))
        self.counting = <int32_t*>self.allocate(most * sizeof(int32_t))
        for entry in range(most):
            self.counting[entry] = entry
        self.places = <int32_t*>self.allocate((steps - earliest) * sizeof(int32_t))

    cdef sum_in_place_of_sorting(self, const int16_t[:, ::1] weights):
        """From now on `fill` gives `step_sums`, and no `row` or `cause`. That spares samples that run together a pass.

        It is for runs from rest, and for integer weights, whose sum is the same in any order. The caller keeps them alive.
        """
        self.weights, self.row_length = &weights[0, 0], weights.shape[1]
        self.step_sums = <vi*>self.allocate(<Py_ssize_t>self.steps * SHARED_VECTORS * sizeof(vi))

    cdef inline int samples_from(self, Py_ssize_t sample) noexcept nogil:
        return min(self.together, self.offsets.shape[0] - 1 - sample)

    cdef void fill(self, Py_ssize_t sample) noexcept nogil:
        cdef Py_ssize_t first = self.offsets[sample]
        cdef int count = self.offsets[sample + 1] - first
        cdef const int32_t* times = &self.spike_step[first] if count else NULL
        cdef int mark, bias = self.wiring.sources
        cdef bint has_bias = self.wiring.first[bias + 1] > self.wiring.first[bias]
        self.next_spike = self.offsets[sample + self.samples_from(sample)]
        if self.wiring.plain and self.together == 1 and not has_bias and not (count and times[0] < 0):
            self.group(times, &self.spike_neuron[first] if count else NULL, count)
        elif self.step_sums != NULL:
            clear_vectors(self.step_sums, self.steps * SHARED_VECTORS)
            self.find_slots(sample, COUNT_AND_SUM)
        else:
            self.sort(sample)
        for mark in range(END_MARKS):
            self.step[self.slots + mark] = self.steps

    cdef inline void prefetch_next(self, int slot, int end_slot) noexcept nogil:
        """Fetch as much of the next sample's spikes from memory as these slots are of this one's."""
        cdef Py_ssize_t spike = self.next_spike + self.start[slot]
        cdef Py_ssize_t end = min(self.next_spike + self.start[end_slot], self.spike_step.shape[0])
        while spike < end:
            prefetch(&self.spike_step[spike])
            prefetch(&self.spike_neuron[spike])
            spike += CACHE_LINE // sizeof(int32_t)

    cdef inline Rows arrivals(self, int slot, const void* matrix, Py_ssize_t row_bytes) noexcept nogil:
        return rows_of(matrix, row_bytes, self.row + self.start[slot], self.start[slot + 1] - self.start[slot])

    cdef void group(self, const int32_t* times, const int32_t* sources, int count) noexcept nogil:
        """Rows are the sources and all lag alike, so the spikes are in order already."""
        cdef int entry = 1, slots, lag = self.wiring.common_lag
        cdef int32_t* start = self.start
        cdef int32_t* step = self.step
        while count and times[count - 1] + lag >= self.steps:
            count -= 1
        start[0], slots = 0, count > 0
        while entry + LANES32 <= count:
            slots += list_bits(
                vi_greater((<const vi*>(times + entry))[0], (<const vi*>(times + entry - 1))[0]), entry, start + slots
            )
            entry += LANES32
        for entry in range(entry, count):
            start[slots] = entry
            slots += times[entry] != times[entry - 1]
        start[slots] = count
        for entry in range(slots):
            step[entry] = times[start[entry]] + lag
        self.row, self.cause, self.slots = sources, self.counting, slots

    cdef void sort(self, Py_ssize_t sample) noexcept nogil:
        cdef int copy
        self.find_slots(sample, COUNT)
        for copy in range(self.samples_from(sample)):
            self.visit(sample + copy, copy, PLACE)
        self.row, self.cause = self.sorted_rows, self.sorted_causes

    cdef inline void find_slots(self, Py_ssize_t sample, Pass counting) noexcept nogil:
        """It leaves each step's first entry in `places`."""
        cdef int copy, step, here, before = 0, slots = 0
        cdef int32_t* places = self.places
        memset(places, 0, (self.steps - self.earliest) * sizeof(int32_t))
        for copy in range(self.samples_from(sample)):
            self.visit(sample + copy, copy, counting)
        for step in range(self.steps - self.earliest):
            here = places[step]
            places[step] = before
            self.step[slots] = self.earliest + step
            self.start[slots] = before
            slots += here != 0
            before += here
        self.start[slots], self.slots = before, slots

    cdef inline void visit(self, Py_ssize_t sample, int copy, Pass task) noexcept nogil:
        """One pass over one sample's arrivals."""
        cdef const int32_t* first = &self.wiring.first[0]
        cdef const int32_t* rows = &self.wiring.rows[0]
        cdef const int32_t* lag = &self.wiring.lag[0]
        cdef int entry, source, link, count = self.offsets[sample + 1] - self.offsets[sample]
        cdef const int32_t* times = &self.spike_step[self.offsets[sample]] if count else NULL
        cdef const int32_t* sources = &self.spike_neuron[self.offsets[sample]] if count else NULL
        cdef int first_row = copy * self.wiring.lag.shape[0], bias = self.wiring.sources
        cdef Sorting sorting = Sorting(
            task=task, earliest=self.earliest, steps=self.steps - self.earliest, places=self.places,
            rows=self.sorted_rows, causes=self.sorted_causes,
            weights=self.weights, row_length=self.row_length, sums=self.step_sums,
        )
        if self.wiring.plain:
            for entry in range(count):
                arrive(sorting, times[entry] + lag[0], first_row + sources[entry], entry)
        else:
            for entry in range(count):
                source = sources[entry]
                for link in range(first[source], first[source + 1]):
                    arrive(sorting, times[entry] + lag[rows[link]], first_row + rows[link], entry)
        for link in range(first[bias], first[bias + 1]):
            arrive(sorting, self.bias_step + lag[rows[link]], first_row + rows[link], -1)


cdef struct Sorting:
    Pass task
    int earliest
    unsigned steps
    int32_t* places
    int32_t* rows
    int32_t* causes
    const int16_t* weights
    Py_ssize_t row_length
    vi* sums


cdef inline void arrive(Sorting sorting, int step, int row, int cause) noexcept nogil:
    # Unsigned, so that one comparison also leaves out what arrived before the earliest step.
    cdef unsigned key = step - sorting.earliest
    cdef int32_t entry
    cdef vi* sums
    cdef int i
    if key < sorting.steps:
        entry = sorting.places[key]
        sorting.places[key] = entry + 1
        if sorting.task == PLACE:
            sorting.rows[entry], sorting.causes[entry] = row, cause
        elif sorting.task == COUNT_AND_SUM:
            sums = sorting.sums + <Py_ssize_t>key * SHARED_VECTORS
            for i in range(SHARED_VECTORS):
                sums[i] = vi_wrapping_add(sums[i], vi_widen(sorting.weights + row * sorting.row_length + i * LANES32))
