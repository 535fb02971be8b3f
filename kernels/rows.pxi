# Adding up the weight rows that arrive in a step.
#
# How many arrive is as good as random, so each loop over them ends on a mispredicted branch. These loops therefore
# take as much of a row as the registers hold.

# A loop that takes a `Width` is compiled once for each number of vectors, which then stay in registers.
ctypedef struct OneVector:
    char size[1]
ctypedef struct TwoVectors:
    char size[2]
ctypedef struct FourVectors:
    char size[4]
ctypedef struct EightVectors:
    char size[8]
ctypedef struct SixteenVectors:
    char size[16]
ctypedef fused Width:
    OneVector
    TwoVectors
    FourVectors
    EightVectors
    SixteenVectors

# As its result type, this forces a function to be inlined. GCC counts an array of vectors as stack although it stays in
# registers, and would otherwise make a call for every step. A method cannot have it.
cdef extern from *:
    ctypedef void inlined_void "__attribute__((always_inline)) void"

ctypedef fused real_vector:
    vf
    vd


# `count` rows of a matrix, from one column on.
cdef struct Rows:
    const char* matrix
    Py_ssize_t row_bytes
    const int32_t* row
    int count


cdef inline Rows rows_of(const void* matrix, Py_ssize_t row_bytes, const int32_t* row, int count) noexcept nogil:
    return Rows(<const char*>matrix, row_bytes, row, count)


cdef inline vi sum_wide_rows(const Rows* rows, int vector) noexcept nogil:
    """One vector of int32 sums of int16 weights."""
    cdef vi total = vi_all(0)
    cdef int entry
    for entry in range(rows.count):
        total = vi_wrapping_add(
            total, vi_widen(<const int16_t*>(rows.matrix + rows.row[entry] * rows.row_bytes) + vector * LANES32)
        )
    return total


cdef inline void sum_narrow_rows(const Rows* rows, int first, vs* total, Width* width) noexcept nogil:
    """Of at least one row of int16 weights whose sums fit int16, from vector `first`."""
    cdef const vs* values = <const vs*>(rows.matrix + rows.row[0] * rows.row_bytes) + first
    cdef int entry, i
    for i in range(sizeof(Width)):
        total[i] = values[i]
    for entry in range(1, rows.count):
        values = <const vs*>(rows.matrix + rows.row[entry] * rows.row_bytes) + first
        for i in range(sizeof(Width)):
            total[i] = vs_wrapping_add(total[i], values[i])


cdef inline void take_rows(Rows rows, int first, real_vector* total, Width* width) noexcept nogil:
    """Add each row, from vector `first`, to totals that are in registers."""
    cdef const real_vector* values
    cdef int entry, i
    for entry in range(rows.count):
        values = <const real_vector*>(rows.matrix + rows.row[entry] * rows.row_bytes) + first
        for i in range(sizeof(Width)):
            total[i] = total[i] + values[i]


cdef inline void change_rows(Rows rows, int first, const vf* change, Width* width) noexcept nogil:
    """Add a change that is in registers to each row, from vector `first`."""
    cdef vf* values
    cdef int entry, i
    for entry in range(rows.count):
        values = <vf*>(rows.matrix + rows.row[entry] * rows.row_bytes) + first
        for i in range(sizeof(Width)):
            values[i] = values[i] + change[i]


cdef inline inlined_void add_real_part(const Rows* rows, int first, real_vector* totals, Width* width) noexcept nogil:
    cdef real_vector total[16]
    cdef int i
    for i in range(sizeof(Width)):
        total[i] = totals[first + i]
    take_rows(rows[0], first, &total[0], width)
    for i in range(sizeof(Width)):
        totals[first + i] = total[i]


cdef inline inlined_void add_real_rows(const Rows* rows, int vectors, real_vector* totals) noexcept nogil:
    """Each total takes the rows one by one and in order, so it rounds alike at every width."""
    cdef int part, first = vectors & ~7, sixteens = vectors // 16 if REGISTERS > 16 else 0
    for part in range(sixteens):
        add_real_part(rows, 16 * part, totals, <SixteenVectors*>NULL)
    for part in range(2 * sixteens, vectors // 8):
        add_real_part(rows, 8 * part, totals, <EightVectors*>NULL)
    if vectors & 4:
        add_real_part(rows, first, totals, <FourVectors*>NULL)
    if vectors & 2:
        add_real_part(rows, first + (vectors & 4), totals, <TwoVectors*>NULL)
    if vectors & 1:
        add_real_part(rows, first + (vectors & 6), totals, <OneVector*>NULL)


cdef inline inlined_void add_to_part(const Rows* rows, int first, const vf* changes, Width* width) noexcept nogil:
    cdef vf change[16]
    cdef int i
    for i in range(sizeof(Width)):
        change[i] = changes[first + i]
    change_rows(rows[0], first, change, width)


cdef inline inlined_void add_to_rows(const Rows* rows, int vectors, const vf* changes) noexcept nogil:
    """The other way round: add the same to each of the rows."""
    cdef int part, first = vectors & ~7, sixteens = vectors // 16 if REGISTERS > 16 else 0
    for part in range(sixteens):
        add_to_part(rows, 16 * part, changes, <SixteenVectors*>NULL)
    for part in range(2 * sixteens, vectors // 8):
        add_to_part(rows, 8 * part, changes, <EightVectors*>NULL)
    if vectors & 4:
        add_to_part(rows, first, changes, <FourVectors*>NULL)
    if vectors & 2:
        add_to_part(rows, first + (vectors & 4), changes, <TwoVectors*>NULL)
    if vectors & 1:
        add_to_part(rows, first + (vectors & 6), changes, <OneVector*>NULL)
