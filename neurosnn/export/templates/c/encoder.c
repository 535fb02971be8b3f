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

/* Text without the spaces around it. */
typedef struct {
    const char *start, *end;
} span_t;

static span_t trimmed(const char *text)
{
    span_t span;
    while (is_space(*text)) text++;
    span.start = text;
    span.end = text + strlen(text);
    while (span.end > span.start && is_space(span.end[-1])) span.end--;
    return span;
}

static int lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static int same_text(const char *known, span_t text, int in_any_case)
{
    for (; *known && text.start < text.end; known++, text.start++)
        if (in_any_case ? lower_case(*known) != lower_case(*text.start) : *known != *text.start) return 0;
    return !*known && text.start == text.end;
}

int snn_column(const char *name)
{
    for (int column = 0; name && column < SNN_COLUMNS; column++)
        if (same_text(columns[column].name, trimmed(name), 1)) return column;
    return -1;
}

/* digits * 10^exponent, with no zero at the end of the digits. Those past the fifteenth are rounded off. */
typedef struct {
    int64_t digits;
    long exponent;
} decimal_t;

static int is_digit(const char *at, span_t text)
{
    return at < text.end && *at >= '0' && *at <= '9';
}

/* Whether the text is a number such as 2, 2.0, 2,00 or 2.0e+00. Codes such as 007, +2 and 2E5 are not. */
static int read_decimal(span_t text, decimal_t *number)
{
    const char *at = text.start + (*text.start == '+' || *text.start == '-');
    const char *first = at;
    int has_point = 0, is_plain = 1, significant = 0;
    number->digits = number->exponent = 0;
    if (!is_digit(at, text)) return 0;
    for (; is_digit(at, text) || (at < text.end && *at == '.' && !has_point); at++) {
        if (*at == '.') {
            has_point = 1;
        } else if (significant < 15) {
            number->digits = 10 * number->digits + (*at - '0');
            number->exponent -= has_point;
            significant += number->digits != 0;
        } else {
            number->digits += significant++ == 15 && *at >= '5';
            number->exponent += !has_point;
        }
    }
    span_t rest = {at, text.end};
    if (!has_point && (same_text(",0", rest, 0) || same_text(",00", rest, 0))) {
        at = text.end;
        is_plain = 0;
    } else if (at + 1 < text.end && lower_case(*at) == 'e' && (has_point || at[1] == '+' || at[1] == '-')) {
        const int sign = at[1] == '-' ? -1 : 1;
        long power = 0;
        at += 1 + (at[1] == '+' || at[1] == '-');
        if (!is_digit(at, text)) return 0;
        for (; is_digit(at, text) && power < 1000; at++) power = 10 * power + (*at - '0');
        number->exponent += sign * power;
        is_plain = 0;
    }
    if (at != text.end) return 0;
    if (is_plain && !has_point && (*text.start == '+' || significant > 15 || (*first == '0' && text.end - text.start > 1))) return 0;
    for (; number->digits && number->digits % 10 == 0; number->digits /= 10) number->exponent++;
    if (!number->digits) number->exponent = 0;
    if (*text.start == '-') number->digits = -number->digits;
    return 1;
}

static int same_category(const char *known, span_t text)
{
    decimal_t ours, theirs;
    if (read_decimal(trimmed(known), &ours) && read_decimal(text, &theirs))
        return ours.digits == theirs.digits && ours.exponent == theirs.exponent;
    return same_text(known, text, 1);
}

static int find_category(const column_t *column, span_t text)
{
    static const char *const gap_words[] = { {{- gap_words|map("string")|join(", ") -}} };
    for (int category = 0; category < column->count; category++)
        if (same_text(column->categories[category], text, 0)) return category;
    for (size_t word = 0; word < sizeof gap_words / sizeof *gap_words; word++)
        if (same_text(gap_words[word], text, 0)) return -1;
    for (int category = 0; category < column->count; category++)
        if (same_category(column->categories[category], text)) return category;
    return -1;
}

double snn_category(int column, const char *text)
{
    const uint64_t bits = INFINITY_BITS | UINT64_C(1) << 51;
    const int is_known = text && column >= 0 && column < SNN_COLUMNS && columns[column].categories;
    const int category = is_known ? find_category(&columns[column], trimmed(text)) : -1;
    double gap;
    memcpy(&gap, &bits, sizeof gap);
    return category < 0 ? gap : category;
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
{% if features.kind == "series" %}
    /* Frames of nothing but gaps at the end are padding. */
    size_t values = (size_t)frames * SNN_COLUMNS;
    while (values && is_gap(rows[values - 1])) values--;
    frames = (uint32_t)((values + SNN_COLUMNS - 1) / SNN_COLUMNS);
{% endif %}
    snn_reset(state);
    for (size_t frame = 0; frame < frames && frame < SNN_FRAMES; frame++) {
        snn_scale(rows + frame * SNN_COLUMNS, state->features);
        run_frame(state, state->features);
    }
    return finish(state);
}
#endif
