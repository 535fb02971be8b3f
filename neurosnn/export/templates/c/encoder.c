{% from "c/macros.jinja" import at %}
{% set lists, deltas = layout.spike_lists, encoder.delta_feature|length %}
{% macro stored(name, index) %}{{ at(name, layout.arrays[name], index) }}{% endmacro %}
{% set may_be_full = (layout.is_leaky or rings[0].cell_bits > 1)|int %}
/* ---- The encoder ---- */

{% if not endless %}
#define MOST_FRAMES {{ encoder.frames + (longest_steps - fixed.steps) // encoder.steps_per_frame if runs_longer else "SNN_FRAMES" }}
{% endif %}

int snn_push_frame(snn_state *state, const int16_t features[SNN_FEATURES])
{
    const uint32_t now = (uint32_t)state->step;
{% if endless %}
    if (state->steps_due) return -1;
{% else %}
    if (state->frames >= MOST_FRAMES || state->step != state->frames * SNN_STEPS_PER_FRAME) return -1;
{% endif %}
{% if movement %}
    follow_movement(state, features);
{% endif %}
{% if lists.runs and layout.arrays.spike_entries.constant != 0 %}
    for (uint32_t run = 0; run < {{ lists.runs|length }}; run++) {
        const uint32_t bin = (uint32_t)(features[{{ stored("run_feature", "run") }}] + INT32_C(32768)) >> {{ encoder.bin_shift }};
        const uint32_t count = {{ stored("run_entries_per_bin", "run") }}, first = {{ stored("run_first_entry", "run") }} + bin * count;
        const uint32_t channel = {{ stored("run_first_channel", "run") }};
        for (uint32_t at = first; at != first + count; at++) {
            uint32_t entry = {{ stored("spike_entries", "at") }};
            if (!entry--) break;
            (void)file_input(state, now + (entry >> {{ lists.channel_bits }}), channel + (entry & {{ 2 ** lists.channel_bits - 1 }}u), {{ may_be_full }});
        }
    }
{% elif not deltas %}
    (void)now;
    (void)features;
{% endif %}
{% if deltas %}
    for (uint32_t delta = 0; delta < {{ deltas }}; delta++) {
        const int32_t code = features[{{ stored("delta_feature", "delta") }}], size = {{ stored("delta_size", "delta") }};
        int32_t reference = state->frames ? state->reference[delta] : code;
        for (uint32_t step = 0; step < SNN_STEPS_PER_FRAME && (code - reference >= size || reference - code >= size); step++) {
            (void)file_input(state, now + step, {{ encoder.feature|length }} + 2 * delta + (code < reference), {{ may_be_full }});
            reference += code < reference ? -size : size;
        }
        state->reference[delta] = (int16_t)reference;
    }
{% endif %}
{% if endless %}
    state->steps_due = SNN_STEPS_PER_FRAME;
    if (state->frames < SNN_FRAMES) state->frames++;
{% else %}
    if (++state->frames > SNN_FRAMES) state->steps += SNN_STEPS_PER_FRAME;
{% endif %}
    return 0;
}

static void run_frame(snn_state *state, const int16_t *features)
{
    (void)snn_push_frame(state, features);
    for (int32_t step = 0; step < SNN_STEPS_PER_FRAME; step++) (void)snn_step(state);
}

static int finish(snn_state *state)
{
{% if bank %}
    /* A clip passes through the network, and its class is that of the highest peak. */
    for (int32_t step = state->frames * SNN_STEPS_PER_FRAME; step < SNN_STEPS; step++) (void)snn_step(state);
    return winner_of(state, peak_of);
{% else %}
{% if not endless %}
    while (snn_step(state)) continue;
{% endif %}
    return snn_result(state);
{% endif %}
}

int snn_classify_features(snn_state *state, const int16_t *features, uint32_t frames)
{
    snn_reset(state);
{% if not endless %}
    if (frames > MOST_FRAMES) return SNN_NO_ANSWER;
{% endif %}
    for (; frames; frames--, features += SNN_FEATURES) run_frame(state, features);
    return finish(state);
}
