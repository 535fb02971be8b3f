# The screened table engine's bound on its own error. neurosnn.backends.table.screen derives it.


@cython.final
cdef class ErrorWindow(Scratch):
    """For each neuron of a block: a bound on the error that the terms of one table have caused."""

    cdef int stretches, newest, filled
    cdef float error, young_error, young_decay, error_norm, tail_error, tail_decay
    # The sums of the terms' sizes and of their squares, by (stretch, vector), in a ring of stretches.
    cdef vf* sizes
    cdef vf* squares
    # By vector: the sizes in all of the ring, the fading sizes of all terms, and those of the terms that have left it.
    cdef vf* total
    cdef vf* young
    cdef vf* tail

    def __init__(self, bound):
        self.stretches, self.error, self.error_norm = bound.stretches, bound.error, bound.error_norm
        self.young_error, self.young_decay = bound.young_error, bound.young_decay
        self.tail_error, self.tail_decay = bound.tail_error, bound.tail_decay
        self.sizes = <vf*>self.allocate(self.stretches * BLOCK_VECTORS * sizeof(vf))
        self.squares = <vf*>self.allocate(self.stretches * BLOCK_VECTORS * sizeof(vf))
        self.total = <vf*>self.allocate(BLOCK_VECTORS * sizeof(vf))
        self.young = <vf*>self.allocate(BLOCK_VECTORS * sizeof(vf))
        self.tail = <vf*>self.allocate(BLOCK_VECTORS * sizeof(vf))

    cdef inline void clear(self) noexcept nogil:
        clear_vectors(self.total, BLOCK_VECTORS)
        clear_vectors(self.young, BLOCK_VECTORS)
        clear_vectors(self.tail, BLOCK_VECTORS)
        self.newest, self.filled = -1, 0

    cdef inline void move_on(self) noexcept nogil:
        self.newest = 0 if self.newest + 1 == self.stretches else self.newest + 1
        self.filled += 1

    cdef inline vf take_young(self, int vector, vf sizes) noexcept nogil:
        if self.young_error == 0:
            return vf_all(0)
        self.young[vector] = self.young[vector] * vf_all(self.young_decay) + sizes
        return self.young[vector] * vf_all(self.young_error)

    cdef inline vf take_few(self, int vector, vf sizes) noexcept nogil:
        """Take in one more stretch's terms, and give the bound. Their total must stay below 2^24, where it is exact."""
        cdef vf* place = self.sizes + self.newest * BLOCK_VECTORS + vector
        cdef vf total = self.total[vector], tail = self.tail[vector]
        if self.filled > self.stretches:
            total, tail = total - place[0], tail * vf_all(self.tail_decay) + place[0]
        total = total + sizes
        place[0], self.total[vector], self.tail[vector] = sizes, total, tail
        return total * vf_all(self.error) + self.take_young(vector, sizes) + tail * vf_all(self.tail_error)

    cdef inline vf take_many(self, int vector, vf sizes, vf squares) noexcept nogil:
        """The same for terms of any size. Where most steps have one, their squares give the closer bound."""
        cdef int stretch, place = self.newest * BLOCK_VECTORS + vector
        cdef vf of_young = self.take_young(vector, sizes)
        if self.filled > self.stretches:
            self.tail[vector] = self.tail[vector] * vf_all(self.tail_decay) + self.sizes[place]
        self.sizes[place], self.squares[place] = sizes, squares
        # Added up afresh, as taking terms off a rounded total could leave it too small.
        sizes = squares = vf_all(0)
        for stretch in range(min(self.filled, self.stretches)):
            place = stretch * BLOCK_VECTORS + vector
            sizes, squares = sizes + self.sizes[place], squares + self.squares[place]
        return (
            vf_min(sizes * vf_all(self.error) + of_young, vf_sqrt(squares) * vf_all(self.error_norm))
            + self.tail[vector] * vf_all(self.tail_error)
        )
