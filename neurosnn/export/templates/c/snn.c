{% from "c/macros.jinja" import potential, slot %}
/* The engine. Its integers are those of neurosnn's emulator; `make check` shows that on test vectors. */
#include "snn.h"

#include <stddef.h>
#include <string.h>

#include "snn_weights.h"
#include "snn_data.h"

/* C99 leaves these two to the compiler. */
#if (-1 >> 1) != -1
#error "A negative number must shift to the right with its sign."
#endif
typedef char narrowing_must_wrap[(int16_t)UINT32_C(0x1ffff) == -1 ? 1 : -1];

#ifdef __GNUC__
#define SELDOM(condition) __builtin_expect(!!(condition), 0)
#define IN_A_BRANCH __asm__ volatile("") /* not as instructions that every neuron has to skip */
#define NOT_INLINED __attribute__((noinline))
#define ALWAYS_INLINED inline __attribute__((always_inline, unused))
#else
#define SELDOM(condition) (condition)
#define IN_A_BRANCH
#define NOT_INLINED
#define ALWAYS_INLINED inline
#endif

/* The rows that are due are listed by where they start, and then summed a few neurons at a time. Those neurons are
 * volatile, or the compiler would load them all before it stores any, and run out of registers. */
#define ROWS_AT_ONCE {{ rows_at_once }}
typedef {{ type_holding([256, layers|map(attribute="weights.values")|map("length")|max]) }} row_t;
{% if packing %}

/* One word sums two neurons' weights, one in each half. It starts below zero by what was added to the weights.
{% if profile.weight_bits == 8 %}
 * A word's odd bytes are summed with no mask, and the even byte between them is taken off afterwards.
{% endif %}
 */
#define PAIR_MASK UINT32_C({{ "%#010x"|format((2 ** profile.weight_bits - 1) * 65537) }})
#define LOW_SUM(pair) ((int16_t)(pair))
#define HIGH_SUM(pair) ((int32_t)((pair) + 0x8000u) >> 16)
{% endif %}

static ALWAYS_INLINED uint32_t lowest_bit(uint32_t bits)
{
#ifdef __GNUC__
    return (uint32_t)__builtin_ctzl(bits);
#else
    uint32_t position = 0;
    for (; !(bits & 1u); bits >>= 1) position++;
    return position;
#endif
}

/* Volatile keeps this from becoming a call of memset, which small C libraries do a byte at a time. */
static ALWAYS_INLINED void clear_words(volatile uint32_t *words, uint32_t count)
{
    for (const volatile uint32_t *end = words + count; words != end;) *words++ = 0;
}

{% include "c/engine_leaky.c" if layout.is_leaky else "c/engine_table.c" %}

/* ---- Input ---- */

{% set ring = rings[0] %}
static ALWAYS_INLINED int file_input(snn_state *state, uint32_t step, uint32_t input, int may_be_full)
{
    uint32_t *word = {{ slot(rings[0], "step") }} + input / {{ ring.cells_per_word }};
    const uint32_t shift = input % {{ ring.cells_per_word }} * {{ ring.cell_bits }};
{% if layout.is_leaky %}
    /* The chip drops what it cannot take in one step. */
    if (may_be_full && (*word >> shift & {{ ring.most_spikes }}u) == {{ profile.input_spikes_per_step }}) state->overflows++;
    else *word += UINT32_C(1) << shift;
{% else %}
    if (may_be_full && (*word >> shift & {{ ring.most_spikes }}u) == {{ ring.most_spikes }}) return -1;
    *word {{ "|=" if ring.cell_bits == 1 else "+=" }} UINT32_C(1) << shift;
{% endif %}
    return 0;
}

int snn_push(snn_state *state, uint32_t input)
{
    return input < SNN_INPUTS{{ " && state->step < state->steps" if not endless }} ? file_input(state, (uint32_t)state->step, input, 1) : -1;
}
{% if runs_longer and not encoder %}

void snn_lengthen(snn_state *state, uint32_t last_spike_step)
{
    if (last_spike_step < SNN_STEPS || last_spike_step >= {{ longest_steps }}) return;
    const int32_t steps = (int32_t)(((last_spike_step + SNN_STEPS / 4) / SNN_STEPS + 1) * SNN_STEPS);
    if (steps > state->steps) state->steps = steps < {{ longest_steps }} ? steps : {{ longest_steps }};
}
{% endif %}

/* ---- Looking inside ---- */

uint32_t snn_layer_size(uint32_t layer)
{
    switch (layer) {
{% for layer in layers %}
    case {{ layer.number }}: return {{ layer.fixed.size }};
{% endfor %}
    default: return 0;
    }
}

uint32_t snn_spikes(const snn_state *state, uint32_t layer, uint32_t neuron)
{
    if ({{ "state->step == 0 || " if not endless }}neuron >= snn_layer_size(layer)) return 0;
    switch (layer) {
{% for layer in layers if layout.has_ring(layer.number) %}
{% set ring = rings[layer.number] %}
    case {{ layer.number }}:
        return ({{ slot(rings[layer.number], "(uint32_t)state->step - 1") }})[neuron / {{ ring.cells_per_word }}] >> neuron % {{ ring.cells_per_word }} * {{ ring.cell_bits }} & {{ ring.most_spikes }}u;
{% endfor %}
    default: return 0;
    }
}

snn_potential_t snn_potential(const snn_state *state, uint32_t layer, uint32_t neuron)
{
    if (neuron >= snn_layer_size(layer)) return 0;
    switch (layer) {
{% for layer in layers %}
    case {{ layer.number }}: return {{ potential(layer, "neuron") }};
{% endfor %}
    default: return 0;
    }
}

int snn_weights_intact(void)
{
    uint32_t sum = 0;
{% for layer in layers %}
    for (uint32_t index = 0; index < {{ layer.weights.values|length }}; index++)
        sum = sum * {{ checksum_factor }}u + (uint32_t)SNN_READ(((const volatile {{ layer.weights.type }} *)weights{{ layer.number }})[index]);
{% endfor %}
    return sum == {{ weight_checksum }}u;
}

{% if movement %}
{% include "c/movement.c" %}

{% endif %}
{% include "c/readout.c" %}

{% if encoder %}
{% include "c/encoder.c" %}

{% include "c/columns.c" %}
{% endif %}
{% if bank %}

{% include "c/filter_bank.c" %}
{% endif %}

/* ---- A run ---- */

void snn_reset(snn_state *state)
{
{% for field in layout.fields if field.name != "peak" %}
{% if field.name == "neurons" %}
    for (volatile snn_neuron *neuron = state->neurons; neuron != state->neurons + {{ field.count }}; neuron++) {
        neuron->potential = 0;
        neuron->slope = 0;
    }
{% elif not field.count %}
    state->{{ field.name }} = {{ "SNN_STEPS" if field.name == "steps" else 0 }};
{% elif field.type == "uint32_t" %}
    clear_words(state->{{ field.name }}, {{ field.count }});
{% elif field.type == "int32_t" %}
    clear_words((uint32_t *)state->{{ field.name }}, {{ field.count }});
{% else %}
    memset(state->{{ field.name }}, 0, sizeof state->{{ field.name }});
{% endif %}
{% endfor %}
{% if readout and readout.needs_peaks and readout.kind != "window" %}
    for (int index = 0; index < SNN_CLASSES; index++) state->peak[index] = INT{{ layout.potential_type.bits }}_MIN;
{% endif %}
}

int snn_step(snn_state *state)
{
{% if endless %}
    if (state->steps_due) state->steps_due--;
{% else %}
    if (state->step >= state->steps) return 0;
{% endif %}
{% for layer in layers %}
    step_layer{{ layer.number }}(state);
{% endfor %}
    /* The oldest slot of the inputs' ring becomes its newest. */
    clear_words({{ slot(rings[0], "(uint32_t)state->step + " ~ (encoder.steps_per_frame if encoder else 1)) }}, {{ rings[0].words }});
    state->step++;
{% if readout and readout.kind != "window" %}
    score_step(state);
{% endif %}
    return {{ 1 if endless else "state->step < state->steps" }};
}
