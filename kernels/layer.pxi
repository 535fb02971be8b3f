# What all forward engines share: the loop over samples and over blocks of neurons.

cdef enum:
    # Neurons stepped together. Their states and a few rows of weights fit the first-level cache.
    BLOCK = 256
    # Neurons whose threshold tests fit one word of flags.
    WORD = 64
    WORDS = 4
    NEVER = 2147483647

# What a spike does to the neuron that fired it. Python passes the name.
cdef enum:
    ADD
    REPLACE
    RESET
    CLEAR
    STOP
    SUBTRACT
    SUBTRACT_LATE

cdef dict ON_SPIKE = {
    "add": ADD, "replace": REPLACE, "reset": RESET, "clear": CLEAR, "stop": STOP,
    "subtract": SUBTRACT, "subtract-late": SUBTRACT_LATE,
}


cdef class LayerRun(Scratch):
    """One layer on one batch. A subclass steps a block of neurons through one sample.

    Potentials are recorded as float64, which holds every integer state exactly. An object serves one call
    on one thread; threads share only what it reads.
    """

    cdef Schedule schedule
    cdef SpikeBuffer out
    # `size` counts the neurons of all samples that run together. Those fit one block, and record at most their peaks.
    cdef int size, block_size, steps, on_spike, refractory_steps
    cdef bint spiking
    # A kernel that takes a short cut sets this where it does not hold. The sample then has no spikes, and is listed.
    cdef bint gave_up
    cdef unsigned char[::1] gave_up_by_sample
    cdef int64_t overflows
    cdef Py_ssize_t sample
    # The first step at which each neuron of the block may fire.
    cdef int32_t ready[BLOCK]
    cdef int32_t flagged[BLOCK + LIST_SPARE]
    # Where the block's first neuron records: (steps, size) potentials, and its peak. NULL when not wanted.
    cdef double* potentials
    cdef double* peaks
    cdef int32_t* peak_steps
    # The (register, size) values that the block's first neuron starts from and leaves. NULL for a run from rest.
    cdef double* registers

    def __init__(self, *, Schedule schedule, int size, bint spiking, str on_spike, int refractory_steps):
        self.schedule = schedule
        self.out = SpikeBuffer(schedule.offsets.shape[0] - 1, schedule.steps)
        self.size, self.steps, self.spiking = size * schedule.together, schedule.steps, spiking
        self.block_size, self.gave_up_by_sample = BLOCK, np.zeros(schedule.offsets.shape[0], np.uint8)
        self.on_spike, self.refractory_steps = ON_SPIKE[on_spike], refractory_steps

    def samples_given_up(self):
        return np.flatnonzero(self.gave_up_by_sample)

    cdef void start_sample(self) noexcept nogil:
        pass

    cdef void run_block(self, int first, int count) noexcept nogil:
        pass

    @cython.final
    cdef inline void fire(self, int step, int first, int lane) noexcept nogil:
        self.out.add(step, first + lane)
        self.ready[lane] = NEVER if self.on_spike == STOP else step + self.refractory_steps

    @cython.final
    cdef inline void keep_peak(self, int step, int lane, double potential) noexcept nogil:
        if step == 0 or potential > self.peaks[lane]:
            self.peaks[lane], self.peak_steps[lane] = potential, step

    @cython.final
    cdef inline int list_flagged(self, const uint64_t* flags, int words) noexcept nogil:
        cdef int word, count = 0
        for word in range(words):
            count += list_bits(flags[word], word * WORD, self.flagged + count)
        return count

    @cython.final
    cdef void load_ready(self, const int32_t* blocked_steps, int count) noexcept nogil:
        cdef int lane
        for lane in range(BLOCK):
            self.ready[lane] = 0 if self.spiking else NEVER
        if blocked_steps != NULL and self.spiking:
            memcpy(self.ready, blocked_steps, count * sizeof(int32_t))

    @cython.final
    cdef void store_ready(self, int32_t* blocked_steps, int count) noexcept nogil:
        cdef int lane
        for lane in range(count):
            blocked_steps[lane] = NEVER if self.ready[lane] == NEVER else max(self.ready[lane] - self.steps, 0)

    def run(
        self, *, double[:, :, ::1] potentials, double[:, ::1] peaks, int32_t[:, ::1] peak_steps,
        double[:, :, ::1] registers, int32_t[:, ::1] blocked_steps,
    ):
        """Returns the spikes and the number of overflows, and fills the arrays that are not None.

        `registers`, by (sample, register, neuron), and `blocked_steps`, the steps for which each neuron may not yet
        fire, are read at the start and written at the end.
        """
        cdef Py_ssize_t sample = 0
        cdef int block, first, count, copy, samples, together = self.schedule.together, size = self.size // together
        cdef bint with_potentials = potentials is not None, with_peaks = peaks is not None
        cdef bint with_state = blocked_steps is not None
        cdef bint with_registers = registers is not None and registers.shape[1] > 0
        cdef unsigned mode
        with nogil:
            mode = flush_subnormals()
            while sample < self.schedule.offsets.shape[0] - 1 and not self.out.full:
                self.sample, samples = sample, self.schedule.samples_from(sample)
                self.schedule.fill(sample)
                self.start_sample()
                for block in range(vectors_for(samples * size, self.block_size)):
                    first = block * self.block_size
                    count = min(self.block_size, samples * size - first)
                    self.potentials = &potentials[sample, 0, first] if with_potentials else NULL
                    self.peaks = &peaks[sample, first] if with_peaks else NULL
                    self.peak_steps = &peak_steps[sample, first] if with_peaks else NULL
                    self.registers = &registers[sample, 0, first] if with_registers else NULL
                    self.load_ready(&blocked_steps[sample, first] if with_state else NULL, count)
                    self.run_block(first, count)
                    if with_state:
                        self.store_ready(&blocked_steps[sample, first], count)
                if self.gave_up:
                    self.gave_up, self.out.count = False, 0
                    for copy in range(samples):
                        self.gave_up_by_sample[sample + copy] = True
                if together == 1:
                    self.out.end_sample()
                else:
                    self.out.end_samples(samples, size)
                sample += samples
            restore_subnormals(mode)
        return self.out.arrays(), self.overflows
