"""`quantize`: giving a model a profile's integers, with further training where there is data."""

from dataclasses import replace
from pathlib import Path

from neurosnn.data import Dataset, as_dataset
from neurosnn.epochs import EpochLoop
from neurosnn.jobs import classification_job
from neurosnn.learners import DEFAULT_LEARNER, find_learner
from neurosnn.model import Model, as_model
from neurosnn.model_data import read_for
from neurosnn.network import Network
from neurosnn.profiles import DEFAULT_PROFILE, ProfileLike, load_profile
from neurosnn.quantization import to_fixed
from neurosnn.running import input_spikes
from neurosnn.spec import TrainingSpec


def quantize(
    net: Model | Network, hw: ProfileLike = DEFAULT_PROFILE, weight_bits: int | None = None, *,
    data: Dataset | str | Path | None = None, seed: int = 0,
) -> Model:  # fmt: skip
    """A new model that has the profile's integers beside the float network.

    With `data`, a classifier is trained on a little further, forward on the integer engine and backward through
    the float gradient. For any other network the data only sets the scale of a chip's registers.
    """
    model, profile = as_model(net), load_profile(hw, weight_bits=weight_bits)
    if data is not None:
        data = read_for(model, data, training_split=True) if isinstance(data, str | Path) else as_dataset(data)
    if data is None or model.readout is None:
        inputs = None if data is None else input_spikes(model, data.samples)
        return model.replace(fixed=to_fixed(model.network, profile, inputs))
    settings = model.history.settings if model.history else TrainingSpec()
    job, learner = (
        classification_job(model, data, settings.replace(learned_delay_ms=0), None),
        find_learner(DEFAULT_LEARNER),
    )
    job = replace(job, epochs=max(2, learner.default_epochs(job) // 2))
    outcome = EpochLoop(learner, job, profile, seed, quantized_only=True).run()
    if not outcome.finished:
        raise KeyboardInterrupt
    return model.replace(network=outcome.network, fixed=to_fixed(outcome.network, profile, job.inputs))
