{% from "c/macros.jinja" import at %}
{% macro limit(name, index) %}(uint32_t){{ at(name, layout.arrays[name], index) }}{% endmacro %}
/* ---- None of these: the input must move as its class did in training ---- */

/* The loss is rounded up, so that a sum reaches zero. */
#define LEAKED(sum) ((sum) - (((sum) + {{ 2 ** movement.shift - 1 }}u) >> {{ movement.shift }}))

static ALWAYS_INLINED uint32_t magnitude(int32_t value)
{
    return (uint32_t)(value < 0 ? -value : value);
}

static void follow_movement(snn_state *state, const int16_t *features)
{
    uint64_t roughness = LEAKED(state->roughness);
    for (uint32_t index = 0; index < SNN_FEATURES; index++) {
        int16_t *earlier = state->earlier + 2 * index;
        if (!state->frames) earlier[0] = earlier[1] = features[index];
        const int32_t change = (int32_t)features[index] - earlier[0];
        state->movement[index] = LEAKED(state->movement[index]) + magnitude(change);
        roughness += magnitude(change - ((int32_t)earlier[0] - earlier[1]));
        earlier[1] = earlier[0];
        earlier[0] = features[index];
    }
    state->roughness = roughness;
}

static int moves_like(const snn_state *state, uint32_t class_index)
{
    uint64_t total = 0;
    for (uint32_t index = 0; index < SNN_FEATURES; index++) {
        const uint32_t movement = state->movement[index], at = class_index * SNN_FEATURES + index;
        const uint32_t least = {{ limit("least_movement", "at") }}, most = {{ limit("most_movement", "at") }};
        (void)at;
        if (movement < least || movement > most) return 0;
        total += movement;
    }
    return {{ roughness_unit }} * state->roughness <= {{ limit("roughest", "class_index") }} * total;
}
