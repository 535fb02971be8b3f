# The float engine for any layer with exponential kernels.


cdef struct FloatValues:
    vd decay, synapse_decay, coupling, fires_at, bias, potential_bias


@cython.final
cdef class SteppedFloatRun(SteppedRun):
    """Each step: x += arriving weights + bias; v = decay·v + coupling·x + potential bias; x and r decay; and it fires
    while v + r reaches `fires_at`. Under "subtract-late", r holds the threshold that the next step takes off v.

    Its three registers are v, x and r. All values but the refractory decay are by neuron.
    """

    cdef const double[:, ::1] weights
    cdef const double[::1] fires_at, drop, reset_potential
    cdef FloatValues* values
    cdef double refractory_decay
    cdef double* state

    def __init__(
        self, *, weights, decay, synapse_decay, coupling, fires_at, bias, potential_bias, drop, reset_potential,
        double refractory_decay, **common,
    ):
        super().__init__(**common)
        self.weights, self.fires_at, self.drop, self.reset_potential = weights, fires_at, drop, reset_potential
        self.refractory_decay = 0 if self.on_spike == SUBTRACT_LATE else refractory_decay
        self.state = <double*>self.allocate(3 * self.plan.places * sizeof(double))
        self.values = <FloatValues*>self.allocate(self.plan.places // LANES64 * sizeof(FloatValues))
        cdef const double[::1] by_neuron
        cdef int i, number, place
        for i in range(self.plan.places // LANES64):
            self.values[i].fires_at = vd_all(INFINITY)
        for number, by_neuron in enumerate((decay, synapse_decay, coupling, fires_at, bias, potential_bias)):
            for i in range(self.plan.size):
                place = self.plan.place_of(i)
                (<double*>&self.values[place // LANES64])[number * LANES64 + place % LANES64] = by_neuron[i]

    cdef void rest(self) noexcept nogil:
        memset(self.state, 0, 3 * self.plan.places * sizeof(double))

    cdef double register(self, int number, int place) noexcept nogil:
        return self.state[number * self.plan.places + place]

    cdef void set_register(self, int number, int place, double value) noexcept nogil:
        self.state[number * self.plan.places + place] = value

    cdef inline void add_row(self, int row, int position) noexcept nogil:
        cdef vd* x = <vd*>(self.state + self.plan.places + position * self.plan.width)
        cdef const vd* weights = <const vd*>&self.weights[row, 0]
        cdef int i
        for i in range(self.plan.width // LANES64):
            x[i] = x[i] + weights[i]

    cdef void add_rows(self, const int32_t* row, int count) noexcept nogil:
        cdef Rows rows = rows_of(&self.weights[0, 0], self.weights.strides[0], row, count)
        add_real_rows(&rows, self.plan.width // LANES64, <vd*>(self.state + self.plan.places))

    cdef void add_ports(self, const int32_t* ports, int count) noexcept nogil:
        cdef int entry, link
        for entry in range(count):
            for link in range(self.plan.link_first[ports[entry]], self.plan.link_first[ports[entry] + 1]):
                self.add_row(self.plan.link_rows[link], self.plan.link_positions[link])

    cdef bint run_sample(self) noexcept nogil:
        cdef int step
        for step in range(self.steps):
            self.add_arrivals(step)
            self.advance(step)
            if self.out.full:
                break
        return True

    cdef inline void advance(self, int step) noexcept nogil:
        cdef int i, word, base, vectors = self.plan.places // LANES64
        cdef vd* v = <vd*>self.state
        cdef vd* x = v + vectors
        cdef vd* r = x + vectors
        cdef const FloatValues* values = self.values
        cdef vd refractory_decay = vd_all(self.refractory_decay), late = vd_all(self.on_spike == SUBTRACT_LATE)
        cdef vd current, new_v, new_r
        cdef uint64_t bits, any_bits = 0
        for word in range(self.words):
            bits = 0
            base = word * (WORD // LANES64)
            for i in range(base, min(base + WORD // LANES64, vectors)):
                current = x[i] + values[i].bias
                new_v = v[i] * values[i].decay + current * values[i].coupling + (values[i].potential_bias + r[i] * late)
                new_r = r[i] * refractory_decay
                x[i] = current * values[i].synapse_decay
                v[i] = new_v
                r[i] = new_r
                bits |= vd_at_least(new_v + new_r, values[i].fires_at) << ((i - base) * LANES64)
            self.flags[word] = bits
            any_bits |= bits
        if self.recording:
            for i in range(vectors):
                (<vd*>self.now)[i] = v[i] + r[i]
            self.record(step)
        if any_bits and self.spiking:
            self.fire_flagged(step)

    cdef int fire(self, int place, int neuron) noexcept nogil:
        cdef double* v = self.state + place
        cdef double* r = v + 2 * self.plan.places
        cdef int spikes = 0
        while spikes < self.most_spikes and v[0] + r[0] >= self.fires_at[neuron]:
            spikes += 1
            if self.on_spike == RESET or self.on_spike == CLEAR:
                v[0] = self.reset_potential[neuron]
                if self.on_spike == CLEAR:
                    v[self.plan.places] = 0
            elif self.on_spike == SUBTRACT:
                v[0] -= self.drop[neuron]
            elif self.on_spike == REPLACE:
                r[0] = -self.drop[neuron]
            else:
                r[0] -= self.drop[neuron]
        return spikes
