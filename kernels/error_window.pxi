# The screened table engine's bound on its own error. neurosnn.backends.table.screen derives it.


# Of some terms of one vector of neurons: the sum of their sizes, and of their squares.
cdef struct Terms:
    vf sizes, squares


@cython.final
cdef class ErrorWindow(Scratch):
    """For each neuron of a block: a bound on the error that the terms of one table have caused."""

    cdef int stretches, newest, filled
    cdef float error, error_norm, tail_error, tail_decay
    # By (vector, stretch), in a ring. By vector: the fading sizes of the terms that have left the ring, and the
    # spikes in it.
    cdef Terms* ring
    cdef vf* tail
    cdef vf* spikes

    def __init__(self, bound):
        self.stretches, self.error, self.error_norm, self.tail_error, self.tail_decay = bound
        self.ring = <Terms*>self.allocate(GROUPS * VECTORS * self.stretches * sizeof(Terms))
        self.tail = <vf*>self.allocate(GROUPS * VECTORS * sizeof(vf))
        self.spikes = <vf*>self.allocate(GROUPS * VECTORS * sizeof(vf))

    cdef inline void clear(self) noexcept nogil:
        clear_vectors(self.tail, GROUPS * VECTORS)
        clear_vectors(self.spikes, GROUPS * VECTORS)
        self.newest, self.filled = -1, 0

    cdef inline void move_on(self) noexcept nogil:
        self.newest = 0 if self.newest + 1 == self.stretches else self.newest + 1
        self.filled += 1

    cdef inline vf take(self, int vector, vf sizes, vf squares) noexcept nogil:
        """Take in one more stretch's terms, and give the bound."""
        cdef Terms* ring = self.ring + vector * self.stretches
        cdef int stretch
        if self.filled > self.stretches:
            self.tail[vector] = self.tail[vector] * vf_all(self.tail_decay) + ring[self.newest].sizes
        ring[self.newest].sizes, ring[self.newest].squares = sizes, squares
        # Added up afresh, as taking terms off a rounded total could leave it too small.
        sizes = squares = vf_all(0)
        for stretch in range(min(self.filled, self.stretches)):
            sizes, squares = sizes + ring[stretch].sizes, squares + ring[stretch].squares
        return (
            vf_min(sizes * vf_all(self.error), vf_sqrt(squares) * vf_all(self.error_norm))
            + self.tail[vector] * vf_all(self.tail_error)
        )

    cdef inline vf take_spikes(self, int vector, vf spikes) noexcept nogil:
        """The same for terms of size 1. Their total is exact, and their squares would give no better bound."""
        cdef Terms* place = self.ring + vector * self.stretches + self.newest
        cdef vf total = self.spikes[vector] + spikes
        if self.filled > self.stretches:
            self.tail[vector] = self.tail[vector] * vf_all(self.tail_decay) + place.sizes
            total = total - place.sizes
        place.sizes, self.spikes[vector] = spikes, total
        return total * vf_all(self.error) + self.tail[vector] * vf_all(self.tail_error)
