# What all forward engines share: the loop over samples and over blocks of neurons.

cdef enum:
    # Neurons stepped together. Their states and a few rows of weights fit the first-level cache.
    BLOCK = 256
    # Neurons whose threshold tests fit one word of flags.
    WORD = 64
    WORDS = 4
    NEVER = 2147483647

# What a spike does to its own neuron, in the order of neurosnn.neuron.ON_SPIKE.
cdef enum:
    ADD
    REPLACE
    RESET
    CLEAR
    STOP


cdef class LayerRun(Scratch):
    """One layer on one batch. A subclass steps a block of neurons through one sample.

    Potentials are recorded as float64, which holds every integer state exactly. An object serves one call
    on one thread; threads share only what it reads.
    """

    cdef Schedule schedule
    cdef SpikeBuffer out
    cdef int size, block_size, steps, on_spike, refractory_steps
    cdef bint spiking
    cdef int64_t overflows
    cdef Py_ssize_t sample
    # The first step at which each neuron of the block may fire.
    cdef int32_t ready[BLOCK]
    cdef int32_t flagged[BLOCK + 4]
    # Where the block's first neuron records: (steps, size) potentials, and its peak. NULL when not wanted.
    cdef double* potentials
    cdef double* peaks
    cdef int32_t* peak_steps

    def __init__(self, Wiring wiring, tuple spikes, int size, bint spiking, int on_spike, int refractory_steps):
        self.schedule = Schedule(wiring, spikes)
        self.out = SpikeBuffer(self.schedule.offsets.shape[0] - 1, wiring.steps)
        self.size, self.steps, self.spiking = size, wiring.steps, spiking
        self.block_size = BLOCK
        self.on_spike, self.refractory_steps = on_spike, refractory_steps

    cdef void run_block(self, int first, int count) noexcept nogil:
        pass

    @cython.final
    cdef inline void fire(self, int step, int first, int lane) noexcept nogil:
        self.out.add(step, first + lane)
        self.ready[lane] = NEVER if self.on_spike == STOP else step + self.refractory_steps

    @cython.final
    cdef inline int list_flagged(self, const uint64_t* flags, int words) noexcept nogil:
        cdef int word, count = 0
        for word in range(words):
            count += list_bits(flags[word], word * WORD, self.flagged + count)
        return count

    def run(self, double[:, :, ::1] potentials, double[:, ::1] peaks, int32_t[:, ::1] peak_steps):
        """Returns the spikes and the number of overflows, and fills the arrays that are not None."""
        cdef Py_ssize_t sample
        cdef int block, first, lane
        cdef bint with_potentials = potentials is not None, with_peaks = peaks is not None
        cdef unsigned mode
        with nogil:
            mode = flush_subnormals()
            for sample in range(self.schedule.offsets.shape[0] - 1):
                self.sample = sample
                self.schedule.fill(sample)
                for block in range(vectors_for(self.size, self.block_size)):
                    first = block * self.block_size
                    self.potentials = &potentials[sample, 0, first] if with_potentials else NULL
                    self.peaks = &peaks[sample, first] if with_peaks else NULL
                    self.peak_steps = &peak_steps[sample, first] if with_peaks else NULL
                    for lane in range(BLOCK):
                        self.ready[lane] = 0 if self.spiking else NEVER
                    self.run_block(first, min(self.block_size, self.size - first))
                self.out.end_sample()
                if self.out.full:
                    break
            restore_subnormals(mode)
        return self.out.arrays(), self.overflows
