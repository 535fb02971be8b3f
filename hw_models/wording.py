"""A profile's arithmetic in words."""

from typing import Any

from neurosnn.hw_models.profile import Profile, TableProfile


def _arithmetic(profile: Profile) -> list[str]:
    if isinstance(profile, TableProfile):
        return [
            "u[n] = narrow(Σ W·E[n − m − d] + g·Σ R[n − r]), summed exactly",
            f"W has {profile.weight_format}",
            f"E and R have up to {profile.table_entries} entries of {profile.table_bits} bits",
            f"narrow: {profile.overflow} to {profile.state_bits} bits; a neuron fires when u ≥ threshold",
        ]
    decay = "x − (x >> k), or one toward 0 where that takes nothing"
    if profile.decay == "multiply":
        decay = f"x·({1 << profile.decay_bits} − d) / {1 << profile.decay_bits}, rounded {profile.rounding}"
    fit = {
        name: "{}[{}, {}]".format(getattr(profile, f"{name}_overflow"), *getattr(profile, f"{name}_range"))
        for name in ("current", "potential")
    }
    current = f"i = {fit['current']}(decay(i) + Σ (W << shift))"
    if profile.current_order == "add-then-decay":
        current = f"for each spike i = {fit['current']}(i + (W << shift)); then i = decay(i)"
    resets = {
        "subtract": "v −= threshold",
        "zero": "v = 0",
        "adapt": "a decaying excess on the threshold rises by it",
    }
    return [
        f"decay(x) = {decay}",
        f"W has {profile.weight_format}; shift is {profile.weight_shift_range[0]} to {profile.weight_shift_range[1]}",
        current,
        f"v = {fit['potential']}(decay(v) + i)" + ", with the change fitted first" * profile.clamp_increment,
        f"fire when v {profile.comparison} threshold, and then {resets[profile.reset]}",
        f"spikes per step: {profile.input_spikes_per_step} per input, {profile.hidden_spikes_per_step} per hidden "
        f"neuron, {profile.output_spikes_per_step} per output",
        f"latency: {profile.first_layer_latency_steps} step(s) into the first layer, "
        f"{profile.later_layer_latency_steps} into each later one",
    ]


def describe_profile(profile: Profile) -> dict[str, Any]:
    return {"kind": "profile", "arithmetic": _arithmetic(profile), **profile.model_dump(exclude_none=True)}
