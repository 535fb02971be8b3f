# What the integer engines for dense layers share: the sum of the weight rows that arrive in each slot.

cdef enum:
    # The slots that are summed at a time.
    BATCH = 32
    # The most arrivals in a batch for which a running total pays.
    RUNNING_TOTALS = 256
    # Sums for this many steps take a megabyte. Beyond the second-level cache they gain nothing over sorting.
    MOST_SUMMED_STEPS = 16384

# The vectors that a group really has. A narrow layer has fewer, and so may the end of a wide one.
ctypedef fused GroupWidth:
    OneVector
    TwoVectors
    FourVectors


# Where a group finds what arrives.
cdef struct Arrivals:
    const char* sums[VECTORS]
    # By step of the stretch, and of those before it: how many bytes into `sums`.
    const int32_t* place


cdef inline vi sum_at(const Arrivals* arrivals, int vector, Py_ssize_t place) noexcept nogil:
    return (<const vi*>(arrivals.sums[vector] + place))[0]


cdef class IntegerRun(StretchRun):
    cdef const int16_t[:, ::1] weights
    # The most arrivals whose sum surely fits int16, and whether a slot of this sample has more.
    cdef int narrow_count
    cdef bint has_wide_sums
    # The sums of the latest `ring` slots before `summed_slots`, by (vector, slot). One more slot holds zeros.
    cdef vi* sums
    cdef Py_ssize_t ring
    cdef int summed_slots
    # By step, with `early_steps` before the run: see `Arrivals`.
    cdef int32_t* places

    cdef prepare(
        self, weights, int largest_weight, Py_ssize_t input_memory_steps, Py_ssize_t early_steps, int full_length=STRETCH
    ):
        """Sums are kept for `input_memory_steps` before a stretch."""
        self.prepare_stretches(full_length, early_steps)
        self.weights, self.narrow_count = weights, 32767 // largest_weight
        self.ring = ring_holding(min(input_memory_steps + full_length, self.schedule.most_slots) + BATCH)
        self.sums = <vi*>self.allocate(self.most_groups() * VECTORS * (self.ring + 1) * sizeof(vi))
        self.places = <int32_t*>self.allocate(self.kept_steps * sizeof(int32_t)) + early_steps
        if self.schedule.together > 1 and self.steps <= MOST_SUMMED_STEPS:
            self.schedule.sum_in_place_of_sorting(weights)

    @cython.final
    cdef inline int32_t nothing_arrives(self) noexcept nogil:
        return self.ring * sizeof(vi)

    @cython.final
    cdef inline vi* sums_of(self, int vector) noexcept nogil:
        return self.sums + vector * (self.ring + 1)

    @cython.final
    cdef inline Arrivals arrivals_of(self, const Group* group) noexcept nogil:
        cdef Arrivals arrivals
        cdef int i
        for i in range(VECTORS):
            arrivals.sums[i] = <const char*>self.sums_of(group.number * VECTORS + i)
        arrivals.place = self.places + group.start
        return arrivals

    cdef void start_sample(self) noexcept nogil:
        cdef const int32_t* due = self.schedule.step
        cdef const int32_t* start = self.schedule.start
        cdef int32_t* places = self.places
        cdef int32_t nothing = self.nothing_arrives(), last_of_ring = self.ring - 1, busiest = 0
        cdef Py_ssize_t step, slot, slots = self.schedule.slots
        for step in range(-self.early_steps, self.steps):
            places[step] = nothing
        for slot in range(slots):
            busiest = max(busiest, start[slot + 1] - start[slot])
        self.has_wide_sums = busiest > self.narrow_count
        # Arrivals before the run are for the direct engine, which has no use for `places`.
        for slot in range(slots if due[0] >= 0 else 0):
            places[due[slot]] = (slot & last_of_ring) * sizeof(vi)

    @cython.final
    cdef inline void sum_stretch(self, int first) noexcept nogil:
        if self.start == 0:
            self.summed_slots = 0
        while self.summed_slots < self.end_slot:
            self.sum_batch(self.summed_slots, first, self.neurons)
            self.summed_slots += BATCH

    @cython.final
    cdef void sum_batch(self, int slot, int first, int count) noexcept nogil:
        """From `slot`, which is a multiple of BATCH."""
        cdef int halves = vectors_for(count, LANES16)
        cdef Slots slots = Slots(
            matrix=<const char*>&self.weights[0, first], row_bytes=self.weights.strides[0], row=self.schedule.row,
            start=self.schedule.start + slot, count=min(self.schedule.slots - slot, <int>BATCH),
            sums=self.sums + (slot & (self.ring - 1)), stride=self.ring + 1,
        )
        if self.schedule.step_sums != NULL:
            take_step_sums(slots, self.schedule.step_sums, self.schedule.step + slot)
        elif self.has_wide_sums:
            sum_widely(slots, 2 * halves)
        elif halves == 8:
            sum_narrowly(slots, 0, <EightVectors*>NULL)
        else:
            if halves & 4:
                sum_narrowly(slots, 0, <FourVectors*>NULL)
            if halves & 2:
                sum_narrowly(slots, halves & 4, <TwoVectors*>NULL)
            if halves & 1:
                sum_by_running_total(slots, halves & 6)


# A batch of slots, and where their sums go: those of vector i and slot k to `sums[i·stride + k]`.
cdef struct Slots:
    const char* matrix
    Py_ssize_t row_bytes
    const int32_t* row
    const int32_t* start
    int count
    vi* sums
    Py_ssize_t stride


cdef inline void take_step_sums(Slots slots, const vi* step_sums, const int32_t* due) noexcept nogil:
    cdef int k, i
    for k in range(slots.count):
        for i in range(SHARED_VECTORS):
            slots.sums[i * slots.stride + k] = step_sums[<Py_ssize_t>due[k] * SHARED_VECTORS + i]


cdef inline void sum_widely(Slots slots, int vectors) noexcept nogil:
    cdef Rows rows
    cdef int k, i
    for k in range(slots.count):
        rows = rows_of(slots.matrix, slots.row_bytes, slots.row + slots.start[k], slots.start[k + 1] - slots.start[k])
        for i in range(vectors):
            slots.sums[i * slots.stride + k] = sum_wide_rows(&rows, i)


cdef inline void sum_narrowly(Slots slots, int first, Width* width) noexcept nogil:
    """In int16, from vector `first` of that type."""
    cdef vs total[16]
    cdef vi* sums = slots.sums + 2 * first * slots.stride
    cdef Rows rows
    cdef int k, i
    for k in range(slots.count):
        rows = rows_of(slots.matrix, slots.row_bytes, slots.row + slots.start[k], slots.start[k + 1] - slots.start[k])
        sum_narrow_rows(&rows, first, total, width)
        for i in range(sizeof(Width)):
            sums[2 * i * slots.stride + k] = vi_low_half(total[i])
            sums[(2 * i + 1) * slots.stride + k] = vi_high_half(total[i])


cdef inline void sum_by_running_total(Slots slots, int vector) noexcept nogil:
    """The same for one vector, where a mispredicted branch for each slot would cost more than its sum.

    A total runs over many slots, wrapping in int16, and its differences are their sums.
    """
    cdef vs_aligned totals[RUNNING_TOTALS + 1]
    cdef vi* sums = slots.sums + 2 * vector * slots.stride
    cdef const int32_t* row = slots.row + slots.start[0]
    cdef Py_ssize_t entry, entries = slots.start[slots.count] - slots.start[0]
    cdef vs total = vs_all(0)
    cdef int k
    if entries > RUNNING_TOTALS:
        sum_narrowly(slots, vector, <OneVector*>NULL)
        return
    totals[0] = total
    for entry in range(entries):
        total = vs_wrapping_add(total, (<const vs*>(slots.matrix + row[entry] * slots.row_bytes))[vector])
        totals[entry + 1] = total
    for k in range(slots.count):
        total = vs_wrapping_subtract(totals[slots.start[k + 1] - slots.start[0]], totals[slots.start[k] - slots.start[0]])
        sums[k], sums[slots.stride + k] = vi_low_half(total), vi_high_half(total)


cdef inline vf largest_of(const vf* values, GroupWidth* width) noexcept nogil:
    """In each lane, a value of the largest size."""
    if GroupWidth is OneVector:
        return values[0]
    elif GroupWidth is TwoVectors:
        return vf_largest(values[0], values[1])
    else:
        return vf_largest(vf_largest(values[0], values[1]), vf_largest(values[2], values[3]))


cdef inline uint64_t any_of(const Choice* chosen, GroupWidth* width) noexcept nogil:
    """Not zero if any lane is chosen."""
    if GroupWidth is OneVector:
        return bits_of(chosen[0])
    elif GroupWidth is TwoVectors:
        return bits_of(either(chosen[0], chosen[1]))
    else:
        return bits_of(either(either(chosen[0], chosen[1]), either(chosen[2], chosen[3])))
