"""Profiles and their capacities."""

import pytest
from inputs import SPEC

import neurosnn
from neurosnn import (
    NeurosnnError,
    Spec,
    SpikeTimes,
)


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ("weight_bits = 17", "weight_bits: should be less than or equal to 16, not 17"),
        ("stat_bits = 12", "did you mean 'state_bits'"),
        ("[limits]\ninput = 3", "did you mean 'inputs'"),
        ("base = 'lut9'", "did you mean 'lut8'"),
        ("engine = 'recursive'", "is required"),
        ("kernel_table = [0, 5000]", "do not fit 12 bits"),
        ("base = 'loihi'\ncurrent_range = [-5, 5]", "power of two"),
        ("base = 'xylo-imu'\nweight_bits = 9", "more than the 8 available"),
        ("exports = ['fortran']", "exports"),
        ("", "is empty"),
        (SPEC, "unknown key"),
    ],
)
def test_bad_profiles(cli, tmp_path, profile, message):
    (tmp_path / "own.toml").write_text(profile)
    cli("hw", "own.toml", fails=f"own.toml: .*{message}")


def test_capacities_at_their_limits_and_one_more():
    def train(more):
        layers = [{"size": size + more} for size in (128, 1, 239, 128)] + [{"size": 16 + more}]
        spec = Spec(dt_ms=1, duration_ms=5, inputs=16 + more, layers=layers)
        return neurosnn.train_spikes(
            *[SpikeTimes([0], [0], [time]) for time in (0, 4)], spec=spec, hw="xylo-imu", epochs=1
        )

    assert train(0).fixed.sizes == (16, 128, 1, 239, 128, 16)
    with pytest.raises(NeurosnnError) as refusal:
        train(1)
    assert str(refusal.value).splitlines()[1:] == [
        "  inputs: 17 needed, 16 available",
        "  hidden_neurons: 500 needed, 496 available",
        "  outputs: 17 needed, 16 available",
        "  neurons_wired_to_inputs: 129 needed, 128 available",
        "  neurons_wired_to_outputs: 129 needed, 128 available",
    ]


def test_a_users_profile_does_not_inherit_a_chips_energy(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "loihi"\n')
    assert neurosnn.load_profile("loihi").energy is not None
    assert neurosnn.load_profile(tmp_path / "mine.toml").energy is None
