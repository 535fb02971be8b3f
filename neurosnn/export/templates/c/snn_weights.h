/* Weights by (row, neuron), row-major. Real weight = integer * step.
{% if profile.weight_bits < 8 %}
 * Packed: {{ profile.weight_bits }}-bit two's-complement fields, from the low bit of the first byte up.
{% endif %}
 */
{% for layer in layers %}

/* {{ layer.fixed.rows }} rows x {{ layer.fixed.size }} neurons, step {{ layer.fixed.weight_step }} */
static const {{ weight_type }} weights{{ layer.number }}[] = { {{- layer.weights|list_of -}} };
{% endfor %}
