{% set rule = engine.step_rule(0) %}
/* ---- The recursive engine: a current and a potential that leak each step ---- */

/* Rounds toward minus infinity. C leaves >> on a negative value to the compiler. */
static int64_t floor_shift(int64_t value, int32_t bits)
{
    return value >= 0 ? value >> bits : -1 - ((-1 - value) >> bits);
}

static int32_t decayed(int32_t value, int32_t setting)
{
{% if profile.decay == "shift" %}
    const int32_t leak = (int32_t)floor_shift(value, setting);
    return value - (leak == 0 && value > 0 ? 1 : leak);
{% else %}
    const int32_t rounding = value < 0 ? {{ rule.offset + rule.negative_offset }} : {{ rule.offset }};
    return (int32_t)floor_shift((int64_t)value * ({{ 2 ** rule.decay_bits }} - setting) + rounding, {{ rule.decay_bits }});
{% endif %}
}
{% for name in ("current", "potential") %}

static int32_t stored_{{ name }}(snn_state *state, int32_t value)
{
    const int32_t lowest = {{ rule[name ~ "_lowest"] }}, highest = {{ rule[name ~ "_highest"] }};
    if (lowest <= value && value <= highest) return value;
    state->overflows++;
{% if rule[name ~ "_wraps"] %}
    return (int32_t)((uint32_t)(value - lowest) & (uint32_t)(highest - lowest)) + lowest;
{% else %}
    return value > highest ? highest : lowest;
{% endif %}
}
{% endfor %}

static uint32_t spikes_at(const snn_state *state, uint32_t level, int32_t step, uint32_t neuron)
{
    return state->history[ring_at(level, step) + neuron];
}

static void add_spike(snn_state *state, const layer_t *layer, uint32_t source, int32_t age)
{
    int32_t *current = state->current + layer->first_neuron;
    for (uint32_t link = layer->first[source]; link < layer->first[source + 1]; link++) {
        const uint32_t row = layer->links[link];
        if (age != (int32_t)layer->delays[row] + layer->latency) continue;
        for (uint32_t neuron = 0; neuron < layer->size; neuron++) {
            current[neuron] += weight_at(layer, row * layer->size + neuron) * ((int32_t)1 << layer->weight_shift);
{% if rule.add_first %}
            current[neuron] = stored_current(state, current[neuron]);
{% endif %}
        }
    }
}

static void step_layer(snn_state *state, uint32_t level)
{
    const layer_t *layer = &layers[level - 1];
    const int32_t now = state->step;
    int32_t *current = state->current + layer->first_neuron, *potential = state->potential + layer->first_neuron;

{% if not rule.add_first %}
    for (uint32_t neuron = 0; neuron < layer->size; neuron++) current[neuron] = decayed(current[neuron], layer->current_decay);
{% endif %}
    for (int32_t age = now < rings[level - 1].depth ? now : rings[level - 1].depth - 1; age >= 0; age--) {
        const uint8_t *counts = state->history + ring_at(level - 1, now - age);
        for (uint32_t source = 0; source < layer->sources; source++)
            for (uint32_t spike = 0; spike < counts[source]; spike++) add_spike(state, layer, source, age);
    }
    add_spike(state, layer, layer->sources, now);

    for (uint32_t neuron = 0; neuron < layer->size; neuron++) {
        int32_t u = potential[neuron], fired = 0;
{% if rule.add_first %}
        current[neuron] = decayed(current[neuron], layer->current_decay);
{% else %}
        current[neuron] = stored_current(state, current[neuron]);
{% endif %}
{% if rule.clamp_increment %}
        u = stored_potential(state, u + stored_potential(state, decayed(u, layer->potential_decay) - u + current[neuron]));
{% else %}
        u = stored_potential(state, decayed(u, layer->potential_decay) + current[neuron]);
{% endif %}
{% if profile.adapts %}
        int32_t *adaptation = state->adaptation + layer->first_neuron + neuron;
        *adaptation = decayed(*adaptation, layer->adaptation_decay);
        for (; fired < layer->most_spikes && u - *adaptation {{ profile.comparison }} layer->threshold; fired++) *adaptation += layer->threshold;
{% else %}
        for (; fired < layer->most_spikes && u {{ profile.comparison }} layer->threshold; fired++) u {{ "= 0" if profile.on_spike == "reset" else "-= layer->threshold" }};
{% endif %}
        potential[neuron] = u;
        state->history[ring_at(level, now) + neuron] = (uint8_t)fired;
    }
}

static void forget_inputs(snn_state *state)
{
    memset(state->history + ring_at(0, state->step), 0, SNN_INPUTS);
}

int snn_push(snn_state *state, uint32_t input)
{
    if (input >= SNN_INPUTS || state->step >= SNN_STEPS) return -1;
    uint8_t *count = state->history + ring_at(0, state->step) + input;
    /* The chip drops what it cannot take in one step. */
    if (*count < {{ profile.input_spikes_per_step }}) ++*count;
    else state->overflows++;
    return 0;
}
