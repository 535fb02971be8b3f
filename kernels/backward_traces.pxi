# The exponential sweep's work on whole vectors: moving its two traces through time, together with a slot's rows.
#
# Doing both in one pass lets the arithmetic run while the rows come from the cache.


# A pair of traces, and what some steps do to them: one decays, and feeds the other through the kernel.
cdef struct Move:
    vf* fed
    vf* feeding
    float fed_decay, coupling, feeding_decay


# Forward in time, the traces move and the feeding one then takes the rows. Backward, the fed one is added to the rows
# before they move.
ctypedef struct Forward:
    char unused
ctypedef struct Backward:
    char unused
ctypedef fused Direction:
    Forward
    Backward


cdef inline inlined_void move_part(Move move, Rows rows, int first, Direction* direction, Width* width) noexcept nogil:
    cdef vf* fed = move.fed + first
    cdef vf* feeding = move.feeding + first
    cdef vf held[16]
    cdef vf fed_before, feeding_before
    cdef int i
    for i in range(sizeof(Width)):
        fed_before, feeding_before = fed[i], feeding[i]
        fed[i] = fed_before * vf_all(move.fed_decay) + feeding_before * vf_all(move.coupling)
        if Direction is Forward:
            held[i] = feeding_before * vf_all(move.feeding_decay)
        else:
            held[i], feeding[i] = fed_before, feeding_before * vf_all(move.feeding_decay)
    if Direction is Forward:
        take_rows(rows, first, &held[0], width)
        for i in range(sizeof(Width)):
            feeding[i] = held[i]
    else:
        change_rows(rows, first, held, width)


cdef inline inlined_void move_traces(Move move, Rows rows, int vectors, Direction* direction) noexcept nogil:
    cdef int first = 0
    while first < vectors:
        if REGISTERS > 16 and vectors - first >= 16:
            move_part(move, rows, first, direction, <SixteenVectors*>NULL)
            first += 16
        elif vectors - first >= 8:
            move_part(move, rows, first, direction, <EightVectors*>NULL)
            first += 8
        elif vectors - first >= 4:
            move_part(move, rows, first, direction, <FourVectors*>NULL)
            first += 4
        elif vectors - first >= 2:
            move_part(move, rows, first, direction, <TwoVectors*>NULL)
            first += 2
        else:
            move_part(move, rows, first, direction, <OneVector*>NULL)
            first += 1


cdef inline void add_to_lane(vf* trace, unsigned neuron, float change) noexcept nogil:
    """It stores the whole vector. After a store of one lane, the next load of the vector would wait for the cache."""
    cdef vf* vector = trace + neuron // LANES32
    cdef uint64_t lane = <uint64_t>1 << neuron % LANES32
    vector[0] = vf_where(choice_in(&lane, 0), vector[0] + vf_all(change), vector[0])
