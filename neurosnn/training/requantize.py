"""Quantizing a model that exists, with a little more training where there is data for it."""

from dataclasses import replace
from pathlib import Path

from neurosnn.backends.compiled import integer_engine
from neurosnn.core.network import Network
from neurosnn.core.spec import TrainingSpec
from neurosnn.data import Dataset, as_dataset
from neurosnn.errors import notices
from neurosnn.hw_models.catalog import ProfileLike, load_profile
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import DEFAULT_LEARNER, Learner, find_learner
from neurosnn.learners.registry import is_built_in
from neurosnn.model.batches import opening_spikes
from neurosnn.model.inputs import read_for
from neurosnn.model.model import History, Model, as_model
from neurosnn.quantization import to_fixed
from neurosnn.quantization.suitability import default_profile_name
from neurosnn.training.loop import EpochLoop, score
from neurosnn.training.prepare import classification_job
from neurosnn.training.spike_budget import within_spike_budget

# A model's own learner disturbs the training rows, and may rightly give up this much accuracy on them.
_LOSS_TO_REGULARISATION = 0.02


def _original_learner(history: History | None) -> type[Learner] | None:
    """The one that trained the model, if it can go on in integers. A name from a file never imports a user's code."""
    if history is None or not is_built_in(history.learner):
        return None
    learner = find_learner(history.learner, history.recipe)
    return learner if learner.trains_quantized else None


def _trained_further(model: Model, profile: Profile, data: Dataset, seed: int) -> Model:
    learner, tolerance = _original_learner(model.history), _LOSS_TO_REGULARISATION
    settings = model.history.settings.replace(learned_delay_ms=0) if model.history else TrainingSpec()
    if learner is None:
        # A rate or a decay that suits one rule can ruin another. Only what the classes are worth carries over.
        learner, settings = find_learner(DEFAULT_LEARNER), TrainingSpec(class_weight=settings.class_weight)
        tolerance = 0.0
    job = learner.prepared(classification_job(model, data, settings, None), DEFAULT_LEARNER)
    job = replace(job, epochs=max(2, learner.default_epochs(job) // 2))
    rounded = to_fixed(model.network, profile, job.inputs)
    outcome = EpochLoop(learner, job, profile, seed, quantized_only=True).run()
    if not outcome.finished:
        raise KeyboardInterrupt
    network = within_spike_budget(outcome.network, job, profile)
    trained = to_fixed(network, profile, job.inputs)
    before, after = (score(job, integer_engine(fixed).runners()) for fixed in (rounded, trained))
    if after < before - tolerance:
        notices.warning(
            "further training scored %.1f%% on these rows and plain rounding %.1f%%, so the weights are only rounded",
            100 * after,
            100 * before,
        )
        return model.replace(fixed=rounded)
    return model.replace(network=network, fixed=trained, history=model.history)


def quantize(
    net: Model | Network, hw: ProfileLike | None = None, weight_bits: int | None = None, *,
    data: Dataset | str | Path | None = None, seed: int = 0,
) -> Model:  # fmt: skip
    """A new model that has the profile's integers beside the float network.

    The default profile is lut8, or lif8 for a network that needs it.

    With `data`, a classifier is trained a little further, forward on the integer engine and backward through
    the float gradient. For any other network the data only sets the scale of a chip's registers.
    """
    model = as_model(net)
    profile = load_profile(hw or default_profile_name(model.network), weight_bits=weight_bits)
    if data is None:
        return model.replace(fixed=to_fixed(model.network, profile))
    data = read_for(model, data, training_split=True) if isinstance(data, str | Path) else as_dataset(data)
    if model.readout is None:
        return model.replace(fixed=to_fixed(model.network, profile, opening_spikes(model, data.samples)))
    return _trained_further(model, profile, data, seed)


def usual_profile(model: Model) -> ProfileLike:
    """For a command that names none: the model's own, or the default."""
    return model.fixed.profile if model.fixed else default_profile_name(model.network)
