# One sample's update under the least-squares rule, as repaired and as published. docs/baagyere2020.md has both.


cdef class LeastSquaresStep(Scratch):
    """The last layer and, if there is one, the hidden layer that feeds it. `desired` is one sample's spikes."""

    cdef Schedule output, hidden
    cdef double[:, ::1] weights, hidden_weights
    cdef const int32_t[::1] sources, signs, desired_step, desired_neuron
    cdef int size, hidden_size, steps
    # By step, for the output in hand: 1 at a desired spike, and -1 at an unwanted event.
    cdef signed char* events

    def __init__(
        self, *, Schedule output, weights, int size, sources, signs, tuple desired,
        Schedule hidden=None, hidden_weights=None, int hidden_size=0,
    ):
        """The schedules hold each layer's input. `sources` and `signs` are by row of the last layer."""
        self.output, self.weights, self.size = output, weights, size
        self.hidden, self.hidden_weights, self.hidden_size = hidden, hidden_weights, hidden_size
        output.fill(0)
        if hidden is not None:
            hidden.fill(0)
        self.sources, self.signs, self.steps = sources, signs, output.steps
        _, self.desired_step, self.desired_neuron = desired
        self.events = <signed char*>self.allocate(self.steps)

    @cython.final
    cdef void mark_desired(self, int j) noexcept nogil:
        cdef Py_ssize_t spike
        memset(self.events, 0, self.steps)
        for spike in range(self.desired_step.shape[0]):
            if self.desired_neuron[spike] == j:
                self.events[self.desired_step[spike]] = 1

    @cython.final
    cdef bint near_desired(self, int step, int steps) noexcept nogil:
        cdef int other
        for other in range(max(step - steps, 0), min(step + steps + 1, self.steps)):
            if self.events[other] > 0:
                return True
        return False

    @cython.final
    cdef inline void set_weight(self, Py_ssize_t row, int j, double weight) noexcept nogil:
        self.weights[row, j] = 0 if weight * self.signs[row] < 0 else weight


cdef void row_potentials(Schedule arrivals, const double* kernel, int step, double* by_row, Py_ssize_t rows) noexcept nogil:
    """Each row's postsynaptic potential at `step`, for a weight of 1."""
    cdef int entry, slot = 0
    memset(by_row, 0, rows * sizeof(double))
    while arrivals.step[slot] <= step:
        for entry in range(arrivals.start[slot], arrivals.start[slot + 1]):
            by_row[arrivals.row[entry]] += kernel[step + 1 - arrivals.step[slot]]
        slot += 1


@cython.final
cdef class RepairedStep(LeastSquaresStep):
    cdef const double[::1] kernel, hidden_kernel
    cdef const double[:, ::1] hidden_potentials
    cdef double* phi
    cdef double* psi
    cdef double* credit
    cdef double* recovery
    cdef char* recent

    def run(
        self, *, kernel, hidden_kernel, hidden_potentials,
        double decay, double synapse_decay, double coupling, double refractory_decay, double threshold, double drop,
        double margin, int spacing_steps, int lead_steps, double rate, double hidden_rate,
    ):
        """Kernels are by elapsed steps. Unwanted peaks are at least `spacing_steps` from any desired spike."""
        cdef double v, x, r, before, now, error, total
        cdef int j, step, slot, entry, previous
        cdef Py_ssize_t row, rows = self.weights.shape[0]
        self.kernel, self.hidden_kernel, self.hidden_potentials = kernel, hidden_kernel, hidden_potentials
        self.phi, self.recent = <double*>self.allocate(rows * sizeof(double)), <char*>self.allocate(rows)
        self.recovery = <double*>self.allocate(self.steps * sizeof(double))
        if self.hidden_size:
            self.psi = <double*>self.allocate(self.hidden_weights.shape[0] * sizeof(double))
            self.credit = <double*>self.allocate(self.hidden_size * sizeof(double))
        with nogil:
            for j in range(self.size):
                self.mark_desired(j)
                v = x = r = before = now = slot = 0
                # The potential with its refractoriness taken from the desired train, to find unwanted peaks.
                for step in range(self.steps + 1):
                    total = -threshold
                    if step < self.steps:
                        if step == self.output.step[slot]:
                            for entry in range(self.output.start[slot], self.output.start[slot + 1]):
                                x += self.weights[self.output.row[entry], j]
                            slot += 1
                        v, x, r = v * decay + x * coupling, x * synapse_decay, r * refractory_decay
                        self.recovery[step], total = r, v + r
                        r -= drop * (self.events[step] > 0)
                    if now > (1 - margin) * threshold and before < now >= total and not self.near_desired(step - 1, spacing_steps - 1):
                        self.events[step - 1] = -1
                    before, now = now, total
                previous = -1
                for step in range(self.steps):
                    if not self.events[step]:
                        continue
                    row_potentials(self.output, &self.kernel[0], step, self.phi, rows)
                    error = threshold * (1 + margin * self.events[step]) - self.recovery[step]
                    for row in range(rows):
                        error -= self.weights[row, j] * self.phi[row]
                    if error * self.events[step] > 0:
                        if self.hidden_size and step >= lead_steps:
                            self.feed_back(j, step - lead_steps, hidden_rate * max(-1, min(error / threshold, 1)))
                        self.solve(j, previous, step, rate * error)
                    previous = step

    cdef void feed_back(self, int j, int step, double amount) noexcept nogil:
        """Biofeedback: move each excited hidden neuron's potential in the direction that its output weight asks."""
        cdef Py_ssize_t row, h, rows = self.hidden_weights.shape[0]
        cdef double length = 0.1, magnitude = 0
        cdef double* weights
        memset(self.credit, 0, self.hidden_size * sizeof(double))
        for row in range(self.weights.shape[0]):
            h = self.sources[row]
            if h >= 0:
                magnitude += abs(self.weights[row, j]) / self.hidden_size
                self.credit[h] += self.weights[row, j] * (self.hidden_potentials[step, h] > 0)
        row_potentials(self.hidden, &self.hidden_kernel[0], step, self.psi, rows)
        for row in range(rows):
            length += self.psi[row] * self.psi[row]
        for row in range(rows):
            if self.psi[row] and magnitude:
                weights = &self.hidden_weights[row, 0]
                for h in range(self.hidden_size):
                    weights[h] += amount * self.psi[row] / (length * magnitude) * self.credit[h]

    cdef void solve(self, int j, int previous, int step, double amount) noexcept nogil:
        """The minimum-norm solution of Δw·φ = error, over the rows that have had a spike since the last event."""
        cdef Py_ssize_t row, rows = self.weights.shape[0]
        cdef int entry, slot = 0
        cdef double length = 1
        memset(self.recent, 0, rows)
        while self.output.step[slot] <= step:
            for entry in range(self.output.start[slot], self.output.start[slot + 1]):
                self.recent[self.output.row[entry]] |= self.output.step[slot] > previous
            slot += 1
        for row in range(rows):
            length += self.phi[row] * self.phi[row] * self.recent[row]
        for row in range(rows):
            self.set_weight(row, j, self.weights[row, j] + amount * self.phi[row] * self.recent[row] / length)


cdef void published_update(
    Schedule arrivals, double[:, ::1] weights, int j, int previous, int step, const double* fading, double rate
) noexcept nogil:
    """Eqs. 7 and 8 in closed form, over the arrivals after `previous` up to `step`:

    w + Δw = exp(a − m) / (Σ exp(a − m) − exp(−m)), a being each arrival's age and m the greatest.
    """
    cdef int slot, entry, first = 0, last
    cdef double total
    while arrivals.step[first] <= previous:
        first += 1
    last = first
    while arrivals.step[last] <= step:
        last += 1
    if last == first:
        return
    total = -fading[step + 1 - arrivals.step[first]]
    for slot in range(first, last):
        total += fading[arrivals.step[slot] - arrivals.step[first]] * (arrivals.start[slot + 1] - arrivals.start[slot])
    for slot in range(first, last):
        for entry in range(arrivals.start[slot], arrivals.start[slot + 1]):
            weights[arrivals.row[entry], j] += rate * (
                fading[arrivals.step[slot] - arrivals.step[first]] / total - weights[arrivals.row[entry], j]
            )


@cython.final
cdef class PublishedStep(LeastSquaresStep):
    def run(
        self, *, tuple actual, const double[::1] fading, const double[::1] hidden_fading, int hit_steps, double rate
    ):
        """`fading` is exp(−t/τ) by elapsed steps. A spike within `hit_steps` of a desired one is a hit."""
        cdef const int32_t[::1] actual_step = actual[1], actual_neuron = actual[2]
        cdef int32_t* latest = <int32_t*>self.allocate((self.hidden_size + 1) * sizeof(int32_t))
        cdef char* hit = <char*>self.allocate(self.steps)
        cdef Py_ssize_t spike, row
        cdef int j, h, step, other, previous, direction
        with nogil:
            for j in range(self.size):
                self.mark_desired(j)
                memset(hit, 0, self.steps)
                for spike in range(actual_step.shape[0]):
                    step = actual_step[spike]
                    if actual_neuron[spike] == j:
                        for other in range(max(step - hit_steps, 0), min(step + hit_steps + 1, self.steps)):
                            hit[other] = True
                        if not self.near_desired(step, hit_steps):
                            self.events[step] = -1
                previous = -1
                for step in range(self.steps):
                    if not self.events[step]:
                        continue
                    if self.events[step] < 0 or not hit[step]:
                        published_update(self.output, self.weights, j, previous, step, &fading[0], rate * self.events[step])
                        memset(latest, 0xFF, self.hidden_size * sizeof(int32_t))
                        for spike in range(self.output.spike_step.shape[0] if self.hidden_size else 0):
                            if previous <= self.output.spike_step[spike] < step:
                                latest[self.output.spike_neuron[spike]] = self.output.spike_step[spike]
                        for row in range(self.weights.shape[0]):
                            h = self.sources[row]
                            direction = self.events[step] * (-1 if self.signs[row] < 0 else 1)
                            # Helpful neurons are made to fire; the others lose the spike that they gave.
                            if self.hidden_size and h >= 0 and (direction > 0 or latest[h] >= 0):
                                published_update(
                                    self.hidden, self.hidden_weights, h, previous, step if latest[h] < 0 else latest[h],
                                    &hidden_fading[0], rate * direction,
                                )
                            self.set_weight(row, j, self.weights[row, j])
                    previous = step
