/* A spiking network exported by neurosnn. C99 or C++; no heap, no globals: the caller owns all state.
 *
{% if bank %}
 * Always on:  snn_reset() once; then snn_push_audio() without end, and snn_result() after any frame.
{% elif endless %}
 * Always on:  snn_reset() once; then for each frame snn_push_frame(), SNN_STEPS_PER_FRAME calls of snn_step(), and
 *             snn_result(), without end.
{% else %}
 * Streaming:  snn_reset(); then, for each step, push that step's input and call snn_step(); then snn_result().
{% endif %}
{% if encoder %}
 * One call:   snn_classify() on real values, snn_classify_counts() on a sensor's whole counts, or
 *             snn_classify_features() on int16 features.
 *
 * Define SNN_NO_FLOAT for a part with no FPU: all that remains is integer arithmetic.
{% endif %}
 */
#ifndef SNN_H
#define SNN_H

{% if encoder %}
#include <float.h>
{% endif %}
#include <stdint.h>

{% if encoder %}
#if !defined(SNN_NO_FLOAT) && (DBL_MANT_DIG != 53 || (defined(FLT_EVAL_METHOD) && FLT_EVAL_METHOD == 2))
{% if is_arduino %}
#define SNN_NO_FLOAT /* This board's doubles would round otherwise than the emulator's. */
{% else %}
#error "These doubles round otherwise than the emulator's. Define SNN_NO_FLOAT, or on x87 use -msse2 -mfpmath=sse."
{% endif %}
#endif

{% endif %}
/* On an AVR, constants stay in flash only if they are marked and read as such. */
#ifdef __AVR__
#include <avr/pgmspace.h>
#define SNN_IN_FLASH PROGMEM
#define SNN_READ(value) \
    ((__typeof__((void)0, value))(sizeof(value) == 1 ? pgm_read_byte(&(value)) \
                                  : sizeof(value) == 2 ? pgm_read_word(&(value)) : pgm_read_dword(&(value))))
#else
#define SNN_IN_FLASH
#define SNN_READ(value) (value)
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define SNN_STEPS {{ fixed.steps }} /* of {{ fixed.dt_ms }} ms */
#define SNN_INPUTS {{ fixed.inputs }}
#define SNN_LAYERS {{ layers|length }}
#define SNN_NEURONS {{ fixed.sizes[1:]|sum }}
#define SNN_CLASSES {{ readout.classes|length if readout else 0 }}
#define SNN_NO_ANSWER (-1)
{% if encoder %}
#define SNN_COLUMNS {{ columns|length }}
#define SNN_FEATURES {{ encoder.features }}
#define SNN_FRAMES {{ encoder.frames }}
#define SNN_STEPS_PER_FRAME {{ encoder.steps_per_frame }}
{% if features.frame_period %}
/* Frames must come at this period, as in training: in seconds, if the training data stated its unit. */
#define SNN_FRAME_PERIOD {{ features.frame_period }}
{% endif %}
{% if endless %}
#define SNN_WINDOW_FRAMES {{ readout.window_frames }}
{% endif %}
{% if bank %}
#define SNN_SAMPLE_RATE {{ bank.rate_hz }} /* in Hz */
#define SNN_FRAME_SAMPLES {{ bank.frame_samples }}
{% endif %}
#define SNN_GAP INT32_MIN /* among counts */
{% endif %}

typedef {{ layout.potential_type }} snn_potential_t;

{% if not layout.is_leaky %}
/* Unsigned, so that a partial sum may wrap. The whole sum is proved to fit. */
typedef u{{ layout.potential_type }} snn_sum_t;
typedef struct {
    snn_sum_t slope, potential;
} snn_neuron;
{% endif %}

typedef struct {
{% for field in layout.fields %}
    {{ "snn_neuron" if field.name == "neurons" else field.type }} {{ field.name }}{{ "[%d]"|format(field.count) if field.count }}; /* {{ field.meaning }} */
{% endfor %}
} snn_state;

/* Start a sample from rest. */
void snn_reset(snn_state *state);

{% if layout.is_leaky %}
/* One input spike in the coming step. Returns 0, or -1 if there is no such input or no step left. */
{% else %}
/* One input spike in the coming step. Returns 0, or -1 if there is no such input, no step left, or the input
 * has {{ rings[0].most_spikes }} spike(s) in this step already. */
{% endif %}
int snn_push(snn_state *state, uint32_t input);

/* Run the coming step. Returns 1{{ ", as the run has no end" if endless else " while steps remain, and then 0" }}. */
int snn_step(snn_state *state);
{% if runs_longer and not encoder %}

/* For a sample whose last spike comes at SNN_STEPS or later: make its run as long as the emulator's. */
void snn_lengthen(snn_state *state, uint32_t last_spike_step);
{% endif %}

/* The class {{ "of the latest window" if endless else "so far" }}, or SNN_NO_ANSWER for silence, a tie or a reject. */
int snn_result(const snn_state *state);

/* The probability of that class, from 0 to 100. It is 0 where there is no answer. */
int snn_confidence(const snn_state *state);

/* Layers count from 1 and neurons from 0. These describe the step just run, and give 0 outside the network. */
uint32_t snn_layer_size(uint32_t layer);
uint32_t snn_spikes(const snn_state *state, uint32_t layer, uint32_t neuron);
snn_potential_t snn_potential(const snn_state *state, uint32_t layer, uint32_t neuron);

/* UTF-8, or a null pointer for SNN_NO_ANSWER. */
const char *snn_class_name(int class_index);

/* Whether the weights in memory are those that were exported. */
int snn_weights_intact(void);
{% if encoder %}

/* Give the encoder the next frame, just before every SNN_STEPS_PER_FRAME-th step; a table row is one frame.
 * Returns 0, or -1 {{ "while the frame before it still needs steps." if endless else "at any other time. A series that ends early is simply stepped on without frames." }}
{% if runs_longer %}
 * Each frame beyond SNN_FRAMES makes the run longer.
{% endif %}
 */
int snn_push_frame(snn_state *state, const int16_t features[SNN_FEATURES]);

{% if bank %}
/* Any number of samples of one channel at SNN_SAMPLE_RATE. It runs each frame that they complete, and returns how many. */
uint32_t snn_push_audio(snn_state *state, const int16_t *pcm, uint32_t count);

/* The class of a whole clip, from rest. */
int snn_classify_audio(snn_state *state, const int16_t *pcm, uint32_t count);

{% endif %}
/* A whole sample: `frames` frames of SNN_FEATURES values. More frames than the model can take give no answer. */
int snn_classify_features(snn_state *state, const int16_t *features, uint32_t frames);

/* A count is a column's value times its counts per unit, which are {{ counts_per_unit|unique|join(", ") if counts_per_unit|unique|list|length == 1 else counts_per_unit|join(", ") }} here. A category's count is its position
 * from 0. The features are exactly the emulator's for the value count / counts per unit. */
void snn_scale_counts(const int32_t counts[SNN_COLUMNS], int16_t features[SNN_FEATURES]);

/* A whole sample: `frames` rows of SNN_COLUMNS counts. */
int snn_classify_counts(snn_state *state, const int32_t *counts, uint32_t frames);

#ifndef SNN_NO_FLOAT
/* A column's place in a row, or -1. Case and surrounding spaces do not matter. */
int snn_column(const char *name);

/* The value that stands for a category in a row. For an unseen one that is NaN, which also marks any gap. */
double snn_category(int column, const char *text);

void snn_scale(const double row[SNN_COLUMNS], int16_t features[SNN_FEATURES]);

/* A whole sample: `frames` rows of SNN_COLUMNS real values. */
int snn_classify(snn_state *state, const double *rows, uint32_t frames);
#endif
{% endif %}

#ifdef __cplusplus
}
#endif

#endif
