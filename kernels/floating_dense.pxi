# The float engine's short cut. It takes the same operations in the same order as `FloatRun`, and so gives its bits.

cdef enum:
    WIDE_VECTORS = GROUP // LANES64
    # Short enough for its rises to stay in the first-level cache.
    FLOAT_STRETCH = 32


ctypedef fused FloatWidth:
    OneVector
    FourVectors
    EightVectors

ctypedef struct WithPeaks:
    char unused
ctypedef struct NoPeaks:
    char unused
ctypedef fused Recording:
    WithPeaks
    NoPeaks


# Of one vector of neurons.
cdef struct FloatState:
    vd x, v, r, ready, peak, peak_step


@cython.final
cdef class DenseFloatRun(StretchRun):
    """From rest and with one spike at most in a step, which leaves the current alone. It records only peaks."""

    cdef const double[:, ::1] weights
    cdef double decay, synapse_decay, coupling, refractory_decay, threshold, drop
    cdef FloatState* state
    # What a group's currents add to its potentials, by (step of the stretch, vector).
    cdef vd* rises
    # By step of the stretch: its first row, or else zeros, so that sparse input needs no branch; and its other entries.
    cdef const char* first_rows[FLOAT_STRETCH]
    cdef int32_t more_from[FLOAT_STRETCH]
    cdef int32_t more_until[FLOAT_STRETCH]
    cdef const char* zeros

    def __init__(
        self, *, weights, double decay, double synapse_decay, double coupling, double refractory_decay,
        double threshold, double drop, **common,
    ):
        super().__init__(**common)
        self.prepare_stretches(FLOAT_STRETCH, 0)
        self.weights, self.block_size = weights, cached_block_size(len(weights) * sizeof(double), self.block_size)
        self.decay, self.synapse_decay = decay, synapse_decay
        self.coupling, self.refractory_decay = coupling, refractory_decay
        self.threshold, self.drop = threshold if self.spiking else np.inf, drop
        self.state = <FloatState*>self.allocate(GROUPS * WIDE_VECTORS * sizeof(FloatState))
        self.rises = <vd*>self.allocate(FLOAT_STRETCH * WIDE_VECTORS * sizeof(vd))
        self.zeros = <const char*>self.allocate(BLOCK * sizeof(double))

    cdef inline void find_rows(self, int first) noexcept nogil:
        cdef const int32_t* start = self.schedule.start
        cdef int k, slot
        for k in range(FLOAT_STRETCH):
            self.first_rows[k], self.more_from[k], self.more_until[k] = self.zeros, 0, 0
        for slot in range(self.slot, self.end_slot):
            k = self.schedule.step[slot] - self.start
            self.first_rows[k] = <const char*>&self.weights[self.schedule.row[start[slot]], first]
            self.more_from[k], self.more_until[k] = start[slot] + 1, start[slot + 1]

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef int number, lane
        memset(self.state, 0, GROUPS * WIDE_VECTORS * sizeof(FloatState))
        self.rewind(count)
        for lane in range(self.groups * GROUP):
            (<double*>&self.state[lane // LANES64].ready)[lane % LANES64] = self.ready[lane]
        for number in range(vectors_for(count, LANES64)):
            self.state[number].peak = vd_all(-INFINITY)
        while self.next_stretch():
            self.find_rows(first)
            for number in range(self.groups):
                if self.neurons_in(number) > 4 * LANES64:
                    step_floats(self, number, first, <EightVectors*>NULL)
                elif self.neurons_in(number) > LANES64:
                    step_floats(self, number, first, <FourVectors*>NULL)
                else:
                    step_floats(self, number, first, <OneVector*>NULL)
            self.list_fired(first)
        for lane in range(count if self.peaks != NULL else 0):
            self.peaks[lane] = (<double*>&self.state[lane // LANES64].peak)[lane % LANES64]
            self.peak_steps[lane] = <int32_t>(<double*>&self.state[lane // LANES64].peak_step)[lane % LANES64]


cdef inline void step_floats(DenseFloatRun run, int number, int first, FloatWidth* width) noexcept nogil:
    find_rises(run, number, first, width)
    if run.peaks != NULL:
        step_potentials(run, number, <WithPeaks*>NULL, width)
    else:
        step_potentials(run, number, <NoPeaks*>NULL, width)


cdef void find_rises(DenseFloatRun run, int number, int first, FloatWidth* width) noexcept nogil:
    cdef Group group = run.group(number)
    cdef FloatState* state = run.state + group.number * WIDE_VECTORS
    cdef const char* matrix = <const char*>&run.weights[0, first + group.number * GROUP]
    cdef const int32_t* row = run.schedule.row
    cdef Py_ssize_t entry, row_bytes = run.weights.strides[0]
    cdef vd coupling = vd_all(run.coupling), synapse_decay = vd_all(run.synapse_decay)
    cdef vd* rises = run.rises
    cdef vd x[WIDE_VECTORS]
    cdef const vd* weights
    # Added as an integer. As an index, GCC keeps one for each vector and runs out of registers.
    cdef size_t offset = group.number * GROUP * sizeof(double)
    cdef int k, i
    for i in range(sizeof(FloatWidth)):
        x[i] = state[i].x
    for k in range(group.length):
        weights = <const vd*>(<size_t>run.first_rows[k] + offset)
        for i in range(sizeof(FloatWidth)):
            x[i] = x[i] + weights[i]
        for entry in range(run.more_from[k], run.more_until[k]):
            weights = <const vd*>(matrix + row[entry] * row_bytes)
            for i in range(sizeof(FloatWidth)):
                x[i] = x[i] + weights[i]
        for i in range(sizeof(FloatWidth)):
            rises[k * WIDE_VECTORS + i] = x[i] * coupling
            x[i] = x[i] * synapse_decay
    for i in range(sizeof(FloatWidth)):
        state[i].x = x[i]


cdef inline vd highest_of(const vd* values, FloatWidth* width) noexcept nogil:
    """By halves, so that the branch that waits for it is settled sooner."""
    if FloatWidth is OneVector:
        return values[0]
    elif FloatWidth is FourVectors:
        return vd_max(vd_max(values[0], values[1]), vd_max(values[2], values[3]))
    else:
        return vd_max(highest_of(values, <FourVectors*>NULL), highest_of(values + 4, <FourVectors*>NULL))


cdef void step_potentials(DenseFloatRun run, int number, Recording* recording, FloatWidth* width) noexcept nogil:
    cdef bint with_peaks = Recording is WithPeaks
    cdef Group group = run.group(number)
    cdef FloatState* state = run.state + group.number * WIDE_VECTORS
    cdef const vd* rises = run.rises
    cdef vd decay = vd_all(run.decay), refractory_decay = vd_all(run.refractory_decay)
    cdef vd threshold = vd_all(run.threshold), drop = vd_all(run.drop), zero = vd_all(0)
    cdef bint resets = run.on_spike == RESET, replaces = run.on_spike == REPLACE
    cdef vd v[WIDE_VECTORS]
    cdef vd r[WIDE_VECTORS]
    cdef vd u[WIDE_VECTORS]
    cdef vd peak[WIDE_VECTORS]
    cdef vd peak_step[WIDE_VECTORS]
    cdef WideChoice fires
    cdef uint64_t bits, busy_steps = 0
    cdef Py_ssize_t k
    cdef int i
    for i in range(sizeof(FloatWidth)):
        v[i], r[i], peak[i], peak_step[i] = state[i].v, state[i].r, state[i].peak, state[i].peak_step
    for k in range(group.length):
        for i in range(sizeof(FloatWidth)):
            v[i] = v[i] * decay + rises[k * WIDE_VECTORS + i]
            r[i] = r[i] * refractory_decay
            u[i] = v[i] + r[i]
        if with_peaks:
            for i in range(sizeof(FloatWidth)):
                peak_step[i] = vd_where_greater(u[i], peak[i], vd_all(group.start + k), peak_step[i])
                peak[i] = vd_max(u[i], peak[i])
        if k >= group.quiet_from and not vd_at_least(highest_of(u, width), threshold):
            continue
        bits = 0
        for i in range(sizeof(FloatWidth)):
            fires = both_wide(choose_wide(u[i], threshold), choose_wide(vd_all(group.start + k), state[i].ready))
            if resets:
                v[i] = vd_where(fires, zero, v[i])
            else:
                r[i] = vd_where(fires, (zero if replaces else r[i]) - drop, r[i])
            state[i].ready = vd_where(fires, vd_all(group.ready_from + k * group.ready_rise), state[i].ready)
            bits |= bits_of_wide(fires) << (i * LANES64)
        leave_fired(&group, k, bits, &busy_steps)
    for i in range(sizeof(FloatWidth)):
        state[i].v, state[i].r = v[i], r[i]
        if with_peaks:
            state[i].peak, state[i].peak_step = peak[i], peak_step[i]
    run.busy_steps |= busy_steps
