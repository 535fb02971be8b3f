/* The engine. Its integers are those of neurosnn's emulator; `make check` shows that on test vectors. */
#include "snn.h"

#include <stddef.h>
#include <string.h>

typedef {{ delay_type }} delay_t;

/* Recent spikes of the inputs (ring 0) or of a layer: `depth` steps of `width` cells. */
typedef struct {
    uint32_t start, width;
    int32_t depth;
} ring_t;
{% if profile.engine == "table" %}

/* A kernel by elapsed steps: each entry lasts 2^hold_shift steps, and it is zero from `span` on. */
typedef struct {
    const int16_t *entries;
    int32_t span;
    uint8_t hold_shift;
} table_t;
{% endif %}

/* Source s feeds the rows links[first[s]] up to links[first[s + 1]]. The source after the last is the bias,
 * which fires at step 0. */
typedef struct {
    uint32_t sources, rows, size, first_neuron;
    const {{ weight_type }} *weights;
    const snn_index_t *first, *links;
    const delay_t *delays;
    int32_t latency;
{% if profile.engine == "table" %}
    table_t kernel, refractory;
    snn_potential_t threshold, refractory_gain;
    int32_t blocked_steps;
    uint8_t spiking, latest_only;
{% else %}
    int32_t weight_shift, most_spikes, threshold, current_decay, potential_decay, adaptation_decay;
{% endif %}
} layer_t;
{% if encoder %}

#ifndef SNN_NO_FLOAT
typedef struct {
    const char *name;
    const char *const *categories; /* null for a number */
    const double *knots, *slopes;
    const int16_t *codes;
    uint16_t count; /* of categories, or of knots */
    uint8_t flags_gaps;
    double fill;
} column_t;
#endif
{% endif %}

#include "snn_weights.h"

#include "snn_data.h"

static int32_t weight_at(const layer_t *layer, uint32_t index)
{
{% if profile.weight_bits < 8 %}
    const uint32_t bit = index * {{ profile.weight_bits }}u;
    const uint32_t pair = layer->weights[bit / 8] | (uint32_t)layer->weights[bit / 8 + 1] << 8;
    const int32_t field = (int32_t)(pair >> bit % 8 & {{ 2 ** profile.weight_bits - 1 }}u);
    return (field ^ {{ 2 ** (profile.weight_bits - 1) }}) - {{ 2 ** (profile.weight_bits - 1) }};
{% else %}
    return layer->weights[index];
{% endif %}
}

/* Where a ring keeps the given step. */
static uint32_t ring_at(uint32_t level, int32_t step)
{
    return rings[level].start + (uint32_t)(step % rings[level].depth) * rings[level].width;
}

{% include "c/engine_table.c" if profile.engine == "table" else "c/engine_leaky.c" %}
{% if encoder %}

{% include "c/encoder.c" %}
{% endif %}

{% include "c/readout.c" %}

void snn_reset(snn_state *state)
{
    memset(state, 0, sizeof *state);
}

int snn_step(snn_state *state)
{
    if (state->step >= SNN_STEPS) return 0;
{% if encoder %}
    encode_step(state);
{% endif %}
    for (uint32_t layer = 1; layer <= SNN_LAYERS; layer++) step_layer(state, layer);
    state->step++;
    forget_inputs(state);
{% if readout %}
    score_step(state);
{% endif %}
    return state->step < SNN_STEPS;
}

uint32_t snn_layer_size(uint32_t layer)
{
    return layer >= 1 && layer <= SNN_LAYERS ? layers[layer - 1].size : 0;
}

uint32_t snn_spikes(const snn_state *state, uint32_t layer, uint32_t neuron)
{
    return state->step > 0 && neuron < snn_layer_size(layer) ? spikes_at(state, layer, state->step - 1, neuron) : 0;
}

snn_potential_t snn_potential(const snn_state *state, uint32_t layer, uint32_t neuron)
{
    if (neuron >= snn_layer_size(layer)) return 0;
    neuron += layers[layer - 1].first_neuron;
    return state->potential[neuron]{{ " - state->adaptation[neuron]" if profile.engine == "recursive" and profile.adapts else "" }};
}

int snn_weights_intact(void)
{
    uint32_t sum = 0;
    for (const layer_t *layer = layers; layer < layers + SNN_LAYERS; layer++)
        for (uint32_t index = 0; index < layer->rows * layer->size; index++)
            sum = sum * {{ checksum_factor }}u + (uint32_t)weight_at(layer, index);
    return sum == {{ weight_checksum }}u;
}
