{% from "c/macros.jinja" import at %}
/* ---- From sound to features: two band-pass sections for each band, and a gain control ---- */

#define SAMPLES_AT_ONCE 40

static ALWAYS_INLINED int32_t resonate(int32_t gain, int32_t change, int32_t first, int32_t last, int32_t second, int32_t before)
{
    return (int32_t)(((int64_t)gain * change + (int64_t)first * last + (int64_t)second * before) >> 32) * 4;
}

/* Each band goes through all the samples in turn, so that its filter stays in registers. */
static NOT_INLINED uint32_t filter_band(const int32_t weights[3], int32_t section[4], const int32_t *change, const int32_t *end)
{
    const int32_t gain = weights[0], first = weights[1], second = weights[2];
    int32_t middle = section[0], middle_before = section[1], out = section[2], out_before = section[3];
    uint32_t energy = 0;
    do {
        const int32_t next_middle = resonate(gain, *change++, first, middle, second, middle_before);
        const int32_t next_out = resonate(gain, next_middle - middle_before, first, out, second, out_before);
        middle_before = middle;
        middle = next_middle;
        out_before = out;
        out = next_out;
        energy += (uint32_t)(out < 0 ? -out : out) >> 8;
    } while (change != end);
    section[0] = middle;
    section[1] = middle_before;
    section[2] = out;
    section[3] = out_before;
    return energy;
}

/* log2(energy + 1) in steps of 1/{{ steps_per_octave }}, with a straight line between the powers of two. */
static int32_t loudness_of(uint32_t energy)
{
    uint64_t scaled = ((uint64_t)energy + 1) * {{ steps_per_octave }};
    int32_t octaves = 0;
    for (; scaled >= {{ 2 * steps_per_octave }}; scaled >>= 1) octaves++;
    return {{ steps_per_octave }} * (octaves - 1) + (int32_t)scaled;
}

static void end_sound_frame(snn_state *state)
{
    int16_t features[SNN_FEATURES];
    int32_t level = state->level - {{ bank.release }} > {{ bank.lowest_level }} ? state->level - {{ bank.release }} : {{ bank.lowest_level }};
    for (uint32_t band = 0; band < SNN_FEATURES; band++) {
        features[band] = (int16_t)(loudness_of(state->energy[band]) + {{ at("band_offsets", layout.arrays.band_offsets, "band") }});
        if (features[band] > level) level = features[band];
        state->energy[band] = 0;
    }
    for (uint32_t band = 0; band < SNN_FEATURES; band++) {
        const int32_t height = features[band] - level + {{ bank.depth }};
        features[band] = (int16_t)(NO + {{ bank.feature_per_step }} * (height > 0 ? height : 0));
    }
    state->level = level;
    state->samples = 0;
    run_frame(state, features);
}

uint32_t snn_push_audio(snn_state *state, const int16_t *pcm, uint32_t count)
{
    uint32_t frames = 0;
    while (count) {
        int32_t changes[SAMPLES_AT_ONCE];
        uint32_t taken = SNN_FRAME_SAMPLES - state->samples;
        if (taken > SAMPLES_AT_ONCE) taken = SAMPLES_AT_ONCE;
        if (taken > count) taken = count;
        for (uint32_t at = 0; at < taken; at++, pcm++) {
            changes[at] = ((int32_t)*pcm - state->last_samples[1]) * 4096;
            state->last_samples[1] = state->last_samples[0];
            state->last_samples[0] = *pcm;
        }
        for (uint32_t band = 0; band < SNN_FEATURES; band++) {
            int32_t weights[3];
            for (uint32_t at = 0; at < 3; at++) weights[at] = {{ at("coefficients", layout.arrays.coefficients, "3 * band + at") }};
            state->energy[band] += filter_band(weights, state->sections + 4 * band, changes, changes + taken);
        }
        count -= taken;
        if ((state->samples += taken) == SNN_FRAME_SAMPLES) {
            end_sound_frame(state);
            frames++;
        }
    }
    return frames;
}

int snn_classify_audio(snn_state *state, const int16_t *pcm, uint32_t count)
{
    const int16_t silence = 0;
    snn_reset(state);
    (void)snn_push_audio(state, pcm, count);
    while (state->samples) (void)snn_push_audio(state, &silence, 1);
    return finish(state);
}
