"""Spiking networks from data to hardware: train, simulate, emulate bit for bit, export."""

import importlib
from typing import TYPE_CHECKING, Any

# Loaded on first use, so that the command line starts without NumPy, pandas or scikit-learn.
_HOMES = {
    "Layer": "core.network",
    "Listener": "model.listening",
    "Model": "model.model",
    "Network": "core.network",
    "NeurosnnError": "errors",
    "Neuron": "core.neuron",
    "State": "backends.state",
    "Spec": "core.spec",
    "SpikeTimes": "core.spikes",
    "Spikes": "core.spikes",
    "SpikingClassifier": "classifier",
    "build": "workflows.build",
    "compare": "evaluation.comparison",
    "emulate": "model.inference",
    "emulate_batches": "model.inference",
    "export_model": "export",
    "import_nir": "model.imported",
    "load": "model.storage",
    "load_profile": "hw_models.catalog",
    "network_from_spec": "model.initialize",
    "predict": "model.inference",
    "quantize": "training.requantize",
    "read_data": "data",
    "read_spikes": "data",
    "save": "model.storage",
    "simulate": "model.inference",
    "sweep_faults": "evaluation.robustness",
    "train": "training.fit",
    "train_spikes": "training.fit",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from neurosnn.backends.state import State as State
    from neurosnn.classifier import SpikingClassifier as SpikingClassifier
    from neurosnn.core.network import Layer as Layer
    from neurosnn.core.network import Network as Network
    from neurosnn.core.neuron import Neuron as Neuron
    from neurosnn.core.spec import Spec as Spec
    from neurosnn.core.spikes import Spikes as Spikes
    from neurosnn.core.spikes import SpikeTimes as SpikeTimes
    from neurosnn.data import read_data as read_data
    from neurosnn.data import read_spikes as read_spikes
    from neurosnn.errors import NeurosnnError as NeurosnnError
    from neurosnn.evaluation.comparison import compare as compare
    from neurosnn.evaluation.robustness import sweep_faults as sweep_faults
    from neurosnn.export import export_model as export_model
    from neurosnn.hw_models.catalog import load_profile as load_profile
    from neurosnn.model.imported import import_nir as import_nir
    from neurosnn.model.inference import emulate as emulate
    from neurosnn.model.inference import emulate_batches as emulate_batches
    from neurosnn.model.inference import predict as predict
    from neurosnn.model.inference import simulate as simulate
    from neurosnn.model.initialize import network_from_spec as network_from_spec
    from neurosnn.model.listening import Listener as Listener
    from neurosnn.model.model import Model as Model
    from neurosnn.model.storage import load as load
    from neurosnn.model.storage import save as save
    from neurosnn.training.fit import train as train
    from neurosnn.training.fit import train_spikes as train_spikes
    from neurosnn.training.requantize import quantize as quantize
    from neurosnn.workflows.build import build as build


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
