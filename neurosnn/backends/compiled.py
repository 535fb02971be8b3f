"""Finding the compiled engine for a network or a profile."""

from neurosnn.backends.engine import Engine, IntegerEngine
from neurosnn.backends.floating import FloatEngine
from neurosnn.backends.leaky.engine import LeakyEngine
from neurosnn.backends.results import Run
from neurosnn.backends.table.engine import TableEngine
from neurosnn.core.fixed import FixedNetwork
from neurosnn.core.network import Network
from neurosnn.core.spikes import Spikes
from neurosnn.hw_models.profile import LeakyProfile, Profile, TableProfile

_INTEGER_ENGINES: dict[type[Profile], type[IntegerEngine]] = {TableProfile: TableEngine, LeakyProfile: LeakyEngine}


def engine_class(profile: Profile) -> type[IntegerEngine]:
    return _INTEGER_ENGINES[type(profile)]


def integer_engine(fixed: FixedNetwork, steps: int | None = None) -> IntegerEngine:
    return engine_class(fixed.profile)(fixed, steps)


def engine_of(network: Network | FixedNetwork, steps: int | None = None) -> Engine:
    return integer_engine(network, steps) if isinstance(network, FixedNetwork) else FloatEngine(network, steps)


def run_compiled(
    network: Network | FixedNetwork, inputs: Spikes, *,
    potentials: bool = False, peaks: bool = False, threads: int | None = None,
) -> Run:  # fmt: skip
    """A run from rest, as long as `inputs` are."""
    return engine_of(network, inputs.steps).run(inputs, potentials=potentials, peaks=peaks, threads=threads)
