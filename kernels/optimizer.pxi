# The per-weight work of a training step, each in one pass over memory.


def adam_step(
    *, double[:, ::1] weights, float[:, ::1] gradient, float[:, ::1] mean, float[:, ::1] square,
    const double[::1] lowest, const double[::1] highest, const double[::1] scales,
    float rate, float keep, float beta1, float beta2, float epsilon,
):
    """w = clip(keep·w − rate·m/(√v + ε)), with bounds by row that are scaled by column.

    It leaves the gradient zeroed for the next batch.
    """
    cdef Py_ssize_t row, column
    cdef double* w
    cdef float* g
    cdef float* m
    cdef float* v
    cdef const double* scale = &scales[0]
    cdef double low, high, moved
    cdef unsigned mode
    with nogil:
        mode = flush_subnormals()
        for row in range(weights.shape[0]):
            w, g, m, v = &weights[row, 0], &gradient[row, 0], &mean[row, 0], &square[row, 0]
            low, high = lowest[row], highest[row]
            for column in range(weights.shape[1]):
                m[column] = beta1 * m[column] + (<float>1 - beta1) * g[column]
                v[column] = beta2 * v[column] + (<float>1 - beta2) * g[column] * g[column]
                g[column] = 0
                moved = w[column] * keep - rate * m[column] / (sqrtf(v[column]) + epsilon)
                moved = low * scale[column] if moved < low * scale[column] else moved
                w[column] = high * scale[column] if moved > high * scale[column] else moved
        restore_subnormals(mode)


def round_weights(
    *, const double[:, ::1] weights, const double[::1] weight_steps, int lowest, int highest,
    int16_t[:, ::1] integers, float[:, ::1] rounded,
):
    """integers = weights/weight_steps, rounded and clipped; rounded = the same as real weights. Steps are by column."""
    cdef const double[::1] inverses = 1 / np.asarray(weight_steps)
    cdef Py_ssize_t row, column, width = weights.shape[1]
    cdef const double* step = &weight_steps[0]
    cdef const double* inverse = &inverses[0]
    cdef const double* weight
    cdef int16_t* integer_weight
    cdef float* rounded_weight
    cdef double level, low = lowest, high = highest
    with nogil:
        for row in range(weights.shape[0]):
            weight, integer_weight, rounded_weight = &weights[row, 0], &integers[row, 0], &rounded[row, 0]
            for column in range(width):
                level = rint(weight[column] * inverse[column])
                level = level if level > low else low
                level = level if level < high else high
                integer_weight[column] = <int16_t><int32_t>level
                rounded_weight[column] = <float>(level * step[column])


def damp_modes(*, float[:, ::1] gradient, const float[:, ::1] modes, float share):
    """Take `share` of the gradient's part along each of the orthonormal `modes`, which are by (mode, row)."""
    cdef float[::1] along = np.empty(gradient.shape[1], np.float32)
    cdef float* part = &along[0]
    cdef float* g
    cdef float amount
    cdef Py_ssize_t mode, row, column, width = gradient.shape[1]
    with nogil:
        for mode in range(modes.shape[0]):
            memset(part, 0, width * sizeof(float))
            for row in range(gradient.shape[0]):
                g, amount = &gradient[row, 0], modes[mode, row]
                for column in range(width):
                    part[column] += amount * g[column]
            for row in range(gradient.shape[0]):
                g, amount = &gradient[row, 0], share * modes[mode, row]
                for column in range(width):
                    g[column] -= amount * part[column]
