"""Choosing a classifier's size by short trials inside its training rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neurosnn.core.spec import LayerSpec, Spec
from neurosnn.data import Dataset
from neurosnn.data.splits import Splitter
from neurosnn.encoding.readouts import softmax
from neurosnn.errors import quiet
from neurosnn.hw_models.profile import Profile
from neurosnn.model.inference import class_scores
from neurosnn.model.inputs import class_numbers
from neurosnn.model.model import Model
from neurosnn.training.loop import EpochLoop
from neurosnn.training.options import Interrupted, Options
from neurosnn.training.prepare import classification_job, initialized, untrained_classifier, with_used_settings

_FOLDS = 4
_FEWEST_VALIDATION_ROWS = 10
# A model that errs on one row in twenty may well get fewer rows than this all right, and so look no worse.
_FEWEST_ROWS_TO_SHOW_NO_LOSS = 60
_SHARE_OF_EPOCHS = 0.25
# A confident mistake then costs at most 4.6 nats, so that no single row decides.
_LEAST_PROBABILITY = 0.01
# A difference in cross-entropy that is worth a change of size: about a point of accuracy.
_NATS_THAT_MATTER = 0.02
_STANDARD_ERRORS = 1.3


@dataclass
class Trials:
    """Trains candidates briefly on three quarters of the rows, and scores them on the rest."""

    data: Dataset
    options: Options
    latest: Model | None = None
    """The best that there is to keep, if the user stops the trials."""

    @cached_property
    def _parts(self) -> tuple[Dataset, Dataset]:
        splitter = Splitter(self.data)
        training, held, _ = splitter.masks(self.options.seed, _FOLDS)
        return splitter.data.take(np.flatnonzero(training)), splitter.data.take(np.flatnonzero(held))

    @property
    def validation_rows(self) -> int:
        return len(self._parts[1])

    @property
    def can_tell(self) -> bool:
        return self.validation_rows >= _FEWEST_VALIDATION_ROWS

    def _train(self, given: Spec, profile: Profile | None, quantizes: bool) -> Model:
        options, learner, training = self.options, self.options.resolve()[0], self._parts[0]
        untrained = untrained_classifier(training, learner, given, profile, options.seed)
        job = classification_job(untrained.model, training, untrained.spec.training, options.threads)
        job = with_used_settings(job, learner, given.training, options.learner_name)
        job = initialized(job, learner, untrained.spec.gives_weights, options.seed)
        job = replace(job, epochs=math.ceil(_SHARE_OF_EPOCHS * min(job.epochs, learner.default_epochs(job))))
        outcome = EpochLoop(learner, job, profile if quantizes else None, options.seed, title="trying a size").run()
        self.latest = options.trained(untrained.model, job, replace(outcome, finished=False), profile)
        if not outcome.finished:
            raise KeyboardInterrupt
        return self.latest if quantizes else self.latest.replace(fixed=None)

    def losses(self, given: Spec, profile: Profile | None, *, quantizes: bool = False) -> NDArray[np.float64]:
        """The cross-entropy of each validation row."""
        validation = self._parts[1]
        try:
            with quiet():
                model = self._train(given, profile, quantizes)
                logits = class_scores(model, validation.samples, self.options.threads)[1]
        except KeyboardInterrupt:
            if self.latest is None:
                raise
            raise Interrupted(self.latest) from None
        assert validation.labels is not None
        labels = class_numbers(validation.labels, model.require_readout().classes)
        labelled = np.flatnonzero(labels < logits.shape[1])
        return -np.log(softmax(logits)[labelled, labels[labelled]] + _LEAST_PROBABILITY)


def _sure_gain(losses: NDArray[np.float64], others: NDArray[np.float64]) -> float:
    """By how much the first are lower, at the least that is likely."""
    gains = others - losses
    return float(gains.mean() - _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))


def with_hidden(given: Spec, hidden: LayerSpec) -> Spec:
    return given.replace(layers=[hidden, LayerSpec()])


def chosen_size(
    trials: Trials, given: Spec, profile: Profile | None, cheaper: list[LayerSpec], larger: list[LayerSpec]
) -> Spec:
    """The usual size, unless a larger one is surely better or a cheaper one is surely no worse."""
    if cheaper and trials.validation_rows < _FEWEST_ROWS_TO_SHOW_NO_LOSS:
        cheaper = []
    if not (cheaper or larger) or not trials.can_tell:
        return given
    usual_losses = trials.losses(given, profile)
    chosen, chosen_losses = given, usual_losses
    for candidate in (with_hidden(given, hidden) for hidden in larger):
        if _sure_gain(losses := trials.losses(candidate, profile), chosen_losses) < _NATS_THAT_MATTER:
            break
        chosen, chosen_losses = candidate, losses
    if chosen is not given:
        return chosen
    for candidate in (with_hidden(given, hidden) for hidden in cheaper):
        if _sure_gain(trials.losses(candidate, profile), usual_losses) < -_NATS_THAT_MATTER:
            break
        chosen = candidate
    return chosen
