{% macro classify(name, type, rows, scale, is_gap) %}
int {{ name }}(snn_state *state, const {{ type }} *{{ rows }}, uint32_t frames)
{
    int16_t features[SNN_FEATURES];
{% if features.kind in ("series", "audio") %}
    /* Frames of nothing but gaps at the end are padding. */
    size_t values = (size_t)frames * SNN_COLUMNS;
    while (values && {{ is_gap }}) values--;
    frames = (uint32_t)((values + SNN_COLUMNS - 1) / SNN_COLUMNS);
{% endif %}
    snn_reset(state);
{% if not endless %}
    if (frames > MOST_FRAMES) return SNN_NO_ANSWER;
{% endif %}
    for (; frames; frames--, {{ rows }} += SNN_COLUMNS) {
        {{ scale }}({{ rows }}, features);
        run_frame(state, features);
    }
    return finish(state);
}
{% endmacro %}
/* ---- From a sensor's counts to features ---- */

enum { NO = -32767, YES = 32767 };

static int16_t code_of_count(const segment_t *segment, uint32_t candidates, int32_t count)
{
    while (candidates > 1) {
        const uint32_t half = candidates / 2;
        if (SNN_READ(segment[half].first) <= count) segment += half;
        candidates -= half;
    }
    const uint32_t above = (uint32_t)count - (uint32_t)SNN_READ(segment->first);
    const uint64_t fraction =
        (uint64_t)above * SNN_READ(segment->high) + ((uint64_t)above * SNN_READ(segment->low) >> 32) + SNN_READ(segment->offset);
    return (int16_t)(SNN_READ(segment->code) + (int32_t)(above * SNN_READ(segment->whole) + (uint32_t)(fraction >> 32)));
}

void snn_scale_counts(const int32_t counts[SNN_COLUMNS], int16_t features[SNN_FEATURES])
{
    for (const count_column_t *column = count_columns; column != count_columns + SNN_COLUMNS; column++) {
        const int32_t count = *counts++, width = SNN_READ(column->features);
        const uint32_t candidates = SNN_READ(column->segments);
        if (!candidates) {
            for (int32_t category = 0; category < width; category++) *features++ = count == category ? YES : NO;
            continue;
        }
        if (count == SNN_GAP) *features++ = SNN_READ(column->gap_code);
        else *features++ = code_of_count(segments + SNN_READ(column->first_segment), candidates, count);
        if (width == 2) *features++ = count == SNN_GAP ? YES : NO;
    }
}

{{ classify("snn_classify_counts", "int32_t", "counts", "snn_scale_counts", "counts[values - 1] == SNN_GAP") }}
#ifndef SNN_NO_FLOAT
/* ---- From real values and text to features ---- */

#define INFINITY_BITS UINT64_C(0x7ff0000000000000)

static double from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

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
    const int is_known = text && column >= 0 && column < SNN_COLUMNS && columns[column].categories;
    const int category = is_known ? find_category(&columns[column], trimmed(text)) : -1;
    return category < 0 ? from_bits(INFINITY_BITS | UINT64_C(1) << 51) : category;
}

static int16_t code_of_value(const column_t *column, double value)
{
    const double lowest = from_bits(column->knots[0]), highest = from_bits(column->knots[column->count - 1]);
    int at = 0;
    value = value < lowest ? lowest : value > highest ? highest : value;
    while (at + 2 < column->count && value >= from_bits(column->knots[at + 1])) at++;
    return (int16_t)(column->codes[at] + (int32_t)((value - from_bits(column->knots[at])) * from_bits(column->slopes[at])));
}

void snn_scale(const double row[SNN_COLUMNS], int16_t features[SNN_FEATURES])
{
    for (const column_t *column = columns; column < columns + SNN_COLUMNS; column++) {
        const double value = *row++;
        const int gap = is_gap(value);
        if (column->categories) {
            for (int category = 0; category < column->count; category++) *features++ = !gap && value == category ? YES : NO;
            continue;
        }
        *features++ = gap ? column->gap_code : code_of_value(column, value);
        if (column->flags_gaps) *features++ = gap ? YES : NO;
    }
}

{{ classify("snn_classify", "double", "rows", "snn_scale", "is_gap(rows[values - 1])") }}#endif
