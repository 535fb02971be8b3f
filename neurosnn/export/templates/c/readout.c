{% if readout %}
/* ---- The readout: {{ readout.kind }} ---- */

static void score_step(snn_state *state)
{
    const int32_t step = state->step - 1;
    for (uint32_t index = 0; index < SNN_CLASSES; index++) {
        int64_t *score = state->score + index;
{% if readout.kind == "peak" %}
        const snn_potential_t potential = snn_potential(state, SNN_LAYERS, index);
        if (step == 0 || potential > *score) *score = potential;
{% else %}
        const int64_t spikes = snn_spikes(state, SNN_LAYERS, {{ "0" if readout.kind == "template" else "index" }});
{% endif %}
{% if readout.kind in ("first-spike", "count") %}
        if (spikes && !*score) *score = SNN_STEPS - step;
{% endif %}
{% if readout.kind == "count" %}
        *score += spikes * (SNN_STEPS + INT32_C(1));
{% endif %}
{% if readout.kind in ("template", "correlation") %}
        *score += spikes * match[index * SNN_STEPS + (uint32_t)step];
{% endif %}
{% if readout.kind == "correlation" %}
        const int32_t reach = {{ readout.overlap|length }};
        state->recent[index][step % reach] = (uint8_t)spikes;
        for (int32_t age = 0; spikes && age <= step && age < reach; age++)
            state->self_overlap[index] += (age ? 2 : 1) * spikes * state->recent[index][(step - age) % reach] * overlap[age];
{% endif %}
    }
}
{% if readout.kind == "correlation" %}

static int64_t square_root(int64_t value)
{
    int64_t root = 0;
    for (int64_t bit = INT64_C(1) << 30; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= value) root += bit;
    return root;
}
{% endif %}

int snn_result(const snn_state *state)
{
    int64_t best = 0, second = 0;
    int winner = SNN_NO_ANSWER;
    for (int index = 0; index < SNN_CLASSES; index++) {
{% if readout.kind == "correlation" %}
        const int64_t root = square_root(state->self_overlap[index] << 8);
        const int64_t score = (state->score[index] << 10) / (root ? root : 1);
{% else %}
        const int64_t score = state->score[index];
{% endif %}
        if (score > best) {
            second = best;
            best = score;
            winner = index;
        } else if (score > second) {
            second = score;
        }
    }
{% if readout.kind == "correlation" and (readout.floor or readout.margin) %}
    if (best < (second > {{ readout.floor }} ? second : {{ readout.floor }}) + {{ readout.margin }}) return SNN_NO_ANSWER;
{% endif %}
    return best > second ? winner : SNN_NO_ANSWER;
}

const char *snn_class_name(int class_index)
{
    return class_index >= 0 && class_index < SNN_CLASSES ? class_names[class_index] : NULL;
}
{% else %}
/* ---- This model has no readout: its result is its spikes ---- */

int snn_result(const snn_state *state)
{
    (void)state;
    return SNN_NO_ANSWER;
}

const char *snn_class_name(int class_index)
{
    (void)class_index;
    return NULL;
}
{% endif %}
