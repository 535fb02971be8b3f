# What runs on a signal before its encoder. docs/arithmetic.md has the rules that the exports follow too.
# Each function goes on from the state in its arguments, and leaves the new one there.

from libc.stdint cimport int16_t, int32_t, int64_t
from libc.stdlib cimport abs


cdef inline int32_t resonate(const int32_t* coefficients, int32_t change, int32_t* earlier) noexcept nogil:
    """One band-pass section. `earlier` holds its last two outputs."""
    cdef int64_t total = <int64_t>coefficients[0] * change
    total += <int64_t>coefficients[1] * earlier[0] + <int64_t>coefficients[2] * earlier[1]
    earlier[1] = earlier[0]
    earlier[0] = <int32_t>(total >> 32) * 4
    return earlier[0]


def band_energies(
    *, const int16_t[::1] pcm, const int32_t[:, ::1] coefficients, int frame_samples,
    int32_t[:, ::1] sections, int32_t[:, ::1] energies,
):
    """`pcm` starts with the two samples before its first frame. `energies` is by (frame, band)."""
    cdef Py_ssize_t frame, band, at
    cdef int32_t oldest, first, second
    with nogil:
        for frame in range(energies.shape[0]):
            energies[frame, :] = 0
            for at in range(frame * frame_samples, (frame + 1) * frame_samples):
                for band in range(coefficients.shape[0]):
                    oldest = sections[band, 1]
                    first = resonate(&coefficients[band, 0], (pcm[at + 2] - pcm[at]) * 4096, &sections[band, 0])
                    second = resonate(&coefficients[band, 0], first - oldest, &sections[band, 2])
                    energies[frame, band] += abs(second) >> 8


def follow_level(*, const int32_t[:, ::1] loudest, int release, int lowest, int32_t[::1] level, int32_t[:, ::1] levels):
    """By (stream, frame): a level that jumps up to the loudest band, and sinks by `release` down to `lowest`."""
    cdef Py_ssize_t stream, frame
    with nogil:
        for stream in range(loudest.shape[0]):
            for frame in range(loudest.shape[1]):
                level[stream] = max(loudest[stream, frame], level[stream] - release, lowest)
                levels[stream, frame] = level[stream]


cdef inline int64_t leaked(int64_t total, int shift) noexcept nogil:
    """The loss is rounded up, so that a total reaches zero."""
    return total - ((total + (1 << shift) - 1) >> shift)


def follow_movement(
    *, const int16_t[:, :, ::1] codes, int shift, int32_t[:, :, ::1] movement, int64_t[:, ::1] roughness,
):
    """`codes` is by (stream, frame, feature), and starts two frames early. The results start one frame early."""
    cdef Py_ssize_t stream, frame, feature
    cdef int32_t change, change_before
    with nogil:
        for stream in range(codes.shape[0]):
            for frame in range(1, movement.shape[1]):
                roughness[stream, frame] = leaked(roughness[stream, frame - 1], shift)
                for feature in range(codes.shape[2]):
                    change = codes[stream, frame + 1, feature] - codes[stream, frame, feature]
                    change_before = codes[stream, frame, feature] - codes[stream, frame - 1, feature]
                    movement[stream, frame, feature] = leaked(movement[stream, frame - 1, feature], shift) + abs(change)
                    roughness[stream, frame] += abs(change - change_before)
