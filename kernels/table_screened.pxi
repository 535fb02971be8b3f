# The table engine for tables that follow their neuron's kernels.
#
# A float32 recursion estimates every potential, beside two decaying states that bound the estimate's error.
# The exact sum is taken only where the threshold or an overflow limit lies within the bound, so the result
# is that of the direct engine. neurosnn.backends.table.screen derives the bound.


cdef inline int64_t dot_product(const int32_t* left, const int32_t* right, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    cdef int64_t total = 0
    for k in range(count):
        total += <int64_t>left[k] * right[k]
    return total


cdef enum:
    # The states that only decay between events, in their order in `state`. The potential v comes after them.
    CURRENT
    RECOVERY
    INPUT_ERROR
    SPIKE_ERROR
    FADING_STATES


@cython.final
cdef class ScreenedTableRun(TableRun):
    """A fading state is its stored value times one scale for all neurons, so a quiet step stores only v."""

    cdef float decay, coupling, drop, input_error, spike_error
    cdef float decays[FADING_STATES]
    cdef float scales[FADING_STATES]
    # Bounds beyond which the outcome is certain, each rounded to the cautious side.
    cdef float surely_quiet, surely_firing, safe_low, safe_high
    cdef float* state
    # The first slot that is still inside the table.
    cdef int oldest
    # Each neuron's spikes in this sample, as a chain from its latest to its first.
    cdef int32_t latest[BLOCK]
    cdef Column earlier
    cdef int32_t* reversed_taps

    def __init__(
        self, *, decay, synapse_decay, coupling, refractory_decay, drop, input_error_decay, input_error,
        spike_error_decay, spike_error, surely_quiet, surely_firing, safe_low, safe_high, **arithmetic,
    ):
        cdef Py_ssize_t k
        super().__init__(**arithmetic)
        self.make_history(keeps_every_slot=False)
        self.decay, self.coupling, self.drop = decay, coupling, drop
        self.decays[CURRENT], self.decays[RECOVERY] = synapse_decay, refractory_decay
        self.decays[INPUT_ERROR], self.input_error = input_error_decay, input_error
        self.decays[SPIKE_ERROR], self.spike_error = spike_error_decay, spike_error
        self.surely_quiet, self.surely_firing = surely_quiet, surely_firing
        self.safe_low, self.safe_high = safe_low, safe_high
        self.reversed_taps = <int32_t*>self.allocate(self.taps.shape[0] * sizeof(int32_t))
        for k in range(self.taps.shape[0]):
            self.reversed_taps[k] = self.taps[self.taps.shape[0] - 1 - k]
        self.state = <float*>self.allocate((FADING_STATES + 1) * BLOCK * sizeof(float))

    def __dealloc__(self):
        free(self.earlier.values)

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef vf* x = <vf*>(self.state + CURRENT * BLOCK)
        cdef vf* r = <vf*>(self.state + RECOVERY * BLOCK)
        cdef vf* input_error = <vf*>(self.state + INPUT_ERROR * BLOCK)
        cdef vf* spike_error = <vf*>(self.state + SPIKE_ERROR * BLOCK)
        cdef vf* v = <vf*>(self.state + FADING_STATES * BLOCK)
        cdef vf decay = vf_all(self.decay), low = vf_all(self.safe_low)
        cdef vf high = vf_all(min(self.surely_quiet, self.safe_high))
        cdef vf u, margin, least, drive, to_current, to_error, coupling, r_scale, input_scale, spike_scale
        cdef const int32_t* due = self.schedule.step
        cdef const vi* sums
        cdef int vectors = vectors_for(count, LANES32), words = vectors_for(count, WORD)
        cdef int step, i, kind, word, base, slot = 0
        cdef uint64_t flags[WORDS]
        cdef uint64_t bits, any_bits
        self.oldest = 0
        for kind in range(FADING_STATES):
            self.scales[kind] = 1
        for i in range(vectors):
            v[i] = x[i] = r[i] = input_error[i] = spike_error[i] = vf_all(0)
        for i in range(vectors * LANES32):
            self.latest[i] = -1
        for step in range(self.steps):
            if step == due[slot]:
                if slot % CHUNK == 0:
                    self.keep_chunk(slot, first, count)
                sums = self.sums + slot % CHUNK
                to_current = vf_all(<float>1 / self.scales[CURRENT])
                to_error = vf_all(self.input_error / self.scales[INPUT_ERROR])
                for i in range(vectors):
                    drive = vf_from(sums[i * SUM_STRIDE])
                    x[i] = x[i] + drive * to_current
                    input_error[i] = input_error[i] + vf_abs(drive) * to_error
                slot += 1
            coupling = vf_all(self.coupling * self.scales[CURRENT])
            for kind in range(FADING_STATES):
                self.scales[kind] *= self.decays[kind]
            r_scale, input_scale = vf_all(self.scales[RECOVERY]), vf_all(self.scales[INPUT_ERROR])
            spike_scale = vf_all(self.scales[SPIKE_ERROR])
            any_bits, least = 0, high
            for word in range(words):
                bits = 0
                base = word * (WORD // LANES32)
                for i in range(base, min(base + WORD // LANES32, vectors)):
                    u = vf_estimate(v[i], decay, x[i] * coupling)
                    v[i] = u
                    u = vf_estimate(r[i], r_scale, u)
                    margin = vf_estimate(input_error[i], input_scale, spike_error[i] * spike_scale)
                    least = vf_min(least, u - margin)
                    bits |= vf_at_least(u + margin, high) << ((i - base) * LANES32)
                flags[word] = bits
                any_bits |= bits
            if min(self.scales[0], self.scales[1], self.scales[2], self.scales[3]) < <float>1e-6:
                self.rescale(vectors)
            if vf_at_least(low, least):
                for i in range(count):
                    self.decide(step, slot, first, i)
            elif any_bits:
                for i in range(self.list_flagged(flags, words)):
                    self.decide(step, slot, first, self.flagged[i])

    cdef void rescale(self, int vectors) noexcept nogil:
        cdef int kind, i
        cdef vf* values
        for kind in range(FADING_STATES):
            values = <vf*>(self.state + kind * BLOCK)
            for i in range(vectors):
                values[i] = values[i] * vf_all(self.scales[kind])
            self.scales[kind] = 1

    cdef inline void decide(self, int step, int slots, int first, int lane) noexcept nogil:
        cdef float* states = self.state + lane
        cdef float u = states[FADING_STATES * BLOCK] + states[RECOVERY * BLOCK] * self.scales[RECOVERY]
        cdef float margin = (
            states[INPUT_ERROR * BLOCK] * self.scales[INPUT_ERROR] + states[SPIKE_ERROR * BLOCK] * self.scales[SPIKE_ERROR]
        )
        cdef bint safe = self.safe_low < u - margin and u + margin < self.safe_high
        cdef bint ready = step >= self.ready[lane]
        cdef Py_ssize_t entry = self.out.count
        if safe and (not ready or u + margin < self.surely_quiet):
            return
        if not (safe and u - margin >= self.surely_firing):
            if self.narrow(self.exact_sum(step, slots, lane)) < self.threshold or not ready:
                return
        self.fire(step, first, lane)
        if self.out.full or not reserve(&self.earlier, entry + 1):
            self.out.full = True
            return
        self.earlier.values[entry] = -1 if self.on_spike == REPLACE else self.latest[lane]
        self.latest[lane] = entry
        if self.on_spike == REPLACE:
            states[RECOVERY * BLOCK] = 0
        states[RECOVERY * BLOCK] -= self.drop / self.scales[RECOVERY]
        states[SPIKE_ERROR * BLOCK] += self.spike_error / self.scales[SPIKE_ERROR]

    cdef int64_t exact_sum(self, int step, int slots, int lane) noexcept nogil:
        cdef const int32_t* due = self.schedule.step
        cdef const int32_t* history = self.history + lane * self.history_stride
        cdef const int32_t* taps = self.reversed_taps + (self.taps.shape[0] - 1 - step)
        cdef const int32_t* sums
        cdef Py_ssize_t k, count, slot
        cdef int age, entry = self.latest[lane]
        cdef int64_t total = 0
        while self.oldest < slots and step - due[self.oldest] >= self.taps.shape[0]:
            self.oldest += 1
        slot = self.oldest
        while slot < slots:
            sums = history + (slot & (self.ring - 1))
            count = min(slots - slot, self.ring - (slot & (self.ring - 1)))
            if due[slot + count - 1] - due[slot] == count - 1:
                # Input in every step: the taps are consecutive too, and the compiler vectorises this.
                total += dot_product(sums, taps + due[slot], count)
            else:
                for k in range(count):
                    total += <int64_t>sums[k] * taps[due[slot + k]]
            slot += count
        while entry >= 0:
            age = step - self.out.step.values[entry] - 1
            if age >= self.refractory.shape[0]:
                break
            total += self.refractory[age]
            entry = self.earlier.values[entry]
        return total
