# The table engine for any table: a convolution with vectors along time, so a narrow layer fills them too.
# Sums are whole numbers below 2^53 held in doubles, where multiplying and adding are exact.

cdef enum:
    GROUP = 4
    TILE = 2 * LANES64


@cython.final
cdef class DirectTableRun(TableRun):
    cdef int32_t* sums
    cdef double* columns
    cdef double* traces
    cdef double* padded_taps
    cdef double* recovery
    cdef Py_ssize_t trace_stride

    def __init__(self, common, arithmetic):
        cdef Py_ssize_t k
        super().__init__(common, arithmetic)
        self.sums = <int32_t*>self.allocate(<Py_ssize_t>self.schedule.most_slots * SUM_STRIDE * sizeof(int32_t))
        self.columns = <double*>self.allocate(<Py_ssize_t>self.schedule.most_slots * GROUP * sizeof(double))
        self.trace_stride = (vectors_for(self.steps, TILE) + 1) * TILE
        self.traces = <double*>self.allocate(GROUP * self.trace_stride * sizeof(double))
        self.padded_taps = <double*>self.allocate((self.taps.shape[0] + 2 * TILE) * sizeof(double)) + TILE
        self.recovery = <double*>self.allocate(self.refractory.shape[0] * sizeof(double))
        for k in range(self.taps.shape[0]):
            self.padded_taps[k] = self.taps[k]
        for k in range(self.refractory.shape[0]):
            self.recovery[k] = self.refractory[k]

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef Py_ssize_t slot
        cdef int group, lane
        for slot in range(self.schedule.slots):
            self.sum_slot(self.sums + slot * SUM_STRIDE, slot, first, count)
        for group in range(vectors_for(count, GROUP)):
            for slot in range(self.schedule.slots):
                for lane in range(GROUP):
                    self.columns[slot * GROUP + lane] = self.sums[slot * SUM_STRIDE + group * GROUP + lane]
            self.convolve()
            for lane in range(group * GROUP, min(count, (group + 1) * GROUP)):
                self.scan(self.traces + lane % GROUP * self.trace_stride, first, lane)
                self.record(self.traces + lane % GROUP * self.trace_stride, lane)

    cdef void convolve(self) noexcept nogil:
        """The input part of GROUP neurons' potentials, TILE steps at a time with the sums in registers."""
        cdef vd total[2 * GROUP]
        cdef vd early, late, drive
        cdef const int32_t* due = self.schedule.step
        cdef const vd* taps
        cdef int tile, step, slot, lane, oldest = 0, newest = 0
        for tile in range(vectors_for(self.steps, TILE)):
            step = tile * TILE
            while newest < self.schedule.slots and due[newest] < step + TILE:
                newest += 1
            while oldest < newest and step - due[oldest] >= self.taps.shape[0]:
                oldest += 1
            for lane in range(2 * GROUP):
                total[lane] = vd_all(0)
            for slot in range(oldest, newest):
                taps = <const vd*>(self.padded_taps + (step - due[slot]))
                early, late = taps[0], taps[1]
                for lane in range(GROUP):
                    drive = vd_all(self.columns[<Py_ssize_t>slot * GROUP + lane])
                    total[2 * lane] = vd_exact_multiply_add(early, drive, total[2 * lane])
                    total[2 * lane + 1] = vd_exact_multiply_add(late, drive, total[2 * lane + 1])
            for lane in range(GROUP):
                (<vd*>(self.traces + lane * self.trace_stride + step))[0] = total[2 * lane]
                (<vd*>(self.traces + lane * self.trace_stride + step))[1] = total[2 * lane + 1]

    cdef void scan(self, double* trace, int first, int lane) noexcept nogil:
        """Walk one neuron through time: narrow what overflows, fire, and add each spike's recovery."""
        cdef vd high = vd_all(min(self.threshold, self.highest + 1) if self.spiking else self.highest + 1)
        cdef vd low = vd_all(self.lowest - 1)
        cdef vd u
        cdef uint64_t bits
        cdef int64_t potential
        cdef int step = 0, latest = -1
        while step < self.steps:
            u = (<vd*>(trace + step))[0]
            bits = vd_at_least(u, high) | vd_at_least(low, u)
            if not bits:
                step += LANES64
                continue
            step += lowest_bit(bits)
            if step >= self.steps:
                break
            potential = self.narrow(<int64_t>trace[step])
            trace[step] = potential
            if potential >= self.threshold and step >= self.ready[lane]:
                self.fire(step, first, lane)
                if self.on_spike == REPLACE and latest >= 0:
                    self.add_recovery(trace, latest, step, -1)
                self.add_recovery(trace, step, step, 1)
                latest = step
            step += 1

    cdef inline void add_recovery(self, double* trace, int spike, int now, double sign) noexcept nogil:
        cdef const double* recovery = self.recovery
        cdef Py_ssize_t k
        trace += spike + 1
        for k in range(now - spike, min(self.refractory.shape[0], self.steps - spike - 1)):
            trace[k] += sign * recovery[k]

    cdef void record(self, const double* trace, int lane) noexcept nogil:
        cdef Py_ssize_t step, best = 0
        cdef double peak = trace[0]
        if self.potentials != NULL:
            for step in range(self.steps):
                self.potentials[step * self.size + lane] = trace[step]
        if self.peaks != NULL:
            for step in range(1, self.steps):
                if trace[step] > peak:
                    peak, best = trace[step], step
            self.peaks[lane], self.peak_steps[lane] = peak, best
