// Classifies one sample each second, and prints the answer.
#include <snn.h>

static snn_state state;

{% if encoder %}
// Put your sensors' readings into `counts`, in the order of the columns. These are made up.
static void readSensors(int32_t counts[SNN_COLUMNS]) {
{% for entry in columns %}
  counts[{{ loop.index0 }}] = {{ counts[0][loop.index0]|whole }};  // {{ entry.name|comment }}
{% endfor %}
}

static void runSample() {
  snn_reset(&state);
  for (uint32_t frame = 0; frame < SNN_FRAMES; frame++) {
    int32_t counts[SNN_COLUMNS];
    int16_t features[SNN_FEATURES];
{% if features.kind == "series" %}
    // Wait here until the next frame is due, so that the rate is that of the training data.
{% endif %}
    readSensors(counts);
    snn_scale_counts(counts, features);
    snn_push_frame(&state, features);
    for (uint32_t step = 0; step < SNN_STEPS_PER_FRAME; step++) snn_step(&state);
  }
  while (snn_step(&state)) {}
}
{% else %}
// Push your own spikes here. These are made up: one in each step, going round the inputs.
static void runSample() {
  snn_reset(&state);
  do {
    snn_push(&state, (uint32_t)state.step % SNN_INPUTS);
  } while (snn_step(&state));
}
{% endif %}

void setup() {
  Serial.begin(9600);
}

void loop() {
  runSample();
  const int answer = snn_result(&state);
  Serial.print(answer == SNN_NO_ANSWER ? "no answer" : snn_class_name(answer));
  Serial.print(' ');
  Serial.print(snn_confidence(&state));
  Serial.println('%');
  delay(1000);
}
