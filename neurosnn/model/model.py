"""`Model`: a float network with all that belongs to it, from the user's columns to a class."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.core.spec import TrainingSpec
from neurosnn.data.schema import Column, Schema
from neurosnn.encoding.encoders import Encoder, TableEncoder
from neurosnn.encoding.features import Features
from neurosnn.encoding.filter_bank import FilterBank
from neurosnn.encoding.readouts import EndlessReadout, Readout, WindowReadout
from neurosnn.errors import NeurosnnError
from neurosnn.support.records import Floats, Record


class History(Record):
    """How a model was trained. `score` is by epoch: accuracy on the training rows, or mean C on spike trains."""

    learner: str
    recipe: str
    seed: int
    settings: TrainingSpec
    score_name: str
    score: Floats
    float_epochs: int
    """The epochs after these ran forward on the integer engine."""
    kept_epoch: int
    finished: bool

    @property
    def kept_score(self) -> float:
        return float(self.score[self.kept_epoch - 1])

    @model_validator(mode="after")
    def _kept_exists(self) -> Self:
        if not 1 <= self.kept_epoch <= len(self.score):
            raise NeurosnnError(f"kept_epoch: {self.kept_epoch} is outside 1 to {len(self.score)}")
        return self


class Model(Record):
    network: Network
    fixed: FixedNetwork | None = None
    features: Features | None = None
    encoder: Annotated[Encoder, Field(discriminator="kind")] | None = None
    readout: Annotated[Readout, Field(discriminator="kind")] | None = None
    data_schema: Schema | None = None
    """Of the training data."""
    starts_at_first_spike: bool = False
    """Whether spike samples lie on a running clock, so that each is timed from its own first spike."""
    sensor_size: tuple[PositiveInt, ...] | None = None
    """Of the event camera or cochlea that the model was trained on."""
    history: History | None = None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        network, encoder, features, readout = self.network, self.encoder, self.features, self.readout
        if self.fixed is not None:
            self.fixed.pair_with(network)
        if (encoder is None) != (features is None):
            raise NeurosnnError("encoder and features: one is no use without the other")
        if encoder is not None and features is not None:
            if (encoder.features, encoder.frames) != (len(features.binary), features.frames):
                raise NeurosnnError("encoder: it was made for other features")
            if encoder.channels != network.inputs:
                raise NeurosnnError(f"inputs: {network.inputs}, but the encoder makes {encoder.channels} channels")
            if encoder.frames * encoder.steps_per_frame > network.steps:
                raise NeurosnnError(f"encoder: it runs past the network's {network.steps} steps")
        schema = self.input_schema
        if schema.kind != (features.kind if features else "spikes") or (
            features and features.kind not in ("images", "audio") and schema.named("feature") != features.names
        ):
            raise NeurosnnError("data_schema: its kind or its features are not the model's")
        if self.is_endless or isinstance(readout, EndlessReadout):
            self._require_endless()
        if readout is not None:
            if readout.outputs != network.sizes[-1]:
                raise NeurosnnError(
                    f"size: the last layer has {network.sizes[-1]} neurons, and a {readout.kind} readout of "
                    f"{len(readout.classes)} classes needs {readout.outputs}"
                )
            readout.require_steps(network.steps)
            if not readout.needs_peaks and not network.layers[-1].neuron.spiking:
                raise NeurosnnError(f"spiking: a {readout.kind} readout needs a last layer that spikes")
        return self

    def _require_endless(self) -> None:
        features, readout = self.features, self.readout
        if not (features and isinstance(readout, EndlessReadout) and isinstance(self.encoder, TableEncoder)):
            raise NeurosnnError("readout: a window goes with a table encoder of a stream or audio, and only with that")
        if readout.kind != {"stream": "window", "audio": "spotting"}.get(features.kind) or features.binary.any():
            raise NeurosnnError(f"readout: a {readout.kind} readout does not go with these features")
        movement = readout.limits if isinstance(readout, WindowReadout) else None
        if movement and movement.lowest.shape != (len(readout.classes), len(features.columns)):
            raise NeurosnnError("readout: its limits are for other classes or features")
        if features.frames < readout.window_frames:
            raise NeurosnnError(f"duration_ms: it is too short for the window of {readout.window_frames} frames")
        for number, layer in enumerate(self.network.layers, 1):
            if (
                layer.is_bias.any()
                or layer.neuron.kernel in ("ramp", "non-leaky", "if")
                or layer.neuron.on_spike == "stop"
            ):
                raise NeurosnnError(
                    f'layer {number}: a model that never resets has no bias spikes, no kernel without end and no "stop"'
                )

    def replace(self, **changes: Any) -> Self:
        """Another network takes the integers and the training history with it, unless they are given too."""
        if changes.get("network", self.network) != self.network:
            changes = {"fixed": None, "history": None} | changes
        return super().replace(**changes)

    @property
    def input_schema(self) -> Schema:
        """By which new data is read."""
        if self.data_schema is not None:
            return self.data_schema
        if self.features is None:
            return Schema(kind="spikes")
        names = [] if self.features.kind in ("images", "audio") else self.features.names
        return Schema(kind=self.features.kind, columns=[Column(name=name, role="feature") for name in names])

    @property
    def needs_peaks(self) -> bool:
        return not self.network.layers[-1].neuron.spiking or (self.readout is not None and self.readout.needs_peaks)

    @property
    def is_endless(self) -> bool:
        """Whether it never resets, and answers after every frame."""
        return self.features is not None and self.features.is_endless

    @property
    def filter_bank(self) -> FilterBank | None:
        return None if self.features is None else self.features.filter_bank

    @property
    def runs_longer(self) -> bool:
        """Whether its exports give a sample that outlasts those in training a longer run."""
        if self.readout is None or not self.readout.takes_any_length:
            return False
        if self.features is None or self.is_endless:
            return True
        return self.features.kind == "series" and isinstance(self.encoder, TableEncoder)

    def require_fixed(self) -> FixedNetwork:
        if self.fixed is None:
            raise NeurosnnError("model: it has only float weights; quantize it first (neurosnn quantize)")
        return self.fixed

    def require_readout(self) -> Readout:
        if self.readout is None:
            raise NeurosnnError("model: it has no readout, so it gives spikes and not classes; use simulate or emulate")
        return self.readout


def as_model(net: Model | Network) -> Model:
    if not isinstance(net, Model | Network):
        raise NeurosnnError(
            f"model: a Model or a Network is needed, not {type(net).__name__}; neurosnn.load opens a file, "
            "and a fitted classifier has its own in model_"
        )
    return net if isinstance(net, Model) else Model(network=net)
