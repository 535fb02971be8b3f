# The table engine for tables that follow their neuron's kernels.
#
# A float32 recursion estimates every potential, beside one decaying state that bounds the estimate's error.
# The exact sum is taken only where the threshold or an overflow limit lies within the bound, so the result
# is that of the direct engine. neurosnn.backends.screen derives the bound.


cdef inline int64_t dot_product(const int32_t* left, const int32_t* right, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t k
    cdef int64_t total = 0
    for k in range(count):
        total += <int64_t>left[k] * right[k]
    return total


@cython.final
cdef class ScreenedTableRun(TableRun):
    cdef float decay, synapse_decay, coupling, refractory_decay, drop
    cdef float error_decay, input_error, spike_error
    # Bounds beyond which the outcome is certain, each rounded to the cautious side.
    cdef float surely_quiet, surely_firing, safe_low, safe_high
    cdef float* state
    # The first slot that is still inside the table.
    cdef int oldest
    # Each neuron's spikes in this sample, as a chain from its latest to its first.
    cdef int32_t latest[BLOCK]
    cdef Column earlier
    cdef int32_t* reversed_taps

    def __init__(self, common, arithmetic, screen):
        cdef Py_ssize_t k
        super().__init__(common, arithmetic, False)
        (
            self.decay, self.synapse_decay, self.coupling, self.refractory_decay, self.drop,
            self.error_decay, self.input_error, self.spike_error,
            self.surely_quiet, self.surely_firing, self.safe_low, self.safe_high,
        ) = screen
        self.reversed_taps = <int32_t*>self.allocate(self.taps.shape[0] * sizeof(int32_t))
        for k in range(self.taps.shape[0]):
            self.reversed_taps[k] = self.taps[self.taps.shape[0] - 1 - k]
        self.state = <float*>self.allocate(4 * BLOCK * sizeof(float))

    def __dealloc__(self):
        free(self.earlier.values)

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef vf* v = <vf*>self.state
        cdef vf* x = <vf*>(self.state + BLOCK)
        cdef vf* r = <vf*>(self.state + 2 * BLOCK)
        cdef vf* error = <vf*>(self.state + 3 * BLOCK)
        cdef vf decay = vf_all(self.decay), synapse_decay = vf_all(self.synapse_decay)
        cdef vf coupling = vf_all(self.coupling), refractory_decay = vf_all(self.refractory_decay)
        cdef vf error_decay = vf_all(self.error_decay), input_error = vf_all(self.input_error)
        cdef vf high = vf_all(min(self.surely_quiet, self.safe_high)), low = vf_all(self.safe_low)
        cdef vf u, new_v, new_r, margin, drive
        cdef const int32_t* due = self.schedule.step
        cdef const vi* sums
        cdef int vectors = vectors_for(count, LANES32), words = vectors_for(count, WORD)
        cdef int step, i, word, base, slot = 0
        cdef uint64_t flags[WORDS]
        cdef uint64_t bits, any_bits
        self.oldest = 0
        for i in range(vectors):
            v[i] = x[i] = r[i] = error[i] = vf_all(0)
        for i in range(vectors * LANES32):
            self.latest[i] = -1
        for step in range(self.steps):
            if step == due[slot]:
                if slot % CHUNK == 0:
                    self.keep_chunk(slot, first, count)
                sums = self.sums + slot % CHUNK
                for i in range(vectors):
                    drive = vf_from(sums[i * SUM_STRIDE])
                    x[i] = x[i] + drive
                    error[i] = error[i] + vf_abs(drive) * input_error
                slot += 1
            any_bits = 0
            for word in range(words):
                bits = 0
                base = word * (WORD // LANES32)
                for i in range(base, min(base + WORD // LANES32, vectors)):
                    new_v = v[i] * decay + x[i] * coupling
                    new_r = r[i] * refractory_decay
                    margin = error[i] * error_decay
                    x[i] = x[i] * synapse_decay
                    v[i] = new_v
                    r[i] = new_r
                    error[i] = margin
                    u = new_v + new_r
                    bits |= (vf_at_least(u + margin, high) | vf_at_least(low, u - margin)) << ((i - base) * LANES32)
                flags[word] = bits
                any_bits |= bits
            if any_bits:
                for i in range(self.list_flagged(flags, words)):
                    self.decide(step, slot, first, self.flagged[i])

    cdef inline void decide(self, int step, int slots, int first, int lane) noexcept nogil:
        cdef float* r = self.state + 2 * BLOCK + lane
        cdef float* error = self.state + 3 * BLOCK + lane
        cdef float u = self.state[lane] + r[0]
        cdef float lower = u - error[0], upper = u + error[0]
        cdef bint safe = self.safe_low < lower and upper < self.safe_high
        cdef bint ready = step >= self.ready[lane]
        cdef Py_ssize_t entry = self.out.count
        if safe and not ready:
            return
        if not (safe and lower >= self.surely_firing):
            if self.narrow(self.exact_sum(step, slots, lane)) < self.threshold or not ready:
                return
        self.fire(step, first, lane)
        if self.out.full or not reserve(&self.earlier, entry + 1):
            self.out.full = True
            return
        self.earlier.values[entry] = -1 if self.on_spike == REPLACE else self.latest[lane]
        self.latest[lane] = entry
        r[0] = -self.drop if self.on_spike == REPLACE else r[0] - self.drop
        error[0] += self.spike_error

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
