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

{% if encoder and features.text_names %}
#ifndef SNN_NO_FLOAT
/* By their bits, so that a gap equals a gap. */
static int same_value(double ours, double theirs)
{
    return !memcmp(&ours, &theirs, sizeof ours);
}
#endif

{% endif %}
static int check(unsigned vector)
{
    const snn_index_t *spike = spikes + 3 * spike_starts[vector], *end = spikes + 3 * spike_starts[vector + 1];
    uint32_t checksum = 0;
{% if encoder %}
    const int16_t *frames = features + (size_t)vector * SNN_FRAMES * SNN_FEATURES;
{% else %}
    uint32_t input = input_starts[vector];
{% endif %}

    snn_reset(&state);
    for (uint32_t step = 0; step < SNN_STEPS; step++) {
{% if encoder %}
        const uint32_t frame = step / SNN_STEPS_PER_FRAME;
        if (step % SNN_STEPS_PER_FRAME == 0 && frame < frame_counts[vector] && snn_push_frame(&state, frames + frame * SNN_FEATURES))
            return differs(vector, "a frame was refused");
{% else %}
        for (; input < input_starts[vector + 1] && input_steps[input] == step; input++)
            if (snn_push(&state, inputs[input])) return differs(vector, "an input spike was refused");
{% endif %}
        (void)snn_step(&state);
        for (uint32_t layer = 1; layer <= SNN_LAYERS; layer++) {
            for (uint32_t neuron = 0; neuron < snn_layer_size(layer); neuron++) {
                uint32_t expected = 0;
                for (; spike < end && spike[0] == step && spike[1] == layer && spike[2] == neuron; spike += 3) expected++;
                if (snn_spikes(&state, layer, neuron) != expected) return differs(vector, "a spike differs");
                checksum = checksum * {{ checksum_factor }}u + (uint32_t)snn_potential(&state, layer, neuron);
            }
        }
    }
    if (checksum != checksums[vector]) return differs(vector, "a potential differed");
    if (state.overflows != overflows[vector]) return differs(vector, "the count of overflows differs");
    if (snn_result(&state) != classes[vector]) return differs(vector, "the class differs");
{% if encoder %}
    if (snn_classify_features(&state, frames, frame_counts[vector]) != classes[vector])
        return differs(vector, "the class from features differs");
#ifndef SNN_NO_FLOAT
    const double *raw = rows + (size_t)vector * SNN_FRAMES * SNN_COLUMNS;
{% for name in features.text_names %}
    if (!same_value(snn_category({{ features.names.index(name) }}, texts[vector][{{ loop.index0 }}]), raw[{{ features.names.index(name) }}]))
        return differs(vector, "a category differs");
{% endfor %}
    for (size_t frame = 0; frame < frame_counts[vector]; frame++) {
        static int16_t scaled[SNN_FEATURES];
        snn_scale(raw + frame * SNN_COLUMNS, scaled);
        if (memcmp(scaled, frames + frame * SNN_FEATURES, sizeof scaled)) return differs(vector, "a feature differs");
    }
    if (snn_classify(&state, raw, SNN_FRAMES) != classes[vector]) return differs(vector, "the class from raw values differs");
#endif
{% endif %}
    return 0;
}

int main(void)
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
