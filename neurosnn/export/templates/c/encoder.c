{% set channels, deltas = encoder.feature|length, encoder.delta_feature|length %}
/* ---- The encoder ---- */

int snn_push_frame(snn_state *state, const int16_t features[SNN_FEATURES])
{
    if (state->frames >= SNN_FRAMES || state->step != state->frames * SNN_STEPS_PER_FRAME) return -1;
    memmove(state->features, features, sizeof state->features);
{% if deltas %}
    if (state->frames == 0)
        for (uint32_t delta = 0; delta < {{ deltas }}; delta++) state->reference[delta] = features[delta_feature[delta]];
{% endif %}
    state->frames++;
    return 0;
}

static void encode_step(snn_state *state)
{
    const int32_t offset = state->step - (state->frames - 1) * SNN_STEPS_PER_FRAME;
    if (offset >= SNN_STEPS_PER_FRAME) return;
{% if channels %}
    for (uint32_t channel = 0; channel < {{ channels }}; channel++) {
        const uint32_t bin = (uint32_t)(state->features[channel_feature[channel]] + INT32_C(32768)) >> {{ encoder.bin_shift }};
        const uint32_t at = ((uint32_t)channel_table[channel] * {{ encoder.tables.shape[1] }} + bin) * {{ encoder.tables.shape[2] }};
        for (uint32_t spike = 0; spike < {{ encoder.tables.shape[2] }}; spike++)
            if (spike_steps[at + spike] == offset) (void)snn_push(state, channel);
    }
{% endif %}
{% if deltas %}
    for (uint32_t delta = 0; delta < {{ deltas }}; delta++) {
        const int32_t change = (int32_t)state->features[delta_feature[delta]] - state->reference[delta];
        const int32_t size = delta_size[delta];
        if (-size < change && change < size) continue;
        state->reference[delta] = (int16_t)(state->reference[delta] + (change < 0 ? -size : size));
        (void)snn_push(state, {{ channels }} + 2 * delta + (change < 0));
    }
{% endif %}
}

static void run_frame(snn_state *state, const int16_t *features)
{
    (void)snn_push_frame(state, features);
    for (int32_t step = 0; step < SNN_STEPS_PER_FRAME; step++) (void)snn_step(state);
}

static int finish(snn_state *state)
{
    while (snn_step(state)) continue;
    return snn_result(state);
}

int snn_classify_features(snn_state *state, const int16_t *features, uint32_t frames)
{
    snn_reset(state);
    for (size_t frame = 0; frame < frames && frame < SNN_FRAMES; frame++) run_frame(state, features + frame * SNN_FEATURES);
    return finish(state);
}

#ifndef SNN_NO_FLOAT
/* Where double has 32 bits, as on AVR, scaling would round differently: define SNN_NO_FLOAT there. */
typedef char double_must_have_64_bits[sizeof(double) == 8 ? 1 : -1];

#define INFINITY_BITS UINT64_C(0x7ff0000000000000)
enum { NO = -32767, YES = 32767 };

/* By its bits, which -ffast-math cannot reason away. */
static int is_gap(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits << 1 > INFINITY_BITS << 1;
}

static int is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

static int same_text(const char *lower_case, const char *text)
{
    while (is_space(*text)) text++;
    for (; *lower_case; lower_case++, text++)
        if (*lower_case != (*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text)) return 0;
    while (is_space(*text)) text++;
    return !*text;
}

int snn_column(const char *name)
{
    for (int column = 0; name && column < SNN_COLUMNS; column++)
        if (same_text(columns[column].name, name)) return column;
    return -1;
}

double snn_category(int column, const char *text)
{
    const uint64_t bits = INFINITY_BITS | UINT64_C(1) << 51;
    double gap;
    if (text && column >= 0 && column < SNN_COLUMNS && columns[column].categories)
        for (int category = 0; category < columns[column].count; category++)
            if (same_text(columns[column].categories[category], text)) return category;
    memcpy(&gap, &bits, sizeof gap);
    return gap;
}

void snn_scale(const double row[SNN_COLUMNS], int16_t features[SNN_FEATURES])
{
    for (const column_t *column = columns; column < columns + SNN_COLUMNS; column++) {
        const int gap = is_gap(*row);
        double value = gap ? column->fill : *row;
        int at = 0;
        row++;
        if (column->categories) {
            for (; at < column->count; at++) *features++ = !gap && value == at ? YES : NO;
            continue;
        }
        if (value < column->knots[0]) value = column->knots[0];
        if (value > column->knots[column->count - 1]) value = column->knots[column->count - 1];
        while (at + 2 < column->count && value >= column->knots[at + 1]) at++;
        *features++ = (int16_t)(column->codes[at] + (int32_t)((value - column->knots[at]) * column->slopes[at]));
        if (column->flags_gaps) *features++ = gap ? YES : NO;
    }
}

int snn_classify(snn_state *state, const double *rows, uint32_t frames)
{
    snn_reset(state);
    for (size_t frame = 0; frame < frames && frame < SNN_FRAMES; frame++) {
        snn_scale(rows + frame * SNN_COLUMNS, state->features);
        run_frame(state, state->features);
    }
    return finish(state);
}
#endif
