// This model's sizes. Lists by layer have the first layer in their low bits.
`ifndef SNN_CONFIG_VH
`define SNN_CONFIG_VH
{% for title, defines in sections.items() if defines %}

// {{ title }}
{% for name, value in defines.items() %}
{{ "`define SNN_%s %s"|format(name|upper, value)|trim }}
{% endfor %}
{% endfor %}

`endif
