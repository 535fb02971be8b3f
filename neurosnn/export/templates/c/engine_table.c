{% set narrows = profile.state_bits < (32 if potential_type == "int32_t" else 64) %}
/* ---- The lookup-table engine: u = narrow(sum of W * E[age - delay] + g * sum of R[age]) ---- */

static int32_t table_at(const table_t *table, int32_t age)
{
    return age < table->span ? table->entries[age >> table->hold_shift] : 0;
}

static uint32_t spikes_at(const snn_state *state, uint32_t level, int32_t step, uint32_t neuron)
{
    return state->history[ring_at(level, step) + neuron / 32] >> neuron % 32 & 1u;
}

/* The first neuron from `neuron` on whose bit is set, or `size`. */
static uint32_t next_spike(const uint32_t *bits, uint32_t neuron, uint32_t size)
{
    while (neuron < size) {
        uint32_t rest = bits[neuron / 32] >> neuron % 32;
        if (rest) {
            for (; !(rest & 1u); rest >>= 1) neuron++;
            return neuron;
        }
        neuron = (neuron | 31u) + 1;
    }
    return size;
}

static void add_spike(const layer_t *layer, snn_potential_t *sums, uint32_t source, int32_t age)
{
    for (uint32_t link = layer->first[source]; link < layer->first[source + 1]; link++) {
        const uint32_t row = layer->links[link];
        const int32_t elapsed = age - (int32_t)layer->delays[row];
        const int32_t value = elapsed >= layer->latency ? table_at(&layer->kernel, elapsed) : 0;
        if (!value) continue;
        for (uint32_t neuron = 0; neuron < layer->size; neuron++)
            sums[neuron] += weight_at(layer, row * layer->size + neuron) * value;
    }
}
{% if narrows %}

static snn_potential_t narrow(snn_state *state, snn_potential_t sum)
{
    const snn_potential_t highest = {{ profile.state_format.highest }}, lowest = -highest - 1;
    if (lowest <= sum && sum <= highest) return sum;
    state->overflows++;
{% if profile.overflow == "wrap" %}
    return (snn_potential_t)(((uint64_t)sum - (uint64_t)lowest) & (2 * (uint64_t)highest + 1)) + lowest;
{% else %}
    return sum > highest ? highest : lowest;
{% endif %}
}
{% endif %}

static void step_layer(snn_state *state, uint32_t level)
{
    const layer_t *layer = &layers[level - 1];
    const int32_t now = state->step;
    snn_potential_t *sums = state->potential + layer->first_neuron;
    uint32_t *fired = state->history + ring_at(level, now);
    uint32_t seen[{{ rings|map(attribute="width")|max }}] = {0}, blocked[{{ rings|map(attribute="width")|max }}] = {0};

    memset(sums, 0, layer->size * sizeof *sums);
    add_spike(layer, sums, layer->sources, now);
    if (level == 1) {
        for (uint32_t entry = 0; entry < state->queue_length; entry++) {
            const uint32_t at = (state->queue_start + entry) % SNN_QUEUE;
            add_spike(layer, sums, state->queue[at].input, now - (int32_t)state->queue[at].step);
        }
    } else {
        for (int32_t age = 0; age <= now && age < rings[level - 1].depth; age++) {
            const uint32_t *bits = state->history + ring_at(level - 1, now - age), size = layer->sources;
            for (uint32_t source = next_spike(bits, 0, size); source < size; source = next_spike(bits, source + 1, size))
                add_spike(layer, sums, source, age);
        }
    }

    for (int32_t age = 1; age <= now && age < rings[level].depth; age++) {
        const uint32_t *bits = state->history + ring_at(level, now - age), size = layer->size;
        for (uint32_t neuron = next_spike(bits, 0, size); neuron < size; neuron = next_spike(bits, neuron + 1, size)) {
            const uint32_t bit = (uint32_t)1 << neuron % 32;
            if (!(layer->latest_only && seen[neuron / 32] & bit))
                sums[neuron] += layer->refractory_gain * table_at(&layer->refractory, age);
            seen[neuron / 32] |= bit;
            if (age < layer->blocked_steps) blocked[neuron / 32] |= bit;
        }
    }

    memset(fired, 0, rings[level].width * sizeof *fired);
    for (uint32_t neuron = 0; neuron < layer->size; neuron++) {
{% if narrows %}
        sums[neuron] = narrow(state, sums[neuron]);
{% endif %}
        if (layer->spiking && sums[neuron] >= layer->threshold)
            fired[neuron / 32] |= (uint32_t)1 << neuron % 32 & ~blocked[neuron / 32];
    }
}

static void forget_inputs(snn_state *state)
{
    while (state->queue_length && state->step - (int32_t)state->queue[state->queue_start].step >= rings[0].depth) {
        state->queue_start = (state->queue_start + 1) % SNN_QUEUE;
        state->queue_length--;
    }
}

int snn_push(snn_state *state, uint32_t input)
{
    const uint32_t at = (state->queue_start + state->queue_length) % SNN_QUEUE;
    if (input >= SNN_INPUTS || state->step >= SNN_STEPS || state->queue_length == SNN_QUEUE) return -1;
    state->queue[at].step = (snn_index_t)state->step;
    state->queue[at].input = (snn_index_t)input;
    state->queue_length++;
    return 0;
}
