# The float engine: the neuron's equations, integrated exactly from step to step.


cdef int cached_block_size(Py_ssize_t bytes_per_neuron, int block_size) noexcept:
    """Narrower blocks keep a wide layer's weights in a second-level cache of a megabyte."""
    while block_size > WORD and bytes_per_neuron * block_size > 800000:
        block_size //= 2
    return block_size


@cython.final
cdef class FloatRun(LayerRun):
    """Each step: x += arriving weights; v = decay·v + coupling·x; x and r decay; fire while v + r ≥ θ.

    Its three registers are v, x and r.
    """

    cdef const double[:, ::1] weights
    cdef double decay, synapse_decay, coupling, refractory_decay, threshold, drop
    cdef int most_spikes
    cdef double* state

    def __init__(
        self, *, weights, double decay, double synapse_decay, double coupling, double refractory_decay,
        double threshold, double drop, int most_spikes, **common,
    ):
        super().__init__(**common)
        self.weights = weights
        self.decay, self.synapse_decay = decay, synapse_decay
        self.coupling, self.refractory_decay = coupling, refractory_decay
        self.threshold = threshold if self.spiking else np.inf
        self.drop, self.most_spikes = drop, most_spikes
        self.block_size = cached_block_size(len(weights) * sizeof(double), BLOCK)
        self.state = <double*>self.allocate(5 * BLOCK * sizeof(double))

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef vd* v = <vd*>self.state
        cdef vd* x = <vd*>(self.state + BLOCK)
        cdef vd* r = <vd*>(self.state + 2 * BLOCK)
        cdef vd decay = vd_all(self.decay), synapse_decay = vd_all(self.synapse_decay)
        cdef vd coupling = vd_all(self.coupling), refractory_decay = vd_all(self.refractory_decay)
        cdef vd threshold = vd_all(self.threshold)
        cdef vd new_v, new_r
        cdef const int32_t* due = self.schedule.step
        cdef Rows rows
        cdef int vectors = vectors_for(count, LANES64), words = vectors_for(count, WORD)
        cdef int step, i, word, base, slot = 0
        cdef bint recording = self.potentials != NULL or self.peaks != NULL
        cdef uint64_t flags[WORDS]
        cdef uint64_t bits, any_bits
        for i in range(vectors):
            v[i] = x[i] = r[i] = vd_all(0)
        if self.registers != NULL:
            for i in range(3):
                memcpy(self.state + i * BLOCK, self.registers + i * self.size, count * sizeof(double))
        for step in range(self.steps):
            if step == due[slot]:
                rows = self.schedule.arrivals(slot, &self.weights[0, first], self.weights.strides[0])
                add_real_rows(&rows, vectors, x)
                slot += 1
            any_bits = 0
            for word in range(words):
                bits = 0
                base = word * (WORD // LANES64)
                for i in range(base, min(base + WORD // LANES64, vectors)):
                    new_v = v[i] * decay + x[i] * coupling
                    new_r = r[i] * refractory_decay
                    x[i] = x[i] * synapse_decay
                    v[i] = new_v
                    r[i] = new_r
                    bits |= vd_at_least(new_v + new_r, threshold) << ((i - base) * LANES64)
                flags[word] = bits
                any_bits |= bits
            if recording:
                self.record(step, count)
            if any_bits:
                for i in range(self.list_flagged(flags, words)):
                    self.spike(step, first, self.flagged[i])
        if self.registers != NULL:
            for i in range(3):
                memcpy(self.registers + i * self.size, self.state + i * BLOCK, count * sizeof(double))
        if self.peaks != NULL:
            for i in range(count):
                self.peaks[i] = self.state[3 * BLOCK + i]
                self.peak_steps[i] = <int32_t>self.state[4 * BLOCK + i]

    cdef inline void record(self, int step, int count) noexcept nogil:
        cdef vd* v = <vd*>self.state
        cdef vd* r = <vd*>(self.state + 2 * BLOCK)
        cdef vd* peak = <vd*>(self.state + 3 * BLOCK)
        cdef vd* peak_step = <vd*>(self.state + 4 * BLOCK)
        cdef vd u
        cdef int i
        if self.potentials != NULL:
            for i in range(count):
                self.potentials[<Py_ssize_t>step * self.size + i] = self.state[i] + self.state[2 * BLOCK + i]
        if self.peaks != NULL:
            for i in range(vectors_for(count, LANES64)):
                u = v[i] + r[i]
                if step == 0:
                    peak[i] = u
                    peak_step[i] = vd_all(0)
                peak_step[i] = vd_where_greater(u, peak[i], vd_all(step), peak_step[i])
                peak[i] = vd_where_greater(u, peak[i], u, peak[i])

    cdef inline void spike(self, int step, int first, int lane) noexcept nogil:
        cdef double* v = self.state + lane
        cdef double* r = self.state + 2 * BLOCK + lane
        cdef int fired = 0
        while step >= self.ready[lane] and fired < self.most_spikes and v[0] + r[0] >= self.threshold:
            self.fire(step, first, lane)
            fired += 1
            if self.on_spike == REPLACE:
                r[0] = -self.drop
            elif self.on_spike == RESET:
                v[0] = 0
            elif self.on_spike == CLEAR:
                v[0] = self.state[BLOCK + lane] = 0
            else:
                r[0] -= self.drop
