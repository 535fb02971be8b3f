/* Test vectors: inputs, and what neurosnn's emulator made of them. */
#define VECTORS {{ vectors|length }}

{% if encoder %}
static const uint32_t frame_counts[VECTORS] = { {{- vectors.codes.lengths|list_of -}} };
static const int16_t features[] = { {{- vectors.codes.values|list_of -}} };
#ifndef SNN_NO_FLOAT
#include <math.h>
static const double rows[] = { {{- vectors.rows|doubles -}} };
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
static const uint32_t input_starts[VECTORS + 1] = { {{- vectors.inputs.offsets|list_of -}} };
static const snn_index_t input_steps[] = { {{- vectors.inputs.step|list_of -}} };
static const snn_index_t inputs[] = { {{- vectors.inputs.neuron|list_of -}} };
{% endif %}

/* Every spike of every layer, as (step, layer, neuron). */
static const uint32_t spike_starts[VECTORS + 1] = { {{- spike_starts|list_of -}} };
static const snn_index_t spikes[] = { {{- spikes|list_of -}} };
/* Over every potential at every step. */
static const uint32_t checksums[VECTORS] = { {{- vectors.potential_checksums|list_of -}} };
static const uint32_t overflows[VECTORS] = { {{- vectors.overflows|list_of -}} };
static const int16_t classes[VECTORS] = { {{- vectors.answers|list_of -}} };
