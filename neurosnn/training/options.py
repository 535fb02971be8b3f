"""What a user can say about training, and what comes of it when it is stopped."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from neurosnn.core.spec import Spec, as_spec
from neurosnn.errors import NeurosnnError
from neurosnn.hw_models.catalog import DEFAULT_PROFILE, GENERAL_PROFILE, load_profile
from neurosnn.hw_models.profile import Profile
from neurosnn.learners import DEFAULT_LEARNER, Job, Learner, find_learner
from neurosnn.model.model import History, Model
from neurosnn.quantization import to_fixed
from neurosnn.support import files
from neurosnn.support.records import Record
from neurosnn.training.loop import Outcome, is_checkpoint


class Interrupted(KeyboardInterrupt):
    """Ctrl-C once there is a model: the best epoch so far, or the finished one."""

    def __init__(self, model: Model, saved_as: Path | None = None) -> None:
        self.model, self.saved_as = model, saved_as


class Options(Record):
    """The keyword arguments of `train` and `train_spikes`."""

    spec: Any = None
    """A Spec, its keys or its file."""
    learner: Any = DEFAULT_LEARNER
    """A name or a subclass of Learner."""
    recipe: str = "repaired"
    hw: Any = DEFAULT_PROFILE
    """A profile, its name or its file. None leaves the model in float. The default is lif8 if the spec needs it."""
    weight_bits: int | None = None
    epochs: int | None = None
    max_spikes: float | None = None
    """In place of the spec's."""
    seed: NonNegativeInt = 0
    threads: int | None = None
    checkpoint: Path | None = None
    """Where training saves its state every half minute and on Ctrl-C. It is removed at the end."""
    resume: bool = False

    @property
    def learner_name(self) -> str:
        return self.learner if isinstance(self.learner, str) else self.learner.__name__

    def resolve(self) -> tuple[type[Learner], Spec, Profile | None]:
        if self.checkpoint is not None:
            files.check_file(self.checkpoint, is_checkpoint)
        spec = as_spec(self.spec)
        for name in ("epochs", "max_spikes"):
            if (value := getattr(self, name)) is not None:
                spec = spec.replace(training=spec.training.replace(**{name: value}))
        learner = find_learner(self.learner, self.recipe)
        if self.hw is None and self.weight_bits is not None:
            raise NeurosnnError("weight_bits: it needs a hardware profile (hw)")
        asks_for_hardware = self.hw != DEFAULT_PROFILE or self.weight_bits is not None
        if self.hw is None or not (learner.quantizable or asks_for_hardware):
            return learner, spec, None
        hw = GENERAL_PROFILE if "hw" not in self.given() and spec.needs_general_profile else self.hw
        return learner, spec, load_profile(hw, weight_bits=self.weight_bits)

    def trained(self, model: Model, job: Job, outcome: Outcome, profile: Profile | None) -> Model:
        """The model with the outcome's network and history, quantized for the profile."""
        history = History(
            learner=self.learner_name,
            recipe=self.recipe,
            seed=self.seed,
            settings=job.settings,
            score_name=job.task.score_name,
            score=np.array(outcome.scores),
            float_epochs=outcome.float_epochs,
            kept_epoch=outcome.kept_epoch,
            finished=outcome.finished,
        )
        fixed = profile and to_fixed(outcome.network, profile, job.inputs)
        return model.replace(network=outcome.network, fixed=fixed, history=history)
