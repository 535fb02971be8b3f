# From a layer's input spikes to the weight rows that act at each step.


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
    `step[slots]` is the length of the run, so a loop over steps needs no other end mark.

    A run that goes on from an earlier one counts that one's steps as negative. Its bias fired at `bias_step`, and
    arrivals before the step `earliest` are left out, as the engine no longer needs them.
    """

    cdef Wiring wiring
    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] spike_step, spike_neuron
    cdef int32_t* step
    cdef int32_t* start
    cdef int32_t* row
    cdef int32_t* cause
    cdef int32_t* places
    cdef int slots, most_slots, steps, earliest, bias_step

    def __init__(self, *, Wiring wiring, tuple spikes, int steps, int earliest=0, int bias_step=0):
        self.wiring, self.steps, self.earliest, self.bias_step = wiring, steps, earliest, bias_step
        self.offsets, self.spike_step, self.spike_neuron = spikes
        cdef Py_ssize_t biases = wiring.first[wiring.sources + 1] - wiring.first[wiring.sources]
        cdef Py_ssize_t most = longest_sample(self.offsets) * wiring.fan_out + biases
        self.most_slots = min(most, steps - earliest)
        self.step = <int32_t*>self.allocate((self.most_slots + 2) * sizeof(int32_t))
        self.start = <int32_t*>self.allocate((self.most_slots + 2) * sizeof(int32_t))
        self.row = <int32_t*>self.allocate(most * sizeof(int32_t))
        self.cause = <int32_t*>self.allocate(most * sizeof(int32_t))
        self.places = <int32_t*>self.allocate((steps - earliest) * sizeof(int32_t))

    cdef void fill(self, Py_ssize_t sample) noexcept nogil:
        cdef Py_ssize_t first = self.offsets[sample]
        cdef int count = self.offsets[sample + 1] - first
        cdef const int32_t* times = &self.spike_step[first] if count else NULL
        cdef const int32_t* sources = &self.spike_neuron[first] if count else NULL
        cdef int bias = self.wiring.sources
        cdef bint has_bias = self.wiring.first[bias + 1] > self.wiring.first[bias]
        if self.wiring.plain and not has_bias and not (count and times[0] < 0):
            self.group(times, sources, count)
        else:
            self.sort(times, sources, count)
        self.step[self.slots] = self.steps

    cdef void group(self, const int32_t* times, const int32_t* sources, int count) noexcept nogil:
        """Rows are the sources and all lag alike, so the spikes are in order already."""
        cdef int entry, slots = 0, previous = -1, lag = self.wiring.common_lag
        cdef int32_t* start = self.start
        while count and times[count - 1] + lag >= self.steps:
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
        memset(places, 0, (self.steps - self.earliest) * sizeof(int32_t))
        self.visit(times, sources, count, False)
        for step in range(self.steps - self.earliest):
            here = places[step]
            places[step] = before
            self.step[slots] = self.earliest + step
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
        cdef int entry, source, sent, link
        cdef unsigned step, steps = self.steps - self.earliest
        for entry in range(count + 1):
            source = sources[entry] if entry < count else self.wiring.sources
            sent = (times[entry] if entry < count else self.bias_step) - self.earliest
            for link in range(first[source], first[source + 1]):
                # Unsigned, so that one comparison also leaves out what arrived before the earliest step.
                step = <unsigned>(sent + lag[rows[link]])
                if step < steps:
                    if place:
                        self.row[places[step]] = rows[link]
                        self.cause[places[step]] = entry if entry < count else -1
                    places[step] += 1
