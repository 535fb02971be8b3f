# From int16 features to input spikes. docs/arithmetic.md has the rule that the exports follow too.


def encode(
    *, const int16_t[:, :, ::1] codes, const int32_t[::1] lengths, int steps, int steps_per_frame,
    const int32_t[::1] feature, const int32_t[::1] table, const int32_t[:, :, ::1] tables, int bin_shift,
    const int32_t[::1] delta_feature, const int32_t[::1] delta_size,
):
    """`codes` is (samples, frames, features). Table channels come first, then an up and a down channel per delta."""
    cdef SpikeBuffer out = SpikeBuffer(codes.shape[0], steps)
    cdef int32_t* reference = <int32_t*>out.allocate(delta_feature.shape[0] * sizeof(int32_t))
    cdef Py_ssize_t sample
    cdef int frame, channel, entry, offset, start, code, bin, channels = feature.shape[0]
    with nogil:
        for sample in range(codes.shape[0]):
            for frame in range(lengths[sample]):
                start = frame * steps_per_frame
                for channel in range(channels):
                    bin = (codes[sample, frame, feature[channel]] + 32768) >> bin_shift
                    for entry in range(tables.shape[2]):
                        offset = tables[table[channel], bin, entry]
                        if offset >= 0:
                            out.add(start + offset, channel)
                for channel in range(delta_feature.shape[0]):
                    code = codes[sample, frame, delta_feature[channel]]
                    if frame == 0:
                        reference[channel] = code
                    for offset in range(steps_per_frame):
                        if code - reference[channel] >= delta_size[channel]:
                            reference[channel] += delta_size[channel]
                            out.add(start + offset, channels + 2 * channel)
                        elif reference[channel] - code >= delta_size[channel]:
                            reference[channel] -= delta_size[channel]
                            out.add(start + offset, channels + 2 * channel + 1)
                        else:
                            break
            out.end_sample()
    return out.arrays()


def warp_spikes(
    *, const int64_t[::1] offsets, int32_t[::1] step, int32_t[::1] neuron, const int64_t[:, :, ::1] maps, int height,
    int width,
):
    """Move each sample's pixels to maps[sample] · (y, x, 1) / 2^16, in place. Outside the image, a step becomes −1."""
    cdef Py_ssize_t sample, entry
    cdef int32_t pixel
    cdef int64_t y, x, new_y, new_x
    with nogil:
        for sample in range(offsets.shape[0] - 1):
            for entry in range(offsets[sample], offsets[sample + 1]):
                pixel = neuron[entry] % (height * width)
                y, x = pixel // width, pixel % width
                new_y = (maps[sample, 0, 0] * y + maps[sample, 0, 1] * x + maps[sample, 0, 2]) >> 16
                new_x = (maps[sample, 1, 0] * y + maps[sample, 1, 1] * x + maps[sample, 1, 2]) >> 16
                if 0 <= new_y < height and 0 <= new_x < width:
                    neuron[entry] += <int32_t>(new_y * width + new_x) - pixel
                else:
                    step[entry] = -1
