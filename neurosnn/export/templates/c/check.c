/* Runs the export on its test vectors, and fails on any difference from neurosnn's emulator. */
#include <stdio.h>
#include <string.h>

#include "snn.h"
#include "vectors.h"

static snn_state state;

static int differs(unsigned vector, const char *what)
{
    printf("FAIL: vector %u, step %ld: %s\n", vector, (long)state.step - 1, what);
    return 1;
}

{% if encoder %}
static int16_t frames[VECTOR_FRAMES * SNN_FEATURES];

static int check_counts(unsigned vector)
{
    static int32_t row[SNN_COLUMNS];
    static int16_t scaled[SNN_FEATURES];
    for (size_t at = 0; at < SNN_COLUMNS; at++) row[at] = SNN_READ(counts[vector * SNN_COLUMNS + at]);
    snn_scale_counts(row, scaled);
    for (size_t at = 0; at < SNN_FEATURES; at++)
        if (scaled[at] != SNN_READ(count_features[vector * SNN_FEATURES + at])) return differs(vector, "a feature from counts differs");
    return 0;
}

#ifndef SNN_NO_FLOAT
static int check_real_values(unsigned vector)
{
    static double raw[VECTOR_FRAMES * SNN_COLUMNS];
    static int16_t scaled[SNN_FEATURES];
    memcpy(raw, rows + (size_t)vector * VECTOR_FRAMES * SNN_COLUMNS, sizeof raw);
{% for name in features.text_names %}
    const double category{{ loop.index0 }} = snn_category({{ features.names.index(name) }}, texts[vector][{{ loop.index0 }}]);
    if (memcmp(&category{{ loop.index0 }}, raw + {{ features.names.index(name) }}, sizeof(double))) return differs(vector, "a category differs");
{% endfor %}
    for (size_t frame = 0; frame < frame_counts[vector]; frame++) {
        snn_scale(raw + frame * SNN_COLUMNS, scaled);
        if (memcmp(scaled, frames + frame * SNN_FEATURES, sizeof scaled)) return differs(vector, "a feature differs");
    }
    if (snn_classify(&state, raw, VECTOR_FRAMES) != classes[vector]) return differs(vector, "the class from real values differs");
    return 0;
}
#endif

{% endif %}
{% if bank %}
/* The sound comes in pieces of ever other lengths. */
static int check_sound(unsigned vector)
{
    const uint32_t count = sizeof pcm / sizeof *pcm;
    uint32_t frame = 0, checksum = 0;
    snn_reset(&state);
    for (uint32_t at = 0, piece = 1; at < count; at += piece) {
        piece = 1 + (at + piece) % SNN_FRAME_SAMPLES;
        if (!snn_push_audio(&state, pcm + at, piece < count - at ? piece : count - at)) continue;
        if (snn_result(&state) != sound_answers[frame++]) return differs(vector, "the class of a sound differs");
        for (uint32_t neuron = 0; neuron < SNN_CLASSES; neuron++)
            checksum = checksum * {{ checksum_factor }}u + (uint32_t)snn_potential(&state, SNN_LAYERS, neuron);
    }
    if (checksum != SOUND_CHECKSUM) return differs(vector, "a potential differed for a sound");
    return snn_classify_audio(&state, pcm, count) == clip_class[0] ? 0 : differs(vector, "the class of a clip differs");
}

{% endif %}
static int check(unsigned vector)
{
    const index_t *spike = spikes + 3 * SNN_READ(spike_starts[vector]), *end = spikes + 3 * SNN_READ(spike_starts[vector + 1]);
    uint32_t checksum = 0;
    snn_reset(&state);
{% if endless %}
    state.step = 0u - VECTOR_STEPS / 2; /* so that it wraps half way */
{% endif %}
{% if encoder %}
    const uint32_t frame_count = SNN_READ(frame_counts[vector]);
    for (size_t at = 0; at < VECTOR_FRAMES * SNN_FEATURES; at++) frames[at] = SNN_READ(features[(size_t)vector * VECTOR_FRAMES * SNN_FEATURES + at]);
{% else %}
    uint32_t input = SNN_READ(input_starts[vector]);
    const uint32_t last_input = SNN_READ(input_starts[vector + 1]);
{% if runs_longer %}
    if (input < last_input) snn_lengthen(&state, SNN_READ(input_steps[last_input - 1]));
{% endif %}
{% endif %}
    for (uint32_t step = 0; step < VECTOR_STEPS; step++) {
{% if encoder %}
        const uint32_t frame = step / SNN_STEPS_PER_FRAME;
        if (step % SNN_STEPS_PER_FRAME == 0 && frame < frame_count && snn_push_frame(&state, frames + frame * SNN_FEATURES))
            return differs(vector, "a frame was refused");
{% else %}
        for (; input < last_input && SNN_READ(input_steps[input]) == step; input++)
            if (snn_push(&state, SNN_READ(inputs[input]))) return differs(vector, "an input spike was refused");
{% endif %}
        (void)snn_step(&state);
        for (uint32_t layer = 1; layer <= SNN_LAYERS; layer++) {
            for (uint32_t neuron = 0; neuron < snn_layer_size(layer); neuron++) {
                uint32_t expected = 0;
                for (; spike < end && SNN_READ(spike[0]) == step && SNN_READ(spike[1]) == layer && SNN_READ(spike[2]) == neuron; spike += 3)
                    expected++;
                if (snn_spikes(&state, layer, neuron) != expected) return differs(vector, "a spike differs");
                checksum = checksum * {{ checksum_factor }}u + (uint32_t)snn_potential(&state, layer, neuron);
            }
        }
{% if endless %}
        if ((step + 1) % SNN_STEPS_PER_FRAME) continue;
        if (snn_result(&state) != SNN_READ(frame_classes[frame])) return differs(vector, "the class differs");
        if (snn_confidence(&state) != SNN_READ(confidences[frame])) return differs(vector, "the confidence differs");
{% endif %}
    }
    if (checksum != SNN_READ(checksums[vector])) return differs(vector, "a potential differed");
    if (state.overflows != SNN_READ(overflows[vector])) return differs(vector, "the count of overflows differs");
{% if bank %}
    if (check_sound(vector)) return 1;
{% elif not endless %}
    if (state.steps != VECTOR_STEPS) return differs(vector, "the length of the run differs");
    if (snn_result(&state) != SNN_READ(classes[vector])) return differs(vector, "the class differs");
    if (snn_confidence(&state) != SNN_READ(confidences[vector])) return differs(vector, "the confidence differs");
{% endif %}
{% if encoder %}
    if (snn_classify_features(&state, frames, frame_count) != SNN_READ(classes[vector]))
        return differs(vector, "the class from features differs");
#ifndef SNN_NO_FLOAT
    if (check_real_values(vector)) return 1;
#endif
    return check_counts(vector);
{% else %}
    return 0;
{% endif %}
}

static int check_all(void)
{
    /* The first vector runs again at the end, to show that nothing is left over from the others. */
    for (unsigned run = 0; run <= VECTORS; run++)
        if (check(run % VECTORS)) return 1;
    if (!snn_weights_intact()) {
        printf("FAIL: a weight differs from the exported one\n");
        return 1;
    }
    printf("PASS: %d vectors; every spike, potential and class equals the emulator's\n", VECTORS);
    return 0;
}

#ifdef __AVR__
#include <avr/interrupt.h>
#include <avr/sleep.h>

static int send(char letter, FILE *stream)
{
    (void)stream;
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = (uint8_t)letter;
    return 0;
}

/* The result goes out on the first serial port. Sleeping with no interrupts ends a simulation. */
int main(void)
{
    static FILE serial;
    fdev_setup_stream(&serial, send, NULL, _FDEV_SETUP_WRITE);
    stdout = &serial;
    UCSR0B = 1 << TXEN0;
    const int failed = check_all();
    cli();
    sleep_mode();
    return failed;
}
#else
int main(void)
{
    return check_all();
}
#endif
