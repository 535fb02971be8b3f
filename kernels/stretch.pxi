# The short cut for dense layers that start from rest: taking neurons through a stretch of steps in registers.
#
# First the arrivals of the whole stretch are added up, for a whole block. Then each group of the block's neurons goes
# through the steps. It has no branch for arrivals. It fires by operations on chosen lanes, and leaves a bit for each
# spike. Last, the bits are listed.

cdef enum:
    # The most steps in a stretch.
    STRETCH = 64
    # A group has as many neurons as this many vectors of 32-bit lanes, so that its states all fit the registers.
    VECTORS = 4
    GROUP = VECTORS * LANES32
    GROUPS = 4
    BLOCK_VECTORS = GROUPS * VECTORS


# What a loop needs to know of its group and the stretch. Its arrays are by step of the stretch.
cdef struct Group:
    # Its place in the block, and its neurons.
    int number, count
    int start, length
    # A bit for each neuron that fires. The steps before the stretch have negative places.
    uint64_t* fired
    # From this step on, a branch skips the firing where no neuron is due. Among many spikes that branch would often
    # be mispredicted, and spikes come in bursts. So each one that it finds starts a spell without it, which is
    # the longer the more neurons there are to fire.
    Py_ssize_t quiet_from, spell_steps
    # The first step in which a neuron may fire again is `ready_from + k·ready_rise`, if it fires in step k.
    int ready_from, ready_rise


cdef class StretchRun(LayerRun):
    # The block's numbers of neurons and of groups.
    cdef int neurons, groups
    # The stretch: its first step, its length, and its slots, from `slot` to before `end_slot`.
    cdef int start, length, slot, end_slot
    cdef int full_length
    # By (group, step), with `early_steps` of zeros before the run.
    cdef uint64_t* fired
    cdef Py_ssize_t early_steps, kept_steps
    # A bit for each step of the stretch in which a neuron of the block fired.
    cdef uint64_t busy_steps

    cdef prepare_stretches(self, int full_length, Py_ssize_t early_steps):
        self.block_size, self.full_length = GROUPS * GROUP, full_length
        self.early_steps, self.kept_steps = early_steps, early_steps + self.steps + STRETCH
        self.fired = <uint64_t*>self.allocate(self.most_groups() * self.kept_steps * sizeof(uint64_t)) + early_steps

    @cython.final
    cdef inline int most_groups(self) noexcept nogil:
        return vectors_for(min(self.size, GROUPS * GROUP), GROUP)

    @cython.final
    cdef void rewind(self, int count) noexcept nogil:
        """To the start of a run, for a block of that many neurons."""
        cdef int lane
        self.neurons, self.groups = count, vectors_for(count, GROUP)
        self.start = self.length = self.end_slot = 0
        for lane in range(count, BLOCK):
            self.ready[lane] = NEVER

    @cython.final
    cdef inline bint next_stretch(self) noexcept nogil:
        """Returns False at the end of the run."""
        cdef const int32_t* due = self.schedule.step + self.end_slot
        cdef int number, slots, start = self.start + self.length, end = min(start + self.full_length, self.steps)
        if start == end or self.out.full or self.gave_up:
            return False
        slots = count_below(due, end)
        self.schedule.prefetch_next(self.end_slot, self.end_slot + slots)
        self.start, self.length, self.busy_steps = start, end - start, 0
        self.slot, self.end_slot = self.end_slot, self.end_slot + slots
        for number in range(self.groups):
            clear_vectors(self.fired + number * self.kept_steps + start, STRETCH // LANES64)
        return True

    @cython.final
    cdef inline int neurons_in(self, int number) noexcept nogil:
        return min(self.neurons - number * GROUP, <int>GROUP)

    @cython.final
    cdef inline Group group(self, int number) noexcept nogil:
        """Each loop calls this itself. A copy passed to it is read in whole vectors, which wait for the fields' stores."""
        cdef bint stops = self.on_spike == STOP
        return Group(
            number=number, count=self.neurons_in(number), start=self.start, length=self.length,
            fired=self.fired + number * self.kept_steps + self.start, quiet_from=0, spell_steps=self.neurons_in(number) // 2,
            ready_from=NEVER if stops else self.start + self.refractory_steps, ready_rise=not stops,
        )

    @cython.final
    cdef inline void list_fired(self, int first) noexcept nogil:
        cdef const uint64_t* fired = self.fired + self.start
        cdef uint64_t busy_steps = self.busy_steps
        cdef Py_ssize_t listed, total = self.out.count, kept_steps = self.kept_steps
        cdef int k, number, groups = self.groups, start = self.start
        cdef int32_t* steps
        cdef int32_t* neurons
        if busy_steps and self.out.make_room((STRETCH + 1) * BLOCK):
            steps, neurons = self.out.step.values, self.out.neuron.values
            while busy_steps:
                k, listed = lowest_bit(busy_steps), total
                busy_steps &= busy_steps - 1
                for number in range(groups):
                    total += list_bits(fired[number * kept_steps + k], first + number * GROUP, neurons + total)
                while True:
                    (<vi*>(steps + listed))[0] = vi_all(start + k)
                    listed += LANES32
                    if listed >= total:
                        break
            self.out.count = total


cdef inline int count_below(const int32_t* steps, int limit) noexcept nogil:
    """Among the next STRETCH entries."""
    cdef int i, count = 0
    for i in range(STRETCH // LANES32):
        count += count_bits(vi_greater(vi_all(limit), (<const vi*>steps)[i]))
    return count


cdef inline Choice choose_ready(const Group* group, int k, vi ready) noexcept nogil:
    return choose_greater(ALL_LANES, vi_all(group.start + k + 1), ready)


cdef inline vi ready_after(const Group* group, int k) noexcept nogil:
    return vi_all(group.ready_from + k * group.ready_rise)


cdef inline void leave_fired(Group* group, Py_ssize_t k, uint64_t bits, uint64_t* busy_steps) noexcept nogil:
    group.fired[k] = bits
    busy_steps[0] |= <uint64_t>(bits != 0) << k
    if k >= group.quiet_from:
        group.quiet_from = k + group.spell_steps
