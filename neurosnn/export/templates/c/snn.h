/* A spiking network exported by neurosnn. C99; no heap, no globals: the caller owns all state.
 *
 * Streaming:  snn_reset(); then, for each step, push that step's input and call snn_step(); then snn_result().
{% if encoder %}
 * One call:   snn_classify() on raw values, or snn_classify_features() on int16 features.
 *
 * Define SNN_NO_FLOAT for a part with no FPU: all that remains is integer arithmetic.
{% endif %}
 */
#ifndef SNN_H
#define SNN_H

#include <stdint.h>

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
{% endif %}
{% if profile.engine == "table" and encoder %}

/* The most input spikes that can matter at one time, proved from the encoder's tables. */
#define SNN_QUEUE {{ queue_entries }}
{% elif profile.engine == "table" %}

/* The most input spikes that can matter at one time. This is enough for one spike per input and step; define a
 * smaller number, the same in every file, if your input is sparser. */
#ifndef SNN_QUEUE
#define SNN_QUEUE {{ queue_entries }}
#endif
{% endif %}

typedef {{ potential_type }} snn_potential_t;
typedef {{ index_type }} snn_index_t;

typedef struct {
    int32_t step;       /* steps done */
    uint32_t overflows; /* times that a value did not fit its register */
    snn_potential_t potential[SNN_NEURONS];
{% if profile.engine == "table" %}
    uint32_t history[{{ ring_cells }}]; /* recent spikes, a bit each */
    uint32_t queue_start, queue_length;
    struct {
        snn_index_t step, input;
    } queue[SNN_QUEUE];
{% else %}
    int32_t current[SNN_NEURONS];
{% if profile.adapts %}
    int32_t adaptation[SNN_NEURONS];
{% endif %}
    uint8_t history[{{ ring_cells }}]; /* recent spike counts */
{% endif %}
{% if encoder %}
    int32_t frames;                 /* frames pushed */
    int16_t features[SNN_FEATURES]; /* the latest frame */
{% if encoder.delta_feature|length %}
    int16_t reference[{{ encoder.delta_feature|length }}];
{% endif %}
{% endif %}
{% if readout %}
    int64_t score[SNN_CLASSES];
{% if readout.kind == "correlation" %}
    int64_t self_overlap[SNN_CLASSES];
    uint8_t recent[SNN_CLASSES][{{ readout.overlap|length }}];
{% endif %}
{% endif %}
} snn_state;

/* Start a sample from rest. */
void snn_reset(snn_state *state);

/* One input spike in the coming step. Returns 0, or -1 if there is no such input, no step left or no room. */
int snn_push(snn_state *state, uint32_t input);

/* Run the coming step. Returns 1 while steps remain, and then 0. */
int snn_step(snn_state *state);

/* The class so far, or SNN_NO_ANSWER for silence, a tie or a reject. */
int snn_result(const snn_state *state);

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
 * Returns 0, or -1 at any other time. A series that ends early is simply stepped on without frames. */
int snn_push_frame(snn_state *state, const int16_t features[SNN_FEATURES]);

/* A whole sample: `frames` frames of SNN_FEATURES values. */
int snn_classify_features(snn_state *state, const int16_t *features, uint32_t frames);

#ifndef SNN_NO_FLOAT
/* A column's place in a row, or -1. Case and surrounding spaces do not matter. */
int snn_column(const char *name);

/* The value that stands for a category in a row. For an unseen one that is NaN, which also marks any gap. */
double snn_category(int column, const char *text);

void snn_scale(const double row[SNN_COLUMNS], int16_t features[SNN_FEATURES]);

/* A whole sample: `frames` rows of SNN_COLUMNS raw values. */
int snn_classify(snn_state *state, const double *rows, uint32_t frames);
#endif
{% endif %}

#ifdef __cplusplus
}
#endif

#endif
