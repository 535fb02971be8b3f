/* Weights by (row, neuron), with the rows in the order of the taps. Real weight = integer * step.
{% if packing %}
 * Each has {{ packing.excess }} added and takes {{ profile.weight_bits }} bits. From the low bits up, the low half of a word holds even
 * neurons and the high half the odd ones.
{% endif %}
 */
{% for layer in layers %}

/* {{ layer.fixed.rows }} rows x {{ layer.fixed.size }} neurons, step {{ layer.fixed.weight_step }} */
static const {{ layer.weights.type }} weights{{ layer.number }}[] SNN_IN_FLASH = { {{- layer.weights.values|words if layer.packing else layer.weights.values|list_of -}} };
{% endfor %}
