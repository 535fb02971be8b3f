# The small jobs between the kernels of a training step.
#
# They keep the GIL, which numpy would give up several times for each. They are over in microseconds, and a thread that
# lets another take the GIL sleeps for longer than that to get it back.


def count_spikes(*, const int32_t[::1] neuron, int size):
    """By neuron."""
    cdef int64_t[::1] counts = np.empty(size, np.int64)
    cdef Py_ssize_t entry
    counts[:] = 0
    for entry in range(neuron.shape[0]):
        counts[neuron[entry]] += 1
    return counts.base


cdef struct Term:
    int32_t step, neuron


cdef int compare_terms(const void* left, const void* right) noexcept nogil:
    cdef Term a = (<const Term*>left)[0], b = (<const Term*>right)[0]
    return a.neuron - b.neuron if a.step == b.step else a.step - b.step


def sort_terms(*, const int32_t[:, ::1] step, const float[:, ::1] gradient):
    """From one term for each (sample, neuron) to their (offsets, step, neuron) in the order of spikes, and their values."""
    cdef Py_ssize_t sample, entry = 0, samples = step.shape[0]
    cdef int j, size = step.shape[1]
    cdef int64_t[::1] offsets = np.empty(samples + 1, np.int64)
    cdef int32_t[::1] sorted_step = np.empty(samples * size, np.int32), sorted_neuron = np.empty(samples * size, np.int32)
    cdef float[::1] sorted_gradient = np.empty(samples * size, np.float32)
    cdef Scratch scratch = Scratch()
    cdef Term* terms = <Term*>scratch.allocate(size * sizeof(Term))
    offsets[0] = 0
    for sample in range(samples):
        for j in range(size):
            terms[j] = Term(step[sample, j], j)
        qsort(terms, size, sizeof(Term), compare_terms)
        for j in range(size):
            sorted_step[entry], sorted_neuron[entry] = terms[j].step, terms[j].neuron
            sorted_gradient[entry] = gradient[sample, terms[j].neuron]
            entry += 1
        offsets[sample + 1] = entry
    return (offsets.base, sorted_step.base, sorted_neuron.base), sorted_gradient.base
