# Scratch memory, and the buffer in which a kernel collects and sorts the spikes it makes.

cdef enum:
    CACHE_LINE = 64
    # Entries are counted in int32, and this many already take 2 GB.
    MOST_SPIKES = 250000000


cdef class Scratch:
    """Owns zeroed, cache-aligned memory for as long as the object lives."""

    cdef list blocks

    def __cinit__(self):
        self.blocks = []

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        cdef bytearray block = bytearray(size + CACHE_LINE)
        cdef char* start = block
        self.blocks.append(block)
        return start + (CACHE_LINE - <size_t>start % CACHE_LINE) % CACHE_LINE


cdef struct Column:
    int32_t* values
    Py_ssize_t capacity


cdef inline bint reserve(Column* column, Py_ssize_t needed) noexcept nogil:
    cdef void* grown
    if needed <= column.capacity:
        return True
    if needed > MOST_SPIKES:
        return False
    needed += needed // 2 + 1024
    grown = realloc(column.values, needed * sizeof(int32_t))
    if grown == NULL:
        return False
    column.values = <int32_t*>grown
    column.capacity = needed
    return True


cdef void counting_sort(
    const int32_t* keys, const int32_t* values, Py_ssize_t count, int32_t* places, int key_limit,
    int32_t* sorted_keys, int32_t* sorted_values,
) noexcept nogil:
    """Stable. `places` is scratch for key_limit entries."""
    cdef Py_ssize_t entry
    cdef int32_t key, here, before = 0
    cdef bint ordered = True
    if count == 0:
        return
    for entry in range(1, count):
        ordered &= keys[entry - 1] <= keys[entry]
    if ordered:
        memcpy(sorted_keys, keys, count * sizeof(int32_t))
        memcpy(sorted_values, values, count * sizeof(int32_t))
        return
    memset(places, 0, key_limit * sizeof(int32_t))
    for entry in range(count):
        places[keys[entry]] += 1
    for key in range(key_limit):
        here = places[key]
        places[key] = before
        before += here
    for entry in range(count):
        key = keys[entry]
        here = places[key]
        places[key] = here + 1
        sorted_keys[here] = key
        sorted_values[here] = values[entry]


@cython.final
cdef class SpikeBuffer(Scratch):
    """Takes one sample's spikes, each step's in order of neuron, and files them in order of step."""

    cdef Column step, neuron, all_steps, all_neurons
    # With `has_slopes`, the bits of a float32 for each spike.
    cdef Column slope, all_slopes
    cdef Py_ssize_t count, total, sample
    cdef int64_t[::1] offsets
    cdef int32_t* places
    cdef int steps
    cdef bint full, has_slopes

    def __init__(self, Py_ssize_t samples, int steps):
        self.offsets = np.zeros(samples + 1, np.int64)
        self.steps = steps
        self.places = <int32_t*>self.allocate(steps * sizeof(int32_t))

    def __dealloc__(self):
        free(self.step.values)
        free(self.neuron.values)
        free(self.all_steps.values)
        free(self.all_neurons.values)
        free(self.slope.values)
        free(self.all_slopes.values)

    cdef inline bint make_room(self, Py_ssize_t more) noexcept nogil:
        if not (reserve(&self.step, self.count + more) and reserve(&self.neuron, self.count + more)):
            self.full = True
        return not self.full

    cdef inline bint make_room_for_slopes(self) noexcept nogil:
        """For those of all the spikes so far."""
        if not (reserve(&self.slope, self.count) and reserve(&self.all_slopes, self.total + self.count)):
            self.full = True
        return not self.full

    cdef inline void add(self, int step, int neuron) noexcept nogil:
        if self.count >= self.neuron.capacity and not self.make_room(1):
            return
        self.step.values[self.count] = step
        self.neuron.values[self.count] = neuron
        self.count += 1

    cdef void end_sample(self) noexcept nogil:
        cdef Py_ssize_t total = self.total + self.count
        if not (reserve(&self.all_steps, total) and reserve(&self.all_neurons, total)):
            self.full = True
        elif self.count:
            counting_sort(
                self.step.values, self.neuron.values, self.count, self.places, self.steps,
                self.all_steps.values + self.total, self.all_neurons.values + self.total,
            )
            if self.has_slopes and not self.full:
                counting_sort(
                    self.step.values, self.slope.values, self.count, self.places, self.steps,
                    self.all_steps.values + self.total, self.all_slopes.values + self.total,
                )
            self.total = total
        self.count = 0
        self.sample += 1
        self.offsets[self.sample] = self.total

    cdef void end_samples(self, int samples, int size) noexcept nogil:
        """For samples that ran together, each with `size` neurons of its own. The spikes are in order of step."""
        cdef Py_ssize_t spike, place, total = self.total + self.count
        cdef int64_t* ends = &self.offsets[self.sample + 1]
        cdef int copy
        if not (reserve(&self.all_steps, total) and reserve(&self.all_neurons, total)):
            self.full = True
            return
        for spike in range(self.count):
            ends[self.neuron.values[spike] // size] += 1
        place = self.total
        for copy in range(samples):
            ends[copy], place = place, place + ends[copy]
        for spike in range(self.count):
            copy = self.neuron.values[spike] // size
            self.all_steps.values[ends[copy]] = self.step.values[spike]
            self.all_neurons.values[ends[copy]] = self.neuron.values[spike] % size
            ends[copy] += 1
        self.sample, self.total, self.count = self.sample + samples, total, 0

    cdef tuple arrays(self):
        cdef int32_t[::1] step, neuron
        if self.full:
            raise MemoryError(f"the spikes do not fit in memory (the limit is {<long>MOST_SPIKES:,})")
        step, neuron = np.empty(self.total, np.int32), np.empty(self.total, np.int32)
        if self.total:
            memcpy(&step[0], self.all_steps.values, self.total * sizeof(int32_t))
            memcpy(&neuron[0], self.all_neurons.values, self.total * sizeof(int32_t))
        return self.offsets.base, step.base, neuron.base

    cdef slope_array(self):
        cdef float[::1] slopes = np.empty(self.total, np.float32)
        if self.total:
            memcpy(&slopes[0], self.all_slopes.values, self.total * sizeof(float))
        return slopes.base


cdef Py_ssize_t longest_sample(const int64_t[::1] offsets) noexcept nogil:
    cdef Py_ssize_t sample, longest = 0
    for sample in range(offsets.shape[0] - 1):
        longest = max(longest, offsets[sample + 1] - offsets[sample])
    return longest


def most_in_a_sample(*, const int64_t[::1] offsets):
    return longest_sample(offsets)


def sort_spikes(*, const int64_t[::1] offsets, const int32_t[::1] step, const int32_t[::1] neuron, int size, int steps):
    """Sort each sample by step and then by neuron, dropping spikes outside the run."""
    cdef SpikeBuffer out = SpikeBuffer(offsets.shape[0] - 1, steps)
    cdef Py_ssize_t sample, entry, start, count, longest = longest_sample(offsets)
    cdef int32_t* places = <int32_t*>out.allocate(size * sizeof(int32_t))
    cdef int32_t* neurons = <int32_t*>out.allocate(longest * sizeof(int32_t))
    cdef int32_t* times = <int32_t*>out.allocate(longest * sizeof(int32_t))
    with nogil:
        for sample in range(offsets.shape[0] - 1):
            start = offsets[sample]
            count = offsets[sample + 1] - start
            if count:
                counting_sort(&neuron[start], &step[start], count, places, size, neurons, times)
            for entry in range(count):
                if 0 <= times[entry] < steps:
                    out.add(times[entry], neurons[entry])
            out.end_sample()
    return out.arrays()


def may_repeat(*, const int32_t[::1] step, const int32_t[::1] neuron, int most):
    """False if no neuron has more than `most` spikes in a step. It takes no note of where samples end."""
    cdef Py_ssize_t entry
    cdef int found = 0
    with nogil:
        for entry in range(most, step.shape[0]):
            found |= ((neuron[entry] ^ neuron[entry - most]) | (step[entry] ^ step[entry - most])) == 0
    return found != 0


def cap_spikes(*, const int64_t[::1] offsets, const int32_t[::1] step, const int32_t[::1] neuron, int most):
    """Keep the first `most` spikes of each neuron in each step."""
    cdef int64_t[::1] kept_offsets = np.zeros(offsets.shape[0], np.int64)
    cdef int32_t[::1] kept_step = np.empty(step.shape[0], np.int32), kept_neuron = np.empty(step.shape[0], np.int32)
    cdef Py_ssize_t sample, entry, before, kept = 0
    with nogil:
        for sample in range(offsets.shape[0] - 1):
            for entry in range(offsets[sample], offsets[sample + 1]):
                before = entry - most
                kept_step[kept], kept_neuron[kept] = step[entry], neuron[entry]
                kept += before < offsets[sample] or neuron[before] != neuron[entry] or step[before] != step[entry]
            kept_offsets[sample + 1] = kept
    return kept_offsets.base, kept_step.base[:kept], kept_neuron.base[:kept]


def take_samples(*, const int64_t[::1] starts, const int64_t[::1] offsets, const int32_t[::1] values):
    """Sample s of the result, from `offsets[s]`, is the values from `starts[s]`."""
    cdef int32_t[::1] taken = np.empty(offsets[starts.shape[0]], np.int32)
    cdef Py_ssize_t sample, count
    with nogil:
        for sample in range(starts.shape[0]):
            count = offsets[sample + 1] - offsets[sample]
            if count:
                memcpy(&taken[offsets[sample]], &values[starts[sample]], count * sizeof(int32_t))
    return taken.base
