"""Spiking networks from data to hardware: train, simulate, emulate bit for bit, export."""

import importlib
from typing import TYPE_CHECKING, Any

# Loaded on first use, so that the command line starts without NumPy, pandas or scikit-learn.
_HOMES = {
    "Layer": "network",
    "Model": "model",
    "Network": "network",
    "NeurosnnError": "errors",
    "Neuron": "neuron",
    "Spec": "spec",
    "SpikeTimes": "spikes",
    "Spikes": "spikes",
    "SpikingClassifier": "classifier",
    "build": "building",
    "compare": "comparison",
    "emulate": "running",
    "emulate_batches": "running",
    "export_model": "export",
    "load": "storage",
    "load_profile": "profiles",
    "network_from_spec": "initialize",
    "predict": "running",
    "quantize": "quantizing",
    "read_data": "data",
    "read_spikes": "data",
    "save": "storage",
    "simulate": "running",
    "train": "training",
    "train_spikes": "training",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from neurosnn.building import build as build
    from neurosnn.classifier import SpikingClassifier as SpikingClassifier
    from neurosnn.comparison import compare as compare
    from neurosnn.data import read_data as read_data
    from neurosnn.data import read_spikes as read_spikes
    from neurosnn.errors import NeurosnnError as NeurosnnError
    from neurosnn.export import export_model as export_model
    from neurosnn.initialize import network_from_spec as network_from_spec
    from neurosnn.model import Model as Model
    from neurosnn.network import Layer as Layer
    from neurosnn.network import Network as Network
    from neurosnn.neuron import Neuron as Neuron
    from neurosnn.profiles import load_profile as load_profile
    from neurosnn.quantizing import quantize as quantize
    from neurosnn.running import emulate as emulate
    from neurosnn.running import emulate_batches as emulate_batches
    from neurosnn.running import predict as predict
    from neurosnn.running import simulate as simulate
    from neurosnn.spec import Spec as Spec
    from neurosnn.spikes import Spikes as Spikes
    from neurosnn.spikes import SpikeTimes as SpikeTimes
    from neurosnn.storage import load as load
    from neurosnn.storage import save as save
    from neurosnn.training import train as train
    from neurosnn.training import train_spikes as train_spikes


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
