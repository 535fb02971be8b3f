{% from "c/macros.jinja" import of_layer, slot %}
{% from "c/arrivals.jinja" import list_due_rows, sum_rows %}
/* ---- The lookup-table engine: u = narrow(sum of W * E[age - delay] + g * sum of R[age]) ----
 *
 * A table is held as its knots: the ages at which its slope changes or its value jumps. A spike is touched only
 * when it reaches a knot, and each step adds a neuron's slope to its potential. That gives the same sum exactly. */
{% if true in layout.narrows %}

static snn_potential_t fitted(snn_sum_t sum)
{
    const snn_potential_t highest = {{ profile.state_format.highest }}, lowest = -highest - 1;
{% if profile.overflow == "wrap" %}
    return (snn_potential_t)((sum - (snn_sum_t)lowest) & (2 * (snn_sum_t)highest + 1)) + lowest;
{% else %}
    return (snn_potential_t)sum > highest ? highest : (snn_potential_t)sum < lowest ? lowest : (snn_potential_t)sum;
{% endif %}
}

static snn_potential_t narrow(snn_state *state, snn_sum_t sum)
{
    const snn_potential_t potential = fitted(sum);
    state->overflows += potential != (snn_potential_t)sum;
    return potential;
}
{% endif %}
{% for layer in layers %}
{% set n, size, ring, arrays = layer.number, layer.fixed.size, rings[layer.number], layer.arrays %}
{% set narrows, gain = layout.narrows[loop.index0], "UINT%d_C(%d)"|format(layout.potential_type.bits, layer.fixed.refractory_gain % 2 ** layout.potential_type.bits) %}
{% macro take(index, sum) -%}
{% if arrays.knot_slope.constant != 0 %}neuron[{{ index }}].slope += slope * (snn_sum_t){{ sum }};{% endif %}
{{- " " if arrays.knot_slope.constant != 0 and arrays.knot_jump.constant != 0 }}
{%- if arrays.knot_jump.constant != 0 %}neuron[{{ index }}].potential += jump * (snn_sum_t){{ sum }};{% endif %}
{%- endmacro %}
{% if layer.knots|length %}

static NOT_INLINED void add_rows{{ n }}(volatile snn_neuron *neuron, const row_t *rows, const row_t *end, uint32_t knot)
{
{% for name in ("slope", "jump") if arrays["knot_" ~ name].constant != 0 %}
    const snn_sum_t {{ name }} = (snn_sum_t){{ of_layer(layer, "knot_" ~ name, "knot") }};
{% endfor %}
    (void)knot;
{{ sum_rows(layer, take) }}}
{% endif %}

static void step_layer{{ n }}(snn_state *state)
{
    const uint32_t now = (uint32_t)state->step;
    snn_neuron *const neurons = state->neurons + {{ layer.first_neuron }};
    (void)now;
{% if layer.knots|length %}
    for (uint32_t knot = 0; knot < {{ layer.knots|length }}; knot++) {
        const uint32_t then = now - {{ of_layer(layer, "knot_age", "knot") }};
        {{ list_due_rows(layer, layout, "add_rows%d(neurons, rows, end, knot);"|format(n))|indent(8) }}
    }
{% endif %}
{% if layer.recovery|length %}
    for (uint32_t knot = 0; knot < {{ layer.recovery|length }}; knot++) {
        const uint32_t *words = {{ slot(rings[n], "now - " ~ of_layer(layer, "recovery_age", "knot")) }};
        for (uint32_t word = 0; word < {{ ring.words }}; word++) {
            for (uint32_t bits = words[word]; bits; bits &= bits - 1) {
                snn_neuron *neuron = neurons + 32 * word + lowest_bit(bits);
{% for name, register in (("slope", "slope"), ("jump", "potential")) if arrays["recovery_" ~ name].constant != 0 %}
                neuron->{{ register }} += {{ gain }} * (snn_sum_t){{ of_layer(layer, "recovery_" ~ name, "knot") }};
{% endfor %}
            }
        }
    }
{% elif layer.latest_recovery|length %}
    /* Only a neuron's latest spike counts, so its recovery moves on from one entry to the next. */
    for (uint32_t index = 0; index < {{ size }}; index++) {
        const uint32_t before = state->since{{ n }}[index];
        uint32_t since = before && before < {{ layer.latest_recovery|length - 1 }} ? before + 1 : 0;
        if (({{ slot(rings[n], "now - 1") }})[index / 32] >> index % 32 & 1u) since = 1;
        neurons[index].potential += {{ gain }} * ((snn_sum_t){{ of_layer(layer, "recovery", "since") }} - (snn_sum_t){{ of_layer(layer, "recovery", "before") }});
        state->since{{ n }}[index] = ({{ type_holding(layer.latest_recovery|length) }})since;
    }
{% endif %}
{% if layer.fixed.neuron.spiking %}
    uint32_t *fired = {{ slot(rings[n], "now") }};
    clear_words(fired, {{ ring.words }});
    for (snn_neuron *neuron = neurons; neuron != neurons + {{ layout.padded_size(layer.fixed) }}; neuron += {{ neurons_at_once }}) {
        uint32_t some = 0;
{% for index in range(neurons_at_once) %}
        if (SELDOM({{ "narrow(state, " if narrows else "(snn_potential_t)(" }}neuron[{{ index }}].potential += neuron[{{ index }}].slope) >= {{ layer.fixed.threshold }})) { IN_A_BRANCH; some |= {{ 2 ** index }}u; }
{% endfor %}
        if (SELDOM(some)) fired[(uint32_t)(neuron - neurons) / 32] |= some << (uint32_t)(neuron - neurons) % 32;
    }
{% if layer.blocked_steps %}
    for (uint32_t word = 0; word < {{ ring.words }}; word++) {
{% if layer.blocked_steps > 0 %}
        state->blocked{{ n }}[word] &= ~({{ slot(rings[n], "now - " ~ layer.blocked_steps) }})[word];
{% endif %}
        fired[word] &= ~state->blocked{{ n }}[word];
        state->blocked{{ n }}[word] |= fired[word];
    }
{% endif %}
{% else %}
    for (snn_neuron *neuron = neurons; neuron != neurons + {{ size }}; neuron++) {
        neuron->potential += neuron->slope;
{% if narrows %}
        (void)narrow(state, neuron->potential);
{% endif %}
    }
{% endif %}
}
{% endfor %}

static snn_potential_t potential_of(const snn_neuron *neuron)
{
    return {{ "fitted(neuron->potential)" if true in layout.narrows else "(snn_potential_t)neuron->potential" }};
}
