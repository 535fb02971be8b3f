# A block's own spikes, kept so that one neuron's refractory table is quick to sum exactly.

cdef enum:
    # Summing this many terms, most of them zero, costs less than a loop that ends at the right one.
    RECENT = 16
    # Older than any table, and an age from it still fits an int32.
    LONG_AGO_STEP = -(1 << 30)


@cython.final
cdef class SpikeHistory(Scratch):
    """`recovery[k]` is what a spike adds, k + 1 steps later. With `latest_only`, a spike replaces those before it."""

    cdef SpikeBuffer spikes
    # With a zero after its end.
    cdef int64_t* recovery
    cdef int recovery_steps
    cdef bint latest_only
    # By neuron: a ring with the steps of its latest spikes, and the place of the oldest in it.
    cdef int32_t* recent
    cdef unsigned char oldest[BLOCK]
    # All of each neuron's spikes, as a chain through the buffer from its latest to its first.
    cdef int32_t latest[BLOCK]
    cdef Column earlier

    def __init__(self, SpikeBuffer spikes, const int64_t[::1] recovery, bint latest_only):
        cdef int age
        self.spikes, self.recovery_steps, self.latest_only = spikes, recovery.shape[0], latest_only
        self.recent = <int32_t*>self.allocate(BLOCK * RECENT * sizeof(int32_t))
        self.recovery = <int64_t*>self.allocate((self.recovery_steps + 1) * sizeof(int64_t))
        for age in range(self.recovery_steps):
            self.recovery[age] = recovery[age]

    def __dealloc__(self):
        free(self.earlier.values)

    cdef inline void clear(self, int neurons) noexcept nogil:
        cdef int place
        memset(self.latest, 0xFF, BLOCK * sizeof(int32_t))
        for place in range(neurons * RECENT):
            self.recent[place] = LONG_AGO_STEP

    cdef inline bint make_room(self) noexcept nogil:
        """For all the spikes in the buffer."""
        self.spikes.full |= not reserve(&self.earlier, self.spikes.count)
        return not self.spikes.full

    cdef inline void add(self, Py_ssize_t spike, int neuron) noexcept nogil:
        self.earlier.values[spike], self.latest[neuron] = self.latest[neuron], spike
        self.recent[neuron * RECENT + self.oldest[neuron]] = self.spikes.step.values[spike]
        self.oldest[neuron] = (self.oldest[neuron] + 1) % RECENT

    cdef inline int64_t recovery_at(self, int age) noexcept nogil:
        return self.recovery[min(age, self.recovery_steps)]

    cdef inline int64_t recovery_sum(self, int neuron, int step) noexcept nogil:
        """Without `volatile`, GCC gathers the recent terms into vectors, which is slower."""
        cdef const volatile int32_t* recent = self.recent + neuron * RECENT
        cdef const int32_t* steps = self.spikes.step.values
        cdef int place, spike = self.latest[neuron]
        cdef int64_t total = 0
        if self.latest_only:
            return self.recovery_at(step - 1 - steps[spike]) if spike >= 0 else 0
        if step - 1 - recent[self.oldest[neuron]] >= self.recovery_steps:
            for place in range(RECENT):
                total += self.recovery_at(step - 1 - recent[place])
            return total
        while spike >= 0 and step - 1 - steps[spike] < self.recovery_steps:
            total += self.recovery[step - 1 - steps[spike]]
            spike = self.earlier.values[spike]
        return total
