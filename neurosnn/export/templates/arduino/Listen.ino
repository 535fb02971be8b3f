// Listens without end, and prints the answer whenever it changes.
#include <snn.h>

static snn_state state;
static int latest = SNN_NO_ANSWER;

{% if bank %}
// Put the next samples from your microphone into `pcm`, at SNN_SAMPLE_RATE. These are silence.
static void runFrame() {
  static int16_t pcm[SNN_FRAME_SAMPLES];
  snn_push_audio(&state, pcm, SNN_FRAME_SAMPLES);
}
{% else %}
// Wait until the next frame is due, and put your sensors' readings into `counts`. These are made up.
static void runFrame() {
  int32_t counts[SNN_COLUMNS];
  int16_t features[SNN_FEATURES];
{% for entry in columns %}
  counts[{{ loop.index0 }}] = {{ counts[0][loop.index0]|whole }};  // {{ entry.name|comment }}
{% endfor %}
  snn_scale_counts(counts, features);
  snn_push_frame(&state, features);
  for (uint32_t step = 0; step < SNN_STEPS_PER_FRAME; step++) snn_step(&state);
}
{% endif %}

void setup() {
  Serial.begin(9600);
  snn_reset(&state);
}

void loop() {
  runFrame();
  const int answer = snn_result(&state);
  if (answer != latest) Serial.println(answer == SNN_NO_ANSWER ? "no answer" : snn_class_name(answer));
  latest = answer;
}
