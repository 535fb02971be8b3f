# From a layer's input spikes to the weight rows that act at each step.


@cython.final
cdef class Wiring:
    """Which rows each source feeds, and how many steps pass before a row first acts.

    Source s feeds `rows[first[s]:first[s + 1]]`. The source after the last is the bias, which fires once,
    at step 0. `lag` is by row: its delay plus the neuron's input latency.
    """

    cdef const int32_t[::1] first, rows, lag
    cdef int sources, fan_out, steps, common_lag
    cdef bint plain

    def __init__(self, const int32_t[::1] first, const int32_t[::1] rows, const int32_t[::1] lag, int steps):
        cdef int source
        self.first, self.rows, self.lag, self.steps = first, rows, lag, steps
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
    `step[slots]` is the length of the run, so a loop over steps needs no other end mark.
    """

    cdef Wiring wiring
    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] spike_step, spike_neuron
    cdef int32_t* step
    cdef int32_t* start
    cdef int32_t* row
    cdef int32_t* cause
    cdef int32_t* places
    cdef int slots, most_slots

    def __init__(self, Wiring wiring, tuple spikes):
        self.wiring = wiring
        self.offsets, self.spike_step, self.spike_neuron = spikes
        cdef Py_ssize_t biases = wiring.first[wiring.sources + 1] - wiring.first[wiring.sources]
        cdef Py_ssize_t most = longest_sample(self.offsets) * wiring.fan_out + biases
        self.most_slots = min(most, wiring.steps)
        self.step = <int32_t*>self.allocate((self.most_slots + 2) * sizeof(int32_t))
        self.start = <int32_t*>self.allocate((self.most_slots + 2) * sizeof(int32_t))
        self.row = <int32_t*>self.allocate(most * sizeof(int32_t))
        self.cause = <int32_t*>self.allocate(most * sizeof(int32_t))
        self.places = <int32_t*>self.allocate(wiring.steps * sizeof(int32_t))

    cdef void fill(self, Py_ssize_t sample) noexcept nogil:
        cdef Py_ssize_t first = self.offsets[sample]
        cdef int count = self.offsets[sample + 1] - first
        cdef const int32_t* times = &self.spike_step[first] if count else NULL
        cdef const int32_t* sources = &self.spike_neuron[first] if count else NULL
        cdef int bias = self.wiring.sources
        if self.wiring.plain and self.wiring.first[bias + 1] == self.wiring.first[bias]:
            self.group(times, sources, count)
        else:
            self.sort(times, sources, count)
        self.step[self.slots] = self.wiring.steps

    cdef void group(self, const int32_t* times, const int32_t* sources, int count) noexcept nogil:
        """Rows are the sources and all lag alike, so the spikes are in order already."""
        cdef int entry, slots = 0, previous = -1, lag = self.wiring.common_lag
        cdef int32_t* start = self.start
        while count and times[count - 1] + lag >= self.wiring.steps:
            count -= 1
        for entry in range(count):
            # No branch: whether a spike opens a slot is as good as random.
            start[slots] = entry
            slots += times[entry] != previous
            previous = times[entry]
        start[slots] = count
        for entry in range(slots):
            self.step[entry] = times[start[entry]] + lag
        for entry in range(count):
            self.row[entry] = sources[entry]
            self.cause[entry] = entry
        self.slots = slots

    cdef void sort(self, const int32_t* times, const int32_t* sources, int count) noexcept nogil:
        cdef int step, here, before = 0, slots = 0
        cdef int32_t* places = self.places
        memset(places, 0, self.wiring.steps * sizeof(int32_t))
        self.visit(times, sources, count, False)
        for step in range(self.wiring.steps):
            here = places[step]
            places[step] = before
            self.step[slots] = step
            self.start[slots] = before
            slots += here != 0
            before += here
        self.start[slots] = before
        self.slots = slots
        self.visit(times, sources, count, True)

    cdef inline void visit(self, const int32_t* times, const int32_t* sources, int count, bint place) noexcept nogil:
        """Count every arrival in its step or, the second time, put it in its place."""
        cdef const int32_t* first = &self.wiring.first[0]
        cdef const int32_t* rows = &self.wiring.rows[0]
        cdef const int32_t* lag = &self.wiring.lag[0]
        cdef int32_t* places = self.places
        cdef int entry, source, sent, link, step, steps = self.wiring.steps
        for entry in range(count + 1):
            source = sources[entry] if entry < count else self.wiring.sources
            sent = times[entry] if entry < count else 0
            for link in range(first[source], first[source + 1]):
                step = sent + lag[rows[link]]
                if step < steps:
                    if place:
                        self.row[places[step]] = rows[link]
                        self.cause[places[step]] = entry if entry < count else -1
                    places[step] += 1
