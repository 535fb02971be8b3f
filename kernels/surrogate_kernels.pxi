# The surrogate sweep's two families of kernels.


@cython.final
cdef class ExponentialSurrogate(SurrogateSweep):
    """Forward it is `SteppedFloatRun`. Backward, a = decay·a + ∂E/∂u, and drive = synapse_decay·drive + coupling·a.

    With `value_gradient`, by (value, neuron), it adds the gradients of the bias and, if that has three rows, of the
    decay and the synapse's decay.
    """

    cdef float* decay
    cdef float* synapse_decay
    cdef float* coupling
    cdef float* bias
    cdef float* potential_bias
    cdef float* drop
    cdef float* reset_potential
    cdef float refractory_decay, recovery_share
    cdef float* v
    cdef float* x
    cdef float* r
    # Backward: ∂E/∂v, ∂E/∂x and ∂E/∂r, each just after a step's spikes.
    cdef float* of_v
    cdef float* of_x
    cdef float* of_r
    cdef float* of_u
    cdef float* totals
    cdef float[:, ::1] value_gradient
    cdef int values
    # By (step, 2, place), where the decays are learned: v after the step's spikes, and x before it decays.
    cdef float* history

    def __init__(
        self, *, decay, synapse_decay, coupling, bias, potential_bias, drop, reset_potential, float refractory_decay,
        float recovery_share, value_gradient=None, **common,
    ):
        super().__init__(**common)
        self.decay, self.synapse_decay = self.by_place(decay), self.by_place(synapse_decay)
        self.coupling, self.bias = self.by_place(coupling), self.by_place(bias)
        self.potential_bias, self.reset_potential = self.by_place(potential_bias), self.by_place(reset_potential)
        self.drop, self.recovery_share = self.by_place(drop), recovery_share
        self.refractory_decay = 0 if self.on_spike == SUBTRACT_LATE else refractory_decay
        self.v, self.x, self.r = self.new_places(), self.new_places(), self.new_places()
        self.of_v, self.of_x, self.of_r = self.new_places(), self.new_places(), self.new_places()
        self.of_u = self.new_places()
        self.value_gradient, self.values = value_gradient, 0 if value_gradient is None else len(value_gradient)
        self.totals = <float*>self.allocate(3 * self.plan.places * sizeof(float))
        if self.values == 3:
            self.history = <float*>self.allocate(<Py_ssize_t>self.steps * 2 * self.plan.places * sizeof(float))

    cdef void start_forward(self) noexcept nogil:
        self.clear(self.v)
        self.clear(self.x)
        self.clear(self.r)

    cdef void step_forward(self, int step) noexcept nogil:
        cdef vf* v = <vf*>self.v
        cdef vf* x = <vf*>self.x
        cdef vf* r = <vf*>self.r
        cdef vf late = vf_all(self.on_spike == SUBTRACT_LATE), refractory_decay = vf_all(self.refractory_decay)
        cdef int i, place
        for i in range(self.vectors):
            x[i] = x[i] * (<vf*>self.synapse_decay)[i] + (<vf*>self.bias)[i]
        self.add_arrivals(self.x, step, 1)
        self.add_own_arrivals(self.x, step)
        for i in range(self.vectors):
            v[i] = v[i] * (<vf*>self.decay)[i] + x[i] * (<vf*>self.coupling)[i] + (<vf*>self.potential_bias)[i]
            v[i] = v[i] + r[i] * late
            r[i] = r[i] * refractory_decay
            (<vf*>self.potential)[i] = v[i] + r[i]
        for i in range(self.spikes.first[step], self.spikes.first[step + 1]):
            place = self.plan.place_of(self.spikes.neuron[i])
            if self.on_spike == RESET or self.on_spike == CLEAR:
                self.v[place] = self.reset_potential[place]
                self.x[place] *= self.on_spike == RESET
            elif self.on_spike == SUBTRACT:
                self.v[place] -= self.drop[place]
            else:
                self.r[place] = self.r[place] * (self.on_spike != REPLACE) - self.drop[place]

    cdef void start_back(self) noexcept nogil:
        cdef Py_ssize_t step, places = self.plan.places
        self.clear(self.of_v)
        self.clear(self.of_x)
        self.clear(self.of_r)
        memset(self.totals, 0, 3 * places * sizeof(float))
        if self.values == 3:
            self.start_forward()
            for step in range(self.steps):
                self.step_forward(step)
                memcpy(self.history + 2 * step * places, self.v, places * sizeof(float))
                memcpy(self.history + (2 * step + 1) * places, self.x, places * sizeof(float))

    cdef float through_recovery(self, int place) noexcept nogil:
        if self.on_spike == RESET or self.on_spike == CLEAR:
            return 0
        return -self.recovery_share * self.drop[place] * (self.of_v if self.on_spike == SUBTRACT else self.of_r)[place]

    cdef void step_back(self, int step) noexcept nogil:
        cdef vf* of_v = <vf*>self.of_v
        cdef vf* of_x = <vf*>self.of_x
        cdef vf* of_r = <vf*>self.of_r
        cdef vf* of_u = <vf*>self.of_u
        cdef vf* drive = <vf*>self.drive
        cdef vf* totals = <vf*>self.totals
        cdef const vf* before
        cdef vf late = vf_all(self.on_spike == SUBTRACT_LATE), refractory_decay = vf_all(self.refractory_decay)
        cdef vf now
        cdef int i, place, vectors = self.vectors
        if self.on_spike == RESET or self.on_spike == CLEAR:
            for i in range(self.spikes.first[step], self.spikes.first[step + 1]):
                place = self.plan.place_of(self.spikes.neuron[i])
                self.of_v[place] = 0
                self.of_x[place] *= self.on_spike == RESET
        self.add_adjoints(self.of_u, step, 1)
        if self.values == 3 and step:
            before = <const vf*>(self.history + <Py_ssize_t>2 * (step - 1) * self.plan.places)
            for i in range(vectors):
                now = of_v[i] + of_u[i]
                totals[vectors + i] += now * before[i]
                totals[2 * vectors + i] += (of_x[i] + now * (<vf*>self.coupling)[i]) * before[vectors + i]
        for i in range(vectors):
            now = of_v[i] + of_u[i]
            drive[i] = of_x[i] + now * (<vf*>self.coupling)[i]
            totals[i] += drive[i]
            of_r[i] = (of_r[i] + of_u[i]) * refractory_decay + now * late
            of_v[i] = now * (<vf*>self.decay)[i]
            of_x[i] = drive[i] * (<vf*>self.synapse_decay)[i]
            of_u[i] = vf_all(0)
        if step == 0:
            self.hand_over_totals()

    cdef void hand_over_totals(self) noexcept nogil:
        cdef int value, neuron
        for value in range(self.values):
            for neuron in range(self.plan.size):
                self.value_gradient[value, neuron] += self.totals[value * self.plan.places + self.plan.place_of(neuron)]


@cython.final
cdef class KnotSurrogate(SurrogateSweep):
    """Each direction sums a piecewise-linear kernel with two accumulators, as the engines do."""

    cdef const int32_t[::1] age, recovery_age
    cdef const double[::1] slope_change, jump, recovery_slope_change, recovery_jump
    cdef float recovery_share
    cdef float* slope
    cdef float* recovery_slope
    cdef float* recovery
    cdef int32_t* latest

    def __init__(self, *, kernel, recovery, float recovery_share, **common):
        super().__init__(**common)
        self.age, self.slope_change, self.jump = kernel.age_steps, kernel.slope_change, kernel.jump
        self.recovery_age, self.recovery_jump = recovery.age_steps, recovery.jump
        self.recovery_slope_change, self.recovery_share = recovery.slope_change, recovery_share
        self.slope, self.recovery_slope, self.recovery = self.new_places(), self.new_places(), self.new_places()
        self.latest = <int32_t*>self.new_places()

    cdef void start_forward(self) noexcept nogil:
        self.start_back()

    cdef void step_forward(self, int step) noexcept nogil:
        """`drive` holds the input's part of the potential."""
        cdef int knot, then, entry, neuron, i
        for knot in range(self.age.shape[0]):
            then = step - self.age[knot]
            if then >= 0 and self.slope_change[knot]:
                self.add_arrivals(self.slope, then, <float>self.slope_change[knot])
            if then >= 0 and self.jump[knot]:
                self.add_arrivals(self.drives, then, <float>self.jump[knot])
        for knot in range(self.recovery_age.shape[0]):
            then = step - 1 - self.recovery_age[knot]
            for entry in range(self.spikes.first[max(then, 0)], self.spikes.first[max(then + 1, 0)]):
                neuron = self.spikes.neuron[entry]
                if self.on_spike != REPLACE or self.latest[neuron] == then:
                    self.recovery_slope[neuron] += <float>self.recovery_slope_change[knot]
                    self.recovery[neuron] += <float>self.recovery_jump[knot]
        add_scaled(self.drives, self.slope, 1, self.plan.places)
        add_scaled(self.recovery, self.recovery_slope, 1, self.plan.places)
        for i in range(self.vectors):
            (<vf*>self.potential)[i] = (<vf*>self.drives)[i] + (<vf*>self.recovery)[i]
        for entry in range(self.spikes.first[step], self.spikes.first[step + 1] if self.on_spike == REPLACE else 0):
            neuron = self.spikes.neuron[entry]
            self.latest[neuron], self.recovery[neuron], self.recovery_slope[neuron] = step, 0, 0

    cdef void start_back(self) noexcept nogil:
        self.clear(self.slope)
        self.clear(self.drives)
        self.clear(self.recovery)
        self.clear(self.recovery_slope)

    cdef float through_recovery(self, int place) noexcept nogil:
        return self.recovery_share * self.recovery[place]

    cdef void sum_back(
        self, float* total, float* slope, int step, const int32_t[::1] age, const double[::1] slope_change,
        const double[::1] jump,
    ) noexcept nogil:
        cdef int knot
        for knot in range(age.shape[0]):
            if step + age[knot] < self.steps and slope_change[knot]:
                self.add_adjoints(slope, step + age[knot], <float>slope_change[knot])
            if step + age[knot] < self.steps and jump[knot]:
                self.add_adjoints(total, step + age[knot], <float>jump[knot])
        add_scaled(total, slope, 1, self.plan.places)

    cdef void step_back(self, int step) noexcept nogil:
        self.sum_back(self.drive, self.slope, step, self.age, self.slope_change, self.jump)
        if self.recovery_share:
            self.sum_back(
                self.recovery, self.recovery_slope, step, self.recovery_age, self.recovery_slope_change,
                self.recovery_jump,
            )
