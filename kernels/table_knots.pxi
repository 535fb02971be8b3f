# The table engine for tables with few knots and sums that fit int32, from rest.

cdef enum:
    MOST_KNOTS = 24


# Knots without jumps, in a form that a loop can hold.
cdef struct SlopeChanges:
    int count
    int32_t age[MOST_KNOTS]
    int32_t change[MOST_KNOTS]


cdef SlopeChanges slope_changes(ages, changes) except *:
    cdef SlopeChanges knots
    cdef int knot
    if len(ages) > MOST_KNOTS:
        raise ValueError("too many knots")
    memset(&knots, 0, sizeof(knots))
    knots.count = len(ages)
    for knot in range(knots.count):
        knots.age[knot], knots.change[knot] = ages[knot], <int32_t><int64_t>changes[knot]
    return knots


# Of one vector of neurons.
cdef struct LeanState:
    vi u, slope, ready


# The lean loop is compiled apart for a triangle with a straight recovery, or anything with no more knots than that,
# as long as changes and sums fit int16.
ctypedef struct FewestKnots:
    char unused
ctypedef struct AnyKnots:
    char unused
ctypedef fused KnotCount:
    FewestKnots
    AnyKnots


@cython.final
cdef class TableKnotRun(TableRun):
    """Its knots are the tables' second differences: they change the slope, and none has a jump.

    The lean loop takes it that nothing is recorded or can overflow, and that every spike adds its recovery.
    """

    cdef SlopeChanges input_knots
    cdef OwnSpikes own
    cdef uint32_t* potential
    cdef uint32_t* slope
    # In the lean loop, a spike's knots of age 0 and 1 act at once, as a change of slope and a jump.
    cdef int32_t spike_slope, spike_jump
    cdef SlopeChanges late_knots
    cdef bint has_fewest
    cdef LeanState* lean_state

    def __init__(self, *, weights, int largest_weight, kernel, recovery_knots, **arithmetic):
        super().__init__(**arithmetic)
        memory_steps = max(kernel.last_age_steps, recovery_knots.last_age_steps + 1)
        self.prepare(weights, largest_weight, kernel.last_age_steps, memory_steps)
        self.input_knots = slope_changes(kernel.age_steps, kernel.slope_change)
        self.own = OwnSpikes(recovery_knots, self.refractory.shape[0] + 1, self.on_spike == REPLACE)
        self.potential = <uint32_t*>self.allocate(BLOCK * sizeof(uint32_t))
        self.slope = <uint32_t*>self.allocate(BLOCK * sizeof(uint32_t))
        self.lean_state = <LeanState*>self.allocate(BLOCK_VECTORS * sizeof(LeanState))
        ages, changes = recovery_knots.age_steps, recovery_knots.slope_change
        self.spike_slope = <int32_t><int64_t>changes[ages < 2].sum()
        self.spike_jump = <int32_t><int64_t>-changes[ages == 1].sum()
        self.late_knots = slope_changes(ages[ages >= 2], changes[ages >= 2])
        self.has_fewest = len(kernel) <= 3 and self.late_knots.count <= 1 and (np.abs(kernel.slope_change) < 1 << 15).all()

    cdef void run_block(self, int first, int count) noexcept nogil:
        cdef bint is_recording = self.potentials != NULL or self.peaks != NULL
        cdef bint is_lean = self.on_spike != REPLACE and self.highest >= INT32_MAX and not is_recording
        cdef int i
        memset(self.potential, 0, BLOCK * sizeof(uint32_t))
        memset(self.slope, 0, BLOCK * sizeof(uint32_t))
        self.own.forget()
        self.rewind(count)
        for i in range(self.groups * VECTORS):
            self.lean_state[i].u = self.lean_state[i].slope = vi_all(0)
            self.lean_state[i].ready = (<vi*>self.ready)[i]
        while self.next_stretch():
            self.sum_stretch(first)
            if not is_lean:
                self.step_by_every_rule(first, count)
            elif self.has_fewest and not self.has_wide_sums:
                step_lean_groups(self, first, <FewestKnots*>NULL)
            else:
                step_lean_groups(self, first, <AnyKnots*>NULL)
        self.out.full |= self.own.full

    cdef void step_by_every_rule(self, int first, int count) noexcept nogil:
        cdef vi* u = <vi*>self.potential
        cdef vi* slope = <vi*>self.slope
        cdef vi change, low = vi_all(max(self.lowest, <int64_t>INT32_MIN))
        cdef vi high = vi_all(min(self.threshold - 1 if self.spiking else self.highest, self.highest, <int64_t>INT32_MAX))
        cdef int step, knot, i, flagged, vectors = vectors_for(count, LANES32)
        cdef int32_t place
        cdef uint64_t bits
        for step in range(self.start, self.start + self.length):
            for knot in range(self.input_knots.count):
                place = self.places[step - self.input_knots.age[knot]]
                if place != self.nothing_arrives():
                    change = vi_all(self.input_knots.change[knot])
                    for i in range(vectors):
                        slope[i] = vi_wrapping_add(slope[i], vi_wrapping_multiply(self.sums_of(i)[place // sizeof(vi)], change))
            recover(self.own, step, self.potential, self.slope)
            flagged = 0
            for i in range(vectors):
                u[i] = vi_wrapping_add(u[i], slope[i])
                bits = vi_greater(u[i], high) | vi_greater(low, u[i])
                if bits:
                    flagged += list_bits(bits, i * LANES32, self.flagged + flagged)
            if self.potentials != NULL or self.peaks != NULL:
                self.record(step, count)
            for i in range(flagged):
                self.decide(step, first, self.flagged[i])

    cdef inline void decide(self, int step, int first, int lane) noexcept nogil:
        if self.narrow(<int32_t>self.potential[lane]) >= self.threshold and step >= self.ready[lane]:
            self.fire(step, first, lane)
            remember(self.own, step, lane, self.potential, self.slope)

    cdef inline void record(self, int step, int count) noexcept nogil:
        cdef int lane
        cdef double potential
        for lane in range(count):
            potential = self.fitted(<int32_t>self.potential[lane])
            if self.potentials != NULL:
                self.potentials[<Py_ssize_t>step * self.size + lane] = potential
            if self.peaks != NULL:
                self.keep_peak(step, lane, potential)


cdef inline void step_lean_groups(TableKnotRun run, int first, KnotCount* knots) noexcept nogil:
    cdef int number
    for number in range(run.groups):
        if run.neurons_in(number) > 2 * LANES32:
            step_lean_knots(run, number, knots, <FourVectors*>NULL)
        elif run.neurons_in(number) > LANES32:
            step_lean_knots(run, number, knots, <TwoVectors*>NULL)
        else:
            step_lean_knots(run, number, knots, <OneVector*>NULL)
    run.list_fired(first)


cdef inline void step_lean_knots(TableKnotRun run, int number, KnotCount* knots, GroupWidth* width) noexcept nogil:
    cdef Group group = run.group(number)
    cdef LeanState* state = run.lean_state + group.number * VECTORS
    cdef int input_knots = 3 if KnotCount is FewestKnots else run.input_knots.count
    cdef int late_knots = 1 if KnotCount is FewestKnots else run.late_knots.count
    # For each knot, by step of the stretch: the arrivals or the own spikes that reach it.
    cdef const int32_t* arrived[MOST_KNOTS]
    cdef const uint64_t* fired[MOST_KNOTS]
    cdef vi input_change[MOST_KNOTS]
    cdef vi late_change[MOST_KNOTS]
    cdef vi u[VECTORS]
    cdef vi slope[VECTORS]
    cdef vi ready[VECTORS]
    cdef vi bend[VECTORS]
    cdef vi highest, quiet_up_to = vi_all(min(run.threshold - 1, <int64_t>INT32_MAX))
    cdef vi spike_slope = vi_all(run.spike_slope), spike_jump = vi_all(run.spike_jump)
    cdef Arrivals arrivals = run.arrivals_of(&group)
    cdef Choice fires
    cdef uint64_t bits, busy_steps = 0
    cdef Py_ssize_t k, place
    cdef int knot, i, change
    for knot in range(input_knots):
        arrived[knot] = arrivals.place - run.input_knots.age[knot]
        change = run.input_knots.change[knot]
        input_change[knot] = short_factor(change) if KnotCount is FewestKnots else vi_all(change)
    for knot in range(late_knots):
        fired[knot], late_change[knot] = group.fired - 1 - run.late_knots.age[knot], vi_all(run.late_knots.change[knot])
    for i in range(sizeof(GroupWidth)):
        u[i], slope[i], ready[i] = state[i].u, state[i].slope, state[i].ready
    for k in range(group.length):
        for i in range(sizeof(GroupWidth)):
            bend[i] = vi_all(0)
        for knot in range(input_knots):
            place = arrived[knot][k]
            for i in range(sizeof(GroupWidth)):
                if KnotCount is FewestKnots:
                    bend[i] = vi_add_short_product(bend[i], sum_at(&arrivals, i, place), input_change[knot])
                else:
                    bend[i] = vi_wrapping_add(bend[i], vi_wrapping_multiply(sum_at(&arrivals, i, place), input_change[knot]))
        for knot in range(late_knots):
            for i in range(sizeof(GroupWidth)):
                bend[i] = vi_add_where(choice_in(fired[knot] + k, i), bend[i], late_change[knot])
        for i in range(sizeof(GroupWidth)):
            slope[i] = vi_wrapping_add(slope[i], bend[i])
            u[i] = vi_wrapping_add(u[i], slope[i])
        highest = u[0]
        for i in range(1, sizeof(GroupWidth)):
            highest = vi_max(highest, u[i])
        if k >= group.quiet_from and not vi_greater(highest, quiet_up_to):
            continue
        bits = 0
        for i in range(sizeof(GroupWidth)):
            fires = choose_greater(choose_ready(&group, k, ready[i]), u[i], quiet_up_to)
            u[i] = vi_add_where(fires, u[i], spike_jump)
            slope[i] = vi_add_where(fires, slope[i], spike_slope)
            ready[i] = vi_where(fires, ready_after(&group, k), ready[i])
            bits |= bits_of(fires) << (i * LANES32)
        leave_fired(&group, k, bits, &busy_steps)
    for i in range(sizeof(GroupWidth)):
        state[i].u, state[i].slope, state[i].ready = u[i], slope[i], ready[i]
    run.busy_steps |= busy_steps
