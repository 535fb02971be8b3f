# The leaky integer engine's short cut, for a dense layer that does not feed itself.
#
# It holds the registers' integers in float32, where whole numbers up to 2^24 are exact, and sets the processor to round
# as the profile does: down, or toward zero. A decay is then a product and a rounding to whole numbers. That is exact,
# because rounding the product in the same direction first cannot carry it past a whole number.

cdef enum:
    EXACT_POTENTIAL = 1 << 24
    # With currents and biases within this, a sum of weights that float32 cannot hold takes the current beyond it.
    EXACT_CURRENT = 1 << 22


cdef struct DenseValues:
    # The first two are the shares that a step keeps.
    vf current_decay, potential_decay, factor, bias, potential_bias, fires_from, after_spike


cdef struct DenseState:
    vf v, current, excess
    vi ready


ctypedef struct WithBias:
    char unused
ctypedef struct NoBias:
    char unused
ctypedef fused Bias:
    WithBias
    NoBias

ctypedef fused DenseRegisters:
    CurrentAndPotential
    WithExcess


@cython.final
cdef class DenseLeakyRun(IntegerRun):
    """The same steps as `LeakyRun`, from rest and with one spike at most in each. It records nothing.

    It gives up when a potential goes beyond `calm_reach`, where a register might overflow, or a value is too large.
    """

    cdef DenseValues* values
    cdef DenseState* state
    cdef float calm_reach, excess_decay
    cdef bint has_excess, has_bias, has_large_bias
    cdef int rounding_mode
    # The most that an arrival, and the biases of a stretch, add to a current. Most stretches are far from its limit.
    cdef double arrival_rise, bias_rise
    cdef bint may_rise_far

    def __init__(
        self, *, weights, int largest_weight, factors, current_decay, potential_decay, fires_above, bias,
        potential_bias, drop, reset_potential, int adaptation_decay, int decay_bits, str rounding, bint has_current,
        int calm_reach, **common,
    ):
        super().__init__(**common)
        self.prepare(weights, largest_weight, 0, 0)
        whole = float(1 << decay_bits)
        self.calm_reach, self.excess_decay = min(calm_reach, EXACT_POTENTIAL), 1 - adaptation_decay / whole
        self.has_excess, self.has_bias = self.on_spike in (ADD, REPLACE, STOP), bias.any() or potential_bias.any()
        self.rounding_mode = FE_TOWARDZERO if rounding == "toward-zero" else FE_DOWNWARD
        self.state = <DenseState*>self.allocate(BLOCK_VECTORS * sizeof(DenseState))
        after_spike = reset_potential if self.on_spike == RESET else drop if self.has_excess else -drop
        # A potential that is small enough to be exact reaches no threshold beyond that.
        fires_from = np.minimum(fires_above, EXACT_POTENTIAL - 1) + 1
        self.has_large_bias = max(np.abs(bias).max(), np.abs(potential_bias).max()) > EXACT_CURRENT
        self.arrival_rise, self.bias_rise = largest_weight * float(factors.max()), STRETCH * float(np.abs(bias).max())
        shares = (1 - current_decay / whole) * has_current, 1 - potential_decay / whole
        self.lay_out(np.stack([*shares, factors, bias, potential_bias, fires_from, after_spike]))

    cdef lay_out(self, by_neuron):
        """`by_neuron` has a row for each of the `DenseValues`."""
        cdef int vectors = vectors_for(self.size, GROUP) * VECTORS
        by_neuron = np.tile(by_neuron, self.schedule.together)
        by_vector = np.pad(by_neuron, ((0, 0), (0, vectors * LANES32 - self.size))).reshape(-1, vectors, LANES32)
        by_vector[5].flat[self.size :] = np.inf
        cdef const float[:, :, ::1] values = np.ascontiguousarray(by_vector.swapaxes(0, 1), np.float32)
        self.values = <DenseValues*>self.allocate(vectors * sizeof(DenseValues))
        memcpy(self.values, &values[0, 0, 0], vectors * sizeof(DenseValues))

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef int i, arrivals, usual_mode = fegetround()
        self.rewind(count)
        for i in range(self.groups * VECTORS):
            self.state[i].v = self.state[i].current = self.state[i].excess = vf_all(0)
            self.state[i].ready = (<vi*>self.ready)[i]
        self.gave_up |= self.has_large_bias
        fesetround(self.rounding_mode)
        while self.next_stretch():
            self.sum_stretch(first)
            arrivals = self.schedule.start[self.end_slot] - self.schedule.start[self.slot]
            self.may_rise_far = arrivals * self.arrival_rise + self.bias_rise >= EXACT_CURRENT // 2
            if self.has_bias:
                step_dense_groups(self, first, <WithBias*>NULL)
            else:
                step_dense_groups(self, first, <NoBias*>NULL)
            self.list_fired(first)
        fesetround(usual_mode)


cdef inline void step_dense_groups(DenseLeakyRun run, int first, Bias* bias) noexcept nogil:
    cdef const DenseValues* values
    cdef int number
    for number in range(run.groups):
        values = run.values + first // LANES32 + number * VECTORS
        if run.neurons_in(number) > 2 * LANES32:
            step_dense_group(run, number, values, bias, <FourVectors*>NULL)
        elif run.neurons_in(number) > LANES32:
            step_dense_group(run, number, values, bias, <TwoVectors*>NULL)
        else:
            step_dense_group(run, number, values, bias, <OneVector*>NULL)


cdef inline void step_dense_group(
    DenseLeakyRun run, int number, const DenseValues* values, Bias* bias, GroupWidth* width
) noexcept nogil:
    if run.has_excess:
        step_dense(run, number, values, bias, width, <WithExcess*>NULL)
    else:
        step_dense(run, number, values, bias, width, <CurrentAndPotential*>NULL)


cdef void step_dense(
    DenseLeakyRun run, int number, const DenseValues* values, Bias* bias, GroupWidth* width, DenseRegisters* form
) noexcept nogil:
    cdef Group group = run.group(number)
    cdef DenseState* state = run.state + group.number * VECTORS
    cdef Arrivals arrivals = run.arrivals_of(&group)
    cdef vf v[VECTORS]
    cdef vf current[VECTORS]
    cdef vf excess[VECTORS]
    cdef vf drive[VECTORS]
    cdef vi ready[VECTORS]
    cdef Choice reached[VECTORS]
    cdef vf potential_size = vf_all(0), current_size = vf_all(0), excess_decay = vf_all(run.excess_decay)
    cdef vf rise
    # What stays of the register that a spike changes.
    cdef vf kept = vf_all(run.on_spike != RESET and run.on_spike != REPLACE)
    cdef bint watches_current
    cdef Choice fires
    cdef uint64_t bits, busy_steps = 0
    cdef Py_ssize_t k, place
    cdef int i
    for i in range(sizeof(GroupWidth)):
        v[i], current[i], excess[i], ready[i] = state[i].v, state[i].current, state[i].excess, state[i].ready
    watches_current = run.may_rise_far or vf_at_least(vf_abs(largest_of(current, width)), vf_all(EXACT_CURRENT // 2)) != 0
    for k in range(group.length):
        place = arrivals.place[k]
        for i in range(sizeof(GroupWidth)):
            if Bias is WithBias:
                current[i] = current[i] + values[i].bias
            drive[i] = vf_estimate(vf_from(sum_at(&arrivals, i, place)), values[i].factor, current[i])
            current[i] = vf_whole(drive[i] * values[i].current_decay)
            rise = drive[i] + values[i].potential_bias if Bias is WithBias else drive[i]
            v[i] = vf_whole(v[i] * values[i].potential_decay) + rise
            if DenseRegisters is WithExcess:
                excess[i] = vf_whole(excess[i] * excess_decay)
                reached[i] = choose_at_least(ALL_LANES, v[i] - values[i].fires_from, excess[i])
            else:
                reached[i] = choose_at_least(ALL_LANES, v[i], values[i].fires_from)
        if watches_current:
            current_size = vf_largest(current_size, largest_of(drive, width))
        potential_size = vf_largest(potential_size, largest_of(v, width))
        if k >= group.quiet_from and not any_of(reached, width):
            continue
        bits = 0
        for i in range(sizeof(GroupWidth)):
            fires = both(reached[i], choose_ready(&group, k, ready[i]))
            if DenseRegisters is WithExcess:
                excess[i] = vf_where(fires, vf_estimate(excess[i], kept, values[i].after_spike), excess[i])
            else:
                v[i] = vf_where(fires, vf_estimate(v[i], kept, values[i].after_spike), v[i])
            ready[i] = vi_where(fires, ready_after(&group, k), ready[i])
            bits |= bits_of(fires) << (i * LANES32)
        if DenseRegisters is WithExcess:
            potential_size = vf_largest(potential_size, largest_of(excess, width))
        leave_fired(&group, k, bits, &busy_steps)
    for i in range(sizeof(GroupWidth)):
        state[i].v, state[i].current, state[i].excess, state[i].ready = v[i], current[i], excess[i], ready[i]
    run.busy_steps |= busy_steps
    if vf_at_least(potential_size, vf_all(run.calm_reach)) | vf_at_least(current_size, vf_all(EXACT_CURRENT)):
        run.gave_up = True
