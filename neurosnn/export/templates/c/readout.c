{% from "c/macros.jinja" import at, potential %}
{% if readout %}
/* ---- The readout: {{ readout.kind }} ---- */

typedef {{ "snn_potential_t" if readout.needs_peaks else "int64_t" }} score_t;

{% if readout.kind != "window" %}
static void score_step(snn_state *state)
{
{% if not readout.needs_peaks %}
    const int32_t step = state->step - 1;
{% endif %}
    for (uint32_t index = 0; index < SNN_CLASSES; index++) {
{% if readout.needs_peaks %}
        const snn_potential_t potential = {{ potential(layers[-1], "index") }};
        if (potential > state->peak[index]) state->peak[index] = potential;
{% else %}
        const int32_t spikes = (int32_t)snn_spikes(state, SNN_LAYERS, {{ "0" if readout.kind == "template" else "index" }});
{% endif %}
{% if readout.kind in ("first-spike", "count") %}
        if (!state->count[index]) state->first[index] = step;
        state->count[index] += spikes;
{% elif readout.kind in ("template", "correlation") %}
        state->matched[index] += (int64_t)spikes * {{ at("match", layout.arrays.match, "index * SNN_STEPS + (uint32_t)step") }};
{% endif %}
{% if readout.kind == "correlation" %}
        const int32_t reach = {{ readout.overlap|length }};
        uint8_t *recent = state->recent + index * reach;
        recent[step % reach] = (uint8_t)spikes;
        for (int32_t age = 0; spikes && age <= step && age < reach; age++)
            state->self_overlap[index] += (int64_t)(age ? 2 : 1) * spikes * recent[(step - age) % reach] * {{ at("overlap", layout.arrays.overlap, "age") }};
{% endif %}
    }
}
{% endif %}

{% if readout.kind == "correlation" %}
static int64_t square_root(int64_t value)
{
    int64_t root = 0;
    for (int64_t bit = INT64_C(1) << 30; bit; bit >>= 1)
        if ((root + bit) * (root + bit) <= value) root += bit;
    return root;
}

{% endif %}
static score_t score_of(const snn_state *state, int index)
{
{% if endless %}
    return {{ potential(layers[-1], "index") }};
{% elif readout.needs_peaks %}
    return state->peak[index];
{% elif readout.kind == "first-spike" %}
    return state->count[index] ? state->steps - state->first[index] : 0;
{% elif readout.kind == "count" %}
    return state->count[index] ? (int64_t)state->count[index] * (state->steps + 1) + state->steps - state->first[index] : 0;
{% elif readout.kind == "template" %}
    return state->matched[index];
{% else %}
    const int64_t root = square_root(state->self_overlap[index] << 8);
    return (state->matched[index] << 10) / (root ? root : 1);
{% endif %}
}

{% if bank %}
static score_t peak_of(const snn_state *state, int index)
{
    return state->peak[index];
}

{% endif %}
static ALWAYS_INLINED int winner_of(const snn_state *state, score_t (*scored)(const snn_state *, int))
{
    score_t best = 0, second = 0;
    int winner = SNN_NO_ANSWER;
    for (int index = 0; index < SNN_CLASSES; index++) {
        const score_t score = scored(state, index);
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
{% if least_score > 1 %}
    if (best < {{ least_score }}) return SNN_NO_ANSWER;
{% endif %}
    return best > second ? winner : SNN_NO_ANSWER;
}

int snn_result(const snn_state *state)
{
{% if readout.kind == "window" %}
    const int winner = state->frames < SNN_WINDOW_FRAMES ? SNN_NO_ANSWER : winner_of(state, score_of);
    return {{ "winner != SNN_NO_ANSWER && moves_like(state, (uint32_t)winner) ? winner : SNN_NO_ANSWER" if movement else "winner" }};
{% else %}
    return winner_of(state, score_of);
{% endif %}
}

/* The softmax of the scores, with powers of two in place of powers of e. */
int snn_confidence(const snn_state *state)
{
    const int winner = snn_result(state);
    const int64_t scale = (INT64_C({{ confidence.per_step }}) * {{ 0 if endless else "state->steps" }} + INT64_C({{ confidence.constant }})) / 100;
    const uint64_t divisor = scale > 1 ? (uint64_t)scale : 1;
    uint32_t total = 0;
    if (winner == SNN_NO_ANSWER) return 0;
    for (int index = 0; index < SNN_CLASSES; index++) {
        const uint64_t lead = (uint64_t)((int64_t)score_of(state, winner) - score_of(state, index));
        const uint64_t below = ((lead << 10) + divisor / 2) / divisor;
        if (below < {{ 16 * shares|length }}) total += SNN_READ(shares[below % {{ shares|length }}]) >> below / {{ shares|length }};
    }
    return (int)((UINT32_C({{ 100 * shares[0] }}) + total / 2) / total);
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

int snn_confidence(const snn_state *state)
{
    (void)state;
    return 0;
}

const char *snn_class_name(int class_index)
{
    (void)class_index;
    return NULL;
}
{% endif %}
