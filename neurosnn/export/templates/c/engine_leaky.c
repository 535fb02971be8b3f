{% from "c/macros.jinja" import slot %}
{% from "c/arrivals.jinja" import list_due_rows, sum_rows %}
{% set rule = layout.engine.step_rule(0) %}
/* ---- The leaky engine: a current and a potential that lose a share in each step ---- */

static ALWAYS_INLINED int32_t decayed(int32_t value, int32_t setting)
{
{% if profile.decay == "shift" %}
    const int32_t leak = value >> setting;
    return value - (leak == 0 && value > 0 ? 1 : leak);
{% else %}
    const int32_t rounding = value < 0 ? {{ rule.offset + rule.negative_offset }} : {{ rule.offset }};
    return (int32_t)(((int64_t)value * ({{ 2 ** rule.decay_bits }} - setting) + rounding) >> {{ rule.decay_bits }});
{% endif %}
}
{% for name in ("current", "potential") %}

static ALWAYS_INLINED int32_t stored_{{ name }}(snn_state *state, int32_t value)
{
    const int32_t lowest = {{ rule[name ~ "_lowest"] }}, highest = {{ rule[name ~ "_highest"] }};
    if (!SELDOM(value < lowest || value > highest)) return value;
    state->overflows++;
{% if rule[name ~ "_wraps"] %}
    return (int32_t)((uint32_t)(value - lowest) & (uint32_t)(highest - lowest)) + lowest;
{% else %}
    return value > highest ? highest : lowest;
{% endif %}
}
{% endfor %}
{% for layer in layers %}
{% set n, size, ring, own = layer.number, layer.fixed.size, rings[layer.number], layout.engine.step_rule(loop.index0) %}
{% macro take(index, sum) -%}
neuron[{{ index }}].current += {{ sum }} * INT32_C({{ 2 ** own.weight_shift }});
{%- endmacro %}

static NOT_INLINED void add_rows{{ n }}(snn_state *state, const row_t *rows, const row_t *end)
{
    volatile snn_neuron *neuron = state->neurons + {{ layer.first_neuron }};
{% if rule.add_first %}
    /* The chip fits the current after each spike, so the rows cannot be summed first. */
    for (uint32_t index = 0; index < {{ size }}; index++, neuron++) {
        int32_t current = neuron->current;
        for (const row_t *row = rows; row != end; row++)
            current = stored_current(state, current + SNN_READ(weights{{ n }}[*row + index]) * INT32_C({{ 2 ** own.weight_shift }}));
        neuron->current = current;
    }
{% else %}
{{ sum_rows(layer, take) -}}
{% endif %}
}

static void step_layer{{ n }}(snn_state *state)
{
    const uint32_t then = (uint32_t)state->step;
    {{ list_due_rows(layer, rings, "add_rows%d(state, rows, end);"|format(n))|indent(4) }}
    uint32_t *fired = {{ slot(rings, n, "then") }};
    clear_words(fired, {{ ring.words }});
    snn_neuron *neuron = state->neurons + {{ layer.first_neuron }};
    for (uint32_t index = 0; index < {{ size }}; index++, neuron++) {
{% if rule.add_first %}
        const int32_t current = neuron->current = decayed(neuron->current, {{ own.current_decay }});
{% else %}
        const int32_t current = stored_current(state, neuron->current);
        neuron->current = decayed(current, {{ own.current_decay }}); /* for the next step */
{% endif %}
        int32_t u = neuron->potential;
{% if rule.clamp_increment %}
        u = stored_potential(state, u + stored_potential(state, decayed(u, {{ own.potential_decay }}) - u + current));
{% else %}
        u = stored_potential(state, decayed(u, {{ own.potential_decay }}) + current);
{% endif %}
{% if profile.adapts %}
        neuron->adaptation = decayed(neuron->adaptation, {{ own.adaptation_decay }});
{% endif %}
        for (int spikes = 0; spikes < {{ own.most_spikes }} && SELDOM(u{{ " - neuron->adaptation" if profile.adapts }} {{ profile.comparison }} {{ own.threshold }}); spikes++) {
            {{ "u = 0" if profile.on_spike == "reset" else ("neuron->adaptation += " if profile.adapts else "u -= ") ~ own.threshold }};
            fired[index / {{ ring.cells_per_word }}] += UINT32_C(1) << index % {{ ring.cells_per_word }} * {{ ring.cell_bits }};
        }
        neuron->potential = u;
    }
}
{% endfor %}

static snn_potential_t potential_of(const snn_neuron *neuron)
{
    return neuron->potential{{ " - neuron->adaptation" if profile.adapts }};
}
