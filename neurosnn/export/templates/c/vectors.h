/* Test vectors: inputs, and what neurosnn's emulator made of them. */
#define VECTORS {{ vectors|length }}
#define VECTOR_STEPS {{ vectors.inputs.steps }}
typedef {{ type_holding([vectors.inputs.steps, layers|length] + fixed.sizes|list) }} index_t;
{% if encoder %}

#define VECTOR_FRAMES {{ vectors.codes.values.shape[1] }}
static const uint32_t frame_counts[VECTORS] SNN_IN_FLASH = { {{- vectors.codes.lengths|list_of -}} };
static const int16_t features[] SNN_IN_FLASH = { {{- vectors.codes.values|list_of -}} };

/* Each vector's first frame as the nearest whole counts, and the features of those. */
static const int32_t counts[] SNN_IN_FLASH = { {{- counts|list_of -}} };
static const int16_t count_features[] SNN_IN_FLASH = { {{- count_features|list_of -}} };

#ifndef SNN_NO_FLOAT
/* The bits of doubles. */
static const uint64_t rows[] = { {{- vectors.rows|doubles -}} };
{% if features.text_names %}
/* The categories in those rows, as they were written. */
static const char *const texts[VECTORS][{{ features.text_names|length }}] = {
{% for row in vectors.texts %}
    { {{- row|map("string")|join(", ") -}} },
{% endfor %}
};
{% endif %}
#endif
{% else %}

static const uint32_t input_starts[VECTORS + 1] SNN_IN_FLASH = { {{- vectors.inputs.offsets|list_of -}} };
static const index_t input_steps[] SNN_IN_FLASH = { {{- vectors.inputs.step|list_of -}} };
static const index_t inputs[] SNN_IN_FLASH = { {{- vectors.inputs.neuron|list_of -}} };
{% endif %}

/* Every spike of every layer, as (step, layer, neuron). */
static const uint32_t spike_starts[VECTORS + 1] SNN_IN_FLASH = { {{- spike_starts|list_of -}} };
static const index_t spikes[] SNN_IN_FLASH = { {{- spikes|list_of -}} };

/* Over every potential at every step. */
static const uint32_t checksums[VECTORS] SNN_IN_FLASH = { {{- vectors.potential_checksums|list_of -}} };
static const uint32_t overflows[VECTORS] SNN_IN_FLASH = { {{- vectors.overflows|list_of -}} };
static const int16_t classes[VECTORS] SNN_IN_FLASH = { {{- vectors.answers|list_of -}} };
static const uint8_t confidences[{{ "VECTOR_FRAMES" if endless else "VECTORS" }}] SNN_IN_FLASH = { {{- vectors.confidences|list_of -}} };
{% if endless %}
static const int16_t frame_classes[VECTOR_FRAMES] SNN_IN_FLASH = { {{- vectors.by_frame.classes|list_of -}} };
{% for name, values in vectors.sound.items() %}
static const int16_t {{ name }}[] = { {{- values|list_of -}} };
{% endfor %}
{% if bank %}
/* Over the outputs' potentials after each frame of that sound. */
#define SOUND_CHECKSUM {{ vectors.sound_checksum }}u
{% endif %}
{% endif %}
