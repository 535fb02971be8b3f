/* Everything about this model but its weights. Included by snn.c alone. */
{% for layer in layers %}

static const snn_index_t first{{ layer.number }}[] = { {{- layer.first|list_of -}} };
static const snn_index_t links{{ layer.number }}[] = { {{- layer.links|list_of -}} };
static const delay_t delays{{ layer.number }}[] = { {{- layer.fixed.delay_steps|list_of -}} };
{% if profile.engine == "table" %}
static const int16_t kernel{{ layer.number }}[] = { {{- layer.fixed.kernel.entries|list_of -}} };
static const int16_t refractory{{ layer.number }}[] = { {{- layer.fixed.refractory.entries|list_of -}} };
{% endif %}
{% endfor %}

static const ring_t rings[SNN_LAYERS + 1] = {
{% for ring in rings %}
    {.start = {{ ring.start }}, .width = {{ ring.width }}, .depth = {{ ring.depth }}},
{% endfor %}
};

static const layer_t layers[SNN_LAYERS] = {
{% for layer in layers %}
{% set n, own = layer.number, layer.fixed %}
    {
        .sources = {{ layer.sources }}, .rows = {{ own.rows }}, .size = {{ own.size }}, .first_neuron = {{ layer.first_neuron }},
        .weights = weights{{ n }}, .first = first{{ n }}, .links = links{{ n }}, .delays = delays{{ n }},
        .latency = {{ own.neuron.input_latency_steps }},
{% if profile.engine == "table" %}
        .kernel = {kernel{{ n }}, {{ [own.kernel.span_steps, fixed.steps]|min }}, {{ own.kernel.hold_shift }}},
        .refractory = {refractory{{ n }}, {{ [own.refractory.span_steps, fixed.steps]|min }}, {{ own.refractory.hold_shift }}},
        .threshold = {{ own.threshold }}, .refractory_gain = {{ own.refractory_gain }},
        .blocked_steps = {{ own.neuron.blocked_steps(fixed.dt_ms, fixed.steps) }},
        .spiking = {{ own.neuron.spiking|int }}, .latest_only = {{ (own.neuron.on_spike == "replace")|int }},
{% else %}
{% for key in ("weight_shift", "most_spikes", "threshold", "current_decay", "potential_decay", "adaptation_decay") %}
        .{{ key }} = {{ engine.step_rule(n - 1)[key] }},
{% endfor %}
{% endif %}
    },
{% endfor %}
};
{% if encoder %}

{% if encoder.feature|length %}
static const uint32_t channel_feature[] = { {{- encoder.feature|list_of -}} };
static const uint16_t channel_table[] = { {{- encoder.table|list_of -}} };
/* By (table, bin, spike): a step within the frame, or -1. */
static const {{ offset_type }} spike_steps[] = { {{- encoder.tables|list_of -}} };
{% endif %}
{% if encoder.delta_feature|length %}
static const uint32_t delta_feature[] = { {{- encoder.delta_feature|list_of -}} };
static const int16_t delta_size[] = { {{- encoder.delta_size|list_of -}} };
{% endif %}

#ifndef SNN_NO_FLOAT
{% for scale in scales %}
static const double knots{{ loop.index0 }}[] = { {{- scale.knots|doubles -}} };
static const double slopes{{ loop.index0 }}[] = { {{- scale.slopes|doubles -}} };
static const int16_t codes{{ loop.index0 }}[] = { {{- scale.codes|list_of -}} };
{% endfor %}
{% for entry in columns %}
{% if entry.scale is none %}
static const char *const categories{{ loop.index0 }}[] = {
{% for category in entry.column.categories %}
    {{ category|string }},
{% endfor %}
};
{% endif %}
{% endfor %}

static const column_t columns[SNN_COLUMNS] = {
{% for entry in columns %}
{% if entry.scale is none %}
    {.name = {{ entry.name|string }}, .categories = categories{{ loop.index0 }}, .count = {{ entry.column.categories|length }}},
{% else %}
    {.name = {{ entry.name|string }}, .fill = {{ [entry.column.fill]|doubles }}, .flags_gaps = {{ entry.column.flags_gaps|int }},
     .knots = knots{{ entry.scale }}, .slopes = slopes{{ entry.scale }}, .codes = codes{{ entry.scale }}, .count = {{ entry.column.knots|length }}},
{% endif %}
{% endfor %}
};
#endif
{% endif %}
{% if readout %}

static const char *const class_names[SNN_CLASSES] = {
{% for name in readout.classes %}
    {{ name|string }},
{% endfor %}
};
{% if readout.kind in ("template", "correlation") %}
/* By (class, step): how well a spike at that step matches the class's desired train. */
static const int32_t match[] = { {{- readout.match|list_of -}} };
{% endif %}
{% if readout.kind == "correlation" %}
static const int32_t overlap[] = { {{- readout.overlap|list_of -}} };
{% endif %}
{% endif %}
