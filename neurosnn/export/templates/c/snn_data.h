{% from "c/macros.jinja" import declare %}
/* Everything about this model but its weights. Included by snn.c alone. */
{% for layer in layers %}

/* Layer {{ layer.number }}. A tap is some cells in one word of the ring before it, with the rows that they feed. */
{% for name, array in layer.arrays.items() if layer.knots|length or name.startswith("recovery") %}
{{ declare(name ~ layer.number, array) -}}
{% endfor %}
{% endfor %}
{% if encoder %}

/* A run is the neighbouring channels of one feature. Each of its bins lists spikes as 1 + (step << {{ layout.spike_lists.channel_bits }} | channel). */
{% endif %}
{% for name, array in layout.arrays.items() %}
{{ declare(name, array) -}}
{% endfor %}
{% if readout %}

/* A class's weight by how far its logit lies below the winner's, in steps of 1/{{ shares|length }} of a halving. */
static const uint16_t shares[] SNN_IN_FLASH = { {{- shares|list_of -}} };

static const char *const class_names[SNN_CLASSES] = {
{% for name in readout.classes %}
    {{ name|string }},
{% endfor %}
};
{% endif %}
{% if encoder %}

/* For a count d above `first`, the code is code + d * (whole + high / 2^32 + low / 2^64) + offset / 2^32. */
typedef struct {
    int32_t first;
    uint32_t high, low, offset;
    uint16_t whole;
    int16_t code;
} segment_t;

static const segment_t segments[] SNN_IN_FLASH = {
{% for one in segments %}
    { {{- one.first_count }}, {{ one.high }}u, {{ one.low }}u, {{ one.offset }}u, {{ one.whole }}u, {{ one.code -}} },
{% else %}
    {0, 0, 0, 0, 0, 0},
{% endfor %}
};

typedef struct {
    uint32_t first_segment, segments; /* no segments for a category */
    uint16_t features;
    int16_t gap_code;
} count_column_t;

static const count_column_t count_columns[SNN_COLUMNS] SNN_IN_FLASH = {
{% for entry in columns %}
    { {{- (entry.segments if entry.scale is not none else (0, 0))|join(", ") }}, {{ entry.column.binary|length }}, {{ entry.get("gap_code", 0) -}} },
{% endfor %}
};

#ifndef SNN_NO_FLOAT
/* Doubles are given by their bits, which no compiler option rounds. */
typedef struct {
    const char *name;
    const char *const *categories; /* null for a number */
    const uint64_t *knots, *slopes;
    const int16_t *codes;
    uint16_t count; /* of categories, or of knots */
    uint8_t flags_gaps;
    int16_t gap_code;
} column_t;

{% for scale in scales %}
static const uint64_t knots{{ loop.index0 }}[] = { {{- scale.knots|doubles -}} };
static const uint64_t slopes{{ loop.index0 }}[] = { {{- scale.slopes|doubles -}} };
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
    { {{- entry.name|string }}, categories{{ loop.index0 }}, NULL, NULL, NULL, {{ entry.column.categories|length }}, 0, 0},
{% else %}
    { {{- entry.name|string }}, NULL, knots{{ entry.scale }}, slopes{{ entry.scale }}, codes{{ entry.scale }}, {{ entry.column.knots|length }}, {{ entry.column.flags_gaps|int }}, {{ entry.gap_code -}} },
{% endif %}
{% endfor %}
};
#endif
{% endif %}
