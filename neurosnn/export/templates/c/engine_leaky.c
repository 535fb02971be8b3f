{% from "c/macros.jinja" import of_layer, slot %}
{% from "c/arrivals.jinja" import list_due_rows, sum_rows %}
{% from "c/windows.jinja" import convolve, pool %}
/* ---- The leaky engine: a current and a potential that lose a share in each step ---- */

static ALWAYS_INLINED int32_t decayed(int32_t value, int32_t setting)
{
{% if profile.decay == "shift" %}
    const int32_t leak = value >> setting;
    return value - (leak == 0 && value > 0 ? 1 : leak);
{% else %}
{% set one = 2 ** profile.decay_bits %}
    const int32_t rounding = {{ {"floor": 0, "nearest": one // 2, "toward-zero": "value < 0 ? %d : 0"|format(one - 1)}[profile.rounding] }};
    return (int32_t)(((int64_t)value * ({{ one }} - setting) + rounding) >> {{ profile.decay_bits }});
{% endif %}
}
{% for name in ("current", "potential") %}

static ALWAYS_INLINED int32_t stored_{{ name }}(snn_state *state, int32_t value)
{
    const int32_t lowest = {{ profile[name ~ "_range"][0] }}, highest = {{ profile[name ~ "_range"][1] }};
    if (!SELDOM(value < lowest || value > highest)) return value;
    state->overflows++;
{% if profile[name ~ "_overflow"] == "wrap" %}
    return (int32_t)(((uint32_t)value - (uint32_t)lowest) & (uint32_t)(highest - lowest)) + lowest;
{% else %}
    return value > highest ? highest : lowest;
{% endif %}
}
{% endfor %}
{% for layer in layers %}
{% set n, size, ring, rule = layer.number, layer.fixed.size, rings[layer.number], layer.leaky.rule %}
{% set register = "state->%s%d"|format("current" if rule.has_current else "potential", n) %}
{% macro value(name) -%}
{{ of_layer(layer, name, "index / %d"|format(layer.fixed.positions) if layer.fixed.positions > 1 and layer.leaky.is_by_column(name) else "index") }}
{%- endmacro %}
{% macro plus(name) -%}
{{ " + " ~ value(name) if layer.arrays[name].constant != 0 }}
{%- endmacro %}
{% macro take(index, sum) -%}
neuron[{{ index }}] += (int32_t){{ sum }} * {{ of_layer(layer, "factor", "neuron - %s + %d"|format(register, index)) }};
{%- endmacro %}

{% if layer.fixed.pooling %}
{{ pool(layer, rings[n - 1], layout.sources[n - 1]) }}
{% endif %}
{% if layer.fixed.convolution %}
{{ convolve(layer, layout.sources[n - 1], register) }}
{% else %}
static NOT_INLINED void add_rows{{ n }}(snn_state *state, const row_t *rows, const row_t *end)
{
    volatile int32_t *neuron = {{ register }};
{% if rule.adds_first %}
    /* The chip fits the current after each spike, so the rows cannot be summed first. */
    for (uint32_t index = 0; index < {{ size }}; index++, neuron++) {
        int32_t current = *neuron;
        for (const row_t *row = rows; row != end; row++)
            current = stored_current(state, current + (int32_t)SNN_READ(weights{{ n }}[*row + index]) * {{ of_layer(layer, "factor", "index") }});
        *neuron = current;
    }
{% else %}
{{ sum_rows(layer, take) -}}
{% endif %}
}

{% endif %}
static void step_layer{{ n }}(snn_state *state)
{
    const uint32_t then = (uint32_t)state->step;
{% if layer.leaky.leaks and layer.leaky.leaks_first %}
    for (uint32_t index = 0; index < {{ size }}; index++)
        state->potential{{ n }}[index] = decayed(state->potential{{ n }}[index], {{ value("potential_decay") }});
{% endif %}
{% if layer.fixed.pooling %}
    pool{{ n }}(state, then);
{% endif %}
{% if layer.fixed.convolution %}
    convolve{{ n }}(state, then);
{% else %}
    {{ list_due_rows(layer, layout, "add_rows%d(state, rows, end);"|format(n))|indent(4) }}
{% endif %}
{% if rule.on_spike == "subtract-late" %}
    for (uint32_t word = 0; word < {{ ring.words }}; word++) {
        for (uint32_t cells = ({{ slot(ring, "then - 1") }})[word]; cells; cells &= cells - 1) {
            const uint32_t index = word * 32 + lowest_bit(cells);
            state->potential{{ n }}[index] -= {{ value("drop") }};
        }
    }
{% endif %}
    uint32_t *fired = {{ slot(ring, "then") }};
    clear_words(fired, {{ ring.words }});
    for (uint32_t index = 0; index < {{ size }}; index++) {
        int32_t u = state->potential{{ n }}[index];
{% if rule.adds_first %}
        const int32_t current = {{ register }}[index] = decayed({{ register }}[index], {{ value("current_decay") }});
{% elif rule.has_current %}
        const int32_t current = stored_current(state, {{ register }}[index]{{ plus("bias") }});
        {{ register }}[index] = decayed(current, {{ value("current_decay") }}); /* for the next step */
{% endif %}
{% if not rule.has_current %}
        u = stored_potential(state, u{{ plus("bias") }});
{% elif profile.clamp_increment %}
        u = stored_potential(state, u + stored_potential(state, decayed(u, {{ value("potential_decay") }}) - u + current));
{% else %}
        u = stored_potential(state, {{ "u" if layer.leaky.leaks_first else "decayed(u, %s)"|format(value("potential_decay")) }} + current{{ plus("potential_bias") }});
{% endif %}
{% set excess, wait = "state->excess%d[index]"|format(n), "state->wait%d[index]"|format(n) %}
{% if rule.has_excess %}
        {{ excess }} = decayed({{ excess }}, {{ layer.fixed.adaptation_decay }});
{% endif %}
{% if layer.leaky.waits and rule.on_spike != "stop" %}
        if ({{ wait }}) {{ wait }}--;
{% endif %}
{% if rule.can_fire %}
        for (int spikes = 0; spikes < {{ rule.most_spikes }} && SELDOM(u{{ " - " ~ excess if rule.has_excess }} > {{ value("fires_above") }}){{ " && !" ~ wait if layer.leaky.waits }}; spikes++) {
{% if rule.on_spike in ("reset", "clear") %}
            u = {{ value("reset_potential") }};
{% elif rule.on_spike == "subtract" %}
            u -= {{ value("drop") }};
{% elif rule.has_excess %}
            {{ excess }} {{ "=" if rule.on_spike == "replace" else "+=" }} {{ value("drop") }};
{% endif %}
{% if rule.on_spike == "clear" and rule.has_current %}
            {{ register }}[index] = 0;
{% endif %}
{% if layer.leaky.waits %}
            {{ wait }} = {{ 1 if rule.on_spike == "stop" else rule.refractory_steps }};
{% endif %}
            fired[index / {{ ring.cells_per_word }}] += UINT32_C(1) << index % {{ ring.cells_per_word }} * {{ ring.cell_bits }};
        }
{% endif %}
        state->potential{{ n }}[index] = u;
    }
}
{% endfor %}
